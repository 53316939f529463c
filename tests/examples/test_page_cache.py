"""Runs the page_cache example, whose handlers fetch from their own server and use SQLite."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/page_cache"
PATIENCE = 60
CROWD = 40 if os.environ.get("SANITIZE") else 150


class Blocking(unittest.TestCase):
    flags: tuple[str, ...] = ()

    def start(self, delay: int) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="rookery-test-")
        self.addCleanup(scratch.cleanup)
        self.database = f"{scratch.name}/pages.db"
        self.service = subprocess.Popen(
            [str(PROGRAM), "--port", "0", "--database", self.database, "--delay", str(delay),
             *self.flags], stderr=subprocess.PIPE, text=True,
            env={**os.environ, "ROOKERY_SCHEDULERS": "1"})
        self.addCleanup(self.service.communicate)
        self.addCleanup(self.service.kill)
        self.port = int(self.logged("listening on").split()[-1])

    def logged(self, part: str) -> str:
        assert self.service.stderr
        while part not in (line := self.service.stderr.readline()):
            self.assertTrue(line, "the service ended")
        return line

    def ask(self, path: str, method: str = "GET") -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        self.addCleanup(client.close)
        client.sendall(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return client

    def answer(self, client: socket.socket) -> tuple[int, str]:
        with client, client.makefile("rb") as stream:
            head, body = stream.read().decode().split("\r\n\r\n")
        return int(head.split()[1]), body

    def fetches(self) -> int:
        return int(self.answer(self.ask("/fetches"))[1])

    def stop(self) -> None:
        self.service.send_signal(signal.SIGTERM)
        log = self.service.communicate(timeout=PATIENCE)[1]
        self.assertEqual(self.service.returncode, 0, log)
        self.assertNotIn("left running", log)

    def test_a_page_is_fetched_once_until_the_cache_is_emptied(self) -> None:
        self.start(delay=10)
        for _ in range(2):
            for number, client in enumerate([self.ask(f"/page/p{n}") for n in range(CROWD)]):
                self.assertEqual(self.answer(client), (200, f"This is p{number}.\n"))
            self.assertEqual(self.fetches(), CROWD)
        self.service.send_signal(signal.SIGHUP)
        self.logged("emptied the cache")
        self.assertEqual(self.answer(self.ask("/page/p0"))[0], 200)
        self.assertEqual(self.fetches(), CROWD + 1)
        self.stop()
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            self.assertEqual(database.execute("SELECT * FROM pages").fetchall(),
                             [("p0", b"This is p0.\n")])

    def test_it_serves_and_stops_while_many_fetches_are_stuck(self) -> None:
        self.start(delay=100000)
        for number in range(CROWD):
            self.ask(f"/page/p{number}")
        deadline = time.monotonic() + PATIENCE
        while self.fetches() < CROWD:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        self.stop()

    def test_what_is_no_name_is_not_fetched(self) -> None:
        self.start(delay=0)
        for path in ("/", "/page/", "/page/../fetches", "/page/a'b", "/page/" + "n" * 65):
            self.assertEqual(self.answer(self.ask(path))[0], 404, path)
        self.assertEqual(self.answer(self.ask("/page/a", "PUT"))[0], 400)
        self.assertEqual(self.fetches(), 0)


class Polling(Blocking):
    flags = ("--polling",)

    def test_the_manual_shows_this_code(self) -> None:
        section = (ROOT / "docs/blocking.md").read_text().split("## A library's own event loop")[1]
        recipe = section.split("```c\n")[1].split("```")[0]
        source = (ROOT / "examples/page_cache/fetch.c").read_text()
        self.assertIn("rk_fd_wait", recipe)
        self.assertIn(" ".join(recipe.split()), " ".join(source.split()))


if __name__ == "__main__":
    unittest.main()
