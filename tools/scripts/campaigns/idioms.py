"""Patterns from real kernels, and near misses of them."""

from .accesses import Accesses
from .draft import Draft, Use


def idiom(draft: Draft, accesses: Accesses) -> None:
    dice, k, size, slip = draft.dice, draft.name("k"), draft.threads, draft.slips()
    sync = "" if draft.slips() else "kc::sync_threads();"
    warp_sync = "kc::warp::sync();" if draft.whole_warps else sync
    type, parameter = draft.expressions.type(), draft.expressions.parameter()
    half = dice.pick(str(size // 2), "4", f"{parameter} & 31", str(parameter))
    halve = dice.pick(f"{k} >>= 1", f"{k} /= 2")
    patterns = [
        f"for ({type} {k} = {half}; {k} > 0; {halve}) {{ if (t {'<=' if slip else '<'} {k}) "
        f"s[t] += s[t + {k}]; {dice.pick(sync, sync, warp_sync)} }}",
        f"for (i32 {k} = 1; {k} < {size}; {k} *= 2) {{ if (t % ({2 - slip} * {k}) == 0) "
        f"s[t] += s[t + {k}]; {sync} }}",
        f"for (i32 {k} = 1; {k} < {size}; {k} *= 2) {{ u32 v = t >= {k} ? u32(s[t - {k}]) : 0; "
        f"{sync} s[t] += v; {warp_sync if slip else sync} }}",
        f"for ({type} {k} = t; {k} < {parameter}; {k} += {size - slip}) s[{k}] = acc;",
        f"for (i32 {k} = 0; {k} < (m & 3) + {int(slip)}; ++{k}) s[t * (m & 3) + {k}] = 1;",
        f"for (i32 {k} = 0; {k} < n; ++{k}) {{ s[{k} % {2 - slip} * {size} + t] = acc; {sync} "
        f"acc += s[{k} % {2 - slip} * {size} + {size - 1} - t]; }}",
        f"if (i32 {k} = t ^ {dice.pick(1, 4, 7)}; {k} {'!=' if slip else '>'} t) "
        f"{{ u32 v = s[t]; s[t] = s[{k}]; s[{k}] = v; }}",
        f"s[t] = acc; {warp_sync} acc += s[t ^ {32 if slip else 7}];",
        f"if (t == 0) s[0] = 0; {sync} if (in[t] > 1) "
        f"s[1 + kc::atomic(s[0]).fetch_add({'m & 1' if slip else 1})] = 7;",
    ]
    if "out" in accesses.arrays:
        element = accesses.in_output(k)
        patterns += [
            f"for (i32 {k} = t; {k} < {2 * size}; {k} += {size - slip}) {element} += acc;",
            f"for (i32 {k} = 2 * t; {k} < 2 * t + {2 + slip}; ++{k}) {element} = acc;",
        ]
    elif "out" in accesses.free_outputs and dice.chance(0.4):
        accesses.free_outputs.remove("out")
        end, step = dice.pick("out.size()", str(parameter)), draft.expressions.parameter()
        patterns = [
            f"for ({type} {k} = i; {k} < {end}; {k} += blocks * {size} - {int(slip)}) "
            f"out[{k}] += acc + 1;",
            f"for ({type} {k} = 0; {k} < {step} + {int(slip)}; ++{k}) "
            f"out[{type}(i) * {step} + {k}] += acc + 1;",
            f"for ({type} {k} = 0; {k} < {step}; ++{k}) "
            f"out[{k} * blocks * {size - slip} + i] += acc + 1;",
        ]
    draft.settle()
    draft.emit(dice.choice(patterns))
    draft.uses = [Use(array, "?", "write") for array in ("s", "out")]
