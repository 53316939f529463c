"""Reads the program's memory, by the table in src/runtime/debug_layout.c."""
from __future__ import annotations

import itertools
import struct
from typing import Any, Dict

import gdb

untyped_gdb: Any = gdb  # for what the published type stubs lack

ROW = struct.Struct("<36sIQ")
WORD = 8


def read(address: int, size: int) -> bytes:
    if not 0 <= address < 1 << 63:
        raise gdb.MemoryError(f"Cannot access memory at address {address:#x}")
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def read_words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", read(address, count * WORD))


def read_string(address: int, limit: int) -> bytes:
    """Stops at the NUL, since what follows it may not be mapped."""
    text = b""
    while b"\0" not in text and len(text) < limit:
        at = address + len(text)
        text += read(at, 64 - at % 64)
    return text.partition(b"\0")[0][:limit]


class Layout(Dict[str, int]):
    """The table's constants and addresses by name, and its fields."""

    def __init__(self, address: int) -> None:
        super().__init__()
        self.fields: dict[str, slice] = {}
        for at in itertools.count(address, ROW.size):
            padded, size, value = ROW.unpack(read(at, ROW.size))
            name = padded.rstrip(b"\0").decode()
            if not name:
                break
            if size:
                self.fields[name] = slice(value, value + size)
            else:
                self[name] = value

    def __missing__(self, name: str) -> int:
        raise gdb.GdbError(f"The program's Rookery is not of these commands' release: no {name}.")

    def place(self, name: str) -> slice:
        if name not in self.fields:
            self.__missing__(name)
        return self.fields[name]

    def field(self, address: int, name: str) -> int:
        """A field of the structure at `address`, as an unsigned number."""
        place = self.place(name)
        return int.from_bytes(read(address + place.start, place.stop - place.start), "little")

    def own_pe(self) -> int:
        return int.from_bytes(read(self["own PE"], 4), "little")


known: dict[tuple[int, int], Layout] = {}


def current() -> Layout:
    """The layout of the selected program."""
    pid = gdb.selected_inferior().pid
    if not pid:
        raise gdb.GdbError("There is no running program, and no core file.")
    try:
        address = int(gdb.parse_and_eval("&rk__debug_layout"))
    except gdb.error:
        raise gdb.GdbError(
            "Rookery was not found: the program has not loaded it yet, has a release without "
            "these commands, or was linked with it statically and then stripped.") from None
    if (pid, address) not in known:
        known[pid, address] = Layout(address)
    return known[pid, address]
