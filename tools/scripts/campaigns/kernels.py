"""Writes seeded random kernels, whose text suits both kernelc and the oracle."""

import random
import re
from dataclasses import dataclass

from .draft import Draft
from .expressions import PARAMETERS, Varies
from .statements import Statements
from .views import with_views

# The members of `Arguments` in host/prelude.h.
ARGUMENTS = {
    "in": "kc::Slice<i32>",
    "wide": "kc::Slice<u64>",
    "plane": "kc::Slice<i32, 2>",
    "out": "kc::DisjointSlice<u32>",
    "table": "kc::DisjointSlice<u32, 2>",
    "counters": "kc::AtomicSlice<u32>",
    "sink": "kc::DisjointSlice<u64>",
    **{name: str(type) for name, type in PARAMETERS.items()},
    "x": "float",
    "y": "double",
}


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    # Its line in the list of kernels that host/prelude.h declares.
    entry: str
    # Whether its threads write where others might, or wait for each other.
    interacts: bool


def program(kernels: list[Kernel]) -> str:
    """Each kernel stands in a file of its own name, so that diagnostics name it."""
    sources = "".join(f'#line 1 "{kernel.name}"\n{kernel.source}' for kernel in kernels)
    entries = "".join(f"  {kernel.entry},\n" for kernel in kernels)
    return f"""{sources}#line 1 "list"
#pragma clang optimize off
const campaign::Kernel campaign::kernels[] = {{
{entries}  {{}}}};
"""


def names_in(lines: list[str]) -> set[str]:
    return set(re.findall(r"(?<![\w.])[a-z]\w*", "\n".join(lines)))


def add_requirements(draft: Draft) -> None:
    dice, expressions = draft.dice, draft.expressions
    for _ in range(dice.pick(0, 0, 0, 0, 1, 1, 2)):
        value = expressions.integer(dice.pick(0, 0, 1, 2), Varies.BY_LAUNCH)
        limits = ["8", "32", "64", "1000", "in.size()", expressions.parameter().text]
        limit = dice.choice([limit for limit in limits if limit != value.text])
        condition = expressions.condition(1, Varies.BY_LAUNCH)
        within = f"{value} >= 0 && {value} < {limit}"
        draft.require(dice.pick(within, within, f"{value} <= {limit}", condition.text))
        if dice.chance(0.5):
            expressions.variables.append(value)


def declarations(draft: Draft, local_size: int) -> list[str]:
    """Of what the statements use."""
    size, (x, y, _) = draft.threads, (*draft.block, 1, 1)[:3]
    thread = ["kc::thread_idx().x", f"kc::thread_idx().y * {x}", f"kc::thread_idx().z * {x * y}"]
    position = "kc::index_1d()" if len(draft.block) == 1 else f"kc::block_idx().x * {size} + t"
    used = names_in(draft.lines + draft.requirements) | {"t", "i", "acc"}
    lines = {
        "t": f"const i32 t = {' + '.join(thread[: len(draft.block)])};",
        "i": f"const i64 i = {position};",
        "b": "const i64 b = kc::block_idx().x;",
        "blocks": "const i64 blocks = kc::grid_dim().x;",
        "acc": "u64 acc = t;",
        "local": f"i32 local[{local_size}] = {{t, 1}};",
        "s": f"kc::Shared<u32, {2 * size}> s; s[t] = t; s[t + {size}] = 1;",
        "s2": f"kc::Shared<u32, {size // 4}, 8> s2; "
        "s2(t / 4, t % 4) = t; s2(t / 4, t % 4 + 4) = 1;",
    }
    barrier = ["kc::sync_threads();"] * bool(used & {"s", "s2"})
    return [line for name, line in lines.items() if name in used] + barrier


def random_kernel(seed: int, *, uses_views: bool) -> Kernel:
    draft, name = Draft(seed), f"random_{seed}"
    add_requirements(draft)
    statements = Statements(draft)
    statements.write(draft.dice.pick(1, 1, 2, 2, 3))
    attributes = f"kc::kernel, kc::block({', '.join(map(str, draft.block))})"
    if len(draft.block) > 1:
        draft.require("kc::grid_dim().y == 1 && kc::grid_dim().z == 1")
    elif draft.dice.chance(0.1):
        attributes = "kc::kernel"
        draft.require(f"kc::block_dim().x == {draft.threads}")
    if draft.dice.chance(0.1):
        draft.require(f"kc::grid_dim().x <= {draft.dice.pick(1, 2, 100)}")
    if uses_views:
        dice = random.Random(seed)
        draft.lines = [with_views(line, dice) for line in draft.lines]
    body = [
        *declarations(draft, statements.accesses.local_size),
        *(f"kc::require({condition});" for condition in draft.requirements),
        *draft.lines,
        "sink[i] = acc;",
    ]
    used = names_in(body)
    arguments = [argument for argument in ARGUMENTS if argument in used]
    signature = ", ".join(f"{ARGUMENTS[argument]} {argument}" for argument in arguments)
    lines = "".join(f"  {line}\n" for line in body)
    block = ", ".join(map(str, (*draft.block, 1, 1)[:3]))
    call = f"{name}({', '.join(f'a.{argument}' for argument in arguments)});"
    return Kernel(
        name,
        f"[[{attributes}]]\nvoid {name}({signature}) {{\n{lines}}}\n",
        f'{{"{name}", {{{block}}}, [](const campaign::Arguments &a) {{ {call} }}}}',
        bool(
            used & {"out", "table", "s", "s2"} or re.search("sync_|warp::|block_(?!idx|dim)", lines)
        ),
    )
