"""The compiler's description of a file: a JSON list of items."""

from typing import Literal, Required, TypedDict

# In the order of `kc::abi::Scalar`: the name in a manifest and in C++, and NumPy's and PyTorch's.
SCALARS = {
    "": "",
    "bool": "bool",
    **{
        f"std::{sign}int{bits}_t": f"{sign}int{bits}"
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
    "kc::f8e4m3": "float8_e4m3fn",
    "kc::f8e5m2": "float8_e5m2",
    "kc::f16": "float16",
    "kc::bf16": "bfloat16",
    "float": "float32",
    "double": "float64",
}
SCALAR_NAMES = list(SCALARS)


class Param(TypedDict, total=False):
    """A parameter, or a part of one. If its type depends on a template's, much is missing."""

    kind: Required[Literal["scalar", "array", "struct", "list", "bytes", "fresh", "unknown"]]
    # A Python identifier, unlike those of its neighbours.
    name: str
    # From the start of the arguments, or of the struct.
    offset: int
    variadic: bool
    # The position of the template argument that only a number given here can deduce.
    deduces: int
    # A number, or None for an optional array.
    default: str
    scalar: str
    # An array's element is `lanes` scalars.
    lanes: int
    alignment: int
    rank: int
    writes: bool
    tile: list[int]
    # An output that the kernel adds or scatters to, so that a new one must start as zeros.
    accumulates: bool
    # Of a template's `TileOut`: the template arguments that only a partition can deduce.
    partition_deduces: list[int]
    # Of a template's array: its kind of slice in C++.
    template: str
    # It takes None too.
    optional: bool
    # It belongs to a Python function, so its use is unknown.
    in_python: bool
    # A `kc::abi::Guarantee`. Of a template, only whether it takes checked integers is known.
    guarantee: int
    checked: bool
    # Of a struct.
    fields: list["Param"]
    # Of a list; the size is that of raw bytes too.
    element: "Param"
    count: int
    size: int


class Item(TypedDict, total=False):
    kind: Required[Literal["kernel", "function", "template", "unusable"]]
    # The names that lead to it in C++, and in Python.
    path: Required[list[str]]
    python_path: Required[list[str]]
    doc: Required[str]
    params: Required[list[Param]]
    # Its place among the file's entries.
    entry: int
    takes_shape: bool
    result: str
    # Why it is unusable.
    obstacle: str
    # Of a template's instance, and how many of the first no call can deduce.
    arguments: list[str]
    undeduced: int


def python_type(param: Param) -> type[bool | int | float]:
    scalar = param["scalar"]
    return bool if scalar == "bool" else int if scalar.startswith("std::") else float


def has_default(param: Param) -> bool:
    return (param["kind"] == "scalar" or param.get("optional", False)) and "default" in param


def default_of(param: Param) -> bool | int | float | None:
    if param["default"] == "None":
        return None
    text, kind = param["default"], python_type(param)
    return float(text) if kind is float else kind(int(text))


def subject_of(item: Item) -> str:
    """As the runtime's messages start."""
    name = "::".join(item["path"])
    if "arguments" in item:
        name += f"<{', '.join(item['arguments'])}>"
    return f"{'kernel' if item['kind'] in ('kernel', 'template') else 'function'} '{name}'"
