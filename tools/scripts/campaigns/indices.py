"""Chooses indices: for reads any that may stay in bounds, and for writes one for each thread."""

from .draft import Draft
from .expressions import I64, Value, Varies, binary, constant

LAYOUTS = [
    "b * {span} + {index}",
    "b * {span} + {index}",
    "{index} * blocks + b",
    "out.size() - 1 - (b * {span} + {index})",
    "b * ({span} + (m & 15)) + {index} + (n & 7)",
    "(blocks - 1 - b) * {span} + {index}",
]
OVERLAPPING_LAYOUTS = [
    "b * ({span} / 2 - 1) + {index}",
    "{index}",
    "b * (n & 255) + {index}",
    "b / 2 * {span} + {index}",
]


def confined(draft: Draft, extent: str) -> tuple[str, str]:
    """An index for an axis, and the guard that it needs, if any. Many are left to the checks."""
    dice = draft.dice
    value = draft.expressions.integer(dice.pick(0, 1, 1, 2, 2, 2, 3, 3, 4))
    index = value.cast(I64) if value.type.bits > 64 else value
    is_fixed = extent.isdigit()
    last = f"{extent} - {int(not draft.slips())}"
    if dice.chance(0.15 if is_fixed else 0.5):
        return str(index), ""
    if dice.chance(0.6):
        return dice.pick(
            f"{index} % {extent}",
            f"u64({value}) % {extent}",
            f"{index} & {2 ** (int(extent).bit_length() - 1) - 1 if is_fixed else 63}",
            f"std::min<i64>({value}, {last})",
            f"std::min<u64>({value}, {last})",
            f"std::clamp<i64>({value}, 0, std::max<i64>({last}, 0))",
        ), ""
    name = draft.name("j")
    draft.emit(f"const auto {name} = {value};")
    return f"i64({name})", dice.pick(
        f"{name} <= {last}",
        f"{name} >= 0 && {name} <= {last}",
        f"{name} >= 0 && {name} < {extent}",
        f"{draft.expressions.type()}({name}) < {extent}",
        f"u64({name}) < {extent}",
    )


def permutation(draft: Draft) -> str:
    """An index below twice the block's size that differs from thread to thread."""
    size, k = draft.threads, draft.dice.pick(1, 2, 3, 5, 7)
    index = draft.dice.pick(
        "t",
        "t",
        f"t + {k}",
        f"{size - 1} - t",
        f"(t + {k}) % {size}",
        f"t ^ {k}",
        f"2 * t + {k % 2}",
        "t << 1",
        f"t % 8 * {size // 8} + t / 8",
        "t + t / 16",
        f"t * 5 % {size}",
        "t ^ (t >> 3)",
        "(t & ~7) | (7 - (t & 7))",
        f"t + (i32({draft.expressions.integer(1, Varies.BY_BLOCK)}) & 7)",
        f"t < {k} ? t + {size} : t",
    )
    return f"({index})"


def collision(draft: Draft) -> str:
    """An index that some threads share, at least for some arguments."""
    size = draft.threads
    index = draft.dice.pick(
        "t / 2",
        f"t % {size - 1}",
        "t & ~32",
        f"t * 2 % {size}",
        "t | (t >> 4 & 1)",
        "t * (m & 1)",
        "in[t] & 7",
        f"t == {size - 1} ? 0 : t",
        "u8(t * 8) / 8",
        "t + (n == 33 && t == 3)",
        "t + (b == 2 && t == 0)",
        f"t + {draft.expressions.condition(1)}",
        f"u32({draft.expressions.integer(2)}) % {size}",
    )
    return f"({index})"


def transformed(draft: Draft, value: Value) -> Value:
    """Applies steps that would keep different values apart, if nothing wrapped or slipped."""
    dice, expressions = draft.dice, draft.expressions
    for _ in range(dice.pick(1, 1, 2, 2, 3)):
        step = dice.randrange(8)
        if step < 2:
            offset = expressions.integer(dice.pick(0, 1), Varies.BY_LAUNCH)
            value = binary(value, dice.pick("+", "+", "+", "-", "^"), offset)
        elif step < 4:
            factor = dice.pick(expressions.parameter(), expressions.constant(value.type))
            if factor.varies and not draft.slips():
                draft.require(f"{factor} > 0")
            value = binary(value, "*", factor)
        elif step == 4:
            value = value.cast(expressions.type())
        elif step < 7:
            value = rescaled(draft, value.cast(expressions.type()))
        else:
            value = expressions.apply(value, 0, Varies.BY_LAUNCH)
    return value.cast(I64) if value.type.bits > 64 else value


def rescaled(draft: Draft, value: Value) -> Value:
    """Scales up by a power of two and down by nearly the same, as fixed-point code does."""
    type = value.type.promoted()
    up = draft.expressions.exponent(type)
    down = min(max(up + draft.dice.pick(-1, 0, 0, 0, 1), 0), type.bits - 1)
    for exponent, shift, operator in ((up, "<<", "*"), (down, ">>", "/")):
        if draft.dice.chance(0.5):
            value = binary(value, shift, constant(exponent))
        else:
            value = binary(value, operator, constant(2**exponent, type))
    return value
