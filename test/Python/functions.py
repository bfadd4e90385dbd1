# REQUIRES: torch, jax
# RUN: %pytest %s
"""Users' kernels as functions of PyTorch and of JAX."""

import functools
import os
import tempfile
import unittest

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["TORCHINDUCTOR_CACHE_DIR"] = unittest.enterModuleContext(tempfile.TemporaryDirectory())

import jax
import jax.numpy as jnp
import numpy as np
import torch
from common import INPUTS, ON_GPU, Test
from torch.autograd import forward_ad
from torch.testing import assert_close

import kernelc

kernels = kernelc.load(INPUTS / "gradients.cpp")
DEVICE = "cuda" if ON_GPU else "cpu"


def covering(first, *_):
    return kernelc.cover(len(first))


SHAPES = {"shape": covering, "backward_shape": covering}
pick = kernelc.torch_function(
    "test::pick",
    kernels.pick,
    kernels.pick_backward,
    outputs=lambda x, places, *_: x.new_empty(len(places)),
    **SHAPES,
)
jax_pick = kernelc.jax_function(
    kernels.pick,
    kernels.pick_backward,
    outputs=lambda x, places, *_: jax.ShapeDtypeStruct(places.shape, x.dtype),
    **SHAPES,
)
PLACES = [3, 0, 3, 3, 9]


class Torch(Test):
    def setUp(self):
        self.x = torch.randn(10, device=DEVICE, requires_grad=True)
        self.places = torch.tensor(PLACES, device=DEVICE, dtype=torch.int32)

    def check(self, function):
        result, expected = function(self.x, self.places, factor=3), 3 * self.x[self.places] ** 2
        assert_close(result, expected)
        assert_close(*(torch.autograd.grad(each.sum(), self.x) for each in (result, expected)))

    def test_eager(self):
        self.check(pick)
        assert_close(pick(self.x.detach(), self.places), self.x[self.places].detach() ** 2)
        with torch.no_grad():
            self.assertFalse(pick(self.x, self.places).requires_grad)

    def test_compiled(self):
        self.check(torch.compile(pick, fullgraph=True, dynamic=True, backend="aot_eager"))

    def test_traced(self):
        traced = torch.fx.experimental.proxy_tensor.make_fx(lambda x, places: pick(x, places))(
            self.x.detach(), self.places
        )
        assert_close(
            traced(self.x.detach() * 2, self.places), pick(self.x * 2, self.places).detach()
        )
        self.assertTrue(pick(self.x.to("meta"), self.places.to("meta")).is_meta)

    def test_a_changed_input_is_noticed(self):
        x = self.x * 1
        result = pick(x, self.places)
        x += 1
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            result.sum().backward()

    def test_no_gradient_is_silently_zero(self):
        def forward(y: kernelc.Output, x, bias):
            y.copy_(x + bias)

        def backward(d_x: kernelc.Output, d_y):
            d_x.copy_(d_y)

        add = kernelc.torch_function(
            "test::add", forward, backward, outputs=lambda x, _: torch.empty_like(x)
        )
        with self.refused(
            "contract", "'bias' needs a gradient, but no backward kernel writes 'd_bias'"
        ):
            add(self.x, self.x).sum().backward()
        with self.refused("contract", "has no second derivative"):
            torch.autograd.grad(pick(self.x, self.places).sum(), self.x, create_graph=True)
        with forward_ad.dual_level(), self.assertRaises(NotImplementedError):
            pick(forward_ad.make_dual(self.x.detach(), self.x.detach()), self.places)

    def test_an_output_for_the_backward_pass_gets_no_zeros(self):
        def forward(kept: kernelc.Output, y: kernelc.Output, x):
            kept.copy_(2 * x)
            y.copy_(x * x)

        def backward(d_x: kernelc.Output, kept, d_y):
            d_x.copy_(kept * d_y)

        class Blocked(torch.autograd.Function):
            forward = staticmethod(lambda _, y: y.clone())
            backward = staticmethod(lambda *_: None)

        square = kernelc.torch_function(
            "test::square", forward, backward, outputs=lambda x: (x.clone(), x.clone())
        )
        y, upstream = square(self.x)[1], torch.randn_like(self.x)
        with torch.profiler.profile() as profile:
            (gradient,) = torch.autograd.grad(y, self.x, upstream)
        assert_close(gradient, 2 * self.x * upstream)
        names = {each.name for each in profile.events()}
        self.assertEqual(names & {"aten::mul", "aten::zeros"}, {"aten::mul"})
        (Blocked.apply(square(self.x)[1]) + self.x).sum().backward()
        assert_close(self.x.grad, torch.ones_like(self.x))

    def test_a_name_that_is_used_again(self):
        def define(factor):
            def forward(y: kernelc.Output, x):
                y.copy_(factor * x)

            def backward(d_x: kernelc.Output, d_y):
                d_x.copy_(factor * d_y)

            return kernelc.torch_function(
                "test::again", forward, backward, outputs=torch.empty_like
            )

        for factor, function in [(factor, define(factor)) for factor in (2, 3)]:
            assert_close(torch.compile(function, backend="aot_eager")(self.x), factor * self.x)

    def test_the_compile_cache_notices_other_outputs(self):
        def copy(y: kernelc.Output, x):
            y.copy_(x)

        x = self.x.detach()
        for dtype in (torch.float16, torch.float32):
            torch.compiler.reset()
            convert = kernelc.torch_op(
                "test::convert", copy, outputs=functools.partial(torch.empty_like, dtype=dtype)
            )
            result = torch.compile(lambda x: convert(x).float() + 1)(x)  # noqa: B023
            assert_close(result, x.to(dtype).float() + 1)

    def test_wrong_names(self):
        def backward(d_x: kernelc.Output, gradient): ...

        with self.refused(
            "contract", "'gradient' matches nothing of kernel 'pick', which offers d_x"
        ):
            kernelc.torch_function(
                "test::wrong", kernels.pick, backward, outputs=len, shape=covering
            )
        with self.refused("contract", "'places' is missing"):
            pick(self.x)


class Jax(Test):
    def setUp(self):
        device = jax.devices("gpu" if ON_GPU else "cpu")[0]
        self.x, self.places = jax.device_put((jnp.linspace(-1, 2, 10), jnp.array(PLACES)), device)

    def test_jit_and_grad(self):
        ours = jax.jit(jax.value_and_grad(lambda x: jnp.sin(jax_pick(x + 1, self.places, 3)).sum()))
        theirs = jax.value_and_grad(lambda x: jnp.sin(3 * (x + 1)[self.places] ** 2).sum())
        for x in (self.x, self.x / 2):
            for result, expected in zip(ours(x), theirs(x), strict=True):
                np.testing.assert_allclose(result, expected, rtol=1e-4)

    def test_vmap_and_templates(self):
        double = kernelc.jax_function(kernels.twice[64], outputs=lambda x: x)
        rows = jnp.stack([self.x, -self.x]).astype(jnp.bfloat16)
        np.testing.assert_array_equal(jax.jit(jax.vmap(double))(rows), 2 * rows)
        with self.refused("contract", "no backward kernel writes 'd_x'"):
            jax.grad(lambda x: double(x).sum())(self.x)

    def test_a_python_pass_adds_to_zeros(self):
        def add_up(total: kernelc.Output, x, places):
            kernels.pick_backward(covering(x), x, total, x, places, 0.5)

        function = kernelc.jax_function(add_up, outputs=lambda x, places: x)
        places = jnp.zeros_like(self.x, dtype=int)
        for _ in range(20):
            np.testing.assert_allclose(function(self.x, places), [-5] + [0] * 9, rtol=1e-5)

    def test_the_sign_of_zero(self):
        for zero in (0.0, -0.0):
            self.assertEqual(np.signbit(jax_pick(self.x, self.places, zero))[0], np.signbit(zero))

    def test_refusals(self):
        with self.refused("contract", "cannot be tuned on XLA's buffers"):
            kernelc.jax_function(kernelc.autotune(kernels.twice, [32, 64]), outputs=len)
        with self.refused("contract", "'factor' is a number, which cannot be traced"):
            jax.jit(jax_pick)(self.x, self.places, 2.0)
        with self.assertRaisesRegex(Exception, "'places' .*float32"):
            jax_pick(self.x, self.x).block_until_ready()


unittest.main()
