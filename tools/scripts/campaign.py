#!/usr/bin/env python3
"""Sets the prover against the sanitizer. It is a miss if it accepts a kernel that is seen to race.

The exit status is 1 after a miss, or if the kernels were not a mix of racing and accepted ones.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mutants import mutate
from random_kernels import random_kernel

SCRIPTS = Path(__file__).resolve().parent
CLASSICS = SCRIPTS.parent / "bench/classic/kernels"
BATCH_SIZE = 100
UNSAFE = ("race", "divergence")


@dataclass
class Batch:
    """Kernels that share one compilation."""

    prologue: str
    # By name, the source of each kernel, and the statement that runs it and prints the finding.
    kernels: dict[str, str] = field(default_factory=dict)
    trials: dict[str, str] = field(default_factory=dict)
    host: str = ""

    def source(self, names: list[str], with_main: bool) -> str:
        text = f'#include "{SCRIPTS}/campaign.h"\n{self.prologue}'
        text += "".join(f'#line 1 "{name}"\n{self.kernels[name]}' for name in names)
        if with_main:
            trials = "\n".join(self.trials[name] for name in names)
            text += f'#line 1 "host"\n{self.host}\nint main() {{\n{trials}\n}}\n'
        return text


def random_batches(first: int, count: int) -> Iterator[Batch]:
    for start in range(first, first + count, BATCH_SIZE):
        batch = Batch("")
        for seed in range(start, min(start + BATCH_SIZE, first + count)):
            name = f"random_{seed}"
            batch.kernels[name] = random_kernel(seed, name)
            batch.trials[name] = f'try_random_kernel("{name}", {name});'
        yield batch


def mutant_batches(only: re.Pattern[str]) -> Iterator[Batch]:
    batch = None
    for file in sorted(file for file in CLASSICS.glob("*.h") if only.search(file.stem)):
        batch = batch or Batch(f'#include "{CLASSICS.parent}/sparse.h"\n')
        classic = file.stem
        types, kernel, driver = re.split(r"^(?=KERNEL|DRIVER)", file.read_text(), flags=re.M)
        batch.prologue += re.sub(r"#include.*", "", types)
        # The driver launches the current mutant under the kernel's own name.
        forward = (
            f"Forward<void (*)({re.findall(r'void [a-z_0-9]+[(](.*?)[)] [{]', kernel, re.S)[0]})>"
        )
        batch.host += f"constexpr auto {classic} = {forward}::call;\n{driver}"
        for number, mutant in enumerate(mutate(kernel)):
            name = f"{classic}_{number}"
            batch.kernels[name] = mutant.replace(f"void {classic}(", f"void {name}(")
            batch.trials[name] = (
                f'{forward}::current = {name}; print("{name}", observe([](kc::Stream &stream) '
                f"{{ Run run(stream, false); drive_{classic}(run); }}));"
            )
        if len(batch.kernels) >= BATCH_SIZE:
            yield batch
            batch = None
    if batch:
        yield batch


class Campaign:
    def __init__(self, kernelc: Path, folder: Path) -> None:
        self.kernelc, self.folder = kernelc, folder
        self.counts: Counter[tuple[str, str]] = Counter()
        self.misses = 0

    def call(self, command: str, source: str, *flags: str) -> subprocess.CompletedProcess[str]:
        file = self.folder / "batch.cpp"
        file.write_text(source)
        words: list[str | Path] = [self.kernelc, command, "-w", "-O0", "-ferror-limit=0", *flags]
        return subprocess.run([*words, file], capture_output=True, text=True, check=False)

    def sanitize(self, batch: Batch, names: list[str], *flags: str) -> dict[str, str]:
        result = self.call("run", batch.source(names, True), "--sanitize", *flags)
        findings = dict(re.findall(r"^finding (\w+) (\w+)$", result.stdout, re.M))
        if result.returncode or list(findings) != names:
            sys.exit(f"the batch from {names[0]} on did not run:\n{result.stderr[-3000:]}")
        return findings

    def observe(self, batch: Batch) -> dict[str, str]:
        """What happens without the prover. A kept folder remembers it for the next campaign."""
        names = list(batch.kernels)
        key = hashlib.sha256(batch.source(names, True).encode()).hexdigest()[:16]
        kept = self.folder / f"{key}.findings"
        if not kept.exists():
            findings = self.sanitize(batch, names, "--unsafe-skip-proof")
            kept.write_text(" ".join(findings.values()))
        return dict(zip(names, kept.read_text().split(), strict=True))

    def prove(self, batch: Batch) -> dict[str, str]:
        """The tag of each refused kernel's first error."""
        result = self.call("check", batch.source(list(batch.kernels), False))
        refused: dict[str, str] = {}
        errors = result.stderr.split("error: ")[1:]
        for error in errors:
            # One in a helper names its kernel only in a note.
            tag, names = re.search(r"\[(kc-\w+)\]", error), re.findall(r"(\w+):\d+:", error)
            name = next((name for name in names if name in batch.kernels), None)
            if not tag or not name:
                sys.exit(f"the check failed for another reason: {error}")
            refused.setdefault(name, tag[1])
        if "Stack dump" in result.stderr or (result.returncode and not errors):
            sys.exit(f"the check failed for another reason:\n{result.stderr[-3000:]}")
        return refused

    def judge(self, batch: Batch) -> None:
        findings, refused = self.observe(batch), self.prove(batch)
        # An accepted kernel may owe its safety to a condition that the launch checks. And where an
        # access was out of bounds, removing checks must not have hidden that.
        doubtful = [name for name in findings if name not in refused and findings[name] != "clean"]
        again = self.sanitize(batch, doubtful) if doubtful else {}
        for name, finding in findings.items():
            verdict = refused.get(name, "accepted")
            if again.get(name, "stopped") != "stopped":
                self.misses += 1
                print(f"MISS: {name} was accepted: {finding}, then {again[name]}", flush=True)
                label = "miss"
            else:
                finding = again.get(name, finding)
                label = verdict if name in refused and finding == "clean" else ""
            self.counts[finding, verdict] += 1
            if label:
                (self.folder / f"{label}-{name}.cpp").write_text(batch.source([name], True))

    def report(self) -> bool:
        print(f"{'sanitizer':12}{'prover':16}kernels")
        for (finding, verdict), count in sorted(self.counts.items()):
            print(f"{finding:12}{verdict:16}{count:7}")
        racy = sum(count for (finding, _), count in self.counts.items() if finding in UNSAFE)
        clean = sum(count for (finding, _), count in self.counts.items() if finding == "clean")
        accepted = self.counts["clean", "accepted"]
        print(f"{self.counts.total()} kernels: {racy} raced or diverged, {self.misses} misses")
        print(f"{clean - accepted} of the {clean} clean ones were refused")
        return self.misses == 0 and racy > 0 and accepted > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kernels", choices=["random", "mutants"])
    add("--kernelc", type=Path, default=SCRIPTS.parents[1] / "build/bin/kernelc")
    add("--seed", type=int, default=0, help="of the first random kernel")
    add("--count", type=int, default=5000, help="of random kernels")
    add("--only", type=re.compile, default="", metavar="REGEX", help="the classics to mutate")
    add("--keep", type=Path, metavar="DIR", help="for the misses and the refused clean kernels")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        campaign = Campaign(arguments.kernelc, folder)
        for batch in (
            random_batches(arguments.seed, arguments.count)
            if arguments.kernels == "random"
            else mutant_batches(arguments.only)
        ):
            campaign.judge(batch)
    return 0 if campaign.report() else 1


if __name__ == "__main__":
    sys.exit(main())
