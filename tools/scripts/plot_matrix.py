#!/usr/bin/env python3
"""Draws the output of `tools/dev bench matrix` as an SVG: reads the one, and writes the other."""

import re
import sys
from dataclasses import dataclass, field
from html import escape

ROW, LABELS, SCALE, LEGEND = 22, 350, 0.3, 44
PEER_COLOUR, OWN_COLOUR = "#9aa3ad", "#1f6fd0"


@dataclass
class Problem:
    title: str
    # In TFLOP/s, by contender.
    rates: dict[str, float] = field(default_factory=dict)


def read_problems(lines: list[str]) -> list[Problem]:
    """Leaves out grouped queries, whose bars would repeat the others."""
    problems: list[Problem] = []
    for line in lines:
        if timing := re.match(r" +(\S+) .* ([\d.]+) TFLOP/s", line):
            problems[-1].rates[timing[1]] = float(timing[2])
        else:
            problems.append(Problem(line.strip().replace(" x ", "\N{MULTIPLICATION SIGN}")))
    return [each for each in problems if each.rates and "groups" not in each.title]


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="8" fill="{colour}"/>'


def draw(problems: list[Problem]) -> str:
    width = LABELS + SCALE * max(max(each.rates.values()) for each in problems) + 130
    height = LEGEND + ROW * len(problems) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        bar(LABELS, 16, 16, PEER_COLOUR) + text(LABELS + 20, 24, "the fastest peer"),
        bar(LABELS + 130, 16, 16, OWN_COLOUR) + text(LABELS + 150, 24, "kernelc, in TFLOP/s"),
    ]
    for number, problem in enumerate(problems):
        top = LEGEND + ROW * number
        own = problem.rates["kernelc"]
        peer = max(rate for name, rate in problem.rates.items() if name != "kernelc")
        parts.append(
            text(LABELS - 8, top + 12, problem.title, ' text-anchor="end"')
            + bar(LABELS, top, SCALE * peer, PEER_COLOUR)
            + bar(LABELS, top + 8, SCALE * own, OWN_COLOUR)
            + text(LABELS + SCALE * max(own, peer) + 6, top + 12, f"{own:.0f} against {peer:.0f}")
        )
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(draw(read_problems(sys.stdin.readlines())))
