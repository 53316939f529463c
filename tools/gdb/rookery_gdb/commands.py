"""The `rookery` commands, and the printer of rk_term. A command's docstring is its help."""
from __future__ import annotations

import collections
import itertools
import re
from typing import Iterator

import gdb
import gdb.printing
import gdb.unwinder

from . import layout
from .core_file import save_core
from .frames import frames_of, graft
from .processes import Process, Runtime
from .terms import term_text

FIRST_MESSAGES = 10
PID = re.compile(r"<?(\d+)\.(\d+)\.(\d+)>?")
FIRST_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+))\s*""")


def show(line: str) -> None:
    """Spells out what the terminal's character set lacks."""
    gdb.write(spelled(line) + "\n")


def spelled(text: str) -> str:
    charset = gdb.host_charset()
    return text.encode(charset, "backslashreplace").decode(charset)


def word_of(value: gdb.Value) -> int:
    """The bits of a term, a pointer or a number."""
    is_struct = value.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT
    return int(value["bits"] if is_struct else value) % (1 << 64)


def with_pid(runtime: Runtime, pid: re.Match[str]) -> Process:
    pe, slot, generation = map(int, pid.groups())
    if pe != runtime.pe:
        raise gdb.GdbError(f"{pid[0]} is on PE {pe}, and this is PE {runtime.pe}.")
    if process := runtime.with_number(slot, generation):
        return process
    raise gdb.GdbError(f"There is no process {pid[0]}.")


def with_value(runtime: Runtime, expression: str) -> Process | None:
    try:
        word = word_of(gdb.parse_and_eval(expression))
    except gdb.error:
        return None
    pid = PID.fullmatch(term_text(runtime.layout, word))
    return with_pid(runtime, pid) if pid else runtime.at(word)


def chosen(runtime: Runtime, which: str) -> Iterator[Process]:
    if which == "all":
        yield from runtime
    elif pid := PID.fullmatch(which):
        yield with_pid(runtime, pid)
    else:
        labelled = (process for process in runtime if process.label() == which)
        first = next(labelled, None) or with_value(runtime, which)
        if not first:
            raise gdb.GdbError(f'No process has the name, label or value "{which}".')
        yield first
        yield from labelled


def split_processes(arguments: str) -> tuple[Iterator[Process], str]:
    """The processes that the first argument names, and the other arguments."""
    word = FIRST_WORD.match(arguments)
    if not word:
        raise gdb.GdbError("Name a process; see `help rookery`.")
    return chosen(Runtime(layout.current()), word[word.lastindex or 0]), arguments[word.end():]


def title(process: Process) -> str:
    thread = process.thread()
    where = f", thread {thread.num}" if thread else ""
    return f"Process {process.pid()} ({process.label()}), {process.state()}{where}:"


def apply(processes: Iterator[Process], command: str) -> None:
    for process in processes:
        show(title(process))
        with frames_of(process) as has_frames:
            if has_frames:
                gdb.execute(command)
            else:
                entry = process.runtime.function_name(process["entry"])
                show(f"It has no frames, and will run {entry}.")


class Rookery(gdb.Command):
    """Look at the processes of a Rookery program, live or in a core file.

A PROCESS is a pid such as 0.12.1; a name or label as `rookery processes` shows
it, which stands for all that have it; an expression with no spaces that gives
a pid or an rk_proc *, such as `self`; or `all`."""

    def __init__(self) -> None:
        super().__init__("rookery", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND, True)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        if arguments:
            raise gdb.GdbError(f'There is no command "rookery {arguments}"; see `help rookery`.')
        gdb.execute("help rookery")


class Subcommand(gdb.Command):
    def __init__(self) -> None:
        name = f"rookery {type(self).__name__.lower()}"
        super().__init__(name, gdb.COMMAND_STACK, gdb.COMPLETE_EXPRESSION)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.run(arguments)
        except (gdb.error, OSError) as error:  # GDB would show it as a fault of the script
            raise gdb.GdbError(str(error)) from None

    def run(self, arguments: str) -> None:
        raise NotImplementedError


class Processes(Subcommand):
    """List processes, with their states, mailboxes and heaps.
Usage: rookery processes [PROCESS]"""

    def run(self, arguments: str) -> None:
        row = "{:<16} {:<22} {:>6} {:>9} {:>10}  {}".format
        processes, _ = split_processes(arguments or "all")
        show(row("Pid", "State", "Thread", "Messages", "Heap", "Label"))
        for process in processes:
            thread = process.thread()
            show(row(process.pid(), process.state(), thread.num if thread else "",
                     process.mailbox_length(), process.heap_size(), process.label()))


class Summary(Subcommand):
    """Count the processes that have each label and state.
Usage: rookery summary"""

    def run(self, arguments: str) -> None:
        counts: collections.Counter[tuple[str, str]] = collections.Counter()
        messages: collections.Counter[tuple[str, str]] = collections.Counter()
        examples: dict[tuple[str, str], str] = {}
        for process in Runtime(layout.current()):
            key = process.state(), process.label()
            counts[key] += 1
            messages[key] += process.mailbox_length()
            if key not in examples:
                examples[key] = process.pid()
        row = "{:>9}  {:<22} {:>9}  {:<16} {}".format
        show(row("Processes", "State", "Messages", "Such as", "Label"))
        for key, count in counts.most_common():
            show(row(count, key[0], messages[key], examples[key], key[1]))


class Backtrace(Subcommand):
    """Print the backtrace of a process, whether it runs or waits.
Usage: rookery backtrace PROCESS [ARGUMENT]...
The arguments are those of `backtrace`, such as -full."""

    def run(self, arguments: str) -> None:
        processes, rest = split_processes(arguments)
        apply(processes, f"backtrace {rest}")


class Apply(Subcommand):
    """Run a command with the frames of a process selected.
Usage: rookery apply PROCESS COMMAND
For example: rookery apply 0.12.1 frame apply level 3 info locals
The command must not resume the program."""

    def run(self, arguments: str) -> None:
        processes, command = split_processes(arguments)
        if not command:
            raise gdb.GdbError("Give a command after the process.")
        apply(processes, command)


class Mailbox(Subcommand):
    """Print the first messages in the mailbox of a process.
Usage: rookery mailbox PROCESS [COUNT]
COUNT is 10 by default."""

    def run(self, arguments: str) -> None:
        processes, rest = split_processes(arguments)
        if rest and not rest.isdecimal():
            raise gdb.GdbError(f'"{rest}" is not a number of messages.')
        for process in processes:
            length = process.mailbox_length()
            count = min(int(rest or FIRST_MESSAGES), length)
            show(f"{title(process)} {length} message{'' if length == 1 else 's'}")
            for term in itertools.islice(process.messages(), count):
                show(f"  {term_text(process.layout, term)}")
            if count < length:
                show(f"  and {length - count} more")


class Print(Subcommand):
    """Print a term, in Erlang's syntax.
Usage: rookery print EXPRESSION
The expression gives an rk_term, or its bits, such as $rdx. `set print elements`
limits the text."""

    def run(self, arguments: str) -> None:
        if not arguments:
            raise gdb.GdbError("Give an expression.")
        show(term_text(layout.current(), word_of(gdb.parse_and_eval(arguments))))


class Gcore(Subcommand):
    """Save a core file, with the stacks that `gcore` leaves out.
Usage: rookery gcore FILE
`gcore` cannot read past the guard below a stack, and warns of each."""

    def run(self, arguments: str) -> None:
        if not arguments:
            raise gdb.GdbError("Name the file to write.")
        save_core(Runtime(layout.current()), arguments)


class TermPrinter:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


class TermPrinters(gdb.printing.PrettyPrinter):
    def __call__(self, value: gdb.Value) -> TermPrinter | None:
        if value.type.strip_typedefs().tag != "rk_term":
            return None
        try:
            return TermPrinter(spelled(term_text(layout.current(), word_of(value))))
        except (gdb.error, gdb.GdbError):  # it is optimised out, or nothing is running
            return None


def register() -> None:
    Rookery()
    for command in Subcommand.__subclasses__():
        command()
    layout.untyped_gdb.unwinder.register_unwinder(None, graft, replace=True)
    gdb.printing.register_pretty_printer(None, TermPrinters("rookery"), replace=True)
