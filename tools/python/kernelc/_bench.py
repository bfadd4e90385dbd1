"""The twin of `kc::bench`."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from ._arguments import Errc, Error, cupy_stream, torch_stream
from ._core import ON_CPU, Place, native


class Timing(NamedTuple):
    # Of one run, in seconds.
    median: float
    min: float
    # The distance between the quartiles, as a fraction of the median.
    spread: float
    rounds: int
    # Never on the CPU.
    flushed_l2: bool
    machine: str

    def __str__(self) -> str:
        cache = "L2 flushed" if self.flushed_l2 else "warm cache"
        return (
            f"{self.median * 1e6:.2f} us, spread {self.spread:.1%} "
            f"(median of {self.rounds}, {cache}; {self.machine})"
        )


def _torch_uses_gpu() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def _place_of(device: object) -> Place:
    current = sys.modules["torch"].cuda.current_device() if _torch_uses_gpu() else None
    if device is None:
        return native().default_place() if current is None else int(current)
    kind, colon, ordinal = str(device).partition(":")
    if kind == "cpu" and not colon:
        return ON_CPU
    if kind in ("gpu", "cuda") and (not colon or (ordinal.isdecimal() and len(ordinal) < 9)):
        return int(ordinal or current or 0)
    raise Error(f"the device is {device!r}, but must be cpu, gpu or gpu:N", Errc.device)


def bench(
    work: Callable[[], object],
    *,
    device: object = None,
    rounds: int = 100,
    warm_up: int = 10,
    flush_l2: bool = True,
) -> Timing:
    """Calls `work` again and again, and times what it enqueues on the current stream.

    `device` is "cpu", "gpu:N" or a `torch.device`. By default it is a GPU, if there is one.
    """
    place, stream = _place_of(device), 0
    if place != ON_CPU and _torch_uses_gpu():
        stream = torch_stream(place)
    if place != ON_CPU and not stream and "cupy" in sys.modules:
        stream = cupy_stream(place)
    return Timing(*native().bench(work, place, stream, rounds, warm_up, flush_l2))
