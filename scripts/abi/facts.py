"""What the readers of facts share. A fact is a line of the record: `KIND NAME: FACT`."""
import os
import pathlib
import subprocess
from typing import Mapping

ROOT = pathlib.Path(__file__).resolve().parent.parent.parent
PROGRAMS = ROOT / "tests/abi/programs"

Facts = dict[str, str]
Word = str | pathlib.Path


class Fault(Exception):
    """Something that no record could make right."""


def attempt(*command: Word, text: str = "", variables: Mapping[str, str] = {},
            folder: pathlib.Path | None = None) -> subprocess.CompletedProcess[str]:
    # Options in the environment would change what a program does.
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("ROOKERY_", "ERL_EPMD_"))}
    return subprocess.run(command, input=text, env={**environment, **variables}, cwd=folder,
                          capture_output=True, text=True)


def run(*command: Word, text: str = "") -> str:
    done = attempt(*command, text=text)
    if done.returncode != 0:
        raise Fault(f"{command[0]} failed, with status {done.returncode}:\n"
                    f"{done.stderr or done.stdout}")
    return done.stdout


def parse(text: str) -> Facts:
    lines = (f"{line} ".partition(": ") for line in text.splitlines()
             if line[:1] not in ("", "#"))
    return {key: fact.strip() for key, _, fact in lines}


def items(fact: str) -> set[str]:
    """The members of a fact that is a list."""
    return set(fact.split(", ")) - {""}
