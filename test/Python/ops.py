# REQUIRES: torch
# RUN: %pytest %s
"""`kernelc.ops` beside eager PyTorch in float64, which also tests the library's backward passes."""

import unittest

import torch
import torch.nn.functional as F
from common import ON_GPU, Test
from torch.testing import assert_close

import kernelc

ops = kernelc.ops
torch.manual_seed(1)
DEVICE = "cuda" if ON_GPU else "cpu"
TOLERANCES = {torch.float32: 2e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def floats(*shape, dtype=torch.float32):
    return torch.randn(*shape, device=DEVICE, dtype=dtype).requires_grad_()


def integers(low, high, *shape):
    return torch.randint(low, high, shape, device=DEVICE)


def compare(ours, theirs, *inputs):
    wide = [each.detach().double().requires_grad_() for each in inputs]
    result, expected = ours(*inputs), theirs(*wide)
    upstream = torch.randn_like(result)
    gradients = torch.autograd.grad(result, inputs, upstream)
    references = torch.autograd.grad(expected, wide, upstream.double())
    for value, reference in zip([result, *gradients], [expected, *references], strict=True):
        largest = reference.abs().max().item() if reference.numel() else 0
        limit = TOLERANCES[inputs[0].dtype] * max(largest, 1e-3)
        assert_close(value.double(), reference, atol=limit, rtol=0)


def rotate(x, cosines, sines, positions, interleaved):
    cos, sin = (table[positions].unsqueeze(-2).to(x.dtype) for table in (cosines, sines))
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    pair = a * cos - b * sin, b * cos + a * sin
    return torch.stack(pair, -1).flatten(-2) if interleaved else torch.cat(pair, -1)


def attend(q, k, v, causal):
    k, v = (each.repeat_interleave(q.size(1) // k.size(1), 1) for each in (k, v))
    seen = torch.ones(q.size(2), k.size(2), dtype=torch.bool, device=DEVICE)
    seen = seen.tril(k.size(2) - q.size(2)) if causal else seen
    scores = (q @ k.mT * q.size(-1) ** -0.5).masked_fill(~seen, -1e30)
    return (scores.softmax(-1) * seen) @ v


SHAPES = [
    # Several rows to a tile and one, each with few rows and with many.
    *[(1, 7, 100), (3, 401, 100), (1, 5, 3000), (2, 23, 1500)],
    # Too wide for a block to keep sums, then for any tile, and then for a cluster.
    *[(1, 270, 8200), (2, 17, 25000), (1, 2, 140000)],
    (0, 2, 100),
]


class Gradients(Test):
    def test_softmax(self):
        for shape in SHAPES:
            compare(ops.softmax, lambda x: x.softmax(-1), floats(*shape))
        compare(lambda x: ops.softmax(x.mT), lambda x: x.mT.softmax(-1), floats(2, 100, 7))

    def test_rms_norm(self):
        for shape in SHAPES:
            compare(
                ops.rms_norm,
                lambda x, w: F.rms_norm(x, w.shape, w, 1e-5),
                floats(*shape),
                floats(shape[-1]),
            )

    def test_layer_norm(self):
        for shape in SHAPES:
            compare(
                lambda x, w, b: ops.layer_norm(x + 3, w, b, 0),
                lambda x, w, b: F.layer_norm(x, w.shape, w, b, 0),
                floats(*shape),
                floats(shape[-1]),
                floats(shape[-1]),
            )

    def test_norms_of_doubles_keep_their_epsilon(self):
        x, weight = floats(2, 9, dtype=torch.float64) * 1e-3, floats(9, dtype=torch.float64)
        exactly = {"rtol": 1e-13, "atol": 1e-13}
        assert_close(ops.rms_norm(x, weight), F.rms_norm(x, [9], weight, 1e-5), **exactly)
        assert_close(ops.layer_norm(x, weight, None), F.layer_norm(x, [9], weight), **exactly)

    def test_norms_whose_squares_overflow(self):
        for width in (100, 25000, 40000):
            inputs = floats(1, 3, width), floats(width)
            compare(
                lambda x, w: ops.rms_norm(x * 1e30, w),
                lambda x, w: F.rms_norm(x, w.shape, w, 0),
                *inputs,
            )
            compare(
                lambda x, w: ops.layer_norm(x * 1e30, w, w),
                lambda x, w: F.layer_norm(x, w.shape, w, w, 0),
                *inputs,
            )

    def test_silu_multiply(self):
        def reference(gate, up):
            return F.silu(gate) * up

        compare(ops.silu_multiply, reference, floats(3, 9, 300), floats(3, 9, 300))
        compare(
            lambda x: ops.silu_multiply(*x.chunk(2, -1)),
            lambda x: reference(*x.chunk(2, -1)),
            floats(3, 9, 600),
        )

    def test_rope(self):
        angles = torch.rand(50, 20, device=DEVICE) * 6
        rest = angles.cos(), angles.sin(), integers(0, 50, 2, 9)
        for pairs in (False, True):
            compare(
                lambda x, pairs=pairs: ops.rope(x, *rest, interleaved=pairs),
                lambda x, pairs=pairs: rotate(x, *rest, pairs),
                floats(2, 9, 3, 40),
            )

    def test_rope_of_any_head(self):
        # Halves in whole vectors or not, in brief launches and longer ones, and wider than a block.
        for tokens, heads, half in [
            (3, 9, 40),
            (70, 33, 40),
            (3, 7, 33),
            (300, 7, 33),
            (2, 2, 1025),
        ]:
            angles = torch.rand(50, half, device=DEVICE) * 6
            rest = angles.cos(), angles.sin(), integers(0, 50, tokens)
            compare(
                lambda x, rest=rest: ops.rope(x, *rest),
                lambda x, rest=rest: rotate(x, *rest, False),
                floats(tokens, heads, 2 * half),
            )

    def test_embedding(self):
        ids = integers(-1, 30, 4, 50)
        compare(
            lambda table: ops.embedding(ids, table),
            lambda table: table[ids] * (ids >= 0).unsqueeze(-1),
            floats(70, 1100),
        )

    def test_cross_entropy(self):
        for rows, classes, reduction in [
            (70, 10, "mean"),
            (9, 1000, "none"),
            (3, 9000, "sum"),
            (5, 41001, "none"),
        ]:
            targets = integers(0, classes, rows)
            targets[1] = -100
            compare(
                lambda x, t=targets, r=reduction: ops.cross_entropy(x, t, r),
                lambda x, t=targets, r=reduction: F.cross_entropy(x, t, reduction=r),
                floats(rows, classes),
            )

    def test_cross_entropy_far_from_zero(self):
        targets = integers(0, 4, 3)
        offsets = torch.tensor([[-1e9], [1e8], [0.0]], device=targets.device)
        compare(
            lambda x: ops.cross_entropy(x + offsets, targets),
            lambda x: F.cross_entropy((x.float() + offsets).to(x.dtype), targets),
            floats(3, 4),
        )

    def test_products(self):
        compare(ops.linear, F.linear, floats(2, 33, 40), floats(70, 40), floats(70))
        compare(ops.matmul, torch.matmul, floats(2, 33, 40), floats(40, 70))
        compare(ops.matmul, torch.matmul, floats(2, 33, 40), floats(2, 40, 70))

    def test_a_frozen_weight(self):
        weight = floats(70, 40).detach()
        compare(lambda x: ops.linear(x, weight), lambda x: x @ weight.double().T, floats(5, 40))

    def test_attention(self):
        for queries, keys, size, causal in [
            (150, 200, 40, True),
            (200, 70, 64, True),
            (70, 140, 128, False),
            # So few keys that the heads which share them go to several runs.
            (900, 60, 88, False),
        ]:
            half = torch.float16
            compare(
                lambda q, k, v, c=causal: ops.attention(q.transpose(1, 2), k, v, causal=c),
                lambda q, k, v, c=causal: attend(q.transpose(1, 2), k, v, c),
                floats(1, queries, 4, size, dtype=half),
                floats(1, 2, keys, size, dtype=half),
                floats(1, 2, keys, size, dtype=half),
            )

    def test_attention_with_a_window(self):
        mask = torch.ones(90, 90, dtype=torch.bool, device=floats(1).device).tril().triu(-19)
        compare(
            lambda q, k, v: ops.attention(q, k, v, causal=True, window=20),
            lambda q, k, v: torch.nn.functional.scaled_dot_product_attention(q, k, v, mask),
            *(floats(1, 2, 90, 64, dtype=torch.float16) for _ in range(3)),
        )

    def test_without_a_batch_or_a_bias(self):
        one = integers(0, 5, 1)[0]
        compare(lambda table: ops.embedding(one, table), lambda table: table[one], floats(5, 8))
        compare(lambda x: ops.cross_entropy(x, one), lambda x: F.cross_entropy(x, one), floats(5))
        compare(
            lambda x, weight: ops.layer_norm(x, weight, None),
            lambda x, weight: F.layer_norm(x, [8], weight),
            floats(3, 8),
            floats(8),
        )

    def test_refusals(self):
        with self.refused("contract", r"linear: 'x' of \[2, 3\] does not fit 'weight'"):
            ops.linear(floats(2, 3), floats(4, 5))
        with self.refused("contract", "silu_multiply: the rank of 'gate' is 0"):
            ops.silu_multiply(floats(()), floats(()))
        with self.refused("contract", "softmax has no kernel for 'x': torch.int64 of rank 1"):
            ops.softmax(integers(0, 5, 4))
        with self.refused("contract", "rms_norm: .*'weight'"):
            ops.rms_norm(floats(1, 2, 8), floats(9))


def network(parts, parameters, ids):
    table, weight, inner, outer = parameters
    x = parts.embedding(ids, table)
    hidden = parts.silu_multiply(*parts.linear(parts.rms_norm(x, weight), inner).chunk(2, -1))
    return parts.cross_entropy(parts.linear(hidden, outer).flatten(0, 1), (ids * 7 % 31).flatten())


class Eager:
    embedding, linear, cross_entropy = F.embedding, F.linear, F.cross_entropy

    def rms_norm(x, weight):
        return F.rms_norm(x, weight.shape, weight, 1e-5)

    def silu_multiply(gate, up):
        return F.silu(gate) * up


class Training(Test):
    def train(self, loss_of):
        torch.manual_seed(2)
        parameters = [floats(31, 32), floats(32), floats(96, 32), floats(31, 48)]
        optimizer, losses = torch.optim.SGD(parameters, lr=0.01), []
        for _ in range(20):
            optimizer.zero_grad()
            losses.append(loss := loss_of(parameters, integers(0, 31, 4, 16)))
            loss.backward()
            optimizer.step()
        return torch.stack(losses).detach()

    def test_the_loss_follows_eager(self):
        expected = self.train(lambda *given: network(Eager, *given))
        self.assertLess(expected[-1], expected[0] / 2)
        assert_close(self.train(lambda *given: network(ops, *given)), expected, rtol=1e-3, atol=0)
        backend = {"mode": "reduce-overhead"} if ON_GPU else {"backend": "aot_eager"}
        compiled = torch.compile(lambda *given: network(ops, *given), fullgraph=True, **backend)
        assert_close(
            self.train(lambda *given: compiled(*given).clone()), expected, rtol=1e-3, atol=0
        )

    @unittest.skipUnless(ON_GPU, "only a GPU has graphs")
    def test_a_graph_of_both_passes(self):
        x, weight = floats(1, 300, 512), floats(512)

        def step():
            return torch.autograd.grad(ops.rms_norm(x, weight).square().sum(), [x, weight])

        with torch.cuda.stream(torch.cuda.Stream()):
            step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            replayed = step()
        x.detach().normal_()
        graph.replay()
        assert_close(replayed, step(), rtol=0, atol=0)


unittest.main()
