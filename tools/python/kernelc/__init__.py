"""Safe GPU kernels in ordinary C++, on the arrays of PyTorch, CuPy, JAX and NumPy."""

from ._arguments import (
    Array,
    Checked,
    Config,
    Errc,
    Error,
    Fresh,
    Grid,
    Output,
    Partition,
    Shape,
    checked_distinct,
    checked_offsets,
    cover,
    fresh,
    partition,
    partition_ragged,
    unsafe_writable,
    whole,
)
from ._autograd import torch_function
from ._autotune import Tuned, autotune
from ._bench import Timing, bench
from ._core import native as _native_core
from ._entries import Entry
from ._jax import jax_function
from ._modules import last_form, load, stubs, synchronize
from ._report import report
from ._sequences import launch_sequence
from ._templates import Template
from ._torch import torch_op

__version__ = _native_core().release

__all__ = [
    "Array",
    "Checked",
    "Config",
    "Entry",
    "Errc",
    "Error",
    "Fresh",
    "Grid",
    "Output",
    "Partition",
    "Shape",
    "Template",
    "Timing",
    "Tuned",
    "autotune",
    "bench",
    "checked_distinct",
    "checked_offsets",
    "cover",
    "fresh",
    "jax_function",
    "last_form",
    "launch_sequence",
    "load",
    "partition",
    "partition_ragged",
    "report",
    "stubs",
    "synchronize",
    "torch_function",
    "torch_op",
    "unsafe_writable",
    "whole",
]


def __getattr__(name: str) -> object:
    """`kernelc.ops` imports PyTorch, so it waits until it is asked for."""
    if name != "ops":
        raise AttributeError(f"module 'kernelc' has no attribute '{name}'")
    import importlib

    return importlib.import_module("kernelc.ops")
