"""Fixtures for the tests that drive the built programs. OCLK_BUILD_DIR says where those are."""

import os

import numpy as np
import pytest
from programs import BUILD, Oclk, Reference

# The Python package is imported from the checkout, over the library that was built.
os.environ["OCLK_LIBRARY"] = str(BUILD / "liboclk/install/liboclk.so")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test sees the user's tuned settings, or the user's choice of what to record."""
    cache = tmp_path_factory.mktemp("cache")
    os.environ["OCLK_CACHE_DIR"] = str(cache)
    # Saving a program costs PoCL a second compile, so it has no place. Tests of saving name folders of their own.
    (cache / "binaries").touch()
    os.environ.pop("OCLK_RECORD", None)
    # Tests use small sizes to reach the edges of schedules, which a shared program would pass by.
    os.environ["OCLK_SPECIALIZE"] = "1"


@pytest.fixture
def oclk(tmp_path):
    return Oclk(tmp_path)


@pytest.fixture
def reference(tmp_path):
    return Reference(tmp_path)


@pytest.fixture(params=[Reference, Oclk], ids=["interpreter", "device"])
def either(request, tmp_path):
    """For a test that both must pass."""
    return request.param(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(1)
