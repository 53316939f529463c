#!/usr/bin/env python3
"""The manual's examples work.

A C block with a `main` is compiled and run, unless the line before it is `<!-- compile only -->`.
If the next block is marked `output`, that is what it must print. A block of whole functions is
compiled. A `console` block after `<!-- run -->` is typed into a shell, where a program that starts
with `/* NAME.c */` is `./NAME`, and must print what the block shows; `...` stands for any text.
"""
import os
import re
import signal
import socket
import subprocess
import tempfile
import unittest

from pages import BLOCK, BUILD, ROOT, WRITTEN_PAGES


def is_program(language: str, source: str) -> bool:
    return language == "c" and "int main(" in source and "#include" in source


def name_of(source: str) -> str:
    named = re.match(r"/\* (\w+)\.c \*/", source)
    return named[1] if named else "program"


class Manual(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = scratch.name

    def compile(self, source: str, *flags: str) -> None:
        built = subprocess.run(
            [os.environ.get("CC", "cc"), "-Wall", "-Werror", f"-I{ROOT}/include", "-xc", "-",
             *flags], input=source, capture_output=True, text=True)
        self.assertEqual(built.returncode, 0, built.stderr)

    def build(self, source: str) -> str:
        sanitize = os.environ.get("SANITIZE")
        parts = [f"-lrookery-{part}" for part in ("erlang", "tls")
                 if (BUILD / "lib" / f"librookery-{part}.so").exists()]
        program = f"{self.folder}/{name_of(source)}"
        self.compile(source, "-O2", "-o", program, f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib",
                     *parts, "-lrookery", "-lm", "-pthread",
                     *([f"-fsanitize={sanitize}"] if sanitize else []))
        return program

    def run_program(self, source: str, output: str | None) -> None:
        ran = subprocess.run([self.build(source)], cwd=self.folder, timeout=60, text=True,
                             stdin=subprocess.DEVNULL, capture_output=True)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        if output is not None:
            self.assertEqual(ran.stdout, output)

    def run_session(self, session: str) -> None:
        environment = {**os.environ, "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
        for step in re.split(r"(?m)^\$ ", session)[1:]:
            command, shown = step.split("\n", 1)
            ran = subprocess.run(command, shell=True, cwd=self.folder, env=environment, timeout=120,
                                 stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                 stderr=subprocess.STDOUT, text=True)
            pattern = ".*".join(map(re.escape, shown.split("...")))
            self.assertRegex(ran.stdout, rf"(?s)\A{pattern}\Z", command)

    def test_programs_and_sessions(self) -> None:
        programs = sessions = 0
        for page in WRITTEN_PAGES:
            blocks = BLOCK.findall(page.read_text()) + [("", "", "")]
            for (mark, language, text), (_, following, output) in zip(blocks, blocks[1:]):
                with self.subTest(page=page.name, block=text[:200]):
                    self.assertIn(mark, ("", "run", "compile only"))
                    if mark == "run":
                        sessions += 1
                        self.run_session(text)
                    elif mark == "compile only":
                        self.build(text)
                    elif is_program(language, text):
                        programs += 1
                        self.run_program(text, output if following == "output" else None)
        self.assertGreater(programs, 15)
        self.assertGreater(sessions, 1)

    def test_functions(self) -> None:
        functions = [(page, text) for page in WRITTEN_PAGES
                     for _, language, text in BLOCK.findall(page.read_text())
                     if language == "c" and not is_program(language, text)
                     and re.search(r"(?m)^static", text)
                     and re.search(r"(\n}|};|\nRK_REGISTER.*)\n\Z", text)]
        self.assertGreater(len(functions), 3)
        for page, text in functions:
            with self.subTest(page=page.name, block=text[:200]):
                self.compile(f"#include <rookery.h>\n{text}", "-fsyntax-only", "-Wno-unused")

    def test_the_tutorials_service(self) -> None:
        tutorial = (ROOT / "docs/tutorial.md").read_text()
        source, = (text for _, _, text in BLOCK.findall(tutorial) if name_of(text) == "service")
        dialogue = re.findall(r"(?m)^\| `(\w+)` \| `(\w+)` \|$", tutorial)
        self.assertGreater(len(dialogue), 2)
        with subprocess.Popen([self.build(source)], stderr=subprocess.PIPE, text=True) as service:
            try:
                assert service.stderr
                while not (line := service.stderr.readline()).startswith("Open on port"):
                    self.assertTrue(line, "the service ended")
                with socket.create_connection(("127.0.0.1", int(line.split()[-1])), 60) as client, \
                        client.makefile() as answers:
                    for typed, answer in dialogue:
                        client.sendall(f"{typed}\n".encode())
                        self.assertEqual(answers.readline(), f"{answer}\n")
                    service.send_signal(signal.SIGINT)
                    self.assertEqual(service.wait(60), 0)
            finally:
                service.kill()


if __name__ == "__main__":
    unittest.main()
