// tables.js: sortable tables of labels, processes and meters.
/* exported showTotals, showMeters */
"use strict";

/**
 * @template T
 * @typedef {{title: string, key: (item: T) => number | string, cell: (item: T) => Child[]}} Column
 */

const collating = new Intl.Collator("en", { numeric: true });

/** Text sorts upwards at first, and numbers downwards. @template T @param {Column<T>[]} columns @param {T[]} items */
function sortableTable(columns, items) {
  /** @param {Column<T>} column */
  const look = (column) => (typeof column.key(items[0]) === "string" ? "text" : "");
  const rows = items.map((item) => ({
    item,
    element: html(
      "tr",
      "",
      ...columns.map((column) => html("td", look(column), ...column.cell(item))),
    ),
  }));
  const body = html("tbody", "", ...rows.map((row) => row.element));
  /** @param {Column<T>} column @param {number} index */
  const sort = (column, index) => {
    const before = heads[index].ariaSort;
    const upwards = before ? before === "descending" : look(column) === "text";
    for (const head of heads) head.ariaSort = null;
    heads[index].ariaSort = upwards ? "ascending" : "descending";
    rows.sort((a, b) => {
      const [x, y] = [column.key(a.item), column.key(b.item)];
      const order = typeof x === "string" ? collating.compare(x, String(y)) : x - Number(y);
      return upwards ? order : -order;
    });
    body.append(...rows.map((row) => row.element));
  };
  /** @type {HTMLElement[]} */
  const heads = columns.map((column, i) =>
    html(
      "th",
      look(column),
      button("", () => sort(column, i), column.title),
    ),
  );
  return html("div", "table", html("table", "", html("thead", "", html("tr", "", ...heads)), body));
}

/**
 * @template T
 * @param {string} title @param {(item: T) => number} key @param {(value: number, item: T) => string} show
 * @returns {Column<T>}
 */
function numberColumn(title, key, show) {
  return { title, key, cell: (item) => [show(key(item), item)] };
}

/** The columns whose kinds were on, so that nothing unknown reads as zero.
 * @param {RunReport} report @returns {Column<{totals?: Totals, label: string}>[]} */
function totalsColumns(report) {
  /** @type {[string, string, keyof Totals, (value: number) => string][]} */
  const plans = [
    ["schedule", "Running", "running", showDuration],
    ["schedule", "Runnable", "runnable", showDuration],
    ["schedule", "Blocked", "blocked", showDuration],
    ["gc", "Collecting", "collecting", showDuration],
    ["gc", "Longest pause", "longestPause", showDuration],
    ["gc", "Allocated", "allocated", showBytes],
    ["gc", "Largest heap", "heapPeak", showBytes],
    ["signal", "Sent", "sent", showCount],
    ["signal", "Received", "received", showCount],
    ["signal", "Longest queue", "queuePeak", showCount],
  ];
  return plans
    .filter(([kind]) => report.data.kinds[kind])
    .map(([, title, field, show]) =>
      numberColumn(title, (item) => item.totals?.[field] ?? 0, show),
    );
}

/** @param {RunReport} report @param {Timeline} timeline */
function showTotals(report, timeline) {
  const card = find("#totals");
  card.hidden = report.data.labels.length === 0;
  if (card.hidden) return;
  /** @type {Column<{label: string}>} */
  const label = {
    title: "Label",
    key: (item) => item.label,
    cell: (item) => [swatch(report.colourOf(item.label)), item.label || "(no label)"],
  };
  /** @type {Column<Label>[]} */
  const ofLabels = [
    label,
    numberColumn("Processes", (item) => item.processes, showCount),
    ...totalsColumns(report),
  ];
  /** @type {Column<Row>[]} */
  const ofProcesses = [
    {
      title: "Pid",
      key: (row) => row.pid,
      cell: (row) => [button("link", () => timeline.reveal(row), row.pid)],
    },
    label,
    ...totalsColumns(report),
    { title: "Exit", key: (row) => row.exit, cell: (row) => [row.exit] },
  ];
  const processes = report.rowsOf("process").sort((a, b) => b.load - a.load);
  const tables = new Map([["Labels", sortableTable(ofLabels, report.data.labels)]]);
  if (processes.length > 0) tables.set("Processes", sortableTable(ofProcesses, processes));
  /** @param {string} chosen */
  const pick = (chosen) => tables.forEach((table, name) => (table.hidden = name !== chosen));
  find("#totals .bar").append(choice([...tables.keys()], pick));
  card.append(...tables.values());
  pick("Labels");
}

/** A meter's name ends in its unit. @param {number} value @param {Meter} meter */
function showMeasured(value, meter) {
  if (meter.name.endsWith("_ns")) return showDuration(value);
  return meter.name.endsWith("_bytes") ? showBytes(value) : showCount(value);
}

/** @param {RunReport} report */
function showMeters(report) {
  const meters = report.data.meters.filter((meter) => meter.count > 0);
  /** @type {Column<Meter>[]} */
  const columns = [
    { title: "Name", key: (meter) => meter.name, cell: (meter) => [meter.name] },
    numberColumn("Count", (meter) => meter.count, showCount),
    numberColumn("Mean", (meter) => meter.sum / meter.count, showMeasured),
    numberColumn("Median", (meter) => meter.p50, showMeasured),
    numberColumn("99th percentile", (meter) => meter.p99, showMeasured),
    numberColumn("Maximum", (meter) => meter.max, showMeasured),
  ];
  if (report.nodes.length > 1)
    columns.splice(
      1,
      0,
      numberColumn("PE", (meter) => meter.node, showCount),
    );
  find("#meters").hidden = meters.length === 0;
  if (meters.length > 0) find("#meters").append(sortableTable(columns, meters));
}
