"""Kernels that read as if they were quadratic in some size, and whose work the language promises to be linear.

They are scans in every position, and inner folds that do not vary with all the indices around them. The tester counts
their instructions at two sizes. An index that repeats another's extent is made beside fewer indices than it stands
under, so that `Program.nests` holds the promised work and not the work of the plain reading.
"""

from expressions import Scope
from program import STORAGE, Extent

from kernels import assign, assign_let, extents_of


def make_indices(program, dice, count):
    """Indices over distinct sizes."""
    made = []
    for size in "MNK"[:count]:
        made.append(program.index(dice, made, Extent(size)))
    return made


def make_term(program, dice, type, indices):
    element = program.parameter(dice, dice.pick(STORAGE[type]), extents_of(indices))[indices]
    return Scope(program).over(indices, is_plain=True).value(dice / "value", type, dice.below(2), element)


def fold(dice, type, term, bounds):
    return f"{type}({dice.pick(['sum', 'sum', 'max', 'min'])}({term} for {bounds}))"


def scan(dice, type, term, step, along):
    bounds = dice.pick(["{i} + 1", "{i}", "{i}..{n}", "{i} + 1..{n}", "{i} + 2"]).format(i=along, n=along.extent)
    return fold(dice, type, term, f"{step} in {bounds}")


def twin(program, dice, indices, along):
    """A second index over the same extent, and the indices with it in that one's place."""
    step = program.index(dice, [index for index in indices if index != along], along.extent)
    return step, [step if index == along else index for index in indices]


def make_scan_of_scans(program, dice, type):
    indices = inner = make_indices(program, dice, dice.pick([2, 2, 3]))
    pairs = []
    for along in dice.shuffled(indices)[:2]:
        step, inner = twin(program, dice, inner, along)
        pairs.append((step, along))
    value = make_term(program, dice / "term", type, inner)
    for k, (step, along) in enumerate(pairs):
        value = scan(dice / k, type, value, step, along)
    assign(program, dice / "to", indices, type, value, True)


def make_placed_scan(program, dice, type):
    """A scan under a ragged range, a condition, an update, or an expression with a second scan."""
    indices = row, along = make_indices(program, dice, 2)
    step, inner = twin(program, dice, indices, along)
    value = scan(dice / "scan", type, make_term(program, dice / "term", type, inner), step, along)
    kind, tail = dice.below(6), ""
    if kind < 2:
        length = program.parameter(dice / "length", "i32", [row.extent], bound=along.extent, data="whole")
        tail = f" for {row.range}, {along} in {length[[row]]}"
    elif kind == 2:
        tail = dice.pick([f" if {along} % 3 != 1", f" for {row.range}, {along} in 1..{along.extent}"])
    elif kind == 3:
        value = f"({along} > {row} ? {value} : 0)"
    elif kind == 4:
        other = dice.pick(indices)
        step, inner = twin(program, dice, indices, other)
        value += f" + {scan(dice / 'second', type, make_term(program, dice / 'other', type, inner), step, other)}"
    target = program.parameter(dice / "to", type, extents_of(indices), "inout")
    program.say(f"{target[indices]} {dice.pick(['=', '=', '+='])} {value}{tail};")


def make_folded_scan(program, dice, type):
    """A fold over a `let` that is a scan."""
    indices = make_indices(program, dice, dice.pick([1, 2]))
    along = dice.pick(indices)
    step, inner = twin(program, dice, indices, along)
    value = scan(dice / "scan", type, make_term(program, dice / "term", type, inner), step, along)
    let = assign_let(program, dice / "let", indices, type, value)
    folded = dice.pick(indices)
    others = [index for index in indices if index != folded]
    assign(program, dice / "to", others, type, fold(dice / "fold", type, let[indices], folded.range), True)


def make_invariant_fold(program, dice, type):
    """A fold over one axis, used all along that axis by a map, a fold or a scan, perhaps by way of a `let`."""
    indices = make_indices(program, dice, dice.pick([2, 2, 1, 3]))
    along = dice.pick(indices)
    step, inner = twin(program, dice, indices, along)
    total = fold(dice / "inner", type, make_term(program, dice / "term", type, inner), step.range)
    if dice.chance(0.25):
        others = [index for index in indices if index != along]
        total = assign_let(program, dice / "let", others, type, total)[others]
    value = f"({make_term(program, dice / 'element', type, indices)} {dice.pick('-*+')} {total})"
    kind, folded = dice.below(4), dice.pick([index for index in indices if index != along] + indices)
    if kind < 2:
        value = fold(dice / "outer", type, value, folded.range)
        indices = [index for index in indices if index != folded]
    elif kind == 2:
        place, indices = twin(program, dice, indices, folded)
        value = scan(dice / "outer", type, value, folded, place)
    assign(program, dice / "to", indices, type, value, True)


def make_linear(program, dice):
    program.counts_work = True
    makers = [make_invariant_fold, make_placed_scan] * 2 + [make_scan_of_scans, make_folded_scan]
    dice.pick(makers)(program, dice / "statement", dice.pick(["f32", "i32", "f32", "i64"]))
