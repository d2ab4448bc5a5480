"""Kernels and plans, called like functions.

A call goes through three steps. `_arrange` puts the arguments in the order of the parameters. `_complete` packs them,
and asks the library for the shapes of the arrays that were left out; its answers are remembered. `_run` then makes
those arrays and enqueues. A call whose arrays are all oclk's own needs no `Call`, and takes a few microseconds.
"""

import ctypes
import operator
import weakref
from collections.abc import Callable, Mapping
from ctypes import byref, c_size_t, c_void_p
from typing import Any, Literal, NamedTuple

import numpy as np

from ._array import Array, Shape, allocate, row_major
from ._call import Call
from ._context import Context, default_context
from ._library import (
    IN,
    INOUT,
    NO_ARG,
    OUT,
    Arg,
    ArgumentError,
    Binding,
    CError,
    CParameter,
    DescribeOptions,
    KernelHandle,
    PlanHandle,
    PlanOptions,
    Range,
    Text,
    c,
    c_array,
    c_string,
    check,
)
from ._tuning import Progress, Tuning, print_progress, search
from ._types import check_conversion, scalar_arg, type_of

SIGNATURES_KEPT = 1024
# The values of oclk_text_kind.
SUMMARY, EXPLANATION = 1, 2
STAGES = {"array": 3, "steps": 4, "tiles": 5, "group": 6, "opencl": 7}

Bindings = tuple[tuple[str, int], ...]


class Parameter(NamedTuple):
    """One parameter of a kernel, as it is declared."""

    name: str
    type: str  # such as "f32" or "T"
    role: Literal["in", "out", "inout"]
    rank: int | None  # None for a scalar


class Signature(NamedTuple):
    """What the library inferred for one set of types and shapes. Each entry starts with a parameter's position."""

    missing: list[tuple[int, int, Shape]]  # the type and shape of each array that was left out
    converted: list[tuple[int, int]]  # the type of each scalar that was given as another


_ROLES: dict[int, Any] = {IN: "in", OUT: "out", INOUT: "inout"}


class Kernel:
    """A kernel, for all types, sizes and strides. `name` picks one of several in `source`.

    Call it with its inputs, by position or by name. It makes the `out` arrays that you do not pass, and returns them:
    one, or a tuple, or None. `inout` arrays change in place. A size or a type parameter that no input gives is passed
    by name, as in `histogram(keys, BINS=256)`. The first call with new types, or with sizes of a new class, compiles.

    `context` serves the calls that have no device array.
    """

    __module__ = "oclk"

    def __init__(self, source: str, name: str | None = None, *, context: Context | None = None) -> None:
        if not isinstance(source, str):
            raise ArgumentError(f"'source' must be a kernel's text, but is of type {type(source).__name__}")
        self._open("oclk_kernel_parse", (c_string(source, "source"), c_string(name, "name")), context)

    @classmethod
    def standard(cls, name: str, *, context: Context | None = None) -> "Kernel":
        """One of the kernels that come with the library, such as "gemm"."""
        kernel = cls.__new__(cls)
        kernel._open("oclk_kernel_standard", (c_string(name, "name"),), context)
        return kernel

    def _open(self, maker: str, origin: tuple[bytes | None, ...], context: Context | None) -> None:
        self._maker, self._origin = maker, origin
        self._handles: weakref.WeakKeyDictionary[Context, KernelHandle] = weakref.WeakKeyDictionary()
        self._signatures: dict[tuple[Any, ...], Signature] = {}
        self.context = context or default_context()
        self._own_handle = self._handle(self.context)
        self.name: str = c.oclk_kernel_name(self._own_handle).decode()
        declared = (CParameter * c.oclk_kernel_parameters(self._own_handle, None, c_size_t(0)))()
        c.oclk_kernel_parameters(self._own_handle, declared, c_size_t(len(declared)))
        self.parameters = tuple(
            Parameter(
                each.name.decode(), each.type_name.decode(), _ROLES[each.role], each.rank if each.rank >= 0 else None
            )
            for each in declared
        )
        self._count = c_size_t(len(declared))
        self._roles = [each.role for each in declared]
        self._positions = {parameter.name: k for k, parameter in enumerate(self.parameters)}
        self._type_parameters = {each.type_name.decode() for each in declared if not each.type}
        self._arrays = [k for k, each in enumerate(declared) if each.rank >= 0]
        self._inputs = [k for k, each in enumerate(declared) if each.role != OUT]
        self._outputs = [k for k, each in enumerate(declared) if each.role == OUT]

    def _handle(self, context: Context) -> KernelHandle:
        """The library's kernels belong to one context, so the text is read again for each."""
        handle = self._handles.get(context)
        if handle is None:
            handle = KernelHandle()
            check(getattr(c, self._maker), context._handle, *self._origin, byref(handle))
            handle = self._handles.setdefault(context, handle)
        return handle

    def __repr__(self) -> str:
        return f"<oclk.Kernel {self.name}({', '.join(self._positions)})>"

    # ---- Arguments ----

    def _arrange(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[list[Any], Bindings]:
        """Positions skip the `out` parameters, unless there are more arguments than the inputs can take."""
        count = len(self.parameters)
        if len(args) == count and not named:
            return list(args), ()
        if len(args) > count:
            raise ArgumentError(f"kernel '{self.name}' takes at most {count} arguments, but was given {len(args)}")
        values: list[Any] = [None] * count
        unnamed = [k for k in self._inputs if self.parameters[k].name not in named] if named else self._inputs
        for k, value in zip(self._inputs if len(args) <= len(unnamed) else range(count), args, strict=False):
            values[k] = value
        bindings = []
        for name, value in named.items():
            if name not in self._positions:
                bindings.append((name, self._binding(name, value)))
            elif values[self._positions[name]] is not None:
                raise ArgumentError(f"argument '{name}' is given twice")
            else:
                values[self._positions[name]] = value
        return values, tuple(bindings)

    def _binding(self, name: str, value: Any) -> int:
        """An unknown name with an integer is left to the library, which knows the sizes."""
        try:
            if name in self._type_parameters:
                return type_of(np.dtype(value), name)
            return max(-(2**63), min(operator.index(value), 2**63 - 1))
        except TypeError:
            if name in self._type_parameters:
                raise ArgumentError(f"{name} must be one of oclk's dtypes, but is {value!r}") from None
            raise ArgumentError(
                f"kernel '{self.name}' has no parameter '{name}', and a size would be an integer: its parameters are "
                + ", ".join(self._positions)
            ) from None

    def _refuse_missing(self, k: int, bindings: Bindings) -> ArgumentError:
        others = "".join(f"; '{name}' is not one of its parameters" for name, _ in bindings[:1])
        return ArgumentError(f"argument '{self.parameters[k].name}' of kernel '{self.name}' is missing{others}")

    def _complete(self, values: list[Any], bindings: Bindings) -> tuple[list[bytes], Signature]:
        """`values` has an Array, or None, for each array."""
        packed = []
        key: list[Any] = [bindings]
        integers = []
        for k, value in enumerate(values):
            if type(value) is Array:
                packed.append(value._arg)
                key.append(value._form)
            elif value is not None:
                given, arg = scalar_arg(value, self.parameters[k].name)
                packed.append(arg)
                key.append(given)
                if type(value) is not float:
                    integers.append(arg)
            elif self.parameters[k].rank is None:
                raise self._refuse_missing(k, bindings)
            else:
                packed.append(NO_ARG)
                key.append(None)
        # An integer may be in a dimension. With nothing to infer, the call itself checks it.
        whole_key = (*key, *integers) if None in key else tuple(key)
        signature = self._signatures.get(whole_key)
        if signature is None:
            signature = self._infer(packed, bindings)
            if len(self._signatures) >= SIGNATURES_KEPT:
                self._signatures.clear()
            self._signatures[whole_key] = signature
        for k, wanted in signature.converted:
            check_conversion(values[k], wanted, self.parameters[k].name)
        return packed, signature

    def _infer(self, packed: list[bytes], bindings: Bindings) -> Signature:
        given, args = ((Arg * len(packed)).from_buffer_copy(b"".join(packed)) for _ in range(2))
        named = c_array(Binding, (Binding(c_string(name, "name"), value) for name, value in bindings))
        check(c.oclk_kernel_infer, self._own_handle, args, self._count, named, c_size_t(len(named)))
        return Signature(
            [(k, arg.type, tuple(arg.extents[: arg.rank])) for k, arg in enumerate(args) if not given[k].kind],
            [(k, arg.type) for k, arg in enumerate(args) if given[k].kind and given[k].type != arg.type],
        )

    def _stage(self, values: list[Any], context: Context) -> tuple[Call, list[Any]]:
        """Returns `values` with a view in place of each array."""
        positions = [k for k in self._arrays if values[k] is not None]
        call = Call([(self.parameters[k].name, self._roles[k], values[k]) for k in positions], context)
        views = values.copy()
        for k, view in zip(positions, call.views, strict=True):
            views[k] = view
        return call, views

    def _outline(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Call, KernelHandle, bytes]:
        """A call that is not run. Any array may be left out, and then has a shape but no buffer."""
        values, bindings = self._arrange(args, named)
        call, views = self._stage(values, self.context)
        packed, signature = self._complete(views, bindings)
        for k, type, shape in signature.missing:
            packed[k] = Array(call.context, c_void_p(), type, shape, row_major(shape))._arg
        return call, self._handle(call.context), b"".join(packed)

    # ---- Running ----

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._run(args, named, None)

    def _run(self, args: tuple[Any, ...], named: dict[str, Any], plan: "Plan | None") -> Any:
        values, bindings = self._arrange(args, named)
        context = None
        for k in self._arrays:
            value = values[k]
            if value is None:
                if self._roles[k] != OUT:
                    raise self._refuse_missing(k, bindings)
            elif type(value) is Array and context in (None, value.context):
                context = value.context
            else:
                context = None
                break
        if context is None:
            self._run_staged(values, bindings, plan)
        else:
            packed, signature = self._complete(values, bindings)
            for k, oclk_type, shape in signature.missing:
                values[k] = allocate(context, oclk_type, shape)
                packed[k] = values[k]._arg
            error = CError()
            function, *head = self._launcher(context, context._queue, packed, plan)
            if function(*head, 0, None, None, byref(error)):
                raise error.exception()
        outputs = self._outputs
        return values[outputs[0]] if len(outputs) == 1 else tuple(values[k] for k in outputs) or None

    def _run_staged(self, values: list[Any], bindings: Bindings, plan: "Plan | None") -> None:
        for k in self._inputs:
            if values[k] is None:
                raise self._refuse_missing(k, bindings)
        call, views = self._stage(values, plan.context if plan else self.context)
        with call:
            packed, signature = self._complete(views, bindings)
            for k, type, shape in signature.missing:
                values[k], views[k] = call.output(self.parameters[k].name, type, shape)
                packed[k] = views[k]._arg
            call.enqueue(*self._launcher(call.context, call.queue, packed, plan))

    def _launcher(self, context: Context, queue: c_void_p, packed: list[bytes], plan: "Plan | None") -> tuple[Any, ...]:
        """The C function, and its arguments as far as the wait list."""
        if plan is not None:
            return c.oclk_plan_enqueue, plan._handle, queue, b"".join(packed), self._count, None
        handle = self._own_handle if context is self.context else self._handle(context)
        return c.oclk_enqueue, handle, queue, b"".join(packed), self._count

    # ---- All of these take a call's arguments. Sizes and types may be given by name in place of any array. ----

    def plan(
        self,
        /,
        *args: Any,
        setting: str | None = None,
        ranges: Mapping[str, tuple[int, int]] | None = None,
        **named: Any,
    ) -> "Plan":
        """Compiles for calls with these types, shapes and strides, with `setting` if one is given.

        `ranges` gives the least and the greatest value of sizes and integer scalars that will vary: {"N": (1, 4096)}.
        """
        call, handle, packed = self._outline(args, named)
        spans = c_array(Range, (Range(c_string(name, "ranges"), *ends) for name, ends in (ranges or {}).items()))
        options = PlanOptions(setting=c_string(setting, "setting"), ranges=spans, range_count=len(spans))
        made = PlanHandle()
        check(c.oclk_plan_create, handle, packed, self._count, byref(options), byref(made))
        return Plan(self, call.context, made)

    def explain(
        self, /, *args: Any, full: bool = False, setting: str | None = None, target: str | None = None, **named: Any
    ) -> str:
        """Sums up the call: its launches, its scratch, what was fused and what is slow. `full` adds every choice.

        `target` names a built-in device to compile for, such as "nvidia-sm90".
        """
        return self._describe(EXPLANATION if full else SUMMARY, args, named, setting, target)

    def emit(
        self,
        /,
        *args: Any,
        stage: Literal["array", "steps", "tiles", "group", "opencl"] = "opencl",
        setting: str | None = None,
        target: str | None = None,
        **named: Any,
    ) -> str:
        """The call's OpenCL C, or an earlier stage of the compiler's work."""
        if stage not in STAGES:
            raise ArgumentError(f"unknown stage {stage!r}: the stages are {', '.join(STAGES)}")
        return self._describe(STAGES[stage], args, named, setting, target)

    def _describe(
        self, kind: int, args: tuple[Any, ...], named: dict[str, Any], setting: str | None, target: str | None
    ) -> str:
        options, text = DescribeOptions(setting=c_string(setting, "setting"), target=c_string(target, "target")), Text()
        _call, handle, packed = self._outline(args, named)
        check(c.oclk_kernel_describe, handle, packed, self._count, kind, byref(options), byref(text))
        return ctypes.string_at(text).decode(errors="replace")

    def tune(
        self, /, *args: Any, budget: float = 60, progress: bool | Callable[[Progress], object] = True, **named: Any
    ) -> Tuning:
        """Searches for `budget` seconds for the fastest setting, which later calls and later processes then use.

        No argument is changed. Progress goes to standard error, or to a function, which may return True to stop.
        Ctrl-C stops after the candidate in hand, keeps the best so far, and raises KeyboardInterrupt.
        """
        if not budget > 0:
            raise ArgumentError(f"'budget' is {budget}, and must be a positive number of seconds")
        call, handle, packed = self._outline(args, named)
        call.wait()

        # It holds the call, whose buffers must outlive the search even if a second Ctrl-C ends the wait.
        def tune(options: Any, result: Any, _: Call = call) -> None:
            check(c.oclk_tune, handle, packed, self._count, options, result)

        found = search(tune, budget, print_progress if progress is True else progress or None)
        # The final race may overturn the last report of progress, so a plan tells what was stored.
        made = PlanHandle()
        check(c.oclk_plan_create, handle, packed, self._count, None, byref(made))
        return Tuning(c.oclk_plan_setting(made).decode(), found.seconds, found.default_seconds, found.candidates)


class Plan:
    """A kernel that is compiled for one set of types, shapes and strides, or for ranges of them. Call it alike."""

    __module__ = "oclk"

    def __init__(self, kernel: Kernel, context: Context, handle: PlanHandle) -> None:
        self.kernel, self.context, self._handle = kernel, context, handle
        self.setting: str = c.oclk_plan_setting(handle).decode()
        self.scratch_bytes: int = c.oclk_plan_scratch_bytes(handle)

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self.kernel._run(args, named, self)
