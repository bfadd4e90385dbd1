"""Compares what the device did in a trial with what docs/safety.md promises."""

import re

from .oracle import Trial

STOPPED = ("bounds", "contract")
UNREPORTED = {
    "bounds": "unreported-access",
    "division": "unreported-division",
    "contract": "unreported-requirement",
    "race": "race",
    "divergence": "divergence",
}


def is_binding(trial: Trial) -> bool:
    """Whether the device must take the oracle's course. A race in any order of atomics counts."""
    return "unspecified" not in trial.notes and (
        "order" not in trial.notes or trial.fault == "race"
    )


def miss(trial: Trial, outcome: str) -> str | None:
    """The kind of promise that an accepted kernel broke, if any."""
    kind, _, detail = outcome.partition(" ")
    if "kernelc is at fault" in detail:
        return "false-claim"
    if kind == "error":
        return "divergence" if re.search("waits at|barrier|collective", detail) else "error"
    if kind in ("race", "crash", "strayed"):
        return {"strayed": "stray-write"}.get(kind, kind)
    if kind in STOPPED or not is_binding(trial):
        return None
    if trial.fault == "clean":
        if kind == "hang":
            return "hang"
        return None if outcome == f"clean {trial.checksum}" else "wrong-result"
    # The oracle stopped at the fault, and the device may loop for long before it gets there.
    return None if kind == "hang" else UNREPORTED[trial.fault]


def needless_stop(trial: Trial, outcome: str) -> str | None:
    """Why the device stopped a trial that the oracle ran to its end, if it did."""
    if trial.fault != "clean" or not is_binding(trial) or not outcome.startswith(STOPPED):
        return None
    stop, _, message = outcome.partition(": ")
    cause = re.sub(r"'.*'", "'...'", message.partition(f"'{trial.kernel}': ")[2])
    cause = re.split(", given |, in thread ", cause)[0]
    excuse = "after a signed overflow" if "overflow" in trial.notes else "with no signed overflow"
    return f"{excuse}, {stop}: {re.sub(r'-?[0-9]+', 'N', cause)}"
