"""Shows GDB the frames of a process that is on no thread.

A core file can be given neither registers nor memory, so nothing here writes to the program. An
unwinder makes the process's saved context the caller of the selected thread's innermost frame, and
a filter hides that frame. Design: docs/design/debugging.md
"""
from __future__ import annotations

import contextlib
import itertools
import struct
import tempfile
from typing import Any, Iterator, NamedTuple

import gdb

from .layout import WORD, read, read_words, untyped_gdb
from .processes import Process


class Context(NamedTuple):
    """A saved context, as src/platform/context.S lays it out."""

    words: list[str]  # the register in each; "-" for another use
    return_address: str
    elf_machine: int


CONTEXTS = {
    "i386:x86-64": Context("- r15 r14 r13 r12 rbx rbp rip".split(), "rip", 62),
    "aarch64": Context(["x29", "x30", *(f"x{n}" for n in range(19, 29)), *"-" * 10], "x30", 183),
}


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Graft:
    """Is both the unwinder and the filter. Without `registers` it does nothing."""

    def __init__(self) -> None:
        self.name, self.enabled, self.priority = "rookery", True, 100
        self.registers: dict[str, int] = {}
        self.hidden = 0  # the thread's innermost frame, and the functions inlined there

    def __call__(self, pending_frame: Any) -> Any:
        if not self.registers or pending_frame.level() != self.hidden - 1:
            return None

        def value(name: str, number: int) -> Any:
            register = pending_frame.read_register(name)
            return untyped_gdb.Value(struct.pack("<Q", number), register.type)

        # GDB stops at a frame that lies below its callee.
        caller = pending_frame.create_unwind_info(FrameId(value("sp", WORD), value("pc", WORD)))
        for name, number in self.registers.items():
            caller.add_saved_register(name, value(name, number))
        return caller

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return itertools.islice(frames, self.hidden, None)


graft = Graft()


def quietly(command: str) -> None:
    gdb.execute(command, to_string=True)


def overlay_file(address: int, data: bytes, machine: int) -> bytes:
    """An ELF file with one read-only section, which holds `data` at `address`."""
    header, section = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQIIQQ")
    names = b"\0.frames\0.shstrtab\0"
    start = header.size + 3 * section.size
    executable, program_data, string_table, allocated = 2, 1, 3, 2
    return b"".join((
        header.pack(b"\x7fELF\2\1\1", executable, machine, 1, 0, 0, header.size, 0, header.size,
                    0, 0, section.size, 3, 2),
        bytes(section.size),
        section.pack(1, program_data, allocated, address, start, len(data), 0, 0, 1, 0),
        section.pack(9, string_table, 0, 0, start + len(data), len(names), 0, 0, 1, 0),
        data, names))


@contextlib.contextmanager
def overlaid(address: int, data: bytes, machine: int) -> Iterator[None]:
    """Has GDB read `data` at `address`, whatever the program has there."""
    was_trusting = gdb.parameter("trust-readonly-sections")
    with tempfile.NamedTemporaryFile(prefix="rookery-frames-") as file:
        file.write(overlay_file(address, data, machine))
        file.flush()
        quietly(f'with confirm off -- add-symbol-file "{file.name}"')
        quietly("set trust-readonly-sections on")
        try:
            yield
        finally:
            quietly(f"set trust-readonly-sections {'on' if was_trusting else 'off'}")
            quietly(f'with confirm off -- remove-symbol-file "{file.name}"')


@contextlib.contextmanager
def selection_kept() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        frame_at(level).select()


def frame_at(level: int) -> gdb.Frame:
    frame = gdb.newest_frame()
    for _ in range(level):
        frame = frame.older() or frame
    return frame


@contextlib.contextmanager
def grafted(context: Context, address: int) -> Iterator[None]:
    saved = dict(zip(context.words, read_words(address, len(context.words))))
    if not saved[context.return_address]:
        raise gdb.GdbError("Its stack is not in this core file. `gcore` leaves stacks out; "
                           "`rookery gcore` and the kernel do not.")
    graft.hidden = 1
    while frame_at(graft.hidden - 1).type() == gdb.INLINE_FRAME:
        graft.hidden += 1
    graft.registers = {name: number for name, number in saved.items() if name != "-"}
    graft.registers.update(pc=saved[context.return_address], sp=address + WORD * len(context.words))
    untyped_gdb.frame_filters["rookery"] = graft
    gdb.invalidate_cached_frames()
    try:
        frame_at(graft.hidden).select()
        yield
    finally:
        graft.registers = {}
        del untyped_gdb.frame_filters["rookery"]
        gdb.invalidate_cached_frames()


def is_switching_out(process: Process) -> bool:
    """Whether its last thread is still on its stack, so that its context is yet to be saved."""
    layout, stack = process.layout, process["stack"]
    if process["state"] & layout["WAITING"] or not stack or not process["worker"]:
        return False
    thread = process.last_thread()
    if not thread or layout.field(stack, "stack.occupant") != process.task():
        return False
    thread.switch()
    pointer = int(gdb.newest_frame().read_register("sp"))
    return layout.field(stack, "stack.base") <= pointer <= layout.field(stack, "stack.top")


@contextlib.contextmanager
def frames_of(process: Process) -> Iterator[bool]:
    """Makes the frames of `process` the selected ones. Yields whether it has any."""
    with selection_kept(), contextlib.ExitStack() as undo:
        thread = process.thread() or (process.last_thread() if is_switching_out(process) else None)
        address, stack = process["context"], process["stack"]
        if thread:
            thread.switch()
        elif address:
            context = CONTEXTS[gdb.newest_frame().architecture().name()]
            if process.layout.field(stack, "stack.occupant") != process.task():
                size = process.layout.field(stack, "stack.top") - address
                undo.enter_context(
                    overlaid(address, read(process["evicted"], size), context.elf_machine))
            undo.enter_context(grafted(context, address))
        yield bool(thread or address)
