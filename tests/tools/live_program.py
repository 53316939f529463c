"""What the tests of the verbs that look into a running program share."""

import os
import subprocess
import time
import unittest
from pathlib import Path
from typing import Callable, TypeVar

BUILD = Path(os.environ.get("BUILD_DIR", "build")).resolve()
ROOKERY = BUILD / "bin/rookery"
PATIENCE = 120

T = TypeVar("T")


def rookery(*arguments: object) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([ROOKERY, *map(str, arguments)], capture_output=True, encoding="utf-8",
                          timeout=PATIENCE, check=False)


def eventually(attempt: Callable[[], T]) -> T:
    """Tries until no assertion fails and the result is not False."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            result = attempt()
            assert result is not False
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.02)


class LiveTest(unittest.TestCase):
    def start(self, *command: object) -> "subprocess.Popen[str]":
        process = subprocess.Popen([*map(str, command)], stdin=subprocess.PIPE, encoding="utf-8",
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def start_ready(self, *command: object) -> "subprocess.Popen[str]":
        process = self.start(*command)
        self.assertEqual(read_line(process), "ready")
        return process

    def check_refusal(self, status: int, cause: str, *arguments: object) -> None:
        result = rookery(*arguments)
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.assertIn(cause, result.stderr)


def read_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return process.stdout.readline().strip()


def write_line(process: "subprocess.Popen[str]") -> None:
    assert process.stdin
    process.stdin.write("\n")
    process.stdin.flush()
