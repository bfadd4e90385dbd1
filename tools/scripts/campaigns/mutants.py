"""Breaks a classic kernel in small ways: a barrier removed, or an index or a bound changed."""

import re
from collections.abc import Iterator

BARRIER = re.compile(
    r"kc::(?:sync_threads|warp::sync|sync_grid|commit_copies|wait_copies<.*>)\(\);"
)
WRITABLE = re.compile(r"kc::(?:Shared|DynamicShared|DisjointSlice)<[^>]*> (\w+)")
# Comparisons with the thread's position, and the strides of loops.
BOUND = re.compile(r"\bt(?:\.[xy])?(?: % \d+)? (<|==|>=) ")
LOOSER = {"<": "<=", "==": "<= 1 +", ">=": "+ 1 >="}
STRIDE = re.compile(r"for \(.*; \w+ \+= [^;]*(\)) ?\{?$", re.MULTILINE)
CHANGES = ["({}) / 2", "({}) ^ 1", "std::max<Index>(({}) - 1, 0)"]


def arguments(text: str, start: int) -> Iterator[tuple[int, int]]:
    """The span of each argument in the brackets that open at `start`."""
    depth, begin = 0, start + 1
    for at in range(start, len(text)):
        depth += (text[at] in "([{") - (text[at] in ")]}")
        if depth == 0 or (depth == 1 and text[at] == ","):
            yield begin, at
            begin = at + 1
        if depth == 0:
            return


def indices(kernel: str) -> Iterator[tuple[int, int]]:
    for array in WRITABLE.findall(kernel):
        for use in re.finditer(rf"(?<![\w.]){array}[\[(]", kernel):
            yield from arguments(kernel, use.end() - 1)
        for use in re.finditer(rf"kc::store_vec(\(){array},", kernel):
            yield from list(arguments(kernel, use.start(1)))[2:]


def mutate(kernel: str) -> Iterator[str]:
    def replaced(span: tuple[int, int], text: str) -> str:
        return kernel[: span[0]] + text + kernel[span[1] :]

    for barrier in BARRIER.finditer(kernel):
        yield replaced(barrier.span(), ";")
    for begin, end in indices(kernel):
        for change in CHANGES:
            yield replaced((begin, end), change.format(kernel[begin:end].strip()))
    for bound in BOUND.finditer(kernel):
        yield replaced(bound.span(1), LOOSER[bound[1]])
    for stride in STRIDE.finditer(kernel):
        yield replaced(stride.span(1), " - 1)")
