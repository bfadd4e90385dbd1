"""Compiling files, and filling their modules."""

import importlib.machinery
import json
import os
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from ._arguments import Errc, Error
from ._core import Core, find_compiler, native, store
from ._entries import make_entry
from ._manifest import subject_of
from ._templates import Member, make_template

# That of every module so far.
_cores: list[Core] = []


def _store_text(text: str) -> str:
    """Diagnostics and the compiler both want a file."""
    import hashlib

    data = text.encode(errors="surrogatepass")
    path = native().cache_folder("text", hashlib.sha256(data).hexdigest()) + "/text.cpp"
    store(path, data)
    return path


def _locate(path: str | os.PathLike[str] | None, text: str | None) -> tuple[str, str]:
    """The source file, and the folder from which its flags' paths start."""
    if path is None and text is not None:
        return _store_text(text), os.getcwd()  # noqa: PTH109
    if path is None or text is not None:
        raise Error("load takes either a path or text=...")
    source = os.fsdecode(path)
    if "\n" in source and not os.access(source, os.F_OK):
        raise Error("load takes source code as text=..., and was given it as a path")
    if not source.startswith("/"):
        source = f"{os.getcwd()}/{source}"  # noqa: PTH109
    return source, source.rpartition("/")[0] or "/"


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    flags: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
) -> Any:  # noqa: ANN401
    """Checks a C++ file, or finds it in the cache, and returns a module of its kernels.

    Each kernel is compiled when a device first needs it. `flags` are those of `kernelc build`, with
    paths that start from the file's folder. `text` stands for a file in the current folder.
    """
    if isinstance(flags, str):
        raise Error("'flags' takes a list of strings, not one string")
    if not isinstance(path, str | bytes | os.PathLike | None):
        raise Error("'load' takes one path; put any other sources among its 'flags'")
    source, folder = _locate(path, text)
    macros = [
        f"-D{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in sorted((defines or {}).items())
    ]
    words = (*map(os.fsdecode, flags), *macros)
    if text is None:
        return _load_file(source, folder, words)
    try:
        return _load_file(source, folder, (*words, "-iquote", "."))
    except Error as error:
        raise Error(str(error).replace(source, "<text>"), error.code) from None


def load_text(text: str) -> Any:  # noqa: ANN401
    """For text that includes none of the user's files, so that one entry serves in every folder."""
    source = _store_text(text)
    return _load_file(source, source.rpartition("/")[0], ())


def _load_file(source: str, folder: str, words: tuple[str, ...]) -> types.ModuleType:
    module = None
    while module is None:
        library, headers = native().build_module(source, folder, words, find_compiler() or "")
        loader = importlib.machinery.ExtensionFileLoader("kernels", library)
        try:
            module = loader.create_module(
                importlib.machinery.ModuleSpec("kernels", loader, origin=library)
            )
        except ImportError as error:
            # Otherwise the entry has just been deleted.
            if os.access(library, os.F_OK):
                raise Error(f"cannot load '{source}': {error}", Errc.compile) from None
    module.__name__ = source.rpartition("/")[2].partition(".")[0]
    module.__file__ = source
    # For `populate`, which this calls.
    vars(module)["__headers__"] = headers
    loader.exec_module(module)
    return module


def _scope_of(module: types.ModuleType, path: Iterable[str]) -> types.ModuleType:
    """A C++ namespace or class is a module too."""
    for name in path:
        if not isinstance(vars(module).get(name), types.ModuleType):
            setattr(module, name, types.ModuleType(f"{module.__name__}.{name}"))
        module = vars(module)[name]
    return module


def _explain_absences(scope: types.ModuleType, reasons: Mapping[str, str]) -> None:
    def explain(name: str) -> None:
        raise AttributeError(
            reasons.get(name, f"module '{scope.__name__}' has no attribute '{name}'")
        )

    vars(scope)["__getattr__"] = explain


def populate(module: types.ModuleType, core: Core) -> None:
    """The native code calls this as a module is imported."""
    if core.release != native().release:
        raise ImportError(
            f"'{module.__name__}' was built by kernelc {core.release}, but the package 'kernelc' "
            f"is {native().release}; rebuild it"
        )
    _cores.append(core)
    files = core.exports()
    headers = vars(module).pop("__headers__", b"")
    declared = [
        Member(item, exports, headers) for exports in files for item in json.loads(exports[0])
    ]
    stubs = "".join(exports[1] for exports in files)
    # Few modules need this, and its imports would slow down every `load`.
    if not all(exports[0].isascii() for exports in files):
        from ._names import normalize_module

        stubs = normalize_module([member.item for member in declared], stubs)

    names: dict[tuple[str, ...], list[Member]] = {}
    absences: dict[tuple[str, ...], dict[str, str]] = {}
    for member in declared:
        item = member.item
        path = tuple(item["python_path"])
        if item["kind"] == "unusable":
            reason = f"Python cannot call {subject_of(item)}: {item['obstacle']}"
            absences.setdefault(path[:-1], {})[path[-1]] = reason
        else:
            names.setdefault(path, []).append(member)

    for path, members in names.items():
        item, exports, _ = members[0]
        is_plain = "entry" in item and "arguments" not in item
        # Several files may have included the same inline kernel.
        if is_plain and all(member.item["doc"] == item["doc"] for member in members):
            value: object = make_entry(core, item, exports[2])
        else:
            value = make_template(core, members)
        setattr(_scope_of(module, path[:-1]), path[-1], value)
    for path, reasons in absences.items():
        _explain_absences(_scope_of(module, path), reasons)
    vars(module).setdefault("kernelc", sys.modules["kernelc"])
    vars(module)["__stubs__"] = stubs


def stubs(module: types.ModuleType) -> str:
    """The text of a `.pyi` file for a module of kernels."""
    return str(module.__stubs__)


def last_form() -> str:
    """The form of its kernel that this thread's latest launch took."""
    return ("general", "unaligned", "dense", "tma")[native().last_form()]


def synchronize() -> None:
    """Waits for the GPUs that kernels have run on, and raises the error of a check that failed."""
    errors = []
    for core in _cores:
        try:
            core.synchronize()
        except Error as error:
            errors.append(error)
    if errors:
        # A fault breaks the GPU for every module, but only its own knows the line.
        raise min(errors, key=lambda error: error.code is Errc.device)
