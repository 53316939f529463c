"""`rookery profile`, on programs that compute in known places."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import unittest
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from live_program import BUILD, PATIENCE, ROOKERY, LiveTest, eventually, rookery, write_line

PROFILED = BUILD / "tests/tools/programs/profiled"
HOSTILE = r"a;b <i>&\x1b[2J\x0a\xff" + "\uffff]]>"
SIGSTKFLT = 16
LEAF = "descend;compute;inlined_loop"


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_sampled(pid: int) -> bool:
    return f"signal: {SIGSTKFLT}/" in Path(f"/proc/{pid}/timers").read_text()


def children_of(pid: int) -> list[int]:
    found: list[int] = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(FileNotFoundError, ProcessLookupError):  # it has ended meanwhile
            found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


@unittest.skipIf("thread" in os.environ.get("SANITIZE", ""), "it puts signals' handlers off")
class Profile(LiveTest):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def begin(self, pid: int, *options: object) -> "subprocess.Popen[str]":
        command = self.start(ROOKERY, "profile", "--duration", "1h", "--rate", 1000, "--folded",
                             self.folder / "folded", *options, pid)
        eventually(lambda: is_sampled(pid))
        return command

    def let_compute(self, pid: int, seconds: float) -> None:
        until = cpu_seconds(pid) + seconds
        eventually(lambda: cpu_seconds(pid) >= until)

    def finish(self, command: "subprocess.Popen[str]") -> str:
        """Returns the folded stacks, and keeps what the command printed."""
        self.printed, self.warnings = command.communicate(timeout=PATIENCE)
        self.assertEqual(command.returncode, 0, self.warnings)
        return (self.folder / "folded").read_text()

    def sample(self, pid: int, seconds: float, *options: object) -> str:
        command = self.begin(pid, *options)
        self.let_compute(pid, seconds)
        command.send_signal(signal.SIGINT)
        return self.finish(command)

    def check_undisturbed(self, program: "subprocess.Popen[str]", signals: int) -> None:
        self.assertFalse(is_sampled(program.pid))
        self.assertEqual(program.communicate(timeout=PATIENCE)[0],
                         f"0 disturbances, {signals} signals\n")

    def test_stacks_by_label_in_a_host_with_handlers(self) -> None:
        program = self.start_ready(PROFILED, "handlers")
        expected = [
            rf"spinner;rk__context_start;.*;spinner;{LEAF}",
            rf"named;.*;spinner;{LEAF}",
            re.escape(HOSTILE.replace(";", r"\x3b")) + rf";.*;spinner;descend;{LEAF}",
            rf"compact;.*;spinner;(descend;){{2}}{LEAF}",
            rf"deep;rk__context_start;.*;spinner;(descend;){{200}}{LEAF}",
            rf"too deep;\[unknown callers\];(descend;){{510}}{LEAF}",
            r"alternating;.*;alternate;compute;inlined_loop",
            r"\[thread host\];.*;alternate;compute;inlined_loop"]
        stacks: list[str] = []

        def all_are_seen() -> None:
            stacks.append(self.sample(program.pid, 1, "--svg", self.folder / "flame.svg"))
            for stack in expected:
                self.assertRegex("".join(stacks), rf"(?m)^{stack} \d+$")

        eventually(all_are_seen)
        samples = sum(int(line.rpartition(" ")[2]) for line in stacks[-1].splitlines())
        self.assertIn(f"on 1 PE; {samples:,} samples\n", self.printed)
        self.assertRegex(self.printed, r"inlined_loop +profiled.c")
        self.assertNotIn("\033", self.printed)
        headline = re.match(r"profiled: ([\d.]+) s of CPU", self.printed)
        assert headline, self.printed
        if "lost" not in self.warnings:
            self.assertAlmostEqual(samples / 1000 / float(headline[1]), 1, delta=0.25)

        image = ElementTree.parse(self.folder / "flame.svg").getroot()
        frames = [(frame.findtext("{*}text"), int(frame.attrib["data-samples"]))
                  for frame in image.findall("{*}svg") if int(frame.attrib["y"]) < 110]
        self.assertEqual(frames[0], ("all", samples))
        self.assertEqual(sum(count for _, count in frames[1:]), samples)
        if "a\\x3bb" in stacks[-1]:
            self.assertIn(HOSTILE.replace("\uffff", "\ufffd"), dict(frames))
        self.check_undisturbed(program, 0)

    def test_a_host_that_blocks_every_signal(self) -> None:
        program = self.start_ready(PROFILED, "blocks")
        stacks = self.sample(program.pid, 0.5)
        self.assertIn(f";spinner;{LEAF} ", stacks)
        self.assertNotIn("collector", stacks)
        self.check_undisturbed(program, 0)

    def test_one_at_a_time_and_nothing_is_left_by_a_killed_command(self) -> None:
        program = self.start_ready(PROFILED, "handlers")
        command = self.begin(program.pid)
        self.check_refusal(1, "being profiled already", "profile", program.pid)
        os.kill(program.pid, SIGSTKFLT)  # the host's own still reaches its handler
        eventually(lambda: "ShdPnd:\t0000000000000000" in Path(
            f"/proc/{program.pid}/status").read_text())
        command.kill()
        eventually(lambda: rookery("profile", "--duration", "1ms", program.pid).returncode == 0)
        self.check_undisturbed(program, 1)

    def test_every_pe_and_a_late_worker_of_a_replaced_executable_that_ends(self) -> None:
        copy = shutil.copy(PROFILED, self.folder / "copy")
        program = self.start_ready(copy, "spreads")
        os.unlink(copy)
        Path(copy).write_text("another release")
        command = self.begin(program.pid, "--by-pe")
        write_line(program)
        eventually(lambda: sum(map(is_sampled, children_of(program.pid))) == 2)
        for pe in (program.pid, *children_of(program.pid)):
            self.let_compute(pe, 0.15)
        program.communicate(timeout=PATIENCE)
        stacks = self.finish(command)
        for pe, depth in enumerate((0, 0, 3)):
            self.assertRegex(stacks,
                             rf"(?m)^PE {pe};spinner;.*;spinner;{'descend;' * depth}{LEAF} ")
        self.assertIn("on 3 PEs", self.printed)

    def test_more_workers_in_turn_than_the_command_has_descriptors(self) -> None:
        limit, at_once = 36, 6
        program = self.start_ready(PROFILED, "spreads")
        launched = set(children_of(program.pid))
        command = self.begin(program.pid)
        resource.prlimit(command.pid, resource.RLIMIT_NOFILE, (limit, limit))

        def workers() -> set[int]:
            return set(children_of(program.pid)) - launched

        for _ in range(limit // at_once):
            for _ in range(at_once):
                write_line(program)
            eventually(lambda: sum(map(is_sampled, workers())) == at_once)
            for worker in workers():
                os.kill(worker, signal.SIGKILL)
            eventually(lambda: not workers())
        command.send_signal(signal.SIGINT)
        self.finish(command)
        self.assertNotIn("does not answer", self.warnings)

    def test_cxx_names_and_the_callers_of_a_stub(self) -> None:
        program = self.start_ready(BUILD / "tests/tools/programs/profiled_cxx")
        stacks: list[str] = []

        def all_are_seen() -> None:
            stacks.append(self.sample(program.pid, 0.3))
            self.assertRegex("".join(stacks), r"(?m)^app;rk__context_start;.*;app;"
                             r"\(anonymous namespace\)::cart::operator\(\);"
                             r"shop::operator<<;shop::total;\[profiled_cxx\] ")

        def ps_has_the_same_names() -> None:
            shown = subprocess.run([BUILD / "bin/rookery", "ps", str(program.pid), "shop::clerk"],
                                   capture_output=True, text=True, timeout=PATIENCE, check=True)
            self.assertRegex(shown.stdout, r"at shop::await_customer \(.*\n +at shop::clerk \(")

        eventually(all_are_seen)
        eventually(ps_has_the_same_names)

    def test_refusals(self) -> None:
        self.check_refusal(2, "one process id", "profile")
        self.check_refusal(2, "1 to 1000", "profile", "--rate", 1001, os.getpid())
        self.check_refusal(1, "no inspector", "profile", os.getpid())
        self.check_refusal(1, "cannot write", "profile", "--svg", self.folder / "no/x", os.getpid())


if __name__ == "__main__":
    unittest.main()
