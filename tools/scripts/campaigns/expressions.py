"""Writes random integer expressions, and tracks their C++ types and what they depend on."""

import random
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")


class Varies(IntEnum):
    """Between what a value may differ."""

    NEVER = 0
    BY_LAUNCH = 1
    BY_BLOCK = 2
    BY_THREAD = 3


@dataclass(frozen=True, order=True)
class Type:
    bits: int
    unsigned: bool

    def __str__(self) -> str:
        return f"{'u' if self.unsigned else 'i'}{self.bits}"

    def promoted(self) -> "Type":
        return I32 if self.bits < 32 else self

    def common(self, other: "Type") -> "Type":
        return max(self.promoted(), other.promoted())

    def literal(self, value: int) -> str:
        if abs(value) < 2**31:
            return str(value) if value >= 0 else f"({value})"
        low = f"{value % 2**64:#x}u"
        if self.bits < 128 or 0 <= value < 2**64:
            return f"{self}({low})"
        return f"{self}(u128({(value >> 64) % 2**64:#x}u) << 64 | {low})"


TYPES = [Type(bits, unsigned) for bits in (8, 16, 32, 64, 128) for unsigned in (False, True)]
I8, U8, I16, U16, I32, U32, I64, U64, I128, U128 = TYPES


@dataclass(frozen=True)
class Value:
    """Its text needs no parentheses around it."""

    text: str
    type: Type
    varies: Varies

    def __str__(self) -> str:
        return self.text

    def cast(self, to: Type) -> "Value":
        return self if to == self.type else Value(f"{to}({self})", to, self.varies)


def derived(text: str, type: Type, *operands: Value) -> Value:
    return Value(text, type, max(operand.varies for operand in operands))


def binary(left: Value, operator: str, right: Value) -> Value:
    type = left.type.promoted() if operator in ("<<", ">>") else left.type.common(right.type)
    if operator in ("min", "max"):
        return derived(f"std::{operator}<{type}>({left}, {right})", type, left, right)
    return derived(f"({left} {operator} {right})", type, left, right)


def constant(value: int, type: Type = I32) -> Value:
    return Value(type.literal(value), I32 if abs(value) < 2**31 else type, Varies.NEVER)


PARAMETERS = {"n": I32, "m": I32, "u": U32, "p": I64, "q": U64, "c": I8, "h": U16}
OPERATORS = {"+": 6, "-": 3, "*": 6, "/": 4, "%": 3, "<<": 2, ">>": 3}
OPERATORS |= {"&": 2, "|": 1, "^": 1, "min": 1, "max": 1}
FORMS = {"binary": 20, "cast": 3, "select": 1, "unary": 1, "real": 1}


class Dice(random.Random):
    def pick(self, *choices: T) -> T:
        return self.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: dict[T, int]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def skew(self, weights: dict[T, int]) -> dict[T, int]:
        """Favours a few choices, so that rare ones meet in one kernel."""
        return {choice: weight * self.pick(1, 1, 1, 3, 10) for choice, weight in weights.items()}


class Expressions:
    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.types = dice.choices(TYPES, [1, 1, 1, 1, 3, 3, 3, 3, 2, 2], k=2)
        self.operators, self.forms = dice.skew(OPERATORS), dice.skew(FORMS)
        names = dice.choices(list(PARAMETERS), [3, 1, 2, 3, 2, 1, 1], k=2)
        self.parameters = [Value(name, PARAMETERS[name], Varies.BY_LAUNCH) for name in names]
        self.thread = Value("t", I32, Varies.BY_THREAD)
        self.position = Value("i", I64, Varies.BY_THREAD)
        # The counters and variables that are in scope.
        self.variables: list[Value] = []
        self.reads_data = dice.chance(0.3)

    def type(self) -> Type:
        return self.dice.choice(self.types)

    def parameter(self) -> Value:
        return self.dice.choice(self.parameters)

    def exponent(self, type: Type) -> int:
        """A valid distance for a shift."""
        bits = type.bits
        if self.dice.chance(0.5):
            return self.dice.randint(1, 5)
        return self.dice.pick(
            bits // 2 - 1, bits // 2, bits // 2, bits - 2, bits - 1, self.dice.randrange(bits)
        )

    def constant(self, type: Type) -> Value:
        if self.dice.chance(0.8):
            return constant(self.dice.pick(1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 63, 64, 100, 1024))
        near = 2 ** self.exponent(type) + self.dice.pick(-1, 0, 0, 1)
        return constant(near * self.dice.pick(1, 1, 1, -1), type)

    def leaf(self, most: Varies) -> Value:
        """Never a constant, which would let Clang fold undefined behaviour."""
        dice = self.dice
        variables = [variable for variable in self.variables if variable.varies <= most]
        if variables and dice.chance(0.55):
            return dice.choice(variables[-3:])
        if most >= Varies.BY_BLOCK and self.reads_data and dice.chance(0.35):
            index = dice.pick("t", "i") if most == Varies.BY_THREAD else dice.pick("0", "b")
            tensor, type = dice.pick(("in", I32), ("in", I32), ("wide", U64))
            return Value(f"{tensor}[{index}]", type, most)
        if most == Varies.BY_THREAD and dice.chance(0.8):
            return dice.pick(self.thread, self.position)
        if most >= Varies.BY_BLOCK and dice.chance(0.3):
            return Value("b", I64, Varies.BY_BLOCK)
        if dice.chance(0.12):
            return Value(dice.pick("in.size()", "blocks"), I64, Varies.BY_LAUNCH)
        return self.parameter()

    def operand(self, left: Value, operator: str, depth: int, most: Varies) -> Value:
        """What stands to the right of an operator."""
        type = left.type.promoted()
        if operator in ("<<", ">>"):
            if self.dice.chance(0.8):
                return constant(self.exponent(type))
            distance = self.leaf(most)
            if self.dice.chance(0.3):
                return distance
            return binary(distance, "&", constant(self.dice.pick(3, type.bits - 1)))
        source = self.dice.random()
        if source < (0.4 if operator == "*" else 0.7 if operator in "/%" else 0.5):
            return self.constant(type)
        right = self.parameter() if source < 0.85 else self.integer(depth, most)
        return self.constant(type) if right == left and operator != "*" else right

    def apply(self, left: Value, depth: int, most: Varies) -> Value:
        """One more operation on `left`."""
        dice = self.dice
        form = dice.weighted(self.forms)
        if form == "cast":
            return left.cast(self.type())
        if form == "select":
            condition, other = self.condition(depth, most), self.operand(left, "+", depth, most)
            type = left.type if left.type == other.type else left.type.common(other.type)
            return derived(f"({condition} ? {left} : {other})", type, condition, left, other)
        if form == "unary":
            if dice.chance(0.7):
                return derived(f"({dice.pick('-', '~')}{left})", left.type.promoted(), left)
            call = dice.pick("popcountg({})", "clzg({}, 0)", "ctzg({}, 0)")
            return derived(f"__builtin_{call.format(left.cast(dice.pick(U32, U64)))}", I32, left)
        if form == "real":
            return self.through_real(left)
        if dice.chance(0.3):
            left = left.cast(self.type())
        operator = dice.weighted(self.operators)
        right = self.operand(left, operator, depth, most)
        if operator in ("-", "/", "%") and dice.chance(0.4 if operator == "-" else 0.1):
            left, right = right, left
        return binary(left, operator, right)

    def through_real(self, value: Value) -> Value:
        real, parameter = self.dice.pick(("float", "x"), ("float", "x"), ("double", "y"))
        operation = self.dice.pick(
            "", f" * {parameter}", f" + {parameter}", f" / {parameter}", " * 0.5f", " * x + 0.5f"
        )
        type = self.dice.pick(I32, self.type())
        return derived(f"{type}({real}({value}){operation})", type, value)

    def integer(self, depth: int, most: Varies = Varies.BY_THREAD) -> Value:
        value = self.leaf(most)
        for _ in range(depth):
            value = self.apply(value, min(depth - 1, self.dice.pick(0, 0, 1)), most)
        return value

    def condition(self, depth: int, most: Varies = Varies.BY_THREAD) -> Value:
        left = self.integer(depth, most)
        right = self.operand(left, "+", 0, most)
        comparison = self.dice.pick("<", "<", "<=", ">", ">=", "==", "!=")
        result = derived(f"({left} {comparison} {right})", I32, left, right)
        if self.dice.chance(0.15):
            other = self.condition(0, most)
            return derived(f"({result} {self.dice.pick('&&', '||')} {other})", I32, result, other)
        return result
