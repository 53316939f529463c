"""`rookery metrics`, on a program whose figures are known."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import unittest
import urllib.parse
from pathlib import Path

from live_program import (BUILD, PATIENCE, ROOKERY, LiveTest, eventually, read_line, rookery,
                          write_line)

METERED = BUILD / "tests/tools/programs/metered"


def series(page: str) -> dict[str, float]:
    lines = [line.rpartition(" ") for line in page.splitlines() if not line.startswith("#")]
    found = {name: float(value) for name, _, value in lines}
    assert len(found) == len(lines), page
    return found


class Metrics(LiveTest):
    def test_one_page_has_every_pe(self) -> None:
        program = self.start_ready(METERED)
        page = rookery("metrics", program.pid).stdout
        found = series(page)
        expected = {
            'rookery_up{pe="0"}': 1, 'rookery_up{pe="1"}': 1, "rookery_workers": 2,
            'rookery_queued_messages{pe="0"}': 7000, 'rookery_queued_messages{pe="1"}': 30,
            'rookery_queued_messages{pe="workers"}': 9,
            'rookery_longest_mailbox_messages{pe="0"}': 5000,
            'rookery_longest_mailbox_messages{pe="workers"}': 5,
            'rookery_crashes_total{pe="0"}': 4, 'rookery_restarts_total{pe="0"}': 3,
            'rookery_restarts_total{pe="1"}': 0, 'rookery_supervisor_give_ups_total{pe="0"}': 1,
            'rookery_max_processes{pe="0"}': 4000, 'reply_seconds_count{pe="0"}': 1,
            'reply_seconds_sum{pe="0"}': 0.25, 'reply_seconds_sum{pe="1"}': 0.5,
            'rookery_schedule_delay_seconds_count{pe="0"}': 0}
        self.assertEqual({name: found.get(name) for name in expected}, expected)
        self.assertIn(found['rookery_processes{pe="0"}'], range(1004, 1020))
        self.assertEqual(found['rookery_processes{pe="0"}'], sum(
            value for name, value in found.items() if '_by_state{pe="0"' in name))
        self.assertIn('reply_seconds{pe="1",quantile="0.99"}', found)
        self.assertIn("# The meter rookery_processes is left out", page)
        for name in ("rookery_memory_bytes", "rookery_threads", "process_resident_memory_bytes",
                     "process_threads", "process_open_fds", "process_max_fds"):
            self.assertGreater(found[name + '{pe="0"}'], 0, name)
        if not shutil.which("promtool"):
            self.skipTest("promtool is not installed")
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)

    def test_it_serves_until_the_program_ends(self) -> None:
        program = self.start_ready(METERED)
        server = self.start(ROOKERY, "metrics", "--meters", "--listen", 0, program.pid)
        url = urllib.parse.urlsplit(read_line(server))
        self.assertEqual((url.hostname, url.path), ("127.0.0.1", "/metrics"))
        client = http.client.HTTPConnection(url.netloc, timeout=PATIENCE)
        self.addCleanup(client.close)

        def get(path: str = "/metrics", method: str = "GET") -> tuple[int, str]:
            client.request(method, path)
            reply = client.getresponse()
            return reply.status, reply.read().decode()

        with socket.create_connection(("127.0.0.1", url.port or 0)) as dawdler:
            dawdler.sendall(b"GET /met")
            eventually(lambda: series(get()[1])['rookery_schedule_delay_seconds_count{pe="0"}'] > 0)
        self.assertEqual(get(method="HEAD"), (200, ""))
        self.assertEqual(get("/")[0], 404)
        self.check_refusal(1, "in use", "metrics", "--listen", f"localhost:{url.port}", program.pid)

        for children in Path(f"/proc/{program.pid}/task").glob("*/children"):
            for child in children.read_text().split():
                os.kill(int(child), signal.SIGKILL)
        eventually(lambda: self.assertIn('rookery_up{pe="0"} 1\nrookery_up{pe="1"} 0\n', get()[1]))
        program.communicate(timeout=PATIENCE)
        self.assertEqual(server.wait(PATIENCE), 0)

    def test_the_meters_go_off_when_the_command_is_killed(self) -> None:
        program = self.start_ready(METERED)

        def mask() -> str:
            write_line(program)
            return read_line(program)

        servers = [self.start(ROOKERY, "metrics", "--meters", "--listen", 0, program.pid)
                   for _ in range(2)]
        for server in servers:
            read_line(server)
        for server in servers:
            self.assertEqual(mask(), "128")
            server.kill()
            server.wait()
        eventually(lambda: mask() == "0")

    def test_refusals(self) -> None:
        self.check_refusal(2, "one process id", "metrics")
        self.check_refusal(2, "loopback only", "metrics", "--listen", "0.0.0.0:0", os.getpid())
        self.check_refusal(2, "65535", "metrics", "--listen", 65536, os.getpid())
        self.check_refusal(1, "no inspector", "metrics", os.getpid())


if __name__ == "__main__":
    unittest.main()
