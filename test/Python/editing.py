# RUN: %pytest %s
"""Kernels that are compiled at their first call, source as text, the report and the autotuner."""

import contextlib
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from common import Test

import kernelc

FOLDER = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
os.environ["KC_CACHE_DIR"] = str(FOLDER / "cache")

SOURCE = """#include <kc/kc.h>
[[kc::kernel]] void pick(kc::DisjointSlice<float> y, kc::Slice<float> x, kc::Slice<int> at) {
  if (float *out = y.get_mut(kc::index_1d()))
    *out = x[at[0]];
}
[[kc::tile_kernel]] void fill(kc::TileOut<float, 64> y) { y.store(kc::Tile<float, 64>(1)); }

template <int Width, int Waste = 0>
[[kc::tile_kernel]] void add(kc::TileOut<float, Width> y, kc::Slice<float> x) {
  kc::require(x.size() <= Width);
  auto wasted = kc::load_like(x, y);
  for (int i = 0; i < Waste; ++i)
    wasted = kc::sin(wasted);
  y.store(y.load() + kc::select(wasted < 100, kc::load_like(x, y), 0));
}
"""
kernels = kernelc.load(text=SOURCE)


def compiled():
    return {*FOLDER.glob("cache/*/*/*.so")}


def floats(count):
    return np.arange(count, dtype=np.float32)


class Editing(Test):
    def test_an_edit_compiles_only_what_changed(self):
        y, at = floats(2), np.array([1], np.int32)
        kernels.pick(kernelc.cover(2), y, floats(3), at)
        kernels.fill(y)
        edited = kernelc.load(text="\n\n" + SOURCE.replace("64>(1)", "64>(2)"))
        before = compiled()
        edited.pick(kernelc.cover(2), y, floats(3), at)
        self.assertEqual(compiled(), before)
        edited.fill(y)
        self.assertEqual(len(compiled() - before), 1)
        self.assertEqual(list(y), [2, 2])
        for module, line in (kernels, 4), (edited, 6):
            with self.refused("bounds", rf"text.cpp:{line}\b"):
                module.pick(kernelc.cover(2), y, floats(1), at)

    def test_errors_come_at_load(self):
        racy = "[[kc::kernel]] void racy(kc::DisjointSlice<int> y) { y[0] = kc::index_1d(); }"
        large = """[[kc::tile_kernel]] void large(kc::TileOut<float, 64, 64> c,
                                                  kc::Slice<kc::f16, 2> a) {
          c.store(kc::mma(kc::load<64, 1024>(a, 0, 0), kc::load<1024, 64>(a, 0, 0), c.load())); }"""
        with self.refused("compile", r"(?s)<text>:2:.*kc-race.*<text>:\d:.*shared memory"):
            kernelc.load(text=f"#include <kc/kc.h>\n{racy}\n{large}")

    def test_text_includes_from_the_current_folder(self):
        text = '#include <kc/host.h>\n#include "value.h"\nint f(kc::Stream &) { return value; }'
        for value in (3, 4):
            (folder := FOLDER / f"dossier é {value}").mkdir()
            (folder / "value.h").write_text(f"constexpr int value = {value};")
            with contextlib.chdir(folder):
                self.assertEqual(kernelc.load(text=text).f(), value)
        with self.refused("contract", "as text=..."):
            kernelc.load(SOURCE)

    def test_a_template_without_its_partition(self):
        with self.refused(
            "contract", r"'y' is a tile .* pass kernelc.partition\(array, ...\) with 1 extent,"
        ):
            kernels.add(floats(4), floats(4))

    def test_a_template_whose_element_needs_the_partition(self):
        ones = kernelc.load(
            text="#include <kc/kc.h>\ntemplate <class T, int N = 4>\n"
            "[[kc::tile_kernel]] void ones(kc::TileOut<T, N> y) { y.store(kc::Tile<T, N>(1)); }"
        ).ones
        y = floats(3)
        with self.refused("contract", "'y' is a tile whose type the template deduces"):
            ones(y)
        ones[np.float32](y)
        self.assertEqual(y.tolist(), [1, 1, 1])

    def test_a_template_that_calls_another_file(self):
        (FOLDER / "seven.cpp").write_text("[[kc::device]] float seven() { return 7; }")
        fill = kernelc.load(
            text="#include <kc/kc.h>\n[[kc::device]] float seven();\ntemplate <class T>\n"
            "[[kc::kernel]] void fill(kc::AtomicSlice<T> y) { y[0].fetch_add(seven()); }",
            flags=[FOLDER / "seven.cpp"],
        ).fill
        with self.refused("compile", "cannot call a function of another file"):
            fill(kernelc.cover(1), floats(1))

    def test_report(self):
        report = kernelc.report(kernels, arch="sm_80")
        self.assertRegex(
            report,
            r"(?s)kernel 'pick' for sm_80\n.*kernel 'fill' for sm_80\n  the dense form",
        )
        with self.refused("contract", "not 'cpu'"):
            kernelc.report(kernels.fill, arch="cpu")


class Autotuner(Test):
    # Slow, refused by the launch, refused by the compiler, and right.
    CANDIDATES = ((256, 3000), 64, 255, 256)

    def test_the_winner_runs_once_and_is_remembered(self):
        y = floats(200)
        add = kernelc.autotune(kernels.add, self.CANDIDATES)
        add(y, floats(200) / 2)
        np.testing.assert_array_equal(y, 1.5 * floats(200))
        self.assertEqual(add.choice(y, floats(200)), (256,))
        script = f"""import kernelc, numpy as np
kernelc._autotune.bench = None
add = kernelc.autotune(kernelc.load(text={SOURCE!r}).add, {self.CANDIDATES})
assert add.choice(*np.zeros((2, 200), np.float32)) == (256,)"""
        subprocess.run([sys.executable, "-c", script], check=True)

    def test_without_timing(self):
        with mock.patch.dict(os.environ, KC_AUTOTUNE="0"):
            add = kernelc.autotune(kernels.add, [64, (256, 3000), 256])
            self.assertEqual(add.choice(floats(100), floats(100)), (256, 3000))
            self.assertIn("add<256, 3000>", kernelc.report(add, floats(100), floats(100)))

    def test_no_candidate_suits(self):
        with self.refused("contract", "x.size"):
            kernelc.autotune(kernels.add, [64])(floats(100), floats(100))


unittest.main()
