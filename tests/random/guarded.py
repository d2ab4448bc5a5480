"""Kernels whose loops end only where the language says that they run.

A hazard is a value that takes for ever unless its guard holds: a `repeat` that ends only for a positive argument, or a
fold whose loaded bound may be huge. Each is put under one kind of guard, in one shape of statement. A compiler that
computes both arms, spare lanes, or the points outside a triangle then hangs.
"""

from expressions import Scope
from program import Extent

from kernels import assign, assign_let, extents_of, make_groups

FOR_EVER = "repeat n in 1000000000000000 while"
# Each ends just when its argument is positive. None has a closed form that a driver could put in its place.
LOOPS = [
    f"var v = a; var c = 0; {FOR_EVER} v != 1 {{ v = v / 2; c += 1; }} return c;",
    f"var v = a; var c = 0; {FOR_EVER} v != 1 {{ v = v % 2 == 0 ? v / 2 : 3 * v + 1; c += 1; }} return c;",
    f"var v = f32(a); var c = 0; {FOR_EVER} v < 100 {{ v = 2 * v; c += 1; }} return c;",
    "var c = 1; repeat n in (a > 0 ? a % 5 : 1000000000000000) { c = c * c + i32(n); } return c & 15;",
]


def call_loop(program, dice, argument):
    name = program.name("steps")
    program.definitions.append(f"fn {name}(a: i64) -> i32 {{ {dice.pick(LOOPS)} }}")
    return f"{name}({argument})"


def make_hazard(program, dice, indices):
    """An i32 that varies with some of the indices or with none, and the condition under which it ends."""
    varying = indices if not dice.chance(0.4) else [] if dice.chance(0.2) else dice.some(indices)
    extents = extents_of(varying) or None

    def read(array):
        return array[varying] if varying else array.name

    if not dice.chance(0.35):
        argument = read(program.parameter(dice, dice.pick(["i32", "i64", "u8"]), extents, bound=Extent(None, 5)))
        return call_loop(program, dice / "loop", argument), f"{argument} > 0"
    inner = program.index(dice / "inner", indices)
    length = read(program.parameter(dice / "length", "i64", extents, bound=inner.extent, data="spiked"))
    term = program.parameter(dice / "terms", "i32", [inner.extent])[[inner]]
    form = dice.pick(["i32(sum({0} + 1 for {1}))", "i32(sum(f32({0} & 1) + 1 for {1}))", "max({0} ^ i32({2}) for {1})"])
    return form.format(term, f"{inner} in {length}", inner), f"{length} <= {inner.extent}"


def guard_value(program, dice, indices):
    """An i32 that holds a hazard and its guard."""
    hazard, guard = make_hazard(program, dice / "hazard", indices)
    forms = ["({g} ? {h} : 0)", "(!({g}) ? -1 : {h})", "i32({g} && {h} > 2)", "i32(!({g}) || {h} > 2)"]
    forms += ["({g} ? ({c} ? {h} : 1) : 2)", "({c} && {g} ? {h} : 0)", "({g} ? {h} : 0) + ({g} && {c} ? {h} : 1)"]
    forms += ["i32(sum({h} for {k} in i32({g})))", "i32(sum({h} + {k} for {k} in 2 if {g}))"]
    form = dice.pick(forms[:1] * 2 + forms)
    other = Scope(program).over(indices).condition(dice / "other", 0) if "{c}" in form else None
    return f"({form.format(g=guard, h=hazard, c=other, k=program.name('k'))})"


def guard_statement(program, dice, indices):
    """An i32, and the `if` that a statement or a fold needs to hold it, which may be empty."""
    kind = dice.below(8)
    if kind < 4:
        return guard_value(program, dice, indices), ""
    if kind < 7:
        hazard, guard = make_hazard(program, dice / "hazard", indices)
        return hazard, f" if {guard}"
    # Only the array's end guards this one, since a read past it gives 0.
    positive = program.parameter(dice, "i32", extents_of(indices), bound=Extent(None, 9), data="counting")
    return call_loop(program, dice / "loop", positive[indices]), ""


def make_map(program, dice, type):
    indices = program.indices(dice / "indices", dice.pick([1, 2, 2, 3]))
    value, test = guard_statement(program, dice / "guard", indices)
    value = Scope(program).over(indices, is_plain=True).value(dice / "value", type, dice.below(2), f"{type}({value})")
    order = dice.shuffled(indices) if dice.chance(0.3) else indices
    program.say(f"{program.parameter(dice, type, extents_of(order), 'out')[order]} = {value}{test};")


def make_triangle(program, dice, type):
    """The loop's argument is positive just inside the triangle."""
    row, column = program.indices(dice / "indices", 2)
    program.nests.append([row.extent, row.extent])
    ranges = [(f"{row} + 1", f"{row} - {column} + 1"), (f"{row}..{column.extent}", f"{column} - {row} + 1")]
    bounds, argument = dice.pick([*ranges, (f"{row}", f"{row} - {column}")])
    value, inner = f"{type}({call_loop(program, dice / 'loop', argument)})", f"{column} in {bounds}"
    if dice.chance(0.5):
        target = program.parameter(dice, type, extents_of([row, column]), "out")
        program.say(f"{target[[row, column]]} = {value} for {row.range}, {inner};")
        return
    others = program.indices(dice / "others", dice.below(2), [row, column])
    program.nests.append(extents_of([row, row, *others]))
    factor = program.parameter(dice, type, extents_of([column, *others]))[[column, *others]]
    assign(program, dice / "to", [row, *others], type, f"{type}(sum({value} * {factor} for {inner}))", True)


def make_fold(program, dice, type):
    """A reduction, or with columns a contraction that has the hazard in one operand."""
    rows, columns, inner = make_groups(program, dice / "indices", [dice.below(2), dice.below(2), 1])
    value, test = guard_statement(program, dice / "guard", dice.shuffled([*rows, *inner]))
    value = f"{type}({value})"
    if columns:
        value += f" * {program.parameter(dice, type, extents_of([*inner, *columns]))[[*inner, *columns]]}"
    folded = f"{type}({dice.pick(['sum', 'sum', 'max', 'argmin'])}({value} for {inner[0].range}{test}))"
    assign(program, dice / "to", [*rows, *columns], type, folded, True)


def make_scan(program, dice, type):
    rows, (along,) = make_groups(program, dice / "indices", [dice.below(2), 1])
    step = program.index(dice, rows, along.extent)
    value, test = guard_statement(program, dice / "guard", [*rows, step])
    folded = f"{type}(sum({type}({value}) for {step} in {along} + 1{test}))"
    assign(program, dice / "to", [*rows, along], type, folded, True)


def make_scatter(program, dice, type):
    indices = program.indices(dice / "indices", 1)
    bins = program.index(dice, extent=Extent("B")).extent
    value, test = guard_statement(program, dice / "guard", indices)
    target = program.parameter(dice, type, [bins], "out")[[Scope(program).over(indices).loaded_subscript(dice, bins)]]
    program.say(f"{target} {dice.pick(['+', 'max'])}= {type}({value}) for {indices[0].range}{test};")


def make_rows(program, dice, type):
    """A hazard for each row, which a map over the row uses."""
    row, column = program.indices(dice / "indices", 2)
    element = program.parameter(dice, type, extents_of([row, column]))[[row, column]]
    if dice.chance(0.5):
        let = assign_let(program, dice / "let", [row], type, f"{type}({guard_value(program, dice / 'guard', [row])})")
        value = f"{element} + {let[[row]]}"
    else:
        hazard, guard = make_hazard(program, dice / "hazard", [row])
        value = f"({guard} ? {element} + {type}({hazard}) : 0)"
    assign(program, dice / "to", [row, column], type, value, True)


def make_guarded(program, dice):
    make = dice.pick([make_map, make_map, make_fold, make_fold, make_triangle, make_scan, make_scatter, make_rows])
    make(program, dice / "statement", dice.pick(["i32", "f32", "i64", "f32"]))
