"""Random control flow and effects, and whole programs made of them."""

import operator
import random
from math import gcd, prod

import reference as ref
from expressions import FACTORS, Expressions, shortened
from program import Scalar, execute, join
from reference import BOOL, F32, F64, I32, I64, U32, U64

ATOMICS = {"add": operator.add, "min": min, "max": max, "or": operator.or_, "xor": operator.xor}


class Statements(Expressions):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.producers += [self.loop, self.branch, self.mma_loop] * 2
        self.leaves += [self.reload] * 2
        self.outputs = []

    def copy(self, tile):
        return self.define(tile.type, tile.shape, tile, lambda values: values[tile.name])

    def condition(self):
        if self.chance(0.3):
            tile = self.rng.choice(self.tiles)
            total = self.fold("reduce", self.reshaped(tile, (prod(tile.shape),)), 0)
            return Scalar(f"({total} > 0).item()", lambda values: values[total.name][0] > 0)
        a, b = self.scalar(), self.scalar()
        return Scalar(
            f"({a} + {b} + n) % 2 == 0",
            lambda values: (a.value(values) + b.value(values) + self.count) % 2 == 0,
        )

    def counting(self):
        """A loop's head, its counter, and a function that lists the counter's values."""
        name, turns = self.name("i"), self.count + self.rng.choice([-1, 0, 1])
        first, step = self.rng.choice([0, 0, 0, 1]), self.rng.choice([1, 1, 1, 2])
        end = first + step * turns - self.rng.randrange(step)
        limit = end if self.chance(0.2) else f"n + {end - self.count}"
        # Some runs take longer than others, as under a causal mask.
        axis, slope = self.rng.randrange(len(self.grid)), int(self.chance(0.2))
        if slope:
            limit = f"{limit} + kc::tile_idx({axis})"
        rising = f"{first}; {name} < {limit}; {name} += {step}"
        inclusive = f"{first}; {name} <= {limit} - 1; {name} += {step}"
        falling = f"{limit} - 1; {name} >= {first}; {name} -= {step}"
        form = self.rng.choice([rising, rising, rising, inclusive, inclusive, falling])

        def taken(values):
            own = range(first, end + slope * values["place"][axis])
            return own[:: -step if form is falling else step]

        head = f"for ({self.rng.choice(['int', 'kc::Index'])} {name} = {form})"
        bound = max(end + slope * (self.grid[axis] - 1), 1)
        return head, Scalar(name, lambda values: values[name], bound), taken

    def repeat(self, body, may_break=False):
        """Calls `body(counter)` to fill a loop."""
        head, counter, taken = self.counting()
        with self.block(head, counter) as steps:
            body(counter)
            stop = self.condition() if may_break else None
            if stop:
                self.emit(f"if ({stop}) break;")

        def run(values):
            for turn in taken(values):
                values[counter.text] = turn
                execute(steps, values)
                if stop and stop.value(values):
                    break

        self.steps.append(run)

    def update(self, carried, budget):
        fresh = self.operate(carried, self.tile(carried.type, carried.shape, budget), carried.shape)
        if self.chance(0.2):
            self.effect(0)
        self.assign(carried, fresh)

    def loop(self, type, shape, budget):
        carried = self.copy(self.tile(type, shape, budget // 3))
        other = self.copy(self.tile(type, shape, 0)) if self.chance(0.3) else None

        def body(_):
            before = self.copy(carried) if other else None
            self.update(carried, budget - budget // 3)
            if other:
                self.assign(carried, self.operate(carried, other, shape))
                self.assign(other, before)

        self.repeat(body, may_break=self.chance(0.3))
        return carried

    def branch(self, type, shape, budget):
        carried = self.copy(self.tile(type, shape, budget // 3))
        condition, otherwise = self.condition(), []
        with self.block(f"if ({condition})") as then:
            self.update(carried, budget // 2)
        if self.chance(0.5):
            with self.block("else") as otherwise:
                self.assign(carried, self.tile(type, shape, budget // 3))
        self.steps.append(lambda v: execute(then if condition.value(v) else otherwise, v))
        return carried

    def mma_loop(self, type, shape, budget):
        if len(shape) < 2:
            return None
        summed = type if type in FACTORS else F32 if type.digits else I32
        total = self.copy(self.tile(summed, shape, budget // 3))

        def body(counter):
            def factor(type, shape, inner):
                if self.chance(0.2):
                    return self.tile(type, shape, budget // 2)
                if self.chance(0.7):
                    return self.load(type, shape, 0, (inner, counter))
                order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
                swapped = tuple(shape[axis] for axis in order)
                return self.permuted(self.load(type, swapped, 0, (-3 - inner, counter)), order)

            self.assign(total, self.multiply(total, factor))
            if self.chance(0.2):
                self.update(total, budget // 2)

        self.repeat(body, may_break=self.chance(0.2))
        return self.convert(total, type)

    def output(self, shape, whole_rows=False, type=None):
        """Its pieces have this shape, but for whole axes, which are longer.

        With `whole_rows`, the rows are a multiple of 16 bytes long.
        """
        counts = (*self.grid, 1, 1, 1)[: len(shape)]
        piece = tuple(
            None if count == 1 and self.chance(0.2) else n
            for n, count in zip(shape, counts, strict=True)
        )
        extents = [
            count * n - self.rng.choice([0, self.rng.randint(0, n // 2)])
            if width
            else self.rng.randint(n, 3 * n)
            for n, count, width in zip(shape, counts, piece, strict=True)
        ]
        type = type or self.any_type()
        if whole_rows:
            extents[-1] += -extents[-1] % gcd(16 // type.bytes, shape[-1])
        self.outputs.append((self.tensor("TileOut", type, extents, piece), shape))
        return self.outputs[-1]

    def places(self, out, shape, position, values):
        origin = [i * (width or 0) for i, width in zip(values["place"], out.piece, strict=False)]
        indices = [i.value(values) for i in position] or [0] * len(shape)
        if min(indices) < 0:
            return [-1] * prod(shape)
        start = [first + i * n for first, i, n in zip(origin, indices, shape, strict=True)]
        ends = [first + (width or 1 << 30) for first, width in zip(origin, out.piece, strict=True)]
        return ref.window(out.extents, start, shape, ends)

    def store(self, out, shape, budget, position=None):
        if position is None:
            position = [Scalar("0", lambda _: 0) if width else self.scalar() for width in out.piece]
        self.write(out, self.tile(out.type, shape, budget), position)

    def write(self, out, tile, position):
        shape = tile.shape

        def run(values):
            for place, value in zip(
                self.places(out, shape, position, values), values[tile.name], strict=True
            ):
                if place >= 0:
                    out.data[place] = value

        # Both spellings: an index for each axis, or for each whole axis.
        axes = list(zip(position, out.piece, strict=True))
        written = position
        if all(
            width is None or (i.text, width) == ("0", n)
            for (i, width), n in zip(axes, shape, strict=True)
        ):
            written = [i for i, width in axes if width is None]
        self.emit(f"{out}.store({join([tile, *written])});", run)

    def reload(self, type, shape, _):
        """Reads back a tile of an output."""
        outputs = [out for out, _ in self.outputs if len(out.piece) == len(shape)]
        if not outputs:
            return None
        out = self.rng.choice(outputs)
        position = [self.scalar() if self.chance(0.2) else Scalar("0", lambda _: 0) for _ in shape]
        text = f"{out}.load<{join(shape)}>({join(position)})"
        tile = self.define(
            out.type,
            shape,
            text,
            lambda v: ref.pick(out.data, self.places(out, shape, position, v)),
        )
        return self.convert(tile, type)

    def scatter(self, shape, budget):
        """Each run has its own row, and shuffles it, so that no two stores collide."""
        size = prod(shape)
        factor = self.rng.choice([n for n in range(1, 64) if gcd(n, size) == 1])
        target = self.tensor("ScatterSlice", self.any_type(), [prod(self.grid), size - size // 8])
        tile = self.tile(target.type, shape, budget)
        steps = ref.strides(self.grid)
        row = " + ".join(f"kc::tile_idx({axis}) * {step}" for axis, step in enumerate(steps))
        columns = f"kc::reshape<{join(shape)}>(kc::iota<0, {size}>() * {factor} % {size})"

        def run(values):
            first = sum(map(operator.mul, values["place"], steps)) * target.extents[1]
            for number, value in enumerate(values[tile.name]):
                if number * factor % size < target.extents[1]:
                    target.data[first + number * factor % size] = value

        self.emit(f"kc::scatter({target}, {tile}, {row}, {columns});", run)

    def atomic(self, shape, budget):
        type = self.rng.choice([I32, U32, I64, U64, F32, F64])
        name = "add" if type.digits else self.rng.choice(list(ATOMICS))
        target = self.tensor("AtomicSlice", type, [6])
        tile, indices = self.tiles_of(budget, (type, self.narrowed(shape)), (I32, shape))

        def run(values):
            updates = ref.broadcast(values[tile.name], tile.shape, shape)
            type.check_sum(256 * sum(map(abs, updates)))
            for index, value in zip(values[indices.name], updates, strict=True):
                if 0 <= index < 6:
                    target.data[index] = type.convert([ATOMICS[name](target.data[index], value)])[0]

        self.emit(f"kc::atomic_{name}({target}, {tile}, {indices});", run)

    def effect(self, budget):
        shape = self.rng.choice(self.tiles).shape
        kind = self.rng.choice(["scatter", "atomic", "part", "output"])
        if kind == "scatter":
            self.scatter(shape, budget)
        elif kind == "atomic":
            self.atomic(shape, budget)
        elif kind == "output" and len(shape) >= len(self.grid):
            self.store(*self.output(shape), budget)
        else:
            out, whole = self.rng.choice(self.outputs)
            part = tuple(max(n >> self.rng.randint(0, 1), 1) for n in whole)
            self.store(out, part, budget, [self.scalar() for _ in part])


def attempt(rng, scale):
    warps = rng.choice([0, 0, 1, 2, 2, 4, 4, 8])
    largest = scale * min(128 * (warps or 1), 512)
    shape = Expressions(rng, (), 0, 0).any_shape(largest >> rng.choice([0, 0, 1, 1, 2, 3, 4, 6]))
    shape = shortened(rng, shape)
    grid = [1] * rng.randint(1, len(shape))
    for axis in rng.choices(range(len(grid)), k=rng.randint(0, 2)):
        grid[axis] += 1
    program = Statements(rng, tuple(grid), warps, largest)
    program.store(*program.output(shape), rng.randint(1, 4))
    if program.chance(0.35):
        program.effect(rng.randint(0, 1))
    program.evaluate()
    return program


def generate(seed, scale, attempt=attempt):
    """The first of the seed's programs whose results are specified and not all alike."""
    rng = random.Random(seed)
    while True:
        try:
            program = attempt(rng, scale)
        except ref.Unspecified:
            continue
        out = next(tensor for tensor in program.tensors if tensor.kind != "Slice")
        written = {new for old, new in zip(out.initial, out.data, strict=True) if new != old}
        if len(written) > (0 if out.type is BOOL or len(out.data) < 4 else 1):
            return program
