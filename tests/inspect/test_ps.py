"""`rookery ps`, on programs that were started with no settings."""

import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("BUILD_DIR", "build")).resolve()
ROOKERY = BUILD / "bin/rookery"
TROUBLED = BUILD / "tests/inspect/programs/troubled"
NOBODY = 65534
CROWD = 300 if "thread" in os.environ.get("SANITIZE", "") else 5000


def rookery(*arguments: object, command: Path | str = ROOKERY,
            user: int | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run([command, *map(str, arguments)], capture_output=True, timeout=120,
                          encoding="utf-8", check=False, user=user)


def until(find: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 60
    while not (found := find()):
        if time.monotonic() > deadline:
            raise AssertionError("it never happened")
        time.sleep(0.1)
    return found


class Program:
    """A running `troubled`, which must end well and print nothing more."""

    def __init__(self, cleanup: Callable[[Callable[[], None]], None], *troubles: str,
                 command: Sequence[Path | str] = (TROUBLED,), user: int | None = None,
                 **variables: str) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            [*command, *troubles], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log,
            env={**os.environ, "CROWD": str(CROWD), **variables}, text=True, user=user)
        self.pid = self.process.pid
        cleanup(self.stop)
        assert self.process.stdout
        assert select.select([self.process.stdout], [], [], 120)[0], "it does not start"
        assert self.process.stdout.readline() == "ready\n", self.logged()

    def stop(self) -> None:
        try:
            rest = self.process.communicate(timeout=120)[0]
            assert (self.process.returncode, rest) == (0, ""), rest + self.logged()
        finally:
            self.process.kill()
            self.log.close()

    def logged(self) -> str:
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")

    def text(self, *arguments: object) -> str:
        ran = rookery("ps", self.pid, *arguments)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def json(self, *arguments: object) -> Any:
        return json.loads(self.text("--json", *arguments))

    def await_text(self, *parts: str) -> Any:
        def text_with_parts() -> str | bool:
            text = self.text()
            return all(part in text for part in parts) and text
        return until(text_with_parts)

    def sockets(self) -> list[str]:
        return re.findall(rf" 00010000 .* @(rookery/\w+/\d+/{self.pid}/\w+)$",
                          Path("/proc/net/unix").read_text(errors="replace"), re.MULTILINE)

    def connect(self) -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(120)
        client.connect("\0" + self.sockets()[0])
        return client


def read_part(client: socket.socket) -> tuple[int, bytes]:
    kind, size = struct.unpack("II", client.recv(8, socket.MSG_WAITALL))
    return kind, client.recv(size, socket.MSG_WAITALL) if size else b""


class Troubled(unittest.TestCase):
    program: Program
    overview: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.program = Program(cls.addClassCleanup, "cycle", "ring", "backlog", "spin", "block",
                              "crowd", "hostile", "handlers", ROOKERY_PES="3")
        cls.overview = cls.program.await_text("Stuck in C: spinner", "Stuck in C: blocker",
                                              "Growing", "Skipped", "at spin_for_ever")

    def test_the_findings_come_first(self) -> None:
        findings = self.overview.split("\nFindings\n")[1].split("\n\n")[0]
        self.assertRegex(findings, r"Deadlock: .* accounts <0\S+ waits for a reply from ledger <0")
        self.assertRegex(findings, r"Deadlock: .* relay <0\S+ .* relay <1\S+ .* relay <2\S+ ")
        self.assertRegex(findings, r"blocker \S+ has been blocked in a system call for")
        if not os.environ.get("SANITIZE"):  # which may put its own `poll` in the program
            self.assertIn(", called from block_for_ever.", " ".join(findings.split()))
        self.assertRegex(findings, r"picky \S+ has 5\d,\d+ messages, and gains .* \{never, comes\}")
        self.assertRegex(findings, r"Long wait.* client \S+ waits for a reply from ledger")

    def test_a_crowd_takes_a_few_lines_and_like_groups_of_all_pes_are_one(self) -> None:
        counts = [int(count.replace(",", ""))
                  for count in re.findall(r"(?m)^  ([\d,]+) idler wait", self.overview)]
        self.assertEqual(sum(counts), CROWD + 51 + 3)
        self.assertLessEqual(len(counts), 4)
        self.assertRegex(self.overview, r"at block_for_ever .*\n +at blocker")

    def test_one_process(self) -> None:
        text = self.program.text("picky", "--limit", 2)
        self.assertRegex(text, r"waits for \{never, comes\} at \S*troubled.c:\d+; so far for \d")
        self.assertRegex(text, r"Priority +normal\n")
        self.assertRegex(text, r"Backtrace\n( +at rk_select_cases\n)? +at \w+ \(troubled")
        self.assertRegex(text, r"Mailbox +5\d,\d+ messages\n")
        self.assertRegex(text, r"Links\n +app <.*\n  Monitors\n +app <.*\n  Timers\n +hourly in")
        until(lambda: re.search(r"\{job,0\}\n +\{job,1\}\n +and ",
                                self.program.text("picky", "--limit", 2)))

    def test_a_name_is_looked_up_on_every_pe_and_a_pid_on_its_own(self) -> None:
        relays = self.program.json("relay")["processes"]
        self.assertEqual([relay["awaited"] for relay in relays],
                         [relay["pid"] for relay in relays[1:] + relays[:1]])
        self.assertIn(f"from relay {relays[0]['pid']}", self.program.text(relays[2]["pid"]))

    def test_a_process_is_found_by_its_label(self) -> None:
        self.assertIn("at block_for_ever", self.program.text("blocker"))
        ran = rookery("ps", self.program.pid, "idler", "--json")
        shown = len(json.loads(ran.stdout)["processes"])
        self.assertIn(f"shared with {CROWD + 51 + 3 - shown} more", ran.stderr)

    def test_the_tree(self) -> None:
        self.assertRegex(self.program.text("--tree").split("Supervision tree\n")[1], re.compile(
            r"""\A\ \ supervisor\ \S+\ supervises\n
                \ {4}accounts\ .*\n\ {4}ledger\ .*\n\ {4}audit:\ idler\ .*\n
                \ {4}import\ is\ stopped\n\ {4}pool\ \S+\ supervises\n
                \ {6}50\ idler\ wait\ for\ a\ message\n\Z""", re.VERBOSE))

    def test_json_has_every_process_and_the_same_findings(self) -> None:
        facts = self.program.json("--all")
        total = sum(pe["processes"] for pe in facts["pes"])
        self.assertEqual([pe["pe"] for pe in facts["pes"]], [0, 1, 2])
        self.assertEqual(len({process["pid"] for process in facts["processes"]}), total)
        self.assertEqual(sum(group["count"] for group in facts["groups"]), total)
        self.assertEqual([len(found["pids"]) for found in facts["findings"]
                          if found["kind"] == "cycle"], [3, 2])
        self.assertEqual(facts["tables"][0]["name"], "\x1b[2J\n")

    def test_no_text_of_the_program_steers_the_terminal(self) -> None:
        pid = next(found["pids"][0] for found in self.program.json()["findings"]
                   if found["kind"] == "skipped_messages")
        for arguments in (), ("--all",), (pid,), ("--json",), ("--json", pid):
            text = self.program.text(*arguments)
            self.assertIn("[2J", text)
            self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")

    def test_any_pe_leads_to_all_and_a_stopped_one_is_named(self) -> None:
        last = int(re.findall(r"PE 2 \(process (\d+)\)", self.overview)[0])
        self.assertEqual(len(json.loads(rookery("ps", "--json", last).stdout)["pes"]), 3)
        self.assertRegex(rookery("ps").stdout, rf"(?m)^ +{self.program.pid} +3 +troubled$")
        os.kill(last, signal.SIGSTOP)
        try:
            text = self.program.text()
        finally:
            os.kill(last, signal.SIGCONT)
        self.assertIn(f"PE 2 (process {last}) is left out: it does not answer", text)
        self.assertIn("accounts", text)

    def test_the_runtime_has_logged_the_trouble_by_itself(self) -> None:
        until(lambda: re.search(r"a cycle of calls has lasted.*accounts", self.program.logged()))
        until(lambda: re.search(r"a cycle of calls has lasted.*relay <2", self.program.logged()))
        self.assertRegex(self.program.logged(), r"\(blocker\): long stretch.*\n(    at .*\n)*"
                                                r"    at block_for_ever")

    def test_mistakes_are_explained(self) -> None:
        pid = self.program.pid
        mistakes: list[tuple[list[object], int, str]] = [
                ([pid, "nobody"], 1, "no process with the name or label nobody"),
                ([pid, "<0.9999999.1>"], 1, "no process <0.9999999.1>"),
                ([pid, "0.0.0"], 1, "no process 0.0.0"), ([pid, "7.1.1"], 1, "no process 7.1.1"),
                ([pid, "x" * 2000], 2, "its registered name or its label"),
                (["abc"], 1, "no process id"),
                ([2**31 - 1], 1, "there is no process"), ([pid, "a", "--tree"], 2, "takes a PID")]
        for arguments, status, complaint in mistakes:
            ran = rookery("ps", *arguments)
            self.assertEqual((ran.returncode, ran.stdout), (status, ""), arguments)
            self.assertIn(complaint, ran.stderr)


class Reach(unittest.TestCase):
    def test_it_answers_when_no_scheduler_can(self) -> None:
        program = Program(self.addCleanup, "jam", ROOKERY_SCHEDULERS="1", ROOKERY_SPARE_THREADS="1")
        program.await_text("Stuck in C", "ready, and wait for a scheduler", "at block_for_ever")

    def test_it_answers_when_the_program_has_no_descriptor_left(self) -> None:
        program = Program(self.addCleanup, "no_descriptors")
        for _ in range(3):
            program.await_text("1 app waits")

    def test_the_process_that_started_a_program_stands_for_it(self) -> None:
        program = Program(self.addCleanup, command=["sh", "-c", f'"{TROUBLED}"; exit'])
        self.assertIn("troubled (process", program.text())

    def test_pes_that_are_out_of_reach_are_asked_through_one_that_is_not(self) -> None:
        if subprocess.run(["unshare", "--net", "true"], check=False).returncode != 0:
            self.skipTest("it takes the privilege to make namespaces")
        program = Program(self.addCleanup, "ring", "worker", ROOKERY_PES="3", APART="1")
        text = program.await_text("Deadlock", "PE 4: 2 processes")
        self.assertEqual(re.findall(r"(?m)^  (PE \d+[: ])", text),
                         ["PE 0 ", "PE 1:", "PE 2:", "PE 4:"])
        self.assertRegex(text, r"Deadlock: .* relay <0\S+ .* relay <1\S+ .* relay <2\S+ ")
        relays = program.json("relay")["processes"]
        self.assertEqual(len(relays), 3)
        hired = [process["pid"] for process in program.json("--all")["processes"]
                 if process["label"] == "idler" and process["pid"].startswith("<4.")]
        self.assertIn(f"idler {hired[0]}", program.text(hired[0]))
        self.assertEqual(rookery("ps", program.pid, "7.1.1").stderr,
                         "rookery: the program has no process 7.1.1\n")
        self.assertRegex(program.text(relays[1]["pid"]), r"from relay <2.*\n(.*\n)* +at relay \(")

    def test_the_ranks_of_an_mpi_job_are_one_program(self) -> None:
        mpirun = shutil.which(os.environ.get("MPIRUN", "mpirun"))
        if not mpirun or not (BUILD / "lib/rookery/mpi.so").exists() or os.environ.get("SANITIZE"):
            self.skipTest("this build cannot run under MPI")
        launch = 'source tests/pe/launch.sh; rmdir "$scratch"; exec "$MPIRUN" -n 2 "$0" ring'
        program = Program(self.addCleanup, command=["bash", "-c", launch, TROUBLED])
        self.assertIn("PE 1 (process", program.await_text("Deadlock"))

    def test_explore_says_who_waited_for_what_when_a_seed_hangs(self) -> None:
        def explained() -> object:
            ran = rookery("explore", "--seeds", 1, "--timeout", "1s", "--", TROUBLED, "cycle")
            self.assertEqual(ran.returncode, 1)
            return re.search(r"Deadlock: .* accounts \S+ waits for a reply from ledger", ran.stderr)
        until(explained)

    def test_a_program_can_opt_out(self) -> None:
        program = Program(self.addCleanup, ROOKERY_NO_INSPECTOR="1")
        self.assertEqual(program.sockets(), [])
        self.assertIn("has no inspector", rookery("ps", program.pid).stderr)

    def test_bad_requests_and_idle_clients_harm_nothing(self) -> None:
        program = Program(self.addCleanup, "crowd")
        clients = [program.connect() for _ in range(33)]
        self.assertEqual([read_part(client)[0] for client in clients], [1] * 32 + [3])
        clients[0].sendall(struct.pack("II", 9999, 0))
        self.assertIn(b"does not know", read_part(clients[0])[1])
        clients[1].sendall(struct.pack("II", 16, 4097))
        self.assertIn(b"too large", read_part(clients[1])[1])
        clients[2].sendall(struct.pack("II", 16, 4096) + b"\xff" * 4096)
        self.assertEqual([read_part(clients[2])[0] for _ in range(2)], [17, 2])
        clients[3].sendall(struct.pack("III", 16, 4, 1 << 4))  # every row, and it reads none
        clients[4].sendall(b"\x10")
        for client in clients[5:]:
            client.close()
        until(lambda: rookery("ps", program.pid).returncode == 0)
        self.doCleanups()  # the program ends with five still connected
        for client in clients:
            client.close()


@unittest.skipUnless(os.geteuid() == 0 and not os.environ.get("SANITIZE"),
                     "it takes root to be two users, and a sanitizer writes where only one may")
class Users(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chmod(folder.name, 0o755)
        self.command = shutil.copy(ROOKERY, folder.name)
        self.troubled = shutil.copy(TROUBLED, folder.name)

    def test_only_its_own_user_and_root_are_answered(self) -> None:
        program = Program(self.addCleanup, command=[self.troubled], user=NOBODY)
        for user, status in (NOBODY, 0), (0, 0), (NOBODY - 1, 1):
            ran = rookery("ps", program.pid, command=self.command, user=user)
            self.assertEqual(ran.returncode, status, ran.stderr)
        self.assertIn("answers only its own user", ran.stderr)

    def test_a_set_user_id_program_has_no_socket(self) -> None:
        if os.statvfs(self.troubled).f_flag & os.ST_NOSUID or re.search(
                r"NoNewPrivs:\s1", Path("/proc/self/status").read_text()):
            self.skipTest("the bit is ignored here")
        os.chown(self.troubled, NOBODY, NOBODY)
        os.chmod(self.troubled, 0o4755)
        self.assertEqual(Program(self.addCleanup, command=[self.troubled]).sockets(), [])


if __name__ == "__main__":
    unittest.main()
