"""Kernels as PyTorch's custom operators."""

import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._arguments import Errc, Error, Shape, has_tangent
from ._manifest import Param, default_of, has_default, python_type
from ._signatures import params_of, subject_of

_TAG = "+kernelc:"
_facts: set[str] = set()


def _tell_compile_caches(fact: str) -> None:
    """torch.compile's caches on disk know an operator only by its name, and would outlive an edit
    of what it returns or of its backward pass."""
    import hashlib

    import torch

    config = getattr(torch.compiler, "config", None)
    if config is not None and hasattr(config, "cache_key_tag"):
        _facts.add(fact)
        digest = hashlib.sha256(repr(sorted(_facts)).encode()).hexdigest()
        config.cache_key_tag = config.cache_key_tag.partition(_TAG)[0] + _TAG + digest


def _is_spellable(number: float | None) -> bool:
    """A schema's parser takes only 64-bit signed integers, and floats that are normal or zero."""
    if number is None:
        return True
    if isinstance(number, int):
        return abs(number) < 2**63
    return number == 0 or sys.float_info.min <= abs(number) <= sys.float_info.max


def _schema_of(param: Param, position: int, is_optional: bool) -> str:
    if param["kind"] == "array":
        kind = f"Tensor(a{position}!)" if param["writes"] else "Tensor"
        kind += "?" * param.get("optional", False)
    elif param["kind"] == "scalar":
        # A SymInt lets torch.compile pass a size without compiling for each.
        kind = python_type(param).__name__.replace("int", "SymInt")
    else:
        kind = "Scalar"
    if not is_optional:
        return f"{kind} {param['name']}"
    if _is_spellable(default_of(param)):
        return f"{kind} {param['name']}={default_of(param)}"
    return f"{kind}? {param['name']}=None"


def _refuse_tracked_outputs(operator: Any, subject: str, written: Mapping[int, str]) -> None:  # noqa: ANN401
    """PyTorch would let a custom operator write to them, and leave that out of the gradient."""
    import torch

    forward_ad = torch.autograd.forward_ad

    def check(*arguments: Any) -> None:  # noqa: ANN401
        for position, name in written.items():
            if position >= len(arguments) or arguments[position] is None:
                continue
            if arguments[position].requires_grad and torch.is_grad_enabled():
                raise Error(
                    f"{subject}: '{name}' is an output, but requires a gradient; "
                    "write to it under torch.no_grad()"
                )
            if forward_ad._current_level >= 0 and has_tangent(arguments[position]):
                raise Error(
                    f"{subject}: '{name}' is an output, but has a forward-mode tangent; "
                    "write to its detach()"
                )
        with torch._C._AutoDispatchBelowAutograd():
            operator(*arguments)

    for key in ("AutogradCPU", "AutogradCUDA"):
        operator._lib.impl(operator._name, check, key)


def _refuse_lazy_outputs(operator: Any, subject: str, written: Mapping[int, str]) -> None:  # noqa: ANN401
    """PyTorch's own handling of lazy views needs an operator that returns the tensor it writes."""
    import torch

    def resolve(*arguments: Any) -> None:  # noqa: ANN401
        for position, name in written.items():
            if position >= len(arguments) or arguments[position] is None:
                continue
            if arguments[position].is_conj():
                raise Error(f"{subject}: '{name}' is conjugated lazily; pass its resolve_conj()")
            if arguments[position].is_neg():
                raise Error(f"{subject}: '{name}' is negated lazily; pass its resolve_neg()")
        operator(
            *(
                each.resolve_conj().resolve_neg() if isinstance(each, torch.Tensor) else each
                for each in arguments
            )
        )

    for key in ("Conjugate", "Negative"):
        operator._lib.impl(operator._name, resolve, key)


def _refuse_partly_meta(subject: str, arguments: Mapping[str, Any]) -> None:
    """One tensor on 'meta' makes PyTorch skip the kernel, and leave the others unwritten."""
    devices = {name: each.device for name, each in arguments.items() if hasattr(each, "is_meta")}
    meta = [name for name, device in devices.items() if device.type == "meta"]
    for name, device in devices.items():
        if meta and device.type != "meta":
            raise Error(
                f"{subject}: '{meta[0]}' is on meta, but '{name}' is on {device}", Errc.device
            )


def torch_op(
    name: str,
    kernel: Callable[..., object],
    *,
    shape: Callable[..., Shape] | None = None,
    outputs: Callable[..., object] | None = None,
) -> Any:  # noqa: ANN401
    """Registers a kernel or a function as the operator "namespace::name", and returns that.

    `shape` maps the kernel's arguments to its launch shape. Without `outputs`, the operator takes
    the same arguments and writes in place. With it, the operator takes only the inputs, from which
    `outputs` makes a new tensor for each output, and returns those.
    """
    return register_operator(name, kernel, shape, outputs)


def register_operator(
    name: str,
    kernel: Callable[..., object],
    shape: Callable[..., Shape] | None,
    outputs: Callable[..., object] | None,
    backward: Sequence[Param] = (),
) -> Any:  # noqa: ANN401
    """`backward` has the parameters of the kernel that will give its gradients."""
    import torch

    params = params_of(kernel, shape)
    if not any(param.get("writes") for param in params):
        raise Error(f"{subject_of(kernel)} has no output, so PyTorch would drop its calls")
    names = [param["name"] for param in params]
    written = {
        position: names[position] for position, param in enumerate(params) if param.get("writes")
    }
    taken = [param for param in params if not (outputs and param.get("writes"))]

    def with_defaults(given: Sequence[object]) -> list[Any]:
        """PyTorch leaves out the last arguments if they equal their defaults, which may be None."""
        return [
            default_of(param) if value is None and has_default(param) else value
            for param, value in itertools.zip_longest(taken, given)
        ]

    def allocate(*given: object) -> object:
        if outputs is None:
            return None
        made = outputs(*with_defaults(given))
        tensors = tuple(made) if isinstance(made, tuple | list) else (made,)
        if len(tensors) != len(written):
            raise Error(
                f"{name}: 'outputs' must make {len(written)} tensors, but made {len(tensors)}"
            )
        if any(each is None for each in tensors):
            raise Error(f"{name}: 'outputs' must make every output, even an optional one")
        return tensors if len(written) > 1 else tensors[0]

    def prepare(given: Sequence[object]) -> tuple[list[Any], object]:
        """The kernel's arguments, and the operator's result."""
        arguments, result = with_defaults(given), allocate(*given)
        if outputs:
            for position, tensor in zip(
                written, result if isinstance(result, tuple) else [result], strict=True
            ):
                arguments.insert(position, tensor)
        return arguments, result

    def run(*given: object) -> object:
        arguments, result = prepare(given)
        kernel(*([shape(*arguments)] if shape else []), *arguments)
        return result

    def pretend(*given: object) -> object:
        arguments, result = prepare(given)
        _refuse_partly_meta(name, dict(zip(names, arguments, strict=True)))
        made = [arguments[position] for position in written] if outputs else []
        layouts = [(each.dtype, each.shape, each.stride()) for each in made]
        # Tracing comes here before it looks into a cache.
        _tell_compile_caches(f"{name}({inputs}) -> {layouts} {backward}")
        return result

    inputs = ", ".join(
        _schema_of(param, position, is_optional=all(map(has_default, taken[position:])))
        for position, param in enumerate(taken)
    )
    results = ", ".join(["Tensor"] * (len(written) if outputs else 0))
    operator = torch.library.custom_op(
        name,
        run,
        mutates_args=[param["name"] for param in taken if param.get("writes")],
        schema=f"({inputs}) -> ({results})",
    )
    operator.register_fake(pretend)
    if not outputs:
        _refuse_tracked_outputs(operator, name, written)
        _refuse_lazy_outputs(operator, name, written)
    return operator
