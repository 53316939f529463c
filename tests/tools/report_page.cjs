// Uses pages of `rookery report` as a reader would. Most logs are those of forge_scene.c.
//
//     report_page.cjs chrome|firefox PROGRAM
"use strict";
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { after, afterEach, before, describe, it } = require("node:test");
const { Tab } = require("./tab.cjs");

const { BUILD_DIR, SCRATCH } = process.env;
const [BROWSER, PROGRAM] = process.argv.slice(2);
const CLIENT = '</script><img src=x onerror="window.hacked=1">';
const SERVER = "<!--\\x1b[2J\\xff'\\ é{{data}}";
const PHONE = { width: 375, height: 800 };

let tab;
let pages = 0;

function run(program, words, options = {}) {
  const env = { ...process.env, PATH: `${BUILD_DIR}/bin:${process.env.PATH}`, ...options.env };
  return execFileSync(program, words.map(String), { cwd: SCRATCH, ...options, env });
}

function forge(scene, name, ...numbers) {
  run(`${BUILD_DIR}/tests/tools/programs/forge_scene`, [scene, name, ...numbers]);
  return name;
}

async function report(words, input) {
  const page = `page${pages++}.html`;
  run("rookery", ["report", ...words, page], { input });
  await tab.load(`${SCRATCH}/${page}`);
}

const dialogue = (...options) => report([...options, forge("dialogue", "dialogue.rklog")]);
const trouble = () => report([forge("trouble", "it's trouble.rklog")]);
const lanes = async () => (await tab.texts(".lane .name")).filter(Boolean);

async function has(found, part) {
  found = await found;
  assert.ok(found.includes(part), `${JSON.stringify(part)} is not in ${JSON.stringify(found)}`);
}

async function is(found, expected) {
  assert.deepEqual(await found, expected);
}

/** The point of a lane that is `share` of the way across the view. */
async function spot(lane, share) {
  const name = await tab.box(".lane", lane);
  const plot = await tab.page.$eval("#plot", (canvas) => canvas.getBoundingClientRect().toJSON());
  return [Math.round(plot.x + share * plot.width), Math.round(name.y + 0.8 * name.height)];
}

async function tip(lane, share) {
  await tab.point(await spot(lane, share));
  return tab.text("#tip");
}

/** The names in the legend whose colours are painted at some shares of the way across a lane. */
async function painted(lane, ...shares) {
  const name = await tab.box(".lane", lane);
  return tab.page.evaluate(
    (y, xs) => {
      const plot = document.querySelector("#plot");
      const pen = plot.getContext("2d");
      return xs.map((x) => {
        const { data } = pen.getImageData(x * plot.width, y - plot.getBoundingClientRect().y, 1, 1);
        const colour = `rgb(${data.slice(0, 3).join(", ")})`;
        const items = [...document.querySelectorAll("#legend li")];
        const isIt = (item) => getComputedStyle(item.firstChild).backgroundColor === colour;
        return items.find(isIt)?.textContent ?? "";
      });
    },
    name.y + 0.8 * name.height,
    shares,
  );
}

/** Whether a lane has the colour of crashes near a share of the way across it. */
async function hasCross(lane, share) {
  const name = await tab.box(".lane", lane);
  return tab.page.evaluate(
    ({ y, height }, x) => {
      const plot = document.querySelector("#plot");
      const top = y - plot.getBoundingClientRect().y;
      const { data } = plot.getContext("2d").getImageData(x * plot.width - 6, top, 12, height);
      const colour = getComputedStyle(document.querySelector("#ends .sign")).color;
      return data.some(
        (_, i) => i % 4 === 0 && `rgb(${data.slice(i, i + 3).join(", ")})` === colour,
      );
    },
    name,
    share,
  );
}

describe(`the report in ${BROWSER}`, () => {
  before(async () => (tab = await Tab.open(BROWSER, PROGRAM)));
  after(() => tab?.browser.close());
  afterEach(async () => {
    assert.deepEqual([tab.faults.splice(0), tab.requests.splice(0)], [[], []]);
    assert.doesNotMatch(await tab.text("body"), /NaN|undefined|Infinity/);
  });

  it("paints each state when it held, and says so in tips", async () => {
    await dialogue();
    const shares = [0.15, 0.35, 0.55, 0.65, 0.85, 0.95];
    const busy = ["running", "collecting", "running", ""];
    await is(painted("<0.2.1>", ...shares), ["blocked", "runnable", ...busy]);
    await is(painted("scheduler 1", ...shares), ["", "", ...busy]);
    await is(
      tab.text("#figures"),
      "Duration 1 ms Schedulers busy 35% Processes 2 Messages 4 Allocated 8 KiB Work in collection 14%",
    );
    await has(tip("<0.2.1>", 0.1), "blocked for 200 µs: receive");
    await has(tip("<0.2.1>", 0.3), "messages waiting: 3");
    await has(tip("scheduler 1", 0.65), `collecting for 100 µs: ${SERVER} <0.2.1>`);
    await has(tip("scheduler 0", 0.5), "asleep, for 750 µs");
    await has(tip("All processes", 0.3), "1 runnable 1 blocked");
    await has(tip("Heaps", 0.8), "All processes: 2 KiB");
    await has(tip("Heaps", 0.95), "All processes: 0 B");
    await has(tip("its spans", 0.1), `${CLIENT} for 200 µs`);
    await has(tip("peak -2.5", 0.5), `${CLIENT}: -2.5`);
  });

  it("zooms and pans", async () => {
    await dialogue();
    await tab.click("#zoom-in");
    await is(tab.text("#range"), "500 µs in view from 250 µs");
    await is((await tab.texts("#ruler span"))[0], "300 µs");
    await tab.press("ArrowRight");
    await is(tab.text("#range"), "500 µs in view from 350 µs");
    const [left, right] = [await spot("Heaps", 0.1), await spot("Heaps", 0.95)];
    await tab.holding("Shift", () => tab.drag(left, right));
    await is(tab.text("#range"), "500 µs in view from 0 µs");
    await tab.click("#overview");
    assert.match(await tab.text("#range"), /500 µs in view from 2[45]. µs/);
    await tab.press("0");
    await is(tab.text("#range"), "1 ms in view from 0.00 ms");

    await tab.drag(await spot("Heaps", 0.69), await spot("Heaps", 0.61));
    await is(painted("<0.2.1>", 0.01, 0.99), ["collecting", "collecting"]);
    await has(tab.texts(".lane small"), "100%");
    await tab.click("#zoom-reset");

    // The wheel keeps the moment under the pointer where it is.
    await tab.point(await spot("Heaps", 0.4));
    await tab.holding("Control", async () => {
      for (let i = 0; i < 3; i++) await tab.page.mouse.wheel({ deltaY: -120 });
    });
    await tab.page.waitForFunction(() =>
      document.querySelector("#range").textContent.includes("125 µs in"),
    );
    await is(painted("<0.2.1>", 0.37, 0.43), ["runnable", "running"]);
    await tab.press("+", 12);
    await has(tab.text("#range"), "100 ns in view");

    await tab.click("#totals th", "Sent");
    const earlier = await tab.text("#range");
    for (const key of ["ArrowRight", "0"]) await tab.press(key);
    await is(tab.text("#range"), earlier);
  });

  it("keeps labels as text, and has flows, pauses and tables", async () => {
    await dialogue();
    await is(tab.page.title(), "<b>scene</b> · Rookery report");
    await has(lanes(), `${CLIENT} <0.1.1>`);
    await has(lanes(), `${SERVER} <0.2.1>`);
    for (const part of ["#findings", "#flows", "#ends", "#totals", "#meters"])
      await has(tab.text(part), CLIENT);
    await is(tab.text("#flows li"), `${CLIENT} → ${SERVER} 3 ${SERVER} → ${CLIENT} 1`);
    await tab.click("#flows button", "Bytes");
    await is(tab.texts("#flows li .muted"), ["1,000 B", "300 B"]);
    await is(tab.text("#arrow-status"), "4 messages in view");
    await has(tab.text("#pauses"), "0 minor, 1 major longest 100 µs");
    await is(tab.texts("#totals td:first-child"), [SERVER, CLIENT]);
    await tab.click("#totals th", "Sent");
    await is(tab.texts("#totals td:first-child"), [CLIENT, SERVER]);
    await is(
      tab.page.evaluate(() => [document.images.length, "hacked" in window]),
      [0, false],
    );
  });

  it("marks crashes and restarts, and counts them as its finding does", async () => {
    await trouble();
    const story = "cache <0.2.1> crashed: badarg at 200.0 ms; <0.2.2> replaced it 50 ms later";
    await has(tip("Crashes and restarts", 0.2), story);
    await has(tip("<0.2.1>", 0.2), story);
    await has(tip("<0.2.2>", 0.25), "cache <0.2.2> started in place of <0.2.1>");
    await is([await hasCross("<0.2.1>", 0.2), await hasCross("<0.2.1>", 0.1)], [true, false]);
    await is(tab.texts("#ends tbody tr"), [
      "0.2000 s cache <0.2.1> ×crashed: badarg <0.2.2> 50 ms",
      "0.2000 s index <0.3.1> ■ended: shutdown <0.3.2> 50 ms",
    ]);
    await has(tab.text("#findings"), "1 process ended abnormally");
    await tab.click("#totals button", "Processes");
    await is(tab.texts("#totals td:has(.sign)"), ["×badarg"]);
    await has(tab.text("#totals"), "<0.2.1> cache 0.2000 s ×badarg <0.2.2>");
    await has(tab.text("#totals"), "<0.3.2> index 0.9900 s at shutdown");
    await tab.click("#ends td button", "0.2000 s");
    await is(tab.text("#range"), "50 ms in view from 175.0 ms");
  });

  it("accounts for the time after a hand-off, and gives true peaks", async () => {
    await trouble();
    await is(painted("other threads", 0.39, 0.6, 0.81), ["", "running", ""]);
    await has(tip("scheduler 0", 0.6), "free: cruncher <0.4.1> runs on another thread");
    await has(tip("scheduler 0", 0.85), "asleep");
    await has(tab.texts(".lane"), "All processes 50%");
    await has(tab.texts(".lane"), "scheduler 0 10%");
    await has(tab.texts(".lane"), "other threads 40%");
    await has(tab.texts(".lane"), "Runnable processes peak 4");
    await tab.click("#totals button", "PEs");
    await has(tab.text("#totals tbody"), "PE 0 6 1 10% 400 ms 1 500 ms");
  });

  it("goes to a finding's moment, advises commands that run, and reloads in place", async () => {
    await trouble();
    await tab.click(".finding:nth-child(2) button", "Show in the timeline");
    await is(tab.text("#range"), "750 ms in view from 175 ms");
    const commands = await tab.texts("#findings code, #notes code");
    assert.ok(commands.length >= 3);
    for (const command of commands) run("sh", ["-c", command]);

    await tab.click("#totals button", "Processes");
    await tab.page.waitForFunction(() => location.hash.includes("Processes"));
    await tab.reload();
    await is(tab.text("#range"), "750 ms in view from 175 ms");
    await is(tab.texts(".lane[aria-pressed=true] .name"), ["cruncher <0.4.1>"]);
    await is(tab.texts("#totals [aria-pressed=true]"), ["Processes"]);
  });

  it("can be read with keys alone", async () => {
    await trouble();
    await tab.page.focus("#scroller");
    await tab.press("ArrowDown", 3);
    await has(tab.text("#tip"), "All processes 1 running");
    await tab.press("ArrowUp", 2);
    await tab.holding("Shift", () => tab.press("ArrowLeft", 12));
    await has(tab.text("#tip"), "crashed: badarg");
    await tab.press("Escape");
    await is(tab.text("#tip"), "");
    await dialogue();
    await tab.page.focus("#flows button:last-child");
    const isOnRibbon = () => tab.page.evaluate(() => document.activeElement.matches("#flows path"));
    for (let i = 0; i < 6 && !(await isOnRibbon()); i++) await tab.press("Tab");
    await has(tab.text("#tip"), "message");
  });

  it("fits a phone, and obeys fingers", async (test) => {
    test.after(() => tab.resize());
    await tab.resize({ ...PHONE, hasTouch: BROWSER === "chrome" });
    await dialogue();
    assert.ok((await tab.page.evaluate(() => document.documentElement.scrollWidth)) <= 375);
    assert.ok((await tab.texts("#ruler span")).filter(Boolean).length >= 3);
    const [pid, names] = [await tab.box(".lane .pid", "<0.2.1>"), await tab.box("#names")];
    assert.ok(pid.width > 30 && pid.right <= names.right);

    await tab.tap(await spot("<0.2.1>", 0.65));
    await has(tab.text("#tip"), "collecting for 100 µs");
    const at = (share) => spot("Heaps", share);
    await tab.swipe([await at(0.4), await at(0.1)], [await at(0.6), await at(0.9)]);
    assert.match(await tab.text("#range"), /^2[45]\d µs in view from 3[678]\d µs/);
    await tab.swipe([await at(0.9), await at(0.1)]);
    assert.match(await tab.text("#range"), /^2[45]\d µs in view from 5[678]\d µs/);
  });

  it("shows PEs together", async () => {
    await report([forge("pe", "one.rklog", 1), forge("pe", "zero.rklog", 0)]);
    await is(lanes(), [
      "PE 0",
      "scheduler 0",
      "near <0.1.1>",
      "PE 1",
      "scheduler 0",
      "far <1.1.1>",
    ]);
    await is(painted("far", 0.45, 0.55), ["running", ""]);
    await has(tab.text("#flows li"), "PE 0: near → PE 1: far 1");
    await tab.click("#flows button", "PEs");
    await is(tab.text("#flows li"), "PE 0 → PE 1 1 PE 0 → PE 2 1");
    await tab.drag(await spot("far", 0.25), await spot("far", 0.35));
    await is(tab.text("#arrow-status"), "1 message in view");
    await tab.click("#totals button", "PEs");
    await has(
      tab.texts("#totals tbody tr"),
      "PE 1 1 1 100% 0 ns 500 µs 0 ns 0 ns 0 ns 0 ns 0 B 0 B 0 1 0",
    );
  });

  it("shows a real run on three PEs", async () => {
    const env = { ROOKERY_PES: "3", ROOKERY_TELEMETRY: "all" };
    run(`${BUILD_DIR}/tests/tools/programs/spread`, [], { env, timeout: 60000 });
    await report([0, 1, 2].map((number) => `rookery.pe${number}.rklog`));
    await has(tab.text("#run"), "3 PEs");
    await is(tab.text("#arrow-status"), "42 messages in view"); // each spawn has an answer too
    for (const flow of ["PE 0: caller → PE 2: echo 10", "PE 1: echo → PE 0: caller 1"])
      await has(tab.text("#flows li"), flow);
    await tab.click("#flows button", "PEs");
    await has(tab.text("#flows li"), "PE 0 → PE 1");
  });

  it("shows a simulated run by host, with its faults", async () => {
    await report([forge("hosts", "hosts.rklog")]);
    await is((await lanes()).slice(-4), ["north", "member <0.1.1>", "south", "member <0.2.1>"]);
    await has(tip("south", 0.5), "south: crash at 400.0 µs, for 300 µs");
    await is(tab.texts("#faults tbody tr"), [
      "0.1000 ms north → south ◆block 900 µs",
      "0.4000 ms south ◆crash 300 µs",
    ]);
    await tab.click("#flows button", "Hosts");
    await is(tab.text("#flows li"), "north → south 1");
    await tab.click("#totals button", "Hosts");
    await is(tab.texts("#totals td:first-child"), ["north", "south"]);
  });

  it("merges a long log, says where, and offers the detail", async () => {
    await report(["--detail", "4K", forge("ring", "it's a ring.rklog", 2000, 50000)]);
    assert.match(await tab.text("#notes"), /were merged.*100 of 2,000 processes.*One message in/);
    await has(lanes(), "member × 2,000");
    await has(tab.texts(".lane"), "Runnable processes peak 1");
    await has(tip("Processes alive", 0.5), "All processes: 2,000");
    await is(tab.text("#flows li"), "member → member 50,000");
    await has(tip("scheduler 0", 0.5), "running 75% of the time");
    await tab.page.focus("#scroller");
    await tab.press("+", 12);
    await has(tab.texts(".lane"), "Runnable processes at most 1");
    assert.match(await tip("Runnable processes", 0.3), /All processes: 0 to 1 .*merged over/);
    run("sh", ["-c", await tab.text("#merged code")]);
    await tab.load(`${SCRATCH}/detail.html`);
    await has(tab.text("#notes"), "Nothing was merged");
    await is(tab.text("#merged"), "");
    await has(
      [await tip("scheduler 0", 0.5), await tip("scheduler 0", 0.53)].join(),
      "running for 75 ns: member",
    );
  });

  it("unfolds groups", async () => {
    await report([forge("ring", "ring.rklog", 50, 100)]);
    const folded = (await lanes()).length;
    await tab.click(".lane", "46 more");
    await is((await lanes()).length, folded + 46);
    await tab.click(".lane", "fewer");
    await tab.click("#totals button", "Processes");
    await tab.click("#totals td button", "<0.37.1>");
    await is(tab.texts(".lane[aria-pressed=true] .name"), ["<0.37.1>"]);
    await tab.click("#arrows");
    await is(painted("<0.37.1>", 0.3635), ["running"]);
  });

  it("gives rows to the busiest, or from a pipe to the first", async () => {
    const log = forge("crowd", "crowd.rklog");
    await report(["--processes", 3, log]);
    await has(lanes(), "job-300 <0.300.1>");
    await has(lanes(), "(other labels) × 260");
    await has(tab.text("#notes"), "the busiest 200 of 300 labels");
    await report(["--processes", 3, "-"], readFileSync(`${SCRATCH}/${log}`));
    await has((await lanes()).join(), "<0.1.1>");
    await has(tab.text("#notes"), "the first to appear");
  });

  it("explains what is missing", async () => {
    await dialogue("--kind", "process");
    assert.match(await tab.text(".empty"), /kind schedule.*kind signal.*kind gc/);
    await is(tab.text("#figures"), "Duration 1 ms Processes 2");
    await dialogue("--from", "5s");
    await has(tab.text("#run"), "0 events");
    await report([forge("empty", "empty.rklog")]);
    await tab.click("#zoom-in");
    await has(tab.text("#run"), "0 events");
  });
});
