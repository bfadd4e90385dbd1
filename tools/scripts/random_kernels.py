"""Writes seeded random kernels. Most steps keep a kernel race-free, and a few slip.

The generator tracks who touches what only well enough to place barriers plausibly. Whether a
kernel races is for the sanitizer to say.
"""

import random
from dataclasses import dataclass

SIGNATURE = (
    "(int n, int m, kc::Slice<int> in, kc::DisjointSlice<unsigned> out, "
    "kc::DisjointSlice<unsigned> sink)"
)
BLOCKS = [(32,), (64,), (64,), (128,), (48,), (8, 8), (16, 4), (8, 4, 2)]
SHARED_SIZE = 1024


@dataclass(frozen=True)
class Use:
    """An access since the last barrier."""

    array: str
    index: str
    kind: str

    def may_race_with(self, other: "Use") -> bool:
        if self.array != other.array or (self.kind == other.kind and self.kind != "write"):
            return False
        return self.index != other.index


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.threads = 1
        for extent in self.block:
            self.threads *= extent
        self.slip_rate = self.random.choice([0, 0.05, 0.1, 0.2])
        self.lines: list[str] = []
        self.uses: list[Use] = []
        self.counters: list[str] = []
        self.names = 0
        # Inside a branch that only some threads take.
        self.divergent = False
        self.own = {"s": self.permutation(), "u": self.permutation()}
        self.layout = self.global_layout()

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def number(self, *choices: int) -> int:
        return self.random.choice(choices)

    def slips(self) -> bool:
        return self.random.random() < self.slip_rate

    def emit(self, line: str) -> None:
        self.lines.append(line)

    def name(self) -> str:
        self.names += 1
        return f"i{self.names}"

    def permutation(self) -> str:
        """An index below 512 that differs from thread to thread."""
        size, k = self.threads, self.number(1, 2, 3, 5, 8, 16)
        return self.pick(
            "t",
            "t",
            f"t + {k}",
            f"{size - 1} - t",
            f"(t + {k}) % {size}",
            f"t ^ {k}",
            f"{self.number(2, 3)} * t + {k % 3}",
            "t << 1",
            f"t % 8 * {size // 8} + t / 8",
            "t + t / 16",
            f"t * 5 % {size}",
            "t ^ (t >> 3)",
            "(t & ~7) | (7 - (t & 7))",
            "t + (n & 7)",
            f"t < {k} ? t + {size} : t",
        )

    def collision(self) -> str:
        """An index that some threads share, at least for some arguments."""
        size = self.threads
        return self.pick(
            "t / 2",
            f"t % {size - 1}",
            "t & ~32",
            f"t * 2 % {size}",
            "t | (t >> 4 & 1)",
            "t * (m & 3)",
            "in[t] & 63",
            f"t == {size - 1} ? 0 : t",
            "(unsigned char)(t * 8)",
            "t + (n == 33 && t == 3)",
            "t + (b == 2 && t == 0)",
            "acc & 127",
        )

    def global_layout(self) -> str:
        """Where the thread with the index `@` in its block finds its element of `out`."""
        size = self.threads
        if self.slips():
            return self.pick(
                f"b * {size - 1} + (@)", "@", "b * (n & 255) + (@)", "b / 2 * 1024 + (@)"
            )
        return self.pick(
            "b * 1024 + (@)",
            "b * 1024 + (@)",
            "(@) * blocks + b",
            "out.size() - 1 - (b * 1024 + (@))",
            "b * (1024 + (m & 15)) + (@) + (n & 7)",
            "(blocks - 1 - b) * 1024 + (@)",
        )

    def barrier(self) -> None:
        self.uses.clear()
        if not self.slips():
            self.emit(
                self.pick(*["kc::sync_threads();"] * 5, "acc += kc::sync_threads_or(acc > 9);")
            )
        elif self.threads % 32 == 0:
            self.emit(self.pick("", "kc::warp::sync();", "acc += kc::warp::shuffle_xor(acc, 1);"))
        else:
            self.emit(self.pick("", "if (n > 0) kc::sync_threads();"))

    def element(self, kind: str) -> str:
        """Picks an element to access, after a barrier if one seems due."""
        array = self.pick("s", "s", "u", "out")
        index = self.own.get(array, "t")
        if not self.divergent and self.random.random() < 0.5:
            index = self.permutation()
            if self.counters and self.random.random() < 0.5:
                counter = self.pick(*self.counters)
                index = self.pick(
                    f"({index}) + ({counter} & 1) * 512",
                    f"t + ({counter} & 63)",
                    f"t ^ ({counter} & 31)",
                )
        if (kind != "write" and not self.divergent and self.random.random() < 0.3) or self.slips():
            index = self.collision()
        use = Use(array, index, kind)
        if not self.divergent and any(use.may_race_with(other) for other in self.uses):
            self.barrier()
        # The same text names another element in the next round.
        varies = "acc" in index or any(counter in index for counter in self.counters)
        self.uses.append(Use(array, index + "'" * varies, kind))
        if array == "out":
            return f"out[{self.layout.replace('@', index)}]"
        return f"s[{index}]" if array == "s" else f"u(({index}) / 32, ({index}) % 32)"

    def access(self) -> None:
        form = self.random.randrange(12)
        if form < 4:
            self.emit(f"acc += {self.element('read')};")
        elif form < 8:
            self.emit(f"{self.element('write')} {self.pick('=', '+=')} acc;")
        elif form == 8:
            scope = ", kc::Order::relaxed, kc::Scope::block" * self.number(0, 0, 1)
            self.emit(f"acc += kc::atomic({self.element('atomic')}).fetch_add(1{scope});")
        elif form == 9:
            self.emit(f"bump({self.element('write')}, acc);")
        elif form == 10:
            byte = self.pick("0", "3", "t & 3")
            self.emit(f"((unsigned char *)&{self.element('write')})[{byte}] = acc;")
        else:
            first, second = self.element("write"), self.element("write")
            self.emit(f"*({self.pick('n > 2', 'b % 2', 't % 2')} ? &{first} : &{second}) = acc;")

    def settle(self) -> None:
        if self.uses and not self.divergent:
            self.barrier()

    def branch(self, depth: int) -> None:
        uniform = self.random.random() < 0.5
        condition = (
            self.pick("n > 2", "b == 0", "b % 2", "m != n", "in[b] > 20", "blocks > 1")
            if uniform and not self.slips()
            else self.pick("t < 32", "t % 2", "t == 0", "t < n", "in[t] > 20", "acc & 4", "t > 40")
        )
        if not uniform:
            self.settle()
        outer, before = self.divergent, list(self.uses)
        self.divergent |= not uniform
        self.emit(f"if ({condition}) {{")
        self.statements(depth + 1)
        if self.random.random() < 0.3:
            before, self.uses = before + self.uses, before
            self.emit("} else {")
            self.statements(depth + 1)
        elif self.slips() or (uniform and not outer and self.random.random() < 0.2):
            self.emit("return;")
        self.emit("}")
        self.uses += before
        self.divergent = outer

    def loop(self, depth: int) -> None:
        i = self.name()
        header = self.pick(
            f"int {i} = 0; {i} < {self.number(2, 3, 4, 40)}; ++{i}",
            f"int {i} = 0; {i} < n; ++{i}",
            f"int {i} = m; {i} >= 0; {i} -= 3",
            f"int {i} = 16; {i} > 0; {i} /= 2",
            f"int {i} = 1; {i} <= 8; {i} <<= 1",
            f"int {i} = 0; {i} < (in[b] & 3); ++{i}",
        )
        if self.slips():
            header = f"int {i} = t; {i} < n; {i} += {self.threads}"
        self.settle()
        self.counters.append(i)
        self.emit(f"for ({header}) {{")
        self.statements(depth + 1)
        if self.random.random() < 0.15:
            if not self.slips():
                self.settle()
            self.emit(f"if ({i} == {'t' if self.slips() else 2}) {self.pick('break', 'continue')};")
        self.settle()
        self.emit("}")
        self.counters.pop()

    def idiom(self) -> None:
        """A pattern from real kernels, or a near miss of it."""
        i, size, slip = self.name(), self.threads, self.slips()
        sync = "" if self.slips() else "kc::sync_threads();"
        whole_warps = size % 32 == 0
        warp_sync = "kc::warp::sync();" if whole_warps else sync
        at = self.layout.replace("@", i)
        self.settle()
        self.emit(
            self.pick(
                f"for (int {i} = 16; {i} > 0; {i} >>= 1) {{ if (t {'<=' if slip else '<'} {i}) "
                f"s[t] += s[t + {i}]; {self.pick(sync, warp_sync)} }}",
                f"for (int {i} = 1; {i} < {size}; {i} *= 2) {{ if (t % ({2 - slip} * {i}) == 0) "
                f"s[t] += s[t + {i}]; {sync} }}",
                f"for (int {i} = 1; {i} < {size}; {i} *= 2) {{ unsigned v = t >= {i} ? "
                f"s[t - {i}] : 0; {sync} s[t] += v; {warp_sync if slip else sync} }}",
                f"for (int {i} = t; {i} < (n & 255); {i} += {size - slip}) s[{i}] = acc;",
                f"for (int {i} = t; {i} < 300; {i} += {size - slip}) out[{at}] += acc;",
                f"for (int {i} = 4 * t; {i} < 4 * t + {4 + slip}; ++{i}) out[{at}] = acc;",
                f"for (int {i} = 0; {i} < (m & 7) + {int(slip)}; ++{i}) s[t * (m & 7) + {i}] = 1;",
                f"for (int {i} = 0; {i} < n; ++{i}) {{ u({i} % {2 - slip} * 4 + t / 32, t % 32) = "
                f"acc; {sync} acc += u({i} % {2 - slip} * 4, 31 - t % 32); }}",
                f"if (int {i} = t ^ {self.number(1, 4, 32)}; {i} {'!=' if slip else '>'} t) "
                f"{{ unsigned v = s[t]; s[t] = s[{i}]; s[{i}] = v; }}",
                f"s[t] = acc; {warp_sync} acc += s[t ^ {32 if slip else 7}];",
                f"if (t == 0) s[0] = 0; {sync} if (in[t] > 9) "
                f"s[1 + kc::atomic(s[0]).fetch_add({'m & 1' if slip else 1})] = acc;",
                f"if (t {'<= 1' if slip else '== 0'}) s[5] = acc; {sync} "
                f"if (s[5] & 1) kc::sync_threads();",
            )
        )
        self.uses = [Use(array, "?", "write") for array in ("s", "u", "out")]

    def statements(self, depth: int) -> None:
        for _ in range(self.random.randint(2, 5) if depth == 0 else self.random.randint(1, 2)):
            form = self.random.randrange(10) if depth < 2 else 0
            if form < 5 or (self.divergent and form > 7):
                self.access()
            elif form == 5:
                self.branch(depth)
            elif form < 8:
                self.loop(depth)
            else:
                self.idiom()

    def write(self, name: str) -> str:
        x, y = (*self.block, 1)[:2]
        position = ["id.x", f"id.y * {x} + id.x", f"(id.z * {y} + id.y) * {x} + id.x"]
        self.statements(0)
        return "\n".join(
            [
                f"[[kc::kernel, kc::block({', '.join(map(str, self.block))})]]",
                f"void {name}{SIGNATURE} {{",
                "kc::require(kc::grid_dim().y == 1 && kc::grid_dim().z == 1);",
                f"kc::Shared<unsigned, {SHARED_SIZE}> s;",
                f"kc::Shared<unsigned, {SHARED_SIZE // 32}, 32> u;",
                "const auto id = kc::thread_idx();",
                f"const int t = {position[len(self.block) - 1]};",
                "const kc::Index b = kc::block_idx().x, blocks = kc::grid_dim().x;",
                "unsigned acc = in[t];",
                *filter(None, self.lines),
                f"sink[b * {self.threads} + t] = acc;",
                "}\n",
            ]
        )


def random_kernel(seed: int, name: str) -> str:
    return Generator(seed).write(name)
