"""Uses pages of `rookery report` as a reader would. The logs are those of forge_scene.c."""

import os
import shlex
import subprocess
import unittest
from pathlib import Path

from browser import CONTROL, SHIFT, Browser, Point

BUILD = Path(os.environ["BUILD_DIR"])
SCRATCH = Path(os.environ["SCRATCH"])
CLIENT = '</script><img src=x onerror="window.hacked=1">'
SERVER = "<!--\\x1b[2J\\xff'\\ é{{data}}"


def forge(scene: str, name: str, *numbers: int) -> str:
    program = BUILD / "tests/tools/programs/forge_scene"
    subprocess.run([str(program), scene, name, *map(str, numbers)], cwd=SCRATCH, check=True)
    return name


class ReportPage(unittest.TestCase):
    tab: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.tab = Browser(os.environ["CHROMIUM"], SCRATCH / "profile")
        cls.addClassCleanup(cls.tab.close)

    def tearDown(self) -> None:
        faults, self.tab.faults = self.tab.faults, []
        self.assertEqual(faults, [])
        self.assertEqual(self.tab.requests, [(SCRATCH / "page.html").resolve().as_uri()])
        self.assertNotRegex(self.text("body"), "NaN|undefined|Infinity")

    def report(self, *arguments: str, piped: bytes = b"") -> None:
        command = [str(BUILD / "bin/rookery"), "report", *arguments, "page.html"]
        subprocess.run(command, cwd=SCRATCH, input=piped, check=True)
        self.tab.open(SCRATCH / "page.html")

    def dialogue(self, *options: str) -> None:
        self.report(*options, forge("dialogue", "dialogue.rklog"))

    def text(self, selector: str) -> str:
        return " ".join(" ".join(self.tab.texts(selector)).split())

    def lanes(self) -> list[str]:
        return [name for name in self.tab.texts(".lane .clip") if name]

    def spot(self, lane: str, share: float) -> Point:
        """The point of a lane that is `share` of the way across the view."""
        name = self.tab.box(".lane", lane)
        plot = self.tab.evaluate("document.querySelector('#plot').getBoundingClientRect().toJSON()")
        return plot["x"] + share * plot["width"], name["y"] + 0.8 * name["height"]

    def tip(self, lane: str, share: float) -> str:
        self.tab.mouse("Moved", self.spot(lane, share))
        return self.text("#tip")

    def state(self, lane: str, share: float) -> str:
        """The state in the legend whose colour is painted at a spot."""
        x, y = self.spot(lane, share)
        found: str = self.tab.evaluate(f"""{{
            const plot = document.querySelector('#plot'), box = plot.getBoundingClientRect();
            const pixel = plot.getContext('2d').getImageData({x} - box.x, {y} - box.y, 1, 1).data;
            const colour = `rgb(${{pixel.slice(0, 3).join(', ')}})`;
            [...document.querySelectorAll('#legend li')].find(item =>
                getComputedStyle(item.firstChild).backgroundColor === colour)?.textContent ?? ''
        }}""")
        return found

    def test_each_state_is_painted_when_it_held(self) -> None:
        self.dialogue()
        shares = (0.15, 0.35, 0.55, 0.65, 0.85, 0.95)
        self.assertEqual(
            [self.state("<0.2.1>", share) for share in shares],
            ["blocked", "runnable", "running", "collecting", "running", ""],
        )
        self.assertEqual(
            [self.state("scheduler 1", share) for share in shares],
            ["", "", "running", "collecting", "running", ""],
        )
        self.assertEqual(
            self.text("#figures"),
            "Duration 1 ms Schedulers busy 35% Processes 2 Messages 4 Allocated 8 KiB "
            "Work in collection 14%",
        )

    def test_tips_say_what_happened(self) -> None:
        self.dialogue()
        self.assertIn("blocked for 200 µs: receive", self.tip("<0.2.1>", 0.1))
        self.assertIn("3 messages waiting", self.tip("<0.2.1>", 0.3))
        self.assertIn(f"collecting for 100 µs: {SERVER} <0.2.1>", self.tip("scheduler 1", 0.65))
        self.assertIn("asleep for 750 µs", self.tip("scheduler 0", 0.5))
        self.assertIn("1 runnable 1 blocked", self.tip("All processes", 0.3))
        self.assertIn("All processes: 2 KiB", self.tip("Heaps", 0.8))
        self.assertIn("All processes: 0 B", self.tip("Heaps", 0.95))
        self.assertIn(f"{CLIENT} for 200 µs", self.tip("its spans", 0.1))
        self.assertIn(f"{CLIENT}: -2.5", self.tip("peak -2.5", 0.5))

    def test_zooming_and_panning(self) -> None:
        self.dialogue()
        self.tab.click("#zoom-in")
        self.assertEqual(self.text("#range"), "500 µs in view from 250 µs")
        self.assertEqual(self.tab.texts("#ruler span")[0], "300 µs")
        self.tab.press("ArrowRight")
        self.assertEqual(self.text("#range"), "500 µs in view from 350 µs")
        self.tab.drag(self.spot("Heaps", 0.1), self.spot("Heaps", 0.95), SHIFT)
        self.assertEqual(self.text("#range"), "500 µs in view from 0 µs")
        self.tab.click("#overview")
        self.assertRegex(self.text("#range"), "500 µs in view from 2[45]. µs")
        self.tab.press("0")
        self.assertEqual(self.text("#range"), "1 ms in view from 0.00 ms")

        self.tab.drag(self.spot("Heaps", 0.69), self.spot("Heaps", 0.61))
        self.assertEqual({self.state("<0.2.1>", x) for x in (0.01, 0.99)}, {"collecting"})
        self.assertIn("100%", self.tab.texts(".lane small"))
        self.tab.click("#zoom-reset")

        # The wheel keeps the moment under the pointer where it is.
        pointer = self.spot("Heaps", 0.4)
        for _ in range(3):
            self.tab.mouse("Wheel", pointer, deltaX=0, deltaY=-120, modifiers=CONTROL)
        self.assertIn("125 µs in view", self.text("#range"))
        self.assertEqual([self.state("<0.2.1>", x) for x in (0.37, 0.43)], ["runnable", "running"])
        for _ in range(12):
            self.tab.press("+")
        self.assertIn("100 ns in view", self.text("#range"))

    def test_labels_stay_text(self) -> None:
        self.dialogue()
        self.tab.click("#totals button", "Processes")
        self.assertEqual(self.tab.evaluate("document.title"), "<b>scene</b> · Rookery report")
        self.assertIn(f"{CLIENT} <0.1.1>", self.lanes())
        self.assertIn(f"{SERVER} <0.2.1>", self.lanes())
        for part in ("#findings", "#flows", "#totals", "#meters"):
            self.assertIn(CLIENT, self.text(part))
        self.assertEqual(self.tab.evaluate("[document.images.length, window.hacked]"), [0, None])

    def test_flows_pauses_and_tables(self) -> None:
        self.dialogue()
        self.assertEqual(self.text("#flows li"), f"{CLIENT} → {SERVER} 3 {SERVER} → {CLIENT} 1")
        self.tab.click("#flows button", "Bytes")
        self.assertEqual(self.tab.texts("#flows li .muted"), ["1,000 B", "300 B"])
        self.assertEqual(self.text("#arrow-status"), "4 messages in view")
        self.tab.click("#pauses .count")
        self.assertIn("0 minor, 1 major longest 100 µs", self.text("#pauses"))
        self.assertEqual(self.tab.texts("#totals td:first-child"), [SERVER, CLIENT])
        self.tab.click("#totals th", "Sent")
        self.assertEqual(self.tab.texts("#totals td:first-child"), [CLIENT, SERVER])

    def test_pes_are_shown_together(self) -> None:
        self.report(forge("pe", "one.rklog", 1), forge("pe", "zero.rklog", 0))
        self.assertEqual(
            self.lanes(),
            ["PE 0", "scheduler 0", "near <0.1.1>", "PE 1", "scheduler 0", "far <1.1.1>"],
        )
        self.assertEqual([self.state("far", x) for x in (0.45, 0.55)], ["running", ""])
        self.assertIn("PE 0: near → PE 1: far 1", self.text("#flows li"))
        self.tab.click("#flows button", "PEs")
        self.assertEqual(self.text("#flows li"), "PE 0 → PE 1 1 PE 0 → PE 2 1")
        self.tab.drag(self.spot("far", 0.25), self.spot("far", 0.35))
        self.assertEqual(self.text("#arrow-status"), "1 message in view")

    def test_a_real_run_on_three_pes(self) -> None:
        settings = {"ROOKERY_PES": "3", "ROOKERY_TELEMETRY": "all"}
        program = BUILD / "tests/tools/programs/spread"
        subprocess.run([program], cwd=SCRATCH, env=os.environ | settings, check=True, timeout=60)
        self.report(*(f"rookery.pe{number}.rklog" for number in range(3)))
        self.assertIn("3 PEs", self.text("#run"))
        self.assertEqual(self.text("#arrow-status"), "40 messages in view")
        for flow in ("PE 0: caller → PE 2: echo 10", "PE 1: echo → PE 0: caller 10"):
            self.assertIn(flow, self.text("#flows li"))
        self.tab.click("#flows button", "PEs")
        self.assertIn("PE 0 → PE 1", self.text("#flows li"))
        self.assertGreater(int(self.tab.texts("#flows li .muted")[0]), 10)  # the spawn counts too

    def test_a_long_log_is_merged_and_offers_the_detail(self) -> None:
        self.report("--detail", "4K", forge("ring", "it's a ring.rklog", 2000, 50000))
        self.assertRegex(self.text("#notes"), "were merged.*100 of 2,000 processes.*One message in")
        self.assertIn("member × 2,000", self.lanes())
        self.assertIn("All processes: 2,000", self.tip("Processes alive", 0.5))
        self.assertEqual(self.text("#flows li"), "member → member 50,000")
        self.assertIn("running 75% of the time", self.tip("scheduler 0", 0.5))
        for _ in range(12):
            self.tab.press("+")
        self.report(*shlex.split(self.text("#merged code"))[2:-1])
        self.assertIn("Nothing was merged", self.text("#notes"))
        self.assertEqual(self.text("#merged"), "")
        tips = " ".join(self.tip("scheduler 0", share) for share in (0.5, 0.53))
        self.assertIn("running for 75 ns: member", tips)

    def test_groups_unfold(self) -> None:
        self.report(forge("ring", "ring.rklog", 50, 100))
        folded = len(self.lanes())
        self.tab.click(".lane", "46 more")
        self.assertEqual(len(self.lanes()), folded + 46)
        self.tab.click(".lane", "fewer")
        self.tab.click("#totals button", "Processes")
        self.tab.click("#totals th", "Pid")
        self.tab.click("#totals td button", "<0.37.1>")
        self.assertEqual(self.tab.texts(".lane[aria-pressed=true] .clip"), ["<0.37.1>"])
        self.assertEqual(self.state("<0.37.1>", 0.3635), "running")

    def test_rows_go_to_the_busiest_or_from_a_pipe_to_the_first(self) -> None:
        log = forge("crowd", "crowd.rklog")
        self.report("--processes", "3", log)
        self.assertIn("job-300 <0.300.1>", self.lanes())
        self.assertIn("(other labels)", self.lanes())
        self.assertIn("the busiest 200 of 300 labels", self.text("#notes"))
        self.report("--processes", "3", "-", piped=(SCRATCH / log).read_bytes())
        self.assertIn("<0.1.1>", self.lanes())
        self.assertIn("the first to appear", self.text("#notes"))

    def test_what_is_missing_is_explained(self) -> None:
        self.dialogue("--kind", "process")
        self.assertRegex(self.text(".empty"), "kind schedule.*kind signal.*kind gc")
        self.assertEqual(self.text("#figures"), "Duration 1 ms Processes 2")
        self.dialogue("--from", "5s")
        self.assertIn("0 events", self.text("#run"))
        self.report(forge("empty", "empty.rklog"))
        self.tab.press("+")
        self.assertIn("0 events", self.text("#run"))

    def test_it_fits_a_phone(self) -> None:
        self.addCleanup(self.tab.resize, 1400, 1000)
        self.dialogue()
        self.tab.resize(390, 800)
        self.assertLessEqual(self.tab.evaluate("document.documentElement.scrollWidth"), 390)
        self.assertEqual(self.state("<0.2.1>", 0.65), "collecting")


if __name__ == "__main__":
    unittest.main()
