"""Statements that touch memory."""

from .draft import Draft, Use
from .expressions import U32, Value, Varies
from .indices import LAYOUTS, OVERLAPPING_LAYOUTS, collision, confined, permutation, transformed


class Accesses:
    """`s` and `s2` are shared arrays with two elements for each thread."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.dice, self.expressions = draft, draft.dice, draft.expressions
        self.own = {"s": permutation(draft), "s2": permutation(draft), "out": "t"}
        self.layout = self.dice.choice(OVERLAPPING_LAYOUTS if draft.slips() else LAYOUTS)
        self.arrays = self.dice.pick(["s"], ["s"], ["s2"], ["out"], ["s", "out"], ["s", "s2"])
        self.local_size = self.dice.pick(2, 4, 5, 8)
        # Statements with indices of their own making would race with a second use of the tensor.
        self.free_outputs = ["table", *["out"] * ("out" not in self.arrays)]

    def in_output(self, index: str) -> str:
        return f"out[{self.layout.format(span=2 * self.draft.threads, index=index)}]"

    def guarded(self, guards: list[str], statement: str) -> None:
        guard = " && ".join(filter(None, guards))
        self.draft.emit(f"if ({guard}) {statement}" if guard else statement)

    def read_input(self) -> None:
        if self.dice.chance(0.15):
            row, row_guard = confined(self.draft, "plane.extent(0)")
            column, column_guard = confined(self.draft, "plane.extent(1)")
            self.guarded([row_guard, column_guard], f"acc += plane({row}, {column});")
        else:
            index, guard = confined(self.draft, "in.size()")
            self.guarded([guard], f"acc += in[{index}];")

    def use_local_array(self) -> None:
        index, guard = confined(self.draft, str(self.local_size))
        if self.dice.chance(0.4):
            self.guarded([guard], f"local[{index}] = {self.expressions.integer(1)};")
            index, guard = confined(self.draft, str(self.local_size))
        self.guarded([guard], f"acc += local[{index}];")

    def gather_shared(self) -> None:
        if any(use.array == "s" and use.kind != "read" for use in self.draft.uses):
            self.draft.settle()
        index, guard = confined(self.draft, str(2 * self.draft.threads))
        self.guarded([guard], f"acc += s[{index}];")
        self.draft.uses.append(Use("s", "?", "read"))

    def write_output(self) -> None:
        """At an index that is computed from the thread's position."""
        if not self.free_outputs:
            self.read_input()
            return
        draft, dice, expressions = self.draft, self.dice, self.expressions
        if self.free_outputs.pop() == "table":
            index = transformed(draft, expressions.thread)
            draft.emit(f"table({dice.pick(f'{index}, b', f'b, {index}')}) += acc + 1;")
            return
        index = transformed(draft, expressions.position)
        guard = dice.pick("", "", f"u64({index}) < out.size()")
        self.guarded([guard], f"out[{index}] += acc + 1;")

    def element(self, kind: str) -> str:
        """Picks an element that threads exchange through, after a barrier if one seems due."""
        draft, dice = self.draft, self.dice
        array = dice.choice(self.arrays)
        index = self.own[array]
        if not draft.divergent and dice.chance(0.5):
            index = permutation(draft)
            uniform = [v for v in self.expressions.variables if v.varies < Varies.BY_THREAD]
            if uniform and dice.chance(0.5):
                variable = f"i32({dice.choice(uniform)})"
                index = dice.pick(
                    f"(t + ({variable} & 1) * {draft.threads})",
                    f"(t + ({variable} & 7))",
                    f"(t ^ ({variable} & 7))",
                )
        if (kind != "write" and not draft.divergent and dice.chance(0.3)) or draft.slips():
            index = collision(draft)
        use = Use(array, index, kind)
        if not draft.divergent and any(use.may_race_with(other) for other in draft.uses):
            draft.barrier()
        # The same text may name another element later.
        changes = any(variable.text in index for variable in self.expressions.variables)
        draft.uses.append(Use(array, index + "'" * changes, kind))
        if array == "out":
            return self.in_output(index)
        return f"s[{index}]" if array == "s" else f"s2({index} / 8, {index} % 8)"

    def exchange(self) -> None:
        dice, emit = self.dice, self.draft.emit
        form = dice.randrange(12)
        if form < 4:
            emit(f"acc += {self.element('read')};")
        elif form < 8:
            emit(f"{self.element('write')} {dice.pick('=', '+=')} acc;")
        elif form == 8:
            scope = ", kc::Order::relaxed, kc::Scope::block" * dice.chance(0.3)
            emit(f"kc::atomic({self.element('atomic')}).fetch_add(acc{scope});")
        elif form == 9:
            emit(f"bump({self.element('write')}, acc);")
        elif form == 10:
            emit(f"set_byte({self.element('write')}, {dice.pick('0', '3', 't & 3')}, acc);")
        else:
            first, second = self.element("write"), self.element("write")
            emit(f"({self.expressions.condition(0)} ? {first} : {second}) = acc;")

    def load_variable(self) -> None:
        """Brings a value from shared memory into later indices and conditions."""
        draft = self.draft
        if draft.divergent:
            self.read_input()
            return
        draft.settle()
        writer = self.dice.pick(0, 0, 3)
        value = self.expressions.integer(1)
        draft.emit(f"if (t {'<=' if draft.slips() else '=='} {writer}) s[5] = {value};")
        draft.barrier()
        variable = Value(draft.name("v"), U32, Varies.BY_BLOCK)
        draft.emit(f"const u32 {variable} = s[{'5 + t % 2' if draft.slips() else 5}];")
        # A load whose value is unused may be dropped, and then races with nothing.
        draft.emit(f"acc += {variable};")
        self.expressions.variables.append(variable)
        draft.uses.append(Use("s", "5", "read"))

    def count(self) -> None:
        index, guard = confined(self.draft, "counters.size()")
        operation = self.dice.pick("add", "add", "sub", "min", "max", "or")
        self.guarded([guard], f"counters[{index}].fetch_{operation}(acc);")

    def draw_ticket(self) -> None:
        """What a thread writes depends only on its ticket, and so not on the order of threads."""
        draft, dice, expressions = self.draft, self.dice, self.expressions
        if "out" not in self.free_outputs:
            self.count()
            return
        self.free_outputs.remove("out")
        counter = f"counters[{dice.pick('b', 't % 2') if draft.slips() else 0}]"
        step = dice.pick(
            "1", "1", "2", f"u32({expressions.parameter()})", f"u32({expressions.integer(1)} & 3)"
        )
        ticket, k = draft.name("ticket"), draft.name("k")
        type = dice.pick(U32, U32, expressions.type())
        draft.emit(f"const {type} {ticket} = u32({counter}.fetch_add({step}));")
        index = ticket
        if step != "1" and dice.chance(0.7):
            draft.emit(f"for (u32 {k} = 0; {k} {'<=' if draft.slips() else '<'} {step}; ++{k})")
            index = f"{ticket} + {k}"
        guard = dice.pick("", f"u64({index}) < out.size()")
        self.guarded([guard], f"out[i64({index})] = {index} + 1;")
        if dice.chance(0.3):
            operation = dice.pick("add", "sub") if draft.slips() else "add"
            amount = expressions.parameter()
            draft.emit(f"if {expressions.condition(0)} {counter}.fetch_{operation}({amount});")
