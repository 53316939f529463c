"""Writes terms as src/term/text/print.c does. A word may be garbage, so all work is bounded."""
from __future__ import annotations

import decimal
import itertools
import math
import re
import struct
from typing import Iterable, Iterator, Union

import gdb

from .layout import WORD, Layout, read, read_string, read_words

Piece = Union[str, int]  # text, or a term that is yet to be written

RESERVED = frozenset("after and andalso band begin bnot bor bsl bsr bxor case catch cond div else "
                     "end fun if let maybe not of or orelse receive rem try when xor".split())
PLAIN_ATOM = re.compile("[a-z\xdf-\xf6\xf8-\xff][a-zA-Z0-9_@\xc0-\xd6\xd8-\xf6\xf8-\xff]*")
NOT_TEXT = re.compile("[\0-\b\v\f\x0e-\x1a\x1c-\x1f\x7f-\x9f\ufffe\uffff\udc80-\udcff]")
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff]")
ESCAPES = dict(zip("\b\177\033\f\n\r\t\v", "bdefnrtv"))
MOST_DECIMAL_LIMBS = 512
MOST_MAP_FIELDS = 33


def spell_unsafe(found: re.Match[str]) -> str:
    code = ord(found[0])
    if found[0] in ESCAPES:
        return "\\" + ESCAPES[found[0]]
    return f"\\x{{{code:X}}}" if 0x2028 <= code <= 0x2069 else f"\\{code & 0xFF:03o}"


def printable(text: bytes, quote: str = "") -> str:
    """Text that cannot steer a terminal, and that ends no string in `quote`."""
    decoded = text.decode(errors="surrogateescape")
    if quote:
        decoded = decoded.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return UNSAFE.sub(spell_unsafe, decoded)


def small(word: int) -> int:
    return (word - (word >> 63 << 64)) >> 2


def float_text(value: float) -> str:
    if not math.isfinite(value):
        return f"#Float<{value}>"
    _, figures, exponent = decimal.Decimal(repr(abs(value))).normalize().as_tuple()
    digits = "".join(map(str, figures))
    place = len(digits) + int(exponent)
    scientific = f"{digits[0]}.{digits[1:] or 0}e{place - 1}"
    if place <= 0:
        fixed = "0." + "0" * -place + digits
    else:
        fixed = f"{digits[:place].ljust(place, '0')}.{digits[place:] or 0}"
    is_fixed = len(fixed) <= len(scientific) and abs(value) < 2**53
    return ("-" if math.copysign(1, value) < 0 else "") + (fixed if is_fixed else scientific)


def joined(opening: str, elements: Iterable[Iterable[Piece]], closing: str) -> Iterator[Piece]:
    yield opening
    for index, element in enumerate(elements):
        if index:
            yield ","
        yield from element
    yield closing


class Box:
    """An object with a header."""

    def __init__(self, term: int) -> None:
        self.address = term & ~7
        (header,) = read_words(self.address, 1)
        if header & 7 != 3:
            raise gdb.MemoryError("no header")
        self.kind, self.aux, self.size = header & 0xFF, header >> 8 & 0xFF, header >> 16

    def __getitem__(self, index: int) -> int:
        return read_words(self.address + WORD * (1 + index), 1)[0]

    def __iter__(self) -> Iterator[int]:
        return (self[index] for index in range(self.size))


class Printer:
    """Writes one term. Its elements and its binaries' bytes count against `limit`."""

    def __init__(self, layout: Layout, limit: int | None) -> None:
        self.layout = layout
        self.left = limit if limit is not None else 1 << 62
        self.boxes = {layout[f"BOX_{name.upper()}"]: getattr(self, f"write_{name}") for name in (
            "tuple map alias bit_string fun port remote_ref record channel float big bytes binary "
            "resource placeholder").split()}

    def text(self, term: int) -> str:
        written: list[str] = []
        open_terms: list[tuple[int, Iterator[Piece]]] = [(term, iter([term]))]
        while open_terms:
            try:
                piece = next(open_terms[-1][1], None)
            except gdb.MemoryError:
                piece = f"#Invalid<{open_terms[-1][0]:#x}>"
            if piece is None:
                open_terms.pop()
            elif isinstance(piece, str):
                written.append(piece)
            elif self.left <= 0:
                return "".join(written) + "..."
            else:
                self.left -= 1
                open_terms.append((piece, self.pieces(piece)))
        return "".join(written)

    def pieces(self, term: int) -> Iterator[Piece]:
        if term == 0:
            yield "#None<>"
        elif term & 3 == 1:
            yield str(small(term))
        elif term & 3 == 3:
            yield self.immediate(term)
        elif term & 3 == 2:
            yield from self.write_list(term)
        elif (box := Box(term)).kind in self.boxes:
            written = self.boxes[box.kind](box)
            yield from [written] if isinstance(written, str) else written
        else:
            yield f"#Opaque<{box.kind >> 3}>"

    # Immediates

    def interned(self, table: str, number: int) -> tuple[int, int]:
        """The address and size of a string in one of the runtime's tables."""
        layout, address = self.layout, self.layout[table]
        if number >= layout.field(address, "table.count"):
            raise gdb.MemoryError("past the table")
        entry = layout.field(address, "table.strings") + number * layout["string size"]
        return layout.field(entry, "string.bytes"), layout.field(entry, "string.size")

    def atom_name(self, term: int) -> bytes:
        return read(*self.interned("atoms", term >> 8))

    def atom(self, term: int) -> str:
        name = self.atom_name(term)
        text = printable(name, "'")
        return text if PLAIN_ATOM.fullmatch(text) and text not in RESERVED else f"'{text}'"

    def immediate(self, term: int) -> str:
        layout, kind, payload = self.layout, term & 0xFF, term >> 8
        if kind == layout["IMM_NIL"]:
            return "[]"
        if kind == layout["IMM_ATOM"]:
            return self.atom(term)
        pe = layout.own_pe()
        is_abroad = kind in (layout["IMM_REMOTE_PID"], layout["IMM_PE_REF"])
        if is_abroad and payload >> 32 >= layout["FIRST_PE_ORIGIN"]:
            pe, payload = (payload >> 32) - layout["FIRST_PE_ORIGIN"], payload & 0xFFFFFFFF
            kind = layout["IMM_PID" if kind == layout["IMM_REMOTE_PID"] else "IMM_REF"]
        elif is_abroad:
            origin, _ = self.interned("origins", payload >> 32)
            node, high = layout.field(origin, "origin.node"), layout.field(origin, "origin.high")
            low = payload & 0xFFFFFFFF
            if node & 3 != 1:
                return f"<{self.atom(node)}.{low}.{high}>"
            pe, kind, payload = small(node), high >> 24, (high & 0xFFFFFF) << 32 | low
        slot, generation = divmod(payload, 1 << layout["GENERATION_BITS"])
        if kind == layout["IMM_PID"]:
            return f"<{pe}.{slot}.{generation}>"
        if kind == layout["IMM_TIMER"]:
            return f"#Ref<{pe}.1.{slot}.{generation}>"
        if kind == layout["IMM_REF"]:
            return f"#Ref<{pe}.0.0.{payload}>"
        raise gdb.MemoryError("no such immediate")

    # Containers

    def write_list(self, term: int) -> Iterator[Piece]:
        separator = "["
        while term & 3 == 2:
            head, term = read_words(term & ~7, 2)
            yield separator
            yield head
            separator = ","
        if term != self.layout["IMM_NIL"]:
            yield "|"
            yield term
        yield "]"

    def write_tuple(self, box: Box) -> Iterator[Piece]:
        return joined("{", zip(box), "}")

    def pairs(self, node: Box) -> Iterator[tuple[Piece, ...]]:
        """A map is a tree, whose height is in the header of each node."""
        if node.size > MOST_MAP_FIELDS:
            raise gdb.MemoryError("too wide for a map")
        for index in range(0, node.size - 1, 2):
            if node.aux == 0:
                yield node[index], " => ", node[index + 1]
            elif (child := Box(node[index + 1])).aux == node.aux - 1:
                yield from self.pairs(child)
            else:
                raise gdb.MemoryError("no child of this map")

    def write_map(self, box: Box) -> Iterator[Piece]:
        return joined("#{", self.pairs(box), "}")

    def write_record(self, box: Box) -> Iterator[Piece]:
        fields = zip(map(self.atom, Box(box[3])), itertools.repeat(" = "), Box(box[4]))
        return joined(f"#{self.atom(box[0])}:{self.atom(box[1])}{{", fields, "}")

    # Numbers

    def write_float(self, box: Box) -> str:
        return float_text(struct.unpack("<d", read(box.address + WORD, WORD))[0])

    def write_big(self, box: Box) -> str:
        if box.size > max(self.left, MOST_DECIMAL_LIMBS):
            return f"#Integer<{box.size * WORD} bytes>"
        size = int.from_bytes(read(box.address + WORD, box.size * WORD), "little")
        # str() refuses an integer of over 4,300 digits.
        digits = f"{decimal.Decimal(size)}" if box.size <= MOST_DECIMAL_LIMBS else f"16#{size:X}"
        return ("-" if box.aux else "") + digits

    # Binaries

    def take_bytes(self, box: Box) -> tuple[bytes, str]:
        """As many bytes as the limit allows, and the mark of a cut."""
        if box.kind == self.layout["BOX_BYTES"]:
            start, size = box.address + WORD, max(box.size * WORD - box.aux, 0)
        else:
            start = self.layout.field(box.address, "binary.bytes")
            size = self.layout.field(box.address, "binary.size")
        shown = min(size, self.left)
        self.left -= shown
        return read(start, shown), "..." if shown < size else ""

    def write_binary(self, box: Box) -> str:
        data, cut = self.take_bytes(box)
        whole = re.sub(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z", b"", data) if cut else data
        if whole and not NOT_TEXT.search(whole.decode(errors="surrogateescape")):
            text = printable(whole, '"')
            return f'<<"{text}"{"" if whole.isascii() else "/utf8"}{cut}>>'
        return f"<<{','.join(map(str, data))}{cut}>>"

    write_bytes = write_binary

    def write_bit_string(self, box: Box) -> str:
        data, cut = self.take_bytes(Box(box[0]))
        parts, bits = [str(byte) for byte in data], small(box[1]) % 8
        if data and not cut:
            parts[-1] = f"{data[-1] >> (8 - bits)}:{bits}"
        return f"<<{','.join(parts)}{cut}>>"

    # Identities. term/core/foreign.h has the order of their fields.

    def write_alias(self, box: Box) -> str:
        return self.immediate(box[0])

    def write_fun(self, box: Box) -> str:
        if box.aux == self.layout["FUN_EXPORT"]:
            return f"fun {self.atom(box[0])}:{self.atom(box[1])}/{small(box[2])}"
        index, unique = (small(box[field]) & 0xFFFFFFFF for field in (1, 2))
        return f"#Fun<{self.atom(box[0])}.{index}.{unique}>"

    def write_port(self, box: Box) -> str:
        return f"#Port<{self.atom(box[0])}.{small(box[2]) << 32 | small(box[3])}>"

    def write_remote_ref(self, box: Box) -> str:
        pieces = [str(small(box[field])) for field in range(2, 7)][-small(box[7]):]
        return f"#Ref<{self.atom(box[0])}.{'.'.join(pieces)}>"

    def write_channel(self, box: Box) -> str:
        return f"#Channel<{small(box[0])}.{small(box[1])}>"

    def write_placeholder(self, box: Box) -> str:
        pe, number = (self.layout.field(box.address, f"placeholder.{name}")
                      for name in ("pe", "id"))
        return f"#Placeholder<{small(pe)}.{small(number)}>"

    def write_resource(self, box: Box) -> str:
        field = self.layout.field
        resource = field(box.address, "handle.shared")
        name = field(field(resource, "resource.type"), "resource_type.name")
        text = printable(read_string(name, 255), ">") if name else ""
        return f"#Resource<{text}.{field(resource, 'resource.serial')}>"


def term_text(layout: Layout, term: int) -> str:
    """The text of a term, as far as `set print elements` allows."""
    limit = gdb.parameter("print elements")
    return Printer(layout, limit if isinstance(limit, int) and limit else None).text(term)
