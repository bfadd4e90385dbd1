"""The twin of `kernelc build --report`."""

import types
from collections.abc import Iterator

from ._arguments import Error
from ._autotune import Tuned
from ._core import ON_CPU, native, usable_cores
from ._entries import Entry
from ._templates import Template


def _kernels_of(module: types.ModuleType) -> Iterator[Entry]:
    for value in vars(module).values():
        if isinstance(value, Entry) and value._item["kind"] == "kernel":
            yield value
        elif isinstance(value, types.ModuleType) and value.__name__.startswith(
            f"{module.__name__}."
        ):
            yield from _kernels_of(value)


def _report_on(kernel: Entry, target: str) -> str:
    if kernel._item["kind"] != "kernel":
        raise Error(f"{kernel._subject} is host code; ask for the report of a kernel")
    forms = kernel._core.report(kernel._address, target)
    if forms is None:
        raise Error(f"{kernel._subject} was not built for {target}; add --arch={target}")
    return f"{kernel._subject} for {target}\n{forms}"


def report(kernel: object, *arguments: object, arch: str | None = None) -> str:
    """What a kernel becomes on a GPU: its registers, shared memory, instructions and pipelines.

    A module stands for all its kernels but the templates, each of which needs the `arguments` of a
    call. `arch` is by default that of the GPU, or "sm_90a" if there is none.
    """
    if arch is None:
        place = native().default_place()
        arch = "sm_90a" if place == ON_CPU else native().describe_device(place)[0]
    if not arch.startswith("sm_"):
        raise Error(f"'arch' is a GPU's architecture such as 'sm_90a', not {arch!r}")
    if isinstance(kernel, Tuned):
        position = kernel._position_for(arguments)
        arguments = kernel._with_shape(position, arguments)
        kernel = kernel._instances[position]
    if isinstance(kernel, Template):
        kinds = kernel._core.classify(kernel._subject_at, arguments)[1:]
        return _report_on(kernel._choose(arch, kinds), arch)
    if isinstance(kernel, Entry):
        return _report_on(kernel, arch)
    if not isinstance(kernel, types.ModuleType):
        raise Error(f"report takes a kernel or a module of kernels, not {kernel!r}")
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(usable_cores()) as pool:
        return "".join(pool.map(lambda each: _report_on(each, arch), _kernels_of(kernel)))
