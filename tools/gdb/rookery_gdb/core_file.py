"""Saves a core file that has the processes' stacks.

GDB gives up on a mapping at the first page that it cannot read. With guard regions, every mapping
of stacks starts with such a page, so `gcore` leaves them empty. This fills them in afterwards.
"""
from __future__ import annotations

import bisect
import mmap
import os
import re
import struct
from typing import BinaryIO, Iterator

import gdb

from .layout import untyped_gdb
from .processes import Runtime

PAGES_AT_ONCE = 1 << 16
PT_LOAD, PN_XNUM = 1, 0xFFFF

# The top byte of an entry of /proc/PID/pagemap, for a page that is present or swapped (0xC0), and
# that is no guard (0x04).
HOLDS_DATA = re.compile(b"[" + re.escape(bytes(b for b in range(0x40, 0x100) if not b & 4)) + b"]")


def segments(core: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """The position in the file, the address and the size of each range of memory."""
    def unpack(layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack(layout, os.pread(core.fileno(), struct.calcsize(layout), at))

    table, sections, entry_size, count = unpack("<QQ6xHH", 32)
    if count == PN_XNUM:
        (count,) = unpack("<I", sections + 44)
    for index in range(count):
        kind, position, address, size = unpack("<I4xQQ8xQ", table + index * entry_size)
        if kind == PT_LOAD:
            yield position, address, size


def pages_with_data(pagemap: BinaryIO, address: int, size: int) -> Iterator[int]:
    first, end = address // mmap.PAGESIZE, (address + size) // mmap.PAGESIZE
    for page in range(first, end, PAGES_AT_ONCE):
        entries = os.pread(pagemap.fileno(), 8 * min(PAGES_AT_ONCE, end - page), 8 * page)
        for found in HOLDS_DATA.finditer(entries[7::8]):
            yield (page + found.start()) * mmap.PAGESIZE


def save_core(runtime: Runtime, path: str) -> None:
    if untyped_gdb.selected_inferior().connection.type != "native":
        raise gdb.GdbError("This needs a program that is running on this machine.")
    stacks = {process["stack"] for process in runtime} - {0}
    bases = sorted(runtime.layout.field(stack, "stack.base") for stack in stacks)
    gdb.execute(f"gcore {path}")
    folder = f"/proc/{gdb.selected_inferior().pid}"
    with open(os.path.expanduser(path), "r+b") as core, open(f"{folder}/mem", "rb") as memory, \
            open(f"{folder}/pagemap", "rb") as pagemap:
        for position, address, size in segments(core):
            if bisect.bisect_left(bases, address) == bisect.bisect_left(bases, address + size):
                continue
            for page in pages_with_data(pagemap, address, size):
                try:
                    data = os.pread(memory.fileno(), mmap.PAGESIZE, page)
                except OSError:  # a guard, which Linux 6.13 does not mark as one
                    continue
                os.pwrite(core.fileno(), data, position + page - address)
