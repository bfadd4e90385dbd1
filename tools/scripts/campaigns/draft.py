"""A random kernel while it is written: its lines so far, and what the next statement must know."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .expressions import Dice, Expressions, Value

BLOCKS = [(32,), (32,), (64,), (64,), (64,), (128,), (48,), (8,), (8, 8), (16, 4), (8, 4, 2)]


@dataclass(frozen=True)
class Use:
    """An access since the last barrier."""

    array: str
    index: str
    kind: str

    def may_race_with(self, other: "Use") -> bool:
        if self.array != other.array or (self.kind == other.kind and self.kind != "write"):
            return False
        return self.index != other.index


class Draft:
    """Most steps keep a kernel safe, and a few slip. It tracks who touches what only well enough to
    place barriers plausibly: whether a kernel is safe is for the oracle to say."""

    def __init__(self, seed: int) -> None:
        self.dice = Dice(seed)
        self.expressions = Expressions(self.dice)
        self.block = self.dice.choice(BLOCKS)
        self.threads = math.prod(self.block)
        self.whole_warps = self.threads % 32 == 0
        self.slip_rate = self.dice.pick(0, 0, 0.05, 0.1, 0.2)
        self.requirements: list[str] = []
        self.lines: list[str] = []
        self.uses: list[Use] = []
        # Variables in scope that statements may assign.
        self.assignable: list[Value] = []
        # Whether only some threads get here.
        self.divergent = False
        self.depth = 0
        self.names = 0

    def slips(self) -> bool:
        return self.dice.chance(self.slip_rate)

    def emit(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    def require(self, condition: str) -> None:
        if condition not in self.requirements:
            self.requirements.append(condition)

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    @contextmanager
    def scope(self, header: str, footer: str = "") -> Iterator[None]:
        variables, assignable = len(self.expressions.variables), len(self.assignable)
        self.emit(f"{header} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self.emit(f"}}{footer}")
        del self.expressions.variables[variables:], self.assignable[assignable:]

    def barrier(self) -> None:
        self.uses.clear()
        if not self.slips():
            self.emit("kc::sync_threads();")
        elif self.whole_warps and self.dice.chance(0.6):
            self.emit(
                self.dice.pick("kc::warp::sync();", "acc += kc::warp::Group<32>::any(t > 2);")
            )
        elif self.dice.chance(0.5):
            self.emit(f"if {self.expressions.condition(0)} kc::sync_threads();")

    def settle(self) -> None:
        if self.uses and not self.divergent:
            self.barrier()
