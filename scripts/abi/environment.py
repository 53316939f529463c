"""The environment variables that the libraries read, and samples of the values that each takes.

A program notes every name that the libraries ask the C library for. It is then run with each
variable set to a sample of each notation, and to the words and the least number that its refusal
offers. One that refuses nothing by name, such as a path, has no samples.
"""
import pathlib
import re

from facts import PROGRAMS, Facts, Fault, attempt, items, run

SAMPLES = ("0", "1", "2", "true", "off", "4M", "500ms", "5s", "1min", "infinity", "unlimited")
NONSENSE = "?"
# Rookery sets these itself, for a child of the same build.
INTERNAL = ("ROOKERY_PE_TICKET", "ROOKERY_PARENT")
# Some variables are read only under these: with a seed, and under an MPI launcher.
SETTINGS: tuple[dict[str, str], ...] = (
    {}, {"ROOKERY_SEED": "1"}, {"PMI_SIZE": "2", "ROOKERY_MPI_MODULE": "/dev/null"})


def read_environment(clang: list[str], libraries: pathlib.Path, scratch: pathlib.Path,
                     record: Facts) -> Facts:
    program = scratch / "variables"
    run(*clang, "-D_GNU_SOURCE", PROGRAMS / "variables.c", "-o", program, f"-L{libraries}",
        "-lrookery-erlang", "-lrookery", f"-Wl,-rpath,{libraries}")
    base = {"ROOKERY_SCHEDULERS": "1", "ROOKERY_COOKIE": "cookie",
            "ROOKERY_TELEMETRY_RECORDER": "256K"}

    def refusal(name: str, value: str, setting: dict[str, str]) -> str:
        """A value is refused by name. Any other failure means that it has taken effect."""
        done = attempt(program, variables=base | setting | {name: value}, folder=scratch)
        return done.stderr if done.returncode != 0 and name in done.stderr else ""

    def taken(name: str, setting: dict[str, str]) -> str:
        if not (complaint := refusal(name, NONSENSE, setting)):
            return ""
        choices = "".join(re.findall(r"(?:one of|takes) (.*)", complaint))
        least = re.findall(r"(?:from|at least) (\d\w*)", complaint)
        words = {*SAMPLES, *least, *re.findall(r"\b[A-Za-z]\w*", choices),
                 *items(record.get(f"environment {name}", ""))}
        return ", ".join(word for word in sorted(words) if not refusal(name, word, setting))

    if (plain := attempt(program, variables=base, folder=scratch)).returncode != 0:
        raise Fault(f"{program.name} failed:\n{plain.stderr}")
    read: dict[str, dict[str, str]] = {}
    for setting in SETTINGS:
        for name in attempt(program, variables=base | setting, folder=scratch).stdout.split():
            if name.startswith(("ROOKERY_", "ERL_")) and name not in INTERNAL:
                read.setdefault(name, setting)
    return {f"environment {name}": taken(name, setting) for name, setting in read.items()}
