"""The functions of `kc::kernels`, each compiled for the dtypes and ranks that it meets."""

import json
from typing import Any

from ._arguments import Error
from ._deduction import spell
from ._entries import Entry
from ._modules import load_text

_SOURCE = """#include <kc/kernels/{header}.h>

void call(kc::Stream &stream, {params}) {{
  [&](auto &own) {{
    if constexpr (requires {{ {call}; }})
      {call};
    else
      kc::detail::fail(kc::Errc::contract, "%s", {refusal});
  }}(stream);
}}
"""


class Function:
    """`tensors` are names, with a `!` before those of outputs. `numbers` are C++ parameters.

    `rest` is what the call has after the tensors, by default the numbers.
    """

    def __init__(
        self, header: str, name: str, tensors: str, numbers: str = "", rest: str | None = None
    ) -> None:
        self._header, self._name, self._numbers = header, name, numbers
        self._tensors = tensors.split()
        self._count = len(self._tensors)
        self._rest = (
            ", ".join(each.strip(",") for each in numbers.split()[1::2]) if rest is None else rest
        )
        self._loaded: dict[tuple[object, ...], Entry] = {}

    def __call__(self, *arguments: Any) -> None:  # noqa: ANN401
        kinds: tuple[object, ...] = ()
        for tensor in arguments[: self._count]:
            kinds += tensor.dtype, tensor.ndim
        (self._loaded.get(kinds) or self._load(kinds))(*arguments)

    def _load(self, kinds: tuple[Any, ...]) -> Entry:
        names = [name.removeprefix("!") for name in self._tensors]
        given = list(zip(self._tensors, names, kinds[::2], kinds[1::2], strict=True))
        inputs = ", ".join(
            f"'{name}': {dtype} of rank {rank}"
            for marked, name, dtype, rank in given
            if marked == name
        )
        refusal = f"{self._name} has no kernel for {inputs}"
        try:
            params = [
                f"{'const ' * (marked == name)}kc::Tensor<{spell(dtype)}, {rank}> &{name}"
                for marked, name, dtype, rank in given
            ]
        except Error:
            raise Error(refusal) from None
        if not all(1 <= rank <= 6 for rank in kinds[1::2]):
            raise Error(refusal)
        arguments = ", ".join(filter(None, ["own", *names, self._rest]))
        text = _SOURCE.format(
            header=self._header,
            params=", ".join(filter(None, [*params, self._numbers])),
            call=f"kc::kernels::{self._name}({arguments})",
            refusal=json.dumps(refusal),
        )
        return self._loaded.setdefault(kinds, load_text(text).call)
