"""The facts of the libraries: what they export, and what the headers compile into programs."""
import pathlib
import re

from facts import PROGRAMS, Facts, Fault, parse, run

LIBRARIES = ("rookery", "rookery-tls", "rookery-erlang")
VARIETIES = ("", "-bare", "-checked")


def read_baked(clang: list[str], folder: pathlib.Path, scratch: pathlib.Path) -> Facts:
    def read(flag: str) -> Facts:
        run(*clang, flag, PROGRAMS / "baked.c", "-o", scratch / "baked",
            folder / "librookery.so", f"-Wl,-rpath,{folder}")
        return parse(run(scratch / "baked"))

    inline, library = read("-URK_NO_INLINE"), read("-DRK_NO_INLINE")
    for key in {**inline, **library}:
        if inline.get(key) != library.get(key):
            raise Fault(f"{key} is `{inline.get(key)}` by inline.h, "
                        f"but `{library.get(key)}` by the library")
    return inline


def symbols(file: pathlib.Path, which: str) -> set[str]:
    if not file.exists():
        raise Fault(f"{file} is missing: the check needs every library, in every variety")
    lines = (line.split() for line in run("nm", "--defined-only", which, file).splitlines())
    return {words[2] for words in lines if len(words) == 3 and words[1] != "A"}


def read_exports(folder: pathlib.Path, declared: set[str]) -> Facts:
    facts = {}
    for library in LIBRARIES:
        exported = symbols(folder / f"lib{library}.so", "--dynamic")
        for name in (f"lib{library}{variety}" for variety in VARIETIES):
            if odd := exported ^ symbols(folder / f"{name}.so", "--dynamic"):
                raise Fault(f"only one of lib{library} and {name} exports {', '.join(sorted(odd))}")
            if stray := [symbol for symbol in symbols(folder / f"{name}.a", "--extern-only")
                         if re.match(r"(?!rk_)\w+$", symbol)]:
                raise Fault(f"{name}.a could clash with a program's own {', '.join(sorted(stray))}")
        for symbol in sorted(exported):
            name, _, version = symbol.partition("@@")
            if name.startswith("rk__") and version.startswith("ROOKERY_PRIVATE_"):
                continue
            if name not in declared:
                raise Fault(f"lib{library} exports {name}, which no public header declares")
            facts[f"symbol {name}"] = f"lib{library}, {version or 'no version'}"
    if missing := [name for name in sorted(declared) if f"symbol {name}" not in facts]:
        raise Fault(f"no library exports {', '.join(missing)} for programs to use")
    return facts
