"""What the Python tests share."""

import contextlib
import os
import unittest
from pathlib import Path

import kernelc

INPUTS = Path(__file__).parent
ON_GPU = os.environ.get("KC_DEVICE", "").startswith("gpu")


def load_ops():
    return kernelc.load(INPUTS / "ops.cpp", flags=["--arch=sm_90"])


class Test(unittest.TestCase):
    @contextlib.contextmanager
    def refused(self, code, pattern):
        with self.assertRaisesRegex(kernelc.Error, pattern) as caught:
            yield
        self.assertIs(caught.exception.code, kernelc.Errc[code])
