"""Kernels of up to ten statements that share `let`s, with witnesses that each element of a `let` has one value.

A witness is an output that compares reads of one element by different statements: a read with a stored copy, with
itself, or with the maximum of its row. It is 0 whatever rounding does to the element, and a NaN passes. The `let`s
hold large products, which differ in their last bits if one reader fuses them with a sum and another does not.
"""

from expressions import Scope
from program import STORAGE, Variable

from kernels import GENERATORS, assign, extents_of, make_groups

MOST_STATEMENTS = 10


class Sharing:
    """A kernel over one set of indices, and the `let`s over all of them."""

    def __init__(self, program, dice, type):
        self.program, self.type, self.lets = program, type, []
        rows, columns = make_groups(program, dice, [dice.pick([1, 0, 1, 2]), 1])
        self.indices = [*rows, *columns]
        self.scope = Scope(program).over(self.indices, is_plain=True)

    def define(self, dice, indices, value):
        let = Variable(self.program.name("t"), self.type, extents_of(indices), dice, "let")
        ranges = f"[{', '.join(index.range for index in indices)}]" if indices else ""
        self.program.say(f"let {let.name}{ranges} = {value};")
        self.program.readable.append(let)
        return let[indices]

    def element(self, dice):
        if self.lets and not dice.chance(0.2):
            return dice.pick(self.lets[::-1])
        return self.program.parameter(dice, dice.pick(STORAGE[self.type]), extents_of(self.indices))[self.indices]

    def split(self, dice):
        """An index to fold, and the others."""
        along = dice.pick(self.indices[-1:] * 2 + self.indices)
        return along, [index for index in self.indices if index != along]

    def witness(self, dice, indices, test):
        target = self.program.parameter(dice, "i32", extents_of(indices), "out")
        self.program.witnesses.append(target.name)
        self.program.say(f"{target[indices]} = i32({test});")

    def add_product(self, dice):
        factor = dice.pick(["1e10", "0.1", "12345.678", "scalar", "element"])
        if factor == "scalar":
            factor = f"(1e8 * {self.program.parameter(dice, self.type, None).name})"
        elif factor == "element":
            factor = self.element(dice / "factor")
        form = dice.pick(["{} * {}"] * 4 + ["-({} * {})", "{} * {} + {}", "{2} - {0} * {1}", "{} * {} + 3 * {}"])
        other = self.element(dice / "other") if form.count("{") > 2 else None
        self.lets.append(self.define(dice, self.indices, form.format(self.element(dice / "first"), factor, other)))

    def add_map(self, dice):
        value = self.scope.value(dice / "value", self.type, dice.between(1, 2), self.element(dice))
        self.lets.append(self.define(dice, self.indices, value))

    def add_fold(self, dice):
        """A fold along one index, and a `let` that puts it back beside its terms."""
        (along, others), element = self.split(dice), self.element(dice / "element")
        folded = self.scope.gather(dice / "fold", self.type, [along.range], lambda *_: element)
        form = dice.pick(["{} - {}", "{} * {}", "exp({} - {})", "{} / {}"])
        self.lets.append(self.define(dice, self.indices, form.format(element, self.define(dice, others, folded))))

    def add_product_of_matrices(self, dice):
        along, _ = self.split(dice)
        inner = self.program.index(dice / "inner", self.indices)
        sides = [[inner if index == along else index for index in self.indices], [inner, along]]
        left, right = (
            self.program.parameter(dice / k, self.type, extents_of(side))[side] for k, side in enumerate(sides)
        )
        scale = dice.pick(["", " * 1e6", " * 0.3"])
        self.lets.append(self.define(dice, self.indices, f"sum({left} * {right} for {inner.range}){scale}"))

    def add_output(self, dice):
        value = self.scope.value(dice / "value", self.type, dice.below(2), self.element(dice))
        assign(self.program, dice / "to", self.indices, self.type, value, False)

    def add_any(self, dice):
        dice.pick(GENERATORS[:-1])(self.program, dice / "shape", self.type, False)

    def witness_extreme(self, dice):
        """The extreme of a row, taken from its elements, leaves an extreme of exactly 0."""
        (along, others), element, extreme = self.split(dice), dice.pick(self.lets[::-1]), dice.pick(["max", "min"])
        top = self.define(dice, others, f"{extreme}({element} for {along.range})")
        rest = f"{extreme}({element} - {top} for {along.range})"
        if dice.chance(0.5):
            self.witness(dice, self.indices, f"{element} - {top} {'>' if extreme == 'max' else '<'} 0")
        else:
            self.witness(dice, others, f"{along.extent} > 0 && abs({rest}) > 0")

    def witness_copy(self, dice):
        element = dice.pick(self.lets[::-1])
        copy = self.program.parameter(dice / "copy", self.type, extents_of(self.indices), "out")[self.indices]
        self.program.say(f"{copy} = {element};")
        along, others = self.split(dice)
        if dice.chance(0.5):
            self.witness(dice, others, f"sum(abs({copy} - {element}) for {along.range}) > 0")
        else:
            self.witness(dice, self.indices, f"abs({element} - {copy}) > 0")

    def witness_itself(self, dice):
        element = dice.pick(self.lets[::-1])
        other = self.define(dice, self.indices, dice.pick(["-{}", "0 - {}", "-1 * {}"]).format(element))
        self.witness(dice, self.indices, f"abs({element} {dice.pick([f'+ {other}', f'- {element}'])}) > 0")


WITNESSES = [Sharing.witness_extreme] * 3 + [Sharing.witness_copy] * 2 + [Sharing.witness_itself]
ADDITIONS = [Sharing.add_product, Sharing.add_map, Sharing.add_fold] * 2 + [Sharing.add_output] * 2
ADDITIONS += [Sharing.add_product_of_matrices, Sharing.add_any, *WITNESSES[::2]]


def make_shared(program, dice):
    kernel = Sharing(program, dice / "indices", dice.pick(["f32"] * 4 + ["f64"]))
    kernel.add_product(dice / "first")
    # An addition is mostly one statement or two, and the last witness is two more.
    length = dice.between(1, MOST_STATEMENTS - 3)
    for branch in (dice / k for k in range(length)):
        if len(program.lines) < length:
            branch.pick(ADDITIONS)(kernel, branch / "statement")
    dice.pick(WITNESSES)(kernel, dice / "last")
