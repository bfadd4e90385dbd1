"""Sets the prover against the sanitizer, on random kernels with ranks, winners and orders."""

import re
from dataclasses import dataclass
from pathlib import Path

from .commands import HOST, CampaignError, output_of
from .compiler import Compiler
from .expert_kernels import expert_kernel
from .summary import Finding

FINE = ("clean", "stopped")


@dataclass(frozen=True)
class ExpertCampaign:
    kernelc: Path
    timeout: int

    def judge(self, seeds: range, folder: Path) -> list[Finding]:
        kernels = dict(map(expert_kernel, seeds))
        file = folder / "batch.cpp"

        def program(names: list[str]) -> str:
            sources = "".join(f'#line 1 "{name}"\n{kernels[name]}' for name in names)
            trials = "".join(f'  print("{name}", try_out({name}));\n' for name in names)
            return (
                f'#include "{HOST}/expert.h"\n{sources}#line 1 "host"\nint main() {{\n{trials}}}\n'
            )

        def sanitize(names: list[str], *flags: str) -> dict[str, str]:
            file.write_text(program(names))
            output = output_of(
                "runs", [self.kernelc, "run", "-w", "-O0", "--sanitize", *flags, file]
            )
            seen = dict(re.findall(r"^finding (\w+) (\w+)$", output, re.M))
            if list(seen) != names:
                raise CampaignError(f"the batch from {names[0]} on did not run")
            return seen

        compiler = Compiler("check", [self.kernelc, "check"], file, program, self.timeout)
        verdicts = compiler.sift(list(kernels), needs_output=False)
        # With the prover, the sanitizer also tests each fact that a proof rests on.
        seen = sanitize(verdicts.accepted) | sanitize(list(verdicts.refused), "--unsafe-skip-proof")
        findings = []
        for name in kernels:
            saved = program([name])
            if failure := verdicts.failed.get(name):
                kind = f"compiler-{failure.partition(':')[0]}"
                findings.append(
                    Finding(name, "stopped", "none", kind, failure, programs={"miss": saved})
                )
            elif tag := verdicts.refused.get(name):
                findings.append(
                    Finding(
                        name,
                        seen[name],
                        tag,
                        programs={tag: saved} if seen[name] == "clean" else {},
                    )
                )
            elif seen[name] in FINE:
                findings.append(Finding(name, seen[name], "accepted"))
            else:
                findings.append(
                    Finding(
                        name,
                        "race",
                        "accepted",
                        seen[name],
                        f"the sanitizer saw: {seen[name]}",
                        programs={"miss": saved},
                    )
                )
        return findings
