"""Sets the prover against the sanitizer, on broken copies of the classic kernels."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .commands import HOST, CampaignError, output_of
from .compiler import Compiler
from .mutants import mutate
from .summary import Finding

CLASSICS = HOST.parents[2] / "bench/classic"
BATCH_SIZE = 100


@dataclass
class Batch:
    """Kernels that share one compilation."""

    prologue: str = f'#include "{CLASSICS}/sparse.h"\n'
    # By name, the source of each kernel, and the statement that runs it and prints the finding.
    kernels: dict[str, str] = field(default_factory=dict)
    trials: dict[str, str] = field(default_factory=dict)
    host: str = ""

    def source(self, names: list[str]) -> str:
        text = f'#include "{HOST}/mutants.h"\n{self.prologue}'
        return text + "".join(f'#line 1 "{name}"\n{self.kernels[name]}' for name in names)

    def program(self, names: list[str]) -> str:
        trials = "\n".join(self.trials[name] for name in names)
        return f'{self.source(names)}#line 1 "host"\n{self.host}\nint main() {{\n{trials}\n}}\n'

    def add_mutants(self, file: Path) -> None:
        classic = file.stem
        types, kernel, driver = re.split(r"^(?=KERNEL|DRIVER)", file.read_text(), flags=re.M)
        self.prologue += re.sub(r"#include.*", "", types)
        kernel = kernel.partition("#ifdef __CUDACC__")[0]
        # The driver launches the current mutant under the kernel's own name.
        forward = (
            f"Forward<void (*)({re.findall(r'void [a-z_0-9]+[(](.*?)[)] [{]', kernel, re.S)[0]})>"
        )
        self.host += f"constexpr auto {classic} = {forward}::call;\n{driver}"
        for number, mutant in enumerate(mutate(kernel)):
            name = f"{classic}_{number}"
            self.kernels[name] = mutant.replace(f"void {classic}(", f"void {name}(")
            self.trials[name] = (
                f'{forward}::current = {name}; print("{name}", observe([](kc::Stream &stream) '
                f"{{ Run run(stream, false); drive_{classic}(run); }}));"
            )


@dataclass(frozen=True)
class MutantCampaign:
    kernelc: Path
    timeout: int
    kept: Path

    @staticmethod
    def batches(only: re.Pattern[str]) -> Iterator[Batch]:
        batch = Batch()
        for file in sorted(file for file in CLASSICS.glob("*/*.h") if only.search(file.stem)):
            batch.add_mutants(file)
            if len(batch.kernels) >= BATCH_SIZE:
                yield batch
                batch = Batch()
        if batch.kernels:
            yield batch

    def sanitize(self, batch: Batch, names: list[str], file: Path, *flags: str) -> dict[str, str]:
        file.write_text(batch.program(names))
        output = output_of("runs", [self.kernelc, "run", "-w", "-O0", "--sanitize", *flags, file])
        findings = dict(re.findall(r"^finding (\w+) (\w+)$", output, re.M))
        if list(findings) != names:
            raise CampaignError(f"the batch from {names[0]} on did not run")
        return findings

    def observe(self, batch: Batch, file: Path) -> dict[str, str]:
        """What happens without the prover. A kept folder remembers it for the next campaign."""
        names = list(batch.kernels)
        key = hashlib.sha256(batch.program(names).encode()).hexdigest()[:16]
        kept = self.kept / f"{key}.findings"
        if not kept.exists():
            findings = self.sanitize(batch, names, file, "--unsafe-skip-proof")
            kept.write_text(" ".join(findings.values()))
        return dict(zip(names, kept.read_text().split(), strict=True))

    def judge(self, batch: Batch, folder: Path) -> list[Finding]:
        file = folder / "batch.cpp"
        observed = self.observe(batch, file)
        compiler = Compiler("check", [self.kernelc, "check"], file, batch.source, self.timeout)
        verdicts = compiler.sift(list(batch.kernels), needs_output=False)
        # An accepted kernel may owe its safety to a condition that the launch checks. And where an
        # access was out of bounds, removing checks must not have hidden that.
        doubtful = [name for name in verdicts.accepted if observed[name] != "clean"]
        again = self.sanitize(batch, doubtful, file) if doubtful else {}
        findings = []
        for name, seen in observed.items():
            saved = {"miss": batch.program([name])}
            if failure := verdicts.failed.get(name):
                kind = f"compiler-{failure.partition(':')[0]}"
                findings.append(Finding(name, seen, "none", kind, failure, programs=saved))
            elif tag := verdicts.refused.get(name):
                saved = {tag: saved["miss"]} if seen == "clean" else {}
                findings.append(Finding(name, seen, tag, programs=saved))
            elif again.get(name, "stopped") != "stopped":
                explanation = f"without the prover: {seen}; with it: {again[name]}"
                findings.append(Finding(name, seen, "accepted", seen, explanation, programs=saved))
            else:
                findings.append(Finding(name, again.get(name, seen), "accepted"))
        return findings
