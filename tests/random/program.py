"""A kernel while it is being made up: its parameters, the arrays that can be read, and its text."""

from dataclasses import dataclass, field

from dice import Dice

# The storage types that load as each arithmetic type, the commonest first.
STORAGE = {
    "f32": ["f32"] * 8 + ["f16", "f16", "bf16", "f8e4m3", "f8e5m2"],
    "i32": ["i32"] * 4 + ["i8", "u8", "i16", "u16", "bool"],
    "f64": ["f64"],
    "i64": ["i64"],
    "u32": ["u32"],
    "u64": ["u64"],
    "c64": ["c64"],
    "c128": ["c128"],
}
LOADS_AS = {stored: loaded for loaded, group in STORAGE.items() for stored in group}
ARITHMETIC = ["f32"] * 7 + ["i32"] * 3 + ["f64", "f64", "i64", "u32", "u64"]


@dataclass(frozen=True)
class Extent:
    """A size name plus a constant, or the constant alone."""

    size: str | None
    plus: int = 0

    def __str__(self):
        return str(self.plus) if not self.size else f"{self.size} + {self.plus}" if self.plus else self.size

    def value(self, sizes):
        return sizes.get(self.size, 0) + self.plus


@dataclass(frozen=True)
class Index:
    name: str
    extent: Extent

    def __str__(self):
        return self.name

    @property
    def range(self):
        return f"{self.name} in {self.extent}"


@dataclass
class Variable:
    """A parameter, a `let` or a `var`. A scalar has no extents."""

    name: str
    type: str
    extents: list[Extent] | None
    dice: Dice  # for its layout and its values
    role: str = "in"
    bound: Extent | None = None  # its values are subscripts of an axis this long, give or take
    data: str | None = None  # a kind that host_call.c knows, in place of the call's own

    def __getitem__(self, subscripts):
        if self.role == "let" and not subscripts:
            return self.name
        return f"{self.name}[{', '.join(map(str, subscripts))}]"

    def declaration(self):
        shape = "" if self.extents is None else f"[{', '.join(map(str, self.extents))}]"
        return f"{'' if self.role == 'in' else self.role + ' '}{self.name}: {self.type}{shape}"


@dataclass
class Program:
    parameters: list[Variable] = field(default_factory=list)
    readable: list[Variable] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    nests: list[list[Extent]] = field(default_factory=list)  # the work of a call is the greatest product of these
    rounds: list[Index] = field(default_factory=list)  # of the enclosing repeats
    needs_finite_data: bool = False  # or an operator would not be associative
    may_collide: bool = False  # a plain `=` may hit one element twice
    witnesses: list[str] = field(default_factory=list)  # outputs that are zero on any correct device
    counts_work: bool = False  # its instructions are counted at two sizes, and compared with `nests`
    long_size: str | None = None  # runs to millions
    has_long_rounds: bool = False  # its repeats are cut into blocks and tiles only at sizes of over a hundred
    name_counts: dict[str, int] = field(default_factory=dict)

    def name(self, prefix):
        self.name_counts[prefix] = self.name_counts.get(prefix, -1) + 1
        name = f"{prefix}{self.name_counts[prefix]}"
        return self.name(prefix) if name in LOADS_AS else name  # i8 would shadow the type

    def index(self, dice, beside=(), extent=None):
        """A new index, over an extent that those beside it usually don't have."""
        if extent is None and dice.chance(0.1):
            extent = Extent(None, dice.pick([3, 1, 2, 4, 5, 8, 16]))
        if extent is None:
            taken = [] if dice.chance(0.08) else [index.extent.size for index in beside]
            extent = Extent(next(size for size in "MNKPQRSTUVWXYZ" if size not in taken))
        if extent.size and extent.size not in self.sizes:
            self.sizes.append(extent.size)
        index = Index(self.name("i"), extent)
        self.nests.append([each.extent for each in (*self.rounds, *beside, index)])
        return index

    def indices(self, dice, count, beside=()):
        made = []
        for position in range(count):
            made.append(self.index(dice / position, [*beside, *made]))
        return made

    def parameter(self, dice, type, extents, role="in", **options):
        prefix = "s" if extents is None else "x" if role == "in" else "y"
        added = Variable(self.name(prefix), type, extents, dice / "data", role, **options)
        self.parameters.append(added)
        self.nests.append(extents or [])
        if role != "out" and extents is not None and not added.bound:
            self.readable.append(added)
        return added

    def say(self, line):
        self.lines.append("    " * (1 + len(self.rounds)) + line)

    def loose_sizes(self):
        """Those that no parameter has alone as a dimension. They become scalars."""
        bound = {extent.size for each in self.parameters for extent in each.extents or [] if not extent.plus}
        return [size for size in self.sizes if size not in bound]

    def text(self):
        declared = [f"{size}: i64" for size in self.loose_sizes()] + [each.declaration() for each in self.parameters]
        return "\n".join([*self.definitions, f"kernel tested({', '.join(declared)}) {{", *self.lines, "}", ""])
