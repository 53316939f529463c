"""The table of processes, and what each record says."""
from __future__ import annotations

import itertools
from typing import Iterator

import gdb

from .layout import Layout, read, read_string, read_words
from .terms import Printer, printable


class Runtime:
    """The program's processes, at one stop."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.pe = layout.own_pe()
        self.threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
        self.causes = {number: name.partition(" ")[2]
                       for name, number in layout.items() if name.startswith("cause ")}
        self.printer = Printer(layout, None)
        self.chunks = read_words(layout["chunks"], layout["chunk count"])
        self.functions: dict[int, str] = {}

    def __iter__(self) -> Iterator[Process]:
        size, count = self.layout["process size"], self.layout["CHUNK_SLOTS"]
        state = self.layout.place("process.state")
        for chunk in filter(None, self.chunks):
            records = read(chunk, size * count)
            for at in range(0, len(records), size):
                if any(records[at + state.start:at + state.stop]):
                    yield Process(self, chunk + at, records[at:at + size])

    def at(self, address: int) -> Process | None:
        """The process that has the record at `address`, if that is one."""
        size, count = self.layout["process size"], self.layout["CHUNK_SLOTS"]
        if not any(address - chunk in range(0, size * count, size)
                   for chunk in filter(None, self.chunks)):
            return None
        process = Process(self, address, read(address, size))
        return process if process["state"] else None

    def with_number(self, slot: int, generation: int) -> Process | None:
        chunk, index = divmod(slot, self.layout["CHUNK_SLOTS"])
        if chunk >= len(self.chunks) or not self.chunks[chunk]:
            return None
        process = self.at(self.chunks[chunk] + index * self.layout["process size"])
        return process if process and process.number() == (slot, generation) else None

    def function_name(self, address: int) -> str:
        if address not in self.functions:
            found = gdb.execute(f"info symbol {address:#x}", to_string=True) or ""
            name, in_section, _ = found.partition(" in section ")
            self.functions[address] = name if in_section else f"{address:#x}"
        return self.functions[address]


class Process:
    def __init__(self, runtime: Runtime, address: int, record: bytes) -> None:
        self.runtime, self.layout = runtime, runtime.layout
        self.address, self.record = address, record

    def __getitem__(self, field: str) -> int:
        return int.from_bytes(self.record[self.layout.place("process." + field)], "little")

    def number(self) -> tuple[int, int]:
        """The slot and the generation."""
        number = self["state"] >> self.layout["STATE_SHIFT"]
        return divmod(number, 1 << self.layout["GENERATION_BITS"])

    def pid(self) -> str:
        return "<{}.{}.{}>".format(self.runtime.pe, *self.number())

    def label(self) -> str:
        """Its registered name, or else its label, or else the name of its function."""
        extras, layout = self["extras"], self.layout
        if extras and (name := layout.field(extras, "extras.name")):
            return printable(self.runtime.printer.atom_name(name))
        if extras and (label := layout.field(extras, "extras.label")):
            return printable(read_string(label, layout["LABEL_SIZE"]))
        if not self["origin"]:
            return "attached thread"
        return self.runtime.function_name(self["origin"]).removeprefix("rk__")

    def heap_size(self) -> int:
        return self["heap_lines"] * self.layout["CACHE_LINE"]

    def task(self) -> int:
        return self.address + int(self.layout.place("process.task").start)

    def last_thread(self) -> gdb.InferiorThread | None:
        try:
            return self.runtime.threads.get(self.layout.field(self["worker"], "worker.thread_id"))
        except gdb.MemoryError:  # it has never run, or its last thread has ended
            return None

    def thread(self) -> gdb.InferiorThread | None:
        """The thread that runs it, or that it has to itself."""
        if not self["has_thread"] and self["state"] & self.layout["WAITING"]:
            return None
        thread = self.last_thread() if self["worker"] else None
        if thread and (self["has_thread"]
                       or self.layout.field(self["worker"], "worker.running") == self.task()):
            return thread
        return None

    def state(self) -> str:
        state, layout = self["state"], self.layout
        if state & layout["WAITING"]:
            if not self["context"] and not self["has_thread"]:
                return "hibernating"
            return f"waiting: {self.runtime.causes.get(self['cause'], '?')}"
        if self.thread():
            return "running"
        return "exiting" if state & (layout["KILLED"] | layout["CLOSING"]) else "runnable"

    def lanes(self) -> range:
        count = self.layout["LANE_COUNT"] if self["state"] & self.layout["HAS_LANES"] else 0
        size, first = self.layout["lane size"], self["lanes"]
        return range(first, first + count * size, size) if first else range(0)

    def mailbox_length(self) -> int:
        return (self["unread"] + self["inner_length"] + self["outer_length"]
                + sum(self.layout.field(lane, "lane.length") for lane in self.lanes()))

    def messages(self) -> Iterator[int]:
        if self["unread"]:
            yield self["message"]
        lanes = (self.layout.field(lane, "lane.first") for lane in self.lanes())
        for message in itertools.chain((self["inner"], self["outer"]), lanes):
            while message:
                yield self.layout.field(message, "message.term")
                message = self.layout.field(message, "message.next")
