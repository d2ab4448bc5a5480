"""A seeded slice of the metamorphic tester, and a test of the tester itself."""

from metamorphic import differences
from spellings import make_respelt


def test_spellings_have_one_normal_form(tmp_path):
    for seed in range(60):
        assert not differences(seed, tmp_path, runs=False), f"seed {seed}"


def test_spellings_have_the_same_results(tmp_path):
    for seed in (33, 34, 35):
        assert not differences(seed, tmp_path, runs=True), f"seed {seed}"


def test_another_meaning_is_told_apart(tmp_path):
    def make(program, dice, how):
        make_respelt(program, dice, how)
        if how.path[-1] != "0":
            program.lines[-1] = program.lines[-1].replace("x0[", "2 * x0[")

    assert differences(34, tmp_path, runs=False, make=make).startswith("the normal forms differ")
    assert differences(34, tmp_path, runs=True, make=make).startswith("the results differ")
