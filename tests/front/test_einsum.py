"""einsum against numpy.einsum, on seeded random expressions."""

import numpy as np
import pytest

TYPES = [np.dtype(name) for name in "f8 f4 f2 i8 u8 i4 u4 i2 u2 i1 u1 ? c8 c16".split()]
LETTERS = "abijkyTZ"


def random_operand(rng, shape, dtype):
    """Small whole numbers, so that the order of contraction cannot change a result."""
    values = rng.integers(0 if dtype.kind in "ub" else -2, 2 if dtype.kind == "b" else 3, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-1, 2, shape)
    return np.array(values, dtype, order=rng.choice(["C", "F"]))


def with_ellipsis(rng, letters):
    at = rng.integers(len(letters) + 1)
    return letters[:at] + "..." + letters[at:], at


def random_case(rng):
    letters = list(rng.permutation(list(LETTERS))[: rng.integers(1, 6)])
    extents = {letter: rng.choice([0, 1, 2, 3, 4], p=[0.03, 0.12, 0.35, 0.35, 0.15]) for letter in letters}
    hidden = list(rng.integers(1, 4, rng.integers(3))) if rng.random() < 0.35 else None
    count = rng.choice([1, 2, 3, 4, 5, 12], p=[0.15, 0.3, 0.25, 0.15, 0.1, 0.05])
    types = rng.choice(len(TYPES), rng.integers(1, 4))
    terms, operands = [], []
    for _ in range(count):
        term = "".join(rng.choice(letters, rng.integers(5)))
        stretched = {letter for letter in letters if rng.random() < 0.1}
        shape = [1 if letter in stretched else extents[letter] for letter in term]
        if hidden is not None and rng.random() < 0.7:
            term, at = with_ellipsis(rng, term)
            shape[at:at] = [1 if rng.random() < 0.2 else n for n in hidden[rng.integers(len(hidden) + 1) :]]
        terms.append(term)
        operands.append(random_operand(rng, shape, TYPES[rng.choice(types)]))
    subscripts = rng.choice([",", " , "]).join(terms)
    if rng.random() < 0.7:
        output = "".join(letter for letter in rng.permutation(letters) if letter in subscripts and rng.random() < 0.5)
        subscripts += "->" + (output if hidden is None else with_ellipsis(rng, output)[0])
    return subscripts, operands


def expected_result(subscripts, operands):
    """Floats are gathered in doubles, since NumPy's own f16 sums round at each step."""
    dtype = np.result_type(*(operand.dtype for operand in operands))
    wide = np.result_type(dtype, np.float64) if dtype.kind in "fc" else dtype
    with np.errstate(over="ignore"):
        return np.asarray(np.einsum(subscripts, *(operand.astype(wide) for operand in operands))).astype(dtype)


def words_for(program, subscripts, operands):
    return [f"einsum:{subscripts}", *program.save(**{f"x{k}": operand for k, operand in enumerate(operands)})]


def assert_matches(program, subscripts, operands):
    want, got = expected_result(subscripts, operands), program.load("results")["y"]
    about = f"{subscripts} on {[(operand.dtype.name, operand.shape) for operand in operands]}"
    assert (got.dtype, got.shape) == (want.dtype, want.shape), about
    np.testing.assert_array_equal(got, want, about)


@pytest.mark.parametrize("seed", range(6))
def test_the_interpreter_gives_numpys_result(reference, seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        subscripts, operands = random_case(rng)
        reference(*words_for(reference, subscripts, operands))
        assert_matches(reference, subscripts, operands)


@pytest.mark.parametrize("seed", range(100, 108))
def test_the_device_gives_numpys_result(oclk, seed):
    subscripts, operands = random_case(np.random.default_rng(seed))
    oclk("run", *words_for(oclk, subscripts, operands), "--out", "results")
    assert_matches(oclk, subscripts, operands)


def damage(rng, subscripts, operands):
    if rng.random() < 0.7:
        at = rng.integers(len(subscripts) + 1)
        insertion = rng.choice(["", " ", ".", "...", ",", "-", ">", "->", "i", "a", "1"])
        return subscripts[:at] + insertion + subscripts[at + rng.integers(2) :], operands
    k = rng.integers(len(operands))
    shape = [n + (rng.random() < 0.4) for n in operands[k].shape]
    return subscripts, [*operands[:k], random_operand(rng, shape, operands[k].dtype), *operands[k + 1 :]]


def test_it_refuses_just_what_numpy_refuses(reference, rng):
    refused = 0
    for _ in range(300):
        subscripts, operands = damage(rng, *random_case(rng))
        if subscripts.count(",") + 1 != len(operands):
            continue  # The command has its own words for a missing or a spare file.
        words = words_for(reference, subscripts, operands)
        try:
            expected_result(subscripts, operands)
        except ValueError:
            refused += 1
            assert "einsum '" in reference(*words, status=1).stderr
        else:
            reference(*words)
            assert_matches(reference, subscripts, operands)
    assert 100 < refused < 280


def test_every_pair_of_types_meets_as_in_numpy(reference):
    for k, first in enumerate(TYPES):
        for second in TYPES[k:]:
            operands = [np.array([100, 127]).astype(first), np.array([3, 120]).astype(second)]
            reference(*words_for(reference, "i,i->i", operands))
            assert_matches(reference, "i,i->i", operands)


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3), (4, 5)], "the index 'j' has the extent 3 in x0, but 4 in x1"),
        ("ii", [(1, 3)], "the index 'i' is a diagonal of x0, but has the extents 1 and 3"),
        ("...,...", [(2, 3), (2,)], "axis 1 of the ellipsis has the extent 3 in x0, but 2 in x1"),
        ("i->j", [(2,)], "the index 'j' is in the output, but in no operand"),
        ("i-", [(2,)], "unquoted '>'"),
        ("abcde,fghij", [(1,) * 5] * 2, "the output has rank 10, and the limit is 8"),
    ],
)
def test_a_refusal_names_the_cause(reference, subscripts, shapes, message):
    operands = [np.zeros(shape) for shape in shapes]
    assert message in reference(*words_for(reference, subscripts, operands), status=1).stderr


def test_letters_name_the_sizes_of_operands_with_no_file(reference):
    reference("einsum:yT,Tk->ky", "y=2", "T=3", "k=5")
    assert reference.load("results")["y"].shape == (5, 2)
    reference("einsum:ij,j", "i=2", "j=3", "T=i16")
    assert reference.load("results")["y"].dtype == np.int16


def test_a_type_that_numpy_lacks_is_named(reference):
    two, three, six = (np.array([bits], np.uint16) for bits in (0x4000, 0x4040, 0x40C0))
    reference(*words_for(reference, "i,i->i", [two, three]), "T=bf16")
    np.testing.assert_array_equal(reference.load("results")["y"], six)
