"""What a case is made of.

A C peer is the body of a function whose parameters are the kernel's sizes and then the kernel's own parameters.
A Python peer takes a namespace of the same, and returns a dict of outputs or updates them in place.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Function = Callable[[Any], Any]


@dataclass
class Case:
    name: str
    kernel: str
    make: Function  # from a random generator to the inputs, and to the sizes that no input gives
    peer_name: str
    peer: Function | str
    reference: Function | None = None  # by default, the peer
    view: Function | None = None  # picks the part of the outputs that is defined
    tolerance: float = 1e-9  # as a share of an output's largest value
    spellings: dict[str, str] = field(default_factory=dict)
    needs: str = ""  # a Python package or a shared library, without which the case is left out


CASES: dict[str, Case] = {}


def case(name: str, *parts: Any, **named: Any) -> None:
    CASES[name] = Case(name, *parts, **named)


def spell(kernel: str, **bodies: str) -> dict[str, str]:
    """The kernel's signature, with each of these bodies."""
    head = kernel[: kernel.index("{", kernel.index("kernel "))]
    return {label: head + "{\n    " + body.strip() + "\n}" for label, body in bodies.items()}


def dominant(r: Any, n: int) -> Any:
    """A symmetric matrix whose diagonal dominates."""
    a = r.random((n, n))
    return a + a.T + 2 * n * np.eye(n)
