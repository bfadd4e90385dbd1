"""`kernelc.ops`: a call's cost on the host, beside PyTorch's. It needs the wheel."""

import time
from collections.abc import Callable

import torch
from harness import Timing, normal, report, start, take_turns
from torch.nn import functional

import kernelc
from kernelc import ops

BATCH = 200
PLAIN = """#include <kc/kernels/norm.h>
void rms_norm(kc::Stream &stream, kc::Tensor<kc::bf16, 2> &out, const kc::Tensor<kc::bf16, 2> &x,
              const kc::Tensor<kc::bf16> &weight) {
  kc::kernels::rms_norm(stream, out, x, weight);
}"""


def time_calls() -> None:
    x, weight, plain = normal(4, 1024), normal(1024), kernelc.load(text=PLAIN).rms_norm
    out, trained = torch.empty_like(x), torch.nn.Parameter(weight)
    contenders: dict[str, Callable[[], object]] = {
        "a plain call": lambda: plain(out, x, weight),
        "with a new output": lambda: plain(torch.empty_like(x), x, weight),
        "kernelc.ops": lambda: ops.rms_norm(x, weight),
        "kernelc.ops, for a gradient": lambda: ops.rms_norm(x, trained),
        "PyTorch": lambda: functional.rms_norm(x, [1024], weight),
        "PyTorch, for a gradient": lambda: functional.rms_norm(x, [1024], trained),
    }

    def run(name: str) -> float:
        call, begin = contenders[name], time.perf_counter()
        for _ in range(BATCH):
            call()
        taken = time.perf_counter() - begin
        torch.cuda.synchronize()
        return taken * 1e6 / BATCH

    samples = take_turns(list(contenders), run, rounds=50)
    report("RMSNorm, on the host", {name: Timing.of(times) for name, times in samples.items()})


start()
time_calls()
