"""Float sums of millions of terms, which keep the documented bound only if they are blocked.

The terms are positive, and mostly all equal, so that a sum which is taken one term or one tile at a time drifts far
outside that bound.
"""

from program import Extent

from kernels import extents_of


class Summing:
    """A long index, the short ones beside it, and the range that the sum gives it."""

    def __init__(self, program, dice, short_count):
        self.program = program
        self.long = program.index(dice, extent=Extent("L"))
        self.short = [program.index(dice, extent=Extent(size)) for size in "MN"[:short_count]]
        program.nests.append(extents_of([self.long, *self.short]))
        program.long_size = "L"
        self.range = self.long.range
        if dice.chance(0.45):
            length = program.parameter(
                dice / "length", dice.pick(["i32", "i64"]), [], bound=self.long.extent, data="whole"
            )
            self.range = f"{self.long} in {dice.pick(['', '1..'])}{length[[]]}"

    def read(self, dice, indices):
        """Tall where the long index comes first."""
        order = [*indices, self.long] if dice.chance(0.35) else [self.long, *indices]
        data = dice.pick(["level"] * 4 + ["positive"])
        at, extents = list(order), extents_of(order)
        if dice.chance(0.25):
            extents[order.index(self.long)] = table = Extent(None, 100)
            at[order.index(self.long)] = self.key(dice / "key", table)
        return self.program.parameter(dice, dice.pick(["f32"] * 7 + ["f16"]), extents, data=data)[at]

    def key(self, dice, extent):
        return self.program.parameter(dice, "u8", [self.long.extent], bound=extent, data="inside")[[self.long]]

    def test(self, dice):
        return f" if {self.long} % 16 != 3" if dice.chance(0.15) else ""

    def output(self, dice, indices, type="f32"):
        return self.program.parameter(dice, type, extents_of(indices), "out")[indices]


def make_sum(program, dice):
    """Alone, or among other folds over the same terms, with which it merges."""
    s = Summing(program, dice, dice.pick([1, 1, 0]))
    term = dice.pick(["{}", "{}", "{0} * {0}", "{} + 1"]).format(s.read(dice / "term", s.short))
    others = dice.pick([[], [], ["argmin", "argmax"], ["argmin", "argmax"], ["argmax", "max"]])
    test = s.test(dice / "if")
    for operator in dice.shuffled(["sum", *others]):
        target = s.output(dice / operator, s.short, "i64" if operator.startswith("arg") else "f32")
        program.say(f"{target} = {operator}({term} for {s.range}{test});")


def make_product(program, dice):
    s = Summing(program, dice, dice.pick([2, 1]))
    factors = [s.read(dice / k, s.short[k : k + 1]) for k in range(2)]
    program.say(f"{s.output(dice, s.short)} = sum({' * '.join(factors)} for {s.range}{s.test(dice / 'if')});")


def make_two_ranges(program, dice):
    s = Summing(program, dice, 1)
    ranges = ", ".join(dice.shuffled([s.range, s.short[0].range]))
    program.say(f"{s.output(dice, [])} = sum({s.read(dice / 'term', s.short)} for {ranges});")


def make_update(program, dice):
    s = Summing(program, dice, dice.below(2))
    bins = Extent(None, dice.pick([1, 2]))
    subscript = s.key(dice / "key", bins) if not dice.chance(0.3) else f"{s.long} % {bins}"
    target = program.parameter(dice, "f32", [bins, *extents_of(s.short)], "out")[[subscript, *s.short]]
    term = s.read(dice / "term", s.short) if not dice.chance(0.3) else dice.pick(["0.1", "1.0"])
    program.say(f"{target} += {term} for {s.range}{s.test(dice / 'if')};")


def make_row(program, dice):
    """A sum that a map over the same row uses, or a running sum."""
    s = Summing(program, dice, 0)
    place = program.index(dice, extent=s.long.extent)
    source = program.parameter(dice, "f32", [s.long.extent], data="level")
    forms = [f"sum({source[[s.long]]} for {s.long} in {place} + 1)"]
    forms += [f"{source[[place]]} / sum({source[[s.long]]} for {s.range})"]
    program.say(f"{s.output(dice, [place])} = {dice.pick(forms)};")


def make_long(program, dice):
    makers = [make_sum] * 4 + [make_update] * 3 + [make_product, make_two_ranges, make_row]
    dice.pick(makers)(program, dice / "statement")
