"""Writes a kernel's statements: variables, collectives, branches and loops around the accesses."""

from collections.abc import Callable

from .accesses import Accesses
from .draft import Draft
from .expressions import I32, I64, U32, Type, Value, Varies, binary, constant
from .idioms import idiom

Statement = Callable[[], None]
# From this many lines on, a kernel only finishes what it has begun. Long ones are slow to prove.
ENOUGH_LINES = 8


class Statements:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.dice, self.expressions = draft, draft.dice, draft.expressions
        self.accesses = accesses = Accesses(draft)
        self.simple: dict[Statement, int] = self.dice.skew(
            {
                accesses.read_input: 14,
                accesses.use_local_array: 2,
                accesses.gather_shared: 2,
                accesses.write_output: 5,
                accesses.exchange: 6,
                accesses.load_variable: 1,
                accesses.count: 1,
                accesses.draw_ticket: 2,
                self.compute: 2,
            }
        )
        self.cooperative: dict[Statement, int] = self.dice.skew({self.collective: 4, self.idiom: 3})
        self.compound: dict[Statement, int] = self.dice.skew(
            {self.branch: 5, self.loop: 12, self.declare: 3, self.leave: 1}
        )

    def write(self, count: int) -> None:
        draft = self.draft
        for written in range(count):
            is_long = len(draft.lines) >= ENOUGH_LINES
            if is_long and written:
                break
            choices = dict(self.simple)
            if not draft.divergent or draft.slips():
                choices |= self.cooperative
            if not is_long and (draft.depth < 2 or (draft.depth < 3 and self.dice.chance(0.3))):
                choices |= self.compound
            self.dice.weighted(choices)()

    def idiom(self) -> None:
        idiom(self.draft, self.accesses)

    def reach(self) -> Varies:
        """How far a condition or a loop's header may vary."""
        return self.dice.pick(Varies.BY_LAUNCH, Varies.BY_BLOCK, Varies.BY_THREAD)

    def compute(self) -> None:
        depth = self.dice.randint(1, 3)
        value = self.dice.pick(self.expressions.integer, self.expressions.condition)(depth)
        self.draft.emit(f"acc += {value};")

    def variable(self, text: str, type: Type, varies: Varies) -> Value:
        variable = Value(self.draft.name("v"), type, varies)
        self.draft.emit(f"{type} {variable} = {text};")
        self.expressions.variables.append(variable)
        return variable

    def declare(self) -> None:
        value = self.expressions.integer(self.dice.randint(1, 2), self.reach())
        self.variable(value.text, self.dice.pick(value.type, self.expressions.type()), value.varies)
        self.write(1)

    def collective(self) -> None:
        """Then uses the result as if it were the same in the block or the warp."""
        draft, dice, expressions = self.draft, self.dice, self.expressions
        type = dice.pick(I32, I32, U32, I64)
        value, predicate = expressions.integer(1).cast(type), expressions.condition(0)
        calls = [f"sync_threads_{vote}{predicate}" for vote in ("or", "and", "count")]
        calls.append(f"block_broadcast({value})")
        group = f"warp::Group<{dice.pick(32, 32, 32, 16, 4)}>::"
        if draft.whole_warps:
            calls += [f"block_{dice.pick('sum', 'max')}({value})"]
            lane = dice.pick("0", "5", f"i32({expressions.leaf(self.reach())})")
            calls += [
                group + call
                for call in (
                    f"shuffle({value}, {lane})",
                    f"shuffle_{dice.pick('xor', 'up', 'down')}({value}, {dice.pick(1, 2, 16)})",
                    f"{dice.pick('ballot', 'count', 'any', 'all')}{predicate}",
                    f"{dice.pick('sum', 'min', 'max', 'inclusive_scan')}({value})",
                )
            ] * 2
        call = dice.choice(calls)
        in_warp = call.startswith(group)
        is_uniform = not in_warp or draft.threads == 32 or draft.slips()
        result = self.variable(
            f"kc::{call}", type, Varies.BY_BLOCK if is_uniform else Varies.BY_THREAD
        )
        draft.emit(f"acc += {result};")
        if not in_warp:
            draft.uses.clear()
        if dice.chance(0.4):
            test = dice.pick(f"{result} & 1", f"{result} > 9")
            wait = f"acc += kc::{group}sum(t)" if in_warp else "kc::sync_threads()"
            draft.emit(f"if ({test}) {wait};")
        else:
            self.write(1)

    def leave(self) -> None:
        condition = self.expressions.condition(self.dice.pick(0, 1), self.reach())
        self.draft.emit(f"if {condition} return;")
        self.draft.divergent |= condition.varies == Varies.BY_THREAD
        self.write(1)

    def branch(self) -> None:
        draft = self.draft
        condition = self.expressions.condition(self.dice.pick(0, 1, 2), self.reach())
        diverges = condition.varies == Varies.BY_THREAD
        if diverges:
            draft.settle()
        outer, before = draft.divergent, list(draft.uses)
        draft.divergent |= diverges
        with draft.scope(f"if {condition}"):
            self.write(self.dice.pick(1, 1, 2))
        if self.dice.chance(0.2):
            before, draft.uses = before + draft.uses, before
            with draft.scope("else"):
                self.write(1)
        draft.uses += before
        draft.divergent = outer

    def header(self, counter: str, type: Type, most: Varies) -> tuple[str, str, str]:
        """A loop's first value, its condition and its step."""
        dice, expressions = self.dice, self.expressions
        value = expressions.integer(dice.pick(0, 0, 1), most)
        far = dice.pick(
            constant(dice.pick(2, 3, 4, 16, 40)),
            expressions.parameter(),
            value,
            binary(value, "&", constant(dice.pick(3, 15))),
        )
        near = dice.pick("0", "0", "1", expressions.leaf(most).text)
        run_time_step = expressions.parameter()
        step = dice.pick("1", "1", "1", "2", "3", str(self.draft.threads), run_time_step.text)
        if step == run_time_step.text and dice.chance(0.7):
            self.draft.require(f"{step} > 0")
        below = f"{counter} {dice.pick('<', '<', '<', '<=')} {far}"
        return dice.pick(
            (near, below, f"+= {step}"),
            (near, below, f"+= {step}"),
            (near, below, f"+= {step}"),
            (near, dice.pick(below, f"{counter} != {far}"), "+= 1"),
            (far.text, f"{counter} {'>' if type.unsigned else '>='} {near}", f"-= {step}"),
            (far.text, f"{counter} > 0", dice.pick("/= 2", ">>= 1", "/= 3", ">>= 2")),
            (dice.pick("1", "1", near), below, dice.pick("*= 2", "<<= 1", f"*= {step} + 1")),
        )

    def assign(self) -> None:
        """Updates a value that the loops carry."""
        draft, dice, expressions = self.draft, self.dice, self.expressions
        variable = dice.choice(draft.assignable)
        if dice.chance(0.6):
            value = binary(variable, "+", expressions.operand(variable, "+", 0, variable.varies))
        else:
            value = expressions.apply(variable, 0, variable.varies)
        guard = f"if {expressions.condition(0, variable.varies)} " * dice.chance(0.2)
        draft.emit(f"{guard}{variable} = {value};")

    def loop(self) -> None:
        draft, dice, expressions = self.draft, self.dice, self.expressions
        most, type = self.reach(), dice.pick(I32, expressions.type())
        carries = dice.chance(0.35)
        if carries:
            first = dice.pick("0", "1", expressions.leaf(most).text)
            draft.assignable.append(self.variable(first, dice.pick(I32, expressions.type()), most))
        counter = Value(draft.name("k"), type, most)
        first, condition, step = self.header(counter.text, type, most)
        header = f"for ({type} {counter} = {first}; {condition}; {counter} {step})"
        footer = ""
        if dice.chance(0.1):
            draft.emit(f"{type} {counter} = {first};")
            header, footer = "do", f" while (({counter} {step}, {condition}));"
        draft.settle()
        outer = draft.divergent
        draft.divergent |= most == Varies.BY_THREAD
        with draft.scope(header, footer):
            expressions.variables.append(counter)
            steps: list[Statement] = [lambda: self.write(dice.pick(1, 1, 1, 2))]
            if draft.assignable and (carries or dice.chance(0.7)):
                steps.append(self.assign)
            if dice.chance(0.2):
                steps.append(lambda: self.jump(most))
            for part in dice.sample(steps, len(steps)):
                part()
            draft.settle()
        draft.divergent = outer
        if carries and dice.chance(0.5):
            self.accesses.read_input()

    def jump(self, most: Varies) -> None:
        self.draft.settle()
        condition = self.expressions.condition(0, Varies.BY_THREAD if self.draft.slips() else most)
        self.draft.emit(f"if {condition} {self.dice.pick('break', 'break', 'continue')};")
