"""What a kernel's call takes and raises. The native code reads these names and layouts."""

import enum
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, SupportsIndex, TypeAlias

from ._core import native


class Errc(enum.Enum):
    """As `kc::Errc`."""

    alias = 1
    contract = 2
    bounds = 3
    moved = 4
    out_of_memory = 5
    device = 6
    trap = 7
    race = 8
    unwritten = 9
    compile = 10


class Error(Exception):
    """A refused call, a kernel that failed, or a file that does not compile."""

    __module__ = "kernelc"

    def __init__(self, message: str, code: Errc | int = Errc.contract) -> None:
        super().__init__(message)
        self.code = Errc(code)


class Array(Protocol):
    """Anything that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...  # noqa: ANN401


class Writable(NamedTuple):
    array: Array


Output: TypeAlias = Array | Writable


class Partition(NamedTuple):
    array: Output
    extents: tuple[SupportsIndex, ...]


whole = -1
"""In place of a tile's extent: the full axis."""


def partition(array: Output, *extents: SupportsIndex) -> Partition:
    """Divides an output among the runs of a tile kernel. A template deduces the tile from this."""
    # This takes half the time of the constructor.
    return tuple.__new__(Partition, (array, extents))


def partition_ragged(array: Output, offsets: Any) -> Any:  # noqa: ANN401
    """For a `kc::RaggedOut`. Group `i` has the rows from `offsets[i]` up to the next."""
    if getattr(offsets, "ndim", 0) != 1 or str(offsets.dtype).rpartition(".")[2] not in (
        "int32",
        "int64",
    ):
        raise Error("partition_ragged: the offsets are a vector of int32 or int64")
    # The kernel reads them as rows of words.
    is_torch = str(offsets.dtype).startswith("torch.")
    return array, offsets[:, None].view(sys.modules["torch"].int32 if is_torch else "int32")


def unsafe_writable(array: Array) -> Writable:
    """Lets a kernel write to an array that its library takes for immutable, as JAX does."""
    return Writable(array)


# As `kc::abi::Guarantee`.
_RISING, _DISTINCT = 1, 2


class Fresh(NamedTuple):
    cells: int


def fresh(count: SupportsIndex) -> Fresh:
    """The argument for a `kc::OnceSlice` or a `kc::ZeroedSlice`."""
    return Fresh(operator.index(count))


def copy_of(array: Any) -> Any:  # noqa: ANN401
    if not hasattr(array, "__dlpack__") or not (hasattr(array, "clone") or hasattr(array, "copy")):
        raise Error(f"only an array can be checked, not an object of type {type(array).__name__}")
    return array.clone() if hasattr(array, "clone") else array.copy()


class Checked:
    """Integers that were checked, in a copy that nothing else can reach."""

    __slots__ = ("_array", "_guarantee")

    def __init__(self, array: Array, guarantee: int) -> None:
        own = copy_of(array)
        native().check_integers(own, guarantee)
        self._array, self._guarantee = own, guarantee

    def __len__(self) -> int:
        return len(self._array)

    def __reduce__(self) -> tuple[object, ...]:
        return Checked, (self._array, self._guarantee)


def checked_offsets(offsets: Array) -> Checked:
    """The argument for a `kc::OffsetSlice`. Raises an error if the integers fall anywhere."""
    return Checked(offsets, _RISING)


def checked_distinct(indices: Array) -> Checked:
    """The argument for a `kc::DistinctSlice`. Raises an error if an integer repeats."""
    return Checked(indices, _DISTINCT)


_GRID, _CONFIG, _COVER = 1, 2, 3


class Shape(tuple[int, ...]):
    """How many threads a launch has: its kind, and the fields of `kc::detail::AnyShape`."""

    __slots__ = ()

    def __repr__(self) -> str:
        if self[0] == _CONFIG:
            return f"Config({self[1:4]}, {self[4:7]}, shared_bytes={self[7]})"
        return f"{'Grid' if self[0] == _GRID else 'cover'}{self[1:]}"

    def __reduce__(self) -> tuple[object, ...]:
        return Shape, (tuple(self),)


def cover(nx: int, ny: int = 1, nz: int = 1) -> Shape:
    """Enough blocks for a thread per element."""
    return Shape((_COVER, nx, ny, nz))


if not TYPE_CHECKING:
    cover = native().remember_covers(cover)


class Grid(Shape):
    """A number of blocks. Their shape is the kernel's `kc::block`, or a default."""

    __slots__ = ()

    def __new__(cls, x: int = 1, y: int = 1, z: int = 1) -> Self:
        return tuple.__new__(cls, (_GRID, x, y, z))


def _three_counts(counts: int | tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(counts, Shape):
        counts = counts[1:] if counts[0] == _GRID else ()
    axes = tuple(counts) if isinstance(counts, tuple | list) else (counts,)
    if not 1 <= len(axes) <= 3:
        raise Error("a Config's grid and its block are each a count, or a tuple of up to three")
    return (*axes, 1, 1)[:3]


class Config(Shape):
    """A number of blocks, the threads of each, and the size of its `kc::DynamicShared`."""

    __slots__ = ()

    def __new__(
        cls, grid: int | tuple[int, ...], block: int | tuple[int, ...], shared_bytes: int = 0
    ) -> Self:
        return tuple.__new__(
            cls, (_CONFIG, *_three_counts(grid), *_three_counts(block), shared_bytes)
        )


def torch_stream(ordinal: int) -> int:
    return int(sys.modules["torch"].cuda.current_stream(ordinal).cuda_stream)


def cupy_stream(ordinal: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)


def has_tangent(tensor: object) -> bool:
    """Whether PyTorch's own in-place operations would now update a forward-mode tangent of it."""
    torch = sys.modules["torch"]
    # Below autograd, as in an operator's body, they would not, and `unpack_dual` may fail there.
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality):
        return False
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def _describe_torch(tensor: object) -> tuple[object, ...]:
    """What the native `Torch` is made from."""
    torch = sys.modules["torch"]
    if torch.__version__ < "2.5.0a0":
        raise Error(f"kernelc needs PyTorch 2.5 or later, but this is {torch.__version__}")
    with torch._C.DisableTorchFunction():
        implementation = torch.Tensor._cdata.__get__(tensor)
    return (
        torch._C.__file__,
        tensor,
        torch._C.TensorBase.__basicsize__,
        implementation,
        torch.to_dlpack,
        torch.is_grad_enabled,
        # `torch.autograd.graph.increment_version` wraps this, and would double its cost.
        torch._C._increment_version,
        has_tangent,
        vars(torch.autograd.forward_ad),
    )


def producer_of(array: object) -> tuple[object, object, Callable[[int], int] | None, bool] | None:
    """The fields of the native `Producer`, or None if objects of this type are not arrays."""
    kind = type(array)
    bases = {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__}
    if not hasattr(kind, "__dlpack__") or "numpy.generic" in bases:
        return None
    if "torch.Tensor" in bases:
        exchange = getattr(kind, "__dlpack_c_exchange_api__", None)
        return _describe_torch(array), exchange, torch_stream, False
    if stream := getattr(kind, "_kernelc_stream", None):
        return None, None, stream, False
    if "cupy.ndarray" in bases:
        return None, None, cupy_stream, False
    # DLPack has a flag for this, but these libraries do not set it.
    is_immutable = any(base.startswith(("jax.", "jaxlib.", "tensorflow.")) for base in bases)
    return None, None, None, is_immutable
