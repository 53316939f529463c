// summary.js: the parts that do not move: the head, the findings, the pauses and the notes.
/* exported showHead, showFindings, showPauses, showNotes */
"use strict";

const FINDINGS_AT_FIRST = 3;

/** Sets the commands in `text`, which are in back quotes, as code. @param {string} text */
function withCommands(text) {
  return text.split(/`(rookery [^`]*)`/).map((part, i) => (i % 2 ? html("code", "", part) : part));
}

/** @param {RunReport} report */
function showHead(report) {
  const { data, hosts } = report;
  const { totals, kinds, pes } = data;
  const program = [...new Set(pes.map((pe) => pe.program))].slice(0, 3).join(", ");
  const schedulers = pes.reduce((sum, pe) => sum + pe.schedulers, 0);
  const began = new Date(pes[0].wallClock / 1e6);
  document.title = `${program} · Rookery report`;
  find("#program").textContent = program;
  find("#run").textContent = [
    data.peCount > 1 && plural(data.peCount, "PE"),
    hosts.length > 0 && plural(hosts.length, "simulated host"),
    schedulers > 0 && pes.length === data.peCount && plural(schedulers, "scheduler"),
    plural(data.events, "event"),
    pes[0].wallClock > 0 &&
      began.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
  ]
    .filter(Boolean)
    .join(" · ");

  const busy = totals.running + totals.collecting;
  /** @type {[boolean, string, string][]} */
  const figures = [
    [true, "Duration", showDuration(report.duration)],
    [kinds.schedule, "Schedulers busy", showShare(data.onSchedulers, data.capacity)],
    [report.usesOtherThreads, "On other threads", showDuration(data.offSchedulers)],
    [true, "Processes", showCount(data.processes)],
    [kinds.signal, "Messages", showCount(totals.sent)],
    [kinds.gc, "Allocated", showBytes(totals.allocated)],
    [kinds.gc && kinds.schedule, "Work in collection", showShare(totals.collecting, busy)],
  ];
  for (const [known, name, value] of figures)
    if (known)
      find("#figures").append(html("div", "", html("dt", "", name), html("dd", "", value)));
}

/** @param {Finding} finding @param {Timeline} timeline */
function findingCard(finding, timeline) {
  const { byPid, marks } = timeline.report;
  const period = finding.to >= 0 ? finding : undefined;
  const row = byPid.get(finding.pid) ?? marks.find((mark) => mark.from === period?.from)?.row;
  const advice = html("p", "");
  if (finding.advice) advice.append(html("b", "", "Try: "), ...withCommands(finding.advice), " ");
  if (row || period)
    advice.append(button("link", () => timeline.reveal(row, period), "Show in the timeline"));
  const severity = html("span", `severity ${finding.severity}`, finding.severity);
  return html(
    "article",
    "card finding",
    html("h3", "", severity, finding.title),
    html("p", "muted", finding.detail),
    advice,
  );
}

/** @param {RunReport} report @param {Timeline} timeline */
function showFindings(report, timeline) {
  const section = find("#findings");
  const cards = report.data.findings.map((finding) => findingCard(finding, timeline));
  section.append(...cards.slice(0, FINDINGS_AT_FIRST));
  if (cards.length === 0) section.append(html("p", "card", "Nothing stands out in this run."));
  const rest = cards.slice(FINDINGS_AT_FIRST);
  const more = button(
    "link more",
    () => more.replaceWith(...rest),
    plural(rest.length, "more finding"),
  );
  if (rest.length > 0) section.append(more);
}

/** @param {RunReport} report */
function showPauses(report) {
  const { pauses, totals, kinds } = report.data;
  const card = find("#pauses");
  const used = pauses.flatMap((count, bucket) => (count > 0 ? [bucket] : []));
  if (!kinds.gc) return card.append(kindWasOff("gc", "pauses and heaps"));
  if (used.length === 0) return card.append(html("p", "empty", "No heap was collected."));
  const first = Math.max(used[0] - 1, 0);
  const shown = pauses.slice(first, Math.max(used[used.length - 1] + 2, first + 8));
  const most = Math.max(...shown);
  const columns = shown.map((count, i) => {
    const least = 2 ** (first + i);
    const column = html("div", "column");
    column.style.height = count ? `max(${(100 * count) / most}%, 2px)` : "0";
    if (count && (shown.length <= 16 || count === most))
      column.append(html("span", "count", showBrief(count)));
    const edge =
      i % Math.ceil(shown.length / 5) === 0 ? [html("span", "edge", showDuration(least))] : [];
    const range = `${showDuration(least)} to ${showDuration(2 * least)}`;
    return withTip(html("div", "", column, ...edge), range, plural(count, "pause"));
  });
  const slices = totals.slices > 0 ? `, ${plural(totals.slices, "slice")}` : "";
  const counts = `${showCount(totals.minors)} minor, ${showCount(totals.majors)} major${slices}`;
  card.append(
    html("div", "histogram", ...columns),
    html(
      "p",
      "foot",
      html("span", "", counts),
      html("span", "", `longest ${showDuration(totals.longestPause)}`),
    ),
  );
}

/** @param {Data["grains"]} grains */
function describeGrains(grains) {
  /** @type {[number, string][]} */
  const layers = [
    [grains.schedulers, "PEs and schedulers"],
    [grains.groups, "labels"],
    [grains.processes, "processes"],
    [grains.charts, "charts"],
    [grains.counts, "counts of processes"],
    [grains.processCharts, "one process's heap and mailbox"],
  ];
  const merged = layers
    .filter(([grain]) => grain > 0)
    .map(([grain, what]) => `${showDuration(grain)} for ${what}`);
  if (merged.length === 0)
    return "Nothing was merged: the timeline has every change at its exact time.";
  return `Quick changes were merged into pieces of up to ${merged.join(", ")}. A piece shows the
    mean of each state, and the range of a chart. Totals are exact. --from and --to, or --detail, give more.`;
}

/** @param {RunReport} report */
function showNotes(report) {
  const { data } = report;
  const kinds = Object.keys(data.kinds).filter((kind) => data.kinds[kind]);
  const rows = showCount(report.rowsOf("process").length);
  const crashes = data.exits.filter((exit) => exit.failed).length;
  const favoured = data.surveyed
    ? "those that stand out by time, messages, mailbox or heap"
    : "the first to appear, since a pipe or a tether can be read only once";
  const notes = [
    `Read from ${data.operands}, with the kinds: ${kinds.join(", ") || "none"}.`,
    data.picked && "Only the events of the processes that --pid names were read.",
    describeGrains(data.grains),
    data.leftOut.process &&
      `${rows} of ${showCount(data.processes)} processes have rows of their own: ${favoured}. All count in
      the rows of their label and PE. --processes and --pid show others.`,
    data.leftOut.node &&
      `There are too many PEs for a row each; the rest share the row "Other PEs".`,
    data.peCount > data.pes.length &&
      `The table has the first ${showCount(data.pes.length)} of ${showCount(data.peCount)} PEs.`,
    data.leftOut.host &&
      "There are too many hosts for a row each; the rest count in their PE's row.",
    data.totals.failures > crashes &&
      `${showCount(crashes)} of ${showCount(data.totals.failures)} crashes are marked and listed: the first of
      each label and reason. --from shows later ones.`,
    data.faultCount > data.faults.length &&
      `The first ${showCount(data.faults.length)} of ${showCount(data.faultCount)} simulated faults are shown.`,
    data.leftOut.group &&
      `There are too many labels for a row each; the rest share the row "(other labels)".`,
    data.leftOut.scheduler &&
      "There are too many schedulers for a row each; all count in their PE's row.",
    data.leftOut.counter &&
      `Only the first ${report.rowsOf("counter").length} counters have charts.`,
    data.labelCount > data.labels.length &&
      `The table has the busiest ${data.labels.length} of ${showCount(data.labelCount)} labels.`,
    data.meterCount > data.meters.length &&
      `The table has the first ${data.meters.length} of ${showCount(data.meterCount)} meters.`,
    data.arrowHalvings > 0 &&
      `One message in ${showCount(2 ** data.arrowHalvings)} has an arrow. "Who sends to whom" counts them all.`,
    `The row of a PE or a label stacks its processes' states, up to one for each scheduler. The figure
      beside a row is its time running or collecting in the view, as a share of one core.`,
    report.usesOtherThreads &&
      `A process that keeps its thread for long runs on, while another thread takes over its scheduler. That
      time, and the time of processes with threads of their own, is in the row "other threads". A PE's row is
      the sum of that and its schedulers.`,
    report.frames.length > 0 &&
      `By PEs, "Who sends to whom" counts the frames between them, each of which may carry many elements of a stream. A message's arrow leaves out its time on the wire.`,
    data.kinds.signal && "A placeholder's value and each element of a stream count as a message.",
    data.kinds.signal && "A dashed arrow is a message whose receipt is in none of the logs.",
    data.kinds.gc &&
      "A heap is known from its first collection or snapshot on, and has the size that the last one found.",
    `Instants, allocations, links and steals are not drawn: see \`rookery trace ${data.operands} trace.json\` and \`rookery dump ${data.operands}\`.`,
  ];
  find("#notes ul").append(
    ...notes.flatMap((note) => (note ? [html("li", "", ...withCommands(note))] : [])),
  );
}
