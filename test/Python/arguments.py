# RUN: %pytest %s
"""Each argument reaches its own parameter, with its own value."""

import ast
import collections
import decimal
import inspect
import math
import unittest

import numpy as np
from common import INPUTS, Test

import kernelc

ops = kernelc.load(INPUTS / "arguments.cpp", flags=["--no-gpu"])


def result_of(kernel, *arguments, **keywords):
    out = np.zeros(1)
    kernel(kernelc.Grid(1), out, *arguments, **keywords)
    return out.item()


class Names(Test):
    def test_members_of_a_pack(self):
        self.assertEqual(result_of(ops.digits, (1, 2), 3, 4, 5), 12345)

    def test_names_that_collide_in_python(self):
        names = list(inspect.signature(ops.clashes).parameters)
        self.assertEqual(
            names, ["_shape", "out", "in__", "in_", "_4_", "_4", "_shape_", "a_24_b", "x_B2_"]
        )
        self.assertEqual(result_of(ops.clashes, 1, 2, 3, 4, 5, 6), 1234567)
        keywords = dict(zip(names[2:], range(7, 0, -1), strict=True))
        self.assertEqual(result_of(ops.clashes, **keywords), 7654321)
        self.assertEqual((ops.is_(), ops.is__(), ops.cost_24_()), (1, 2, 3))

    def test_names_that_python_normalises(self):
        mu = "\N{GREEK SMALL LETTER MU}"
        names = ["_shape", "out", f"{mu}_", mu, "fit"]
        self.assertEqual(list(inspect.signature(ops.units).parameters), names)
        self.assertEqual(result_of(ops.units, fit=3, **{mu: 2, f"{mu}_": 1}), 123)
        self.assertEqual([getattr(ops, name)() for name in (f"{mu}s_", f"{mu}s")], [1, 2])
        stubs = {
            node.name: [each.arg for each in node.args.posonlyargs + node.args.args]
            for node in ast.parse(kernelc.stubs(ops)).body
            if isinstance(node, ast.FunctionDef)
        }
        self.assertEqual((stubs["units"], stubs[f"{mu}s_"], stubs[f"{mu}s"]), (names, [], []))

    def test_fields(self):
        fields = {"x_0": 1, "x_1": 2, "from__": 3, "from_": 4}
        backwards = collections.namedtuple("Backwards", reversed(fields))
        for value in (fields, (1, 2, 3, 4), backwards(**fields)):
            self.assertEqual(result_of(ops.fields, value), 1234)

    def test_overloads_that_order_their_names_differently(self):
        for dtype in (np.float32, np.float64):
            self.assertEqual(ops.span(np.zeros(1, dtype), low=1, high=5), 4)
        self.assertEqual((ops.either(whole=1), ops.either(real=1)), (1, 2))

    def test_stubs_compile(self):
        stubs = kernelc.stubs(ops)
        compile(stubs, "ops.pyi", "exec")
        names = {node.name for node in ast.parse(stubs).body if isinstance(node, ast.FunctionDef)}
        self.assertLessEqual({"clashes", "is_", "is__", "cost_24_"}, names)


class Numbers(Test):
    def test_floats_are_rounded(self):
        for name, value, expected in [
            ("half", 65519.0, 65504),
            ("half", 2048, 2048),
            ("half", 4e-8, 2**-24),
            ("half", -math.inf, -math.inf),
            ("single", 16777217.0, 16777216),
            ("single", 2**100, 2.0**100),
            ("single", np.float64(0), 0),
            ("e4m3", 464.0, 448),
            ("full", np.int64(2**53), 2**53),
        ]:
            with self.subTest(f"{name}={value}"):
                zeros = dict.fromkeys(["half", "single", "full", "e4m3"], 0)
                self.assertEqual(result_of(ops.floats, **zeros | {name: value}), expected)
        self.assertTrue(math.isnan(result_of(ops.floats, *[math.nan] * 4)))

    def test_what_a_type_cannot_hold_is_refused(self):
        for name, values in {
            "half": [70000, 65520.0, -1e6, 1e-10, 2049, np.float32(1e5)],
            "single": [16777217, np.int32(16777217), 1e39, 1e-50, np.complex64(1j)],
            "full": [2**53 + 1, 10**400, decimal.Decimal("1e400"), decimal.Decimal("1e-400")],
            "e4m3": [465.0, math.inf, 17],
        }.items():
            for value in values:
                zeros = dict.fromkeys(["half", "single", "full", "e4m3"], 0)
                with self.subTest(f"{name}={value}"), self.refused("contract", f"'{name}' takes"):
                    result_of(ops.floats, **zeros | {name: value})

    def test_an_instance_of_the_file_does_not_change_a_deduction(self):
        self.assertEqual(result_of(ops.lone, 16777217), 16777217)
        self.assertEqual(result_of(ops.lone, 0.1), 0.1)
        as_float = float(np.float32(0.1))
        self.assertEqual(result_of(ops.lone, np.float32(0.1)), as_float)
        self.assertEqual(result_of(ops.lone["float"], 0.1), as_float)
        self.assertEqual(result_of(ops.by_default, 0.1), as_float)

    def test_template_arguments(self):
        self.assertEqual(result_of(ops.constants[0.1, -2, 3]), float(np.float32(0.1)) - 6)
        self.assertEqual(result_of(ops.constants[2, 1, np.float32(0.5)]), 2.5)
        self.assertEqual(result_of(ops.any_constant[0.1]), 0.1)
        for wrong in [(1e39, 1, 1), (1e-50, 1, 1), (16777217, 1, 1), (1, 1.0, 1), (1, 2**32, 1)]:
            with self.subTest(wrong), self.refused("compile", "no matching function"):
                result_of(ops.constants[wrong])

    def test_one_number_follows_an_array_and_one_does_not(self):
        x = np.zeros(1, np.float32)
        self.assertEqual(result_of(ops.mixed, x, 0.1, 0.1), float(np.float32(0.1)) - 0.1)


unittest.main()
