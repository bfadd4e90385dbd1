"""Kernels as PyTorch's custom operators."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ._arguments import Error, Shape
from ._entries import Entry
from ._manifest import Param, default_of, has_default, python_type
from ._templates import Template


def _schema_of(param: Param, position: int) -> str:
    if param["kind"] == "array":
        kind = f"Tensor(a{position}!)" if param["writes"] else "Tensor"
    elif param["kind"] == "scalar":
        # A SymInt lets torch.compile pass a size without compiling for each.
        kind = python_type(param).__name__.replace("int", "SymInt")
    else:
        kind = "Scalar"
    # A schema cannot spell infinity or NaN.
    is_optional = has_default(param) and math.isfinite(default_of(param))
    return f"{kind} {param['name']}" + (f"={default_of(param)}" if is_optional else "")


def _params_of(kernel: object) -> list[Param]:
    if not isinstance(kernel, Entry | Template):
        raise Error(f"torch_op takes a kernel or a host function of a module, not {kernel!r}")
    item = kernel._item
    if item is None:
        raise Error(f"{kernel._subject} has overloads, and so no one schema")
    if item.get("result"):
        raise Error(f"{kernel._subject} returns a number, which an operator cannot")
    for param in item["params"]:
        if param["kind"] not in ("array", "scalar", "unknown") or param.get("variadic"):
            raise Error(f"{kernel._subject}: '{param['name']}' is neither one array nor one number")
    if not any(param.get("writes") for param in item["params"]):
        raise Error(f"{kernel._subject} has no output, so PyTorch would drop its calls")
    return item["params"]


def _refuse_tracked_outputs(operator: Any, subject: str, params: Sequence[Param]) -> None:  # noqa: ANN401
    """PyTorch would let a custom operator write to them, and leave that out of the gradient."""
    import torch

    written = {
        position: param["name"] for position, param in enumerate(params) if param.get("writes")
    }

    def check(*arguments: Any) -> None:  # noqa: ANN401
        for position, name in written.items():
            if arguments[position].requires_grad and torch.is_grad_enabled():
                raise Error(
                    f"{subject}: '{name}' is an output, but requires a gradient; "
                    "write to it under torch.no_grad()"
                )
        with torch._C._AutoDispatchBelowAutograd():
            operator(*arguments)

    for key in ("AutogradCPU", "AutogradCUDA"):
        operator._lib.impl(operator._name, check, key)


def torch_op(
    name: str,
    kernel: Callable[..., object],
    *,
    shape: Callable[..., Shape] | None = None,
    outputs: Callable[..., object] | None = None,
) -> Any:  # noqa: ANN401
    """Registers a kernel or a host function as the operator "namespace::name", and returns that.

    `shape` maps the kernel's arguments to its launch shape. Without `outputs`, the operator takes
    the same arguments and writes in place. With it, the operator takes only the inputs, from which
    `outputs` makes a new tensor for each output, and returns those.
    """
    import torch

    params = _params_of(kernel)
    if isinstance(kernel, Entry) and kernel._item.get("takes_shape", False) != (shape is not None):
        raise Error(f"{kernel._subject} {'takes no' if shape else 'needs a'} launch shape")
    written = [position for position, param in enumerate(params) if param.get("writes")]
    taken = [param for param in params if not (outputs and param.get("writes"))]

    def with_defaults(given: Sequence[object]) -> list[Any]:
        """PyTorch leaves out the last arguments if they equal their defaults."""
        return [*given, *map(default_of, taken[len(given) :])]

    def allocate(*given: object) -> object:
        if outputs is None:
            return None
        made = outputs(*with_defaults(given))
        tensors = tuple(made) if isinstance(made, tuple | list) else (made,)
        if len(tensors) != len(written):
            raise Error(
                f"{name}: 'outputs' must make {len(written)} tensors, but made {len(tensors)}"
            )
        return tensors if len(written) > 1 else tensors[0]

    def run(*given: object) -> object:
        arguments, result = with_defaults(given), allocate(*given)
        if outputs:
            for position, tensor in zip(
                written, result if isinstance(result, tuple) else [result], strict=True
            ):
                arguments.insert(position, tensor)
        kernel(*([shape(*arguments)] if shape else []), *arguments)
        return result

    inputs = ", ".join(_schema_of(param, position) for position, param in enumerate(taken))
    results = ", ".join(["Tensor"] * (len(written) if outputs else 0))
    operator = torch.library.custom_op(
        name,
        run,
        mutates_args=[param["name"] for param in taken if param.get("writes")],
        schema=f"({inputs}) -> ({results})",
    )
    operator.register_fake(allocate)
    if not outputs:
        _refuse_tracked_outputs(operator, name, params)
    return operator
