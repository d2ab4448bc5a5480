"""Kernels whose statements read their own targets, or each other's, through affine subscripts.

Most reads are made from the store's own subscripts, moved by a little, so that many pairs of accesses only just meet or
only just miss. A wrong answer from dependence analysis shows as a wrong value, or under Oclgrind as a race.
"""

from program import Extent


def moved(dice, subscript, names):
    """The subscript itself, a neighbour of it, or something else."""
    kind = dice.below(10)
    if kind < 7:
        return subscript + dice.pick(["", "", "", " - 1", " + 1", " - 2"])
    return dice.pick([*names, "0", f"M - 1 - ({subscript})", f"({subscript}) / 2", f"({subscript}) ^ 1"])


def some_range(dice, index, names):
    other = dice.pick(names)
    bounds = ["{n}", "{n}", "1..{n}", "{o} + 1..{n}", "{o}..{n}", "{o}", "{o} + 1", "max(0, {o} - 3)..min({o}, {n})"]
    return f"{index} in " + dice.pick(bounds).format(n=index.extent, o=other)


def make_statement(program, dice, arrays, rounds):
    row = program.index(dice, (), Extent("M"))
    column = program.index(dice, [row], Extent("N"))
    fixed = [*map(str, rounds), "2"]
    k = fixed[0]
    shapes = [
        ([row, column], [f"{row}", f"{column}"]),
        ([column], [k, f"{column}"]),
        ([row], [f"{row}", k]),
        ([row], [f"{row}", f"{k} - {row}"]),
        ([row, column], [f"{row}", f"2 * {column} + {k} % 2"]),
        ([column], [f"{k} % 2", f"{column}"]),
        ([], [k, k]),
    ]
    indices, subscripts = dice.pick(shapes)
    names = [*map(str, indices), *fixed]
    target = dice.pick(arrays)

    def read(branch, more=()):
        place = [moved(branch / axis, each, names) for axis, each in enumerate(subscripts)]
        for name in more:
            place[branch.below(2)] = name
        return branch.pick([target, target, *arrays])[place[:: branch.pick([1, 1, 1, 1, -1])]]

    terms = [read(dice / term) for term in range(dice.between(1, 3))]
    if dice.chance(0.4):
        step = program.index(dice, [row, column], Extent("M"))
        product = " * ".join(read(dice / "fold" / factor, [str(step)]) for factor in range(2))
        terms.append(f"i32(sum({product} for {some_range(dice / 'fold', step, names)}))")
    ranges = [some_range(dice / index, index, [*map(str, indices[:at]), *fixed]) for at, index in enumerate(indices)]
    tail = " for " + ", ".join(ranges) if ranges else ""
    if dice.chance(0.3):
        tail += f" if {dice.pick(names)} {dice.pick(['>', '>=', '!=', '<', '=='])} {dice.pick(names)}"
    program.say(f"{target[subscripts]} {dice.pick(['=', '=', '+='])} {' + '.join(terms)}{tail};")


def make_in_place(program, dice):
    extents = [Extent("M"), Extent("N")]
    program.sizes += ["M", "N"]
    arrays = [program.parameter(dice / k, "i32", extents, "inout") for k in range(dice.between(1, 2))]
    if dice.chance(0.8):
        rounds = program.index(dice, (), Extent("M"))
        program.say(f"repeat {rounds} in {dice.pick(['min(M, 40)', '1..min(M, 40)', '3'])} {{")
        program.rounds.append(rounds)
    for k in range(dice.between(1, 3)):
        make_statement(program, dice / "statement" / k, arrays, program.rounds)
    if program.rounds:
        program.rounds.pop()
        program.say("}")


def make_maps(program, dice):
    """Consecutive maps over the same points, through parameters of several types, `var`s and costly `let`s.

    Some have a fold, with which a `var` may move into its reader.
    """
    extents = [Extent("M"), Extent("N")]
    program.sizes += ["M", "N"]
    types = ["f32", "f32", "f16", "i32", "u8"]
    readable = [program.parameter(dice / "in", "f32", extents).name]
    targets = [program.parameter(dice / k, (dice / k).pick(types), extents, "inout").name for k in range(3)]
    readable += targets
    for k in range(dice.between(2, 6)):
        branch = dice / "map" / k
        i = program.index(branch, (), extents[0])
        j = program.index(branch, [i], extents[1])
        places = [f"{i}, {j}"] * 12 + [f"{i}, {j} + 1", f"{i} - 1, {j}", f"0, {j}"]
        a, b = (f"f32({branch.pick(readable)}[{branch.pick(places)}])" for _ in range(2))
        value = branch.pick([f"{a} + {b}", f"{a} * 0.5 - {b}", f"max({a}, {b})", f"tanh({a}) + erf({b})"])
        if branch.pick([False, False, True]):
            tap = program.name("tap")
            value += f" + max(f32({branch.pick(readable)}[{i}, {j} + {tap}]) for {tap} in 9)"
        kind = "target" if k == 0 else branch.pick(["target", "target", "var", "let", "shifted"])
        name = program.name("t") if kind in ("var", "let") else branch.pick(targets)
        if kind == "var":
            program.say(f"var {name}: {branch.pick(types)}[M, N];")
        if kind == "let":
            program.say(f"let {name}[{i.range}, {j.range}] = {value};")
        else:
            program.say(f"{name}[{i}, {j}{' + 1' * (kind == 'shifted')}] = {value} for {i.range}, {j.range};")
        readable += [name] * 3
