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
        freed = floats(N)
        freed.untyped_storage().resize_(0)
        for c, pattern in [
            (self.c.bfloat16(), "takes an array of float32, but was given one of bfloat16"),
            (self.c[None], "takes an array of rank 1"),
            (self.c.clone().requires_grad_(), "is an output, but requires a gradient"),
            (self.c.to_sparse(), "cannot be shared through DLPack"),
            (torch.empty(N, device="meta"), "cannot be shared through DLPack"),
            (self.c.cfloat().conj().imag, "is negated lazily"),
            (freed, "(has no memory|cannot be shared)"),
        ]:
            with self.subTest(pattern), self.refused("contract", f"'c' {pattern}"):
                ops.vecadd(cover(N), self.a, self.b, c)
        with self.refused("contract", "'values' is conjugated lazily"):
            ops.waves.phase.turn(cover(N), self.c.cfloat().conj(), 1j)

    def test_without_the_exchange_api(self):
        class Older(torch.Tensor):
            __dlpack_c_exchange_api__ = None

        ops.vecadd(cover(N), self.a, self.b.as_subclass(Older), self.c.as_subclass(Older))
        assert_close(self.c, self.a + self.b)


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

    def test_what_cannot_be_an_operator(self):
        for kernel, pattern in [
            (ops.vecadd, "needs a launch shape"),
            (ops.blend, "'how' is neither one array nor one number"),
            (ops.size_of, "has overloads"),
            (print, "takes a kernel or a host function"),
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
