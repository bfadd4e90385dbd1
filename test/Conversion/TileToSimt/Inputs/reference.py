"""What the tile operations mean, one element at a time.

A tile is a list of Python integers in row-major order. Floats hold whole numbers too, so that no
order of summation can change a result.
"""

import itertools
import operator
from dataclasses import dataclass
from functools import cache
from math import prod


class Unspecified(Exception):
    """The language allows more than one result, so the program is of no use."""


@dataclass(frozen=True)
class Type:
    name: str
    bytes: int
    low: int
    high: int
    # A float's significant bits.
    digits: int = 0

    def convert(self, values, source=None):
        if self is BOOL:
            return [int(value != 0) for value in values]
        least, most = min(values), max(values)
        if least < self.low or most > self.high:
            if self.digits or (source and source.digits):
                raise Unspecified
            return [(value - self.low) % (1 << 8 * self.bytes) + self.low for value in values]
        if self.digits and max(-least, most) >> self.digits:
            return [round_to(value, self.digits) for value in values]
        return values

    def check_sum(self, magnitude):
        if self.digits and magnitude > LARGEST_REAL:
            raise Unspecified


def integer(bits, signed):
    low = -(1 << bits - 1) if signed else 0
    return Type(f"std::{'' if signed else 'u'}int{bits}_t", bits // 8, low, low + (1 << bits) - 1)


def real(name, size, digits, largest):
    return Type(name, size, -largest, largest, digits)


LARGEST_REAL = 1 << 24
BOOL = Type("bool", 1, 0, 1)
INTEGERS = [integer(bits, signed) for signed in (True, False) for bits in (8, 16, 32, 64)]
I8, I16, I32, I64, U8, U16, U32, U64 = INTEGERS
E4M3, E5M2 = real("kc::f8e4m3", 1, 4, 448), real("kc::f8e5m2", 1, 3, 57344)
F16, BF16 = real("kc::f16", 2, 11, 65504), real("kc::bf16", 2, 8, LARGEST_REAL)
F32, F64 = real("float", 4, 24, LARGEST_REAL), real("double", 8, 53, LARGEST_REAL)
TYPES = [BOOL, *INTEGERS, E4M3, E5M2, F16, BF16, F32, F64]


def round_to(value, digits):
    unit = 1 << max(abs(value).bit_length() - digits, 0)
    return round(value / unit) * unit


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def strides(shape):
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def offsets(axes):
    """Every sum of one offset from each axis, in row-major order."""
    sums = [0]
    for axis in axes:
        sums = [before + own for before in sums for own in axis]
    return sums


def restride(tile, shape, steps):
    axes = ([i * step for i in range(extent)] for extent, step in zip(shape, steps, strict=True))
    return [tile[offset] for offset in offsets(axes)]


def broadcast(tile, shape, to):
    if len(tile) == prod(to):
        return tile
    shape = (1,) * (len(to) - len(shape)) + shape
    return restride(tile, to, [s * (n > 1) for n, s in zip(shape, strides(shape), strict=True)])


def permute(tile, shape, order):
    return restride(tile, [shape[a] for a in order], [strides(shape)[a] for a in order])


def window(extents, start, shape, ends=None):
    """Where each element of a tile lies in a tensor; negative if it is outside."""
    return offsets(
        [i * step if 0 <= i < min(end, extent) else -(1 << 40) for i in range(first, first + count)]
        for first, count, extent, end, step in zip(
            start, shape, extents, ends or extents, strides(extents), strict=True
        )
    )


def pick(data, places, pad=0):
    return [data[place] if place >= 0 else pad for place in places]


@cache
def lines(shape, axis):
    """The slices that run along an axis, in the order of a reduction's result."""
    step = strides(shape)[axis]
    span = shape[axis] * step
    starts = offsets([range(0, prod(shape), span), range(step)])
    return [slice(start, start + span, step) for start in starts]


def scan(tile, shape, axis, combine):
    result = list(tile)
    for line in lines(shape, axis):
        result[line] = itertools.accumulate(tile[line], combine)
    return result


def concat(first, second, shape, axis):
    span = prod(shape[axis:])
    return [
        x for i in range(0, len(first), span) for x in first[i : i + span] + second[i : i + span]
    ]


def mma(a, b, total, shape, depth):
    """The operands have been broadcast to the batch axes of `shape`."""
    rows, columns = shape[-2:]
    right = [b[line] for line in lines((*shape[:-2], depth, columns), len(shape) - 2)]
    products = (
        sum(map(operator.mul, a[row * depth : (row + 1) * depth], column))
        for row in range(len(a) // depth)
        for column in right[row // rows * columns : (row // rows + 1) * columns]
    )
    return list(map(int.__add__, total, products))
