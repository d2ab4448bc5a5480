"""Spells random kernels in several ways, and requires the same normal form and the same results of each.

Normal forms are compared as `oclk emit --stage steps` prints them, up to the names of indices and the order of
operands. Results are compared exactly, on small whole numbers, whose sums and products are exact in any order.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from dice import Dice
from program import Program
from spellings import make_respelt
from tester import BUILD

SPELLINGS = 4
TOKEN = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?|\w[\w#]*|\.\.|&&|\|\||[<>=!]=|\S")
LEVELS = [["||"], ["&&"], ["==", "!="], ["<", "<="], ["+", "-"], ["*", "/"]]
COMMUTATIVE = {"||", "&&", "==", "!=", "+", "*", "min", "max"}


def joined(operator, operands):
    """Nested sums are one sum, to which a float zero adds nothing, and so are nested conjunctions."""
    if operator in ("+", "&&"):
        operands = [
            part for each in operands for part in (each[1:] if each[0] == operator else [each]) if part != ("0.0",)
        ]
    return operands[0] if len(operands) == 1 and operator == "+" else (operator, *operands)


def negated(tree):
    return (
        joined("+", [negated(term) for term in tree[1:]])
        if tree[0] == "+"
        else tree[1]
        if tree[0] == "-"
        else ("-", tree)
    )


class Parser:
    """Reads one printed step into nested tuples."""

    def __init__(self, text):
        self.tokens = [*TOKEN.findall(text.replace("..", " .. ")), ""]

    def take(self, *wanted):
        return self.tokens.pop(0) if not wanted or self.tokens[0] in wanted else None

    def listed(self, item):
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def range(self):
        name, _, bound = self.take(), self.take("in"), self.expression()
        return ("in", (name,), *((bound, self.expression()) if self.take("..") else (("0",), bound)))

    def clauses(self):
        ranges = self.listed(self.range) if self.take("for") else []
        return [("for", *ranges), ("if", *([self.expression()] if self.take("if") else []))]

    def primary(self):
        token = self.take()
        if token in ("-", "!"):
            return negated(self.primary()) if token == "-" else ("!", self.primary())
        if token == "(":
            inner = self.listed(self.expression)
            return (inner[0] if len(inner) == 1 else ("tuple", *inner), self.take(")"))[0]
        if not self.take("(", "["):
            return (token,)
        operands = self.listed(self.expression)
        operands += self.clauses() if self.tokens[0] == "for" else []
        self.take(")", "]")
        return operands[0] if token == "pinned" else (token, *operands)

    def binary(self, level):
        if level == len(LEVELS):
            return self.primary()
        tree = self.binary(level + 1)
        while operator := self.take(*LEVELS[level]):
            right = self.binary(level + 1)
            tree = joined("+", [tree, negated(right)]) if operator == "-" else joined(operator, [tree, right])
        return tree

    def expression(self):
        tree = self.binary(0)
        return ("?", tree, self.expression(), (self.take(":"), self.expression())[1]) if self.take("?") else tree

    def statement(self):
        tree = ("=", self.primary(), (self.take("="), self.expression())[1], *self.clauses())
        assert self.take(";") and self.tokens == [""], f"cannot read {self.tokens}"
        return tree


def canonical(tree, names):
    """Names each index by the place of its range, and sorts what commutes."""
    if len(tree) == 1:
        return names.get(tree[0], tree)
    for part in tree[1:]:
        if part[0] == "for":
            names = names | {each[1][0]: (f"index {len(names) + k}",) for k, each in enumerate(part[1:])}
    operands = [canonical(part, names) for part in tree[1:]]
    return (tree[0], *(sorted(operands, key=repr) if tree[0] in COMMUTATIVE else operands))


def normal_form(printed):
    statements = []
    for text in re.split(r"\n(?=\S)", printed.strip()):
        statement, *shared = text.split("\n    where ")
        definitions = dict(line.split(" = ", 1) for line in shared)
        while name := re.search(r"%\d+", statement):
            statement = f"{statement[: name.start()]}({definitions[name[0]]}){statement[name.end() :]}"
        statements.append(canonical(Parser(statement).statement(), {}))
    return statements


def oclk(folder, *words):
    done = subprocess.run([BUILD / "tools" / "oclk", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_inputs(folder, program, seed):
    rng = np.random.default_rng(seed)
    sizes = {size: int(rng.choice([67, 80, 131])) for size in program.sizes}
    for each in program.parameters:
        values = rng.integers(-2, 3, [extent.value(sizes) for extent in each.extents])
        np.save(folder / f"{each.name}.npy", values.astype({"f32": np.float32, "f64": np.float64}[each.type]))
    return [f"{each.name}={each.name}.npy" for each in program.parameters]


def differences(seed, folder, runs, make=make_respelt):
    """A report of two spellings that differ, or an empty one. Only if it `runs` them are results compared."""
    seen = []
    for spelling in range(2 if runs else SPELLINGS):
        program = Program()
        make(program, Dice(seed) / "meaning", Dice(seed) / "spelling" / spelling)
        (folder / "kernel.oclk").write_text(program.text())
        words = ["kernel.oclk", *write_inputs(folder, program, seed)]
        printed = oclk(folder, "emit", *words, "--target", "cpu-avx2", "--stage", "steps")
        traits = {"normal forms": normal_form(printed)}
        if runs:
            oclk(folder, "run", *words, "--check", "--out", "results")
            traits = {"results": [np.load(path).tolist() for path in sorted(folder.glob("results/*.npy"))]} | traits
            for path in folder.glob("results/*.npy"):
                path.unlink()
        seen.append((traits, program.text() + printed))
        for name, trait in traits.items():
            if trait != seen[0][0][name]:
                return f"the {name} differ:\n{seen[0][1]}\n{seen[-1][1]}"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first; each kernel takes the next")
    parser.add_argument("--count", type=int, default=100, help="of kernels")
    parser.add_argument("--run", action="store_true", help="also compare results, which takes a device")
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.count):
            if report := differences(seed, Path(folder), options.run):
                failures += 1
                print(f"seed {seed}: {report}", flush=True)
    print(f"{options.count} kernels, {failures} failures")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
