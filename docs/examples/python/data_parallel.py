"""Two processes each add up the squares in half of a matrix, and then share their sums."""

import tempfile
from pathlib import Path

import torch
import torch.distributed as distributed

import kernelc

PROCESSES = 2


def work(rank: int, meeting_place: str) -> None:
    has_gpus = torch.cuda.device_count() >= PROCESSES
    device = f"cuda:{rank}" if has_gpus else "cpu"
    distributed.init_process_group(
        "nccl" if has_gpus else "gloo", f"file://{meeting_place}", rank=rank, world_size=PROCESSES
    )
    # One process compiles the file, and the other waits for it.
    ops = kernelc.load(Path(__file__).with_name("sum_squares.cpp"))

    torch.manual_seed(1)
    matrix = torch.randn(512, 300).to(device)
    sums = torch.empty(300, device=device)
    ops.sum_squares(sums, matrix.chunk(PROCESSES)[rank])
    # The kernel is on PyTorch's current stream, so the collective comes after it.
    distributed.all_reduce(sums)

    torch.testing.assert_close(sums, matrix.square().sum(0))
    print(f"PASSED: process {rank}, on {device}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(work, (f"{folder}/group",), PROCESSES)
