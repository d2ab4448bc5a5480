"""Bringing the arrays of one call to one queue, whatever kind they are, and taking its results back.

| Kind        | Is used                                            | The call                           |
|-------------|----------------------------------------------------|------------------------------------|
| oclk.Array  | where it lies, on its context's queue              | returns at once                    |
| PyOpenCL's  | where it lies, on its own queue, after its events  | returns at once, and adds an event |
| NumPy's     | where it lies on a CPU; otherwise through a copy   | waits, since it borrows the memory |

Each becomes an Array, so the rest of the package knows one kind. New outputs are of the kind of the device arrays
among the arguments, or NumPy's if there are none.
"""

import functools
import itertools
import struct
import sys
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._array import Array, Shape, allocate, reach
from ._context import Context, borrowed_context, default_context
from ._library import IN, MAX_RANK, OUT, ArgumentError, Buffer, Event, c, check, check_opencl
from ._types import dtype_of, type_of

CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR = 1, 4, 8
# Some drivers use host memory in place only if the buffer starts on such a boundary.
HOST_ALIGNMENT = 128
SMALLEST_ALIGNED_OUTPUT = 1 << 16


Operand = tuple[str, int, Any]  # a name, a role and a value


class Span(NamedTuple):
    """The memory of a host array."""

    low: int
    high: int  # one past the last byte
    address: int  # of the first element
    position: int  # among the operands


def _pyopencl_array_types() -> tuple[type, ...]:
    """A program that has such arrays has imported their module."""
    module = sys.modules.get("pyopencl.array")
    return (module.Array,) if module else ()


def _view(
    context: Context, name: str, buffer: c_void_p, dtype: Any, shape: Shape, strides: Shape, offset: int
) -> Array:
    """`strides` and `offset` count bytes."""
    type, size = type_of(dtype, name), dtype.itemsize
    if len(shape) > MAX_RANK:
        raise ArgumentError(f"argument '{name}' has {len(shape)} axes, and the limit is {MAX_RANK}")
    return Array(context, buffer, type, shape, tuple([stride // size for stride in strides]), offset // size)


@functools.lru_cache(maxsize=8)
def _context_of(queue: Any) -> Context:
    return borrowed_context(queue.context.int_ptr, queue.device.int_ptr)


@functools.lru_cache(maxsize=256)
def _foreign_view(
    context: Context, name: str, buffer: int, dtype: Any, shape: Shape, strides: Shape, offset: int
) -> Array:
    """It does not own its buffer, so it serves whichever one has that address."""
    type_of(dtype, name)
    if not dtype.isnative or any(count % dtype.itemsize for count in (offset, *strides)):
        raise ArgumentError(f"argument '{name}' has swapped bytes, or strides that are not whole elements")
    return _view(context, name, c_void_p(buffer), dtype, shape, strides, offset)


def _host_array(name: str, role: int, value: Any) -> NDArray[Any]:
    if role != IN and not isinstance(value, np.ndarray):
        raise ArgumentError(f"argument '{name}' is an output and must be an array, but is a {type(value).__name__}")
    if isinstance(value, np.ndarray) and type(value).__name__ == "MaskedArray":
        raise ArgumentError(f"argument '{name}' is a masked array, whose mask a kernel would not see")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ArgumentError(f"argument '{name}' is not an array: {error}") from None
    if role != IN and not array.flags.writeable:
        raise ArgumentError(f"argument '{name}' is an output, but the array is read-only")
    return array


def _check_disjoint(outputs: list[Operand]) -> None:
    """The library checks this itself, but it cannot see through a copy."""
    for name, _, array in outputs:
        if any(extent > 1 and not stride for extent, stride in zip(array.shape, array.strides, strict=True)):
            raise ArgumentError(f"argument '{name}' is an output, but with its strides its elements overlap")
    for (name, _, array), (other_name, _, other) in itertools.combinations(outputs, 2):
        if np.shares_memory(array, other):
            raise ArgumentError(f"the outputs '{name}' and '{other_name}' overlap")


class Call:
    """Use it in a `with` statement, which ends once borrowed memory is free again. `views` has one for each operand."""

    def __init__(self, operands: Sequence[Operand], context: Context | None = None) -> None:
        self._foreign: list[Any] = []  # PyOpenCL's arrays
        self._foreign_queue: Any = None
        self._last: Event | None = None  # of the last function that succeeded
        self._latest: Event | None = None  # of the last that was called; null if it failed
        self._borrowed: list[NDArray[Any]] = []
        # To end the call: read each range of a buffer to an address, then assign each copy to its original.
        self._reads: list[tuple[c_void_p, int, int, int]] = []
        self._copies: list[tuple[NDArray[Any], NDArray[Any]]] = []

        self.views: list[Array] = []
        hosts: dict[int, Operand] = {}
        foreign, first = _pyopencl_array_types(), None
        for name, role, value in operands:
            if isinstance(value, foreign):
                value = self._view_foreign(name, value, operands)
            if not isinstance(value, Array):
                hosts[len(self.views)] = name, role, _host_array(name, role, value)
            elif first is None:
                first, context = name, value.context
            elif value.context is not context:
                raise ArgumentError(f"arguments '{first}' and '{name}' belong to different contexts or devices")
            self.views.append(value)
        self.is_on_device = first is not None
        self.context = context or default_context()
        queue: Any = self._foreign_queue
        self.queue: c_void_p = c_void_p(queue.int_ptr) if queue else self.context._queue
        if hosts:
            for position, view in self._view_hosts(hosts).items():
                self.views[position] = view

    def _view_foreign(self, name: str, array: Any, operands: Sequence[Operand] = ()) -> Array:
        """The call runs on the first queue that any of its arrays has."""
        queue = array.queue or self._foreign_queue
        queue = queue or next(filter(None, (getattr(value, "queue", None) for *_, value in operands)), None)
        if queue is None:
            raise ArgumentError(f"argument '{name}' is a PyOpenCL array with no queue: use its with_queue()")
        if self._foreign_queue is None:
            self._foreign_queue = queue
        elif queue is not self._foreign_queue:
            queue.flush()  # or else its events need not ever complete
        memory = array.base_data
        address = 0 if memory is None else getattr(memory, "int_ptr", None)
        if address is None:
            raise ArgumentError(f"argument '{name}' is in shared virtual memory, and oclk needs a buffer")
        self._foreign.append(array)
        return _foreign_view(_context_of(queue), name, address, array.dtype, array.shape, array.strides, array.offset)

    # ---- Host arrays ----

    def _span(self, position: int, array: NDArray[Any]) -> Span | None:
        """None unless the device can use the array where it lies."""
        if not (self.context._shares_host_memory and array.size and array.dtype.isnative):
            return None
        address, size = array.__array_interface__["data"][0], array.itemsize
        if address % size or any(stride % size for stride in array.strides):
            return None
        low, high = reach(array.shape, array.strides)
        span = Span((address + low) // HOST_ALIGNMENT * HOST_ALIGNMENT, address + high + size, address, position)
        return span if span.high - span.low <= self.context._largest_buffer else None

    def _view_hosts(self, hosts: dict[int, Operand]) -> dict[int, Array]:
        views: dict[int, Array] = {}
        spans: list[Span] = []
        for position, (name, role, array) in hosts.items():
            type_of(array.dtype, name)
            span = self._span(position, array)
            if span:
                spans.append(span)
            else:
                views[position] = self._view_copy(name, role, array)
        if views:
            _check_disjoint([(name, role, array) for name, role, array in hosts.values() if role != IN and array.size])
        # OpenCL does not allow two buffers over the same host memory, so arrays that meet share one.
        groups: list[list[Span]] = []
        for span in sorted(spans):
            if groups and span.low < max(member.high for member in groups[-1]):
                groups[-1].append(span)
            else:
                groups.append([span])
        for group in groups:
            views.update(self._view_in_place(group, hosts))
        return views

    def _view_in_place(self, group: list[Span], hosts: dict[int, Operand]) -> dict[int, Array]:
        base, end = group[0].low, max(span.high for span in group)
        is_written = any(role != IN for _, role, _ in (hosts[span.position] for span in group))
        flags = c_uint64(CL_MEM_USE_HOST_PTR | (CL_MEM_READ_WRITE if is_written else CL_MEM_READ_ONLY))
        code = c_int()
        buffer = Buffer(
            c.clCreateBuffer(self.context._opencl, flags, c_size_t(end - base), c_void_p(base), byref(code))
        )
        check_opencl(code.value, "sharing an array's memory with the device")
        views = {}
        for span in group:
            name, role, array = hosts[span.position]
            place = array.shape, array.strides, span.address - base
            views[span.position] = _view(self.context, name, buffer, array.dtype, *place)
            self._borrowed.append(array)
            if role != IN:
                # Reading a buffer to its own host memory is OpenCL's way to bring that up to date. It copies nothing.
                first = span.address + reach(array.shape, array.strides)[0]
                self._reads.append((buffer, first - base, span.high - first, first))
        return views

    def _view_copy(self, name: str, role: int, array: NDArray[Any]) -> Array:
        type = type_of(array.dtype, name)
        # What is broadcast is copied once.
        dense = array[(*[slice(None if stride else 1) for stride in array.strides], ...)]
        if not (dense.flags.forc and dense.dtype.isnative):
            dense = dense.astype(dtype_of(type), order="K")
            if role != IN:
                self._copies.append((array, dense))
        buffer = allocate(self.context, type, (dense.size,), None if role == OUT else dense)._buffer
        if role != IN and dense.size:
            self._borrowed.append(dense)
            self._reads.append((buffer, 0, dense.nbytes, dense.ctypes.data))
        return _view(self.context, name, buffer, dense.dtype, dense.shape, dense.strides, 0)._broadcast(
            array.shape, name
        )

    # ---- Running ----

    def output(self, name: str, type: int, shape: Shape) -> tuple[Any, Array]:
        """A new array for the caller, and its view."""
        if self._foreign:
            result = sys.modules["pyopencl.array"].empty(self._foreign_queue, shape, dtype_of(type))
            return result, self._view_foreign(name, result)
        if self.is_on_device:
            result = allocate(self.context, type, shape)
            return result, result
        result = np.empty(shape, dtype_of(type))
        if result.nbytes >= SMALLEST_ALIGNED_OUTPUT:
            room = np.empty(result.nbytes + HOST_ALIGNMENT, np.uint8)
            result = np.ndarray(shape, result.dtype, room, -room.ctypes.data % HOST_ALIGNMENT)
        return result, self._view_hosts({0: (name, OUT, result)})[0]

    def _wait_list(self) -> tuple[int, Any]:
        if self._last:
            return 1, byref(self._last)
        events = {event.int_ptr for array in self._foreign for event in array.events}
        return len(events), struct.pack(f"{len(events)}P", *events) if events else None

    def enqueue(self, function: Any, *args: Any) -> None:
        """Calls a function of the library that ends with a wait list, an event and an error, after the last one."""
        # Kept from the start, so that the work is waited for even if Ctrl-C strikes as the function returns.
        waits, self._latest = self._wait_list(), Event()
        check(function, *args, *waits, byref(self._latest))
        self._last = self._latest

    def wait(self) -> None:
        """For the arguments' earlier work, and for this call's so far."""
        count, events = self._wait_list()
        if count:
            check_opencl(c.clWaitForEvents(count, events), "running the call")
        if not self._last:
            check_opencl(c.clFinish(self.queue), "running the queue's work")

    def read(self, view: Array) -> NDArray[Any]:
        """Waits, and copies a row-major array that starts its buffer."""
        result = np.empty(view.shape, view.dtype)
        if result.size:
            self._read(view._buffer, 0, result.nbytes, result.ctypes.data)
        return result

    def _read(self, buffer: c_void_p, first: int, size: int, address: int) -> None:
        place = c_size_t(first), c_size_t(size), c_void_p(address)
        code = c.clEnqueueReadBuffer(self.queue, buffer, 1, *place, *self._wait_list(), None)
        check_opencl(code, "running the call and reading its result")

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure and self._borrowed and self._latest is not None and not self._latest:
            # A function that fails gives no event, but may have launched something.
            c.clFinish(self.queue)
        self._last = self._latest or self._last
        if not self._last:
            return
        try:
            if self._foreign:
                self._announce(self._last)
            if not failure:
                for read in self._reads:
                    self._read(*read)
                for original, copy in self._copies:
                    original[...] = copy
        finally:
            if self._borrowed:
                self.wait()

    def _announce(self, last: Event) -> None:
        """Inputs get the event too, so that nothing overwrites one that the call has yet to read."""
        event = sys.modules["pyopencl"].Event.from_int_ptr(last.value, True)
        for array in self._foreign:
            if not array.events or array.events[-1] is not event:
                array.add_event(event)
        check_opencl(c.clFlush(self.queue), "flushing the queue")
