# REQUIRES: torch, jax
# RUN: %pytest %s
"""None for a `std::optional` slice or tensor."""

import os
import unittest

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy as np
import torch
from common import INPUTS, Test
from torch.testing import assert_close

import kernelc

ops = kernelc.load(INPUTS / "optional.cpp")
COVER = kernelc.cover(100)


class Optional(Test):
    def setUp(self):
        self.x, self.bias, self.y, self.copy = torch.randn(4, 100)

    def test_a_kernel(self):
        x, bias, y, copy = self.x, self.bias, self.y, self.copy
        ops.shift(COVER, y, x, None, None)
        assert_close(y, x)
        ops.shift(COVER, y, x, bias)
        assert_close(y, x + bias)
        ops.shift(COVER, y, x, copy=copy)
        assert_close((y, copy), (x, x))
        with self.refused("alias", "'y' .* overlaps 'bias'"):
            ops.shift(COVER, y, x, y)
        with self.refused("contract", "'x' takes an array, but .* NoneType"):
            ops.shift(COVER, y, None)
        self.assertIn("bias: _kc.Array | None = ...", kernelc.stubs(ops))

    def test_an_empty_one_is_used(self):
        ops.careless(kernelc.Config(1, 100), self.y, (None, self.x))
        assert_close(self.y, self.x[0].expand(100))
        with self.refused("bounds", "optional.cpp:23: .* is empty"):
            ops.careless(kernelc.Config(1, 100), self.y, (self.x, None))

    def test_a_template(self):
        ops.add(self.y, self.x, self.bias.double())
        assert_close(self.y, self.x + self.bias)
        ops.add(self.y, self.x, None)
        assert_close(self.y, self.x)
        ops.add(self.y, self.bias)
        assert_close(self.y, self.bias)

    def test_a_host_function(self):
        self.assertEqual(ops.shift_on_host(self.y, None, self.x, self.bias), 1)
        assert_close(self.y, self.x + self.bias)
        self.assertEqual(ops.shift_on_host(self.y, self.copy, self.x), 2)
        assert_close((self.y, self.copy), (self.x, self.x))
        for given in (None, self.y):
            with self.refused("contract", "'out' is an output, but the function assigned"):
                ops.invent(given)

    def test_an_operator(self):
        shift = kernelc.torch_op("optional::shift", ops.shift, shape=lambda *_: COVER)

        def both(x, bias):
            y, z, copy = (torch.empty_like(x) for _ in range(3))
            shift(y, x, bias)
            shift(z, x, None, copy)
            return y, z, copy

        for function in (both, torch.compile(both, fullgraph=True, backend="aot_eager")):
            assert_close(function(self.x, self.bias), (self.x + self.bias, self.x, self.x))

    def test_gradients(self):
        weigh = kernelc.torch_function(
            "optional::weigh", ops.weigh, ops.weigh_backward, outputs=lambda x, _: x.clone()
        )
        x, weight = (each.clone().requires_grad_() for each in (self.x, self.bias))
        for function in (weigh, torch.compile(weigh, fullgraph=True, backend="aot_eager")):
            assert_close(torch.autograd.grad(function(x, weight).sum(), (x, weight)), (weight, x))
            assert_close(torch.autograd.grad(function(x).sum(), x)[0], torch.ones(100))

    def test_gradients_in_jax(self):
        weigh = kernelc.jax_function(ops.weigh, ops.weigh_backward, outputs=lambda x, _: x)
        x, weight = self.x.numpy(), self.bias.numpy()
        gradients = jax.grad(lambda *given: weigh(*given).sum(), (0, 1))(x, weight)
        np.testing.assert_allclose(gradients, (weight, x))
        np.testing.assert_array_equal(jax.grad(lambda x: weigh(x, None).sum())(x), np.ones(100))


unittest.main()
