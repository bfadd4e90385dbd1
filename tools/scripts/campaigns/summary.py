"""Adds up what a campaign's batches found."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .commands import seconds_by_stage

UNSAFE = ("race", "divergence")


@dataclass(frozen=True)
class Finding:
    """Of one kernel."""

    name: str
    # The worst that its second opinion saw.
    seen: str
    verdict: str
    miss: str = ""
    explanation: str = ""
    # Reasons why launches were stopped needlessly, with their counts.
    stops: Counter[str] = field(default_factory=Counter)
    # By the kind of their outcome.
    launches: Counter[str] = field(default_factory=Counter)
    # By label, programs that are worth a look.
    programs: dict[str, str] = field(default_factory=dict)
    suffix: str = ".cpp"


class Summary:
    def __init__(self, folder: Path, keeps_all: bool) -> None:
        self.folder, self.keeps_all = folder, keeps_all
        self.kernels: Counter[tuple[str, str]] = Counter()
        self.launches: Counter[str] = Counter()
        self.misses: defaultdict[str, list[str]] = defaultdict(list)
        self.stops: Counter[str] = Counter()
        self.stopped: defaultdict[str, list[str]] = defaultdict(list)
        self.completed = 0

    def add(self, finding: Finding) -> None:
        self.kernels[finding.seen, finding.verdict] += 1
        self.launches += finding.launches
        self.completed += finding.launches["clean"] > 0
        self.stops += finding.stops
        for reason in finding.stops:
            self.stopped[reason].append(finding.name)
        for label, text in finding.programs.items():
            if self.keeps_all or label == "miss":
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / f"{label}-{finding.name}{finding.suffix}").write_text(text)
        if finding.miss:
            self.misses[finding.miss].append(finding.name)
            file = self.folder / f"miss-{finding.name}{finding.suffix}"
            print(f"MISS {finding.miss}: {file}: {finding.explanation.splitlines()[0]}", flush=True)

    def count(self, seen: tuple[str, ...] = (), verdict: str = "") -> int:
        return sum(
            count
            for key, count in self.kernels.items()
            if (not seen or key[0] in seen) and verdict in ("", key[1])
        )

    def progress(self) -> str:
        seconds = sum(seconds_by_stage.values()) + time.process_time()
        return (
            f"{self.count()} kernels in {seconds:.0f} s of CPU time: "
            f"{self.count(verdict='accepted')} accepted, {self.count(UNSAFE)} raced or diverged, "
            f"{sum(map(len, self.misses.values()))} misses"
        )

    def report(self) -> bool:
        """Whether there was no miss, though there might have been."""
        print(f"\n{'worst seen':12}{'prover':16}kernels")
        for (seen, verdict), count in sorted(self.kernels.items()):
            print(f"{seen:12}{verdict:16}{count:7}")
        if self.launches:
            kinds = ", ".join(f"{count} {kind}" for kind, count in self.launches.most_common())
            print(f"\n{self.launches.total()} launches: {kinds}")
            print(f"{self.completed} kernels ran to their end at least once")
            print(f"{self.stops.total()} launches were stopped although the oracle ran clean")
        for reason, count in sorted(self.stops.items()):
            names = self.stopped[reason]
            print(f"{count:7} of {len(names)} kernels, such as {names[0]}, {reason}")
        for kind, names in sorted(self.misses.items()):
            print(f"\n{len(names)} misses of the kind {kind}: {' '.join(names)}")
        stages = ", ".join(f"{stage} {time:.1f}" for stage, time in seconds_by_stage.items())
        print(f"\nCPU seconds: {stages}\n{self.progress()}")
        return not self.misses and self.count(UNSAFE) > 0 and self.count(verdict="accepted") > 0
