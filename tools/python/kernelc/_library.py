"""The functions of `kc::kernels`, each compiled for the dtypes and ranks that it meets."""

import json
import operator
from collections.abc import Callable
from typing import Any

from ._arguments import Error
from ._deduction import spell
from ._entries import Entry
from ._modules import load_text

_SOURCE = """#include <kc/kernels/{header}.h>

void {function}(kc::Stream &stream, {params}) {{
  [&](auto &own) {{
    if constexpr (requires {{ {call}; }})
      {call};
    else
      kc::detail::fail(kc::Errc::contract, "%s", {refusal});
  }}(stream);
}}
"""
_kind_of = operator.attrgetter("dtype", "ndim")


def library_function(
    header: str, name: str, tensors: str, numbers: str = "", rest: str | None = None
) -> Callable[..., None]:
    """`tensors` are names, with a `!` before those of outputs. `numbers` are C++ parameters.

    `rest` is what the call has after the tensors, by default the numbers.
    """
    marked_names = tensors.split()
    names, count = [each.removeprefix("!") for each in marked_names], len(marked_names)
    if rest is None:
        rest = ", ".join(each.strip(",") for each in numbers.split()[1::2])
    # Errors in the arguments carry this name.
    function = name.partition("<")[0]
    loaded: dict[tuple[object, ...], Entry] = {}

    def load(kinds: tuple[Any, ...]) -> Entry:
        given = list(zip(marked_names, names, kinds, strict=True))
        refusal = f"{function} has no kernel for " + ", ".join(
            f"'{bare}': {dtype} of rank {rank}"
            for marked, bare, (dtype, rank) in given
            if marked == bare
        )
        # Inputs first, since those are the caller's.
        for _, bare, (_, rank) in sorted(given, key=lambda each: each[0].startswith("!")):
            if not 1 <= rank <= 6:
                raise Error(f"{function}: the rank of '{bare}' is {rank}, but must be 1 to 6")
        try:
            params = [
                f"{'const ' * (marked == bare)}kc::Tensor<{spell(dtype)}, {rank}> &{bare}"
                for marked, bare, (dtype, rank) in given
            ]
        except Error:
            raise Error(refusal) from None
        text = _SOURCE.format(
            header=header,
            function=function,
            params=", ".join(filter(None, [*params, numbers])),
            call=f"kc::kernels::{name}({', '.join(filter(None, ['own', *names, rest]))})",
            refusal=json.dumps(refusal),
        )
        return loaded.setdefault(kinds, getattr(load_text(text), function))

    def call(*arguments: object) -> None:
        kinds = tuple(map(_kind_of, arguments[:count]))
        (loaded.get(kinds) or load(kinds))(*arguments)

    return call
