"""What the tests of <oclk/ops.h> share."""

import numpy as np
import pytest
from library import Library


@pytest.fixture(scope="module")
def op():
    library = Library(cache=False)
    yield library
    library.close()


@pytest.fixture
def whole(rng):
    """Small whole numbers, whose sums are exact in any order."""
    return lambda *shape, dtype=np.float32: rng.integers(-4, 5, shape).astype(dtype)
