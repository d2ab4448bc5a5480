"""Kernels that have one meaning and many spellings.

One set of dice chooses the meaning. Each part of it is a function that takes a second set, and returns its text.
"""

from dataclasses import dataclass

from program import Extent, Index


@dataclass
class Span:
    """The values that an index takes: those of its extent that are at least each of `los` and below each of `his`."""

    index: Index
    los: list[str]
    his: list[str]

    def spell(self, dice):
        """Its range, and the tests that the range leaves."""
        lo, hi, tests = "0", str(self.index.extent), []
        for bound in self.los:
            if dice.chance(0.5):
                lo = f"max({lo}, {bound})"
            else:
                tests.append(
                    dice.pick(["{i} >= {b}", "{b} <= {i}", "{i} > {b} - 1", "!({i} < {b})"]).format(
                        i=self.index, b=bound
                    )
                )
        for bound in self.his:
            if dice.chance(0.5):
                hi = f"min({hi}, {bound})"
            else:
                tests.append(dice.pick(["{i} < {b}", "{i} + 1 <= {b}", "{b} > {i}"]).format(i=self.index, b=bound))
        return f"{self.index} in {lo}..{hi}", tests


class Meaning:
    def __init__(self, program, type):
        self.program, self.type, self.lets = program, type, []

    def read(self, dice, indices):
        array = self.program.parameter(dice, self.type, [index.extent for index in indices])
        forms = [["{}"]] * 6 + [
            ["{} + 1", "1 + {}"],
            ["{} / 2", "{} >> 1", "floordiv({}, 2)"],
            ["{} % 4", "{} & 3", "mod({}, 4)"],
        ]
        chosen = [dice.pick(forms) for _ in indices]
        return lambda how: array[[how.pick(each).format(index) for each, index in zip(chosen, indices, strict=True)]]

    def operation(self, dice, indices, depth):
        left = self.value(dice / "left", indices, depth - 1)
        right = self.value(dice / "right", dice.some(indices), depth - 1)
        operator = dice.pick(["+", "*", "-"])
        order = (lambda _, pair: pair) if operator == "-" else (lambda how, pair: how.shuffled(pair))
        return lambda how: "(" + f" {operator} ".join(order(how, [left(how / "left"), right(how / "right")])) + ")"

    def square(self, dice, indices, _):
        base = self.read(dice, indices)
        return lambda how: how.pick(["({0} * {0})", "pow({0}, 2)", "pow({0}, 2.0)"]).format(base(how))

    def small_sum(self, dice, indices, _):
        count = dice.pick([2, 3, 4])
        index = self.program.index(dice, indices, Extent(None, count))
        array = self.program.parameter(dice, self.type, [each.extent for each in (*indices, index)])
        weight = self.program.parameter(dice / "weight", self.type, [index.extent])

        def term(at):
            return f"{array[[*indices, at]]} * {weight[[at]]}"

        written_out = "(" + " + ".join(term(at) for at in range(count)) + ")"
        return lambda how: how.pick([f"sum({term(index)} for {index.range})", written_out])

    def value(self, dice, indices, depth):
        if not depth or dice.chance(0.2):
            return self.read(dice, indices)
        return dice.pick([self.operation, self.operation, self.square, self.small_sum])(dice / "value", indices, depth)

    def nameable(self, value, indices):
        """A value that a spelling may put in a `let` first."""
        name = self.program.name("t")

        def spell(how):
            if not how.chance(0.4):
                return value(how / "value")
            self.lets.append(f"let {name}[{', '.join(index.range for index in indices)}] = {value(how / 'value')};")
            return f"{name}[{', '.join(map(str, indices))}]"

        return spell

    def folded_span(self, dice, index, outer):
        spans = [
            ([], []),
            ([], [f"{outer} + 1"]),
            ([f"{outer}"], []),
            ([f"{outer} - 1"], [f"{outer} + 6"]),
            (["2"], []),
        ]
        return Span(index, *dice.pick(spans))

    def term(self, dice, rows, columns, index):
        first, other, shared = (
            self.read(dice / k, at) for k, at in enumerate([[rows, index], [index, rows], [index, columns]])
        )
        if not dice.chance(0.3):
            return lambda how: " * ".join(how.shuffled([first(how / 0), shared(how / 2)]))
        forms = ["({c} ? {a} : {b}) * {x}", "({c} ? {a} * {x} : {b} * {x})", "({c} ? {x} * {a} : {b} * {x})"]
        return lambda how: how.pick(forms).format(
            c=f"{index} % 3 == 1", a=first(how / 0), b=other(how / 1), x=shared(how / 2)
        )


def clause(word, parts, separator):
    return f" {word} {separator.join(parts)}" if parts else ""


def spell_spans(how, spans):
    spelt = [span.spell(how / k) for k, span in enumerate(spans)]
    return [range for range, _ in spelt], [test for _, tests in spelt for test in tests]


def spell_store(how, target, value, ranges, tests):
    if tests and how.chance(0.4):
        value, tests = f"{' && '.join(tests)} ? {value} : {target}", []
    return f"{target} = {value}{clause('for', ranges, ', ')}{clause('if', tests, ' && ')};"


def target_of(meaning, dice):
    """An element of a matrix, and the spans of its indices."""
    rows = meaning.program.index(dice, [], Extent("M"))
    columns = meaning.program.index(dice, [rows], Extent("N"))
    array = meaning.program.parameter(dice, meaning.type, [rows.extent, columns.extent], "inout")
    edges = [([], []), (["1"], []), (["1"], ["{} - 1"]), ([], ["{} - 2"])]
    spans = []
    for index in (rows, columns):
        los, his = dice.pick(edges)
        spans.append(Span(index, los, [hi.format(index.extent) for hi in his]))
    return array[[rows, columns]], spans


def pointwise(meaning, dice):
    target, spans = target_of(meaning, dice)
    indices = [span.index for span in spans]
    value = meaning.nameable(meaning.value(dice / "value", indices, 3), indices)
    return lambda how: spell_store(how, target, value(how / "value"), *spell_spans(how / "spans", spans))


def improvement(meaning, dice):
    """A store that happens only where it lowers the target."""
    target, spans = target_of(meaning, dice)
    value = meaning.value(dice / "value", [span.index for span in spans], 1)

    def spell(how):
        ranges, tests = spell_spans(how / "spans", spans)
        text = value(how / "value")
        if how.chance(0.5):
            return spell_store(how, target, f"({text} < {target} ? {text} : {target})", ranges, tests)
        return f"{target} = {text}{clause('for', ranges, ', ')} if {' && '.join([*tests, f'{target} > {text}'])};"

    return spell


def product(meaning, dice):
    target, spans = target_of(meaning, dice)
    rows, columns = (span.index for span in spans)
    index = meaning.program.index(dice / "fold", [rows, columns], rows.extent)
    span, term = meaning.folded_span(dice, index, rows), meaning.term(dice / "term", rows, columns, index)

    def spell(how):
        ranges, tests = spell_spans(how / "spans", spans)
        (folded, own_tests), text = span.spell(how / "fold"), term(how / "term")
        if how.chance(0.3):
            return f"{target} += {text} for {', '.join([*ranges, folded])}{clause('if', tests + own_tests, ' && ')};"
        if own_tests and how.chance(0.5):
            text, own_tests = f"{' && '.join(own_tests)} ? {text} : 0", []
        total = f"sum({text} for {folded}{clause('if', own_tests, ' && ')})"
        if how.chance(0.5):
            return f"{target} += {total}{clause('for', ranges, ', ')}{clause('if', tests, ' && ')};"
        return spell_store(how, target, f"{target} + {total}", ranges, tests)

    return spell


def make_respelt(program, dice, how=None):
    """Adds a statement whose meaning is from `dice`, and whose spelling is from `how`."""
    meaning = Meaning(program, dice.pick(["f32", "f64"]))
    statement = dice.pick([pointwise, product, product, improvement])(meaning, dice / "statement")
    text = statement(how or dice / "spelling")
    for line in [*meaning.lets, text]:
        program.say(line)
