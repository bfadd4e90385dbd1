"""Random ways to move a matrix between a tensor and a tile.

`places` are two scalars that say which tile of the tensor it is, and their bounds size the tensor.
"""

import operator
from dataclasses import replace

import reference as ref
from expressions import changed
from program import Scalar, join
from reference import BF16, F16, F32, F64, I8, I16, I32, I64, U32
from statements import Statements

ZERO = Scalar("0", lambda _: 0)


class Transfers(Statements):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.piece = [
            Scalar(f"kc::tile_idx({axis})", lambda values, axis=axis: values["place"][axis], count)
            for axis, count in enumerate(self.grid)
        ]
        # Columns that a loop advances, by the name of its counter and their shape.
        self.cursors = {}

    def extent(self, width, place):
        """The last tile may be ragged."""
        missing = self.rng.randint(0, width // 2)
        return width * place.bound - self.rng.choice([0, missing, missing // 16 * 16])

    def input(self, type, extents):
        """Often an earlier one, as a kernel's parameters have room for only so many tensor maps."""
        fitting = [
            tensor
            for tensor in self.tensors
            if (tensor.kind, tensor.type, len(tensor.extents)) == ("Slice", type, len(extents))
            and not tensor.original
            and all(2 * own > n for own, n in zip(tensor.extents, extents, strict=True))
        ]
        if fitting and self.chance(len(self.tensors) / 8):
            return self.rng.choice(fitting)
        return self.tensor("Slice", type, extents)

    def shift(self, width):
        return self.rng.choice([0] * 4 + [16 * (width > 16), -16 * (width > 16), 1, -3])

    def clamped(self, tile, type, most=3):
        low = 0 if 0 in (type.low, tile.type.low) else -most
        text = f"kc::clamp({{}}, {low}, {most})"
        small = self.elementwise(
            tile.type, tile.shape, text, lambda x: min(max(x, low), most), tile
        )
        return self.convert(small, type)

    def fetch(self, source, shape, places, shifts=None):
        arguments = places
        if shifts:
            arguments = [f"{i} * {n} + {d}" for i, n, d in zip(places, shape, shifts, strict=True)]

        def compute(values):
            parts = zip(places, shape, shifts or [0] * len(shape), strict=True)
            start = [i.value(values) * n + d for i, n, d in parts]
            return ref.pick(source.data, ref.window(source.extents, start, shape))

        text = f"kc::load{'_at' if shifts else ''}<{join(shape)}>({source}, {join(arguments)})"
        return self.define(source.type, shape, text, compute)

    def box(self, type, shape, places):
        source = self.input(type, list(map(self.extent, shape, places)))
        shifts = list(map(self.shift, shape)) if self.chance(0.15) else None
        return self.fetch(source, shape, places, shifts)

    def table(self, type, length, bound, unique=False):
        """Indices in range(bound), and a few outside it."""
        table = self.tensor("Slice", type, [length])
        draw = self.rng.sample if unique else self.rng.choices
        outside = [bound, bound + 100, type.high, type.low or type.high, -1 if type.low else bound]
        table.initial = [
            self.rng.choice(outside) if self.chance(0.05) else index
            for index in draw(range(bound), k=length)
        ]
        return table

    def entry(self, table, place, bound=1):
        return Scalar(f"{table}[{place}]", lambda values: table.data[place.value(values)], bound)

    def search(self, place):
        """Finds the group in which `place` lies, in a loop over the groups' ends."""
        groups = self.rng.randint(2, 4)
        ends = self.tensor("Slice", self.rng.choice([I32, I64]), [groups])
        ends.initial = sorted(self.rng.choices(range(place.bound + 1), k=groups))
        name = self.name("g")

        def find(values):
            passed = (end <= place.value(values) for end in ends.data[:-1])
            values[name] = sum(passed)

        self.emit(f"int {name} = 0;", find)
        self.emit(f"while ({name} < {groups - 1} && {ends}[{name}] <= {place}) ++{name};")
        return Scalar(name, lambda values: values[name], groups)

    def paged(self, type, shape, places):
        """A table of scalars gives one of the places."""
        axis, pages = self.rng.choice([0, 0, 1]), self.rng.randint(2, 4)
        table = self.table(self.rng.choice([I32, I32, I64]), places[axis].bound, pages)
        page, places = self.entry(table, places[axis], pages), list(places)
        in_rank_3 = self.chance(0.5)
        places[axis] = ZERO if in_rank_3 else page
        full, places = ((1, *shape), [page, *places]) if in_rank_3 else (shape, places)
        source = self.input(type, list(map(self.extent, full, places)))
        return self.reshaped(self.fetch(source, full, places), shape)

    def line(self, type, shape, axis, place):
        """A side input that is constant along the other axis."""
        narrow = (shape[0], 1) if axis == 0 else (1, shape[1])
        other = self.rng.choice([ZERO, *self.counters])
        layouts = [((shape[axis],), [place]), ((1, shape[axis]), [other, place])] * 2
        layouts.append(((shape[axis], 1), [place, other]))
        return self.reshaped(self.box(type, *self.rng.choice(layouts)), narrow)

    def counted(self, shape, axis, place):
        """The indices of a box along one axis."""
        width, shift = shape[axis], self.shift(shape[axis])
        narrow = (width, 1) if axis == 0 else (1, width)
        return self.define(
            I32,
            narrow,
            f"kc::iota<{axis}, {join(narrow)}>() + (int({place}) * {width} + {shift})",
            lambda values: [place.value(values) * width + shift + i for i in range(width)],
        )

    def addressed(self, kind, type, shape, places):
        """A tensor, the indices of rows or a box in it, and a function that gives their offsets."""
        unique = kind == "ScatterSlice"
        extents = list(map(self.extent, shape, places))
        indices = [self.counted(shape, axis, place) for axis, place in enumerate(places)]
        indices[1] = self.cursors.get((places[1].text, indices[1].shape), indices[1])
        if self.chance(0.6):
            length = shape[0] * places[0].bound
            table = self.table(self.rng.choice([I32] * 4 + [I64, U32, I16]), length, length, unique)
            indices[0] = self.reshaped(self.fetch(table, shape[:1], places[:1]), (shape[0], 1))
        if not unique and self.chance(0.15):
            # Each row starts at a column of its own.
            unit = self.rng.choice([1, 4, 16])
            starts = self.clamped(self.line(I32, shape, 0, places[0]), I32)
            indices[1] = self.elementwise(
                I32, shape, f"{{}} + {{}} * {unit}", lambda i, j: i + j * unit, indices[1], starts
            )

        def offsets(values):
            rows, columns = (ref.broadcast(values[i.name], i.shape, shape) for i in indices)
            return [
                row * extents[1] + column
                if 0 <= row < extents[0] and 0 <= column < extents[1]
                else -1
                for row, column in zip(rows, columns, strict=True)
            ]

        return self.tensor(kind, type, extents), join(indices), offsets

    def gathered(self, type, shape, places):
        source, indices, offsets = self.addressed("Slice", type, shape, places)
        pad = 2 if self.chance(0.1) else 0
        text = f"kc::gather({source}, {indices}{', kc::pad(2)' if pad else ''})"
        return self.define(type, shape, text, lambda v: ref.pick(source.data, offsets(v), pad))

    def joined(self, type, shape, places):
        axis = self.rng.randrange(2)
        if shape[axis] < 16:
            return self.box(type, shape, places)
        half = changed(shape, axis, shape[axis] // 2)
        a, b = (self.rng.choice([self.box, self.paged])(type, half, places) for _ in range(2))
        return self.concatenated(a, b, axis)

    def part(self, tile, shape):
        """The first or the last part of that shape."""
        last = self.chance(0.5)
        position = [(whole // n - 1) * last for whole, n in zip(tile.shape, shape, strict=True)]
        window = ref.window(tile.shape, list(map(operator.mul, position, shape)), shape)
        text = f"kc::extract<{join(shape)}>({tile}, {join(position)})"
        return self.define(tile.type, shape, text, lambda v: ref.pick(v[tile.name], window))

    def halved(self, type, shape, places):
        axis = self.rng.randrange(2)
        return self.part(self.box(type, changed(shape, axis, 2 * shape[axis]), places), shape)

    def matrix(self, type, shape, places):
        ways = [self.box] * 14 + [self.paged, self.gathered] * 3 + [self.joined, self.halved]
        way = self.rng.choice(ways)
        if self.chance(0.35):
            return self.permuted(way(type, shape[::-1], places[::-1]), (1, 0))
        return way(type, shape, places)

    def result(self, tile, type):
        """A float must be in the range of the type that it becomes."""
        if type in (F16, I8, I16):
            return self.clamped(tile, type, min(type.high, 30000))
        return self.convert(tile, type)

    def scatter_matrix(self, tile, places):
        """No two runs, and no two iterations, may have the same `places`."""
        tile = self.result(tile, self.rng.choice([F32, F32, BF16, BF16, F16, I32, I8, F64]))
        target, indices, offsets = self.addressed("ScatterSlice", tile.type, tile.shape, places)

        def run(values):
            for offset, value in zip(offsets(values), values[tile.name], strict=True):
                if offset >= 0:
                    target.data[offset] = value

        self.emit(f"kc::scatter({target}, {tile}, {indices});", run)

    def add_matrix(self, tile, places):
        type = self.rng.choice([F32] * 4 + [BF16, F16, I32, F64])
        tile = self.clamped(tile, type) if type.bytes == 2 else self.convert(tile, type)
        target, indices, offsets = self.addressed("AtomicSlice", type, tile.shape, places)
        # No order of the additions may round.
        magnitudes = list(map(abs, target.initial))

        def run(values):
            for offset, value in zip(offsets(values), values[tile.name], strict=True):
                if offset >= 0:
                    magnitudes[offset] += abs(value)
                    target.data[offset] += value
            if type.digits and max(magnitudes) >> type.digits:
                raise ref.Unspecified
            target.data = type.convert(target.data)

        self.emit(f"kc::atomic_add({target}, {tile}, {indices});", run)

    def store_matrix(self, tile):
        type = self.rng.choice([F32, F32, BF16, BF16, F16, I32, I8])
        out, shape = self.output(tile.shape, self.chance(0.9), type)
        position = [ZERO, ZERO]
        if self.chance(0.3):
            text = f"{out}.load<{join(shape)}>(0, 0)" if None in out.piece else f"{out}.load()"
            if None not in out.piece and not self.counters and self.chance(0.4):
                alias = replace(out, name=self.name("s"), kind="Slice", piece=(), original=out)
                self.tensors.append(alias)
                self.lines.insert(0, f"  kc::may_alias({alias}, {out});")
                text = f"kc::load_like({alias}, {out})"
            before = self.define(
                type,
                shape,
                text,
                lambda v: ref.pick(out.data, self.places(out, shape, position, v)),
            )
            before = self.convert(before, tile.type)
            tile = self.elementwise(tile.type, shape, "{} + {}", operator.add, tile, before)
        self.write(out, self.result(tile, type), position)
