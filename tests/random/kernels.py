"""Random valid kernels. Each generator makes statements with the structure that one schedule family looks for."""

from dataclasses import replace

from expressions import Scope, apply, define_operator, define_pair_operator, is_float, literal
from program import LOADS_AS, STORAGE, Extent, Variable


def extents_of(indices):
    return [index.extent for index in indices]


def stored_type(dice, type):
    if type[0] != "c" and dice.chance(0.08):
        return dice.pick(list(LOADS_AS))
    return dice.pick(STORAGE[type])


def maybe_stepped(scope, dice, index):
    return scope.stepped_range(dice, index) if dice.chance(0.25) else index.range


def assign_let(program, dice, indices, type, value, count=1):
    lets = [Variable(program.name("t"), type, extents_of(indices), dice, "let") for _ in range(count)]
    names = lets[0].name if count == 1 else f"({', '.join(let.name for let in lets)})"
    ranges = [f"{index} in 1..{index.extent}" if dice.chance(0.05) else index.range for index in indices]
    program.say(f"let {names}{'[' + ', '.join(ranges) + ']' if ranges else ''} = {value};")
    program.readable += lets
    return lets[0]


def assign(program, dice, indices, type, value, is_last):
    """Gives a value of `type` to a new output, to one that it updates, or if more follows to a `let` or a `var`."""
    kind = dice.below(8)
    if dice.chance(0.2):
        indices = dice.shuffled(indices)
    if not is_last and kind < 4:
        assign_let(program, dice, indices, type, value)
        return
    if not is_last and kind == 4:
        target = Variable(program.name("v"), dice.pick(STORAGE[type]), extents_of(indices), dice, "var")
        program.say(f"{target.declaration()};")
    else:
        role = "inout" if kind >= 6 or program.rounds else "out"
        stored = dice.pick(STORAGE[type]) if role == "inout" else stored_type(dice, type)
        target = program.parameter(dice, stored, extents_of(indices), role)
    operator, scope = "=", Scope(program).over(indices)
    if target.role == "inout" and dice.chance(0.4):
        operator = dice.pick(["+=", "-=", "*="] + ([] if type[0] == "c" else ["max=", "min="]))
        if type[0] in "fc" and (dice / "divides").chance(0.2):
            operator = "/="
    elif target.role == "inout":
        value = f"{value} + 2 * {scope.reread(dice / 'own', target) if dice.chance(0.4) else target[indices]}"
    test = f" if {scope.condition(dice / 'if')}" if dice.chance(0.1) else ""
    program.say(f"{target[indices]} {operator} {value}{test};")
    if target not in program.readable:
        program.readable.append(target)


def assign_pair(program, dice, indices, type, value, is_last):
    if not is_last:
        assign_let(program, dice, indices, type, value, count=2)
        return
    second = program.parameter(dice / 1, type, extents_of(indices), "out")
    first = "_" if dice.chance(0.3) else program.parameter(dice / 0, type, extents_of(indices), "out")[indices]
    program.say(f"({first}, {second[indices]}) = {value};")


def finish_fold(scope, dice, outer, type, ranges, term, is_last):
    """Folds terms of `scope` one at a time or in pairs, adds an epilogue, and assigns the result over `outer`."""
    program = scope.program
    if dice.chance(0.2):
        sums = not dice.chance(0.6) and type in ("f32", "f64", "i64", "u64")
        operator = "sum" if sums else define_pair_operator(program, dice / "op", type, must_commute=False)
        # An empty fold may give an infinity, for which such an operator has no neutral element.
        bounded = "fmin(fmax({}, -1000), 1000)" if program.needs_finite_data and is_float(type) else "{}"
        pair = f"({bounded.format(term(dice / 'first', type))}, {bounded.format(term(dice / 'second', type))})"
        assign_pair(program, dice / "to", outer, type, f"{operator}({pair} for {', '.join(ranges)})", is_last)
        return
    folded = scope.gather(dice / "fold", type, ranges, term)
    value = scope.over(outer).value(dice / "epilogue", type, dice.below(3), folded)
    assign(program, dice / "to", outer, type, value, is_last)


def make_map(program, dice, type, is_last):
    indices = program.indices(dice / "indices", dice.pick([1, 2, 2, 1, 2, 3, 3, 4, 0]))
    scope = Scope(program).over(indices, is_plain=not dice.chance(0.6))
    assign(program, dice / "to", indices, type, scope.full_value(dice / "value", type, dice.between(0, 4)), is_last)


def make_permutation(program, dice, type, is_last):
    indices = program.indices(dice / "indices", dice.pick([2, 2, 3, 4]))
    source = program.parameter(dice, dice.pick(STORAGE[type]), extents_of(indices))
    value = Scope(program).over(indices, is_plain=True).value(dice / "value", type, dice.below(2), source[indices])
    assign(program, dice / "to", dice.shuffled(indices[::-1]), type, value, is_last)


def make_stencil(program, dice, type, is_last):
    indices = program.indices(dice / "indices", dice.pick([1, 2, 2, 3]))
    halo = dice.pick([0, 0, 2])
    extents = [replace(extent, plus=extent.plus + halo) for extent in extents_of(indices)]
    source = program.parameter(dice, dice.pick(STORAGE[type]), extents)
    value = source[indices]
    edge = dice.pick(["{0}"] * 3 + ["clamp({0}, 0, {1} - 1)", "mod({0}, {1})", "({0} + {1}) % {1}"])
    for tap in (dice / k for k in range(dice.between(1, 6))):
        subscripts = [f"{index}{tap.pick([' + 1', ' - 1', '', '', ' + 2', ' - 3'])}" for index in indices]
        subscripts = [edge.format(at, f"({extent})") for at, extent in zip(subscripts, extents, strict=True)]
        value = apply(tap.pick(["+", "+", "-", "max"]), value, f"{literal(tap, type)} * {source[subscripts]}")
    assign(program, dice / "to", indices, type, value, is_last)


def make_groups(program, dice, counts):
    """Lists of new indices, of these lengths."""
    made = iter(program.indices(dice, sum(counts)))
    return [[next(made) for _ in range(count)] for count in counts]


def make_contraction(program, dice, type, is_last):
    widths = [1] * 7 + [2, 2, 0]
    counts = [
        int(dice.chance(0.2)),
        dice.pick(widths),
        dice.pick(widths),
        int(dice.chance(0.15)),
        dice.pick(widths[:-1]),
    ]
    batch, rows, columns, layers, inner = make_groups(program, dice / "indices", counts)
    outer, scope = [*batch, *layers, *rows, *columns], Scope(program)
    sides = [[*batch, *rows, *inner], [*batch, *inner, *columns]] + ([[*layers, *inner]] if layers else [])

    def product(dice, type):
        factors = [
            scope.over(side, is_plain=not dice.chance(0.1)).full_value(dice / k, type, dice.pick([0, 0, 1, 2]))
            for k, side in enumerate(sides)
        ]
        form = dice.pick(["{} * {}"] * 5 + ["{} + {}", "abs({} - {})", "({0} - {1}) * ({0} - {1})", "min({}, {})"])
        value = f"({form.format(*factors)})"
        return dice.pick(["({1} * {0})", "({1} < 1 ? {0} : 0)"]).format(value, factors[2]) if layers else value

    is_uneven = dice.chance(0.3)
    ranges = [scope.over(outer).fold_range(dice / "range", index) if is_uneven else index.range for index in inner]
    finish_fold(scope.over([*outer, *inner]), dice / "end", outer, type, ranges, product, is_last)


def make_nested(program, dice, type, is_last):
    """A fold whose terms hold a product, as a search for the nearest neighbour does."""
    batch, points, centres, inner = make_groups(program, dice / "indices", [int(dice.chance(0.15)), 1, 1, 1])
    outer, scope = [*batch, *points], Scope(program)
    sides = [scope.over([*batch, *side, *inner], is_plain=True) for side in (points, centres)]
    factors = [side.full_value(dice / k, type, dice.pick([0, 0, 1])) for k, side in enumerate(sides)]
    term = dice.pick(["{} * {}", "({0} - {1}) * ({0} - {1})", "abs({} - {})"]).format(*factors)
    product = scope.over([*outer, *centres, *inner]).gather(
        dice / "inner", type, [inner[0].range], lambda *_: f"({term})"
    )
    terms = scope.over([*outer, *centres], is_plain=True)
    finish_fold(
        terms,
        dice / "end",
        outer,
        type,
        [centres[0].range],
        lambda dice, type: terms.value(dice, type, dice.below(2), product),
        is_last,
    )


def make_convolution(program, dice, type, is_last):
    rank = dice.pick([1, 2, 2, 3])
    batch, filters, channels, places = make_groups(program, dice / "indices", [dice.below(2), 1, 1, rank])
    outer, taps = [*batch, *filters, *places], []
    for _ in places:
        taps.append(program.index(dice, [*outer, *channels, *taps], Extent(None, dice.pick([3, 1, 2, 3]))))
    step = dice.pick(["", "", "2 * ", "scalar"])
    if step == "scalar":
        step = program.parameter(dice / "step", "i32", None, bound=Extent(None, 2)).name + " * "
    spread, padding = dice.pick(["", "", "2 * "]), dice.pick([" - 1", "", " - 2"])
    window = [
        (f"{step}{place} + {spread}{tap}{padding}", place.extent) for place, tap in zip(places, taps, strict=True)
    ]
    is_depthwise, is_channel_last = dice.chance(0.2), dice.chance(0.4)
    lead, depth = (
        [(index, index.extent) for index in group] for group in (batch, filters if is_depthwise else channels)
    )
    axes = [*lead, *window, *depth] if is_channel_last else [*lead, *depth, *window]
    inner = taps if is_depthwise else [*channels, *taps]
    image = program.parameter(dice / "image", dice.pick(STORAGE[type]), [extent for _, extent in axes])
    weights = program.parameter(dice / "weights", dice.pick(STORAGE[type]), extents_of([*filters, *inner]))
    term = f"{image[[subscript for subscript, _ in axes]]} * {weights[[*filters, *inner]]}"
    if is_channel_last:
        outer = [*batch, *places, *filters]
    scope = Scope(program).over([*outer, *inner])
    finish_fold(scope, dice / "end", outer, type, [index.range for index in inner], lambda *_: term, is_last)


def make_reduction(program, dice, type, is_last):
    outer, inner = make_groups(program, dice / "indices", [dice.pick([1, 0, 1, 0, 2]), dice.pick([1, 1, 1, 2, 3])])
    order = dice.shuffled([*outer, *inner])
    scope = Scope(program).over(order, is_plain=not dice.chance(0.4))
    ranges = [scope.over(outer).fold_range(dice / "range" / k, index) for k, index in enumerate(inner)]
    depth = dice.below(3)
    finish_fold(
        scope, dice / "end", outer, type, ranges, lambda dice, type: scope.full_value(dice, type, depth), is_last
    )


def make_rows(program, dice, type, is_last):
    """Folds along a row that feed each other, and then a map over the row: softmax and layer norm are such."""
    rows, (column,) = make_groups(program, dice / "indices", [dice.pick([1, 1, 2, 0]), 1])
    indices = dice.shuffled([*rows, column]) if dice.chance(0.2) else [*rows, column]
    scope = Scope(program).over(indices, is_plain=True)
    value = program.parameter(dice, dice.pick(STORAGE[type]), extents_of(indices))[indices]
    element = value
    for phase in (dice / k for k in range(dice.between(1, 3))):
        folded = scope.gather(phase / "fold", type, [column.range], lambda *_, value=value: value)
        total = assign_let(program, phase, rows, type, folded)[rows]
        forms = ["({0} - {1})", "({2} - {1})", "({0} * {1})"] + ["exp({0} - {1})", "({0} / {1})"] * is_float(type)
        value = phase.pick(forms).format(value, total, element)
    assign(program, dice / "to", indices, type, scope.value(dice / "value", type, dice.below(2), value), is_last)


def make_scan(program, dice, type, is_last):
    indices = program.indices(dice / "indices", dice.pick([1, 1, 2, 2, 3]))
    along = dice.pick(indices[::-1])
    others = [index for index in indices if index != along]
    step = program.index(dice, others, along.extent)
    bounds = dice.pick(["{i} + 1", "{i}", "{i}..{n}", "{i} + 1..{n}", "{i} + 3", "2..{i} - 1", "{i} - 2..{n}"])
    if (dice / "step").chance(0.2):
        bounds = (dice / "down").pick(["{n} - 1..{i} - 1", "{i}..-1", "{i} + 2..1", "{n}..{i}"]) + " step -1"
    scope = Scope(program).over([step if index == along else index for index in indices], is_plain=True)
    ranges, depth = [f"{step} in {bounds.format(i=along, n=along.extent)}"], dice.below(3)
    finish_fold(
        scope, dice / "end", indices, type, ranges, lambda dice, type: scope.full_value(dice, type, depth), is_last
    )


def make_scatter(program, dice, type, is_last):
    indices = program.indices(dice / "indices", dice.pick([1, 1, 2]))
    bins = [program.index(dice / "bins" / k, indices if k else ()) for k in range(dice.pick([1, 1, 1, 2]))]
    bins[0] = program.index(dice, extent=Extent("B"))
    scope = Scope(program).over(indices)
    subscripts = [scope.loaded_subscript(dice / "key", bins[0].extent)]
    if dice.chance(0.25):
        subscripts = [scope.subscript(dice / "computed", dice.pick(indices))]
    subscripts += [dice.pick(indices) for _ in bins[1:]]
    role = dice.pick(["out", "inout"])
    tail = f" for {', '.join(maybe_stepped(scope, dice / 'range' / index, index) for index in indices)}"
    tail += f" if {scope.condition(dice / 'if')};" if dice.chance(0.2) else ";"
    values = [scope.value(dice / "value", type, dice.below(3))]
    operator = dice.pick(["+", "+", "+", "", "max", "min", "*", "-", "own", "pair"] + ["/"] * is_float(type))
    program.may_collide |= not operator
    stored = dice.pick(STORAGE[type])
    if operator == "own":
        operator = define_operator(program, dice, type, must_commute=True)
    elif operator == "pair":
        operator, stored = define_pair_operator(program, dice, type, must_commute=True), type
        values.append(scope.value(dice / "second", type, 1))
    targets = [program.parameter(dice / k, stored, extents_of(bins), role) for k in range(len(values))]
    sides = [", ".join(side) for side in ([target[subscripts] for target in targets], values)]
    program.say(("{} {}= {}" if len(values) == 1 else "({}) {}= ({})").format(sides[0], operator, sides[1]) + tail)
    program.readable += [target for target in targets if role == "out"]


def make_complex(program, dice, type, is_last):
    type = "c128" if type == "f64" else "c64"
    rows, columns, inner = make_groups(program, dice / "indices", [1, dice.below(2), dice.below(2)])
    scope = Scope(program).over([], is_plain=True)
    left = scope.over([*rows, *inner], is_plain=True).read(dice / "left", type, is_full=True)
    right = scope.over([*inner, *columns], is_plain=True).read(dice / "right", type, is_full=True)
    forms = ["{} * {}", "{} * conj({})", "{} + {}", "{} - 2 * {}", "{} / {}", "complex(imag({}), abs({}))"]
    forms += ["exp({}) + {}", "log({}) * {}", "sqrt({} - {})"]
    value = f"({dice.pick(forms).format(left, right)})"
    if inner:
        value = f"sum({value} for {inner[0].range})"
    if dice.chance(0.3):
        value = f"{program.parameter(dice, type, None).name} * {value}"
    assign(program, dice / "to", [*rows, *columns], type, value, is_last)


def make_call(program, dice, type, is_last):
    """A call of a standard kernel or of one that is made here, whose output may be its input too."""
    indices = program.indices(dice / "indices", 2)
    value = Scope(program).over(indices).full_value(dice / "value", type, dice.below(2))
    extents, name = extents_of(indices), program.name("callee")
    source = Variable(program.name("t"), type, extents, dice, "let")
    program.say(f"let {source.name}[{', '.join(index.range for index in indices)}] = {type}({value});")
    program.readable.append(source)
    role = dice.pick(["out", "inout"])
    if dice.chance(0.3):
        target = program.parameter(dice, type, extents[:1], role)
        program.say(f"row_sums({source.name}, {target.name});")
    else:
        target = program.parameter(dice, type, extents, role)
        bodies = [
            "y[i, j] = x[i, j] + s;",
            "y[i, j] max= x[i, j - 1] if j != 2;",
            "y[i, j] = x[i, B - 1 - j]; y[i, j] += s * x[0, j];",
        ]
        bodies += ["let top[i in A] = max(x[i, j] for j in B); y[i, j] = x[i, j] - top[i];"]
        program.definitions.append(f"kernel {name}<T>(s: T, x: T[A, B], out y: T[A, B]) {{ {dice.pick(bodies)} }}")
        scalar = dice.pick([literal(dice, type), source[[0, 0]], *map(str, program.rounds)])
        program.say(f"{name}({scalar}, {source.name}, {target.name});")
        if dice.chance(0.4):
            program.say(f"{name}({target[[0, 1]]}, {target.name}, {target.name});")
    if target not in program.readable:
        program.readable.append(target)


def make_repeat(program, dice, type, is_last):
    """Rounds that each update an array from its own last values."""
    indices = program.indices(dice / "indices", dice.pick([1, 2]))
    state = program.parameter(dice, dice.pick(STORAGE[type]), extents_of(indices), "inout")
    rounds = program.index(dice, indices, dice.pick([Extent(None, 3), Extent(None, 2), indices[0].extent]))
    whole = maybe_stepped(Scope(program), dice / "range", rounds)
    program.say(f"repeat {dice.pick([whole, f'{rounds} in 1..{rounds.extent}'])} {{")
    program.rounds.append(rounds)
    outside = list(program.readable)
    if dice.chance(0.4):
        dice.pick(GENERATORS[:-1])(program, dice / "inner", type, False)
    pivots = [state[[rounds if other == index else other for other in indices]] for index in indices]
    step = Scope(program).over(indices).value(dice / "step", type, dice.below(3), f"({' + '.join(pivots)})")
    program.say(f"{state[indices]} = {apply(dice.pick(['min', '+', 'max', '-']), state[indices], step)};")
    program.readable = [each for each in program.readable if each in outside or each in program.parameters]
    program.rounds.pop()
    program.say("}")


SHAPES = {
    "map": (make_map, 5),
    "permutation": (make_permutation, 1),
    "stencil": (make_stencil, 1),
    "contraction": (make_contraction, 6),
    "nested": (make_nested, 1),
    "convolution": (make_convolution, 2),
    "reduction": (make_reduction, 4),
    "rows": (make_rows, 2),
    "scan": (make_scan, 3),
    "scatter": (make_scatter, 3),
    "complex": (make_complex, 1),
    "call": (make_call, 1),
    "repeat": (make_repeat, 1),
}
GENERATORS = [make for make, weight in SHAPES.values() for _ in range(weight)]
