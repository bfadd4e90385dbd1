"""Kernels and host functions. A plain call never enters this file."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._arguments import Error, Shape
from ._core import Arguments, Core
from ._manifest import SCALAR_NAMES, Item, Param, default_of, has_default, subject_of

if TYPE_CHECKING:
    import inspect


def _parts_of(param: Param) -> list[Param]:
    if param["kind"] == "struct":
        return param["fields"]
    step = param["size"] // max(param["count"], 1)
    return [{**param["element"], "name": "", "offset": i * step} for i in range(param["count"])]


def _name_of(whole: str, position: int, part: Param) -> str:
    return f"{whole}.{part['name']}" if part["name"] else f"{whole}[{position}]"


def _leaves(param: Param, subject: str, name: str, offset: int) -> Iterator[tuple[object, ...]]:
    """The fields of a native `Parameter`, for each number and array."""
    if param["kind"] in ("struct", "list"):
        for position, part in enumerate(_parts_of(param)):
            yield from _leaves(
                part, subject, _name_of(name, position, part), offset + part["offset"]
            )
    else:
        yield (
            f"{subject}: '{name}'",
            offset,
            SCALAR_NAMES.index(param.get("scalar", "")),
            param.get("lanes", param.get("size", 1)),
            param.get("rank", 0),
            param.get("alignment", 1),
            param.get("writes", False),
            tuple(param.get("tile", ())),
            param.get("guarantee", 0),
            param.get("optional", False),
        )


def _split(value: object, parts: list[Param], subject: str) -> Sequence[object]:
    names = [part["name"] for part in parts]
    if isinstance(value, complex):
        value = (value.real, value.imag)
    if isinstance(value, tuple) and set(fields := getattr(value, "_fields", ())) == set(names):
        value = dict(zip(fields, value, strict=False))
    if isinstance(value, Mapping):
        if set(value) == set(names):
            return [value[name] for name in names]
    elif isinstance(value, tuple | list):
        if len(value) == len(names):
            return value
    elif all(hasattr(value, name) for name in names):
        return [getattr(value, name) for name in names]
    if all(names):
        raise Error(f"{subject} takes a tuple, a dict or an object with {', '.join(names)}")
    raise Error(f"{subject} takes a tuple or a list of {len(names)} values")


def _values(param: Param, value: object, subject: str, name: str) -> Iterator[object]:
    """One for each of `_leaves`."""
    if param["kind"] not in ("struct", "list"):
        yield value
        return
    parts = _parts_of(param)
    for position, inner in enumerate(_split(value, parts, f"{subject}: '{name}'")):
        yield from _values(
            parts[position], inner, subject, _name_of(name, position, parts[position])
        )


class Entry:
    """A kernel, or a host function that takes a stream."""

    _item: Item
    _subject: str
    _core: Core
    _address: object
    __name__: str

    if TYPE_CHECKING:

        def __call__(self, *arguments: object, **keywords: object) -> Any: ...  # noqa: ANN401
        def _bind(self, *fields: object) -> None: ...

    def __repr__(self) -> str:
        return f"<{self._subject}>"

    def __deepcopy__(self, memo: object) -> "Entry":
        return self

    @property
    def __signature__(self) -> "inspect.Signature":
        from inspect import Parameter, Signature

        shape = [Parameter("_shape", Parameter.POSITIONAL_ONLY)]
        return Signature(
            (shape if self._item.get("takes_shape") else [])
            + [
                Parameter(
                    param["name"],
                    Parameter.POSITIONAL_OR_KEYWORD,
                    default=default_of(param) if has_default(param) else Parameter.empty,
                )
                for param in self._item["params"]
            ],
            __validate_parameters__=False,
        )

    def _flatten(self, arguments: Arguments, keywords: dict[str, object] | None) -> Arguments:
        """The native code calls this unless it was given one value for each of its parameters."""
        has_shape = bool(arguments) and isinstance(arguments[0], Shape)
        if has_shape and not self._item.get("takes_shape"):
            why = ": its partitions fix the grid" if self._item["kind"] == "kernel" else ""
            raise Error(f"{self._subject} takes no launch shape{why}")
        if self._item.get("takes_shape") and not has_shape:
            raise Error(
                f"{self._subject} needs a launch shape before its arguments: "
                "kernelc.cover, Grid or Config"
            )
        flat, given = list(arguments[:has_shape]), arguments[has_shape:]
        params = self._item["params"]
        names = [param["name"] for param in params]
        if len(given) > len(params):
            raise Error(
                f"{self._subject} takes ({', '.join(names)}), but was given {len(given)} arguments"
            )
        values = dict(enumerate(given))
        for name, value in (keywords or {}).items():
            if name not in names:
                raise Error(f"{self._subject} has no parameter '{name}'")
            if names.index(name) in values:
                raise Error(f"{self._subject}: '{name}' was given twice")
            values[names.index(name)] = value
        for position, (name, param) in enumerate(zip(names, params, strict=True)):
            if position in values:
                flat.extend(_values(param, values[position], self._subject, name))
            elif has_default(param):
                flat.append(default_of(param))
            else:
                raise Error(f"{self._subject}: '{name}' is missing")
        return tuple(flat)


@functools.cache
def _entry_type(native: type) -> type[Entry]:
    return type("Entry", (native, Entry), {"__module__": "kernelc"})


def make_entry(core: Core, item: Item, entries: Sequence[object]) -> Entry:
    entry = _entry_type(core.Entry)()
    entry._item, entry._subject = item, subject_of(item)
    entry._core, entry._address = core, entries[item["entry"]]
    entry.__name__, entry.__doc__ = item["python_path"][-1], item["doc"]
    params = item["params"]
    entry._bind(
        entry._subject,
        entry._address,
        item["kind"] == "kernel",
        item.get("takes_shape", False),
        all(param["kind"] not in ("struct", "list") for param in params),
        tuple(
            leaf
            for position, param in enumerate(params)
            # A host function's numbers get 8 bytes each.
            for leaf in _leaves(
                param, entry._subject, param["name"], param.get("offset", 8 * position)
            )
        ),
        SCALAR_NAMES.index(item.get("result", "")),
    )
    return entry
