// Uses a flame graph of profiled.c as a reader would.
//
//     flame_graph.cjs CHROMIUM IMAGE
"use strict";
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Tab } = require("./tab.cjs");

const [PROGRAM, IMAGE] = process.argv.slice(2);

test("zooming and searching", async (context) => {
  const tab = await Tab.open("chrome", PROGRAM);
  context.after(() => tab.browser.close());
  await tab.load(IMAGE);
  const widthOf = (name) =>
    tab.page.evaluate(
      (wanted) =>
        Math.round(
          [...document.querySelectorAll(".frame text")]
            .find((text) => text.textContent === wanted)
            .previousElementSibling.getBoundingClientRect().width,
        ),
      name,
    );
  const whole = await widthOf("all");
  const narrow = await widthOf("named");
  assert.ok(narrow > 0 && narrow < whole);

  await tab.click("#search"); // which gives the window the focus
  await tab.page.evaluate(() =>
    [...document.querySelectorAll(".frame")].find((e) => e.textContent.endsWith("named")).focus(),
  );
  assert.match(await tab.text("#detail"), /%\) named$/);
  await tab.press("Enter");
  assert.equal(await widthOf("named"), whole);
  assert.ok(!(await tab.text(".frame text")).includes("a;b"));
  await tab.click("#reset");
  assert.equal(await widthOf("named"), narrow);

  await tab.click("#search");
  await tab.page.keyboard.type("NAMED");
  const share = parseFloat(await tab.text("#matched"));
  assert.ok(Math.abs(share - (100 * narrow) / whole) < 0.5, `${share}`);
  await tab.click(".found rect");
  assert.equal(await widthOf("named"), whole);
  await tab.press("Escape");
  assert.ok((await tab.text(".frame text")).includes("a;b <i>&\\x1b[2J"));
  assert.deepEqual([tab.faults, tab.requests], [[], []]);
});
