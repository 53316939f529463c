"""Runs the pubsub example on three hosts, and kills one, freezes one and cuts one off.

Each host is a network namespace, joined to the test's own, which routes between them. So the test
reaches nothing else, and leaves nothing behind.
"""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from pathlib import Path

PUBSUB = Path(os.environ.get("BUILD_DIR", "build")).resolve() / "examples/pubsub"
PATIENCE = 60
CLIENT_PORT = 7000
NAMES = {name: f"{name}@10.0.{number}.2" for number, name in enumerate("abc", 1)}
PEERS = ",".join(f"{node}:{port}" for port, node in enumerate(NAMES.values(), 4370))


def shell(script: str, *prefix: str) -> None:
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


class Host:
    """A namespace with a node in it, and one client of that node, subscribed to `news`."""

    def __init__(self, name: str) -> None:
        self.node = NAMES[name]
        self.address = self.node.split("@")[1]
        self.holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        own = os.readlink("/proc/self/ns/net")
        eventually(lambda: os.readlink(f"/proc/{self.holder.pid}/ns/net") != own)
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--net"]
        router = self.address[:-1] + "1"
        shell(f"ip link add to-{name} type veth peer name wire netns {self.holder.pid};"
              f"ip address add {router}/24 dev to-{name}; ip link set to-{name} up")
        shell(f"ip address add {self.address}/24 dev wire; ip link set wire up;"
              f"ip route add default via {router}", *self.enter)
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            [*self.enter, PUBSUB, self.node, str(CLIENT_PORT)], stdout=subprocess.PIPE,
            env={**os.environ, "ROOKERY_COOKIE": "secret", "ROOKERY_PEERS": PEERS,
                 "ROOKERY_TICKTIME": "2"})
        assert self.process.stdout and self.process.stdout.readline().startswith(b"ready")
        self.socket = socket.create_connection((self.address, CLIENT_PORT), PATIENCE)
        self.input = self.socket.makefile()
        self.unread: list[str] = []
        assert self.ask("SUB news") == "OK"

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.input.close()
        self.socket.close()

    def remove(self) -> None:
        self.kill()
        self.holder.communicate()

    def take(self, *starts: str) -> str:
        """The oldest line that starts so."""
        while not (found := [line for line in self.unread if line.startswith(starts)]):
            line = self.input.readline()
            assert line, "the node has hung up"
            self.unread.append(line.rstrip("\n"))
        self.unread.remove(found[0])
        return found[0]

    def ask(self, command: str) -> str:
        self.socket.sendall(f"{command}\n".encode())
        return self.take("OK", "ERR")


class Cluster(unittest.TestCase):
    hosts: list[Host] = []

    @classmethod
    def setUpClass(cls) -> None:
        shell("echo 1 >/proc/sys/net/ipv4/ip_forward")
        for name in NAMES:
            cls.hosts.append(Host(name))
            cls.addClassCleanup(cls.hosts[-1].remove)

    def setUp(self) -> None:
        self.check_side(*self.hosts)
        for host in self.hosts:
            host.unread.clear()

    def check_side(self, *side: Host) -> None:
        """These come to know of each other alone, and each hears all that any of them publishes."""
        for host in side:
            others = [other.node for other in side if other is not host]
            eventually(lambda: host.ask("NODES").split()[1:] == others)
            eventually(lambda: host.ask("COUNT news") == f"OK {len(side)}")
        for host in side:
            for number in range(3):
                self.assertEqual(host.ask(f"PUB news {host.node} {number}"), f"OK {len(side)}")
            for listener in side:
                self.assertEqual([listener.take("MSG") for _ in range(3)],
                                 [f"MSG news {host.node} {number}" for number in range(3)])

    def test_a_killed_node_goes_and_its_successor_joins(self) -> None:
        a, b, c = self.hosts
        b.kill()
        for host in a, c:
            host.take(f"DOWN {b.node}")
        self.check_side(a, c)
        b.start()
        for host in a, c:
            host.take(f"UP {b.node}")
        self.check_side(a, b, c)

    def test_a_frozen_node_is_given_up_and_returns_when_it_thaws(self) -> None:
        a, b, c = self.hosts
        a.process.send_signal(signal.SIGSTOP)
        self.assertEqual(b.ask("SUB meanwhile"), "OK")
        for host in b, c:
            host.take(f"DOWN {a.node}")
        self.check_side(b, c)
        a.process.send_signal(signal.SIGCONT)
        self.check_side(a, b, c)
        eventually(lambda: a.ask("COUNT meanwhile") == "OK 1")

    def test_both_sides_of_a_partition_go_on_and_then_merge(self) -> None:
        a, b, c = self.hosts
        rules = [f"from {one} to {other} blackhole" for one, other in
                 [(c.address, "10.0.0.0/16"), (a.address, c.address), (b.address, c.address)]]
        shell(";".join(f"ip rule add {rule}" for rule in rules))
        self.assertEqual(c.ask("SUB apart"), "OK")
        for host, other in (a, c), (b, c), (c, a), (c, b):
            host.take(f"DOWN {other.node}")
        self.check_side(a, b)
        self.check_side(c)
        self.assertEqual(a.ask("COUNT apart"), "OK 0")
        shell(";".join(f"ip rule delete {rule}" for rule in rules))
        self.check_side(a, b, c)
        eventually(lambda: a.ask("COUNT apart") == "OK 1")

    def test_bad_lines_are_refused(self) -> None:
        for line in "", "SUB", "SHOUT news", "PUB news \x1b[2J", "UNSUB other":
            self.assertRegex(self.hosts[0].ask(line), "^ERR ")


if __name__ == "__main__":
    if os.environ.get("IN_NAMESPACE"):
        unittest.main()
    if subprocess.run("unshare --net ip link add near type veth peer name far", shell=True,
                      stderr=subprocess.DEVNULL).returncode != 0:
        print("skipped: it takes ip, and the privilege to make namespaces")
        sys.exit(77)
    os.execvpe("unshare", ["unshare", "--net", sys.executable, "-B", *sys.argv],
               {**os.environ, "IN_NAMESPACE": "1"})
