# RUN: %pytest %s
"""Calls of kernels and host functions, on NumPy's arrays."""

import inspect
import os
import pickle
import sys
import time
import types
import unittest.mock
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import Test, load_ops
from numpy.testing import assert_allclose, assert_array_equal

import kernelc
from kernelc import cover

ops = load_ops()
random = np.random.default_rng(1)
N = 1000


def floats(*shape):
    return random.standard_normal(shape, dtype=np.float32)


class Guarantees(Test):
    def setUp(self):
        self.starts, self.places = np.int32([0, 2, 2, 3]), np.int32([3, 0, 1])
        self.out = np.zeros(4, np.int32)

    def test_checked_integers_are_a_copy(self):
        starts = kernelc.checked_offsets(self.starts)
        self.starts[:] = 3
        places = kernelc.checked_distinct(self.places)
        ops.number_rows(kernelc.Grid(1), starts, places, self.out, kernelc.fresh(1))
        assert_array_equal(self.out, [10, 12, 0, 10])

    def test_unchecked_arguments_are_refused(self):
        starts, places = kernelc.checked_offsets(self.starts), kernelc.checked_distinct(self.places)
        for arguments, text in [
            ((self.starts, places, self.out, kernelc.fresh(1)), "takes a kernelc.checked_offsets"),
            ((starts, starts, self.out, kernelc.fresh(1)), "takes a kernelc.checked_distinct"),
            ((starts, places, places, kernelc.fresh(1)), "takes a plain array"),
            ((starts, places, self.out, self.places), "takes a kernelc.fresh"),
            ((starts, places, self.out, kernelc.fresh(2**70)), "fresh elements"),
        ]:
            with self.assertRaisesRegex(kernelc.Error, text):
                ops.number_rows(kernelc.Grid(1), *arguments)

    def test_wrong_integers_are_refused(self):
        for check, array, text in [
            (kernelc.checked_offsets, self.places, "element 1 is 0, after 3"),
            (kernelc.checked_distinct, self.starts, "2 occurs twice"),
            (kernelc.checked_distinct, floats(3), "takes an array of integers"),
            (kernelc.checked_distinct, [1, 2], "only an array"),
        ]:
            with self.assertRaisesRegex(kernelc.Error, text):
                check(array)

    def test_a_template_takes_checked_integers(self):
        ops.invert(cover(3), kernelc.checked_distinct(self.places), self.out)
        assert_array_equal(self.out, [1, 2, 0, 0])

    def test_in_place(self):
        x = np.float32([1, 2, 3])
        ops.negate(cover(3), x, x)
        assert_array_equal(x, [-1, -2, -3])
        with self.assertRaisesRegex(kernelc.Error, "not the very same view"):
            ops.negate(cover(2), x[1:], x[:2])


class Arrays(Test):
    def setUp(self):
        self.a, self.b, self.c = floats(N), floats(N), floats(N)

    def test_simt_kernel(self):
        self.assertIsNone(ops.vecadd(cover(N), self.a, self.b, self.c))
        assert_array_equal(self.c, self.a + self.b)

    def test_a_sequence_runs_in_order(self):
        calls = [
            (ops.vecadd, cover(N), self.a, self.b, self.c),
            [ops.negate, cover(N), self.c, self.c],
            (ops.affine, self.b.reshape(10, -1), self.c.reshape(10, -1), 2, 0),
        ]
        expected = -2 * (self.a + self.b)
        kernelc.launch_sequence(iter(calls))
        assert_array_equal(self.b, expected)

    def test_a_wrong_sequence_launches_nothing(self):
        before = self.c.copy()
        for wrong in [(print, 1), (), ops.vecadd]:
            with self.refused("contract", "tuples that start with a kernel"):
                kernelc.launch_sequence([(ops.vecadd, cover(N), self.a, self.b, self.c), wrong])
        assert_array_equal(self.c, before)

    def test_views_are_written_in_place(self):
        both = np.zeros((N, 2), np.float32)
        ops.vecadd(cover(N), np.broadcast_to(np.float32(2), N), self.b, both[:, 0])
        ops.vecadd(cover(N), both[:, 0], self.a, both[:, 1])
        assert_array_equal(both, np.stack([2 + self.b, 2 + self.b + self.a], axis=1))

    def test_tile_kernel(self):
        x, out = floats(70, 20).T, floats(20, 70)
        ops.affine(out, x, 2, 1)
        assert_array_equal(out, x * 2 + 1)
        ops.affine(kernelc.partition(out, 8, 32), x, 4, 0)
        assert_array_equal(out, x * 4)

    def test_ragged_output(self):
        for dtype in (np.int32, np.int64):
            out = np.full(30, -1, np.int32)
            ops.number_groups(kernelc.partition_ragged(out, np.array([1, 20, 20, 29], dtype)))
            assert_array_equal(out, [-1] + [0] * 19 + [2] * 9 + [-1])
        with self.refused("contract", "a vector of int32 or int64"):
            kernelc.partition_ragged(out, floats(2))

    def test_last_form(self):
        x, out = floats(16, 32), floats(16, 32)
        ops.affine(out, x)
        self.assertEqual(kernelc.last_form(), "dense")
        ops.affine(out, np.asfortranarray(x))
        self.assertEqual(kernelc.last_form(), "general")

    def test_empty(self):
        ops.vecadd(cover(0), self.a[:0], self.a[:0][::-1], self.a[:0])
        ops.vecadd(cover(1), self.a[:1][::-1], self.b, self.c[:1])
        self.assertEqual(self.c[0], self.a[0] + self.b[0])

    def test_overlap(self):
        before = self.c.copy()
        with self.refused("alias", r"'vecadd': the output 'c' .* overlaps 'a'"):
            ops.vecadd(cover(N), self.c, self.b, self.c)
        with self.refused("alias", "'c' .* overlaps 'b'"):
            ops.vecadd(cover(10), self.a, self.c[9:19], self.c[:10])
        with self.refused("alias", "'c' .* overlaps itself"):
            ops.vecadd(cover(9), self.a, self.b, np.lib.stride_tricks.as_strided(self.c, [9], [0]))
        assert_array_equal(self.c, before)

    def test_wrong_arrays(self):
        unaligned = np.zeros(4 * N + 1, np.uint8)[1:].view(np.float32)
        for b, pattern in [
            (self.b.astype(np.float64), "takes an array of float32, but was given one of float64"),
            (self.b.astype(np.int32), "takes an array of float32, but was given one of int32"),
            (self.b.astype(np.complex64), "takes .* one of complex float32"),
            (self.b.reshape(10, -1), r"takes an array of rank 1, .* extents \[10, 100\]"),
            (np.zeros((), np.float32), "takes an array of rank 1"),
            (np.zeros([1] * 9, np.float32), "takes an array of rank 1, .* rank 9"),
            (self.b[::-1], r"has the strides \[-1\]"),
            (unaligned, "is not aligned to 4 bytes"),
            (self.b.astype(">f4"), "cannot be shared through DLPack"),
            ([1.0] * N, "takes an array, but was given an object of type list"),
            (None, "takes an array"),
            (kernelc.partition(self.b, 8), "is not a TileOut"),
        ]:
            with self.subTest(pattern), self.refused("contract", f"kernel 'vecadd': 'b' {pattern}"):
                ops.vecadd(cover(N), self.a, b, self.c)

    def test_read_only(self):
        self.a.flags.writeable = False
        ops.vecadd(cover(N), self.a, self.b, self.c)
        with self.refused("alias", "'c' is an output, but was given a read-only array"):
            ops.vecadd(cover(N), self.b, self.c, self.a)

    def test_wrong_device(self):
        class Elsewhere:
            def __init__(self, device):
                self.__dlpack_device__ = lambda: device

            def __dlpack__(self, **_):
                raise AssertionError

        with self.refused("device", "kernel 'vecadd': 'b' is on gpu:1, but 'a' is on the CPU"):
            ops.vecadd(cover(N), self.a, Elsewhere((2, 1)), self.c)
        with self.refused("device", "'b' is on neither the CPU nor an NVIDIA GPU"):
            ops.vecadd(cover(N), self.a, Elsewhere((10, 0)), self.c)

    def test_producer_of_the_first_dlpack(self):
        c = self.c

        class Old:
            def __dlpack__(self, stream=None):
                return c.__dlpack__()

            def __dlpack_device__(self):
                return 1, 0

        ops.vecadd(cover(N), self.a, self.b, Old())
        assert_array_equal(c, self.a + self.b)

    def test_launch_checks(self):
        with self.refused("bounds", r"ops.cpp:\d+: kernel 'vecadd'.* outside 'a'"):
            ops.vecadd(cover(N), self.a[:10], self.b, self.c)
        with self.refused("contract", r"out.extent\(0\) == in.extent\(0\)"):
            ops.affine(floats(4, 4), floats(5, 4))
        with self.refused("contract", r"'out' has tiles of \[8, 32\], .* into \(8, 8\)"):
            ops.affine(kernelc.partition(floats(4, 4), 8, 8), floats(4, 4))

        with self.refused("contract", r"'out' has tiles of .* into \(8, 32.0\)"):
            ops.affine(kernelc.partition(floats(4, 4), 8, 32.0), floats(4, 4))

    def test_check_in_the_kernel(self):
        with self.refused("bounds", "index 1000 is outside 'table', whose extent is 1000"):
            ops.gather(cover(2), self.c[:2], self.a, np.array([1, N], np.int32))
        ops.gather(cover(2), self.c[:2], self.a, np.array([5, 1], np.int32))
        assert_array_equal(self.c[:2], self.a[[5, 1]])

    def test_elements_that_are_structs(self):
        pairs = floats(N, 2)
        values = pairs.view(np.complex64)[:, 0]
        expected = values * -1
        ops.waves.phase.turn(cover(N), values, 1j)
        ops.waves.phase.turn(cover(N), pairs, (0, 1))
        assert_allclose(values, expected)
        for wrong in (floats(N, 3), floats(2, N).T, floats(N)):
            with self.refused("contract", "'values' has elements of 2 float32"):
                ops.waves.phase.turn(cover(N), wrong, 1j)
        with self.refused("contract", "steps forwards by whole elements"):
            ops.waves.phase.turn(cover(N), floats(N, 3)[:, :2], 1j)

    def test_no_reference_is_kept(self):
        before = sys.getrefcount(self.a)
        ops.vecadd(cover(N), self.a, self.a, self.c)
        ops.axpy(kernelc.partition(self.c, 64), self.a, 1)
        ops.size_of(self.a)
        self.assertRaises(kernelc.Error, ops.vecadd, cover(N), self.a, self.b, self.a)
        self.assertEqual(sys.getrefcount(self.a), before)

    def test_threads(self):
        def work(number):
            c = np.empty(N, np.float32)
            for _ in range(50):
                ops.vecadd(cover(N), self.a, np.full(N, number, np.float32), c)
                assert_array_equal(c, self.a + number)
                with self.refused("bounds", f"index {N + number} "):
                    ops.gather(cover(1), c[:1], self.a, np.array([N + number], np.int32))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))

    def test_fork_is_refused(self):
        ops.vecadd(cover(N), self.a, self.b, self.c)
        if (child := os.fork()) == 0:
            try:
                ops.vecadd(cover(N), self.a, self.b, self.c)
            except kernelc.Error as error:
                os._exit(7 if "forked" in str(error) else 1)
            os._exit(0)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 7)


class Arguments(Test):
    def test_shapes(self):
        out = np.zeros(4, np.int64)
        for shape, expected in [
            (cover(65, np.int64(9)), [3, 2, 32, 8]),
            (kernelc.Grid(2, 3), [2, 3, 32, 8]),
            (kernelc.Config(grid=5, block=(4, 2)), [5, 1, 4, 2]),
            (pickle.loads(pickle.dumps(kernelc.Config(kernelc.Grid(1, 2), 3))), [1, 2, 3, 1]),
        ]:
            ops.geometry(shape, out)
            self.assertEqual(list(out), expected)
        for shape, pattern in [
            (kernelc.Grid(1, 1, 2), "grid.z is 2"),
            (kernelc.Grid(-1), "grid.x is -1"),
            (kernelc.Config(1, 2048), "block.x is 2048"),
            (cover(1.5), "has 64-bit integers"),
            (cover(2**70), "has 64-bit integers"),
            (4, "needs a launch shape"),
        ]:
            with self.refused("contract", pattern):
                ops.geometry(shape, out)
        with self.refused("contract", "needs a launch shape"):
            ops.geometry(out)
        with self.refused("contract", "takes no launch shape"):
            ops.affine(cover(4), floats(4, 4), floats(4, 4))

    def test_numbers(self):
        out = np.zeros(5)
        ops.echo(cover(1), out, np.True_, np.int64(-128), 2**64 - 1, 1.004, 1)
        self.assertEqual(list(out), [1, -128, 2.0**64, 1 + 2**-7, 1])
        good = {"flag": False, "tiny": 0, "huge": 0, "half": 0, "mode": 0}
        for name, value, pattern in [
            ("tiny", 128, "takes one int8, but was given 128"),
            ("tiny", 1.0, "takes one int8, but was given an object of type float"),
            ("huge", -1, "takes one uint64, but was given -1"),
            ("huge", 2**64, "takes one uint64"),
            ("flag", 2, "takes one bool"),
            ("half", "1", "takes one bfloat16"),
            ("half", np.ones(1), "takes one bfloat16, but was given an array"),
        ]:
            with self.refused("contract", f"'{name}' {pattern}"):
                ops.echo(cover(1), out, **{**good, name: value})

    def test_keywords_and_defaults(self):
        x, out = floats(4, 4), floats(4, 4)
        ops.affine(out, x)
        assert_array_equal(out, x * 0.5 + 3)
        ops.affine(shift=1, in_=x, out=out)
        assert_array_equal(out, x * 0.5 + 1)
        for arguments, keywords, pattern in [
            ([out], {}, "'in_' is missing"),
            ([out, x], {"out": out}, "'out' was given twice"),
            ([out, x], {"factor": 1}, "has no parameter 'factor'"),
            ([out, x, 1, 2, 3], {}, r"takes \(out, in_, scale, shift\), but was given 5"),
        ]:
            with self.refused("contract", pattern):
                ops.affine(*arguments, **keywords)

    def test_structs(self):
        a, b = floats(N), floats(N)
        fields = {"inputs": [a, b], "padding": 0, "weights": (2, -1)}
        for how in (fields, tuple(fields.values()), types.SimpleNamespace(**fields)):
            out = floats(N)
            ops.blend(cover(N), out, how)
            assert_array_equal(out, 2 * a - b)
        with self.refused("alias", r"'out' .* overlaps 'how.inputs\[1\]'"):
            ops.blend(cover(N), b, fields)
        with self.refused("contract", "'how.weights' takes a tuple or a list of 2 values"):
            ops.blend(cover(N), out, {**fields, "weights": [1]})
        with self.refused("contract", "'how' takes .* with inputs, padding, weights"):
            ops.blend(cover(N), out, {**fields, "extra": 1})

    def test_introspection(self):
        self.assertIsInstance(ops.vecadd, kernelc.Entry)
        self.assertEqual(str(inspect.signature(ops.affine)), "(out, in_, scale=0.5, shift=3)")
        self.assertIn('kc::DisjointSlice<float> c)\n\nAdds "a" and "b".', ops.vecadd.__doc__)
        self.assertEqual(ops.__name__, "ops")
        self.assertFalse(hasattr(ops, "kc"))
        error = pickle.loads(pickle.dumps(kernelc.Error("text", kernelc.Errc.alias)))
        self.assertEqual((str(error), error.code), ("text", kernelc.Errc.alias))


class HostFunctions(Test):
    def test_library(self):
        x, out = floats(2, 40000), floats(2)
        ops.row_sums(out, x)
        assert_allclose(out, x.sum(1, np.float64), atol=1e-2)
        with self.refused("contract", r"sum: the extents of 'out' are \[3\]"):
            ops.row_sums(floats(3), x)
        with self.refused("alias", "overlaps"):
            ops.row_sums(x[0, :2], x[:, :9])
        out.flags.writeable = False
        with self.refused("alias", "function 'row_sums': 'out' is an output"):
            ops.row_sums(out, x)

    def test_overloads_and_results(self):
        self.assertEqual(ops.size_of(floats(5)), 5.0)
        self.assertEqual(ops.size_of(floats(5), halved=True), 2.5)
        self.assertIs(ops.size_of(np.ones((2, 2), np.int32)), True)
        with self.refused("contract", "none of these take the arguments:\n  size_of"):
            ops.size_of(floats(2, 2))

    def test_exception_waits_for_the_work(self):
        out = floats(1 << 22)
        with self.assertRaisesRegex(RuntimeError, "on purpose"):
            ops.fill_and_throw(out)
        self.assertEqual(out[-1], 7)

    def test_replacing_an_output(self):
        assign, swap, narrow, transpose, move, move_back = range(6)
        for change in (assign, swap, narrow, transpose):
            with self.refused("contract", "'replace': 'out' is an output, but .* assigned another"):
                ops.replace(floats(2, 2), change)
        for change in (move, move_back):
            out = floats(2, 2)
            ops.replace(out, change)
            assert_array_equal(out, 7)

    def test_unusable(self):
        with self.assertRaisesRegex(
            AttributeError, "'takes_text': .* neither a tensor nor a number"
        ):
            _ = ops.takes_text


class Covers(Test):
    def test_each_size_has_its_own_shape(self):
        for _ in range(2):
            for n in range(600):
                self.assertEqual(repr(cover(n)), f"cover({n}, 1, 1)")
                self.assertEqual(repr(cover(3, n)), f"cover(3, {n}, 1)")
        self.assertEqual(repr(cover(3.0, 2)), "cover(3.0, 2, 1)")
        self.assertEqual(repr(cover(3, nz=2**70)), f"cover(3, 1, {2**70})")
        self.assertRaises(TypeError, cover)

    def test_is_a_function_like_any_other(self):
        self.assertEqual(list(inspect.signature(cover).parameters), ["nx", "ny", "nz"])
        self.assertIs(pickle.loads(pickle.dumps(cover)), cover)


class Templates(Test):
    def test_instance_of_the_module_needs_no_compiler(self):
        x, z = floats(N), floats(N)
        with unittest.mock.patch.dict(os.environ, KC_COMPILER="/missing", KC_CACHE_DIR="/missing"):
            for axpy in (ops.axpy[np.float32, 64], ops.axpy["float"][64], ops.axpy[x.dtype]):
                z[:] = 0
                axpy(z, x, 2)
                assert_array_equal(z, x * 2 + 64)
            with self.refused("compile", "is not in the cache '/missing'"):
                ops.axpy(kernelc.partition(z, 4), x, 2)

    def test_deduces_types_and_widths(self):
        for dtype, width in [(np.float32, 64), (np.float32, 256), (np.int16, 32)]:
            x, z = np.arange(N, dtype=dtype), np.zeros(N, dtype)
            ops.axpy(kernelc.partition(z, width), alpha=3, x=x)
            assert_array_equal(z, x * 3 + width)
        with self.refused("alias", r"'axpy<short, 32>': the output 'z' .* overlaps 'x'"):
            ops.axpy(kernelc.partition(z, 32), z, 3)
        with self.refused("contract", "'alpha' takes one int16, but was given 40000"):
            ops.axpy(kernelc.partition(z, 32), x, 40000)
        z.flags.writeable = False
        with self.refused("alias", "'z' is an output, but was given a read-only array"):
            ops.axpy(kernelc.partition(z, 32), x, 3)

    def test_repeated_calls_choose_as_the_first_did(self):
        for _ in range(2):
            for dtype, width in [(np.float32, 64), (np.float32, 256), (np.int16, 32)]:
                for extent in (width, np.int64(width)):
                    x, z = np.arange(N, dtype=dtype), np.zeros(N, dtype)
                    ops.axpy(kernelc.partition(z, extent), x, 3)
                    assert_array_equal(z, x * 3 + width)
        with self.refused("alias", "overlaps 'x'"):
            ops.axpy(kernelc.partition(z, 32), z, 3)

    def test_pack_and_lone_number(self):
        out = np.zeros(1)
        for half_of, expected in [(3, 5), (3.0, 5.5)]:
            ops.total(cover(1), out, half_of, np.ones(1, np.int8), np.full(1, 3, np.float32))
            self.assertEqual(out[0], expected)

    def test_each_instance_is_proved(self):
        out = np.zeros(10, np.int32)
        ops.spread[3](cover(4), out)
        self.assertEqual(list(out), [3, 0, 0] * 3 + [3])
        with self.refused("compile", r"(?s)'spread<0>' .*ops.cpp:\d+:\d+: error: .*\[kc-race\]"):
            ops.spread[0](cover(4), out)

    def test_wrong_calls(self):
        x, z = floats(N), floats(N)
        with self.refused(
            "compile", "(?s)'x': float64 of rank 1.*conflicting types for parameter 'T'"
        ):
            ops.axpy(kernelc.partition(z, 64), x.astype(np.float64), 1)
        with self.refused(
            "contract", "'x' takes an array of float32, but was given one of float64"
        ):
            ops.axpy["float", 16](z, x.astype(np.float64), 1)
        with self.refused("contract", "'axpy': 'z' has rank 1, so its partition"):
            ops.axpy(kernelc.partition(z, 0), x, 1)
        with self.refused("contract", "'axpy': 'x' takes an array, but .* list"):
            ops.axpy(kernelc.partition(z, 64), [1], 1)
        with self.refused("contract", "'axpy': 'x' cannot be shared"):
            ops.axpy(kernelc.partition(z, 64), x.astype(">f4"), 1)
        with self.refused("contract", "'axpy': 'x' is missing"):
            ops.axpy(kernelc.partition(z, 64))
        with self.refused("contract", "a template argument is a number"):
            ops.axpy[None]


class Bench(Test):
    def test_counts_and_times(self):
        calls = []
        timing = kernelc.bench(
            lambda: calls.append(time.sleep(0.002)), device="cpu", rounds=5, warm_up=2
        )
        self.assertEqual((len(calls), timing.rounds, timing.flushed_l2), (7, 5, False))
        self.assertLessEqual(0.002, timing.min)
        self.assertLessEqual(timing.min, timing.median)
        self.assertRegex(str(timing), r"us, spread .*% \(median of 5, warm cache; the CPU device")

    def test_errors(self):
        self.assertRaises(ZeroDivisionError, kernelc.bench, lambda: 1 / 0, device="cpu")
        with self.refused("contract", "bench takes 1 to"):
            kernelc.bench(list, device="cpu", rounds=0)
        with self.refused("device", "must be cpu, gpu or gpu:N"):
            kernelc.bench(list, device="tpu")


unittest.main()
