"""Random ways to make a tile of a given type and shape."""

import operator
from math import prod

import reference as ref
from program import Program, Scalar, join
from reference import BF16, BOOL, E4M3, E5M2, F16, F32, F64, I8, I16, I32, I64, U8

ARITHMETIC = {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "kc::max({}, {})": max,
    "kc::min({}, {})": min,
}
BITWISE = {"{} & {}": operator.and_, "{} | {}": operator.or_, "{} ^ {}": operator.xor}
DIVISION = {"{} / {}": ref.quotient, "{} % {}": lambda a, b: b and a - ref.quotient(a, b) * b}
PREDICATES = {
    "{} < {}": operator.lt,
    "{} >= {}": operator.ge,
    "{} != {}": operator.ne,
    "{} && {}": lambda a, b: a != 0 and b != 0,
}
FOLDS = {"sum": operator.add, "max": max, "min": min}
# For each type of sum, the types of the factors.
FACTORS = {
    F32: [(F16, F16), (F16, F16), (BF16, BF16), (F32, F32), (F32, F32), (E4M3, E5M2), (F16, BF16)],
    I32: [(I8, I8), (U8, I8), (I8, U8), (U8, U8), (I32, I16)],
    F16: [(F16, F16)],
    BF16: [(BF16, BF16)],
    F64: [(F64, F64)],
    I64: [(I64, I32)],
    I16: [(I8, I8)],
}


def changed(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


def shortened(rng, shape):
    """Now and then, some extents become other multiples of 8."""
    if rng.random() < 0.7:
        return shape
    steps = [rng.choice([8, 16, 16, max(n // 4, 8)]) for n in shape]
    return tuple(
        rng.randrange(n // 2 // step * step + step, n + 1, step) if n >= 32 else n
        for n, step in zip(shape, steps, strict=True)
    )


class Expressions(Program):
    """Each producer takes a type, a shape and a budget of operations; None means it cannot."""

    # Of a product, in bytes.
    depths = (1, 4, 16, 32, 32, 32, 64)

    def __init__(self, rng, grid, warps, largest):
        super().__init__(rng, grid, warps)
        self.largest = largest
        self.leaves = [self.load] * 6 + [self.reuse] * 8 + [self.gather, self.iota]
        self.producers = [self.binary, self.reduce, self.with_reduced, self.permute, self.mma] * 2
        self.producers += [self.select, self.cast, self.reshape, self.concat, self.extract]
        self.producers += [self.broadcast, self.scan, self.scan, self.argmax]

    def chance(self, probability):
        return self.rng.random() < probability

    def any_type(self):
        return self.rng.choice([*ref.TYPES, F32, F32, F32, I32, I32, F16])

    def any_shape(self, size, rank=None):
        shape = [1] * (rank or self.rng.choice([1, 2, 2, 2, 3, 3, 4]))
        weights = [self.rng.random() + axis / 4 for axis in range(len(shape))]
        if size & (size - 1):
            odd = 8 * size // (size & -size)
            shape[self.rng.randrange(len(shape))], size = odd, size // odd
        for axis in self.rng.choices(range(len(shape)), weights, k=size.bit_length() - 1):
            shape[axis] *= 2
        return tuple(shape)

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.chance(0.5):
            return shape
        first = self.rng.randrange(len(shape)) if self.chance(0.3) else 0
        return tuple(self.rng.choice([1, extent]) for extent in shape[first:])

    def growth(self, shape):
        """A factor by which a tile may grow."""
        most = max(self.largest // prod(shape), 2)
        return 1 << self.rng.randint(1, most.bit_length() - 1)

    def scalar(self):
        """A small integer, most often 0 or 1."""
        if self.counters and self.chance(0.6):
            return self.rng.choice(self.counters)
        if self.chance(0.5):
            axis = self.rng.randrange(len(self.grid))
            return Scalar(f"kc::tile_idx({axis})", lambda values: values["place"][axis])
        value = self.rng.choice([0] * 12 + [1, 1, -1])
        return Scalar(self.rng.choice([f"{value}", f"(n - {self.count - value})"]), lambda _: value)

    def tile(self, type, shape, budget):
        while True:
            producer = self.rng.choice(self.producers if budget > 0 else self.leaves)
            if tile := producer(type, shape, budget - 1):
                return tile

    def tiles_of(self, budget, *wanted):
        shares = self.rng.choices(range(len(wanted)), k=max(budget, 0))
        return [self.tile(*each, shares.count(number)) for number, each in enumerate(wanted)]

    def convert(self, tile, type):
        if tile.type is type:
            return tile
        text = f"kc::cast<{type.name}>({tile})"
        return self.define(type, tile.shape, text, lambda v: type.convert(v[tile.name], tile.type))

    def reshaped(self, tile, shape):
        if tile.shape == shape:
            return tile
        text = f"kc::reshape<{join(shape)}>({tile})"
        return self.define(tile.type, shape, text, lambda v: v[tile.name])

    def elementwise(self, type, shape, text, function, *tiles):
        def compute(values):
            operands = [ref.broadcast(values[tile.name], tile.shape, shape) for tile in tiles]
            return type.convert(list(map(function, *operands)))

        return self.define(type, shape, text.format(*tiles), compute)

    def reuse(self, type, shape, _):
        if tiles := [tile for tile in self.tiles if prod(tile.shape) == prod(shape)]:
            return self.convert(self.reshaped(self.rng.choice(tiles), shape), type)
        return None

    def load(self, type, shape, _, walk=None):
        """With `walk`, a loop's counter steps along an axis."""
        position = [self.scalar() for _ in shape]
        extents = [self.rng.randint(n // 2 + 1, n + self.rng.choice([0, n + 1])) for n in shape]
        if walk:
            axis, counter = walk
            position[axis] = counter
            extents[axis] = self.rng.randint(2 * shape[axis], 5 * shape[axis])
        source = self.tensor("Slice", type, extents)
        pad = self.rng.choice([0, 0, 1 if type is BOOL else 3])
        shifts, call = [0] * len(shape), "load"
        arguments = list(position)
        if self.chance(0.3):
            shifts = [
                self.rng.choice([0, -n // 2, self.rng.randint(-n // 2, n // 2)]) for n in shape
            ]
            arguments = [
                f"{i} * {n} + {d}" for i, n, d in zip(position, shape, shifts, strict=True)
            ]
            call = "load_at"
        arguments += [f"kc::pad({pad})"] if pad else []

        def compute(values):
            start = [
                i.value(values) * n + d for i, n, d in zip(position, shape, shifts, strict=True)
            ]
            return ref.pick(source.data, ref.window(extents, start, shape), pad)

        return self.define(
            type, shape, f"kc::{call}<{join(shape)}>({source}, {join(arguments)})", compute
        )

    def gather(self, type, shape, _):
        source = self.tensor("Slice", type, [6, 5])
        rows, columns = self.tiles_of(
            0, (self.rng.choice(ref.INTEGERS), shape), (I32, self.narrowed(shape))
        )
        return self.elementwise(
            type,
            shape,
            f"kc::gather({source}, {{}}, {{}}, kc::pad(1))",
            lambda row, column: (
                source.data[row * 5 + column] if 0 <= row < 6 and 0 <= column < 5 else 1
            ),
            rows,
            columns,
        )

    def iota(self, type, shape, _):
        axis = self.rng.randrange(len(shape))
        counts = ref.broadcast(
            list(range(shape[axis])), changed((1,) * len(shape), axis, shape[axis]), shape
        )
        return self.convert(
            self.define(I32, shape, f"kc::iota<{axis}, {join(shape)}>()", lambda _: counts), type
        )

    def operate(self, a, b, shape):
        table = {} if a.type is BOOL else dict(ARITHMETIC)
        if not a.type.digits:
            table |= BITWISE if a.type is BOOL else BITWISE | DIVISION
        text, function = self.rng.choice(list(table.items()))
        return self.elementwise(a.type, shape, text, function, *self.rng.sample([a, b], 2))

    def binary(self, type, shape, budget):
        shapes = shape, self.narrowed(shape)
        if self.chance(0.25):
            shapes = zip(*(self.rng.choice([(n, 1), (1, n)]) for n in shape), strict=True)
        if type is not BOOL or self.chance(0.3):
            return self.operate(*self.tiles_of(budget, *((type, own) for own in shapes)), shape)
        compared = self.any_type()
        operands = self.tiles_of(budget, *((compared, own) for own in shapes))
        return self.elementwise(BOOL, shape, *self.rng.choice(list(PREDICATES.items())), *operands)

    def select(self, type, shape, budget):
        operands = self.tiles_of(
            budget, (BOOL, self.narrowed(shape)), (type, shape), (type, self.narrowed(shape))
        )
        return self.elementwise(
            type, shape, "kc::select({}, {}, {})", lambda c, a, b: a if c else b, *operands
        )

    def cast(self, type, shape, budget):
        return self.convert(self.tile(self.any_type(), shape, budget), type)

    def broadcast(self, type, shape, budget):
        source = self.tile(type, self.narrowed(shape), budget)
        return self.elementwise(type, shape, f"kc::broadcast<{join(shape)}>({{}})", int, source)

    def reshape(self, type, shape, budget):
        return self.reshaped(self.tile(type, self.any_shape(prod(shape)), budget), shape)

    def permuted(self, tile, order):
        shape = [tile.shape[axis] for axis in order]
        text = f"kc::permute<{join(order)}>({tile})"
        return self.define(
            tile.type, shape, text, lambda v: ref.permute(v[tile.name], tile.shape, order)
        )

    def permute(self, type, shape, budget):
        order = self.rng.sample(range(len(shape)), len(shape))
        if order == sorted(order):
            return None
        source = tuple(shape[order.index(axis)] for axis in range(len(shape)))
        return self.permuted(self.tile(type, source, budget), order)

    def concat(self, type, shape, budget):
        axis = self.rng.randrange(len(shape))
        if shape[axis] == 1:
            return None
        half = changed(shape, axis, shape[axis] // 2)
        return self.concatenated(*self.tiles_of(budget, (type, half), (type, half)), axis)

    def concatenated(self, a, b, axis):
        shape = changed(a.shape, axis, 2 * a.shape[axis])
        text = f"kc::concat<{axis}>({a}, {b})"
        return self.define(
            a.type, shape, text, lambda v: ref.concat(v[a.name], v[b.name], a.shape, axis)
        )

    def extract(self, type, shape, budget):
        parts = self.any_shape(self.growth(shape), len(shape))
        source = self.tile(type, tuple(map(operator.mul, shape, parts)), budget)
        position = [self.scalar() if count > 1 else Scalar("0", lambda _: 0) for count in parts]

        def compute(values):
            start = [i.value(values) * n for i, n in zip(position, shape, strict=True)]
            return ref.pick(values[source.name], ref.window(source.shape, start, shape))

        return self.define(
            type, shape, f"kc::extract<{join(shape)}>({source}, {join(position)})", compute
        )

    def fold(self, kind, tile, axis):
        """A reduction or a scan."""
        name = self.rng.choice(["max", "min"] + ["sum"] * 4 * (tile.type is not BOOL))

        def compute(values):
            own, lines = values[tile.name], ref.lines(tile.shape, axis)
            tile.type.check_sum(sum(map(abs, own)))
            result = ref.scan(own, tile.shape, axis, FOLDS[name])
            return tile.type.convert(
                result if kind == "scan" else [result[line][-1] for line in lines]
            )

        shape = tile.shape if kind == "scan" else changed(tile.shape, axis, 1)
        written = self.rng.choice([axis, axis - len(shape)])
        return self.define(tile.type, shape, f"kc::{kind}_{name}<{written}>({tile})", compute)

    def unreduced(self, shape):
        """An axis, and a shape that it reduces to the size of `shape`."""
        if 1 in shape:
            axis = self.rng.choice([axis for axis, extent in enumerate(shape) if extent == 1])
            return axis, changed(shape, axis, self.growth(shape))
        rest = self.any_shape(prod(shape), self.rng.randint(1, 3))
        axis = self.rng.randint(0, len(rest))
        return axis, (*rest[:axis], self.growth(shape), *rest[axis:])

    def reduce(self, type, shape, budget):
        axis, source = self.unreduced(shape)
        return self.reshaped(self.fold("reduce", self.tile(type, source, budget), axis), shape)

    def with_reduced(self, type, shape, budget):
        source = self.tile(type, shape, budget - 1)
        return self.operate(
            source, self.fold("reduce", source, self.rng.randrange(len(shape))), shape
        )

    def scan(self, type, shape, budget):
        return self.fold("scan", self.tile(type, shape, budget), self.rng.randrange(len(shape)))

    def argmax(self, type, shape, budget):
        axis, whole = self.unreduced(shape)
        source, best = self.tile(self.any_type(), whole, budget), self.rng.choice([max, min])

        def compute(values):
            rows = (values[source.name][line] for line in ref.lines(whole, axis))
            return [row.index(best(row)) for row in rows]

        found = self.define(
            I32, changed(whole, axis, 1), f"kc::arg{best.__name__}<{axis}>({source})", compute
        )
        return self.convert(self.reshaped(found, shape), type)

    def multiply(self, total, factor):
        """Adds a product to `total`. `factor(type, shape, inner_axis)` makes the operands."""
        *batch, rows, columns = total.shape
        types = self.rng.choice(FACTORS[total.type])
        depth = self.rng.choice(self.depths) // types[0].bytes or 1
        while depth > 1 and prod(batch) * max(rows, columns) * depth > 2 * self.largest:
            depth //= 2
        own = [self.narrowed(tuple(batch)) if batch else () for _ in types]
        a = factor(types[0], (*own[0], rows, depth), -1)
        b = factor(types[1], (*own[1], depth, columns), -2)
        return self.product(a, b, total, in_tf32=types == (F32, F32) and self.chance(0.6))

    def product(self, a, b, total, in_tf32=False):
        batch, depth = total.shape[:-2], a.shape[-1]

        def compute(values):
            left, right = (
                ref.broadcast(values[t.name], t.shape, (*batch, *t.shape[-2:])) for t in (a, b)
            )
            x, y, z = (max(map(abs, tile)) for tile in (left, right, values[total.name]))
            # Tensor cores keep fewer bits of a sum than a float has.
            total.type.check_sum(4 * (x * y * depth + z))
            if in_tf32 and max(x, y) >> 11:
                raise ref.Unspecified
            return total.type.convert(ref.mma(left, right, values[total.name], total.shape, depth))

        text = f"kc::mma({a}, {b}, {total}{', kc::tf32' if in_tf32 else ''})"
        return self.define(total.type, total.shape, text, compute)

    def mma(self, type, shape, budget):
        if len(shape) < 2:
            return None
        summed = type if type in FACTORS else F32 if type.digits else I32
        total = self.tile(summed, shape, budget // 3)
        product = self.multiply(
            total, lambda type, shape, _: self.tile(type, shape, (budget + 1) // 3)
        )
        return self.convert(product, type)
