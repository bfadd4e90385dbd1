"""What a launch from Python with three arrays costs the host, against Triton's."""

import ctypes
import time

import cupy
import harness
import torch
import triton
import triton.language as tl

import kernelc

# So few launches fit in the driver's queue, and so never wait for the GPU.
BATCH = 200
ROUNDS = 100
N = 1024

ops = harness.load("python_launch_ops.cpp")
nvcc = harness.Library("launch.cu")


@triton.jit  # type: ignore[untyped-decorator]
def accumulate(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, width: tl.constexpr) -> None:
    i = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(c + i, tl.load(c + i, i < n) + tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


harness.start()
# With small integers the sums are exact, so they count the launches that ran.
a, b = (torch.randint(1, 9, (N,), device="cuda").float() for _ in range(2))
c, total = torch.zeros_like(a), a + b
cupy_a, cupy_b, cupy_c = map(cupy.from_dlpack, (a, b, c))
operator = kernelc.torch_op("bench::accumulate", ops.accumulate_tiles)

microseconds, side_stream = ctypes.c_double(), torch.cuda.Stream()
FLOOR, ASIDE = "cuLaunchKernel, from C++", "kernelc, another stream"
torch.cuda.synchronize()

contenders: dict[str, harness.Contender] = {
    "Triton": lambda: accumulate[(N // 256,)](a, b, c, N, 256),
    FLOOR: nvcc.bind("driver", a, b, c, BATCH, ctypes.byref(microseconds)),
    "torch.Tensor.add_": lambda: c.add_(total),
    "kernelc, SIMT": lambda: ops.accumulate(kernelc.cover(N), a, b, c),
    ASIDE: lambda: ops.accumulate(kernelc.cover(N), a, b, c),
    "kernelc, tile": lambda: ops.accumulate_tiles(a, b, c),
    "kernelc, host function": lambda: ops.accumulate_from_host(a, b, c),
    "kernelc, template": lambda: ops.accumulate_any(a, b, kernelc.partition(c, 256)),
    "kernelc, CuPy's arrays": lambda: ops.accumulate_tiles(cupy_a, cupy_b, cupy_c),
    "kernelc, torch operator": lambda: operator(a, b, c),
}


def run_batch(name: str) -> float:
    launch = contenders[name]
    if name == FLOOR:
        launch()
        return microseconds.value
    with torch.cuda.stream(side_stream if name == ASIDE else None):
        start = time.perf_counter()
        for _ in range(BATCH):
            launch()
        taken = time.perf_counter() - start
    torch.cuda.synchronize()
    return taken * 1e6 / BATCH


samples = harness.take_turns(list(contenders), run_batch, ROUNDS)
batches = len(contenders) * (ROUNDS + harness.WARM_UP_ROUNDS)
harness.verify("the sum of all launches", c, total * (batches * BATCH), tolerance=0)
harness.report("A launch", {name: harness.Timing.of(times) for name, times in samples.items()})
