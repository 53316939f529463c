"""Compares the headers, the libraries, the commands and the package for Erlang and Elixir with the
record of what releases have promised.
"""
import argparse
import os
import pathlib
import re
import shlex
import sys
import tempfile
from typing import Iterator

from commands import read_commands
from cxx import read_cxx_baked, read_templates
from environment import read_environment
from facts import ROOT, Facts, Fault, parse, run
from headers import read_headers
from libraries import read_baked, read_exports
from record import kind_of, refuse_breaks, render

AREAS = ("c", "c++", "environment", "commands", "package")
DECLARED_IN_C = "function variable inline typedef struct union field enum enumerator macro constant"


def read(options: argparse.Namespace, scratch: pathlib.Path,
         record: Facts) -> Iterator[tuple[str, Facts]]:
    """Gives some kinds of fact at a time, with all the facts of those kinds.

    Declarations come before programs, which a break in them can stop from building or running."""
    # __OPTIMIZE__ turns inline.h on, without the wait for the optimiser.
    clang = [*shlex.split(os.environ.get("CLANG", "clang")), "-w", "-D__OPTIMIZE__",
             f"-I{options.include}"]
    c, cxx = [*clang, "-std=gnu17"], [*clang, "--driver-mode=g++", "-std=gnu++17"]
    libraries, areas = options.build.resolve() / "lib", options.only or AREAS
    if "c" in areas:
        facts = read_headers(c, scratch)
        yield DECLARED_IN_C, facts
        declared = {key.split()[1] for key in facts if kind_of(key) in ("function", "variable")}
        yield "symbol baked", read_exports(libraries, declared) | read_baked(c, libraries, scratch)
    if "c++" in areas:
        yield "template overload", read_templates(cxx)
        yield "c++", read_cxx_baked(cxx, libraries, scratch)
    if "environment" in areas:
        yield "environment", read_environment(c, libraries, scratch, record)
    if "commands" in areas:
        yield "command flag", read_commands(options.build / "bin")
    if "package" in areas:
        yield "module export type option", parse(
            run("elixir", ROOT / "scripts/abi/package.exs", options.package, scratch))


def compare(options: argparse.Namespace, scratch: pathlib.Path) -> None:
    base = (options.include / "rookery/base.h").read_text()
    major = re.findall(r"#define RK_VERSION_MAJOR (\d+)", base)[0]
    path = options.records / f"version{major}.txt"
    if not path.exists() and not options.record:
        raise Fault(f"there is no {path}; `make record-abi` starts the record of a major version")
    record = parse(path.read_text()) if path.exists() else {}

    facts = dict(record)
    for kinds, found in read(options, scratch, record):
        promised = {key: facts.pop(key) for key in record if kind_of(key) in kinds.split()}
        refuse_breaks(promised, found)
        facts |= found

    if options.record:
        path.write_text(render(facts))
    elif facts != record:
        raise Fault(f"nothing is broken, but {path.name} lacks these; run `make record-abi`:"
                    + "".join(f"\n  {key}: {facts.get(key, 'used up')}" for key in record | facts
                              if facts.get(key) != record.get(key)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="abi", description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the build folder, with lib/ and bin/")
    parser.add_argument("--record", action="store_true", help="record additions, but no break")
    parser.add_argument("--only", action="append", choices=AREAS, help="may be repeated")
    parser.add_argument("--include", type=pathlib.Path, default=ROOT / "include",
                        help="the folder of rookery.h")
    parser.add_argument("--package", type=pathlib.Path, default=ROOT / "elixir",
                        help="the folder of the package for Erlang and Elixir")
    parser.add_argument("--records", type=pathlib.Path, default=ROOT / "tests/abi",
                        help="the folder of the record")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            compare(parser.parse_args(), pathlib.Path(scratch))
    except (Fault, OSError) as fault:
        sys.exit(f"abi: {fault}")


if __name__ == "__main__":
    main()
