"""Random programs around products that are large enough for Hopper's warpgroups."""

from math import prod

import pipelines
from expressions import FACTORS
from reference import BF16, F16, F32, I32
from statements import Statements


class Products(Statements):
    depths = (32, 32, 64, 128)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.first = True

    def tile(self, type, shape, budget):
        """The program's first tile comes from a loop of products."""
        if not self.first:
            return super().tile(type, shape, budget)
        self.first = False
        producer = self.rng.choice([self.mma_loop, self.mma_loop, self.chain_loop, self.nested])
        summed = self.rng.choice([F32, F32, F32, I32])
        return self.convert(producer(summed, shape, budget - 1), type)

    def nested(self, type, shape, budget):
        total = self.copy(self.mma_loop(type, shape, 0))
        self.repeat(lambda _: self.assign(total, self.mma_loop(type, shape, budget)), False)
        return total

    def chain_loop(self, _, shape, budget):
        """One product feeds the next, as in attention."""
        half = self.rng.choice([F16, BF16])
        assert (half, half) in FACTORS[F32]
        *batch, rows, columns = shape
        depth, keys = self.rng.choice([16, 32]), self.rng.choice([16, 32])
        fixed = self.tile(half, (*batch, rows, depth), budget // 2)
        total = self.copy(self.tile(F32, shape, 0))

        def body(counter):
            start = self.tile(F32, (*batch, rows, keys), 0)
            right = self.load(half, (*batch, depth, keys), 0, (-1, counter))
            scores = self.product(fixed, right, start)
            weights = self.define(
                half,
                scores.shape,
                f"kc::cast<{half.name}>(kc::min(kc::max({scores}, -3), 3))",
                lambda values: [min(max(x, -3), 3) for x in values[scores.name]],
            )
            if self.chance(0.5):
                self.update(total, 1)
            right = self.load(half, (*batch, keys, columns), 0, (-2, counter))
            self.assign(total, self.product(weights, right, total))

        self.repeat(body, may_break=self.chance(0.1))
        return total


def attempt(rng, scale):
    if rng.random() < 0.8:
        return pipelines.attempt(rng, scale)
    return expression(rng)


def expression(rng):
    batch = rng.choice([(), (), (1,), (2,)])
    shape = (*batch, rng.choice([64, 64, 128, 256]), rng.choice([8, 16, 32, 64]))
    if prod(shape) > 8192:
        return expression(rng)
    grid = [1] * len(shape)
    for axis in rng.choices(range(len(grid)), k=rng.randint(0, 3)):
        grid[axis] += 1
    program = Products(rng, tuple(grid), rng.choice([0, 0, 4, 8, 16]), 8192)
    program.stages = rng.choice([0, 0, 1, 2, 3])
    program.store(*program.output(shape, whole_rows=rng.random() < 0.9), rng.randint(1, 3))
    if program.chance(0.2):
        program.effect(0)
    program.evaluate()
    return program
