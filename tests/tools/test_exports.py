"""Reads the command's JSON, traces and databases back with independent parsers."""

from __future__ import annotations

import collections
import json
import os
import re
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("BUILD_DIR", "build")).resolve()
FIXTURE = Path(__file__).resolve().with_name("version1.rklog")
HOSTILE = "'); DROP TABLE logs; --\"\\ </script> \x1b[2J\n\x9b \\xff é"

Item = dict[str, Any]


def rookery(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [BUILD / "bin/rookery", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=False)


def dump(log: Path) -> list[Item]:
    return [json.loads(line) for line in rookery("dump", "--json", log).stdout.splitlines()]


def without_nulls(item: Item) -> Item:
    return {key: value for key, value in item.items() if value is not None}


class Exports(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.log = self.folder / "awkward.rklog"
        subprocess.run([BUILD / "tests/tools/programs/awkward", self.log], check=True)

    def trace(self, log: Path, *options: str) -> list[Item]:
        """Also checks what viewers need: tracks have names, slices nest, and flows join slices."""
        result = rookery("trace", *options, log, "-")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.warnings = result.stderr
        items: list[Item] = json.loads(result.stdout, parse_float=Decimal)["traceEvents"]
        named = {(i["pid"], i["tid"]) for i in items if i["name"] == "thread_name"}
        groups = {i["pid"] for i in items if i["name"] == "process_name"}
        for item in items:
            self.assertIn(item["pid"], groups)
            self.assertLess(item["tid"], 2**32)  # Perfetto ignores a larger one
        slices = sorted((i for i in items if i["ph"] == "X"), key=lambda i: (i["ts"], -i["dur"]))
        ends = collections.defaultdict[int, list[Decimal]](list)
        for item in slices:
            self.assertIn((item["pid"], item["tid"]), named)
            open_ends, end = ends[item["tid"]], item["ts"] + item["dur"]
            while open_ends and open_ends[-1] <= item["ts"]:
                open_ends.pop()
            self.assertTrue(not open_ends or end <= open_ends[-1], item)
            open_ends.append(end)
        starts = {(i["tid"], i["ts"], i["name"]) for i in slices}
        flows = collections.defaultdict[tuple[int, str, str], list[Item]](list)
        for item in (i for i in items if i["ph"] in "sf"):
            flows[item["id"], item["cat"], item["name"]].append(item)
        for start, finish in flows.values():
            self.assertIn((start["tid"], start["ts"], "send"), starts)
            self.assertIn((finish["tid"], finish["ts"], "receive"), starts)
            self.assertLessEqual(start["ts"], finish["ts"])
        return items

    def database(self, log: Path) -> sqlite3.Connection:
        path = self.folder / "file:out?.db"
        result = rookery("sql", log, path)
        if "without SQLite" in result.stderr:
            self.skipTest("built without SQLite")
        self.assertEqual(result.returncode, 0, result.stderr)
        return sqlite3.connect(path)

    def test_labels_cannot_steer_a_terminal(self) -> None:
        for verb in (["dump"], ["dump", "--json"], ["stats"]):
            text = rookery(*verb, self.log).stdout
            self.assertIn("DROP TABLE", text)
            self.assertIsNone(re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text), verb)
        self.assertEqual(len(rookery("dump", self.log).stdout.splitlines()), len(dump(self.log)))

    def test_json_keeps_labels_and_numbers(self) -> None:
        events = dump(self.log)
        self.assertEqual(events[0], {
            "time": 1000, "pe": 0, "thread": 0, "event": "process_spawn", "pid": "<0.1.1>",
            "pid_label": HOSTILE, "parent": None, "label": HOSTILE})
        self.assertEqual([e["value"] for e in events if e["event"] == "user_counter"], [None, 0.1])
        self.assertEqual([e["a"] for e in events if e["event"] == "user_instant"], [2**64 - 1])

    def test_a_trace_nests_and_joins_each_send_to_its_own_receive(self) -> None:
        items = self.trace(self.log)
        self.assertEqual([i["ts"] for i in items if i["ph"] in "sf"], [8, 14, 18, 24, 28, 34])
        spans = [(i["name"], i["ts"], i["dur"]) for i in items if i["name"] in ("outer", "inner")
                 and i["ph"] == "X"]
        self.assertEqual(spans, [("inner", 27, 10), ("inner", 17, 20), ("inner", 7, 30),
                                 ("outer", 4, 33)])
        self.assertIn(f"{HOSTILE} <0.1.1>", [i["args"]["name"] for i in items if i["ph"] == "M"])
        self.assertEqual(sum(i["name"] == "collecting" for i in items), 3)

    def test_a_trace_can_be_kept_small(self) -> None:
        self.assertEqual(sum(i["ph"] == "s" for i in self.trace(self.log, "--from", "10us")), 2)
        self.assertEqual(sum(i["ph"] == "s" for i in self.trace(self.log, "--tracks", "1")), 3)
        self.assertIn("no track of their own", self.warnings)
        whole = len(self.trace(FIXTURE))
        self.assertLess(len(self.trace(FIXTURE, "--max-size", "4K")), whole / 2)
        self.assertIn("the trace stops at", self.warnings)

    def test_a_real_run_has_a_flow_for_each_message(self) -> None:
        receives = sum(e["event"] == "signal_receive" and e["id"] != 0 for e in dump(FIXTURE))
        self.assertGreater(receives, 5)
        self.assertEqual(sum(i["ph"] == "f" for i in self.trace(FIXTURE)), receives)

    def test_sql_keeps_labels_as_text(self) -> None:
        with closing(self.database(self.log)) as db:
            rows = db.execute("SELECT time, pid, parent, parent_label, label FROM process_spawn")
            self.assertEqual(rows.fetchall(), [(1000, "<0.1.1>", None, None, HOSTILE),
                                               (2000, "<0.2.1>", "<0.1.1>", HOSTILE, "plain")])
            rows = db.execute("SELECT schedulers, lost_events, complete FROM logs")
            self.assertEqual(rows.fetchall(), [(2, 0, 1)])

    def test_sql_has_what_dump_has(self) -> None:
        self.database(self.log).close()  # to be replaced
        tables = collections.defaultdict[str, list[Item]](list)
        for event in dump(FIXTURE):
            tables[event.pop("event")].append(without_nulls(event))
        self.assertGreater(len(tables), 15)
        with closing(self.database(FIXTURE)) as db:
            db.row_factory = sqlite3.Row
            for name, events in tables.items():
                rows = db.execute(f"SELECT * FROM {name}")
                self.assertEqual([without_nulls(dict(row)) for row in rows], events)


if __name__ == "__main__":
    unittest.main()
