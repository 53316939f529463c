// tables.js: sortable tables of labels, processes, PEs, marks and meters.
/* exported showTotals, showMarks, showMeters */
"use strict";

/**
 * @template T
 * @typedef {{title: string, key: (item: T) => number | string, cell: (item: T) => Child[]}} Column
 */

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
 * @param {RunReport} report @returns {Column<{totals?: Totals}>[]} */
function totalsColumns(report, withCrashes = true) {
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
  if (withCrashes && report.data.totals.failures > 0)
    plans.unshift(["process", "Crashes", "failures", showCount]);
  return plans
    .filter(([kind]) => report.data.kinds[kind])
    .map(([, title, field, show]) =>
      numberColumn(title, (item) => item.totals?.[field] ?? 0, show),
    );
}

/** @template T @param {string} title @param {(item: T) => string} key @returns {Column<T>} */
function textColumn(title, key) {
  return { title, key, cell: (item) => [key(item)] };
}

/** @returns {Column<{processes: number}>} */
function processesColumn() {
  return numberColumn("Processes", (item) => item.processes, showCount);
}

/** @returns {Column<Row>} */
function hostColumn() {
  return textColumn("Host", (row) => row.home.label);
}

/** Nothing, for a negative one. @param {number} ns */
function showKnownDuration(ns) {
  return ns < 0 ? "" : showDuration(ns);
}

/** @param {Timeline} timeline @param {Row} row @param {Period} period @param {string} [text] */
function momentButton(timeline, row, period, text) {
  const time = showInstant(period.from, timeline.report.whole.to, timeline.report.duration / 1e4);
  return button("link", () => timeline.reveal(row, period), text ?? time);
}

/** @template T @param {Timeline} timeline @param {(item: T) => Mark | undefined} start @returns {Column<T>} */
function replacementColumn(timeline, start) {
  return {
    title: "Replaced by",
    key: (item) => start(item)?.pid ?? "",
    cell: (item) =>
      [start(item) ?? []].flat().map((mark) => momentButton(timeline, mark.row, mark, mark.pid)),
  };
}

/** When and why a process ended, and what replaced it. @param {RunReport} report @param {Timeline} timeline @returns {Column<Row>[]} */
function exitColumns(report, timeline) {
  const starts = new Map(report.marks.flatMap(({ pid, next }) => (next ? [[pid, next]] : [])));
  /** @type {Column<Row>[]} */
  const columns = [
    {
      title: "Ended",
      key: (row) => row.ended,
      cell: (row) =>
        row.ended < 0 ? [] : [momentButton(timeline, row, { from: row.ended, to: row.ended })],
    },
    {
      title: "Exit",
      key: (row) => (row.atShutdown ? "shutdown" : row.exit),
      cell: (row) =>
        row.totals?.failures
          ? [markSign("crash"), row.exit]
          : [html("span", "muted", row.atShutdown ? "at shutdown" : row.exit)],
    },
  ];
  if (starts.size > 0) columns.push(replacementColumn(timeline, (row) => starts.get(row.pid)));
  return columns;
}

/** @param {RunReport} report @returns {Column<Pe>[]} */
function peColumns(report) {
  /** @param {Pe} pe */
  const onSchedulers = ({ totals, offSchedulers }) =>
    totals.running + totals.collecting - offSchedulers;
  /** @param {number} share */
  const show = (share) => showShare(share, 1);
  /** @type {Column<Pe>[]} */
  const ofLoad = [
    numberColumn(
      "Schedulers busy",
      (pe) => onSchedulers(pe) / (pe.duration * pe.schedulers || Infinity),
      show,
    ),
    numberColumn("On other threads", (pe) => pe.offSchedulers, showDuration),
  ];
  return [
    textColumn("PE", (pe) => `PE ${pe.pe}`),
    processesColumn(),
    numberColumn("Schedulers", (pe) => pe.schedulers, showCount),
    ...(report.data.kinds.schedule ? ofLoad : []),
    ...totalsColumns(report),
  ];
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
  const ofLabels = [label, processesColumn(), ...totalsColumns(report)];
  const { data, hosts } = report;
  const processes = report.rowsOf("process").sort((a, b) => b.load - a.load);
  /** @type {Column<Row>[]} */
  const ofProcesses = [
    {
      title: "Pid",
      key: (row) => row.pid,
      cell: (row) => [button("link", () => timeline.reveal(row), row.pid)],
    },
    label,
    ...(hosts.length > 0 ? [hostColumn()] : []),
    ...exitColumns(report, timeline),
    ...totalsColumns(report, false),
  ];
  const tables = new Map([["Labels", sortableTable(ofLabels, data.labels)]]);
  if (processes.length > 0) tables.set("Processes", sortableTable(ofProcesses, processes));
  if (hosts.length > 0)
    tables.set(
      "Hosts",
      sortableTable([hostColumn(), processesColumn(), ...totalsColumns(report)], hosts),
    );
  if (data.pes.length > 1 || report.usesOtherThreads)
    tables.set("PEs", sortableTable(peColumns(report), data.pes));
  /** @param {string} chosen */
  const pick = (chosen) => tables.forEach((table, name) => (table.hidden = name !== chosen));
  find("#totals .bar").append(choice("totals", [...tables.keys()], pick));
  card.append(...tables.values());
}

/** @param {RunReport} report @param {Timeline} timeline */
function showMarks(report, timeline) {
  const { data, marks } = report;
  /** @type {Column<Mark>} */
  const when = {
    title: "When",
    key: (mark) => mark.from,
    cell: (mark) => [momentButton(timeline, mark.row, mark)],
  };
  /** @type {Column<Mark>} */
  const what = {
    title: "What",
    key: (mark) => mark.what,
    cell: (mark) => [markSign(mark.kind), mark.what],
  };
  /** @type {Column<Mark>[]} */
  const ofEnds = [
    when,
    textColumn(
      "Who",
      (mark) => (mark.row.home.kind === "host" ? `${mark.row.home.label}: ` : "") + mark.subject,
    ),
    what,
    replacementColumn(timeline, (mark) => mark.next),
    numberColumn("After", ({ next, from }) => (next ? next.from - from : -1), showKnownDuration),
  ];
  /** @type {Column<Mark>[]} */
  const ofFaults = [
    when,
    textColumn("Where", (mark) => mark.subject),
    what,
    numberColumn("For", ({ from, to }) => to - from || -1, showKnownDuration),
  ];
  const ends = marks.filter(({ kind }) => kind === "crash" || kind === "stop");
  const faults = marks.filter(({ kind }) => kind === "fault");
  find("#ends").hidden = ends.length === 0;
  find("#faults").hidden = faults.length === 0;
  if (ends.length > 0) find("#ends").append(sortableTable(ofEnds, ends));
  if (faults.length > 0) find("#faults").append(sortableTable(ofFaults, faults));
  const counts = [
    plural(data.totals.failures, "process", "processes") + " ended abnormally",
    plural(data.restarts, "restart"),
    data.deathCount > 0 && `${plural(data.deathCount, "PE")} died`,
  ];
  find("#ends .bar").append(html("span", "muted", counts.filter(Boolean).join(" · ")));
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
    textColumn("Name", (meter) => meter.name),
    numberColumn("Count", (meter) => meter.count, showCount),
    numberColumn("Mean", (meter) => meter.sum / meter.count, showMeasured),
    numberColumn("Median", (meter) => meter.p50, showMeasured),
    numberColumn("99th percentile", (meter) => meter.p99, showMeasured),
    numberColumn("Maximum", (meter) => meter.max, showMeasured),
  ];
  if (report.data.peCount > 1)
    columns.splice(
      1,
      0,
      numberColumn("PE", (meter) => meter.pe, String),
    );
  find("#meters").hidden = meters.length === 0;
  if (meters.length > 0) find("#meters").append(sortableTable(columns, meters));
}
