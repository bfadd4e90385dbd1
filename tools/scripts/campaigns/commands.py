"""Runs commands within limits, and adds up their CPU time."""

import os
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HOST = Path(__file__).resolve().parent / "host"
# Without timestamps, a checkout during a campaign does not outdate the precompiled headers.
PRECOMPILE = ["-Xclang", "-fno-pch-timestamp", "-xc++-header"]
MEMORY_LIMIT = 4 << 30

Command = Sequence[str | Path]
seconds_by_stage: defaultdict[str, float] = defaultdict(float)
lock = threading.Lock()


class CampaignError(Exception):
    """The campaign itself is at fault, or lacks something."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    seconds: float


def execute(stage: str, command: Command, seconds: int = 600, stdin: str = "") -> Result:
    """The limit is on CPU time, so that a busy machine changes no outcome."""
    limited = ["prlimit", f"--cpu={seconds}", f"--data={MEMORY_LIMIT}", "--core=0", *command]
    with (
        tempfile.TemporaryFile("w+") as source,
        tempfile.TemporaryFile("w+", errors="replace") as stdout,
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
    ):
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(limited, stdin=source, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        used = usage.ru_utime + usage.ru_stime
        with lock:
            seconds_by_stage[stage] += used
        stdout.seek(0)
        stderr.seek(0)
        return Result(process.returncode, stdout.read(), stderr.read(), used)


def output_of(stage: str, command: Command) -> str:
    result = execute(stage, command)
    if result.status:
        words = " ".join(map(str, command))
        raise CampaignError(f"status {result.status} from {words}\n{result.stderr[:3000]}")
    return result.stdout
