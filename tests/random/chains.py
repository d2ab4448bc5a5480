"""Chains: a product, maps and row folds over it, and often a second product, with masks of every kind."""

from program import Extent

from kernels import extents_of


class Chain:
    """The indices of a chain, and the `let`s of its rows."""

    def __init__(self, program, dice):
        self.program = program
        self.batch = program.indices(dice / "batch", dice.pick([0, 0, 1]))
        self.query = program.index(dice / "query", self.batch)
        same = self.query.extent if dice.chance(0.4) else None
        self.key = program.index(dice / "key", [*self.batch, self.query], same)
        self.rows = [*self.batch, self.query]
        self.scores = [*self.rows, self.key]
        self.depth = program.index(dice / "depth", self.scores)
        self.width = program.index(dice / "width", self.scores, self.depth.extent if dice.chance(0.5) else None)
        self.type = dice.pick(["f32"] * 6 + ["f16", "f16", "bf16", "f64"])
        self.wide_type = "f64" if self.type == "f64" else "f32"

    def read(self, dice, indices, type=None):
        order = dice.shuffled(indices) if dice.chance(0.2) else indices
        return self.program.parameter(dice, type or self.type, extents_of(order))[order]

    def of_keys(self, dice, last):
        """A read that varies with the key: plain, shared by the batch, or through a table of pages."""
        if dice.chance(0.1):
            pages = Extent(None, 11)
            page = self.program.parameter(dice / "page", "i32", [self.key.extent], bound=pages)
            array = self.program.parameter(dice, self.type, [pages, Extent(None, 4), last.extent])
            return array[[page[[f"{self.key} / 4"]], f"{self.key} % 4", last]]
        return self.read(dice, [*(self.batch if dice.chance(0.7) else []), self.key, last])

    def product(self, dice):
        q, k = self.read(dice / "q", [*self.rows, self.depth]), self.of_keys(dice / "k", self.depth)
        forms = ["sum({q} * {k} for {e})"] * 6 + ["-sum(({q} - {k}) * ({q} - {k}) for {e})"]
        forms += ["max(abs({q} - {k}) for {e})", "sum({q} * {k} for {e}) / (1 + sum({k} * {k} for {e}))"]
        value = dice.pick(forms).format(q=q, k=k, e=self.depth.range)
        if dice.chance(0.15):
            value = f"{value} * sum({q} * {self.of_keys(dice / 'gate', self.depth)} for {self.depth.range})"
        value = dice.pick(["{}", "{} * 0.125", "{} * 0.125", "5 * tanh({} / 5)"]).format(value)
        if dice.chance(0.25):
            value += " + " + self.read(dice / "bias", dice.pick([self.scores, [self.key], [self.query]]))
        return value

    def mask(self, dice):
        i, j = self.query, self.key
        masks = [f"{j} <= {i}"] * 3 + [f"{j} < {i}", f"{j} > {i} + 3", f"{j} <= {i} && {j} > {i} - 37"]
        masks += [f"{j} < 3 || ({j} <= {i} && {j} > {i} - 9)", f"{i} / 32 == {j} / 32", f"({i} + {j}) % 3 != 0"]
        return self.read(dice, [i, j], "bool") if dice.chance(0.1) else dice.pick(masks)

    def keys(self, dice):
        """The range of the row folds, with its condition."""
        i, j, n = self.query, self.key, self.key.extent
        if dice.chance(0.1):
            length = self.program.parameter(dice, "i32", extents_of(self.batch), bound=n)
            return f"{j} in {length[self.batch]}"
        if dice.chance(0.2):
            return f"{j.range} if {self.mask(dice / 'mask')}"
        bounds = [n] * 4 + [f"{i} + 1", f"min({i} + 1, {n})", f"max(0, {i} - 40)..{i} + 1", f"{i}..{n}"]
        return f"{j} in {dice.pick(bounds + [f'{n} - ({i.extent}) + {i} + 1'])}"

    def let(self, dice, indices, value, may_inline=True):
        """A read of a `let` or a `var` with that value, or now and then the value itself."""
        if may_inline and dice.chance(0.1):
            return f"({value})"
        name = self.program.name("t")
        at = f"{name}[{', '.join(map(str, indices))}]"
        if dice.chance(0.1):
            self.program.say(f"var {name}: {self.wide_type}[{', '.join(map(str, extents_of(indices)))}];")
            self.program.say(f"{at} = {value};")
        else:
            self.program.say(f"let {name}[{', '.join(index.range for index in indices)}] = {value};")
        return at

    def store(self, dice, indices, value, type=None):
        order = dice.shuffled(indices) if dice.chance(0.25) else indices
        role = "inout" if not type and dice.chance(0.15) else "out"
        target = self.program.parameter(dice, type or self.wide_type, extents_of(order), role)[order]
        self.program.say(f"{target} {'+=' if role == 'inout' else '='} {value};")


def make_softmax(chain, dice, score, keys):
    top = chain.let(dice / "top", chain.rows, f"max({score} for {keys})", may_inline=False)
    weight = f"exp({score} - {top})"
    if dice.chance(0.3):
        weight = chain.let(dice / "weight", chain.scores, weight)
    total = chain.let(dice / "total", chain.rows, f"sum({weight} for {keys})", may_inline=False)
    if dice.chance(0.85):
        v = chain.of_keys(dice / "v", chain.width)
        narrow = f"{chain.type}({weight})"
        forms = [f"sum({weight} * {v} for {keys}) / {total}"] * 2 + [f"sum({narrow} * {v} for {keys}) / {total}"] * 2
        forms += [f"sum({weight} / {total} * {v} for {keys})", f"sum({weight} * {v} / {total} for {keys})"]
        forms += [f"sum({chain.type}({weight} / {total}) * {v} for {keys})"]
        forms += [f"sum(exp({score} - ({top} + log({total}))) * {v} for {keys})"]
        chain.store(dice / "o", [*chain.rows, chain.width], dice.pick(forms))
        if dice.chance(0.75):
            return
    chain.store(dice / "lse", chain.rows, dice.pick([f"{top} + log({total})", total]))


def make_layers(chain, dice, score, keys):
    hidden = chain.let(dice / "hidden", chain.scores, dice.pick(["max({}, 0)", "tanh({})", "{}"]).format(score))
    if dice.chance(0.3):
        mean = chain.let(dice / "mean", chain.rows, f"sum({hidden} for {keys}) / 64", may_inline=False)
        hidden = f"({hidden} - {mean})"
    hidden = f"{chain.type}({hidden})" if dice.chance(0.4) else hidden
    form = dice.pick(["sum({} * {} for {})"] * 4 + ["min({} + {} for {})"])
    chain.store(
        dice / "o", [*chain.rows, chain.width], form.format(hidden, chain.of_keys(dice / "v", chain.width), keys)
    )


def make_search(chain, dice, score, keys):
    for operator in dice.pick([["argmin"], ["argmax", "max"], ["min", "sum"], ["sum"]]):
        type = "i64" if operator.startswith("arg") else None
        chain.store(dice / operator, chain.rows, f"{operator}({score} for {keys})", type)


def make_chain(program, dice):
    chain = Chain(program, dice)
    make = dice.pick([make_softmax] * 4 + [make_layers, make_search])
    value = chain.product(dice / "product")
    if make is make_softmax and dice.chance(0.35):
        mask = chain.mask(dice / "mask")
        value = dice.pick([f"{mask} ? {value} : -inf", f"!({mask}) ? -inf : {value}"])
    make(chain, dice / "folds", chain.let(dice / "score", chain.scores, value), chain.keys(dice / "keys"))
