"""What a launch with three tensors costs the host, against a bare cuLaunchKernel."""

import ctypes

import harness
import torch

# So few launches fit in the driver's queue, and so never wait for the GPU.
BATCH = 200
ROUNDS = 300

ours = harness.Library("launch.cpp")
nvcc = harness.Library("launch.cu")

harness.start()
# With small integers the sums are exact, so they count the launches that ran.
a, b = (torch.randint(1, 9, (1024,), device="cuda").float() for _ in range(2))
c = torch.zeros_like(a)
torch.cuda.synchronize()

microseconds = ctypes.c_double()
arguments = (a, b, c, BATCH, ctypes.byref(microseconds))
contenders = {
    "cuLaunchKernel": nvcc.bind("driver", *arguments),
    "nvcc, <<<...>>>": nvcc.bind("runtime", *arguments),
    "kernelc, prepared": ours.bind("prepared", *arguments),
    "kernelc, unprepared": ours.bind("unprepared", *arguments),
}


def run_batch(name: str) -> float:
    contenders[name]()
    return microseconds.value


samples = harness.take_turns(list(contenders), run_batch, ROUNDS)
batches = len(contenders) * (ROUNDS + harness.WARM_UP_ROUNDS)
harness.verify("the sum of all launches", c, (a + b) * (batches * BATCH), tolerance=0)
harness.report("A launch", {name: harness.Timing.of(times) for name, times in samples.items()})
