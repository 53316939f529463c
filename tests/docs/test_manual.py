#!/usr/bin/env python3
"""The manual agrees with the library: its programs run, its links lead somewhere, and it lists
every variable.

A C block with a `main` is compiled and run, unless the line before it is `<!-- compile only -->`.
If the next block is marked `output`, that is what it must print.
"""
import os
import pathlib
import re
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(os.environ.get("SOURCE_DIR", ".")).resolve()
BUILD = pathlib.Path(os.environ.get("BUILD_DIR", "build")).resolve()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- compile only -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


def compile_program(source: str, folder: str) -> "subprocess.CompletedProcess[str]":
    sanitize = os.environ.get("SANITIZE")
    parts = [f"-lrookery-{part}" for part in ("erlang", "tls")
             if (BUILD / "lib" / f"librookery-{part}.so").exists()]
    return subprocess.run(
        [os.environ.get("CC", "cc"), "-Wall", "-Werror", "-O2", f"-I{ROOT}/include", "-xc", "-",
         "-o", f"{folder}/program", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", *parts,
         "-lrookery", "-lm", "-pthread", *([f"-fsanitize={sanitize}"] if sanitize else [])],
        input=source, capture_output=True, text=True)


class Manual(unittest.TestCase):
    def test_programs(self) -> None:
        count = 0
        for page in PAGES:
            blocks = BLOCK.findall(page.read_text()) + [("", "", "")]
            for (only, language, source), (_, following, output) in zip(blocks, blocks[1:]):
                if language != "c" or "int main(" not in source or "#include" not in source:
                    continue
                count += 1
                with self.subTest(page=page.name), tempfile.TemporaryDirectory() as folder:
                    built = compile_program(source, folder)
                    self.assertEqual(built.returncode, 0, built.stderr)
                    if only:
                        continue
                    ran = subprocess.run([f"{folder}/program"], cwd=folder, timeout=60, text=True,
                                         stdin=subprocess.DEVNULL, capture_output=True)
                    self.assertEqual(ran.returncode, 0, ran.stderr)
                    if following == "output":
                        self.assertEqual(ran.stdout, output)
        self.assertGreater(count, 3)

    def test_links(self) -> None:
        for page in PAGES:
            prose = BLOCK.sub("", page.read_text())
            for target in re.findall(r"\]\((?!\w+:)([\w./-]+)(?:#[\w-]*)?\)", prose):
                self.assertTrue((page.parent / target).exists(), f"{page.name} links to {target}")

    def test_every_variable_is_listed(self) -> None:
        table = (ROOT / "src/runtime/options.c").read_text()
        names = re.findall(r'OPTION\([\w.]+,\s+"(\w+)"', table)
        self.assertGreater(len(names), 10)
        listed = (ROOT / "docs/options.md").read_text()
        for name in names:
            self.assertIn(f"`ROOKERY_{name}`", listed)


if __name__ == "__main__":
    unittest.main()
