# RUN: %pytest %s
"""Whatever the compiler or the linker looked for decides whether an entry still serves."""

import os
import shutil
import stat
import subprocess
import tempfile
import unittest.mock
from pathlib import Path

import numpy as np
from common import Test

import kernelc
from kernelc._core import find_compiler

# Enough for a host function, and much quicker to compile than <kc/kc.h>.
GET = """
namespace kc { class Stream; }
int get(kc::Stream &) { return VALUE; }
"""

TEMPLATE = """
#include <kc/kc.h>
#include <value.h>
constexpr unsigned char bytes[] = {
#embed "byte.bin"
};
#if __has_include("there.h") && !__has_include("later.h") && !__has_include(<later/on.h>)
template <int N> [[kc::kernel, kc::block(1)]] void put(kc::DisjointSlice<int> out) {
  out[kc::index_1d()] = N + VALUE + bytes[0] + FORCED;
}
#endif
"""


class Cache(Test):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.project, self.cache = self.folder / "project", self.folder / "a, cache"
        self.enterContext(unittest.mock.patch.dict(os.environ, KC_CACHE_DIR=str(self.cache)))

    def write(self, name, text):
        """Keeps the size and the time of modification, as far as it can."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (1, 1))
        return path

    def define(self, name, value):
        self.write(name, f"#define VALUE {value}\n")

    def load(self, *flags):
        return kernelc.load(self.project / "ops.cpp", flags=["--no-gpu", "-w", *flags])

    def assert_value(self, value, *flags):
        """Also that the next load finds that entry."""
        self.assertEqual(self.load(*flags).get(), value)
        before = {path: path.stat().st_ino for path in self.cache.rglob("*.so")}
        self.assertEqual(self.load(*flags).get(), value)
        self.assertEqual({path: path.stat().st_ino for path in self.cache.rglob("*.so")}, before)

    def use_compiler(self, script):
        path = self.write("compiler", f"#!/bin/sh\n{script}\n")
        path.chmod(0o700)
        os.environ.update(KC_COMPILER=str(path), REAL=find_compiler())


class Lookups(Cache):
    def test_embed_and_has_include(self):
        self.write(
            "ops.cpp",
            """constexpr int byte =
            #embed <byte.bin>
            ;
            #if __has_include("extra/flag.h")
            #define VALUE -byte
            #else
            #define VALUE byte
            #endif"""
            + GET,
        )
        for byte in (1, 2):
            self.write("data/byte.bin", chr(byte))
            self.assert_value(byte, "--embed-dir=data")
        flag = self.write("extra/flag.h", "")
        self.assert_value(-2, "--embed-dir=data")
        flag.unlink()
        self.assert_value(2, "--embed-dir=data")

    def test_a_header_that_hides_another(self):
        self.write("ops.cpp", '#include "value.h"' + GET)
        flags = "-Imissing", "-isystem", "first", "-isystem", "second"
        self.write("first/other.h", "")
        for value, folder in enumerate(["second", "second", "first", "missing", "."]):
            self.define(f"{folder}/value.h", value)
            self.assert_value(value, *flags)

    def test_search_variables(self):
        self.write("ops.cpp", "#include <value.h>" + GET)
        for value, name in enumerate(["CPLUS_INCLUDE_PATH"] * 2 + ["CPATH"] * 2):
            self.define(f"{value}/value.h", value)
            os.environ[name] = str(self.project / str(value))
            self.assert_value(value)
        os.environ.update(KC_COMPILER="/missing", CPATH=str(self.project / "2"))
        self.assert_value(2)

    def test_files_that_the_assembler_reads(self):
        self.write(
            "ops.cpp", '#include <byte.h>\nextern "C" const char byte;\n#define VALUE byte' + GET
        )
        for directive, contents, flag in [
            (".incbin", chr, "-I"),
            (".INCBIN", chr, "-I"),
            (".include", ".byte {}\n".format, "-I"),
            (".Include", ".byte {}\n".format, "-isystem"),
        ]:
            self.write(
                "include/byte.h",
                rf'asm(".pushsection .rodata\nbyte: {directive} \"data\"\n.popsection");',
            )
            for byte in (1, 2):
                self.write("data", contents(byte))
                self.assertEqual(self.load(flag, "include").get(), byte, directive)

    def test_a_member_named_include_is_no_directive(self):
        self.write("ops.cpp", "struct { int include = 3; } set;\n#define VALUE set.include" + GET)
        self.assert_value(3)

    def make_object(self, value):
        source = self.write("helper.cpp", f"int helper() {{ return {value}; }}")
        helper = source.with_suffix(".o")
        subprocess.run([find_compiler(), "build", "-c", source, "-o", helper], check=True)
        return helper

    def make_library(self, name, value, options="rcs"):
        library = self.write(name, "")
        library.unlink()
        subprocess.run(["llvm-ar", options, library, self.make_object(value)], check=True)

    def test_member_of_a_thin_archive(self):
        self.write("ops.cpp", "int helper();\n#define VALUE helper()" + GET)
        self.make_library("lib/libhelper.a", 1, "rcsT")
        self.assert_value(1, "lib/libhelper.a")
        self.make_object(2)
        self.assert_value(2, "lib/libhelper.a")

    def test_static_libraries(self):
        self.write("ops.cpp", "int helper();\n#define VALUE helper()" + GET)
        os.environ["LIBRARY_PATH"] = str(self.project / "a $lib #1")
        for value, folder in enumerate(["a $lib #1", "a $lib #1", "first"]):
            self.make_library(f"{folder}/libhelper.a", value)
            self.assert_value(value, "-Lfirst", "-lhelper")
        os.environ["KC_COMPILER"] = "/missing"
        shutil.rmtree(self.project / "a $lib #1")
        self.make_library("first/libhelper.a", 3)
        with self.refused("compile", "is not in the cache"):
            self.load("-Lfirst", "-lhelper")

    def test_a_change_during_the_compilation(self):
        self.write("ops.cpp", "#include <value.h>" + GET)
        self.define("system/value.h", 1)
        self.define("next.h", 2)
        self.use_compiler('"$REAL" "$@"; [ ! -e next.h ] || mv next.h system/value.h')
        self.assertEqual(self.load("-isystem", "system").get(), 1)
        self.assert_value(2, "-isystem", "system")

    def test_a_template_keeps_what_its_module_found(self):
        self.project = self.folder / os.fsdecode(b"12\" <wafers>\n' \xff\xc3\xa9")
        self.write("ops.cpp", TEMPLATE)
        self.define("second/value.h", 10)
        self.write("byte.bin", chr(100))
        self.write("there.h", "")
        self.write("forced.h", "#define FORCED 1000")
        ops = self.load("-Ifirst", "-Isecond", "-include", "forced.h")

        shutil.rmtree(self.project)
        self.define("first/value.h", 20)
        self.write("later.h", "")
        self.write("elsewhere/later/on.h", "")
        os.environ["CPATH"] = str(self.project / "elsewhere")
        out = np.zeros(1, np.int32)
        ops.put[1](kernelc.Grid(1), out)
        self.assertEqual(out[0], 1111)

    def test_a_template_refuses_a_changed_system_header(self):
        self.write("ops.cpp", TEMPLATE)
        self.write("byte.bin", chr(100))
        self.write("there.h", "")
        self.define("second/value.h", 10)
        self.write("first/other.h", "")
        flags, out = ("-DFORCED=0", "-isystem", "first", "-isystemsecond"), np.zeros(1, np.int32)
        ops = self.load(*flags)
        for value, folder in [(20, "second"), (30, "first")]:
            self.define(f"{folder}/value.h", value)
            with self.refused("compile", f"{folder}/value.h' has changed since its module was"):
                ops.put[2](kernelc.Grid(1), out)
            ops = self.load(*flags)
            ops.put[1](kernelc.Grid(1), out)
            self.assertEqual(out[0], 101 + value)


class Folder(Cache):
    def setUp(self):
        super().setUp()
        self.write("ops.cpp", "#define VALUE 7" + GET)

    def test_is_private(self):
        self.addCleanup(os.umask, os.umask(0))
        self.assert_value(7)
        (entry,) = self.cache.rglob("*.so")
        for path in (self.cache, *self.cache.rglob("*")):
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)
        for path in (entry, *entry.parents[:3]):
            for mode in (0o720, 0o702):
                path.chmod(mode)
                with self.refused("compile", f"other users can write to '{path}'"):
                    self.load()
            path.chmod(0o755)
        self.assert_value(7)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a folder away")
    def test_of_another_user_is_refused(self):
        self.cache.mkdir(0o755)
        os.chown(self.cache, 12345, 12345)
        with self.refused("compile", "other users can write"):
            self.load()
        self.assertEqual(list(self.cache.iterdir()), [])

    def test_deleted_during_a_compilation(self):
        self.use_compiler('[ -e once ] || rm -r "$KC_CACHE_DIR"; touch once; exec "$REAL" "$@"')
        self.assert_value(7)
        self.assertEqual(len(list(self.cache.rglob("*.so"))), 1)

    def test_deleted_after_each_compilation(self):
        self.use_compiler('"$REAL" "$@"; rm -rf "$KC_CACHE_DIR"')
        self.assertEqual(self.load().get(), 7)


unittest.main()
