"""The verbs and flags of the commands, as their help lists them and their parsers take them."""
import pathlib
import re

from facts import Facts, attempt, run


def read_verb(rookery: pathlib.Path, verb: str) -> Facts:
    """A verb's help and its parser are made from one table."""
    text = run(rookery, verb, "--help")
    operands = re.findall(rf"^Usage: rookery {verb} \[OPTION\]\.\.\.(.*)", text)[0]
    required = re.findall(r"[A-Z][\w.]*", re.sub(r"\[.*\]", "", operands))
    facts = {f"command rookery {verb}": f"least operands {len(required)}"}
    tables = "".join(re.findall(r"^(?:Options|Filters):\n((?:  .*\n)*)", text, re.MULTILINE))
    for flag, value in re.findall(r"^  (--\S+) (\S*)", tables, re.MULTILINE):
        facts[f"flag rookery {verb} {flag}"] = "takes a value" if value else "switch"
    return facts


def read_rookery(rookery: pathlib.Path) -> Facts:
    facts = {f"flag rookery {flag}": "switch" for flag in ("--help", "--version")
             if attempt(rookery, flag).returncode == 0}
    verbs = run(rookery, "--help").partition("Verbs:\n")[2].partition("\n\n")[0]
    for line in verbs.splitlines():
        facts |= read_verb(rookery, line.split()[0])
    return facts


def read_nif_host(host: pathlib.Path) -> Facts:
    """Its help is plain text, so each flag is tried. With no operand, nothing starts."""
    facts = {}
    for flag in set(re.findall(r"--[a-z][a-z-]*", run(host, "--help"))):
        complaint = attempt(host, flag).stderr
        if "no option" not in complaint:
            facts[f"flag rookery-nif {flag}"] = (
                "takes a value" if "needs a value" in complaint else "switch")
    return facts


def read_commands(folder: pathlib.Path) -> Facts:
    return read_rookery(folder / "rookery") | read_nif_host(folder / "rookery-nif")
