"""Triton's kernels for variety.py. Sizes must divide evenly."""

# mypy: disallow-untyped-decorators=False
import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def _offsets(rows: tensor, pitch: constexpr, columns: tensor) -> tensor:
    return rows[:, None] * pitch + columns[None, :]


@triton.jit
def _span(axis: constexpr, length: constexpr) -> tensor:
    return tl.program_id(axis) * length + tl.arange(0, length)


@triton.jit
def convolution(
    y: tensor, x: tensor, w: tensor, side: constexpr, channels: constexpr, width: constexpr
) -> None:
    pixels, outputs, step = _span(1, 128), _span(0, width), tl.arange(0, 64)
    total = tl.zeros([128, width], tl.float32)
    for i in range(9 * channels // 64):
        tap, k = i // (channels // 64), i % (channels // 64) * 64
        down, right = tap // 3 - 1, tap % 3 - 1
        row, column = pixels // side % side + down, pixels % side + right
        inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
        places = _offsets(pixels + down * side + right, channels, k + step)
        weights = tl.load(w + _offsets(tap * channels + outputs, channels, k + step))
        total = tl.dot(tl.load(x + places, inside[:, None], 0), weights.T, total)
    tl.store(y + _offsets(pixels, channels, outputs), total)


@triton.jit
def linear_attention(
    out: tensor, q: tensor, k: tensor, v: tensor, tokens: constexpr, width: constexpr
) -> None:
    step = tl.arange(0, 64)
    state = tl.zeros([128, width], tl.float32)
    for chunk in range(0, tokens, 64):
        rows = tl.program_id(1) * tokens + chunk + step
        whole, part = _offsets(rows, 128, tl.arange(0, 128)), _offsets(rows, 128, _span(0, width))
        queries, keys, values = tl.load(q + whole), tl.load(k + whole), tl.load(v + part)
        scores = tl.where(step[:, None] >= step[None, :], tl.dot(queries, keys.T), 0)
        earlier = tl.dot(queries, state.to(tl.bfloat16))
        tl.store(out + part, tl.dot(scores.to(tl.bfloat16), values, earlier))
        state = tl.dot(keys.T, values, state)


@triton.jit
def window_attention(
    out: tensor,
    q: tensor,
    k: tensor,
    v: tensor,
    slopes: tensor,
    window: constexpr,
    scale: constexpr,
    tokens: constexpr,
    width: constexpr,
) -> None:
    rows, first, head = _span(0, 128), tl.program_id(0) * 128, tl.program_id(1)
    own = _offsets(head * tokens + rows, 128, tl.arange(0, 128))
    queries, slope = tl.load(q + own), tl.load(slopes + head)
    top, total = tl.full([128], -1e30, tl.float32), tl.zeros([128], tl.float32)
    result = tl.zeros([128, 128], tl.float32)
    for j in range(tl.maximum(first - window + 1, 0) // width * width, first + 128, width):
        columns = j + tl.arange(0, width)
        places = _offsets(head * tokens + columns, 128, tl.arange(0, 128))
        distance = rows[:, None] - columns[None, :]
        scores = tl.dot(queries, tl.load(k + places).T) * scale - distance * slope
        scores = tl.where((distance >= 0) & (distance < window), scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        total, top = total * decay + tl.sum(weights, 1), new_top
        result = tl.dot(weights.to(tl.bfloat16), tl.load(v + places), result * decay[:, None])
    tl.store(out + own, result / total[:, None])


@triton.jit
def block_sparse(
    c: tensor,
    blocks: tensor,
    starts: tensor,
    columns: tensor,
    b: tensor,
    size: constexpr,
    width: constexpr,
) -> None:
    outputs, step, row = _span(0, width), tl.arange(0, 64), tl.program_id(1)
    total = tl.zeros([128, width], tl.float32)
    for i in range(tl.load(starts + row), tl.load(starts + row + 1)):
        left = tl.load(blocks + _offsets(i * 128 + tl.arange(0, 128), 64, step))
        right = tl.load(b + _offsets(tl.load(columns + i) * 64 + step, size, outputs))
        total = tl.dot(left, right, total)
    tl.store(c + _offsets(_span(1, 128), size, outputs), total)


@triton.jit
def low_rank(
    y: tensor, x: tensor, w: tensor, down: tensor, up: tensor, size: constexpr, width: constexpr
) -> None:
    rows, outputs, ranks = _span(1, 128), _span(0, width), tl.arange(0, 32)
    total, narrow = tl.zeros([128, width], tl.float32), tl.zeros([128, 32], tl.float32)
    for k in range(0, size, 64):
        step = k + tl.arange(0, 64)
        left = tl.load(x + _offsets(rows, size, step))
        total = tl.dot(left, tl.load(w + _offsets(outputs, size, step)).T, total)
        narrow = tl.dot(left, tl.load(down + _offsets(ranks, size, step)).T, narrow)
    total = tl.dot(narrow.to(tl.bfloat16), tl.load(up + _offsets(outputs, 32, ranks)).T, total)
    tl.store(y + _offsets(rows, size, outputs), total)


@triton.jit
def quantized(
    y: tensor,
    x: tensor,
    w: tensor,
    x_scales: tensor,
    w_scales: tensor,
    size: constexpr,
    width: constexpr,
) -> None:
    rows, outputs = _span(1, 128), _span(0, width)
    total = tl.zeros([128, width], tl.int32)
    for k in range(0, size, 128):
        step = k + tl.arange(0, 128)
        right = tl.load(w + _offsets(outputs, size, step)).T
        total = tl.dot(tl.load(x + _offsets(rows, size, step)), right, total, out_dtype=tl.int32)
    scales = tl.load(x_scales + rows)[:, None] * tl.load(w_scales + outputs)[None, :]
    tl.store(y + _offsets(rows, size, outputs), total * scales)


@triton.jit
def embedding_bag(
    y: tensor, table: tensor, ids: tensor, count: constexpr, size: constexpr, width: constexpr
) -> None:
    bag, columns = tl.program_id(1), _span(0, width)
    total = tl.zeros([16, width], tl.float32)
    for k in range(0, count, 16):
        rows = tl.load(ids + bag * count + k + tl.arange(0, 16))
        total += tl.load(table + _offsets(rows, size, columns))
    tl.store(y + bag * size + columns, tl.sum(total, 0))
