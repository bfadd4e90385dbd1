# REQUIRES: torch, jax
# RUN: %pytest %s
"""PyTorch, JAX and CuPy. With KC_DEVICE=gpu, also streams and CUDA graphs."""

import os
import subprocess
import sys
import unittest

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax.numpy as jnp
import numpy as np
import torch
from common import ON_GPU, Test, load_ops
from torch.autograd import forward_ad
from torch.testing import assert_close

import kernelc
from kernelc import cover

ops = load_ops()
torch.manual_seed(1)
DEVICE = "cuda" if ON_GPU else "cpu"
N = 1000
# Enough of the GPU's cycles for the host to get ahead.
DELAY = 50_000_000

vecadd = kernelc.torch_op("test::vecadd", ops.vecadd, shape=lambda a, b, c: cover(c.numel()))
affine = kernelc.torch_op("test::affine", ops.affine, outputs=lambda x, *_: torch.empty_like(x))
axpy = kernelc.torch_op("test::axpy", ops.axpy[torch.float32, 64])
row_sums = kernelc.torch_op("test::row_sums", ops.row_sums, outputs=lambda x: x.new_empty(len(x)))
affine.register_autograd(
    lambda ctx, gradient: (affine(gradient, ctx.scale, 0), None, None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "scale", inputs[1]),
)


def floats(*shape):
    return torch.randn(*shape, device=DEVICE)


def model(x):
    y = affine(x, shift=len(x))
    flat, total = y.flatten(), torch.empty(x.numel(), device=DEVICE)
    vecadd(flat, flat * 2, total)
    axpy(flat, total, 2.0)
    return row_sums(y)


def reference(x):
    return ((x * 0.5 + len(x)) * 6 + 64).sum(1)


class Torch(Test):
    def setUp(self):
        self.a, self.b, self.c = floats(N), floats(N), floats(N)

    def test_views_and_parameters(self):
        weight, both = torch.nn.Parameter(self.b), floats(N + 1, 2)
        ops.vecadd(cover(N), self.a[:1].expand(N), weight, both[1:, 1])
        assert_close(both[1:, 1], self.a[0] + self.b)
        ops.vecadd(cover(0), floats(0), floats(0), floats(0))

    def test_bfloat16(self):
        x = torch.arange(20, device=DEVICE).bfloat16()
        z = torch.empty_like(x)
        ops.axpy(kernelc.partition(z, 128), x, 2)
        assert_close(z, x * 2 + 128)

    def test_template_argument(self):
        marks = torch.zeros(4, dtype=torch.int32, device=DEVICE)
        ops.spread[3](cover(2), marks)
        self.assertEqual(marks.tolist(), [3, 0, 0, 3])

    def test_refusals(self):
        with self.refused("alias", "'c' .* overlaps 'a'"):
            ops.vecadd(cover(N), self.c, self.b, self.c)
        freed, freed_view, shrunk = floats(N), floats(N + 4)[4:], floats(N + 4)[4:]
        for tensor, size in [(freed, 0), (freed_view, 0), (shrunk, 4 * N)]:
            tensor.untyped_storage().resize_(size)
        for c, pattern in [
            (self.c.bfloat16(), "takes an array of float32, but was given one of bfloat16"),
            (self.c[None], "takes an array of rank 1"),
            (self.c.clone().requires_grad_(), "is an output, but requires a gradient"),
            (self.c.to_sparse(), "cannot be shared through DLPack"),
            (torch.empty(N, device="meta"), "cannot be shared through DLPack"),
            (self.c.cfloat().conj().imag, "is negated lazily"),
            (torch._neg_view(self.c), "is negated lazily"),
            (freed, "(has no memory|cannot be shared)"),
            (freed_view, "(has no memory|cannot be shared)"),
            (shrunk, "(takes up 4000 bytes from byte 16 of its storage|cannot be shared)"),
        ]:
            with self.subTest(pattern), self.refused("contract", f"'c' {pattern}"):
                ops.vecadd(cover(N), self.a, self.b, c)
        with self.refused("contract", "'values' is conjugated lazily"):
            ops.waves.phase.turn(cover(N), self.c.cfloat().conj(), 1j)

    def test_without_the_exchange_api(self):
        class Older(torch.Tensor):
            __dlpack_c_exchange_api__ = None

        b, c = self.b.as_subclass(Older).requires_grad_(), self.c.as_subclass(Older)
        ops.vecadd(cover(N), self.a, b, c)
        assert_close(self.c, self.a + self.b)
        self.assertEqual(c._version, 1)
        with self.refused("contract", "'a' is negated lazily"):
            ops.vecadd(cover(N), torch._neg_view(c), b, self.a)


class Autograd(Test):
    def test_overwriting_a_saved_tensor_fails_the_backward_pass(self):
        a, rows = floats(N), floats(N, 2)
        for name, write in {
            "kernel": lambda x: ops.vecadd(cover(N), a, a, x),
            "keywords": lambda x: ops.vecadd(cover(N), c=x, a=a, b=a),
            "view": lambda x: ops.vecadd(cover(4), a, a, x.detach()[4:8]),
            "unsafe_writable": lambda x: ops.vecadd(cover(N), a, a, kernelc.unsafe_writable(x)),
            "template": lambda x: ops.axpy(kernelc.partition(x, 64), a, 2),
            "host function": lambda x: ops.row_sums(x, rows),
            "exception": lambda x: self.assertRaises(RuntimeError, ops.fill_and_throw, x),
            "operator": lambda x: vecadd(a, a, x),
        }.items():
            with self.subTest(name):
                x = floats(N)
                loss = (floats(N).requires_grad_() * x).sum()
                write(x)
                with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
                    loss.backward()

    def test_inputs_and_refused_outputs_keep_their_version(self):
        a, c = floats(N), floats(N)
        ops.vecadd(cover(N), a, a, c)
        with self.refused("alias", "overlaps"):
            ops.vecadd(cover(N), a, c, c)
        self.assertEqual((a._version, c._version), (0, 1))

    @unittest.skipIf(ON_GPU, "a fault breaks the context")
    def test_kernel_that_fails_midway(self):
        out = floats(2)
        with self.refused("bounds", "index 9 is outside"):
            ops.gather(cover(2), out, floats(4), torch.tensor([0, 9], dtype=torch.int32))
        self.assertEqual(out._version, 1)

    def test_parameter_as_an_output(self):
        a, weight = floats(N), torch.nn.Parameter(floats(N))
        loss = weight.square().sum()
        with torch.no_grad():
            ops.vecadd(cover(N), a, a, weight)
            assert_close(weight, a + a)
            axpy(weight, a, 3.0)
            assert_close(weight, a * 3 + 64)
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            loss.backward()
        for output in (weight, weight[:], weight * 2):
            with self.refused("contract", r"'c' is an output, .* under torch.no_grad\(\)"):
                ops.vecadd(cover(N), a, a, output)
            with self.refused(
                "contract", "test::vecadd: 'c' is an output, but requires a gradient"
            ):
                torch.ops.test.vecadd(a, a, output)

    def test_dual_tensor_as_an_output(self):
        a, rows = floats(N), floats(N, 2)
        for name, write in {
            "kernel": lambda x: ops.vecadd(cover(N), a, a, x),
            "view": lambda x: ops.vecadd(cover(4), a, a, x[4:8]),
            "host function": lambda x: ops.row_sums(x, rows),
            "operator": lambda x: vecadd(a, a, x),
            "without gradients": torch.no_grad()(lambda x: vecadd(a, a, x)),
        }.items():
            with self.subTest(name):
                with forward_ad.dual_level():
                    dual = forward_ad.make_dual(floats(N), floats(N))
                    with self.refused("contract", "is an output, but has a forward-mode tangent"):
                        write(dual)
                    write(dual.detach())
                write(dual)

    def test_other_tensors_in_a_dual_level(self):
        a, c = floats(N), floats(N)
        with forward_ad.dual_level():
            vecadd(forward_ad.make_dual(a, floats(N)), a, c)
            assert_close(c, a + a)
            assert_close(row_sums(a[:, None]), a)
            with torch.inference_mode():
                c = floats(N)
                ops.vecadd(cover(N), a, a, c)
            assert_close(c, a + a)

    def test_inference_mode(self):
        with torch.inference_mode():
            a, c = floats(N), floats(N)
            ops.vecadd(cover(N), a, a, c)
        assert_close(c, a + a)


class Operators(Test):
    def test_pytorchs_own_checks(self):
        tests = ("test_schema", "test_faketensor")
        torch.library.opcheck(vecadd, (floats(N), floats(N), floats(N)), test_utils=tests)
        torch.library.opcheck(affine, (floats(4, 5), 2.0), test_utils=tests)

    def test_eager_and_compiled(self):
        backend = "inductor" if ON_GPU else "aot_eager"
        compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
        for x in (floats(9, 40), floats(17, 33)):
            assert_close(model(x), reference(x))
            assert_close(compiled(x), reference(x))

    def test_gradient(self):
        x = floats(3, 4).requires_grad_()
        affine(x, 4.0).sum().backward()
        assert_close(x.grad, torch.full_like(x, 4))

    def test_launch_checks_hold(self):
        c = floats(N)
        with self.refused("alias", "'c' .* overlaps 'a'"):
            torch.ops.test.vecadd(c, floats(N), c)

    def test_meta_tensors(self):
        a, meta = floats(N), torch.empty(N, device="meta")
        with self.refused("device", f"test::vecadd: 'b' is on meta, but 'a' is on {DEVICE}"):
            vecadd(a, meta, floats(N))
        with self.refused("device", f"'a' is on meta, but 'c' is on {DEVICE}"):
            vecadd(meta, meta, a)
        sums = kernelc.torch_op("test::sums", ops.row_sums, outputs=lambda x: floats(len(x)))
        with self.refused("device", f"'x' is on meta, but 'out' is on {DEVICE}"):
            sums(meta[:, None])
        self.assertIsNone(vecadd(meta, meta, torch.empty_like(meta)))
        self.assertTrue(row_sums(meta[:, None]).is_meta)

    def test_lazy_views(self):
        a, c = floats(N), floats(N)
        for mode in (torch.enable_grad, torch.inference_mode):
            with mode():
                with self.refused("contract", "test::vecadd: 'c' is negated lazily"):
                    vecadd(a, a, c.cfloat().conj().imag)
                with self.refused("contract", "test::vecadd: 'c' is conjugated lazily"):
                    vecadd(a, a, c.cfloat().conj())
                vecadd(torch._neg_view(a), a * 3, c.zero_())
                assert_close(c, a * 2)

    def test_defaults_that_a_schema_cannot_spell(self):
        extremes, out = kernelc.torch_op("test::extremes", ops.extremes), floats(4).double()
        extremes(out)
        self.assertEqual(out.tolist(), [1, 2.0**64, 5e-324, float("inf")])
        extremes(out, bits=2, most=4.0)
        self.assertEqual(out.tolist(), [1, 2, 5e-324, 4])

    def test_what_cannot_be_an_operator(self):
        for kernel, pattern in [
            (ops.vecadd, "needs a launch shape"),
            (ops.blend, "'how' is neither one array nor one number"),
            (ops.size_of, "has overloads"),
            (5, "is made of a kernel or a function, not 5"),
        ]:
            with self.refused("contract", pattern):
                kernelc.torch_op("test::wrong", kernel)


class Jax(Test):
    def test_input(self):
        a, b, c = jnp.arange(N, dtype=jnp.float32), floats(N), floats(N)
        ops.vecadd(cover(N), a, b, c)
        assert_close(c, b + torch.arange(N, device=DEVICE))

    def test_output(self):
        a, c = jnp.arange(N, dtype=jnp.float32), jnp.zeros(N)
        with self.refused("alias", "'c' is an output, but was given a read-only array"):
            ops.vecadd(cover(N), a, a, c)
        ops.vecadd(cover(N), a, a, kernelc.unsafe_writable(c))
        np.testing.assert_array_equal(c + 1, 2 * np.arange(N) + 1)


@unittest.skipUnless(ON_GPU, "needs a GPU")
class Streams(Test):
    def test_wrong_device(self):
        with self.refused("device", "'b' is on the CPU, but 'a' is on gpu:0"):
            ops.vecadd(cover(N), floats(N), torch.ones(N), floats(N))

    def test_pytorchs_current_stream(self):
        a, c, stream = floats(N), floats(N), torch.cuda.Stream()
        ops.vecadd(cover(N), a, a, c)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(DELAY)
            a.fill_(4)
            ops.vecadd(cover(N), a, a, c)
            self.assertFalse(stream.query())
            self.assertEqual(c.sum().item(), 8 * N)

    def test_cupys_current_stream(self):
        import cupy

        a, c = cupy.ones(N, cupy.float32), cupy.zeros(N, cupy.float32)
        a.fill(1)
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(DELAY)
            a.fill(4)
            ops.vecadd(cover(N), a, a, c)
            self.assertFalse(stream.done)
            ops.axpy(kernelc.partition(a, 64), c, 2)
            self.assertEqual(a.get().tolist(), [80] * N)

            # The launch goes on PyTorch's stream, after CuPy's work, and is over on return.
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(DELAY)
            a.fill(1)
            ops.vecadd(cover(N), a, torch.ones(N, device=DEVICE), c)
            self.assertEqual(c.get().tolist(), [2] * N)

    def test_temporaries_outlive_a_stream(self):
        import cupy

        x = cupy.ones((2, 40000), cupy.float32)
        cupy.cuda.Device().synchronize()
        for _ in range(3):
            with cupy.cuda.Stream(non_blocking=True):
                out = cupy.empty(2, cupy.float32)
                ops.row_sums(out, x)
                self.assertEqual(out.get().tolist(), [40000] * 2)

    def test_graph(self):
        x, graph = floats(2, 40000), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            # The tests run in order of their names, so this instance is first loaded here.
            marks = torch.zeros(10, dtype=torch.int32, device=DEVICE)
            ops.spread[3](cover(4), marks)
            out = model(x)
        for _ in range(2):
            x.normal_()
            graph.replay()
            model(floats(2, 40000))
            assert_close(out, reference(x), rtol=1e-4, atol=0)
        self.assertEqual(marks.tolist(), [3, 0, 0] * 3 + [3])

    def test_dropped_graphs_free_their_temporaries(self):
        x, out, stream = floats(2, 40000), floats(2), torch.cuda.Stream()
        torch.cuda.synchronize()

        def free_bytes_after(rounds):
            with torch.cuda.stream(stream):
                for _ in range(rounds):
                    graph = torch.cuda.CUDAGraph()
                    graph.capture_begin()
                    ops.through_scratch(out, x)
                    graph.capture_end()
                    out.zero_()
                    graph.replay()
                    stream.synchronize()
            assert_close(out, x.sum(1), rtol=0, atol=0.05)
            return torch.cuda.mem_get_info()[0]

        # Kept until the process ends, they would take 4 GiB.
        self.assertLess(free_bytes_after(10) - free_bytes_after(1000), 64 << 20)

    def test_compiled_into_graphs(self):
        compiled = torch.compile(lambda x: model(x), fullgraph=True, mode="reduce-overhead")
        for _ in range(4):
            x = floats(2, 40000)
            assert_close(compiled(x), reference(x), rtol=1e-4, atol=0)

    def test_bench(self):
        a, c = floats(1 << 20), floats(1 << 20)
        with torch.cuda.stream(torch.cuda.Stream()):
            timing = kernelc.bench(lambda: ops.vecadd(cover(len(c)), a, a, c), rounds=10)
        self.assertTrue(timing.flushed_l2)
        self.assertIn(torch.cuda.get_device_name(), timing.machine)
        assert_close(c, a + a)

    def test_fault_names_its_line(self):
        program = (
            "import common, kernelc, cupy as cp; ops = common.load_ops(); "
            "out, table = (cp.asarray([1], 'f') for _ in range(2)); "
            "ops.gather(kernelc.cover(1), out, table, cp.asarray([5], 'i')); kernelc.synchronize()"
        )
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        self.assertRegex(result.stderr, r"ops.cpp:\d+: kernel 'gather': index 5 is outside 'table'")


unittest.main()
