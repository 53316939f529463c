// lanes.js: which lanes the timeline has, from top to bottom.
/* exported layOutLanes, laneOf */
"use strict";

/**
 * @typedef {{name: string, track: Gauge, colour: string, filled: boolean}} Series
 * @typedef {{series: Series[], show: (value: number) => string}} Chart
 * @typedef {"heap" | "queue" | "runnable" | "alive"} GaugeName
 */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} [pid] Follows the name, and is never cut short.
 * @property {string} look Classes in page.css.
 * @property {number} height
 * @property {number} top
 * @property {string} [colour] Of a swatch beside the name.
 * @property {Row} [row] Whose states it shows.
 * @property {number} [capacity] How many processes in one state fill its height.
 * @property {Track} [spans]
 * @property {Chart} [chart]
 * @property {Mark[]} marks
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
  return { name, look, height, top: 0, marks: [], ...rest };
}

/**
 * Each node's total as an area, and as lines the labels with the highest peaks and the chosen row.
 * @param {RunReport} report @param {GaugeName} key @param {Row | undefined} chosen @returns {Series[]}
 */
function seriesOf(report, key, chosen) {
  /** @param {Row} row @param {string} colour */
  const series = (row, colour) => ({
    name: report.fullNameOf(row),
    track: row[key],
    colour,
    filled: row.kind === "node",
  });
  const highest = report
    .rowsOf("group")
    .map((row) => ({ row, peak: row[key].range(report.whole).high }))
    .sort((a, b) => b.peak - a.peak)
    .filter(({ peak }, i, all) => i < LINES_PER_CHART && peak > all[0].peak / 50);
  return [
    ...report.nodes.map((node) => series(node, "total")),
    ...highest.reverse().map(({ row }) => series(row, report.colourOf(row.label))),
    ...(chosen?.[key].length ? [{ ...series(chosen, "ink"), filled: false }] : []),
  ];
}

/** @param {RunReport} report @param {Row | undefined} chosen */
function chartLanes(report, chosen) {
  /** @type {[string, GaugeName, Chart["show"]][]} */
  const plans = [
    ["Heaps", "heap", showBytes],
    ["Messages in mailboxes", "queue", showCount],
    ["Runnable processes", "runnable", showCount],
  ];
  if (report.data.kinds.schedule && report.data.alivePeak > MANY_PROCESSES)
    plans.push(["Processes alive", "alive", showCount]);
  const lanes = plans
    .filter(([, key]) => report.nodes.some((node) => node[key].range(report.whole).high > 0))
    .map(([name, key, show]) =>
      makeLane(name, "chart", CHART_HEIGHT, {
        chart: { series: seriesOf(report, key, chosen), show },
      }),
    );
  for (const row of report.rowsOf("counter")) {
    const name = report.fullNameOf(row);
    const series = [{ name, track: row.value, colour: "accent", filled: true }];
    lanes.push(makeLane(name, "chart", CHART_HEIGHT, { chart: { series, show: showCount } }));
  }
  return lanes;
}

/** All marks again, where no scrolling or folding can hide them. @param {RunReport} report */
function markLanes(report) {
  const faults = report.marks.filter((mark) => mark.kind === "fault");
  const ends = report.marks.filter((mark) => mark.kind !== "fault");
  return [
    makeLane("Crashes and restarts", "marks", 22, { marks: ends }),
    makeLane("Simulated faults", "marks", 22, { marks: faults }),
  ].filter((lane) => lane.marks.length > 0);
}

/** @param {Row} row @param {string} name @param {string} look @param {string} [colour] */
function processLanes(row, name, look, colour) {
  const lanes = [makeLane(name, look, colour ? 20 : 16, { row, colour, pid: row.pid })];
  if (row.spans.length > 0) lanes.push(makeLane("its spans", "inner", 16, { spans: row.spans }));
  return lanes;
}

/** @param {RunReport} report @param {Row} group @param {boolean} open */
function groupLanes(report, group, open) {
  const members = group.children;
  const colour = report.colourOf(group.label);
  const count = group.processes;
  // A label that processes bore only until they chose their own is not worth a lane.
  if (members.length === 0 && !count && group.load <= group.node.load / 100) return [];
  if (members.length === 1 && count === 1)
    return processLanes(members[0], members[0].label, "", colour);

  const capacity = clamp(
    group.alive.range(report.whole).high,
    1,
    report.schedulerCount(group.node),
  );
  const name = report.nameOf(group) + (count > 1 ? ` × ${showCount(count)}` : "");
  const lanes = [makeLane(name, "", 24, { row: group, capacity, colour })];
  const foldable = members.length > PROCESSES_WHEN_FOLDED + 1;
  for (const row of open || !foldable ? members : members.slice(0, PROCESSES_WHEN_FOLDED))
    lanes.push(...processLanes(row, row.label === group.label ? "" : row.label, "inner"));
  const more = open ? "fewer" : `${members.length - PROCESSES_WHEN_FOLDED} more`;
  if (foldable) lanes.push(makeLane(more, "inner more", 16, { folds: group }));
  return lanes;
}

/** @param {RunReport} report @param {Row} node @param {Set<Row>} openGroups */
function nodeLanes(report, node, openGroups) {
  const capacity = report.schedulerCount(node);
  const gap = () => makeLane("", "", 7);
  /** @param {Row} row */
  const heading = (row) => [gap(), makeLane(report.nameOf(row), "strong", 30, { row, capacity })];
  /** @param {Row} row */
  const groups = (row) =>
    row.childrenOf("group").flatMap((group) => groupLanes(report, group, openGroups.has(group)));
  const threads = report.data.kinds.schedule
    ? [...report.schedulersOf(node), ...(report.usesOtherThreads ? node.childrenOf("threads") : [])]
    : [];
  return [
    ...heading(node),
    ...threads.map((row) =>
      makeLane(report.nameOf(row), "inner", 20, {
        row,
        capacity: row.kind === "threads" ? 1 : undefined,
      }),
    ),
    gap(),
    ...groups(node),
    ...report.hosts
      .filter((host) => host.parent === node)
      .flatMap((host) => [...heading(host), ...groups(host)]),
  ];
}

/**
 * The lane of `row`, or of the nearest row that includes it.
 * @param {Map<Row | undefined, Lane>} lanes @param {Row | undefined} row @returns {Lane | undefined}
 */
function laneOf(lanes, row) {
  if (!row) return undefined;
  const sole = row.kind === "group" ? row.children[0] : undefined;
  return lanes.get(row) ?? (sole && lanes.get(sole)) ?? laneOf(lanes, row.parent);
}

/** @param {RunReport} report @param {Set<Row>} openGroups @param {Row | undefined} chosen */
function layOutLanes(report, openGroups, chosen) {
  const lanes = [
    ...markLanes(report),
    ...chartLanes(report, chosen),
    ...report.nodes.flatMap((node) => nodeLanes(report, node, openGroups)),
    makeLane("", "", 7),
  ];
  const stretch = clamp(ROOMY_HEIGHT / lanes.reduce((sum, lane) => sum + lane.height, 0), 1, 1.5);
  let top = 0;
  for (const lane of lanes) {
    lane.top = top;
    top += lane.height = Math.floor(lane.height * stretch);
  }
  const byRow = new Map(lanes.map((lane) => [lane.row, lane]));
  for (const mark of report.marks) laneOf(byRow, mark.row)?.marks.push(mark);
  return { lanes, byRow };
}
