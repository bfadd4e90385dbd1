"""Chooses among a template's instances by timing them."""

import functools
import numbers
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ._arguments import Checked, Errc, Error, Partition, Shape, Writable, copy_of
from ._bench import bench
from ._core import ON_CPU, Arguments, Place, store, usable_cores
from ._templates import Template

Candidate = tuple[object, ...]

# An earlier candidate wins unless a later one takes less than this share of its time.
_MARGIN = 0.99
_ROUNDS, _WARM_UP = 10, 2


def _array_of(argument: object) -> object:
    while isinstance(argument, Partition | Writable):
        argument = argument.array
    return argument


def _with_array(argument: Any, array: Any) -> object:  # noqa: ANN401
    if isinstance(argument, Partition | Writable):
        return argument._replace(array=_with_array(argument.array, array))  # type: ignore[arg-type]
    return array


def _extents_of(*arguments: object) -> tuple[object, ...]:
    """The default key. Floats are left out, since they seldom bear on speed."""

    def describe(value: Any) -> object:  # noqa: ANN401
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, Checked):
            return len(value)
        strides = value.stride() if hasattr(value, "stride") else getattr(value, "strides", None)
        return tuple(getattr(value, "shape", ())), strides

    return tuple(describe(_array_of(argument)) for argument in arguments)


def _is_capturing(place: Place) -> bool:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return place != ON_CPU and bool(
        (torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
        or (cupy and cupy.cuda.get_current_stream(place).is_capturing())
    )


class Tuned:
    """A template that runs as the fastest of its candidates. `autotune` makes one."""

    def __init__(
        self,
        template: Template,
        candidates: list[Candidate],
        key: Callable[..., object],
        shape: Callable[..., Shape] | None,
    ) -> None:
        self._template, self._candidates, self._key, self._shape = template, candidates, key, shape
        self._instances = [template[candidate] for candidate in candidates]
        self._winners: dict[object, int] = {}
        self._item, self._subject = template._item, template._subject
        self.__name__, self.__doc__ = template.__name__, template.__doc__

    def __repr__(self) -> str:
        return f"<tuned {self._subject}>"

    def __call__(self, *arguments: object, **keywords: object) -> None:
        if keywords:
            raise Error(f"{self._subject} is tuned, and so takes its arguments by position")
        self._launch(self._position_for(arguments), arguments)

    def choice(self, *arguments: object) -> Candidate:
        """The candidate that a call with these arguments takes. It tunes, but writes nothing."""
        return self._candidates[self._position_for(arguments)]

    def _with_shape(self, position: int, arguments: Arguments) -> Arguments:
        if self._shape is None:
            return arguments
        return self._shape(self._candidates[position], *arguments), *arguments

    def _launch(self, position: int, arguments: Arguments) -> None:
        self._instances[position](*self._with_shape(position, arguments))

    def _position_for(self, arguments: Arguments) -> int:
        kinds = self._template._core.classify(self._template._subject_at, arguments)
        problem = kinds, self._key(*arguments)
        if problem in self._winners:
            return self._winners[problem]
        place = kinds[0]
        if os.environ.get("KC_AUTOTUNE") == "0":
            winner = next(iter(self._suitable(arguments)))
        elif (
            stored := self._read(path := self._path_for(place, (kinds[1:], problem[1])))
        ) is not None:
            winner = stored
        elif _is_capturing(place):
            return self._first_that_compiles(arguments)
        else:
            winner = self._time(place, arguments)
            store(path, b"%d" % winner)
        return self._winners.setdefault(problem, winner)

    @functools.cached_property
    def _identity(self) -> str:
        import hashlib

        source = self._template._generics[0].exports[3]
        return hashlib.sha256(self._template._core.snapshot(source)).hexdigest()

    def _path_for(self, place: Place, problem: object) -> str:
        import hashlib

        core = self._template._core
        given = repr([instance._given for instance in self._instances])
        folder = core.cache_folder(
            "winners", self._identity, self._subject, given, *core.describe_device(place)
        )
        return f"{folder}/{hashlib.sha256(repr(problem).encode()).hexdigest()}"

    def _read(self, path: str) -> int | None:
        from pathlib import Path

        try:
            position = int(Path(path).read_bytes())
        except (OSError, ValueError):
            return None
        return position if 0 <= position < len(self._candidates) else None

    def _compile(self, arguments: Arguments, position: int) -> Error | None:
        try:
            self._instances[position]._entry_for(self._with_shape(position, arguments))
        except Error as error:
            return error
        return None

    def _first_that_compiles(self, arguments: Arguments) -> int:
        positions = range(len(self._candidates))
        return next((each for each in positions if not self._compile(arguments, each)), 0)

    def _with_copied_outputs(self, arguments: Arguments) -> Arguments:
        """An input that is the same object as an output remains so."""
        first = bool(arguments) and isinstance(arguments[0], Shape)
        copies = {}
        for position, argument in enumerate(arguments[first:]):
            param, array = self._template._param_at(position), _array_of(argument)
            if hasattr(array, "__dlpack__") and (param is None or param.get("writes", True)):
                copies[id(array)] = copy_of(array)
        return tuple(
            _with_array(argument, copies[id(array)])
            if id(array := _array_of(argument)) in copies
            else argument
            for argument in arguments
        )

    def _suitable(self, arguments: Arguments) -> Iterable[int]:
        """The candidates that compile, and whose launch is not refused. There is at least one."""
        errors = []
        for position in range(len(self._candidates)):
            try:
                self._launch(position, self._with_copied_outputs(arguments))
            except Error as error:
                if error.code not in (Errc.compile, Errc.contract):
                    raise
                errors.append(error)
            else:
                yield position
        if len(errors) == len(self._candidates):
            raise errors[0]

    def _time(self, place: Place, arguments: Arguments) -> int:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(usable_cores()) as pool:
            pool.map(functools.partial(self._compile, arguments), range(len(self._candidates)))
        device = "cpu" if place == ON_CPU else f"gpu:{place}"
        winner, least = 0, float("inf")
        for position in self._suitable(arguments):
            work = functools.partial(self._launch, position, self._with_copied_outputs(arguments))
            seconds = bench(work, device=device, rounds=_ROUNDS, warm_up=_WARM_UP).median
            if seconds < least * _MARGIN:
                winner, least = position, seconds
        return winner


def autotune(
    template: Template,
    candidates: Iterable[object],
    *,
    key: Callable[..., object] = _extents_of,
    shape: Callable[..., Shape] | None = None,
) -> Tuned:
    """A function that calls `template[candidate]` with the candidate that is fastest.

    `key` maps a call's arguments to the numbers that make it a problem of its own. `shape` maps a
    candidate and the arguments to a launch shape, for a kernel that takes one.
    """
    if not isinstance(template, Template) or not template._generics:
        raise Error(f"autotune takes a template kernel, not {template!r}")
    tuples = [tuple(each) if isinstance(each, tuple | list) else (each,) for each in candidates]
    if not tuples:
        raise Error(f"{template._subject}: there is no candidate to tune")
    return Tuned(template, tuples, key, shape)
