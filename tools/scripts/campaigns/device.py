"""Builds random kernels with kernelc, and runs their trials on the CPU device."""

import re
import signal
from pathlib import Path

from .commands import HOST, PRECOMPILE, Command, execute, output_of
from .compiler import Compiler, Verdicts
from .kernels import Kernel, program
from .oracle import Trial

# The optimiser shows what follows from a false claim about a value. The sanitizer needs none.
MODES = {"plain": ("-O2", "--no-gpu"), "sanitize": ("-O0", "--sanitize")}


class Device:
    def __init__(self, kernelc: Path, mode: str, scratch: Path, timeout: int) -> None:
        self.kernelc, self.timeout = kernelc, timeout
        header = scratch / f"device-{mode}.pch"
        level, self.target = MODES[mode]
        self.flags = [level, "-pthread", "-include-pch", str(header)]
        clang = output_of("setup", [kernelc, "flags", "--compiler", "--compile"]).splitlines()
        precompile: Command = [*clang, "-w", level, "-pthread", *PRECOMPILE, HOST / "device.h"]
        output_of("setup", [*precompile, "-o", header])
        self.launcher = scratch / "launch.o"
        if not self.launcher.exists():
            output_of("setup", [kernelc, "build", "-c", HOST / "launch.cpp", "-o", self.launcher])

    def build(self, kernels: list[Kernel], doubtful: list[str], folder: Path) -> Verdicts:
        """A refusal wastes a whole build, so the doubtful kernels are checked first."""
        by_name = {kernel.name: kernel for kernel in kernels}

        def compiler(command: str, *flags: str | Path) -> Compiler:
            return Compiler(
                command,
                [self.kernelc, command, *self.flags, *flags],
                folder / "batch.cpp",
                lambda names: program([by_name[name] for name in names]),
                self.timeout,
            )

        checked = compiler("check").sift(doubtful, needs_output=False)
        left = [name for name in by_name if name not in checked.refused | checked.failed]
        builder = compiler("build", self.target, self.launcher, "-o", folder / "batch")
        built = builder.sift(left, needs_output=True)
        return Verdicts(
            built.accepted, checked.refused | built.refused, checked.failed | built.failed
        )


def run_trials(trials: list[Trial], folder: Path) -> list[str]:
    """What host/launch.h says of each, or `hang` or `crash`."""
    outcomes: list[str] = []
    while len(outcomes) < len(trials):
        lines = "".join(f"{trial.kernel} {trial.arguments}\n" for trial in trials[len(outcomes) :])
        result = execute("runs", ["env", "KC_CPU_THREADS=1", folder / "batch"], stdin=lines)
        outcomes += result.stdout.splitlines()
        if result.status == -signal.SIGPROF:
            outcomes.append("hang")
        elif len(outcomes) < len(trials):
            outcomes.append(f"crash with status {result.status} {result.stderr[:200]}")
    return outcomes


def stand_alone(kernel: Kernel, trial: Trial | None, comment: str) -> str:
    """A program that needs only kernelc."""

    def header(name: str) -> str:
        return re.sub(r'#pragma once\n|#include ".*"\n', "", (HOST / name).read_text())

    text = (
        "".join(f"// {line}\n" for line in comment.splitlines())
        + "#include <kc/kc.h>\n#include <cstdio>\n"
    )
    text += "".join(map(header, ["trial.h", "prelude.h", "device.h"])) + f"\n{kernel.source}"
    if trial:
        text += f"""
{header("launch.h")}
int main() {{
  const campaign::Kernel kernel = {kernel.entry};
  const campaign::Trial trial = campaign::parse_trial("{trial.arguments}");
  std::puts(campaign::Launcher().run(kernel, trial).c_str());
}}
"""
    return text
