"""Talks to the job server over loopback, as its users do."""

from __future__ import annotations

import os
import socket
import subprocess
import time
import unittest
from pathlib import Path
from typing import TextIO

JOBS = str(Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/jobs")
PATIENCE = 60
LARGE_PRIME = "18446744073709551557"  # takes many seconds to factor


def send(client: TextIO, line: str) -> None:
    print(line, file=client, flush=True)


def ask(client: TextIO, line: str) -> str:
    send(client, line)
    return client.readline().strip()


class Jobs(unittest.TestCase):
    def start(self, settings: str, stress: str = "0") -> TextIO:
        self.server = subprocess.Popen([JOBS, settings], stdout=subprocess.PIPE, text=True,
                                       env={**os.environ, "ROOKERY_STRESS": stress})
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        assert self.server.stdout
        self.port = int(self.server.stdout.readline().split()[-1])
        return self.connect()

    def connect(self) -> TextIO:
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            client = connection.makefile("rw")
        self.addCleanup(client.close)
        return client

    def await_stats(self, client: TextIO, part: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while part not in (stats := ask(client, "stats")):
            self.assertLess(time.monotonic(), deadline, stats)
            time.sleep(0.005)

    def test_it_answers_and_stops_on_a_signal(self) -> None:
        for stress in "01":
            client = self.start("#{}", stress)
            self.assertIn("done => 0", ask(client, "stats"))
            self.assertEqual(ask(client, "600851475143"), "{ok,[71,839,1471,6857]}")
            self.assertEqual(ask(client, "1"), "{ok,[]}")
            for bad in ("0", "-4", "1.5", "unheard_of", "{", "", str(2 ** 64)):
                self.assertEqual(ask(client, bad), "{error,bad_request}")
            self.server.terminate()
            self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_jobs_start_no_faster_than_the_rate_after_a_lull(self) -> None:
        client = self.start("#{rate => 50, burst => 2}")
        time.sleep(0.3)  # which must not be saved up
        began = time.monotonic()
        for _ in range(12):
            self.assertEqual(ask(client, "12"), "{ok,[2,2,3]}")
        self.assertGreaterEqual(time.monotonic() - began, 10 / 50)

    def test_a_full_queue_refuses(self) -> None:
        client = self.start("#{running => 1, waiting => 1, limit => 600000}")
        send(self.connect(), LARGE_PRIME)
        self.await_stats(client, "running => 1")
        send(self.connect(), "6")
        self.await_stats(client, "waiting => 1")
        self.assertEqual(ask(client, "6"), "{error,busy}")
        self.assertIn("refused => 1", ask(client, "stats"))

    def test_an_overdue_job_is_ended_and_frees_its_place(self) -> None:
        client = self.start("#{running => 1, limit => 20}")
        for _ in range(2):
            self.assertEqual(ask(client, LARGE_PRIME), "{error,timeout}")
        self.assertIn("failed => 2,refused => 0,running => 0", ask(client, "stats"))

    def test_bad_settings_are_named(self) -> None:
        for settings, cause in (("#{rat => 1}", "no such setting: rat"), ("#{", "cannot read"),
                                ("#{rate => 0}", "out of range: {rate,0}"), ("[]", "a map")):
            run = subprocess.run([JOBS, settings], capture_output=True, text=True, timeout=PATIENCE)
            self.assertEqual(run.returncode, 2)
            self.assertIn(cause, run.stderr)


if __name__ == "__main__":
    unittest.main()
