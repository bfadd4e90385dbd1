"""A forward and a backward kernel as one PyTorch function."""

import collections
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ._arguments import Error, Shape
from ._signatures import Passes, dtype_name
from ._torch import register_operator, torch_op

_definitions: collections.Counter[str] = collections.Counter()


def _picker(numbers: Sequence[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    if len(numbers) > 1:
        return operator.itemgetter(*numbers)
    return operator.itemgetter(slice(numbers[0], numbers[0] + 1) if numbers else slice(0))


def _saver(passes: Passes) -> Callable[[Any, tuple[Any, ...]], None]:
    """Gives what keeps a call's outputs, followed by its inputs, for `_differentiate`."""
    first_input = len(passes.outputs)
    saved = _picker([first_input + each for each in passes.saved_inputs] + passes.saved_outputs)
    numbers = _picker([first_input + each for each in _numbers_of(passes)])
    constants = _picker(passes.constant_outputs) if passes.constant_outputs else None
    has_one_result = len(passes.outputs) - len(passes.constant_outputs) == 1
    unsaved = [each for each in passes.numbers("input_gradient") if each not in passes.saved_inputs]

    def save(ctx: Any, values: tuple[Any, ...]) -> None:  # noqa: ANN401
        ctx.save_for_backward(*saved(values))
        ctx.numbers = numbers(values)
        if unsaved:
            inputs = values[first_input:]
            ctx.unsaved = {
                each: (inputs[each].shape, inputs[each].dtype)
                for each in unsaved
                if inputs[each] is not None
            }
        if constants:
            ctx.mark_non_differentiable(*constants(values))
            # Or autograd would spend a launch on zeros as the gradient of each.
            ctx.set_materialize_grads(not has_one_result)

    return save


def _numbers_of(passes: Passes) -> list[int]:
    return [each for each in passes.numbers("input") if each not in passes.arrays]


def _differentiate(
    passes: Passes,
    launch: Callable[..., object],
    ctx: Any,  # noqa: ANN401
    upstream: Sequence[Any],
) -> tuple[object, ...]:
    import torch

    if torch.is_grad_enabled():
        raise Error(f"{passes.subject} has no second derivative, which create_graph=True asks for")
    # An operator's last inputs are left out if they equal their defaults.
    count = len(ctx.needs_input_grad)
    needed = (*ctx.needs_input_grad, *[False] * (len(passes.inputs) - count))
    for number in passes.arrays:
        if needed[number] and number not in passes.numbers("input_gradient"):
            passes.refuse_gradient(number)
    given = next((each for each in upstream if each is not None), None)
    if given is None:
        return (None,) * count
    saved = iter(ctx.saved_tensors)
    inputs = {each: next(saved) for each in passes.saved_inputs}
    inputs.update(zip(_numbers_of(passes), ctx.numbers, strict=True))
    outputs = {each: next(saved) for each in passes.saved_outputs}
    gradients: list[object] = [None] * len(needed)
    arguments = []
    for param, (kind, number) in zip(passes.backward_params, passes.sources, strict=True):
        if kind == "output_gradient":
            value = upstream[number]
            # As from `sum()`, which repeats one element, and would get a kernel's slowest form.
            if value.ndim > 0 and (value.stride(-1) != 1 or 0 in value.stride()):
                value = value.contiguous()
            value = value.resolve_conj().resolve_neg()
        elif kind != "input_gradient":
            value = (inputs if kind == "input" else outputs)[number]
        elif needed[number] or not param.get("optional"):
            like = inputs.get(number)
            if like is None and number not in getattr(ctx, "unsaved", ()):
                passes.refuse_absent_gradient(number)
            shape, dtype = ctx.unsaved[number] if like is None else (like.shape, like.dtype)
            name = dtype_name(param)
            make = torch.zeros if param.get("accumulates") else torch.empty
            value = make(shape, dtype=getattr(torch, name) if name else dtype, device=given.device)
            gradients[number] = value if needed[number] else None
        else:
            value = None
        arguments.append(value)
    launch(*arguments)
    return tuple(gradients[:count])


def torch_function(
    name: str,
    forward: Callable[..., object],
    backward: Callable[..., object],
    *,
    outputs: Callable[..., object],
    shape: Callable[..., Shape] | None = None,
    backward_shape: Callable[..., Shape] | None = None,
) -> Callable[..., Any]:
    """Joins two kernels into a function that has a gradient, and that torch.compile can trace.

    It takes the inputs of `forward`, and returns the tensors that `outputs` makes of them, filled
    in. `backward` names what it takes: any parameter of `forward`, `d_y` for the gradient of an
    output `y`, and `d_x` for that of an input `x`, which it writes.
    """
    import torch

    passes = Passes(forward, backward, shape, backward_shape)
    # Replacing an operator would change what the earlier function of that name computes.
    _definitions[name] += 1
    if _definitions[name] > 1:
        name = f"{name}__{_definitions[name]}"
    forward_operator = register_operator(name, forward, shape, outputs, passes.backward_params)
    backward_operator = torch_op(f"{name}_backward", backward, shape=backward_shape)
    count, arrays, is_single = len(passes.inputs), passes.arrays, len(passes.outputs) == 1
    launch, arrange, save = passes.forward, _picker(passes.order), _saver(passes)
    is_compiling, is_grad_enabled = torch.compiler.is_dynamo_compiling, torch.is_grad_enabled
    modes, is_tracing = torch._C._len_torch_dispatch_stack, torch._C._is_tracing
    is_transformed = torch._C._are_functorch_transforms_active
    forward_ad = torch.autograd.forward_ad
    tensor_type, plain_types = torch.Tensor, (torch.Tensor, torch.nn.Parameter)

    def set_up(ctx: Any, inputs: Sequence[object], output: Any) -> None:  # noqa: ANN401
        save(ctx, (output, *inputs) if is_single else (*output, *inputs))

    def backward_by_operator(ctx: Any, *upstream: object) -> object:  # noqa: ANN401
        return _differentiate(passes, backward_operator, ctx, upstream)

    forward_operator.register_autograd(backward_by_operator, setup_context=set_up)

    def run_forward(ctx: Any, *inputs: object) -> object:  # noqa: ANN401
        made = outputs(*inputs)
        if is_single and type(made) is tensor_type:
            values = (made, *inputs)
        else:
            tensors = passes.check_outputs(made)
            values, made = tensors + inputs, tensors[0] if is_single else tensors
        launch(*arrange(values))
        if ctx is not None:
            save(ctx, values)
        return made

    def run_backward(ctx: Any, *upstream: object) -> object:  # noqa: ANN401
        assert passes.backward
        is_watched = is_compiling() or modes() or is_transformed()
        is_plain = not is_watched and all(
            each is None or type(each) in plain_types for each in upstream
        )
        return _differentiate(
            passes, passes.backward if is_plain else backward_operator, ctx, upstream
        )

    # The dispatcher costs several times as much as a launch, so only tracers go through it.
    members = {"forward": staticmethod(run_forward), "backward": staticmethod(run_backward)}
    node: Any = type(name.rpartition(":")[2], (torch.autograd.Function,), members)
    record = super(torch.autograd.Function, node).apply

    def function(*inputs: Any, **keywords: object) -> Any:  # noqa: ANN401
        if keywords or len(inputs) != count:
            inputs = passes.bind(inputs, keywords)
        if is_compiling() or modes() or is_transformed() or is_tracing():
            return forward_operator(*inputs)
        is_tracked = False
        for number in arrays:
            tensor = inputs[number]
            if tensor is None:
                continue
            if type(tensor) not in plain_types or tensor.is_meta:
                return forward_operator(*inputs)
            is_tracked = is_tracked or tensor.requires_grad
        # Autograd refuses a forward-mode tangent, which a plain call would drop.
        if (is_tracked and is_grad_enabled()) or forward_ad._current_level >= 0:
            return record(*inputs)
        return run_forward(None, *inputs)

    function.__name__ = function.__qualname__ = node.__name__
    function.__doc__ = forward.__doc__
    return function
