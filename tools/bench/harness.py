"""Checks and times contenders side by side, in one process and on one stream."""

import ctypes
import functools
import math
import os
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch

MAX_RANK = 4
WARM_UP_ROUNDS = 10
# As in tools/scripts/bundle.py.
LOAD_FLAGS = ["--arch=sm_90a", "--no-cpu"]

Sample = TypeVar("Sample")

# Enqueues one run of the work.
Contender = Callable[[], object]


class Buffer(ctypes.Structure):
    """`bench::Buffer` of harness.h."""

    _fields_ = (("data", ctypes.c_void_p), ("extents", ctypes.c_int64 * MAX_RANK))


def _to_c(value: object) -> object:
    if isinstance(value, torch.Tensor):
        if not value.is_cuda or not value.is_contiguous():
            raise ValueError("a library takes only contiguous tensors on the GPU")
        return Buffer(value.data_ptr(), (ctypes.c_int64 * MAX_RANK)(*value.shape))
    if isinstance(value, int):
        return ctypes.c_int64(value)
    if isinstance(value, float):
        return ctypes.c_double(value)
    return value


class Library:
    """The functions of a .cpp or .cu file of this folder, as `tools/dev bundle` has built it."""

    def __init__(self, source: str) -> None:
        self._library = ctypes.CDLL(str(Path(__file__).with_name(f"{source}.so")))

    def bind(self, name: str, *arguments: object) -> Contender:
        """Passes tensors as `bench::Buffer`, ints as `std::int64_t` and floats as `double`.

        The caller keeps the tensors alive.
        """
        function = self._library[name]
        function.restype = None
        return functools.partial(function, *map(_to_c, arguments))


def load(source: str) -> Any:  # noqa: ANN401
    """`kernelc.load` of a file of this folder, from the cache that `tools/dev bundle` fills."""
    import kernelc

    os.environ["KC_CACHE_DIR"] = str(Path(__file__).with_name("cache"))
    return kernelc.load(Path(__file__).with_name(source), flags=LOAD_FLAGS)


def normal(*shape: int, scale: float = 1) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * scale).bfloat16()


def integers(low: int, high: int, *shape: int) -> torch.Tensor:
    return torch.randint(low, high, shape, device="cuda", dtype=torch.int32)


@dataclass
class Timing:
    """In microseconds."""

    median: float
    # The distance between the quartiles, as a fraction of the median.
    spread: float

    @staticmethod
    def of(samples: Sequence[float]) -> "Timing":
        low, median, high = statistics.quantiles(samples, n=4)
        return Timing(median, (high - low) / median)


def start() -> None:
    """Names the machine, and seeds the random data."""
    torch.manual_seed(1)
    card = torch.cuda.get_device_name()
    print(f"{card}, PyTorch {torch.__version__}, CUDA {torch.version.cuda}")


def verify(name: str, got: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    """Bounds the worst element's error, against its own size plus the typical element's."""
    if got.shape != expected.shape:
        raise SystemExit(f"FAILED: {name} gave the shape {got.shape}, not {expected.shape}")
    if tolerance == 0:
        wrong = got != expected
    else:
        reference = expected.double()
        allowed = tolerance * (reference.abs() + reference.square().mean().sqrt())
        wrong = ~((got.double() - reference).abs() <= allowed)  # So that a NaN is wrong.
    if count := int(wrong.count_nonzero()):
        raise SystemExit(f"FAILED: {name} got {count} of {got.numel()} elements wrong")


def take_turns(
    names: Sequence[str], run: Callable[[str], Sample], rounds: int
) -> dict[str, list[Sample]]:
    """Calls `run` once with each name in each round, in a new order, and drops the warm-up."""
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    shuffler = random.Random(1)
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name in shuffler.sample(names, len(names)):
            samples[name].append(run(name))
    return {name: taken[WARM_UP_ROUNDS:] for name, taken in samples.items()}


def measure(contenders: Mapping[str, Contender], rounds: int = 100) -> dict[str, Timing]:
    """Times each run with device events, from a cold L2 cache."""
    # Reading this evicts everything, and unlike writing leaves no dirty lines for the run to pay
    # for. It also keeps the GPU busy while the host enqueues the run.
    ballast = torch.ones(2 * torch.cuda.get_device_properties(0).L2_cache_size, device="cuda")

    def run(name: str) -> tuple[torch.cuda.Event, torch.cuda.Event]:
        begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        ballast.sum()
        begin.record()
        contenders[name]()
        end.record()
        return begin, end

    events = take_turns(list(contenders), run, rounds)
    torch.cuda.synchronize()
    return {
        name: Timing.of([1000 * begin.elapsed_time(end) for begin, end in pairs])
        for name, pairs in events.items()
    }


def report(title: str, timings: Mapping[str, Timing], moved_bytes: int = 0, flops: int = 0) -> None:
    """The last column is each contender's speed as a multiple of the first one's."""
    print(title)
    baseline = next(iter(timings.values())).median
    for name, timing in timings.items():
        line = f"  {name:28}{timing.median:10.2f} us  spread {timing.spread:5.1%}"
        if moved_bytes:
            line += f"{moved_bytes / timing.median / 1e3:8.0f} GB/s"
        if flops:
            line += f"{flops / timing.median / 1e6:8.1f} TFLOP/s"
        print(f"{line}{baseline / timing.median:8.3f}x", flush=True)


def compare(
    title: str,
    contenders: Mapping[str, Contender],
    *,
    expected: torch.Tensor,
    output: torch.Tensor,
    tolerance: float = 0,
    moved_bytes: int = 0,
    flops: int = 0,
    rounds: int = 100,
    beside_copy: bool = False,
) -> dict[str, Timing]:
    """Checks, times and reports contenders. The first is the peer that the rest are set against.

    A contender writes `output`, which is poisoned before the check, or returns another tensor.
    `beside_copy` also times a copy that moves as many bytes.
    """
    for name, contender in contenders.items():
        output.fill_(math.nan if output.is_floating_point() else torch.iinfo(output.dtype).max)
        result = contender()
        verify(name, result if isinstance(result, torch.Tensor) else output, expected, tolerance)
    if beside_copy:
        source = torch.randint(256, (moved_bytes // 2,), device="cuda", dtype=torch.uint8)
        copy = functools.partial(torch.empty_like(source).copy_, source)
        contenders = {**contenders, "a copy": copy}
    timings = measure(contenders, rounds)
    report(title, timings, moved_bytes, flops)
    return timings
