"""Random CUDA kernels with concrete launches: right ones, and near misses of them.

Each index stays inside its array, whatever the data. No two threads store the same value, since
the checker lets that pass and the sanitizer does not.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

# The inputs of host/cuda_shims.h are below this.
DATA_LIMIT = 40


@dataclass(frozen=True)
class Index:
    """An expression from 0 up to, but not including, `limit`."""

    text: str
    limit: int


@dataclass(frozen=True)
class CudaKernel:
    name: str
    body: str
    block: tuple[int, int]
    grid: tuple[int, int]
    n: int
    # If set, the launch passes `a` plus so many words as `b`.
    overlap: int | None


class Writer:
    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.slip_rate = dice.choice([0, 0.05, 0.1, 0.2])
        self.block = dice.choice([(32, 1), (64, 1), (96, 1), (48, 1), (16, 4), (32, 2), (5, 7)])
        self.grid = dice.choice([(1, 1), (2, 1), (3, 1), (2, 2)])
        self.threads = self.block[0] * self.block[1]
        self.total = self.threads * self.grid[0] * self.grid[1]
        self.n = dice.choice([self.total, self.total - 3, self.total // 2 + 1, 2 * self.total + 5])
        self.has_whole_warps = self.threads % 32 == 0
        self.depth = 0

    def pick(self, right: list[str], wrong: list[str]) -> str:
        return self.dice.choice(wrong if self.slips() else right)

    def slips(self) -> bool:
        return self.dice.random() < self.slip_rate

    def barrier(self) -> str:
        wrong = ["", "__threadfence_block();", f"if ({self.condition()}) __syncthreads();"]
        return self.pick(
            ["__syncthreads();", "__syncthreads();", "acc += __syncthreads_count(acc & 1);"],
            wrong + ["__syncwarp();"] * self.has_whole_warps,
        )

    def condition(self) -> str:
        bound = self.dice.randrange(1, self.threads)
        return self.dice.choice(
            [f"t < {bound}", f"t >= {bound}", "t % 3 != 1", "t & 1", "id < n", "in[id] > 1",
             "acc & 2", "t / 32 == 0", "threadIdx.y == 0"]
        )  # fmt: skip

    def uniform_condition(self) -> str:
        return self.pick(
            ["block % 2 == 0", "in[block] > 0", "n > 40", "block * threads < n",
             "__syncthreads_or(acc & 1)"],
            [self.condition()],
        )  # fmt: skip

    def permute(self, index: Index) -> Index:
        """Gives distinct numbers distinct places, unless it slips."""
        x, limit, k = index.text, index.limit, self.dice.choice([1, 2, 3, 4])
        if self.slips():
            return self.dice.choice(
                [
                    Index(f"({x} / 2)", limit),
                    Index(f"({x} % {limit - 1})", limit),
                    Index(f"({x} * 2 % {limit})", limit),
                    Index(f"({x} | {k})", limit + k),
                    Index(f"({x} + in[{x}])", limit + DATA_LIMIT),
                    Index(f"(unsigned char)({x} * 8)", 256),
                    Index(f"({x} > {k} ? {x} - {k} : {x})", limit),
                    Index(f"({x} % 8 * {limit // 8 - 1} + {x} / 8)", limit + 8),
                ]
            )
        return self.dice.choice(
            [
                index,
                index,
                Index(f"({limit - 1} - {x})", limit),
                Index(f"({x} + {k})", limit + k),
                Index(f"({x} * 2 + {k % 2})", 2 * limit),
                Index(f"({x} ^ {k})", limit + 8),
                Index(f"(({x} + {k}) % {limit})", limit),
                Index(f"({x} + {x} / 32)", 2 * limit),
                Index(f"({x} % 8 * {limit // 8 + 1} + {x} / 8)", limit + 8),
                Index(f"({x} + (in[0] & 7))", limit + 8),
            ]
        )

    def in_block(self) -> str:
        rank = self.pick(["t"], ["t", "t", "threadIdx.x", "t % 32"])
        return self.permute(Index(f"int({rank})", self.threads)).text

    def in_grid(self) -> Index:
        wrong = ["t", "blockIdx.x * threads + t", "block * (threads - 1) + t"]
        return self.permute(Index(f"int({self.pick(['id'], wrong)})", self.total))

    def guarded(self, statement: str) -> str:
        return f"if ({self.condition()}) {statement}" if self.dice.random() < 0.3 else statement

    def exchange(self) -> str:
        read = self.dice.choice([self.in_block(), "in[id]", "0", "t + 1"])
        return (
            f"{self.guarded(f's[{self.in_block()}] = VALUE;')}\n{self.barrier()}\n"
            f"{self.guarded(f'acc += s[{read}];')}\n{self.barrier()}"
        )

    def update(self) -> str:
        array, place = self.dice.choice(["a", "b", "(t & 1 ? a : b)"]), "own"
        if self.slips():
            place = self.in_grid().text
        return self.guarded(
            self.dice.choice([f"{array}[{place}] = VALUE;", f"acc += {array}[{place}];"])
        )

    def tree(self) -> str:
        guard = self.pick(["t < h"], ["t <= h", "t < 2 * h"])
        return (
            f"s[t] = VALUE;\n{self.barrier()}\n"
            f"for (int h = {self.dice.choice([8, 16, 32])}; h > 0; h >>= 1) {{\n"
            f"if ({guard}) s[t] += s[t + h];\n{self.barrier()}\n}}\nacc += s[0];\n{self.barrier()}"
        )

    def ping_pong(self) -> str:
        half = self.pick(["r % 2", "(r & 1)"], ["r / 2", "0"])
        return (
            f"for (int r = 0; r < {self.trips()}; ++r) {{\ns[{half} * 128 + t] = VALUE;\n"
            f"{self.barrier()}\nacc += s[{half} * 128 + (t + r + 1) % threads];\n}}\n"
            f"{self.barrier()}"
        )

    def broadcast(self) -> str:
        leader = self.pick(["t == 0", "t == threads - 1"], ["threadIdx.x == 0", "t % 32 == 0"])
        return (
            f"if ({leader}) s[3] = VALUE;\n{self.barrier()}\n"
            f"if (s[3] & 4) {{ acc += 3; __syncthreads(); }}\n{self.barrier()}"
        )

    def strided(self) -> str:
        stride = self.pick(["total"], ["threads", "total - 1", "gridDim.x * blockDim.x"])
        return f"for (int i = id; i < n; i += {stride}) b[4096 + i] = VALUE;"

    def chunked(self) -> str:
        length = self.pick(["3", "2"], ["4", "in[id] % 5"])
        return f"for (int j = 0; j < {length}; ++j) a[6144 + id * 3 + j] = VALUE;"

    def reinterpret(self) -> str:
        kind, per_word = self.dice.choice([("unsigned char", 4), ("unsigned short", 2)])
        part = self.pick(["0", str(per_word - 1)], [str(per_word)])
        return (
            f"s[t] = VALUE;\nacc += (({kind} *)s)[t * {per_word} + {part}];\n"
            f"{self.barrier()}\nacc += (({kind} *)s)[t];\n{self.barrier()}"
        )

    def histogram(self) -> str:
        add = self.pick(["atomicAdd(&s[in[id]], 1);"], ["s[in[id]] += VALUE;"])
        merge = self.pick(["atomicAdd"], ["atomicAdd_block"])
        return f"{add}\n{self.barrier()}\n{merge}(&a[5120 + t], s[t]);\n{self.barrier()}"

    def ticket(self) -> str:
        step = self.pick(["1", "2"], ["0", "t & 1"])
        return (
            f"if (t == 0) s[0] = 0;\n{self.barrier()}\n"
            f"{self.guarded(f's[1 + atomicAdd(&s[0], {step})] = VALUE;')}\n{self.barrier()}"
        )

    def within_warp(self) -> str:
        lanes = self.dice.choice([8, 16, 32])
        other = self.pick([f"t ^ {lanes // 2}", f"t / {lanes} * {lanes}"], [f"t ^ {lanes}"])
        first, second = (self.pick([f"sync_lanes<{lanes}>();"], [""]) for _ in range(2))
        return (
            f"s[t] = VALUE;\n{first}\nacc += s[{other}];\n{second}\ns[t] = VALUE;\n{self.barrier()}"
        )

    def compaction(self) -> str:
        below = self.pick(["((1u << t % 32) - 1)"], ["((1u << t % 16) - 1)", "0xffffu"])
        start = self.pick(["t / 32 * 32"], ["t / 32 * 16", "0"])
        return (
            f"{{ const bool keep = {self.condition()};\n"
            "const unsigned kept = __ballot_sync(~0u, keep);\n"
            f"if ({self.pick(['keep'], ['true'])}) "
            f"s[{start} + __popc(kept & {below})] = VALUE; }}\n"
            f"{self.barrier()}"
        )

    def shuffled(self) -> str:
        shuffle = self.pick(
            ["__shfl_xor_sync(~0u, t, 5)", "__shfl_sync(~0u, t, 31 - t % 32)"],
            ["__shfl_down_sync(~0u, t, 1)", "__shfl_sync(~0u, t, 3)", "__shfl_sync(~0u, t, t, 16)"],
        )
        return f"s[{shuffle}] = VALUE;\n{self.barrier()}"

    def trips(self) -> str:
        return self.pick(["3", "n % 4 + 1", "in[block] % 3 + 1"], ["t % 2 + 1", "in[id] % 3"])

    def nested(self) -> str:
        self.depth += 1
        counter, inner = f"k{self.depth}", self.statements(2)
        self.depth -= 1
        if self.dice.random() < 0.5:
            return f"if ({self.uniform_condition()}) {{\n{inner}\n}}"
        jump = self.dice.choice(["", "", "break", "continue"])
        leave = f"if ({self.uniform_condition()}) {jump};\n" if jump else ""
        return (
            f"for (int {counter} = 0; {counter} < {self.trips()}; ++{counter}) {{\n"
            f"{leave}{inner}\n}}"
        )

    def statements(self, most: int) -> str:
        kinds: list[Callable[[], str]] = [self.exchange, self.exchange, self.update, self.update]
        kinds += [self.tree, self.ping_pong, self.broadcast, self.strided, self.chunked]
        kinds += [self.reinterpret, self.histogram, self.ticket]
        if self.has_whole_warps:
            kinds += [self.within_warp, self.within_warp, self.compaction, self.shuffled]
        if self.depth < 2:
            kinds += [self.nested] * 3
        return "\n".join(self.dice.choice(kinds)() for _ in range(self.dice.randint(1, most)))


PROLOGUE = """\
const int threads = blockDim.x * blockDim.y, total = threads * gridDim.x * gridDim.y;
const int t = threadIdx.y * blockDim.x + threadIdx.x, block = blockIdx.y * gridDim.x + blockIdx.x;
const int id = block * threads + t;
unsigned acc = in[id];
"""


def cuda_kernel(seed: int) -> CudaKernel:
    dice = random.Random(seed)
    writer = Writer(dice)
    own = f"const int own = {writer.in_grid().text};\n"
    body = f"{PROLOGUE}{own}{writer.statements(3)}\na[3072 + id] = VALUE;\n"
    overlap = dice.choice([0, 1, 16]) if dice.random() < 0.15 else None
    return CudaKernel(
        f"cuda_{seed}",
        body.replace("VALUE", "acc % 256 * 512 + id"),
        writer.block,
        writer.grid,
        writer.n,
        overlap,
    )
