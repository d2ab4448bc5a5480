"""The families of random kernels, and how often each comes up.

Most are a statement of one shape from kernels.py, after up to two others that may feed it. The rest are whole kernels
that each go after one promise of the language.
"""

from chains import make_chain
from guarded import make_guarded
from in_place import make_in_place, make_maps
from linear import make_linear
from long_folds import make_long
from loops import make_loops
from program import ARITHMETIC, Program
from shared import make_shared
from spellings import make_respelt
from structured import make_structured

from kernels import GENERATORS, SHAPES


def ending_with(make):
    def make_kernel(program, dice):
        type = dice.pick(ARITHMETIC)
        for position in range(dice.pick([0, 0, 0, 0, 0, 1, 1, 2])):
            branch = dice / position
            branch.pick(GENERATORS)(program, branch, type, False)
        make(program, dice / "last", type, True)
        if dice.chance(0.05) and program.sizes:
            program.say(f"require {program.sizes[0]} >= 0;")

    return make_kernel


FAMILIES = {name: (ending_with(make), weight) for name, (make, weight) in SHAPES.items()} | {
    "chain": (make_chain, 4),
    "shared": (make_shared, 3),
    "guarded": (make_guarded, 3),
    "linear": (make_linear, 2),
    "in_place": (make_in_place, 3),
    "loops": (make_loops, 3),
    "maps": (make_maps, 2),
    "respelt": (make_respelt, 2),
    "structured": (make_structured, 4),
    "long": (make_long, 1),
}
WEIGHTED = [name for name, (_, weight) in FAMILIES.items() for _ in range(weight)]


def make_program(dice, family=None):
    program = Program()
    FAMILIES[family or (dice / "family").pick(WEIGHTED)][0](program, dice)
    return program
