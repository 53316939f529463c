"""Talks to the chat example over loopback, as its users do."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

CHAT = Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/chat"
PATIENCE = 30


class Client:
    def __init__(self, port: int, receive_buffer: int = 0) -> None:
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.connect(("127.0.0.1", port))
        self.input = self.socket.makefile("rb")

    def send(self, text: str) -> None:
        self.socket.sendall(text.encode())

    def line(self) -> str:
        return self.input.readline().decode().removesuffix("\n")

    def ask(self, command: str) -> str:
        self.send(command + "\n")
        return self.line()

    def rest(self) -> list[str]:
        """Reads until the server has finished, and hangs up."""
        lines = self.input.read().decode().splitlines()
        self.close()
        return lines

    def close(self) -> None:
        self.input.close()
        self.socket.close()


class Chat(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="rookery-test-")
        self.addCleanup(scratch.cleanup)
        self.database = Path(scratch.name) / "chat.db"
        self.log = Path(scratch.name) / "log"
        self.start()

    def start(self) -> None:
        with self.log.open("wb") as log:
            self.server = subprocess.Popen([str(CHAT), "--port", "0", "--database",
                                            str(self.database)], stderr=log)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.kill)
        self.port = int(self.logged(r"listening on 127\.0\.0\.1 port (\d+)")[1])

    def logged(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self.log.read_text())):
            self.assertLess(time.monotonic(), deadline, self.log.read_text())
            time.sleep(0.01)
        return found

    def connect(self, *commands: str, receive_buffer: int = 0) -> Client:
        client = Client(self.port, receive_buffer)
        self.addCleanup(client.close)
        for command in commands:
            self.assertEqual(client.ask(command), "OK")
        return client

    def test_a_message_reaches_the_subscribers_of_its_topic(self) -> None:
        ada, bo, cy = self.connect("NICK ada"), self.connect("SUB c"), self.connect("SUB go")
        self.assertEqual(ada.ask("PUB c héllo,  wörld"), "OK")
        self.assertEqual(bo.line(), "MSG c ada héllo,  wörld")
        self.assertEqual(bo.ask("unsub c"), "OK")
        self.assertEqual(ada.ask("PUB c unheard"), "OK")
        self.assertEqual(bo.ask("UNSUB c"), "ERR not subscribed")
        self.assertEqual(cy.ask("QUIT"), "BYE")
        self.assertEqual(cy.rest(), [])

    def test_lines_may_be_split_joined_and_ended_in_any_way(self) -> None:
        client = self.connect()
        for piece in ["NI", "CK ada\r", "\n\nPUB t one\nPUB t", " two\r\nHISTORY t"]:
            client.send(piece)
            time.sleep(0.01)
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.rest(),
                         ["OK", "OK", "OK", "PAST t ada one", "PAST t ada two", "OK", "BYE"])

    @unittest.skipUnless(shutil.which("nc"), "nc is not installed")
    def test_nc_can_speak_it(self) -> None:
        said = subprocess.run(["nc", "127.0.0.1", str(self.port)], capture_output=True, check=True,
                              input=b"PUB t hi\nHISTORY t\nQUIT\n", timeout=PATIENCE)
        self.assertEqual(said.stdout, b"OK\nPAST t guest hi\nOK\nBYE\n")

    def test_bad_commands_are_refused_and_the_connection_goes_on(self) -> None:
        client = self.connect()
        for command, complaint in [("DANCE", "try NICK"), ("SUB", "one word"),
                                   ("NICK a b", "one word"), ("SUB " + "x" * 65, "one word"),
                                   ("HISTORY t 0", "count"), ("HISTORY t many", "count"),
                                   ("PUB t \x1b[2J", "control"), ("PUB t \x9b2J", "control"),
                                   ("PUB t a\0b", "control")]:
            self.assertRegex(client.ask(command), f"^ERR .*{complaint}")
        answers = [client.ask(f"SUB t{i}") for i in range(101)]
        self.assertEqual(answers, ["OK"] * 100 + ["ERR too many subscriptions"])

    def test_an_oversized_line_ends_that_connection_alone(self) -> None:
        other, client = self.connect("SUB t"), self.connect("PUB t " + "x" * 4090)
        client.send("PUB t " + "x" * 200_000)
        self.assertEqual(client.rest(), ["ERR the line is longer than 4096 bytes", "BYE"])
        self.assertEqual(other.line(), "MSG t guest " + "x" * 4090)
        self.assertEqual(other.ask("NICK fine"), "OK")

    def test_history_outlasts_the_server_and_keeps_text_as_text(self) -> None:
        texts = ["'); DROP TABLE messages; --", "100% \"so\"", "語"]
        self.connect("PUB t first", *(f"PUB t {text}" for text in texts), "PUB u other").close()
        self.server.kill()
        self.server.wait()
        self.start()
        client = self.connect()
        client.send("HISTORY t 3\nQUIT\n")
        self.assertEqual(client.rest(), [f"PAST t guest {text}" for text in texts] + ["OK", "BYE"])

    def test_a_client_that_never_reads_is_cut_off_and_delays_nobody(self) -> None:
        deaf = self.connect("SUB t", receive_buffer=4096)
        reader, writer = self.connect("SUB t"), self.connect()
        count, text = 4000, "x" * 4000  # more than the kernel and the mailbox hold together
        for i in range(count):
            self.assertEqual(writer.ask(f"PUB t {i} {text}"), "OK")
            self.assertEqual(reader.line(), f"MSG t guest {i} {text}")
        self.logged("mailbox_full")
        with contextlib.suppress(ConnectionResetError):
            self.assertLess(len(deaf.rest()), count)

    def test_sigterm_delivers_all_that_was_acknowledged(self) -> None:
        reader, writer = self.connect("SUB t"), self.connect()
        self.connect()  # one that never hangs up
        commands = "".join(f"PUB t {i}\n" for i in range(5000))
        sender = threading.Thread(target=writer.send, args=(commands,))
        sender.start()
        self.assertEqual(reader.line(), "MSG t guest 0")
        self.server.send_signal(signal.SIGTERM)
        heard = reader.rest()
        sender.join()
        answers = writer.rest()
        self.assertEqual(self.server.wait(PATIENCE), 0)
        self.assertEqual(answers[-1], "BYE")
        sent = answers.count("OK")
        self.assertEqual(heard, [f"MSG t guest {i}" for i in range(1, sent)] + ["BYE"])
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            self.assertEqual(database.execute("SELECT count(*) FROM messages").fetchone(), (sent,))
        self.assertNotRegex(self.log.read_text(), "error|warning")

    def test_running_out_of_descriptors_only_delays_new_clients(self) -> None:
        first = self.connect("NICK first")
        used = len(os.listdir(f"/proc/{self.server.pid}/fd"))
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (used, used))
        late = self.connect()
        self.logged("cannot accept connections for now: emfile")
        self.assertEqual(first.ask("QUIT"), "BYE")
        first.close()
        self.assertEqual(late.ask("NICK late"), "OK")

    def test_a_failure_to_start_names_its_cause(self) -> None:
        for arguments, status, cause in [
                (["--port", str(self.port), "--database", ":memory:"], 1, "eaddrinuse"),
                (["--port", "0", "--database", str(self.log)], 1, "not a database"),
                (["--port", "70000"], 2, "usage"), (["--host"], 2, "usage")]:
            done = subprocess.run([str(CHAT), *arguments], capture_output=True, text=True,
                                  check=False, timeout=PATIENCE)
            self.assertEqual(done.returncode, status)
            self.assertIn(cause, done.stderr)


if __name__ == "__main__":
    unittest.main()
