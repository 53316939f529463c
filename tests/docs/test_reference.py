#!/usr/bin/env python3
"""scripts/reference finds every public name, and notices what is stale or undescribed."""
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

from pages import BUILD, ROOT

HEADER = """\
/* demo.h: things to try. */

/* Making. It never fails. */

/** Makes one, for rk_use. */
RK_API RK_NODISCARD int rk_new(int a,
                               int b);

RK_API void rk_use(void); /**< uses it */

/** How. */
typedef struct rk_how {
    int size; /**< in bytes */
    uint64_t reserved[2];
} rk_how;

#define RK__HIDDEN 1
"""


class Reference(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = pathlib.Path(scratch.name)
        shutil.copytree(ROOT / "include", self.root / "include")
        self.header = self.root / "include/rookery/demo.h"
        self.pages = self.root / "docs/reference"

    def generate(self, *flags: str) -> str:
        ran = subprocess.run([sys.executable, ROOT / "scripts/reference", *flags, self.root],
                             capture_output=True, text=True)
        self.assertEqual(ran.returncode, 1 if ran.stderr else 0)
        return ran.stderr

    def test_it_has_what_the_linker_and_the_preprocessor_see(self) -> None:
        self.generate()
        shown = "".join(block for page in self.pages.iterdir()
                        for block in re.findall(r"(?s)```c\n(.*?)```", page.read_text()))
        symbols = subprocess.check_output(
            ["nm", "-D", "--defined-only", *(BUILD / "lib").glob("librookery*.so")], text=True)
        source = subprocess.check_output(
            [os.environ.get("CC", "cc"), "-E", "-dD", ROOT / "include/rookery.h"], text=True)
        names = set(re.findall(r"\b(?:rk|RK)_(?!_)\w+", symbols + re.sub(
            r"(?m)^(#define \w+).*", r"\1", source)))
        self.assertLessEqual({"rk_send", "rk_make", "rk_term", "RK_TIMEOUT"}, names)
        self.assertEqual(names - set(re.findall(r"\w+", shown)), set())

    def test_a_page(self) -> None:
        self.header.write_text(HEADER)
        self.assertNotIn("demo.h", self.generate())
        page = (self.pages / "demo.md").read_text()
        self.assertIn("## Making\n\nIt never fails.\n\n"
                      "### rk_new\n\n```c\nint rk_new(int a, int b);\n```\n\n"
                      "Makes one, for [`rk_use`](demo.md#rk_use).\n", page)
        self.assertIn("void rk_use(void); /* uses it */", page)
        self.assertIn("{\n    int size; /* in bytes */\n} rk_how;", page)
        self.assertNotIn("HIDDEN", page)

    def test_a_name_without_a_description_fails(self) -> None:
        for code in ("RK_API void rk_bare(void);", "#define rk_bare(x) x", "enum { rk_bare };",
                     "typedef void rk_bare(int x);", "typedef struct rk_bare rk_bare;"):
            with self.subTest(code):
                self.header.write_text(f"{HEADER}\n{code}\n")
                self.assertIn("demo.h:19: rk_bare has no description", self.generate("--check"))

    def test_a_stale_page_fails(self) -> None:
        self.header.write_text(HEADER)
        self.generate()
        self.assertNotIn("stale", self.generate("--check"))
        self.header.write_text(HEADER.replace("Makes one", "Makes two"))
        self.assertIn("demo.md is stale", self.generate("--check"))
        self.header.unlink()
        self.assertIn("demo.md is stale", self.generate("--check"))
        self.generate()
        self.assertFalse((self.pages / "demo.md").exists())


if __name__ == "__main__":
    unittest.main()
