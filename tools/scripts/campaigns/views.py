"""Restates a kernel's accesses with views, iterators and pointers."""

import random
import re

from .mutants import arguments

ACCESS = re.compile(r"(?<![\w.])(?:(in|out|s)\[|(plane|table|s2)\()")


def restate_element(dice: random.Random, array: str, index: str) -> str:
    at, before, after = f"i64({index})", dice.choice([0, 0, 0, 1]), dice.choice([1, 1, 1, 2, 0])
    return dice.choice(
        [
            f"{array}.sub({at} - {before}, {at} + {after})[{before}]",
            f"{array}.sub({before}, {array}.size())[{at} - {before}]",
            f"{array}.sub({at} / 4 * 4, {array}.size()).sub({at} % 4, {at} % 4 + {after})[0]",
            f"(*({array}.begin() + {at}))",
            f"{array}.end()[{at} - {array}.size()]",
            f"walk({array}, 0, {at})",
            f"walk({array}, {at} / 2, {at} - {at} / 2)",
        ]
    )


def with_views(line: str, dice: random.Random) -> str:
    """From the right, so that an access is restated before the one whose index it is in."""
    for access in reversed(list(ACCESS.finditer(line))):
        spans = list(arguments(line, access.end() - 1))
        indices = [line[begin:end] for begin, end in spans]
        # A collective in an index must not be repeated.
        if dice.random() < 0.3 or len(indices) != (1 if access[1] else 2) or "kc::" in indices[0]:
            continue
        if access[1]:
            restated = restate_element(dice, access[1], indices[0])
        else:
            row = f"{access[2]}.row({indices[0]})"
            restated = dice.choice([f"{row}[{indices[1]}]", f"{row}.begin()[i64({indices[1]})]"])
        line = line[: access.start()] + restated + line[spans[-1][1] + 1 :]
    return line
