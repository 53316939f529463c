// lanes.js: which lanes the timeline has, from top to bottom.
/* exported layOutLanes */
"use strict";

/**
 * @typedef {{name: string, track: Track, colour: string, filled: boolean}} Series
 * @typedef {{series: Series[], channels: number[], show: (value: number) => string}} Chart
 */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} look Classes in page.css.
 * @property {number} height
 * @property {number} top
 * @property {string} [colour] Of a swatch beside the name.
 * @property {Row} [row] Whose states it shows.
 * @property {number} [capacity] How many processes in one state fill its height.
 * @property {Track} [spans]
 * @property {Chart} [chart]
 * @property {Row} [folds] The group that it opens and closes.
 */

/** Few lanes grow to fill this. */
const ROOMY_HEIGHT = 480;
const CHART_HEIGHT = 42;
const LINES_PER_CHART = 4;
/** Up to here the lanes themselves show how many are alive. */
const MANY_PROCESSES = 100;
const PROCESSES_WHEN_FOLDED = 4;

/** @param {string} name @param {string} look @param {number} height @param {Partial<Lane>} rest @returns {Lane} */
function makeLane(name, look, height, rest = {}) {
  return { name, look, height, top: 0, ...rest };
}

/**
 * Each node's total as an area, and as lines the labels with the highest peaks and the chosen row.
 * @param {RunReport} report @param {"heap" | "queue" | "states"} key @param {number[]} channels
 * @param {Row | undefined} chosen @returns {Series[]}
 */
function seriesOf(report, key, channels, chosen) {
  /** @param {Row} row @param {string} colour */
  const series = (row, colour) => ({
    name: report.fullNameOf(row),
    track: row[key],
    colour,
    filled: row.kind === "node",
  });
  const highest = report
    .rowsOf("group")
    .map((row) => ({ row, peak: row[key].peak(channels, report.whole) }))
    .sort((a, b) => b.peak - a.peak)
    .filter(({ peak }, i, all) => i < LINES_PER_CHART && peak > all[0].peak / 50);
  return [
    ...report.nodes.map((node) => series(node, "total")),
    ...highest.reverse().map(({ row }) => series(row, report.colourOf(row.label))),
    ...(chosen && chosen.kind !== "scheduler" ? [{ ...series(chosen, "ink"), filled: false }] : []),
  ];
}

/** @param {RunReport} report @param {Row | undefined} chosen */
function chartLanes(report, chosen) {
  /** @type {[string, "heap" | "queue" | "states", number[], Chart["show"]][]} */
  const plans = [
    ["Heaps", "heap", [0], showBytes],
    ["Messages in mailboxes", "queue", [0], showCount],
    ["Runnable processes", "states", [STATES.indexOf("runnable")], showCount],
  ];
  if (report.data.kinds.schedule && report.data.alivePeak > MANY_PROCESSES)
    plans.push(["Processes alive", "states", ALL_STATES, showCount]);
  const lanes = plans
    .filter(([, key, channels]) =>
      report.nodes.some((node) => node[key].peak(channels, report.whole) > 0),
    )
    .map(([name, key, channels, show]) => {
      const series = seriesOf(report, key, channels, chosen);
      return makeLane(name, "chart", CHART_HEIGHT, { chart: { series, channels, show } });
    });
  for (const row of report.rowsOf("counter")) {
    const name = report.fullNameOf(row);
    const series = [{ name, track: row.value, colour: "accent", filled: true }];
    lanes.push(
      makeLane(name, "chart", CHART_HEIGHT, { chart: { series, channels: [0], show: showCount } }),
    );
  }
  return lanes;
}

/** @param {Row} row @param {string} name @param {string} look @param {string} [colour] */
function processLanes(row, name, look, colour) {
  const lanes = [makeLane(name, look, colour ? 20 : 16, { row, colour })];
  if (row.spans.length > 0) lanes.push(makeLane("its spans", "inner", 16, { spans: row.spans }));
  return lanes;
}

/** @param {RunReport} report @param {Row} group @param {boolean} open */
function groupLanes(report, group, open) {
  const members = group.children;
  const colour = report.colourOf(group.label);
  const count = report.data.labels.find((item) => item.label === group.label)?.processes;
  // A label that processes bore only until they chose their own is not worth a lane.
  if (members.length === 0 && !count && group.load <= group.node.load / 100) return [];
  const allHaveRows =
    count === report.rowsOf("process").filter((row) => row.label === group.label).length;
  if (members.length === 1 && allHaveRows)
    return processLanes(members[0], report.nameOf(members[0]), "", colour);

  const most = Math.ceil(group.states.peak(ALL_STATES, report.whole));
  const capacity = clamp(most, 1, report.schedulerCount(group.node));
  const size = allHaveRows ? members.length : report.manyNodes ? 0 : count;
  const name = report.nameOf(group) + (size && size > 1 ? ` × ${showCount(size)}` : "");
  const lanes = [makeLane(name, "", 24, { row: group, capacity, colour })];
  const foldable = members.length > PROCESSES_WHEN_FOLDED + 1;
  for (const row of open || !foldable ? members : members.slice(0, PROCESSES_WHEN_FOLDED))
    lanes.push(
      ...processLanes(row, row.label === group.label ? row.pid : report.nameOf(row), "inner"),
    );
  const more = open ? "fewer" : `${members.length - PROCESSES_WHEN_FOLDED} more`;
  if (foldable) lanes.push(makeLane(more, "inner more", 16, { folds: group }));
  return lanes;
}

/** @param {RunReport} report @param {Set<Row>} openGroups @param {Row | undefined} chosen */
function layOutLanes(report, openGroups, chosen) {
  const lanes = chartLanes(report, chosen);
  const gap = () => makeLane("", "", 7);
  for (const node of report.nodes) {
    const capacity = report.schedulerCount(node);
    lanes.push(gap(), makeLane(report.nameOf(node), "strong", 30, { row: node, capacity }));
    for (const row of report.data.kinds.schedule ? report.schedulersOf(node) : [])
      lanes.push(makeLane(report.nameOf(row), "inner", 20, { row }));
    lanes.push(gap());
    for (const group of node.childrenOf("group"))
      lanes.push(...groupLanes(report, group, openGroups.has(group)));
  }
  lanes.push(gap());
  const stretch = clamp(ROOMY_HEIGHT / lanes.reduce((sum, lane) => sum + lane.height, 0), 1, 1.5);
  let top = 0;
  for (const lane of lanes) {
    lane.top = top;
    top += lane.height = Math.floor(lane.height * stretch);
  }
  return lanes;
}
