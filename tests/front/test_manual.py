"""The examples of docs/language.md are valid, and draw no warning."""

from programs import ROOT


def test_the_examples_pass_check(oclk):
    examples = (ROOT / "docs" / "language.md").read_text().split("```")[1]
    done = oclk("check", oclk.kernel(examples))
    assert done.stderr == ""
    assert done.stdout.count(": ok\n") == examples.count("\nkernel ") > 8
