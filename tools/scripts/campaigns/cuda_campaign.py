"""Sets the CUDA checker against the sanitizer, on random kernels with concrete launches."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from .commands import HOST, CampaignError, execute, output_of
from .cuda_kernels import CudaKernel, cuda_kernel
from .summary import UNSAFE, Finding

SHARED_WORDS = 640
CUDA_PROLOGUE = """\
template <int Lanes> __device__ void sync_lanes() {
  const int lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
  __syncwarp(~0u >> (32 - Lanes) << (lane / Lanes * Lanes));
}
"""


def as_cuda(kernel: CudaKernel) -> str:
    second = "b" if kernel.overlap is None else f"a + {kernel.overlap}"
    return (
        f"__global__ void {kernel.name}(const int *in, unsigned *a, unsigned *b, int n) {{\n"
        f"__shared__ unsigned s[{SHARED_WORDS}];\n{kernel.body}}}\n"
        f"void run_{kernel.name}(const int *in, unsigned *a, unsigned *b) {{\n"
        f"{kernel.name}<<<dim3{kernel.grid}, dim3{kernel.block}>>>"
        f"(in, a, {second}, {kernel.n});\n}}\n"
    )


def as_kernelc(kernel: CudaKernel) -> str:
    second = "memory.b.unsafe_data()" if kernel.overlap is None else f"a + {kernel.overlap}"
    return (
        f"[[kc::kernel, kc::domain(2)]] void {kernel.name}(Memory memory, int n) {{\n"
        f"kc::Shared<unsigned, {SHARED_WORDS}> shared;\nconst int *in = memory.in.unsafe_data();\n"
        f"unsigned *a = memory.a.unsafe_data(), *b = {second}, *s = shared.unsafe_data();\n"
        f"clear(s, {SHARED_WORDS});\n{kernel.body}}}\n"
    )


@dataclass(frozen=True)
class CudaCampaign:
    kernelc: Path
    timeout: int

    def check(self, kernels: list[CudaKernel], file: Path) -> dict[str, str]:
        file.write_text(CUDA_PROLOGUE + "".join(map(as_cuda, kernels)))
        flags = ["--sarif=-", "--jobs=1", f"--timeout={self.timeout}"]
        result = execute("check", [self.kernelc, "check", file, *flags])
        run = json.loads(result.stdout)["runs"][0] if result.stdout else None
        if not run or len(run["properties"]["kernels"]) != len(kernels):
            raise CampaignError(f"the batch was not checked:\n{result.stderr[:2000]}")
        verdicts = {each["name"]: each["verdict"] for each in run["properties"]["kernels"]}
        for each in run["results"]:
            if re.search("the proof (took|ended|needed|failed)|checker failed", str(each)):
                verdicts[each["properties"]["kernel"]] = "crashed"
        return verdicts

    def sanitize(self, kernels: list[CudaKernel], file: Path) -> dict[str, str]:
        trials = "".join(
            f'print("{each.name}", try_out({each.name}, {{{each.grid[0]}, {each.grid[1]}}}, '
            f"{{{each.block[0]}, {each.block[1]}}}, {each.n}));\n"
            for each in kernels
        )
        sources = "".join(map(as_kernelc, kernels))
        file.write_text(f'#include "{HOST}/cuda_shims.h"\n{sources}int main() {{\n{trials}}}\n')
        flags = ["-w", "-O0", "--sanitize", "--unsafe-skip-proof"]
        output = output_of("runs", [self.kernelc, "run", *flags, file])
        seen = dict(re.findall(r"^finding (\w+) (\w+)$", output, re.M))
        if len(seen) != len(kernels) or not set(seen.values()) <= {"clean", *UNSAFE}:
            raise CampaignError(f"the batch from {kernels[0].name} on did not run:\n{output}")
        return seen

    def judge(self, seeds: range, folder: Path) -> list[Finding]:
        kernels = list(map(cuda_kernel, seeds))
        verdicts = self.check(kernels, folder / "batch.cu")
        seen = self.sanitize(kernels, folder / "batch.cpp")
        findings = []
        for kernel in kernels:
            name, source = kernel.name, CUDA_PROLOGUE + as_cuda(kernel)
            verdict = "accepted" if verdicts[name] == "proved" else verdicts[name]
            is_wrong = verdict == "accepted" and seen[name] != "clean"
            miss = seen[name] if is_wrong else "checker-crash" if verdict == "crashed" else ""
            is_needless = verdict != "accepted" and seen[name] == "clean"
            label = "miss" if miss else verdict.replace(" ", "-") if is_needless else ""
            findings.append(
                Finding(
                    name,
                    seen[name],
                    verdict,
                    miss,
                    f"the checker: {verdicts[name]}; the sanitizer: {seen[name]}",
                    programs={label: source} if label else {},
                    suffix=".cu",
                )
            )
        return findings
