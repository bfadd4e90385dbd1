"""The parameters of what becomes a framework's function, and how a backward pass gets its own."""

import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ._arguments import Error, Output, Shape
from ._autotune import Tuned
from ._entries import Entry
from ._manifest import SCALARS, Param, default_of, has_default
from ._templates import Template

_NUMBERS = {bool: "bool", int: "std::int64_t", float: "double"}


def subject_of(kernel: object) -> str:
    return getattr(kernel, "_subject", None) or f"function '{getattr(kernel, '__name__', kernel)}'"


def _params_of_function(function: Callable[..., object]) -> list[Param]:
    """An `Output` is written, a number says its type, and anything else is an input array."""
    import inspect

    params = []
    for name, each in inspect.signature(function, eval_str=True).parameters.items():
        kinds = set(typing.get_args(each.annotation))
        param = Param(kind="array", name=name, writes=set(typing.get_args(Output)) <= kinds)
        if each.annotation in _NUMBERS:
            param = Param(kind="scalar", name=name, scalar=_NUMBERS[each.annotation])
            if each.default is not each.empty:
                param["default"] = repr(+each.annotation(each.default))
        param["optional"], param["in_python"] = type(None) in kinds, True
        param["variadic"] = each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        params.append(param)
    return params


def params_of(kernel: object, shape: object) -> list[Param]:
    subject = subject_of(kernel)
    if isinstance(kernel, Entry | Template | Tuned):
        if kernel._item is None:
            raise Error(f"{subject} has overloads, and so no one schema")
        if kernel._item.get("result"):
            raise Error(f"{subject} returns a number, which an operator cannot")
        params = kernel._item["params"]
    elif callable(kernel):
        params = _params_of_function(kernel)
    else:
        raise Error(f"an operator is made of a kernel or a function, not {kernel!r}")
    for param in params:
        if param["kind"] not in ("array", "scalar", "unknown") or param.get("variadic"):
            raise Error(f"{subject}: '{param['name']}' is neither one array nor one number")
    if isinstance(kernel, Entry) and kernel._item.get("takes_shape", False) != (shape is not None):
        raise Error(f"{subject} {'takes no' if shape else 'needs a'} launch shape")
    return params


def with_shape(
    kernel: Callable[..., object], shape: Callable[..., Shape] | None
) -> Callable[..., object]:
    if shape is None:
        return kernel
    return lambda *arguments: kernel(shape(*arguments), *arguments)


def dtype_name(param: Param) -> str | None:
    """As NumPy and PyTorch call an array's element, if the parameter fixes that."""
    return SCALARS[param["scalar"]] if "scalar" in param and param.get("lanes") == 1 else None


class Source(NamedTuple):
    """What a backward kernel's parameter is given: the forward pass's input or output of that
    number, or the gradient of one."""

    kind: Literal["input", "output", "input_gradient", "output_gradient"]
    number: int


class Passes:
    """A forward kernel and its backward kernel, whose parameters are matched by their names."""

    def __init__(
        self,
        forward: Callable[..., object],
        backward: Callable[..., object] | None,
        shape: Callable[..., Shape] | None,
        backward_shape: Callable[..., Shape] | None,
    ) -> None:
        self.subject = subject_of(forward)
        params = params_of(forward, shape)
        self.inputs = [param for param in params if not param.get("writes")]
        self.outputs = [param for param in params if param.get("writes")]
        if not self.outputs:
            raise Error(f"{self.subject} has no output")
        names = [param["name"] for param in self.outputs + self.inputs]
        # Takes the outputs followed by the inputs to the kernel's order.
        self.order = [names.index(param["name"]) for param in params]
        self.arrays = [i for i, param in enumerate(self.inputs) if param["kind"] == "array"]
        self.forward = with_shape(forward, shape)
        self.backward_params = params_of(backward, backward_shape) if backward else []
        self.sources = [self._find(subject_of(backward), each) for each in self.backward_params]
        if backward and not self.numbers("input_gradient"):
            raise Error(f"{subject_of(backward)} writes no gradient, which is named d_<input>")
        self.backward = with_shape(backward, backward_shape) if backward else None
        self.saved_inputs = [each for each in self.numbers("input") if each in self.arrays]
        self.saved_outputs = self.numbers("output")
        self.constant_outputs = [
            each for each in range(len(self.outputs)) if each not in self.numbers("output_gradient")
        ]

    def numbers(self, kind: str) -> list[int]:
        return [source.number for source in self.sources if source.kind == kind]

    def _find(self, subject: str, param: Param) -> Source:
        name = param["name"]
        known = {f"d_{self.inputs[i]['name']}": Source("input_gradient", i) for i in self.arrays}
        for i, each in enumerate(self.outputs):
            known[f"d_{each['name']}"] = Source("output_gradient", i)
        known |= {each["name"]: Source("input", i) for i, each in enumerate(self.inputs)}
        known |= {each["name"]: Source("output", i) for i, each in enumerate(self.outputs)}
        if name not in known:
            raise Error(
                f"{subject}: '{name}' matches nothing of {self.subject}, which offers "
                + ", ".join(known)
            )
        if bool(param.get("writes")) != (known[name].kind == "input_gradient"):
            rule = "only the gradient of an input may be" if param.get("writes") else "it must be"
            raise Error(
                f"{subject}: '{name}' is {'an' if param.get('writes') else 'no'} output, but {rule}"
            )
        return known[name]

    def bind(self, given: Sequence[object], keywords: Mapping[str, object]) -> tuple[Any, ...]:
        """A call's inputs in order, with the defaults filled in."""
        rest = self.inputs[len(given) :]
        taken = [param["name"] for param in rest]
        if len(given) > len(self.inputs) or any(name not in taken for name in keywords):
            names = ", ".join(param["name"] for param in self.inputs)
            raise Error(f"{self.subject} takes ({names}), each of them once")
        for param in rest:
            if param["name"] not in keywords and not has_default(param):
                raise Error(f"{self.subject}: '{param['name']}' is missing")
        return *given, *(
            keywords[param["name"]] if param["name"] in keywords else default_of(param)
            for param in rest
        )

    def check_outputs(self, made: object) -> tuple[Any, ...]:
        outputs = tuple(made) if isinstance(made, tuple | list) else (made,)
        if len(outputs) != len(self.outputs):
            raise Error(
                f"{self.subject}: 'outputs' must make {len(self.outputs)} arrays, "
                f"but made {len(outputs)}"
            )
        if any(each is None for each in outputs):
            raise Error(f"{self.subject}: 'outputs' must make every output, even an optional one")
        return outputs

    def refuse_absent_gradient(self, number: int) -> typing.NoReturn:
        name = self.inputs[number]["name"]
        raise Error(
            f"{self.subject}: '{name}' is None, so the parameter 'd_{name}' must be optional"
        )

    def refuse_gradient(self, number: int) -> typing.NoReturn:
        name = self.inputs[number]["name"]
        raise Error(
            f"{self.subject}: '{name}' needs a gradient, but no backward kernel writes 'd_{name}'"
        )
