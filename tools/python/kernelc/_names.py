"""Python reads each identifier in Unicode's form NFKC, so names that differ in C++ may be one."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from ._manifest import Item, Param


def _respell(names: Iterable[str]) -> dict[str, str]:
    """A distinct normal form for each of these siblings. One that is normal already keeps it."""
    forms = {name: unicodedata.normalize("NFKC", name) for name in names}
    taken = {name for name, form in forms.items() if name == form}
    for name, form in forms.items():
        if name != form:
            while forms[name] in taken or keyword.iskeyword(forms[name]):
                forms[name] += "_"
            taken.add(forms[name])
    return forms


def normalize_params(params: Sequence[Param]) -> None:
    forms = _respell(param["name"] for param in params)
    for param in params:
        param["name"] = forms[param["name"]]
        part = param
        while "element" in part:
            part = part["element"]
        normalize_params(part.get("fields", []))


def _normalize_stubs(stubs: str, forms: Mapping[str, str]) -> str:
    def rename_params(line: re.Match[str]) -> str:
        param = r"(?<=[( ])[^( ]+(?=: )"
        own = _respell(re.findall(param, line[0]))
        return re.sub(param, lambda name: own[name[0]], line[0])

    def rename_declaration(line: re.Match[str]) -> str:
        return line[1] + forms.get(line[2], line[2])

    stubs = re.sub(r"(?m)^ *def .*", rename_params, stubs)
    return re.sub(r"(?m)^( *(?:def |class )?)([^\s(:]+)(?=[(:])", rename_declaration, stubs)


def normalize_module(items: Sequence[Item], stubs: str) -> str:
    """Renames all that the items declare, and returns their stubs with the same names."""
    forms = _respell(name for item in items for name in item["python_path"])
    for item in items:
        item["python_path"] = [forms[name] for name in item["python_path"]]
        normalize_params(item["params"])
    return _normalize_stubs(stubs, forms)
