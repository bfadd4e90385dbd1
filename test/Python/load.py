# RUN: %pytest %s
"""When `load` compiles. test/Specialize/cache.test has what the cache survives."""

import os
import shutil
import tempfile
import unittest.mock
from pathlib import Path

import numpy as np
from common import Test

import kernelc

SOURCE = """
#include <kc/kc.h>
#include <value.h>

template <int Factor> [[kc::kernel]] void times(kc::DisjointSlice<int> out) {
  if (int *element = out.get_mut(kc::index_1d()))
    *element = Factor * value;
}
int get(kc::Stream &) { return value + EXTRA; }
"""


class Load(Test):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(unittest.mock.patch.dict(os.environ))
        os.environ["KC_CACHE_DIR"] = str(self.folder / "cache")

    def load(self, project, extra=0, flags=()):
        flags = ["-Iinclude", "--no-gpu", *flags]
        return kernelc.load(project / "ops.cpp", flags=flags, defines={"EXTRA": extra})

    def count_entries(self):
        return len(list(self.folder.glob("cache/*/*/*.so")))

    def times_two(self, ops):
        out = np.zeros(1, np.int32)
        ops.times[2](kernelc.cover(1), out)
        return out[0]

    def test_changes(self):
        project = self.folder / "a project"
        (project / "include").mkdir(parents=True)
        (project / "ops.cpp").write_text(SOURCE)
        header = project / "include/value.h"
        header.write_text("constexpr int value = 1;")
        first = self.load(project)
        self.assertEqual((first.get(), self.load(project).get(), self.count_entries()), (1, 1, 1))
        self.assertIn("def get() -> int:", kernelc.stubs(first))

        # The size and the time stay the same.
        times = header.stat()
        header.write_text("constexpr int value = 2;")
        os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
        self.assertEqual(self.load(project).get(), 2)
        self.assertEqual(self.load(project, extra=10).get(), 12)
        # A module specialises the source that it was made from.
        self.assertEqual(self.times_two(first), 2)

        # Another module, with its own runtime, shares that specialisation.
        header.write_text("constexpr int value = 1;")
        self.assertEqual(self.times_two(self.load(project, flags=["-O1"])), 2)
        self.assertEqual(self.count_entries(), 5)

        moved = shutil.move(project, self.folder / "moved")
        os.environ["KC_COMPILER"] = "/missing"
        self.assertEqual(self.times_two(self.load(moved)), 2)
        (moved / "include/value.h").write_text("constexpr int value = 3;")
        with self.refused("compile", "ops.cpp', which is not in the cache"):
            self.load(moved)

    def test_refusals(self):
        source = self.folder / "wrong.cpp"
        with self.refused("compile", "cannot read '.*wrong.cpp'"):
            kernelc.load(source)
        source.write_text("int value = nonsense;")
        with self.refused("compile", "wrong.cpp:1:13: error: use of undeclared identifier"):
            kernelc.load(source)
        for flag, pattern in [
            ("--nonsense", "unknown flag '--nonsense'"),
            ("--arch=sm_9", "unknown GPU architecture 'sm_9'"),
            ("-fnonsense", "unknown argument: '-fnonsense'"),
            ("missing.o", "cannot read 'missing.o'"),
        ]:
            with self.refused("compile", f"^cannot compile '.*wrong.cpp':\n.*{pattern}"):
                kernelc.load(source, flags=[flag])
        with (
            unittest.mock.patch.dict(os.environ, KC_COMPILER="/bin/false"),
            self.refused("compile", "failed to start as kernelc"),
        ):
            kernelc.load(source)
        with self.refused("contract", "takes a list of strings"):
            kernelc.load(source, flags="-O1")
        self.assertEqual(self.count_entries(), 0)
        source.write_text("int missing(); int value = missing();")
        with self.refused("compile", "cannot load .* undefined symbol"):
            kernelc.load(source)


unittest.main()
