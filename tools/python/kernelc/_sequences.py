"""Launches with nothing between them."""

import itertools
from collections.abc import Iterable, Sequence

from ._arguments import Error
from ._core import Arguments, Core
from ._entries import Entry
from ._templates import Template


def _core_of(call: Arguments) -> Core:
    if not call or not isinstance(call[0], Entry | Template):
        raise Error(
            "launch_sequence takes tuples that start with a kernel or a host function of a module"
        )
    return call[0]._core


def launch_sequence(calls: Iterable[Sequence[object]]) -> None:
    """Makes each call, given as `(function, *arguments)`, in order.

    No other library's work comes between them, so a kernel may load what they do not write while
    those before it still run.
    """
    # A generator, which could enqueue anything, ends before the first call.
    given = [tuple(call) if isinstance(call, tuple | list) else () for call in calls]
    for core, run in [(key, list(run)) for key, run in itertools.groupby(given, _core_of)]:
        core.hand_over(*run)
