"""Names that stand for several kernels or functions: templates and overloads."""

import functools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ._arguments import Error, Shape
from ._core import Arguments, Core, Exports, Kind, find_compiler
from ._deduction import (
    describe,
    is_deduced_from_number,
    number_type,
    spell,
    takes_as_absent,
    write_caller,
)
from ._entries import Entry, make_entry
from ._manifest import SCALAR_NAMES, Item, Param, has_default, python_type, subject_of


class Member(NamedTuple):
    """One declaration of a name, and the file that has it."""

    item: Item
    exports: Exports
    # The state, at `load`, of the headers that a specialisation reads from the disk again.
    headers: bytes


def _fits(param: Param, kind: Kind, given: Sequence[str]) -> bool:
    if takes_as_absent(param, kind):
        return True
    if isinstance(kind, type):
        # An instance that the file happens to have must be the one that deduction would give.
        if is_deduced_from_number(param, given) and (deduced := number_type(kind)):
            return param.get("scalar") == deduced
        is_fraction = not hasattr(kind, "__index__") and "float" in kind.__name__
        return param["kind"] != "array" and not (
            is_fraction and param["kind"] == "scalar" and python_type(param) is not float
        )
    scalar, rank, is_complex, extents = kind
    return (
        param["kind"] == "array"
        and param["scalar"] == SCALAR_NAMES[scalar]
        and (param["lanes"] == 2 or not is_complex)
        and param["rank"] == rank - (param["lanes"] > 1 and not is_complex)
        and (extents is None or list(extents) == param.get("tile"))
    )


def _has_shape(kinds: Sequence[object]) -> bool:
    return bool(kinds) and isinstance(kinds[0], type) and issubclass(kinds[0], Shape)


def _names_of(item: Item) -> list[str]:
    return [param["name"] for param in item["params"]]


class Template:
    """A template kernel, or a set of overloads.

    A call chooses by its arguments, and compiles what the module lacks. `template[...]` gives the
    first template arguments.
    """

    def __init__(
        self,
        core: Core,
        members: list[Member],
        given: tuple[str, ...] = (),
        keywords: frozenset[str] = frozenset(),
    ) -> None:
        self._core, self._members, self._given, self._keywords = core, members, given, keywords
        self._generics = [member for member in members if member.item["kind"] == "template"]
        declared = self._generics or members
        # What all the instances have in common.
        self._item = declared[0].item if len(declared) == 1 else None
        self._subject = subject_of({**declared[0].item, "arguments": list(given)}).replace("<>", "")
        self._chosen: dict[object, Entry] = {}
        self._narrowed: dict[tuple[str, ...], Template] = {}
        self._by_keywords: dict[tuple[int, frozenset[str]], tuple[Template, list[str]]] = {}
        self.__name__ = members[0].item["python_path"][-1]
        self.__doc__ = "\n\n".join(member.item["doc"] for member in declared)

    def __repr__(self) -> str:
        return f"<template of {self._subject}>"

    def __deepcopy__(self, memo: object) -> "Template":
        return self

    # Without this, Python would iterate by `__getitem__` for ever.
    __iter__ = None

    def __getitem__(self, arguments: object) -> "Template":
        given = self._given + tuple(
            map(spell, arguments if isinstance(arguments, tuple) else [arguments])
        )
        if given not in self._narrowed:
            self._narrowed[given] = make_template(self._core, self._members, given)
        return self._narrowed[given]

    if TYPE_CHECKING:

        def __call__(self, *arguments: object, **keywords: object) -> Any: ...  # noqa: ANN401

    def _call(self, arguments: Arguments, keywords: dict[str, object]) -> Any:  # noqa: ANN401
        first = len(arguments) - _has_shape([type(each) for each in arguments[:1]])
        key = first, frozenset(keywords)
        if key not in self._by_keywords:
            self._by_keywords[key] = self._match_keywords(*key)
        overloads, moved = self._by_keywords[key]
        arguments += tuple(keywords[name] for name in moved)
        rest = {name: value for name, value in keywords.items() if name not in moved}
        return overloads._entry_for(arguments)(*arguments, **rest)

    def _match_keywords(self, first: int, keywords: frozenset[str]) -> tuple["Template", list[str]]:
        """The overloads that take these keywords, and those keywords that continue the arguments.

        Only the latter take part in the choice, since they have one position in all the overloads.
        """
        members = [
            member for member in self._members if keywords <= set(_names_of(member.item)[first:])
        ] or self._members
        moved = []
        for names in zip(*(_names_of(member.item)[first:] for member in members), strict=False):
            if len(set(names)) > 1 or names[0] not in keywords:
                break
            moved.append(names[0])
        return Template(self._core, members, self._given, keywords), moved

    def _entry_for(self, arguments: Arguments) -> Entry:
        """The native code remembers the result, and counts on `_chosen` to keep it alive."""
        key = self._core.classify(self._subject_at, arguments)
        if key not in self._chosen:
            target, _ = self._core.describe_device(key[0])
            self._chosen.setdefault(key, self._choose(target, key[1:]))
        return self._chosen[key]

    def _param_at(self, position: int) -> Param | None:
        params = self._item["params"] if self._item else []
        if any(param.get("variadic") for param in params[:position]) or position >= len(params):
            return None
        return params[position]

    def _name_at(self, position: int) -> str:
        param = self._param_at(position)
        return f"{self._subject}: " + (
            f"'{param['name']}'" if param else f"argument {position + 1}"
        )

    def _subject_at(self, arguments: Arguments, position: int) -> str:
        return self._name_at(position - isinstance(arguments[0], Shape))

    def _is_named(self, item: Item) -> bool:
        """Whether the given template arguments are enough for `item`, and agree with it."""
        own = item.get("arguments", [])
        return (
            "entry" in item
            and tuple(own[: len(self._given)]) == self._given
            and len(self._given) >= item.get("undeduced", 0)
        )

    def _choose(self, target: str, kinds: Sequence[Kind]) -> Entry:
        kinds = kinds[_has_shape(kinds) :]
        named = [member for member in self._members if self._is_named(member.item)]
        fitting = [
            member
            for member in named
            if len(kinds) <= len(params := member.item["params"])
            and all(_fits(*pair, self._given) for pair in zip(params, kinds, strict=False))
            and all(
                "default" in param or param["name"] in self._keywords
                for param in params[len(kinds) :]
            )
        ]
        if len(fitting) > 1:
            # As in C++, an int would rather stay one.
            fitting = [
                member for member in fitting if _keeps_numbers(member.item, kinds)
            ] or fitting
        # Where there is only one candidate, its call says best what is wrong.
        if not fitting and not self._generics and len(named) == 1:
            fitting = named
        if len({member.item["doc"] + str(member.item.get("arguments")) for member in fitting}) == 1:
            return make_entry(self._core, fitting[0].item, fitting[0].exports[2])
        if self._generics:
            return self._specialize(target, kinds)
        candidates = "".join(
            f"\n  {member.item['doc'].splitlines()[0]}" for member in fitting or named
        )
        raise Error(
            f"{self._subject}: {'several' if fitting else 'none'} of these take the arguments:"
            + candidates
        )

    def _refuse_missing_partitions(self, kinds: Sequence[Kind]) -> None:
        deduced = set(range(len(self._given)))
        bare = []
        for position, kind in enumerate(kinds):
            param = self._param_at(position)
            needed = set(param.get("partition_deduces", ()) if param else ())
            if isinstance(kind, tuple) and kind[3] is None:
                bare.append((position, kind[1], needed))
            else:
                deduced |= needed
        for position, rank, needed in bare:
            if needed - deduced:
                raise Error(
                    f"{self._name_at(position)} is a tile whose type the template deduces; pass "
                    f"kernelc.partition(array, ...) with {rank} extent{'s' * (rank != 1)}, "
                    f"or give its arguments as {self.__name__}[...]"
                )

    def _specialize(self, target: str, kinds: Sequence[Kind]) -> Entry:
        item, (_, _, _, source), headers = self._generics[0]
        positions = range(len(kinds))
        params = [self._param_at(position) for position in positions]
        for position, (param, kind) in enumerate(zip(params, kinds, strict=True)):
            if (
                param
                and param["kind"] == "array"
                and isinstance(kind, type)
                and not takes_as_absent(param, kind)
            ):
                raise Error(
                    f"{self._name_at(position)} takes an array, "
                    f"but was given an object of type {kind.__name__}"
                )
        missing = self._param_at(len(kinds))
        if (
            missing
            and missing["kind"] == "array"
            and not (missing.get("variadic") or has_default(missing))
        ):
            raise Error(f"{self._name_at(len(kinds))} is missing")
        self._refuse_missing_partitions(kinds)
        subjects = [self._name_at(position) for position in positions]
        code = write_caller("::".join(item["path"]), self._given, kinds, params, subjects)
        given = ", ".join(
            (f"'{param['name']}': " if param else "") + describe(kind)
            for param, kind in zip(params, kinds, strict=True)
        )
        manifest, _, entries, _ = self._core.specialize(
            f"{self._subject} with ({given})", source, headers, find_compiler(), code, target
        )
        instance = json.loads(manifest)[0]
        if not manifest.isascii():
            from ._names import normalize_params

            normalize_params(instance["params"])
        return make_entry(self._core, instance, entries)


@functools.cache
def _template_type(chooser: type) -> type:
    return type("Template", (chooser, Template), {"__module__": "kernelc"})


def make_template(core: Core, members: list[Member], given: tuple[str, ...] = ()) -> Template:
    template = _template_type(core.Chooser)(core, members, given)
    template._bind()
    return cast(Template, template)


def _keeps_numbers(item: Item, kinds: Sequence[Kind]) -> bool:
    return all(
        param["kind"] != "scalar" or python_type(param) is kind
        for param, kind in zip(item["params"], kinds, strict=False)
    )
