"""A tile kernel under construction: its text, and beside each line a step that evaluates it."""

import itertools
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

from reference import BOOL, Type, Unspecified


def join(items):
    return ", ".join(map(str, items))


@dataclass
class Tile:
    name: str
    type: Type
    shape: tuple

    def __str__(self):
        return self.name


@dataclass
class Scalar:
    text: str
    value: Callable
    # Where it places a tile, its values lie in range(bound).
    bound: int = 1

    def __str__(self):
        return self.text


@dataclass
class Tensor:
    name: str
    kind: str
    type: Type
    extents: tuple
    initial: list
    # An output's; None stands for kc::whole.
    piece: tuple = ()
    data: list = field(default_factory=list)
    # The output for which this input is another name.
    original: "Tensor | None" = None

    def __str__(self):
        return self.name

    def widths(self):
        return join(width or "kc::whole" for width in self.piece)

    def parameter(self):
        return f"kc::{self.kind}<{self.type.name}, {self.widths() or len(self.extents)}> {self}"

    def argument(self):
        view = f"{self.original or self}.view"
        return view + (f".partition<{self.widths()}>()" if self.piece else "")

    def operand(self):
        parts = [self.extents, self.initial, [] if self.kind == "Slice" else self.data]
        texts = join('"' + " ".join(map(str, part)) + '"' for part in parts)
        declared = f"test::Operand<{self.type.name}, {len(self.extents)}> {self}"
        return f'{declared}(trial, "{self}", {texts});'


def execute(steps, values):
    for step in steps:
        step(values)


class Program:
    def __init__(self, rng, grid, warps):
        self.rng, self.grid, self.warps = rng, grid, warps
        self.stages = 0
        # The kernel's last argument, `n`.
        self.count = rng.randint(1, 4)
        self.tensors, self.lines, self.steps = [], [], []
        # What is in scope.
        self.tiles, self.counters = [], []
        self.depth = 1
        self.numbers = itertools.count()

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def tensor(self, kind, type, extents, piece=()):
        small = range(2) if type is BOOL else range(max(type.low, -7), 8)
        data = self.rng.choices(small, k=prod(extents))
        if type is not BOOL and not type.digits and self.rng.random() < 0.3:
            data = [self.rng.randint(type.low, type.high) for _ in data]
        tensor = Tensor(self.name(kind[0].lower()), kind, type, tuple(extents), data, piece)
        self.tensors.append(tensor)
        return tensor

    def emit(self, text, step=None):
        self.lines.append("  " * self.depth + text)
        if step:
            self.steps.append(step)

    def define(self, type, shape, text, compute):
        if any(n & (n - 1) and n % 8 for n in shape):
            raise Unspecified
        tile = Tile(self.name("v"), type, tuple(shape))
        self.emit(
            f"kc::Tile<{type.name}, {join(shape)}> {tile} = {text};",
            lambda values: values.update({tile.name: compute(values)}),
        )
        self.tiles.append(tile)
        return tile

    def assign(self, to, source):
        self.emit(f"{to} = {source};", lambda values: values.update({to.name: values[source.name]}))

    @contextmanager
    def block(self, head, counter=None):
        """Yields the list that collects the block's steps."""
        self.emit(head + " {")
        outer = self.steps, self.tiles, self.counters
        self.steps, self.tiles = [], list(self.tiles)
        self.counters = [*self.counters, counter] if counter else self.counters
        self.depth += 1
        yield self.steps
        self.depth -= 1
        self.steps, self.tiles, self.counters = outer
        self.emit("}")

    def evaluate(self):
        for tensor in self.tensors:
            tensor.data = list(tensor.initial)
        for place in itertools.product(*map(range, self.grid)):
            execute(self.steps, {"place": (*place, 0, 0, 0)})

    def kernel(self, name):
        hints = f", kc::warps({self.warps})" if self.warps else ""
        hints += f", kc::stages({self.stages})" if self.stages else ""
        hints += ["", "", ", kc::split", ", kc::split(3)"][len(self.lines) % 4]
        parameters = join([*(tensor.parameter() for tensor in self.tensors), "int n"])
        return "\n".join(
            [f"[[kc::tile_kernel{hints}]] void {name}({parameters}) {{", *self.lines, "}"]
        )

    def host(self, name):
        arguments = [*(tensor.argument() for tensor in self.tensors), self.count]
        if not any(tensor.piece for tensor in self.tensors):
            arguments.insert(0, f"kc::Grid{{{join(self.grid)}}}")
        lines = [
            *(tensor.operand() for tensor in self.tensors if not tensor.original),
            f"trial.stream.launch<{name}>({join(arguments)});",
            *(f"{tensor}.check();" for tensor in self.tensors if tensor.kind != "Slice"),
        ]
        return "\n  ".join([f"static void run_{name}(test::Trial &trial) {{", *lines]) + "\n}"
