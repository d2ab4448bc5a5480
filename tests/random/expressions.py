"""Random expressions of a given arithmetic type."""

from dataclasses import dataclass, replace

from program import ARITHMETIC, LOADS_AS, STORAGE, Extent, Program

FLOAT_UNARY = "abs floor ceil round rint trunc sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tan tanh erf".split()
FLOAT_UNARY += "asin acos atan sinh cosh asinh acosh atanh erfc cbrt log10 lgamma tgamma sign".split()
BINARY = ["+", "*", "-", "+", "*", "-", "min", "max", "/", "%", "floordiv", "mod"]
FLOAT_BINARY = [*BINARY, "fmin", "fmax", "pow", "atan2", "hypot", "copysign"]
INTEGER_BINARY = [*BINARY, "&", "|", "^", "<<", ">>", "mulhi"]
# Types that C's usual conversions turn into the key.
PROMOTED = {"f32": "i32", "f64": "f32", "i64": "i32", "u32": "i32", "u64": "u32", "i32": "i32"}
SAME_WIDTH = {"f32": "u32", "i32": "f32", "u32": "f32", "f64": "i64", "i64": "f64", "u64": "i64"}


def is_float(type):
    return type[0] == "f"


def literal(dice, type):
    if is_float(type):
        return dice.pick(["1.0", "2.0", "0.5", "0.0", "-1.5", "0.1", "3", "1e3", "-0.25", "7.0"])
    return dice.pick(["1", "2", "3", "0", "7", "31", "64", "100", "0x55"] + (["-1", "-5"] if type[0] == "i" else []))


def apply(operator, left, right):
    return f"{operator}({left}, {right})" if operator.isalnum() else f"({left} {operator} {right})"


def maybe_generic(dice, name, type):
    """The name of a fn or an op with any type parameter, and the type that its signature uses."""
    return (f"{name}<T>", "T") if (dice / "generic").chance(0.3) else (name, type)


@dataclass(frozen=True)
class Scope:
    """Where an expression stands: the indices that it may use, or in a function the names and their one type."""

    program: Program
    indices: tuple = ()
    names: tuple = ()
    names_type: str = ""
    is_plain: bool = False  # reads are at bare subscripts, and nothing else varies with an index

    def over(self, indices, is_plain=False):
        return replace(self, indices=tuple(indices), is_plain=is_plain)

    def subscript(self, dice, index):
        if self.is_plain or not dice.chance(0.25):
            return str(index)
        other = dice.pick([*self.indices, *self.program.rounds])
        forms = ["{i} + 1", "{i} - 1", "{n} - 1 - {i}", "2 * {i}", "{i} / 2", "{i} + {j}", "{i} - {j}", "{i} - 2", "0"]
        forms += ["mod({i} - 1, {n})", "({i} + 3) % 5", "clamp({i} + 2, 0, {n} - 1)", "floordiv({i} - 3, 2)", "{j}"]
        forms += ["{i} * {j}", "3 * {i} + 1", "i32({i}) + 1", "min({i}, {j})", "gather", "gather", "scalar"]
        forms += ["{i} / 8", "({i} - 1 + {n}) % {n}", "max({i} - 1, 0)"]
        form = dice.pick(forms)
        if form == "gather":
            return self.loaded_subscript(dice / "gather", index.extent)
        if form == "scalar":
            return f"{index} + {self.program.parameter(dice, 'i32', None, bound=Extent(None, 3)).name}"
        return form.format(i=index, j=other, n=f"({index.extent})")

    def loaded_subscript(self, dice, extent):
        indices = dice.some(self.indices)
        type = dice.pick(["i32", "i64", "u8", "i16", "u32", "i32"])
        return self.program.parameter(dice, type, [index.extent for index in indices], bound=extent)[indices]

    def reread(self, dice, array):
        subscripts = []
        for axis, extent in enumerate(array.extents):
            fitting = [index for index in self.indices if index.extent == extent] or self.indices
            subscripts.append(self.subscript(dice / axis, dice.pick(fitting)) if fitting else "0")
        return array[subscripts]

    def read(self, dice, type, is_full=False):
        """With `is_full`, it varies with every index."""
        extents = {index.extent for index in self.indices}
        known = [array for array in self.program.readable if LOADS_AS[array.type] == type]
        known = [array for array in known if not is_full or set(array.extents) == extents]
        computed = [array for array in known if array.role != "in"]
        if dice.chance(0.6) and computed:
            return self.reread(dice / "again", dice.pick(computed[::-1]))
        if dice.chance(0.3) and known:
            return self.reread(dice / "again", dice.pick(known))
        indices = list(self.indices) if is_full else dice.some(self.indices)
        if dice.chance(0.25):
            indices = dice.shuffled(indices)
        array = self.program.parameter(dice, dice.pick(STORAGE[type]), [index.extent for index in indices])
        return array[[self.subscript(dice / axis, index) for axis, index in enumerate(indices)]]

    def constant(self, dice, type):
        """A plain one, or an element of a table that is small or is large enough to be kept in memory."""
        name, indices = self.program.name("C") + "_", () if self.is_plain else self.indices
        shape = dice.pick([[], [3], [2, 3], [70], [9, 9]]) if indices else []

        def elements(dice, shape):
            if not shape:
                return dice.pick(["{}", "{} * 3 / 2"]).format(literal(dice, type))
            return f"[{', '.join(elements(dice, shape[1:]) for _ in range(shape[0]))}]"

        self.program.definitions.append(f"const {name} = {elements(dice / 'elements', shape)};")
        subscripts = [self.subscript(dice / axis, dice.pick(indices)) for axis in range(len(shape))]
        return f"{name}[{', '.join(subscripts)}]" if shape else name

    def leaf(self, dice, type):
        if self.names:
            name = dice.pick(self.names)
            return name if type == self.names_type else f"{type}({name})"
        kind = dice.below(12)
        if kind == 9:
            return self.program.parameter(dice, dice.pick(STORAGE[type]), None).name
        if kind == 10 and self.indices and not self.is_plain:
            return f"{type}({dice.pick([*self.indices, *self.program.rounds])})"
        if kind == 11 and (dice / "const").chance(0.5):
            return f"{type}({self.constant(dice / 'constant', type)})"
        if kind == 11:
            return f"{type}({literal(dice, type)})"
        return self.read(dice / "read", type)

    def condition(self, dice, depth=1):
        kind = dice.below(9)
        if kind >= 7 and depth > 0:
            left, right = self.condition(dice / 0, depth - 1), self.condition(dice / 1, depth - 1)
            return f"({dice.pick(['', '!'])}{left} {dice.pick(['&&', '||', '&', '|', '^'])} {right})"
        comparison = dice.pick(["<", ">", "<=", ">=", "!=", "=="])
        if kind in (4, 5) and self.indices and not self.is_plain:
            index, other = dice.pick(self.indices), dice.pick(self.indices)
            right = dice.pick([other, 3, f"{index.extent} - 1", f"{other} + 2"])
            return f"({dice.pick([index, f'{index} % 3'])} {comparison} {right})"
        type = dice.pick(ARITHMETIC)
        left = self.value(dice / "left", type, depth - 1)
        if kind == 6 and is_float(type):
            return f"{dice.pick(['isnan', 'isinf'])}({left})"
        return f"({left} {comparison} {self.operand(dice / 'right', type, 0)})"

    def operand(self, dice, type, depth):
        """A value that may rely on meeting one of `type`."""
        if dice.chance(0.3):
            return literal(dice, type)
        return self.value(dice, PROMOTED[type] if dice.chance(0.08) else type, depth)

    def value(self, dice, type, depth, core=None):
        """If there is a `core`, it is a value of that type which the result is computed from."""
        if depth <= 0:
            return core or self.leaf(dice, type)
        inner = self.value(dice / "in", type, depth - 1, core)
        if dice.chance(0.75):
            return dice.pick(WRAPPERS)(self, dice / "by", type, depth - 1, inner)
        return inner

    def in_binary(self, dice, type, depth, inner):
        operator = dice.pick(FLOAT_BINARY if is_float(type) else INTEGER_BINARY)
        other = self.operand(dice / "other", type, depth)
        swaps = dice.chance(0.3) and operator not in ("<<", ">>")
        return apply(operator, other, inner) if swaps else apply(operator, inner, other)

    def in_unary(self, dice, type, depth, inner):
        function = dice.pick(["-", *FLOAT_UNARY] if is_float(type) else ["-", "~", "abs", "popcount", "clz", "sign"])
        return f"{function}({inner})" if function.isalnum() else f"({function}({type}({inner})))"

    def in_ternary(self, dice, type, depth, inner):
        if is_float(type) and dice.chance(0.5):
            return f"fma({inner}, {self.operand(dice / 0, type, 0)}, {self.operand(dice / 1, type, depth)})"
        return f"clamp({inner}, 0, {dice.pick([1, 5, 100])})"

    def in_select(self, dice, type, depth, inner):
        arms = dice.shuffled(
            [f"{type}({inner})" if type == "i32" else inner, self.operand(dice / "other", type, depth)]
        )
        return f"({self.condition(dice / 'if', min(depth, 1))} ? {arms[0]} : {arms[1]})"

    def in_casts(self, dice, type, depth, inner):
        between = dice.pick([stored for stored in LOADS_AS if stored[0] != "c"])
        return f"{type}({between}({inner}))"

    def in_mixture(self, dice, type, depth, inner):
        if (dice / "random").chance(0.25):
            function = dice.pick(["random_bits", "uniform", "normal"])
            seed, n = (self.leaf(dice / k, dice.pick(["i32", "i64", "u64"])) for k in range(2))
            return f"({inner} + {type}({function}({seed}, {n})))"
        if dice.chance(0.3):
            source = SAME_WIDTH[type]
            return f"({inner} + bitcast<{type}>({source}({self.leaf(dice / 'bits', source)})))"
        return f"({inner} + {type}({self.value(dice / 'other', dice.pick(ARITHMETIC), depth)}))"

    def in_call(self, dice, type, depth, inner):
        body = Scope(self.program, names=("a", "b"), names_type=type)
        lines = [f"var c = {type}({body.value(dice / 'start', type, 1)});"]
        body = replace(body, names=("c", "a", "b"))
        if dice.chance(0.6):
            test = f" while {body.condition(dice / 'while', 0)}" if dice.chance(0.5) else ""
            rounds = dice.pick(["3", "1..4", "0", "clamp(i32(b), 0, 5)", "4..-1 step -1", "6 step i32(b) % 3 | 1"])
            step = body.value(dice / "step", type, 2)
            lines.append(f"repeat n in {rounds}{test} {{ c {dice.pick(['=', '+=', '/='])} {step} + {type}(n); }}")
        lines.append(f"return {body.value(dice / 'result', type, 1)};")
        name = self.program.name("f") + "_"
        head, declared = maybe_generic(dice, name, type)
        self.program.definitions.append(
            f"fn {head}(a: {declared}, b: {declared}) -> {declared} {{ {' '.join(lines)} }}"
        )
        return f"{name}({inner}, {self.value(dice / 'other', type, depth)})"

    def in_fold(self, dice, type, depth, inner):
        if self.names or self.is_plain or len(self.indices) > 3:
            return inner
        return f"({inner} + {self.fold(dice / 'fold', type, depth)})"

    def stepped_range(self, dice, index):
        forms = ["{n} - 1..-1 step -1", "{n} step 2", "1..{n} step 3", "{n}..0 step -2", "{n} step -1", "scalar"]
        form = dice.pick(forms)
        if form == "scalar":
            scalar = self.program.parameter(dice, "i32", None, bound=Extent(None, 3)).name
            form = dice.pick(["{n} step ({s} | 1)", "{n} - 1..-1 step -({s} | 1)"]).replace("{s}", scalar)
        return f"{index} in {form.format(n=index.extent)}"

    def fold_range(self, dice, index):
        """Mostly the index's whole extent; else a part of it, a triangle, a band, or a range loaded from memory."""
        if (dice / "step").chance(0.12):
            return self.stepped_range(dice / "stepped", index)
        kind = dice.below(12)
        if kind < 7 or not self.indices:
            return index.range if kind != 6 else f"{index} in {dice.pick([1, -2, 3])}..{index.extent}"
        outer = dice.pick(self.indices)
        if kind < 10:
            other = dice.pick(self.indices)
            for end in (outer, other):
                self.program.nests.append([*(each.extent for each in self.indices), end.extent])
            forms = [f"{outer} + 1", f"{outer}..{index.extent}", f"{outer} - 1..{outer} + 2", f"{outer}"]
            forms += [f"min({outer}, {other}) + 1", f"max({outer}, {other} - 2)..min({index.extent}, {outer} + 5)"]
            forms += [f"{outer} / 4 * 4..({other} / 3 + 1) * 3"]
            return f"{index} in {dice.pick(forms)}"
        extents = [replace(outer.extent, plus=outer.extent.plus + 1)]
        ends = self.program.parameter(
            dice, "i32", extents, bound=index.extent, data=None if dice.chance(0.2) else "sorted"
        )
        return f"{index} in {ends[[outer]]}..{ends[[f'{outer} + 1']]}"

    def gather(self, dice, type, ranges, term):
        """A fold of `term`, a function of a branch and a type, with any operator on single values."""
        names = ["sum", "sum", "sum", "max", "min", "prod", "argmax", "argmin", "any", "all", "own"]
        operator = dice.pick(names + ["fmin", "fmax"] * is_float(type))
        if operator.startswith("arg") and len(ranges) > 1:
            operator = operator[3:]
        value = term(dice / "term", type)
        if operator in ("any", "all"):
            value = f"{value} > {literal(dice, type)}"
        if operator == "own":
            operator = define_operator(self.program, dice, type, must_commute=False)
        test = f" if {self.condition(dice / 'if', 0)}" if dice.chance(0.15) else ""
        folded = f"{operator}({value} for {', '.join(ranges)}{test})"
        return folded if is_float(type) and operator in ("sum", "max", "min", "prod") else f"{type}({folded})"

    def fold(self, dice, type, depth):
        inner = self.program.indices(dice / "indices", dice.pick([1, 1, 1, 2, 3]), self.indices)
        ranges = [self.fold_range(dice / "range" / k, index) for k, index in enumerate(inner)]
        order = [*self.indices, *inner]
        scope = self.over(dice.shuffled(order) if dice.chance(0.4) else order)
        return scope.gather(dice, type, ranges, lambda dice, type: scope.full_value(dice, type, depth))

    def full_value(self, dice, type, depth):
        """One that varies with every index."""
        return self.value(dice, type, depth, self.read(dice / "core", type, is_full=True))


WRAPPERS = [Scope.in_binary] * 8 + [Scope.in_unary] * 3 + [Scope.in_select] * 2
WRAPPERS += [Scope.in_ternary, Scope.in_casts, Scope.in_mixture, Scope.in_call, Scope.in_fold]


def define_operator(program, dice, type, must_commute):
    """An `op` on single values. Returns its name."""
    commuting = [("a + b", "0"), ("a + b + a * b", "0"), ("a ^ b", "0"), ("a | b", "0")][: 1 if is_float(type) else 4]
    ordered = [] if must_commute else [("b != 0 ? b : a", "0"), ("a != 0 ? a : b", "0")]
    body, neutral = choice = dice.pick(commuting + ordered)
    kind = "commutative op" if must_commute or (choice in commuting and dice.chance(0.7)) else "op"
    name = program.name("join")
    head, declared = maybe_generic(dice, name, type)
    program.definitions.append(f"{kind} {head}(a: {declared}; b: {declared}) neutral ({neutral}) {{ return {body}; }}")
    return name


def define_pair_operator(program, dice, type, must_commute):
    """An `op` on pairs. Returns its name."""
    if must_commute or dice.chance(0.3):
        # A sum beside a maximum; or the greatest key, as unsigned, and the sum of the values that have it.
        kind, neutral = "commutative op", "0, -inf" if is_float(type) else "0, 0"
        body = "(a + c, max(b, d))" if is_float(type) else "u64(a) > u64(c) ? (a, b) : (c, a == c ? b + d : d)"
    elif is_float(type) and not dice.chance(0.5):
        kind, neutral, body = "op", "0, 0", "c != 0 ? (c, d) : (a, b + d)"  # a segmented sum
    else:
        kind, neutral, body = "op", "1, 0", "(a * c, b * c + d)"  # the composition of affine maps
        program.needs_finite_data |= is_float(type)
    name = program.name("pair")
    operands = f"a: {type}, b: {type}; c: {type}, d: {type}"
    program.definitions.append(f"{kind} {name}({operands}) neutral ({neutral}) {{ return {body}; }}")
    return name
