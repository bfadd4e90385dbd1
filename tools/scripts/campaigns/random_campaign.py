"""Sets kernelc against the oracle, on random kernels."""

from collections import Counter, defaultdict
from pathlib import Path

from .commands import output_of
from .compiler import Verdicts
from .device import Device, run_trials, stand_alone
from .judge import is_binding, miss, needless_stop
from .kernels import Kernel, random_kernel
from .oracle import Oracle, Trial
from .summary import UNSAFE, Finding

BATCH_SIZE = 100


def worst(trials: list[Trial]) -> str:
    """A kernel with faults of other kinds, which are left to checks, counts as clean."""
    faults = {trial.fault for trial in trials if is_binding(trial)}
    return next((fault for fault in (*UNSAFE, "clean") if fault in faults), "stopped")


def judge_unbuilt(kernel: Kernel, seen: str, verdicts: Verdicts) -> Finding:
    if failure := verdicts.failed.get(kernel.name):
        kind = f"compiler-{failure.partition(':')[0]}"
        programs = {"miss": stand_alone(kernel, None, failure)}
        return Finding(kernel.name, seen, "none", kind, failure, programs=programs)
    tag = verdicts.refused[kernel.name]
    comment = f"Refused with {tag}, though the oracle saw no race and no divergence."
    programs = {tag: stand_alone(kernel, None, comment)} if seen == "clean" else {}
    return Finding(kernel.name, seen, tag, programs=programs)


def judge_runs(kernel: Kernel, seen: str, runs: list[tuple[Trial, str]], mode: str) -> Finding:
    stops: Counter[str] = Counter()
    programs: dict[str, str] = {}
    first_miss = explanation = ""
    for trial, outcome in runs:
        kind, reason = miss(trial, outcome), needless_stop(trial, outcome)
        label = "miss" if kind else "stopped" if reason else ""
        if reason and not kind:
            stops[reason] += 1
        if not label or label in programs:
            continue
        expected = f"clean {trial.checksum}" if trial.fault == "clean" else trial.fault
        notes = "".join(f", {note}" for note in sorted(trial.notes))
        comment = f"the oracle saw: {expected}{notes}; the device ({mode}): {outcome}"
        command = "kernelc run --no-gpu" + " --sanitize" * (mode == "sanitize")
        programs[label] = stand_alone(kernel, trial, f"{comment}\nRun this with: {command}")
        if kind:
            first_miss = kind + "-after-overflow" * ("overflow" in trial.notes)
            explanation = comment
    launches = Counter(outcome.partition(" ")[0] for _, outcome in runs)
    return Finding(
        kernel.name, seen, "accepted", first_miss, explanation, stops, launches, programs
    )


class RandomCampaign:
    def __init__(
        self,
        kernelc: Path,
        modes: list[str],
        timeout: int,
        scratch: Path,
        kept: Path,
        *,
        uses_views: bool,
    ) -> None:
        clang = output_of("setup", [kernelc, "flags", "--compiler"]).strip()
        self.oracle = Oracle(clang, scratch, kept / "oracle")
        self.modes, self.uses_views = modes, uses_views
        self.devices = {mode: Device(kernelc, mode, scratch, timeout) for mode in modes}

    @staticmethod
    def batches(first: int, count: int) -> list[range]:
        """They end at multiples of their size, so that a seed's mode does not depend on `first`."""
        end = first + count
        starts = range(first - first % BATCH_SIZE, end, BATCH_SIZE)
        return [range(max(start, first), min(start + BATCH_SIZE, end)) for start in starts]

    def judge(self, seeds: range, folder: Path) -> list[Finding]:
        mode = self.modes[seeds.start // BATCH_SIZE % len(self.modes)]
        kernels = [random_kernel(seed, uses_views=self.uses_views) for seed in seeds]
        trials: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in self.oracle.trials(kernels, folder):
            trials[trial.kernel].append(trial)
        seen = {kernel.name: worst(trials[kernel.name]) for kernel in kernels}
        doubtful = [each.name for each in kernels if each.interacts or seen[each.name] != "clean"]
        verdicts = self.devices[mode].build(kernels, doubtful, folder)
        launched = [trial for name in verdicts.accepted for trial in trials[name]]
        runs: defaultdict[str, list[tuple[Trial, str]]] = defaultdict(list)
        for trial, outcome in zip(launched, run_trials(launched, folder), strict=True):
            runs[trial.kernel].append((trial, outcome))
        return [
            judge_runs(kernel, seen[kernel.name], runs[kernel.name], mode)
            if kernel.name in verdicts.accepted
            else judge_unbuilt(kernel, seen[kernel.name], verdicts)
            for kernel in kernels
        ]
