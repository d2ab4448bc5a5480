"""Repeats with every kind of carried dependence, and `for` blocks with a `while` or bounds of their own.

Each kind has the shape that one rewrite looks for, and is often spoiled by an access that only looks as if it fits. The
values are wrapping integers, so any element that is read too early or too late shows exactly.
"""

from program import Extent

M, N = Extent("M"), Extent("N")


def near(dice, subscript, reach=(0, 0, -1, 1, -1, 1, -2, 3)):
    return f"{subscript} + {dice.pick(reach)}"


def spoiled(dice, subscript, extent):
    """Usually the subscript itself."""
    others = [f"{subscript} + 1", f"{subscript} - 1", f"{extent} - 1 - ({subscript})", f"({subscript}) ^ 1", "0"]
    return dice.pick(others) if dice.chance(0.06) else subscript


def mixed(terms):
    return " + ".join(f"{2 * k + 3} * {term}" for k, term in enumerate(terms))


def direction(dice, index, extent):
    return f"repeat {index} in " + dice.pick([extent, f"1..{extent}", f"{extent} - 1..-1 step -1"])


def edge(dice, i, n):
    """A boundary condition as a choice of subscripts, or something like one."""
    if dice.chance(0.5):
        test = dice.pick([f"{i} == 0", f"{i} < 1", f"{i} == 1", f"{i} < 2"])
        return f"{test} ? {dice.pick([f'{n} - 1', '0', i, '1', f'{i} - 1 + {n}'])} : {i} - 1"
    test = dice.pick([f"{i} + 1 < {n}", f"{i} != {n} - 1", f"{i} + 2 < {n}"])
    return f"{test} ? {i} + 1 : {dice.pick(['0', i, f'{n} - 1', f'{n} - 2'])}"


def stencil(dice, a, b, x):
    wraps = {extent: (dice / extent).chance(0.3) for extent in "MN"}

    def place(branch, index, extent):
        moved = spoiled(branch, near(branch, index), extent)
        if wraps[extent] and branch.chance(0.8):
            return f"mod({moved}, {extent}{' - 1' * branch.chance(0.06)})"
        if (branch / "choice").chance(0.25):
            return edge(branch / "choice", index, extent)
        return branch.pick([moved, moved, moved, f"clamp({moved}, 0, {extent} - 1)"])

    test = f" while {a}[1, 2] % 7 != 0" * dice.chance(0.15)
    yield f"repeat t in {dice.pick(['12', '2', '37', '3..20', 'min(M, 70)'])}{test} {{"
    colours = (dice / "colours").pick(["", "", "", "2", "1..4"])
    yield f"repeat c in {colours} {{" if colours else "let c = 0;"
    for k in range(dice.between(1, 3)):
        branch = dice / k
        source = branch.pick([a, b])
        terms = [f"{source}[{place(branch / n, 'i', 'M')}, {place(branch / n, 'j', 'N')}]" for n in range(3)]
        tail = branch.pick(
            ["", " for i in 1..M - 1, j in 1..N - 1", " for j in N, i in t..M", " if (i + j + t + c) % 2"]
        )
        yield f"{branch.pick([a, b])}[i, j] = {mixed(terms)} + {x}[i, j] + i32(t){tail};"
        if branch.chance(0.2):
            yield f"{a}[0, j] = {a}[{branch.pick(['1', '2', 'M - 1'])}, j];"
        if (branch / "small").chance(0.2):
            yield f"{b}[i, N - 1] = {a}[i, N - 2] + 1; {a}[1, 2] += i32(sum({b}[2, j] for j in N));"
    yield "}}" if colours else "}"


def sweep(dice, a, b, x):
    flip = dice.pick([1, -1])
    lines, rounds = ["M", "N"][::flip]

    def at(array, line, time):
        return f"{array}[{', '.join([line, time][::flip])}]"

    if dice.chance(0.5):
        yield f"var v: i32[M, N]; {at('v', 's', '0')} = {at(x, 's', '1')};"
        b = "v"
    for loop in range(dice.between(1, 2)):
        yield direction(dice / loop, "k", rounds) + " {"
        for k in range(dice.between(1, 3)):
            branch = dice / loop / k
            terms = [at(branch.pick([a, b, x]), spoiled(branch, "s", lines), near(branch, "k")) for _ in range(2)]
            span = branch.pick([lines, lines, f"1..{lines}", f"k..{lines}"])
            if branch.chance(0.3):
                yield f"let m{k}[s in {span}] = {mixed(terms)} + i32(sum({at(a, 's', 'k - r')} for r in 3));"
                terms = [f"m{k}[s]", f"m{k}[s] / 7"]
            yield f"{at(branch.pick([a, b]), 's', 'k')} = {mixed(terms)} for s in {span};"
        yield "}"


def wavefront(dice, a, b, x):
    skew = dice.pick([1, 1, 2])
    row = dice.pick(["i", "i", "M - 1 - i"])
    steps = [(-1, 0), (0, -1), (-1, -1), (1, 0), (0, 1), (-1, 1), (-2, -1), (1, 1), (0, 0)]
    bounds = dice.pick(["M", f"max(0, floordiv(w - N, {skew}) + 1)..min(M, w + 1)", "max(1, w - N)..min(M, w)"])

    def at(array, down, right):
        return f"{array}[{row.replace('i', f'(i + {down})')}, w - {skew} * i + {right}]"

    yield f"repeat t in {dice.pick([1, 1, 3])} {{"
    yield f"repeat w in {dice.pick(['', '2..'])}{skew} * M + N {{"
    for k, target in enumerate([a, b][: dice.between(1, 2)]):
        terms = [at((dice / k / n).pick([a, a, b, x]), *(dice / k / n).pick(steps)) for n in range(3)]
        yield f"{at(target, 0, 0)} = {mixed(terms)} for i in {bounds};"
    yield "}}"


def table(dice, a, b, x):
    """A nest that takes one point at a time."""
    yield f"repeat t in {dice.pick([1, 1, 3])} {{"
    yield direction(dice / "i", "i", "M") + " { " + direction(dice / "j", "j", dice.pick(["N", "N", "N", "i"])) + " {"
    for k in range(dice.between(1, 2)):
        branch = dice / k
        terms = [
            f"{each.pick([a, a, b, x])}[{spoiled(each, near(each, 'i'), 'M')}, {spoiled(each, near(each, 'j'), 'N')}]"
            for each in (branch / n for n in range(3))
        ]
        tail = branch.pick(["", "", "", " if (i + j) % 3"])
        yield f"{branch.pick([a, b])}[{branch.pick(['i', 'i', 'i', '0'])}, {near(branch, 'j')}] = {mixed(terms)}{tail};"
    yield "}}}"


def intervals(dice, a, b, x):
    """Each diagonal folds over the ones before, as in a chain of matrices."""
    inner = f"{a}[i, {spoiled(dice, 'k', 'N')}] * {dice.pick([a, b])}[{near(dice, 'k + 1')}, i + d]"
    yield "repeat d in 1..N {"
    yield f"{a}[i, i + d] = {x}[i, i + d] + max({inner} for k in i..i + d) for i in {dice.pick(['M', 'N - d'])};"
    yield "}"


def elimination(dice, a, b, x):
    yield direction(dice, "k", "min(M, N)") + " {"
    rows, columns = (dice.pick([extent, f"k + 1..{extent}", "k"]) for extent in "MN")
    column = f"{a}[i, {spoiled(dice, 'k', 'N')}]"
    if dice.chance(0.4):
        yield f"{a}[k, k] = {a}[k, k] * 3 + {x}[k, k];"
    if dice.chance(0.4):
        yield f"{a}[i, k] = {a}[i, k] * {a}[k, k] + 1 for i in {rows};"
    if dice.chance(0.3):
        yield f"let p = mod({a}[k, k], M); ({a}[k, j], {b}[k, j]) = ({a}[p, j], {a}[k, j]);"
    if dice.chance(0.4):
        yield f"let f[i in {rows}] = {column} / 3;"
        column = "f[i]"
    row = dice.pick([f"{a}[{spoiled(dice, 'k', 'M')}, j]", f"{a}[j, k]", f"{b}[k, j]"])
    yield f"{a}[i, j] -= {column} * {row} + 1 for i in {rows}, j in {dice.pick([columns, columns, 'i + 1'])};"
    yield "}"


def substitution(dice, a, b, x):
    start, earlier = dice.pick([("M", "i"), ("M - 1..-1 step -1", "i + 1..M"), ("3..M", "5..i"), ("M", "i + 1")])
    k = spoiled(dice, "k", "M")
    fold = dice.pick(["sum", "sum", "max"])
    yield f"repeat i in {start} {{"
    kind = dice.below(3)
    if kind < 2:
        yield f"{a}[i, j] -= i32({fold}({x}[i, k] * {a}[{k}, j] for k in {earlier})) for j in {['N', 'i..N'][kind]};"
    else:
        yield f"let s[r in i..N] = {a}[r, i] - i32({fold}({a}[r, {k}] * {a}[i, k] for k in {earlier}));"
        yield f"{a}[r, i] = s[r] + s[i] * 2 for r in i..N;"
    if dice.chance(0.3):
        yield f"{dice.pick([a, b])}[{dice.pick(['i', 'i - 1', 'i + 1'])}, j] += {a}[i, j];"
    yield "}"


def block(dice, a, b, x):
    yield f"for n in {dice.pick(['M', '1..M', 'M - 1..-1 step -2'])} {{"
    yield f"var m: i32[3, 4]; m[i, j] = {a}[n, 4 * i + j];"
    bounds = dice.pick(["3", "n % 5", f"{x}[n, 0] % 3..{x}[n, 1] % 7", "n..n + 2"])
    test = dice.pick(["", " while m[0, 0] % 4 != 0", f" while {b}[{spoiled(dice, 'n', 'M')}, p] % 3 != 1"])
    yield f"repeat p in {bounds}{test} {{"
    yield f"let row[j in {dice.pick(['4', 'p..4', 'n % 3..4', f'{x}[n, 2] % 5'])}] = m[p, j] * 3 + 1;"
    yield f"m[i, j] = m[i, {near(dice, 'j')}] + m[i, p] * row[j] + {b}[{spoiled(dice, 'n', 'M')}, j];"
    yield f"{b}[n, j] += m[1, j] for j in min(N, 4);"
    yield "}"
    yield f"{a}[n, 4 * i + j] = m[i, j] for i in 3, j in 4;"
    yield "}"


def leapfrog(dice, a, b, x):
    """The new values wait in `let`s until all have been computed."""
    yield f"repeat t in {dice.pick([2, 9, 24])} {{"
    span = dice.pick(["i in M, j in N", "i in 1..M - 1, j in 1..N - 1"])
    for name in "pq":
        terms = [
            f"{each.pick([a, b, x])}[{near(each, 'i')}, {near(each, 'j')}]"
            for each in (dice / name / 0, dice / name / 1)
        ]
        yield f"let {name}[{span}] = {mixed(terms)};"
    for k, target in enumerate([a, b, a][: dice.between(2, 3)]):
        part = (dice / k / "part").pick([span, span, "i in 1..M - 1, j in 2..N + 1", "i in -1..M, j in N - 1"])
        source = (dice / k).pick(["p", "q", "p", "q", a, b])
        yield f"{target}[i, j] = {source}[{spoiled(dice / k, 'i', 'M')}, j] for {part};"
    yield "}"


def tree(dice, a, b, x):
    """Each row shrinks in place, and usually reads only ahead."""
    terms = [f"{a}[{spoiled(dice / n, 'i', 'M')}, {near(dice / n, 'j', (0, 1, 1, 2, 5, 9, -1))}]" for n in range(2)]
    yield f"repeat t in {dice.pick(['9', 'min(N, 40)'])} {{"
    yield f"{a}[i, j] = {mixed(terms)} + {x}[i, {near(dice, 'j')}] for i in M, j in {dice.pick(['N - t', 't..N'])};"
    yield "}"


def colours(dice, a, b, x):
    """A sweep over every second or third point of each row."""
    stride = dice.pick([2, 2, 3])
    terms = [f"{a}[{near(dice / n, 'i')}, {near(dice / n, 'j')}]" for n in range(2)]
    yield f"repeat t in 9 {{ repeat c in {stride} {{"
    yield f"{a}[i, j] += {mixed(terms)} for i in M, j in (i + c) % {dice.pick([2, stride])}..N step {stride};"
    yield "}}"


def butterfly(dice, a, b, x):
    partner = dice.pick(["j ^ h", "j / (2 * h) * h + j % h", "(j + 1) ^ (h + 1)"])
    yield f"repeat s in {dice.pick(['5', '1..7'])} {{"
    yield f"let h = 1 << s; let from[j in N] = {partner};"
    yield f"{a}[i, j] = 3 * {a}[{spoiled(dice, 'i', 'M')}, from[j]] + {a}[i, from[j] + 1] * {x}[0, j % h];"
    yield "}"


KINDS = [
    stencil,
    sweep,
    wavefront,
    table,
    intervals,
    elimination,
    substitution,
    block,
    leapfrog,
    tree,
    colours,
    butterfly,
]


def make_loops(program, dice):
    program.sizes += ["M", "N"]
    program.has_long_rounds = True
    a, b = (program.parameter(dice / k, "i32", [M, N], "inout").name for k in range(2))
    x = program.parameter(dice / "x", "i32", [M, N]).name
    for line in dice.pick(KINDS)(dice / "kind", a, b, x):
        program.say(line)
