// Loads traces into the engine of Chrome's performance panel, which must bind every arrow.
//
//     trace_engine.cjs TRACE...
"use strict";
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");

const ENDS = { send: "receive", put: "take" };

async function check(path) {
  const { analyzeEvents } = await import(
    require.resolve("@paulirish/trace_engine/analyze-trace.mjs")
  );
  const { traceEvents } = JSON.parse(readFileSync(path, "utf8"));
  const arrows = traceEvents.filter((event) => event.ph === "s").length;
  const { data } = (await analyzeEvents(traceEvents)).parsedTrace;
  assert.ok(arrows > 0, `${path} has no arrow`);
  assert.equal(data.Flows.flows.length, arrows, `arrows bound in ${path}`);
  for (const [start, end] of data.Flows.flows) {
    assert.equal(end.name, ENDS[start.name]);
    assert.equal(end.args.id ?? end.args.port, start.args.id ?? start.args.port);
  }
  const threads = [...data.Renderer.processes.values()].flatMap(({ threads: all }) => [
    ...all.values(),
  ]);
  assert.ok(threads.some(({ name, entries }) => /^scheduler \d/.test(name) && entries.length > 0));
}

(async () => {
  for (const path of process.argv.slice(2)) await check(path);
})();
