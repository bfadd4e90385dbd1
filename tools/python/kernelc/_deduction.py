"""Writes a Python call as a C++ one, so that the compiler deduces a template's arguments."""

import math
import numbers
from collections.abc import Sequence

from ._arguments import Error, whole
from ._core import ArrayKind, Kind
from ._manifest import SCALAR_NAMES, SCALARS, Param

_TYPES = {dtype: name for name, dtype in SCALARS.items() if name} | {
    "bool_": "bool",
    "int": "std::int32_t",
    "unsigned": "std::uint32_t",
    "long": "std::int64_t",
    "kc::Index": "std::int64_t",
}

# The weak call leaves numbers out of the deduction, so that they take the arrays' type. The strong
# one has those that it needs. The bare one leaves out the tiles that have no partition. The loose
# one lets wrong arrays through if it can, for the launch to refuse by name.
#
# C++ converts no number to a floating-point template parameter, but it does convert a `KcNumber`,
# by the rules for a call's numbers. Its private member keeps an `auto` parameter from taking it.
_CALLER = """
#include <kc/kc.h>
{includes}
struct KcAny {{
  template <class T> operator T() const;
}};
KcAny kc_any(auto &);
template <class T, int Rank> struct KcArray : kc::detail::WritableTensor<T, Rank> {{
  template <int... Extents> operator kc::TileOut<T, Extents...>() const;
}};
template <class I> struct KcChecked : kc::OffsetSlice<I>, kc::DistinctSlice<I> {{}};
template <auto Value, class Dependent> class KcNumber {{
  Dependent *hidden = nullptr;

public:
  template <class T>
    requires(std::is_integral_v<decltype(Value)>
                 ? std::is_arithmetic_v<T> && static_cast<long double>(T(Value)) == Value
                 : std::is_floating_point_v<T> && !__builtin_isinf(double(T(Value))) &&
                       (T(Value) != 0 || Value == 0))
  constexpr operator T() const {{ return T(Value); }}
}};
template <class KcVoid = void> void kc_call({generic}) {{
{attempts}  {call};
}}
[[clang::annotate("kc.specialized")]] void kc_caller({parameters}) {{ kc_call({names}); }}
"""


def spell(argument: object) -> str:
    """A template argument in C++, and as a manifest has it."""
    if isinstance(argument, str):
        return _TYPES.get(argument, argument)
    if isinstance(argument, bool):
        return str(argument).lower()
    if isinstance(argument, numbers.Integral):
        return str(int(argument))
    if isinstance(argument, numbers.Real) and math.isfinite(argument):
        return repr(float(argument))
    if argument in (int, float):
        return "std::int64_t" if argument is int else "double"
    # A scalar type or a dtype of NumPy, or a dtype of PyTorch.
    name = getattr(argument, "__name__", None) or str(argument).removeprefix("torch.")
    if name not in _TYPES:
        raise Error(f"a template argument is a number, a dtype or C++ text, not {argument!r}")
    return _TYPES[name]


def number_type(kind: type) -> str | None:
    if kind.__module__ == "numpy" or kind is bool:
        return _TYPES.get(kind.__name__)
    if issubclass(kind, numbers.Integral):
        return "std::int64_t"
    return "double" if issubclass(kind, numbers.Real) else None


def _is_extent(value: object) -> bool:
    return isinstance(value, numbers.Integral) and (0 < int(value) < 2**31 or int(value) == whole)


def _array_type(kind: ArrayKind, is_input: bool, subject: str) -> str:
    scalar, rank, is_complex, extents = kind
    if not scalar:
        raise Error(f"{subject} is an array of a type that kernels lack")
    if not 1 <= rank <= 6:
        raise Error(f"{subject} has rank {rank}, but a kernel takes ranks 1 to 6")
    element = f"std::complex<{SCALAR_NAMES[scalar]}>" if is_complex else SCALAR_NAMES[scalar]
    if extents is None:
        return f"{'kc::Slice' if is_input else 'KcArray'}<{element}, {rank}>"
    if len(extents) != rank or not all(map(_is_extent, extents)):
        raise Error(
            f"{subject} has rank {rank}, so its partition takes as many extents, each a positive "
            f"int or kernelc.whole, not {extents}"
        )
    return f"kc::TileOut<{element}, {', '.join(map(spell, map(int, extents)))}>"


def describe(kind: Kind) -> str:
    if isinstance(kind, type):
        return kind.__name__
    scalar, rank, is_complex, extents = kind
    tiles = f" in tiles of {list(extents)}" if extents else ""
    return f"{'complex ' * is_complex}{SCALARS[SCALAR_NAMES[scalar]]} of rank {rank}{tiles}"


def is_deduced_from_number(param: Param, given: Sequence[str]) -> bool:
    """Whether neither an array nor the `given` template arguments fix this parameter's type."""
    return param.get("deduces", -1) >= len(given)


def takes_as_absent(param: Param | None, kind: Kind) -> bool:
    return kind is type(None) and param is not None and param.get("optional", False)


def _optional_type(param: Param, kind: Kind, subject: str) -> str | None:
    """Deduction does not look through the conversion to an optional, so this is the very type."""
    if isinstance(kind, type) or "template" not in param:
        return None
    array = _array_type(kind, is_input=True, subject=subject)
    if param["template"] != "kc::TileOut":
        return f"std::optional<{array.replace('kc::Slice', param['template'], 1)}>"
    return f"std::optional<{array}>" if kind[3] else None


def _convertible(argument: str) -> str:
    try:
        is_number = math.isfinite(float(argument))
    except ValueError:
        is_number = False
    return f"KcNumber<{argument}, KcVoid>{{}}" if is_number else argument


def write_caller(
    name: str,
    given: Sequence[str],
    kinds: Sequence[Kind],
    params: Sequence[Param | None],
    subjects: Sequence[str],
) -> str:
    """Code for the end of the file. `params` are the template's own, where they are known."""
    types, weak, strong, loose, bare = [], [], [], [], []
    for position, (kind, param, subject) in enumerate(zip(kinds, params, subjects, strict=True)):
        argument = f"a{position}"
        if param and param.get("optional"):
            exact = _optional_type(param, kind, subject)
            types.append(exact or "KcAny")
            weak.append(argument if exact else "{}")
            strong.append(weak[-1])
            bare.append(weak[-1])
            loose.append("{}")
            continue
        is_open = param is None or param["kind"] == "unknown"
        number = number_type(kind) if is_open and isinstance(kind, type) else None
        if isinstance(kind, tuple) and param and param.get("checked"):
            types.append(f"KcChecked<{SCALAR_NAMES[kind[0]]}>")
        elif isinstance(kind, tuple) and (param is None or "scalar" not in param):
            types.append(_array_type(kind, bool(param and param.get("writes") is False), subject))
        else:
            types.append(number or "KcAny")
        weak.append("{}" if number else argument)
        strong.append(argument if not param or is_deduced_from_number(param, given) else weak[-1])
        is_array = isinstance(kind, tuple) and not is_open
        is_bare = (
            is_array and types[-1].startswith("KcArray") and "partition_deduces" in (param or {})
        )
        bare.append(f"{{{argument}}}" if is_bare else strong[-1])
        loose.append(f"kc_any({argument})" if is_array else weak[-1])
    names = [f"a{position}" for position in range(len(types))]
    callees = [f"::{name}<{', '.join(each)}>" for each in (given, map(_convertible, given))]
    calls = [f"{callee}({', '.join(each)})" for callee in callees for each in (weak, strong)]
    calls += [f"{callee}({', '.join(each)})" for each in (bare, loose) for callee in callees]
    return _CALLER.format(
        includes="#include <complex>" if any("complex" in each for each in types) else "",
        attempts="".join(
            f"  if constexpr (requires {{ {call}; }}) {call}; else\n"
            for call in dict.fromkeys(calls)
        ),
        # If none is valid, the strong one gives the error.
        call=calls[1],
        names=", ".join(names),
        generic=", ".join(f"auto &{name}" for name in names),
        parameters=", ".join(f"{each} &{name}" for each, name in zip(types, names, strict=True)),
    )
