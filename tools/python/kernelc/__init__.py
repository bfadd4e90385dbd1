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
    unsafe_writable,
    whole,
)
from ._bench import Timing, bench
from ._core import native as _native_core
from ._entries import Entry
from ._modules import last_form, load, stubs, synchronize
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
    "bench",
    "checked_distinct",
    "checked_offsets",
    "cover",
    "fresh",
    "last_form",
    "load",
    "partition",
    "stubs",
    "synchronize",
    "torch_op",
    "unsafe_writable",
    "whole",
]
