"""A random case as the worker takes it: a kernel, a setting, and several calls with their sizes, views and data."""

import math

from dice import Dice
from families import make_program

EXTENTS = [1, 2, 3, 0, 4, 5, 7, 8, 9, 13, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65, 95, 97, 127, 128, 129, 191]
EXTENTS += [255, 257, 383, 511, 513, 769, 1023, 1025, 2049, 4099, 8191, 16385, 70001, 262147]
LAYOUTS = ["strided", "padded-rows", "blocks", "padded-blocks", "swizzled-blocks"]
SENTINELS = 16  # elements before and after each view, at the least
CALLS = 6
DEFAULT_WORK = 300_000  # with less, a long fold is cut short like any other
LONG_EXTENTS = [2**20 + 2**17 + 1, 2**21, 3_000_017, 2**22 + 3, 2**23, 2**24 + 2**22]
LONG_WORK = 2**24 + 2**22
ROUND_EXTENTS = [1, 0, 3, 9, 21, 33, 40, 67, 100, 100, 129, 131, 131, 160, 160, 197, 197, 230, 256, 256]
GROWTH = 8  # of one size, between the first two calls whose work is counted


def choose_sizes(dice, program, work):
    """Shrinks the largest until no loop nest or array has more than `work` points."""
    ranks = {size: (dice / size).below(len(EXTENTS)) for size in program.sizes}
    while True:
        sizes = {size: EXTENTS[rank] for size, rank in ranks.items()}
        nests = [nest for nest in program.nests if any(sizes.get(extent.size, 0) > 1 for extent in nest)]
        heavy = [nest for nest in nests if math.prod(max(1, extent.value(sizes)) for extent in nest) > work]
        if not heavy:
            return sizes
        names = [extent.size for extent in heavy[0] if sizes.get(extent.size, 0) > 1]
        largest = max(names, key=lambda size: sizes[size] ** (dice / size / "weight").between(2, 4))
        ranks[largest] -= 2 if EXTENTS[ranks[largest] - 1] == 0 else 1  # else most deep nests would end up empty


def choose_long_sizes(dice, program):
    """Gives the long size millions of elements, and shrinks the others to fit."""
    sizes = {size: (dice / size).pick([1, 2, 3, 4, 8, 16, 16, 16, 16, 17]) for size in program.sizes}
    fitting = [extent for extent in LONG_EXTENTS if extent * math.prod(sizes.values()) <= LONG_WORK]
    sizes[program.long_size] = dice.pick(fitting[:3] + fitting or LONG_EXTENTS[:1])
    while max(math.prod(extent.value(sizes) for extent in nest) for nest in program.nests) > LONG_WORK:
        largest = max((size for size in sizes if size != program.long_size), key=sizes.get)
        sizes[largest] -= 1
    return sizes


def make_view(dice, extents, is_output):
    """Strides and an offset, and the elements that the buffer needs."""
    axes = list(range(len(extents)))[::-1]
    if dice.chance(0.25):
        axes = dice.shuffled(axes[::-1])
    is_odd = dice.chance(0.3)
    strides, stride = [0] * len(extents), dice.pick([1, 1, 1, 2, 3]) if is_odd else 1
    for axis in axes:
        quirk = (dice / axis).below(8) if is_odd else 0
        strides[axis] = -stride if quirk == 6 else 0 if quirk == 7 and not is_output else stride
        stride = stride * max(extents[axis], 1) + {3: 1, 4: 4, 5: 13}.get(quirk, 0)
    reaches = [stride * max(extent - 1, 0) for stride, extent in zip(strides, extents, strict=True)]
    offset = SENTINELS + dice.pick([0, 0, 0, 1, 2, 3, 4]) - sum(reach for reach in reaches if reach < 0)
    length = offset + sum(reach for reach in reaches if reach > 0) + 1 + SENTINELS
    return {"offset": offset, "extents": extents, "strides": strides}, length


def describe_data(parameter, sizes, flavour):
    if not parameter.bound:
        return {"data": parameter.data or flavour}
    bound = parameter.bound.value(sizes)
    least = 0 if parameter.type[0] == "u" else -1
    most = min(bound + 1, {"u8": 255, "i16": 32767}.get(parameter.type, 1 << 30))
    spans = {"whole": (bound, bound), "inside": (0, max(bound - 1, 0)), "counting": (1, most)}
    least, most = spans.get(parameter.data, (least, most))
    return {
        "data": parameter.data if parameter.data in ("sorted", "spiked") else "between",
        "least": least,
        "most": most,
    }


def overlap(dice, arguments, lengths, parameters):
    """Puts an output in the buffer of an input of its type: as the very same view if it fits, or across it."""
    arrays = [(each, argument) for each, argument in zip(parameters, arguments, strict=True) if "buffer" in argument]
    pairs = [
        (source, target)
        for read, source in arrays
        for written, target in arrays
        if read.role == "in" and written.role != "in" and read.type == written.type and not (read.bound or read.data)
    ]
    if not pairs:
        return
    source, target = dice.pick(pairs)
    if source["extents"] == target["extents"] and not dice.chance(0.25):
        source.update(offset=target["offset"], strides=target["strides"])
    lengths[target["buffer"]] = max(lengths[target["buffer"]], lengths[source["buffer"]])
    source["buffer"] = target["buffer"]


def make_call(dice, shared, program, sizes):
    """The kind of each view comes from dice that all the calls share, so that one program can serve several."""
    flavour = dice.pick(["small", "uniform", "uniform"] + ([] if program.needs_finite_data else ["extreme"]))
    arguments, lengths = [], []
    for parameter in program.parameters:
        argument = {"name": parameter.name, "type": parameter.type, **describe_data(parameter, sizes, flavour)}
        if parameter.extents is not None:
            extents = [extent.value(sizes) for extent in parameter.extents]
            view, length = make_view(parameter.dice / "view", extents, parameter.role != "in")
            argument.update(view, buffer=len(lengths))
            lengths.append(length)
        arguments.append(argument)
    if shared.chance(0.15):
        overlap(shared, arguments, lengths, program.parameters)
    loose = [
        {"name": size, "type": "i64", "data": "between", "least": sizes[size], "most": sizes[size]}
        for size in program.loose_sizes()
    ]
    return {"seed": dice.below(1000), "buffers": lengths, "arguments": loose + arguments}


def make_growth(dice, shared, program, grown):
    """Three calls that differ in one size, and the power of that size which the language lets the work grow with."""
    degree = max(sum(extent.size == grown for extent in nest) for nest in program.nests)
    sizes = {size: (dice / size).pick([2, 3, 4]) for size in program.sizes}
    series = [{**sizes, grown: (64 if degree == 1 else 8) * scale} for scale in (1, GROWTH, 2 * GROWTH)]
    return {
        "calls": [make_call(dice / "call", shared, program, each) for each in series],
        "size": grown,
        "degree": degree,
        "setting": dice.pick(["style=cpu", "style=gpu"]),
    }


def make_calls(dice, program, work):
    branches = [dice / "call" / k for k in range(CALLS)]
    if program.long_size and work >= DEFAULT_WORK:
        return [make_call(branches[0], dice / "overlap", program, choose_long_sizes(branches[0] / "sizes", program))]
    if program.has_long_rounds:
        extents = [extent for extent in ROUND_EXTENTS if extent**2 <= work]
        chosen = [{size: (each / size).pick(extents) for size in program.sizes} for each in branches[:2]]
        return [
            make_call(each, dice / "overlap", program, sizes) for each, sizes in zip(branches, chosen, strict=False)
        ]
    return [
        make_call(each, dice / "overlap", program, choose_sizes(each / "sizes", program, work)) for each in branches
    ]


def make_case(dice: Dice, family=None, work=DEFAULT_WORK, setting=None, planning=None, only_compile=False):
    """`walk` is the number of random steps that the worker takes from `setting` through the tuner's space."""
    program = make_program(dice / "kernel", family)
    knobs = dice / "setting"
    overrides = ["style=gpu"] * knobs.chance(0.35) + [f"layout={knobs.pick(LAYOUTS)}"] * knobs.chance(0.25)
    counted = program.sizes if program.counts_work and not only_compile else []
    return {
        "source": program.text(),
        "may_collide": program.may_collide,
        "setting": ",".join(overrides) if setting is None else setting,
        "walk": knobs.pick([0, 0, 1, 2, 4, 8]) if setting is None else 0,
        "walk_seed": knobs.below(1000),
        "planning": planning or (dice / "planning").pick(["own"] * 8 + ["shared", "ranges"]),
        "only_compiles": only_compile,
        "witnesses": program.witnesses,
        "calls": make_calls(dice, program, work),
        "growths": [make_growth(dice / "growth" / size, dice / "overlap", program, size) for size in counted],
    }
