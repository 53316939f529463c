"""Starts the redis_server example beside Redis, on loopback, and expects the same answers."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SERVER = Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/redis_server"
PATIENCE = 60

SESSION = r"""
PING
ping hello
PING a b
ECHO "two words\x00\r\n"
ECHO
GET missing
SET k v
GET k
SET k w NX
SET k w xx
SET fresh w XX
SET fresh "" NX
MGET k missing fresh
EXISTS k k missing
SET k
SET k v NX XX
SET k v EX
SET k v EX 1 PX 1
SET k v EX 0
SET k v PX -5
SET k v EX ten
SET k v EX ten nonsense
SET k v EX 9223372036854775807
SET k v PX 9223372036854775807
TTL k
TTL missing
EXPIRE missing 10
EXPIRE k 1.5
EXPIRE k 10 nonsense
EXPIRE k -9223372036854775807
EXPIRE k 0
EXISTS k
INCR n
INCR n
GET n
INCR fresh
SET n 9223372036854775806
INCR n
INCR n
SET n -9223372036854775808
INCR n
GET n
SET n 9223372036854775808
INCR n
SET n 007
INCR n
GET n
SET n -0
INCR n
SET n " 1"
INCR n
DBSIZE
DBSIZE now
DEL n n missing
PUBLISH nobody hello
NONSENSE
NONSENSE "a\r\n+OK" 100%s
FLUSHALL now
FLUSHALL ASYNC
DBSIZE
""" + "n" * 200 + " " + "a" * 100 + " " + "b" * 100 + " c\n"

STREAMS = [
    b"PING\n\r\n  \r\n*0\r\n*-1\r\n",
    b"SET 'it\\'s' \"a\\x41\\n\\q\\\"\"\r\nGET it\"'s\"\r\nECHO ''\r\n",
    b"*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\n\r\n\0\xff\r\n*2\r\n$3\r\nget\r\n$0\r\n\r\n",
    b"SUBSCRIBE a b a\r\nPING\r\nPING x\r\nGET k\r\nGET\r\nNONSENSE\r\n",
    b"PING\r\nECHO \"open\r\n",
    b"ECHO \"a\"b\r\n",
    b"*x\r\n",
    b"*99999999999\r\n",
    b"*1\r\n:1\r\n",
    b"*1\r\n$-1\r\n",
    b"*1\r\n$536870913\r\n",
    b"*1\r\n$99999999999999999999\r\n",
    b"POST / HTTP/1.1\r\nSET k v\r\n",
]


def array(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def exchange(port: int, *pieces: bytes) -> bytes:
    """Sends all the pieces before reading, and returns what comes until the server hangs up."""
    with connect(port) as connection, connection.makefile("rb") as replies:
        for piece in pieces:
            connection.sendall(piece)
        return replies.read()


def cli(port: int, text: str) -> str:
    return subprocess.check_output(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "--no-raw"],
                                   input=text, text=True, timeout=PATIENCE)


class RedisServer(unittest.TestCase):
    ours: int
    theirs: int

    @classmethod
    def start(cls, command: list[str], ready: str) -> str:
        """Starts a server, and returns the line of its log that has `ready`."""
        server = subprocess.Popen(command, text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT)
        cls.addClassCleanup(server.communicate)
        cls.addClassCleanup(server.kill)
        return next(line for line in server.stdout or [] if ready in line)

    @classmethod
    def setUpClass(cls) -> None:
        cls.ours = int(cls.start([str(SERVER), "0"], "listening on 127.0.0.1 port").split()[-1])
        with socket.create_server(("127.0.0.1", 0)) as probe:
            cls.theirs = probe.getsockname()[1]
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.start(["redis-server", "--bind", "127.0.0.1", "--port", str(cls.theirs), "--save", "",
                   "--dir", folder.name], "Ready to accept")

    def setUp(self) -> None:
        for port in self.ours, self.theirs:
            exchange(port, b"FLUSHALL\r\nQUIT\r\n")

    def test_redis_cli_sees_no_difference(self) -> None:
        expected = cli(self.theirs, SESSION)
        self.assertIn("would overflow", expected)
        self.assertEqual(cli(self.ours, SESSION).splitlines(), expected.splitlines())

    def test_streams_get_the_same_bytes_however_they_are_split(self) -> None:
        for stream in STREAMS:
            with self.subTest(stream):
                stream += b"QUIT\r\n"
                expected = exchange(self.theirs, stream)
                self.assertEqual(exchange(self.ours, stream), expected)
                self.assertEqual(exchange(self.ours, *(bytes([b]) for b in stream)), expected)

    def test_a_line_with_no_end_is_refused(self) -> None:
        for start in b"a", b"*", b"*1\r\n$":
            stream = start + b"1" * 65536
            self.assertIn(b"too big", exchange(self.ours, stream))
            self.assertEqual(exchange(self.ours, stream), exchange(self.theirs, stream))

    def test_a_request_of_too_many_words_is_refused(self) -> None:
        self.assertIn(b"invalid multibulk length", exchange(self.ours, b"*1048577\r\n"))

    def test_large_values_and_long_pipelines(self) -> None:
        stream = array(b"SET", b"big", os.urandom(3 << 20)) + b"MGET big big big\r\n"
        stream += b"".join(b"SET k%d %d\r\nINCR k%d\r\n" % (n, n, n // 2) for n in range(10000))
        stream += b"DBSIZE\r\nQUIT\r\n"
        self.assertTrue(exchange(self.ours, stream) == exchange(self.theirs, stream))

    def test_keys_expire(self) -> None:
        replies = exchange(self.ours, b"SET a 1 EX 9000\r\nINCR a\r\nSET b 1\r\nEXPIRE b 9000\r\n"
                           b"SET c 1 PX 1\r\nSET d 1 EX 9000\r\nSET d 2\r\n"
                           b"TTL a\r\nTTL b\r\nTTL d\r\nQUIT\r\n").split()
        for reply in replies[7:9]:
            self.assertAlmostEqual(int(reply[1:]), 9000, delta=PATIENCE)
        self.assertEqual(replies[9], b":-1")
        deadline = time.monotonic() + PATIENCE
        while not exchange(self.ours, b"DBSIZE\r\nQUIT\r\n").startswith(b":3\r\n"):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_a_client_that_stops_reading_or_writing_holds_up_nobody(self) -> None:
        with connect(self.ours) as deaf, connect(self.ours) as mute:
            deaf.sendall(array(b"SET", b"k", b"v" * (1 << 20)) + b"GET k\r\n" * 5000)
            mute.sendall(b"*2\r\n$3\r\nGET\r\n$500000000\r\nk")
            deaf.recv(1)
            self.assertEqual(cli(self.ours, "PING\n"), "PONG\n")

    def test_a_slow_subscriber_is_cut_off_and_others_miss_nothing(self) -> None:
        text = b"m" * (1 << 20)
        message = array(b"message", b"news", text)
        with connect(self.ours) as slow, connect(self.ours) as quick, connect(self.ours) as writer:
            for subscriber in slow, quick:
                subscriber.sendall(b"SUBSCRIBE news\r\n")
                self.assertTrue(subscriber.recv(100).endswith(b":1\r\n"))
            with quick.makefile("rb") as news:
                counts: list[bytes] = []
                while b":1\r\n" not in counts:
                    self.assertLess(len(counts), 100)
                    writer.sendall(array(b"PUBLISH", b"news", text))
                    counts.append(writer.recv(100))
                    self.assertTrue(news.read(len(message)) == message)
            self.assertGreater(counts.count(b":2\r\n"), 30)

    def test_a_bad_port_is_explained(self) -> None:
        for port, complaint in ("70000", "PORT must be"), (str(self.ours), "eaddrinuse"):
            done = subprocess.run([SERVER, port], capture_output=True, text=True, timeout=PATIENCE,
                                  check=False)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(complaint, done.stderr)


if __name__ == "__main__":
    if not (shutil.which("redis-server") and shutil.which("redis-cli")):
        print("skipped: Redis is not installed")
        sys.exit(77)
    unittest.main()
