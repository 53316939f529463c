"""The record's text, and which differences from it break a program."""
import re
from typing import Iterator

from facts import Facts, Fault, items

NOTICE = """\
# What every release of this major version keeps; see docs/building.md. `make record-abi` writes it.
# Sizes and offsets are in bytes. A constant that is a struct is shown as its 64-bit words.
"""

# The kinds of fact, by paragraph.
GROUPS = ("symbol", "function variable inline", "typedef", "struct union field", "enum enumerator",
          "macro constant", "baked", "template overload", "c++", "environment", "command flag",
          "module export type option")
# The facts of these kinds are lists, which may grow.
LISTS = ("environment", "type", "option")


def kind_of(key: str) -> str:
    return key.partition(" ")[0]


def is_reserved(key: str) -> bool:
    return re.fullmatch(r"field .*\.reserved\w*", key) is not None


def bytes_of(field: str) -> set[int]:
    offset, size = map(int, re.findall(r"\d+", field)[:2])
    return set(range(offset, offset + size))


def has_room(key: str, fact: str, record: Facts) -> bool:
    """Whether a field can be new. Programs that are already built zero only what was reserved."""
    owner = key.split()[1].split(".")[0]
    reserved = [bytes_of(old) for name, old in record.items()
                if name.startswith(f"field {owner}.") and is_reserved(name)]
    return f"struct {owner}" not in record or bytes_of(fact) <= set().union(*reserved)


def breaks(record: Facts, facts: Facts) -> Iterator[str]:
    for key, old in record.items():
        if is_reserved(key):
            continue
        if key not in facts:
            yield f"removed: {key}, which was `{old}`"
        elif not (items(old) <= items(facts[key]) if kind_of(key) in LISTS else old == facts[key]):
            yield f"changed: {key}, from `{old}` to `{facts[key]}`"
    for key, fact in facts.items():
        if key.startswith("field ") and (key not in record or is_reserved(key)):
            if not has_room(key, fact, record):
                yield f"outside the reserved words: {key}, at `{fact}`"


def place(key: str) -> tuple[int, str]:
    """Sorts by kind and name, but leaves fields after their struct and values in their order."""
    kind, _, name = key.partition(" ")
    group = next(number for number, kinds in enumerate(GROUPS) if kind in kinds.split())
    if kind in ("enum", "enumerator", "baked", "c++"):
        return group, ""
    return group, name.split(".")[0] if kind == "field" else name


def render(facts: Facts) -> str:
    lines, group = [], -1
    for key in sorted(facts, key=place):
        lines.append("\n" * (place(key)[0] != group) + f"{key}: {facts[key]}".strip() + "\n")
        group = place(key)[0]
    return NOTICE + "".join(lines)


def refuse_breaks(record: Facts, facts: Facts) -> None:
    if found := list(breaks(record, facts)):
        raise Fault("this would break programs that were written or built for an earlier release:"
                    + "".join(f"\n  {line}" for line in found))
