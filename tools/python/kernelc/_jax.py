"""Kernels inside `jax.jit`. XLA's FFI hands us its buffers and its stream."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ._arguments import Error, Shape
from ._autotune import Tuned
from ._manifest import Param
from ._signatures import Passes, dtype_name

_running = threading.local()


class Buffer:
    """An array of XLA's, for as long as one call lasts."""

    def __init__(self, buffer: Any) -> None:  # noqa: ANN401
        self._buffer = buffer
        self.shape, self.dtype, self.ndim = tuple(buffer.shape), buffer.dtype, len(buffer.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def size(self) -> int:
        import math

        return int(math.prod(self.shape))

    def __dlpack__(self, **_: object) -> object:
        return self._buffer.__dlpack__()

    def __dlpack_device__(self) -> object:
        return self._buffer.__dlpack_device__()

    @staticmethod
    def _kernelc_stream(ordinal: int) -> int:
        return int(_running.context.stream)


def _call(
    launch: Callable[..., object], params: Sequence[Param], arguments: Sequence[Any]
) -> list[Any]:
    """Gives the outputs, in place of which `arguments` has their shapes and dtypes."""
    import jax
    from jax.experimental.buffer_callback import buffer_callback

    arrays = [
        i for i, param in enumerate(params) if param["kind"] == "array" and arguments[i] is not None
    ]
    written = [i for i in arrays if params[i]["writes"]]
    read = [i for i in arrays if i not in written]
    # A Python function may add to any output, and has no other way to clear one.
    zeroed = [i for i in written if params[i].get("accumulates") or params[i].get("in_python")]
    # The callback outlives the trace, and so must hold no traced value.
    constants = [None if i in arrays else value for i, value in enumerate(arguments)]

    def run(context: object, outputs: list[object], *inputs: object) -> None:
        values = list(constants)
        for position, buffer in zip(written + read, [*outputs, *inputs], strict=False):
            values[position] = Buffer(buffer)
        _running.context = context
        launch(*values)

    results = [jax.ShapeDtypeStruct(arguments[i].shape, arguments[i].dtype) for i in written]
    aliases = {len(read) + k: written.index(position) for k, position in enumerate(zeroed)}
    call = buffer_callback(run, results, vmap_method="sequential", input_output_aliases=aliases)
    zeros = [jax.numpy.zeros(arguments[i].shape, arguments[i].dtype) for i in zeroed]
    return list(call(*(arguments[i] for i in read), *zeros))


def _differentiate(
    passes: Passes, inputs: Sequence[Any], outputs: Sequence[Any], upstream: Sequence[Any]
) -> dict[int, Any]:
    """The inputs' gradients, by their numbers. `inputs` has only the type of an unsaved one."""
    import jax

    assert passes.backward
    values = {"input": inputs, "output": outputs, "output_gradient": upstream}

    def new_gradient(param: Param, number: int) -> object:
        if inputs[number] is not None:
            return jax.ShapeDtypeStruct(
                inputs[number].shape, dtype_name(param) or inputs[number].dtype
            )
        if not param.get("optional"):
            passes.refuse_absent_gradient(number)
        return None

    arguments = [
        new_gradient(param, number) if kind == "input_gradient" else values[kind][number]
        for param, (kind, number) in zip(passes.backward_params, passes.sources, strict=True)
    ]
    gradients = _call(passes.backward, passes.backward_params, arguments)
    present = [each for each in passes.numbers("input_gradient") if inputs[each] is not None]
    return {
        number: gradient.astype(inputs[number].dtype)
        for number, gradient in zip(present, gradients, strict=True)
    }


def _specialize(passes: Passes, outputs: Callable[..., object], kinds: tuple[Any, ...]) -> Any:  # noqa: ANN401
    """A function of the arrays alone. `kinds` has their types, and the numbers between them."""
    import jax

    params = [(passes.outputs + passes.inputs)[each] for each in passes.order]
    present = [each for each in passes.arrays if kinds[each] is not None]
    saved_inputs = [each for each in passes.saved_inputs if each in present]

    def merge(arrays: Sequence[object], numbers: Sequence[int]) -> list[object]:
        known = dict(zip(numbers, arrays, strict=True))
        return [known.get(number, kind) for number, kind in enumerate(kinds)]

    @jax.custom_vjp  # type: ignore[untyped-decorator]
    def forward(*arrays: object) -> list[Any]:
        inputs = merge(arrays, present)
        arguments = (*passes.check_outputs(outputs(*inputs)), *inputs)
        return _call(passes.forward, params, [arguments[each] for each in passes.order])

    def forward_and_save(*primals: Any) -> tuple[list[Any], object]:  # noqa: ANN401
        given = dict(zip(present, primals, strict=True))
        for number, primal in given.items():
            if primal.perturbed and number not in passes.numbers("input_gradient"):
                passes.refuse_gradient(number)
        results = forward(*(primal.value for primal in primals))
        saved = [given[number].value for number in saved_inputs]
        return results, (saved, {number: results[number] for number in passes.saved_outputs})

    def backward(saved: Any, upstream: Sequence[Any]) -> tuple[object, ...]:  # noqa: ANN401
        is_zero = [isinstance(each, jax.custom_derivatives.SymbolicZero) for each in upstream]
        dense = [
            jax.numpy.zeros(each.shape, each.dtype)
            if zero and number not in passes.constant_outputs
            else each
            for number, (each, zero) in enumerate(zip(upstream, is_zero, strict=True))
        ]
        gradients = _differentiate(passes, merge(saved[0], saved_inputs), saved[1], dense)
        return tuple(gradients.get(number) for number in present)

    forward.defvjp(forward_and_save, backward, symbolic_zeros=True)
    return jax.jit(forward)


def jax_function(
    forward: Callable[..., object],
    backward: Callable[..., object] | None = None,
    *,
    outputs: Callable[..., object],
    shape: Callable[..., Shape] | None = None,
    backward_shape: Callable[..., Shape] | None = None,
) -> Callable[..., Any]:
    """A kernel as a function of JAX's, which `jit`, `vmap` and, given `backward`, `grad` take.

    The arguments are those of `torch_function`, but `outputs` need only give something with the
    shape and the dtype of each output.
    """
    import functools

    import jax

    for each in (forward, backward):
        if isinstance(each, Tuned):
            raise Error(
                f"{each._subject} cannot be tuned on XLA's buffers; "
                "pass template[tuned.choice(*arguments)]"
            )
    passes = Passes(forward, backward, shape, backward_shape)
    numbers = [i for i in range(len(passes.inputs)) if i not in passes.arrays]
    # Otherwise each call outside `jit` would be compiled anew.
    # The text tells -0.0 from 0.0.
    specialize = functools.lru_cache(lambda kinds, text: _specialize(passes, outputs, kinds))

    def function(*given: object, **keywords: object) -> Any:  # noqa: ANN401
        kinds, arrays = list(passes.bind(given, keywords)), []
        for number, (param, value) in enumerate(zip(passes.inputs, kinds, strict=True)):
            if value is None and param.get("optional"):
                continue
            if number in passes.arrays:
                arrays.append(jax.numpy.asarray(value))
                kinds[number] = jax.ShapeDtypeStruct(arrays[-1].shape, arrays[-1].dtype)
            elif isinstance(value, jax.core.Tracer):
                raise Error(
                    f"{passes.subject}: '{param['name']}' is a number, which cannot be traced; "
                    "make it a static argument of jax.jit, or a slice of the kernel"
                )
            elif isinstance(value, jax.Array):
                kinds[number] = value.item()
        results = specialize(tuple(kinds), repr([kinds[i] for i in numbers]))(*arrays)
        return results[0] if len(results) == 1 else tuple(results)

    function.__name__ = function.__qualname__ = getattr(forward, "__name__", "function")
    function.__doc__ = forward.__doc__
    return function
