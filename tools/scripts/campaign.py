#!/usr/bin/env python3
"""Looks for kernels on which kernelc breaks the promise of docs/safety.md: misses.

The exit status is 1 after a miss, or if the kernels were not a mix of racing and accepted ones.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from campaigns.commands import CampaignError
from campaigns.cuda_campaign import CudaCampaign
from campaigns.device import MODES
from campaigns.expert_campaign import ExpertCampaign
from campaigns.mutant_campaign import MutantCampaign
from campaigns.random_campaign import RandomCampaign
from campaigns.summary import Finding, Summary

ROOT = Path(__file__).resolve().parents[2]
Batch = TypeVar("Batch")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kernels", choices=["random", "views", "expert", "cuda", "mutants"])
    add("--kernelc", type=Path, default=ROOT / "build/bin/kernelc")
    add("--seed", type=int, default=0, help="of the first random kernel")
    add("--count", type=int, default=5000, help="of random kernels")
    add(
        "--mode",
        choices=[*MODES, "alternate"],
        default="alternate",
        help="how random kernels are built: by default settings, with --sanitize, or in turns",
    )
    add("--only", type=re.compile, default="", metavar="REGEX", help="the classics to mutate")
    add("--jobs", type=int, default=1, help="how many batches run at once")
    add("--timeout", type=int, default=20, help="CPU seconds after which the compiler has hung")
    add(
        "--keep", type=Path, metavar="DIR", help="for the findings and the second opinion's results"
    )
    return parser.parse_args()


def run(
    judge: Callable[[Batch, Path], list[Finding]],
    batches: Iterable[Batch],
    summary: Summary,
    jobs: int,
) -> None:
    def judge_in_folder(batch: Batch) -> list[Finding]:
        with tempfile.TemporaryDirectory() as folder:
            return judge(batch, Path(folder))

    with ThreadPoolExecutor(jobs) as pool:
        for findings in pool.map(judge_in_folder, batches):
            for finding in findings:
                summary.add(finding)
            print(summary.progress(), file=sys.stderr, flush=True)


def main() -> int:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        kept = options.keep or scratch
        kept.mkdir(parents=True, exist_ok=True)
        summary = Summary(options.keep or Path(f"{temporary}-misses"), bool(options.keep))
        if options.kernels in ("expert", "cuda"):
            kind = ExpertCampaign if options.kernels == "expert" else CudaCampaign
            run(
                kind(options.kernelc, options.timeout).judge,
                RandomCampaign.batches(options.seed, options.count),
                summary,
                options.jobs,
            )
        elif options.kernels != "mutants":
            modes = list(MODES) if options.mode == "alternate" else [options.mode]
            random = RandomCampaign(
                options.kernelc,
                modes,
                options.timeout,
                scratch,
                kept,
                uses_views=options.kernels == "views",
            )
            run(random.judge, random.batches(options.seed, options.count), summary, options.jobs)
        else:
            mutants = MutantCampaign(options.kernelc, options.timeout, kept)
            run(mutants.judge, mutants.batches(options.only), summary, options.jobs)
    return 0 if summary.report() else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CampaignError as error:
        sys.exit(f"campaign.py: {error}")
