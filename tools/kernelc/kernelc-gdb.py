"""Teaches gdb about kernels on the CPU device: their slices, shared arrays, threads and blocks.

lib/Target/DebugTables.cpp writes the two tables that this reads.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import gdb
import gdb.xmethod

MAX_RANK = 6
ROW_WORDS = 2 + 2 * MAX_RANK
ARRAY_BASE = re.compile(r"kc::detail::(Slice|Shared)Base<")


def read_table(name: str) -> list[int] | None:
    """From the frame that called the kernel; None outside a kernel."""
    frame: gdb.Frame | None = gdb.selected_frame()
    while frame:
        try:
            table = frame.read_var(name)
            return [int(table[i]) for i in range(table.type.range()[1] + 1)]
        except (ValueError, RuntimeError):
            frame = frame.older()
    return None


def find_base(kind: gdb.Type) -> gdb.Type | None:
    """The base class that all slices have, or the one that all shared arrays have."""
    kind = kind.strip_typedefs().unqualified()
    if kind.code != gdb.TYPE_CODE_STRUCT or not (kind.name or "").startswith("kc::"):
        return None
    if ARRAY_BASE.match(kind.name or ""):
        return kind
    bases = [field.type for field in kind.fields() if field.is_base_class and field.type]
    return find_base(bases[0]) if bases else None


@dataclass
class Array:
    """A slice or a shared array, or a part of one."""

    first: gdb.Value
    extents: list[int]
    strides: list[int]

    def size(self) -> int:
        count = 1
        for extent in self.extents:
            count *= extent
        return count

    def element(self, indices: list[int]) -> gdb.Value:
        if len(indices) != len(self.extents):
            raise gdb.GdbError(f"this array takes {len(self.extents)} indices")
        place = self.first
        for index, extent, stride in zip(indices, self.extents, self.strides, strict=True):
            if not 0 <= index < extent:
                raise gdb.GdbError(f"index {index} is outside the extent {extent}")
            place += index * stride
        return place.dereference()


def find_array(value: gdb.Value) -> Array | None:
    """None for a view of a part, and outside a kernel."""
    base = find_base(value.type)
    table = read_table("kc_arrays") if base else None
    if not base or not table:
        return None
    handle = int(value["handle_"] if "SharedBase" in str(base)[:24] else value["data_"]["handle"])
    row = table[handle * ROW_WORDS :][:ROW_WORDS] if handle > 0 else []
    if not row or row[0] == 0:
        return None
    rank = row[0]
    first = gdb.Value(row[1]).cast(base.template_argument(0).pointer())
    return Array(first, row[2:][:rank], row[2 + MAX_RANK :][:rank])


class ArrayPrinter:
    """Shows the extents, and the elements in row-major order."""

    def __init__(self, name: str, array: Array) -> None:
        self._name, self._array = name, array

    def to_string(self) -> str:
        return f"{self._name} of {' x '.join(map(str, self._array.extents))}"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        for position in range(self._array.size()):
            indices, rest = [], position
            for extent in reversed(self._array.extents):
                rest, index = divmod(rest, extent)
                indices.append(index)
            yield str(position), self._array.element(indices[::-1])

    def display_hint(self) -> str:
        return "array"


def find_printer(value: gdb.Value) -> ArrayPrinter | None:
    try:
        array = find_array(value)
    except gdb.error:
        return None
    return ArrayPrinter(str(value.type.unqualified()).split("<")[0], array) if array else None


class ArrayMethod(gdb.xmethod.XMethodWorker):
    """`size`, `extent`, or an element by its indices."""

    def __init__(self, name: str, base: gdb.Type, arguments: int) -> None:
        self._name, self._base, self._arguments = name, base, arguments

    def get_arg_types(self) -> tuple[gdb.Type, ...]:
        return (gdb.lookup_type("long"),) * self._arguments

    def get_result_type(self, *_: gdb.Value) -> gdb.Type:
        is_count = self._name in ("size", "extent")
        return gdb.lookup_type("long") if is_count else self._base.template_argument(0)

    def __call__(self, *values: gdb.Value) -> gdb.Value:
        this, *arguments = values
        array = find_array(this.dereference())
        if not array:
            raise gdb.GdbError("gdb cannot index a view; index the array that it is a part of")
        if self._name == "size":
            return gdb.Value(array.size())
        if self._name == "extent":
            return gdb.Value(array.extents[int(arguments[0])])
        return array.element([int(argument) for argument in arguments])


class ArrayMethods(gdb.xmethod.XMethodMatcher):
    def match(self, kind: gdb.Type, name: str) -> list[ArrayMethod]:
        base = find_base(kind)
        counts = {"size": [0], "extent": [1], "operator[]": [1]}
        counts["at"] = counts["operator()"] = list(range(1, MAX_RANK + 1))
        return [ArrayMethod(name, base, count) for count in counts.get(name, [])] if base else []


class Id(gdb.Function):
    """Gives {x, y, z}; or with up to three arguments, whether it starts with them."""

    def __init__(self, name: str, number: int) -> None:
        super().__init__(name)
        self._name, self._first = name, 3 * number

    def invoke(self, *wanted: gdb.Value) -> gdb.Value | bool:
        table = read_table("kc_ids")
        if not table:
            raise gdb.GdbError(f"${self._name} works only inside a kernel that was built with -g")
        axes = table[self._first :][:3]
        if wanted:
            return axes[: len(wanted)] == [int(each) for each in wanted]
        return gdb.parse_and_eval("{" + ", ".join(f"{axis}L" for axis in axes) + "}")


gdb.pretty_printers.append(find_printer)
gdb.xmethod.register_xmethod_matcher(None, ArrayMethods("kernelc"), replace=True)
for number, name in enumerate(("thread_idx", "block_idx", "block_dim", "grid_dim")):
    Id(name, number)
