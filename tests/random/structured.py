"""Kernels with the structures that the normal form and fusion rewrite, in random sizes, types and values."""

from program import Extent


def small(program, dice, beside):
    return program.index(dice, beside, Extent(None, dice.pick([3, 2, 4, 5, 9, 6])))


def array(program, dice, type, indices, role="in", **options):
    return program.parameter(dice, type, [index.extent for index in indices], role, **options)


def small_axes(program, dice, type):
    """Lets over a small axis, which is first or last in memory, and folds over it."""
    i = program.index(dice / "i")
    q = small(program, dice / "q", [i])
    r = program.index(dice / "r", [i, q], q.extent)
    order = (lambda a, b: [a, b]) if dice.chance(0.5) else (lambda a, b: [b, a])
    x, y = array(program, dice / "x", type, order(i, q)), array(program, dice / "y", type, order(i, q), "out")
    shift = array(program, dice / "shift", "i32", [q], bound=Extent(None, 3))
    at = dice.pick([f"{i}", f"mod({i} - {shift[[q]]}, {i.extent})", f"{i} + {shift[[q]]}", f"{i} - 1"])
    program.say(f"let s[{q.range}, {i.range}] = {x[order(at, q)]} * {x[order(i, q)]};")
    program.say(f"let t[{i.range}] = {dice.pick(['sum', 'max'])}(s[{r}, {i}] for {r.range});")
    other = dice.pick([f"{q}", f"({q} + 1) % {q.extent}", f"{q} + 1"])
    program.say(f"{y[order(i, q)]} = (s[{other}, {i}] - t[{i}]) * t[{i}];")


def pairwise(program, dice, type):
    i, j = program.indices(dice, 2)
    c = program.index(dice / "c", [i, j], Extent(None, dice.pick([3, 2, 4])))
    p, q = array(program, dice / "p", type, [i, c]), array(program, dice / "q", type, [j, c])
    y = array(program, dice / "y", type, [i, c], "out")
    program.say(f"let r[{i.range}, {j.range}] = sum({p[[i, c]]} * {q[[j, c]]} for {c.range});")
    term = f"r[{i}, {j}] * {q[[j, c]]}"
    if type != "i32":
        term = dice.pick([term, f"{p[[i, 0]]} * {q[[j, c]]} / r[{i}, {j}]", f"{q[[j, c]]} / r[{i}, {j}] * {q[[j, 1]]}"])
    program.say(f"{y[[i, c]]} = {dice.pick(['sum', 'sum', 'min'])}({term} for {j} in {dice.pick([j.extent, i])});")


def rows(program, dice, type):
    """An update of rows, or of a few elements, through a loaded key."""
    s, v = program.indices(dice, 2)
    d = small(program, dice / "d", [s]) if dice.chance(0.4) else program.index(dice / "d", [s, v])
    key = array(program, dice / "key", dice.pick(["i32", "i64"]), [s], bound=v.extent)
    x, k = array(program, dice / "x", type, [s, d]), key[[s]]
    axes, place = dice.pick([([v, d], [k, d]), ([v, d], [k, f"{d} + 1"]), ([d, v], [d, k]), ([v], [f"{k} + {d}"])])
    y = array(program, dice / "y", type, axes, "inout")
    test = dice.pick(["", "", f" if {d} > 1", f" if {x[[s, d]]} > 0", f" if {k} != 1"])
    program.say(f"{y[place]} {dice.pick(['+=', 'max='])} {x[[s, d]]} for {s.range}, {d.range}{test};")


def transposed(program, dice, type):
    """A strided convolution's gradient, or a pooling, as an update or as a fold that tests a remainder."""
    b, p, i = program.indices(dice, 3)
    r, stride = (
        small(program, dice / "r", [b, p]) if dice.chance(0.6) else program.index(dice / "r", [b, p, i]),
        dice.pick([2, 1, 3]),
    )
    x, w = array(program, dice / "x", type, [b, p]), array(program, dice / "w", type, [r])
    y, at = array(program, dice / "y", type, [b, i], "inout"), f"({i} - {r} + 1)"
    program.nests.append([b.extent, i.extent, r.extent])
    partner = f"({i} % 2 == 0 ? {x[[b, f'{i} + 1']]} : {x[[b, f'{i} - 1']]})"
    forms = [
        f"{y[[b, f'{stride} * {p} + {r} - 1']]} += {x[[b, p]]} * {w[[r]]} for {p.range}, {r.range};",
        f"{y[[b, i]]} = sum({x[[b, f'{at} / {stride}']]} * {w[[r]]} for {r.range} if {at} % {stride} == 0);",
        f"{y[[b, f'{p} / {stride + 1}']]} max= {x[[b, p]]} for {p.range};",
        f"{y[[b, i]]} = {x[[b, f'{i} / {2 * stride}']]} * {partner};",
    ]
    program.say(dice.pick(forms))


def compaction(program, dice, type):
    i, other = program.indices(dice, 2)
    k = program.index(dice / "k", [], i.extent)
    x, y = array(program, dice / "x", type, [i]), array(program, dice / "y", type, [dice.pick([i, other])], "out")
    count = program.parameter(dice / "count", "i64", [], "out")
    places = [f"sum({x[[k]]} > 0 for {k} in {i})", f"sum(1 for {k} in {i} + 1 if {x[[k]]} > 0) - 1"]
    program.say(f"{y[[dice.pick(places)]]} = {x[[i]]} for {i.range} if {x[[i]]} > 0;")
    program.say(f"{count[[]]} = sum({x[[k]]} > 0 for {k.range});")


def narrow_product(program, dice, _):
    i, j, k = program.indices(dice, 3)
    depth = [k, program.index(dice / "block", [i, j, k], Extent(None, dice.pick([32, 16, 9])))][: dice.pick([1, 2])]
    a = array(program, dice / "a", dice.pick(["i8", "u8", "i16"]), [i, *depth])
    axes = dice.pick([[j, *depth], [*depth, j]])
    b = array(program, dice / "b", dice.pick(["i8", "u8"]), axes)
    factor = dice.pick(["{}", "{}", "(({} & 15) - 8)", "({} >> 4)"]).format(b[axes])
    value = f"sum({a[[i, *depth]]} * {factor} for {depth[-1].range})"
    if len(depth) > 1:
        value = f"sum({array(program, dice / 'scale', 'f32', [j, k])[[j, k]]} * {value} for {k.range})"
    y = array(program, dice / "y", "f32" if len(depth) > 1 else dice.pick(["i32", "i64", "f32"]), [i, j], "out")
    program.say(f"{y[[i, j]]} = {value};")


def pipeline(program, dice, type):
    """Lets that stencils read, with padding, clamps and strides."""
    indices = program.indices(dice, dice.pick([2, 1, 2, 3]))
    extents = [index.extent for index in indices]
    names = [array(program, dice / "x", type, indices).name]

    def read(dice):
        forms = [
            "{i}",
            "{i} + 1",
            "{i} - 2",
            "clamp({i} - 1, 0, {n} - 1)",
            "clamp({i} + 3, 0, {n} - 1)",
            "{i}",
            "2 * {i} + 1",
        ]
        places = [dice.pick(forms[: 6 + is_strided]).format(i=index, n=index.extent) for index in indices]
        return f"{names[-1 - dice.below(len(names))]}[{', '.join(places)}]"

    for stage in range(dice.pick([2, 3, 4])):
        own = dice / stage
        is_strided = own.chance(0.1)
        value = " + ".join(f"{read(own / k)} * {read(own / k / 'other')}" for k in range(5))
        if own.chance(0.3):
            r = program.index(own / "r", indices, Extent(None, own.pick([3, 33])))
            places = [*indices[:-1], f"{indices[-1]} + {r} - 1"]
            value = f"{own.pick(['sum', 'max'])}({names[-1]}[{', '.join(map(str, places))}] * 2 for {r.range})"
        names.append(program.name("t"))
        program.say(f"let {names[-1]}[{', '.join(index.range for index in indices)}] = {value};")
    y = program.parameter(dice / "y", type, extents, "out")
    program.say(
        f"{y[indices]} = {read(dice / 'first')} - {names[-1]}[{', '.join(f'{index} - 1' for index in indices)}];"
    )


def ragged(program, dice, type):
    """Rows of loaded lengths, and a sum between loaded bounds."""
    e, s, n = program.indices(dice, 3)
    bounds = array(program, dice / "bounds", dice.pick(["i64", "i32"]), [e], bound=s.extent)
    x, w = array(program, dice / "x", type, [s, n]), array(program, dice / "w", type, [e, s])
    span = f"{s} in {bounds[[f'{e} - 1']]}..{bounds[[e]]}"
    if dice.chance(0.5):
        y = array(program, dice / "y", type, [e, s, n], "inout")
        program.say(f"{y[[e, s, n]]} = {x[[s, n]]} * {w[[e, s]]} for {e.range}, {span};")
    else:
        program.say(
            f"{array(program, dice / 'y', type, [e, n], 'out')[[e, n]]} = sum({x[[s, n]]} * {w[[e, s]]} for {span});"
        )


STRUCTURES = [ragged, pipeline, pipeline, small_axes, pairwise, rows, transposed, compaction, narrow_product]


def make_structured(program, dice):
    dice.pick(STRUCTURES)(program, dice / "structure", dice.pick(["f32", "i32", "f64"]))
