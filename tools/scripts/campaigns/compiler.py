"""Takes a batch through kernelc, and tells which kernels it refuses, crashes on or hangs on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .commands import CampaignError, Command, Result, execute

FLAGS = ["-w", "-ferror-limit=0", "-fno-crash-diagnostics", "-fno-caret-diagnostics"]
CRASH = re.compile("Stack dump|was killed|signal|out of memory|bad_alloc|linker command failed")
PROVERS_TAGS = {"kc-race", "kc-divergence", "kc-unproved"}
# What a batch may take for each kernel, besides the limit for one.
SECONDS_PER_KERNEL = 0.15


@dataclass
class Verdicts:
    accepted: list[str] = field(default_factory=list)
    # The tag of each kernel's first error.
    refused: dict[str, str] = field(default_factory=dict)
    # What went wrong with the compiler.
    failed: dict[str, str] = field(default_factory=dict)


def refusals(result: Result, names: list[str]) -> dict[str, str]:
    """Each kernel must stand in a file of its own name."""
    refused: dict[str, str] = {}
    # An error in a helper names its kernel only in a note.
    for error in re.split(r"^(?=.*\berror: )", result.stderr, flags=re.M)[1:]:
        tag = re.search(r"\[(kc-[\w-]+)\]", error)
        name = next((name for name in re.findall(r"(\w+):\d+:", error) if name in names), None)
        if name and not tag:
            raise CampaignError(f"a kernel is not valid C++: {error}")
        if name and tag:
            refused.setdefault(name, tag[1])
    return refused


@dataclass(frozen=True)
class Compiler:
    stage: str
    command: Command
    file: Path
    source: Callable[[list[str]], str]
    timeout: int

    def call(self, names: list[str], limit: int) -> tuple[dict[str, str], str]:
        """The refusals, and what went wrong with the compiler, if anything."""
        self.file.write_text(self.source(names))
        result = execute(self.stage, [*self.command, *FLAGS, self.file], limit)
        refused = refusals(result, names)
        if result.status and result.seconds >= limit - 0.5:
            return refused, f"hang: no verdict after {limit} s"
        has_crashed = CRASH.search(result.stderr)
        if not has_crashed and "error: " in result.stderr and "[kc-" not in result.stderr:
            raise CampaignError(f"the batch is not a valid program:\n{result.stderr[:2000]}")
        if has_crashed or (result.status and not refused):
            return refused, f"crash: {result.stderr[:2000]}"
        return refused, ""

    def find_culprit(self, names: list[str], verdicts: Verdicts) -> bool:
        """Tries kernels alone until the compiler fails on one."""
        for name in names:
            refused, failure = self.call([name], self.timeout)
            if failure:
                verdicts.failed[name] = failure
                return True
            verdicts.refused |= refused
        return False

    def sift(self, names: list[str], *, needs_output: bool) -> Verdicts:
        """An error ends a compilation after its stage, so it is repeated with what is left."""
        verdicts, limit = Verdicts(), self.timeout + int(SECONDS_PER_KERNEL * len(names))
        while names:
            refused, failure = self.call(names, limit)
            verdicts.refused |= refused
            has_verdicts = not needs_output and not PROVERS_TAGS.isdisjoint(refused.values())
            if not failure and (has_verdicts or not refused):
                verdicts.accepted = [name for name in names if name not in refused]
                break
            if failure:
                # The prover takes kernels in order, so it was done with those up to its last error.
                done = max((names.index(name) + 1 for name in refused), default=0)
                suspects = [name for name in names[done:] + names[:done] if name not in refused]
                if not self.find_culprit(suspects, verdicts):
                    if not failure.startswith("hang"):
                        raise CampaignError(f"only the whole of {self.file} fails: {failure}")
                    # Each kernel is known to end, so they were only slow together.
                    limit = self.timeout * len(names)
            names = [name for name in names if name not in verdicts.refused | verdicts.failed]
        return verdicts
