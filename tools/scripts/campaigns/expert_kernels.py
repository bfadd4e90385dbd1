"""Random kernels in the idioms of CUDA experts, and near misses of them.

expert_patterns.txt says how a pattern is written.
"""

import random
import re
from pathlib import Path

CHOICE = re.compile(r"«([^«»]*)»")
PATTERNS: list[tuple[str, str]] = re.findall(
    r"^# (\w+)\n(.*?)(?=^# |\Z)",
    Path(__file__).with_name("expert_patterns.txt").read_text(encoding="utf-8"),
    re.MULTILINE | re.DOTALL,
)
PROLOGUE = """\
[[maybe_unused]] const auto &[in, out, sink, counters, zeroed, once, offsets, places] = memory;
const i32 t = kc::thread_idx().x, lane = kc::warp::lane(), w = t / 32;
const i64 b = kc::block_idx().x, blocks = kc::grid_dim().x, i = kc::index_1d();
const u32 below = (1U << lane) - 1;
i32 acc = in[i];
"""


def write_kernel(name: str, text: str, dice: random.Random, slip_rate: float) -> str:
    def choose(choice: re.Match[str]) -> str:
        right, can_slip, wrong = choice[1].partition("¡")
        return dice.choice((wrong if can_slip and dice.random() < slip_rate else right).split("¦"))

    text = text.replace("SYNC", "«kc::sync_threads();¡¦kc::warp::sync();»")
    text = text.replace("ACQUIRE", "«acquire¦acq_rel¦seq_cst¡relaxed»")
    text = text.replace("RELEASE", "«release¦acq_rel¦seq_cst¡relaxed»")
    text = text.replace("TEST", "«acc > 0¦acc % 2 == 0¦acc < n¦(acc ^ t) & 2¦true¦t % 3 != 1»")
    while CHOICE.search(text):
        text = CHOICE.sub(choose, text)
    threads = dice.choice([32, 64, 64, 96, 128])
    constants = {"THREADS": threads, "INT": dice.choice(["i32", "u32", "i64"])}
    constants |= {"STAGES": dice.choice([2, 3, 4]), "BITS": dice.choice([2, 3, 5])}
    constants |= {"LANES": dice.choice([4, 8, 16, 32])}
    for constant, value in constants.items():
        text = text.replace(constant, str(value))
    head = f"[[kc::kernel, kc::block({threads})]] void {name}(Memory memory, int n) {{\n"
    return f"{head}{PROLOGUE}{text}sink[i] = acc;\n}}\n"


def expert_kernel(seed: int) -> tuple[str, str]:
    """Its name and its source."""
    dice = random.Random(seed)
    idiom, pattern = dice.choice(PATTERNS)
    name = f"{idiom}_{seed}"
    return name, write_kernel(name, pattern, dice, dice.choice([0, 0.1, 0.15, 0.3]))
