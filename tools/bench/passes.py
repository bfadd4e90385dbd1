"""Checks and times the forward and backward passes of PyTorch functions, in CUDA graphs.

Compiling takes far longer than timing. So the races are shared among processes, which compile side
by side and then take turns on the GPU. All contenders of a race run in one process.
"""

import itertools
import multiprocessing
import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Barrier, Lock
from typing import NamedTuple

import torch
from harness import Contender, measure, start, verify
from torch import Tensor

Function = Callable[..., Tensor]
# The two passes, and the gradient that the second reads.
Captured = tuple[torch.cuda.CUDAGraph, torch.cuda.CUDAGraph, Tensor]
OURS = "kernelc"
MOST_PROCESSES = 16

_compiled: Barrier
_turn: Lock


class Race(NamedTuple):
    """All functions take the inputs, each of which gets a gradient."""

    contenders: Mapping[str, Function]
    inputs: Sequence[Tensor]
    # Gives the result to check against, from the inputs as `exact_dtype`.
    reference: Function
    tolerance: float
    exact_dtype: torch.dtype = torch.float32
    rounds: int = 100
    # How many graphs of each contender take turns. Two of the same kernel can differ by 0.4 us.
    captures: int = 1


class Times(NamedTuple):
    """Each contender's median, in microseconds."""

    forward: dict[str, float]
    backward: dict[str, float]


def _leaves(inputs: Sequence[Tensor]) -> list[Tensor]:
    return [each.detach().requires_grad_() for each in inputs]


def _check(name: str, race: Race) -> None:
    def run(function: Function, inputs: Sequence[Tensor]) -> list[Tensor]:
        out = function(*(leaves := _leaves(inputs)))
        torch.manual_seed(2)
        upstream = torch.randn(out.shape, device=out.device).bfloat16().to(out.dtype)
        return [out.detach(), *torch.autograd.grad(out, leaves, upstream)]

    expected = run(race.reference, [each.to(race.exact_dtype) for each in race.inputs])
    for contender, function in race.contenders.items():
        # Eager PyTorch rounds after each operation.
        tolerance = race.tolerance if contender == OURS else 8 * race.tolerance
        for place, got in enumerate(run(function, race.inputs)):
            # Rows can differ widely in size, and so can their rounding errors.
            squares = expected[place].float().square()
            sizes = (squares.mean(-1, keepdim=True) + squares.mean()).sqrt()
            what = f"{contender}'s {f'gradient {place}' if place else 'result'} at {name}"
            verify(what, got / sizes, expected[place] / sizes, tolerance)


def _time(race: Race) -> Times:
    # A backward pass runs on the stream of its forward pass.
    stream = torch.cuda.Stream()

    def capture(function: Function) -> Captured:
        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        leaves = _leaves(race.inputs)
        with torch.cuda.stream(stream):
            upstream = torch.randn_like(out := function(*leaves))
            torch.autograd.grad(out, leaves, upstream)
            forward.capture_begin()
            out = function(*leaves)
            forward.capture_end()
            backward.capture_begin()
            torch.autograd.grad(out, leaves, upstream)
            backward.capture_end()
        return forward, backward, upstream

    torch.cuda.synchronize()
    captured: dict[str, list[Captured]] = {name: [] for name in race.contenders}
    for _ in range(race.captures):
        for name, function in race.contenders.items():
            captured[name].append(capture(function))
    torch.cuda.synchronize()

    def in_turns(graphs: Sequence[torch.cuda.CUDAGraph]) -> Contender:
        turns = itertools.cycle(graphs)
        return lambda: next(turns).replay()

    forwards, backwards = (
        measure(
            {name: in_turns([one[which] for one in each]) for name, each in captured.items()},
            race.rounds,
        )
        for which in (0, 1)
    )
    return Times(*({name: t.median for name, t in each.items()} for each in (forwards, backwards)))


def _join(compiled: Barrier, turn: Lock) -> None:
    global _compiled, _turn
    _compiled, _turn = compiled, turn


def _run_share(makers: Mapping[str, Callable[[], Race]]) -> dict[str, Times]:
    # The cores are taken, and one function is compiled for many shapes.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    torch._dynamo.config.recompile_limit += len(makers)
    races = {}
    try:
        for name, make in makers.items():
            torch.manual_seed(1)
            races[name] = make()
            _check(name, races[name])
            torch.cuda.empty_cache()
        torch.cuda.synchronize()
    finally:
        _compiled.wait()
    with _turn:
        times = {name: _time(race) for name, race in races.items()}
        torch.cuda.empty_cache()
        return times


def run_races(makers: Mapping[str, Callable[[], Race]]) -> dict[str, Times]:
    """Neighbouring races go to one process, as they are likely to need the same kernels."""
    count = min(len(os.sched_getaffinity(0)), MOST_PROCESSES, len(makers))
    items = list(makers.items())
    cuts = [len(items) * i // count for i in range(count + 1)]
    context = multiprocessing.get_context("spawn")
    shares = [dict(items[begin:end]) for begin, end in itertools.pairwise(cuts)]
    with ProcessPoolExecutor(
        count, context, _join, (context.Barrier(count), context.Lock())
    ) as pool:
        results = pool.map(_run_share, shares)
        start()
        return {name: times for share in results for name, times in share.items()}


def report_speeds(title: str, times: Mapping[str, Mapping[str, float]]) -> list[float]:
    """Ours beside the fastest other contender, for each problem."""
    speeds = []
    for problem, medians in times.items():
        speeds.append(min(t for name, t in medians.items() if name != OURS) / medians[OURS])
        each = ", ".join(f"{name} {median:.1f} us" for name, median in medians.items())
        print(f"  {problem}: {each}, speed {speeds[-1]:.2f}")
    summarise(title, speeds)
    return speeds


def summarise(title: str, speeds: Sequence[float]) -> None:
    mean = statistics.geometric_mean(speeds)
    print(f"{title}: geometric mean {mean:.3f}, from {min(speeds):.2f} to {max(speeds):.2f}")
