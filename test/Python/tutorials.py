# REQUIRES: torch
# RUN: %pytest %s
"""Runs each tutorial: its C++ blocks as one file, and its Python blocks as one script."""

import contextlib
import io
import re
import tempfile
import unittest
from pathlib import Path

PAGES = sorted(Path(__file__).parents[2].glob("docs/tutorials/*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


class Tutorials(unittest.TestCase):
    def run_page(self, page):
        output = io.StringIO()
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path(f"{page.stem}.cpp").write_text("\n".join(blocks(page, "cpp")))
            with contextlib.redirect_stdout(output):
                exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})
        return output.getvalue()

    def test_each_prints_what_it_shows_and_a_timing(self):
        self.assertTrue(PAGES)
        for page in PAGES:
            with self.subTest(page.name):
                print(output := self.run_page(page))
                self.assertIn("(median of ", output.splitlines()[-1])
                for line in "".join(blocks(page, "text")).splitlines():
                    # Numbers depend on the Toolkit's release, and on which race is found first.
                    pattern = re.sub(r"\d+", r"\\d+", re.escape(line.strip()))
                    self.assertRegex(output, pattern.replace(re.escape("..."), ".*"))


unittest.main()
