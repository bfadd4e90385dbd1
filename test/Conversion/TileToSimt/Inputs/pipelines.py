"""Random kernels in the shape of real ones: loops of several products, and their epilogues."""

import operator
from functools import partial
from math import prod

from expressions import changed, shortened
from program import Scalar, execute, join
from reference import BF16, E4M3, E5M2, F16, F32, I8, I32, U8
from transfers import ZERO, Transfers

SIMPLE = [("{} + {}", operator.add), ("{} - {}", operator.sub), ("{} * {}", operator.mul)]


class Pipelines(Transfers):
    def __init__(self, rng, grid, warps, shape):
        super().__init__(rng, grid, warps, prod(shape))
        self.shape = shape
        self.stages = rng.choice([0, 0, 0, 0, 1, 2, 3, 4])
        # The long loops go round the deepest channels.
        self.count = rng.choice([1, 1, 2, 2, 3, 3, 4, 5, 9])
        self.factors = rng.choice([F16] * 4 + [BF16] * 4 + [E4M3, E5M2, I8, U8, F32])
        self.summed = F32 if self.factors.digits else I32
        # Few, so that products often can share an operand.
        self.inner = [rng.choice([32, 64, 64, 128, 128]) // self.factors.bytes for _ in range(2)]
        self.inner = shortened(rng, self.inner)
        self.operands, self.products_left = [], 0
        # Multiplications in one run, at most.
        self.work = 0
        self.statistic = self.group = None

    def zeros(self, shape):
        text = f"kc::Tile<{self.summed.name}, {join(shape)}>()"
        return self.define(self.summed, shape, text, lambda _: [0] * prod(shape))

    def combined(self, a, b, choices=SIMPLE):
        return self.elementwise(a.type, a.shape, *self.rng.choice(choices), a, b)

    def with_side(self, tile, places, choices=SIMPLE):
        """Combines it with a row, a column or a scalar."""
        axis = self.rng.randrange(2)
        if self.chance(0.75):
            stored = self.rng.choice([tile.type, BF16 if tile.type.digits else I8])
            side = self.line(stored, tile.shape, axis, places[axis])
            return self.combined(tile, self.convert(side, tile.type), choices)
        place = self.rng.choice([places[axis], *self.counters])
        scalar = self.entry(self.tensor("Slice", tile.type, [place.bound]), place)
        text = f"kc::Tile<{tile.type.name}, 1, 1>({scalar})"
        side = self.define(tile.type, (1, 1), text, lambda values: [scalar.value(values)])
        return self.combined(tile, side, choices)

    def computed(self, shape, places):
        """An operand that is no plain load, such as quantised weights."""
        type = self.factors
        wide = type if type.bytes > 1 and self.chance(0.6) else self.summed
        stored = self.rng.choice([I8, I8, type, type, E4M3, F32])
        tile = self.matrix(stored, shape, places)
        if stored is I8 and (type.bytes == 1 or self.chance(0.7)):
            tile = self.elementwise(I8, shape, "({} & 15) - 8", lambda x: (x & 15) - 8, tile)
        if stored is type or self.chance(0.5):
            tile = self.convert(tile, wide)
            if self.chance(0.7):
                tile = self.with_side(tile, places)
            else:
                tile = self.combined(tile, self.convert(self.matrix(type, shape, places), wide))
        return self.clamped(tile, type) if type.bytes == 1 else self.convert(tile, type)

    def scores(self, shape, places):
        """An operand that comes from other products, as in attention."""
        tile = self.add_product(self.zeros(shape), places)
        if self.products_left > 0 and self.chance(0.3):
            if self.chance(0.5):
                tile = self.add_product(tile, places)
            else:
                tile = self.combined(tile, self.add_product(self.zeros(shape), places), SIMPLE[:2])
        if self.chance(0.3):
            tile = self.with_side(tile, places)
        if self.chance(0.2):
            rows, columns = (self.counted(shape, axis, places[axis]) for axis in range(2))
            mask = "kc::select({} >= {}, {}, 1)", lambda i, j, x: x if i >= j else 1
            tile = self.elementwise(tile.type, shape, *mask, rows, columns, tile)
        if self.statistic and self.statistic.shape == (shape[0], 1) and self.chance(0.5):
            tile = self.combined(tile, self.statistic, SIMPLE[:2])
        if self.chance(0.3):
            tile = self.combined(tile, self.fold("reduce", tile, self.rng.randrange(2)), SIMPLE[:2])
        if self.factors in (F16, BF16) and self.chance(0.3):
            return self.convert(tile, self.factors)
        return self.clamped(tile, self.factors, 7)

    def operand(self, shape, places):
        known = [t for t in self.operands if t in self.tiles and t.shape in (shape, shape[::-1])]
        if known and self.chance(0.5):
            tile = self.rng.choice(known)
            as_it_is = tile.shape == shape and (shape[0] != shape[1] or self.chance(0.7))
            return tile if as_it_is else self.permuted(tile, (1, 0))
        if self.products_left > 0 and self.chance(0.35):
            if self.chance(0.25):
                tile = self.permuted(self.scores(shape[::-1], places[::-1]), (1, 0))
            else:
                tile = self.scores(shape, places)
        elif self.chance(0.2):
            tile = self.computed(shape, places)
        else:
            tile = self.matrix(self.factors, shape, places)
        self.operands.append(tile)
        return tile

    def add_product(self, total, places):
        self.products_left -= 1
        (rows, columns), depth = total.shape, self.rng.choice(self.inner)
        step = self.counters[-1] if self.counters else ZERO
        self.work += prod(loop.bound for loop in self.counters) * rows * columns * depth
        inner = ZERO if step in places else step
        a = self.operand((rows, depth), (places[0], inner))
        column = self.group if self.group and self.chance(0.6) else places[1]
        b = self.operand((depth, columns), (inner, column))
        return self.product(a, b, total, in_tf32=self.factors is F32)

    def accumulate(self, total):
        if self.chance(0.25):
            part = self.add_product(self.zeros(total.shape), self.piece)
            part = self.with_side(part, self.piece, SIMPLE[2:])
            self.assign(total, self.combined(total, part, SIMPLE[:1]))
            return
        start = total
        if self.chance(0.2):
            # As softmax rescales it, but by signs, which keep it small.
            rows = [total.shape[0]]
            recent = [t for t in self.tiles if t.type is total.type and [*t.shape[:-1]] == rows]
            peak = self.fold("reduce", self.clamped(self.rng.choice(recent), total.type, 50), 1)
            rescale = "{} * kc::select({} > 9, 1, -1)", lambda x, y: x if y > 9 else -x
            start = self.elementwise(total.type, total.shape, *rescale, total, peak)
        self.assign(total, self.add_product(start, self.piece))

    def export(self, counter):
        """A product that leaves in each iteration, as the queries' gradient does."""
        shape = self.rng.choice([self.shape[0], *self.inner]), self.shape[1]
        self.send(self.add_product(self.zeros(shape), (counter, self.piece[1])), counter)

    def send(self, tile, counter):
        row, column = self.piece
        if len(self.counters) > 1 or self.chance(0.7):
            self.add_matrix(tile, (counter, column))
            return
        own = Scalar(
            f"({counter} * {row.bound} + {row})",
            lambda values: counter.value(values) * row.bound + row.value(values),
            counter.bound * row.bound,
        )
        self.scatter_matrix(tile, (own, column))

    def sometimes(self, action):
        condition = self.condition()
        with self.block(f"if ({condition})") as steps:
            action()
        self.steps.append(lambda values: execute(steps if condition.value(values) else [], values))

    def tally(self, statistic):
        """Adds a reduction of any of the iteration's tiles, as softmax does to its denominator."""
        axis = statistic.shape.index(1)
        tiles = [t for t in self.tiles if len(t.shape) == 2 and t.type.bytes < 8]
        tile = self.rng.choice([t for t in tiles if changed(t.shape, axis, 1) == statistic.shape])
        small = self.clamped(self.convert(tile, self.summed), self.summed, 99)
        reduced = self.fold("reduce", small, axis)
        self.assign(statistic, self.combined(statistic, reduced, SIMPLE[:2]))

    def product_loop(self, totals):
        def body(counter):
            if cursor:
                self.cursors[counter.text, cursor.shape] = cursor
            self.products_left = self.rng.choice([1, 2, 2, 3, 3, 4, 5])
            pending = list(totals)
            while pending or self.products_left > 0:
                total = pending.pop() if pending else self.rng.choice(totals)
                if self.chance(0.05):
                    self.sometimes(lambda total=total: self.accumulate(total))
                else:
                    self.accumulate(total)
                if self.products_left > 0 and self.chance(0.2):
                    self.export(counter)
                if self.statistic and self.chance(0.6):
                    self.tally(self.statistic)
            if self.chance(0.07):
                self.store_matrix(totals[0])
            if cursor:
                advance = f"{{}} + {depth}", lambda i: i + depth
                self.assign(cursor, self.elementwise(I32, cursor.shape, *advance, cursor))
            if ahead:
                places = [counter if place is ZERO else place for place in kept[1]]
                make = self.scores if self.chance(0.4) else partial(self.matrix, self.factors)
                self.assign(ahead, make(ahead.shape, places))

        self.products_left = 0
        depth, (rows, columns), (row, column) = self.inner[0], self.shape, self.piece
        left, right = ((rows, depth), (row, ZERO)), ((depth, columns), (ZERO, column))
        for _ in range(self.rng.choice([0, 0, 1, 2])):
            # The loop may keep using these, as attention does its queries.
            self.operand(*self.rng.choice([left, left, right]))
        # An operand that each iteration makes for the next.
        kept = self.rng.choice([left, right])
        ahead = self.copy(self.operand(*kept)) if self.chance(0.12) else None
        self.operands += [ahead] * 3 * bool(ahead)
        cursor = self.counted((1, depth), 1, ZERO) if self.chance(0.2) else None
        self.repeat(body, may_break=self.chance(0.05))

    def finish(self, tile):
        if self.chance(0.25):
            tile = self.with_side(tile, self.piece)
        if self.chance(0.25):
            stored = self.rng.choice([tile.type, BF16, F16])
            residual = self.convert(self.matrix(stored, tile.shape, self.piece), tile.type)
            tile = self.combined(tile, residual, SIMPLE[:2])
        if self.chance(0.1):
            tile = self.permuted(tile, (1, 0))
        if tile.shape[1] >= 16 and self.chance(0.07):
            half = changed(tile.shape, 1, tile.shape[1] // 2)
            tile = self.combined(self.part(tile, half), self.part(tile, half), SIMPLE[:1])
        kind = self.rng.random()
        if kind < 0.6:
            self.store_matrix(tile)
        elif kind < 0.8:
            self.scatter_matrix(tile, self.piece)
        else:
            self.add_matrix(tile, [self.rng.choice([place, place, ZERO]) for place in self.piece])

    def with_products(self):
        if self.chance(0.2):
            self.group = self.search(self.rng.choice(self.piece))
        shapes = [self.shape] * self.rng.choice([1, 1, 1, 2, 2, 3])
        if len(shapes) > 1 and self.chance(0.4):
            shapes[-1] = self.shape[0], self.rng.choice(self.inner)
        totals = [
            self.zeros(shape) if self.chance(0.85) else self.box(self.summed, shape, self.piece)
            for shape in shapes
        ]
        if self.chance(0.25):
            self.statistic = self.zeros(changed(self.shape, self.rng.choice([0, 1, 1]), 1))
        if self.chance(0.1):
            self.repeat(lambda _: self.product_loop(totals))
        else:
            self.product_loop(totals)
        if self.chance(0.1):
            self.product_loop(totals[:1])
        if self.chance(0.1):
            self.products_left = 1
            self.accumulate(totals[0])
        if self.statistic:
            totals[0] = self.combined(totals[0], self.statistic, SIMPLE[:2])
        if len(totals) > 1 and shapes[0] == shapes[1] and self.chance(0.5):
            totals[:2] = [self.combined(*totals[:2], SIMPLE[:2])]
        for total in totals:
            self.finish(total)

    def without_products(self):
        """Only such kernels have a form for rows that are not aligned."""

        def rows(place):
            way = self.rng.choice([self.gathered, self.matrix])
            tile = way(self.factors, self.shape, (place, self.piece[1]))
            return self.convert(tile, self.summed)

        if self.chance(0.3):
            self.repeat(lambda counter: self.send(rows(counter), counter))
        self.finish(rows(self.piece[0]))


def attempt(rng, scale):
    has_products = rng.random() < 0.85
    rows = [8, 16, 32, 64, 64, 64, 64, 128, 128, 128, 256] if has_products else [1, 2, 4, 16, 64]
    columns = [8, 16, 32, 64, 64, 128, 256] if has_products else [4, 16, 64, 256, 1024]
    shape = shortened(rng, (rng.choice(rows), rng.choice(columns)))
    if prod(shape) > 8192 * min(scale, 4):
        return attempt(rng, scale)
    grid = rng.choice([(1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (3, 2), (4, 1), (2, 3), (5, 2)])
    if scale > 1 and prod(shape) <= 1024 and rng.random() < 0.3:
        # More pieces than a GPU has persistent blocks.
        grid = rng.choice([(18, 16), (35, 9), (3, 100)])
    program = Pipelines(rng, grid, rng.choice([0] * 8 + [4, 4, 8, 8, 16, 2]), shape)
    if has_products:
        program.with_products()
    else:
        program.without_products()
    # The reference is slow, and a kernel with many tensors gets no form with TMA.
    if program.work * prod(grid) > scale << 24 or len(program.tensors) > 14:
        return attempt(rng, scale)
    program.evaluate()
    return program
