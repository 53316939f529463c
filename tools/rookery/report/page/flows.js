// flows.js: who sends to whom, as ribbons from senders on the left to receivers on the right.
/* exported showFlows */
"use strict";

/** @typedef {{name: string, colour: string, total: number, y: number}} Party */

const FLOW_BOX = { width: 338, ribbons: 150, bar: 6, leastSlot: 14, gap: 4 };
const MOST_PARTIES = 7;
const LISTED_FLOWS = 4;

/** @type {Record<string, (row: Row) => Row>} */
const FLOW_LEVELS = {
  Labels: (row) => (row.kind === "process" ? (row.parent ?? row) : row),
  Processes: (row) => row,
  Hosts: (row) => row.home,
  PEs: (row) => row.node,
};

/** Sums the flows whose ends `merge` makes the same. @template T
 * @param {{from: Row, to: Row, messages: number, bytes: number}[]} flows
 * @param {(row: Row, end: "from" | "to") => T} merge
 */
function mergeFlows(flows, merge) {
  /** @type {Map<T, Map<T, {from: T, to: T, messages: number, bytes: number}>>} */
  const senders = new Map();
  for (const flow of flows) {
    const [from, to] = [merge(flow.from, "from"), merge(flow.to, "to")];
    const receivers = senders.get(from) ?? new Map();
    const sum = receivers.get(to) ?? { from, to, messages: 0, bytes: 0 };
    sum.messages += flow.messages;
    sum.bytes += flow.bytes;
    senders.set(from, receivers.set(to, sum));
  }
  return [...senders.values()].flatMap((receivers) => [...receivers.values()]);
}

/**
 * The parties at one end, the largest first. All the smallest are one.
 * @param {Flow[]} flows @param {"from" | "to"} end @param {(flow: Flow) => number} size
 * @param {(row: Row) => {name: string, colour: string}} present
 */
function partiesAt(flows, end, size, present) {
  /** @type {Map<Row, number>} */
  const totals = new Map();
  for (const flow of flows) totals.set(flow[end], (totals.get(flow[end]) ?? 0) + size(flow));
  const ranked = [...totals].sort((a, b) => b[1] - a[1]);
  const named = ranked.length > MOST_PARTIES ? MOST_PARTIES - 1 : ranked.length;
  const others = {
    name: `${showCount(ranked.length - named)} others`,
    colour: "total",
    total: 0,
    y: 0,
  };
  /** @type {Map<Row, Party>} */
  const parties = new Map();
  ranked.forEach(([row, total], rank) => {
    const party = rank < named ? { ...present(row), total: 0, y: 0 } : others;
    party.total += total;
    parties.set(row, party);
  });
  return parties;
}

/** Places one end's parties, and draws them. @param {Iterable<Party>} parties @param {boolean} left @param {number} scale */
function drawParties(parties, left, scale) {
  const { width, bar, leastSlot, gap } = FLOW_BOX;
  let bottom = 0;
  const shapes = [...new Set(parties)].flatMap((party) => {
    const height = party.total * scale;
    const slot = Math.max(height, leastSlot);
    party.y = bottom + (slot - height) / 2;
    bottom += slot + gap;
    const letters = [...party.name];
    const name =
      letters.length > 24
        ? `${letters.slice(0, 12).join("")}…${letters.slice(-11).join("")}`
        : party.name;
    return [
      svg("rect", {
        x: left ? 0 : width - bar,
        y: party.y,
        width: bar,
        height: Math.max(height, 1.5),
        rx: 1.5,
        fill: `var(--${party.colour})`,
      }),
      svg(
        "text",
        {
          "aria-hidden": "true",
          x: left ? bar + 6 : width - bar - 6,
          y: party.y + height / 2,
          "text-anchor": left ? "start" : "end",
        },
        name,
      ),
    ];
  });
  return { shapes, bottom };
}

/** @param {RunReport} report @param {string} level @param {"messages" | "bytes"} measure */
function drawFlows(report, level, measure) {
  /** @param {{messages: number, bytes: number}} flow */
  const size = (flow) => flow[measure];
  /** @param {Row} row */
  const present = (row) => {
    let name = report.fullNameOf(row);
    if (row.kind === "node" && level === "Hosts") name = "(no host)";
    else if (row.kind === "node" && level !== "PEs")
      name = report.manyNodes ? `${name}: (no process)` : "(no process)";
    if (row.kind === "group" && level === "Processes") name += " (the rest)";
    const rank = level === "PEs" ? row.number : report.hosts.indexOf(row);
    return {
      name,
      colour: rank >= 0 ? `series-${rank % SERIES_COLOURS}` : report.colourOf(row.label),
    };
  };
  const framed = level === "PEs" && report.frames.length > 0;
  // Frames carry the messages between PEs, and streams and spawns as well.
  const source = framed ? report.frames : report.flows;
  const flows = mergeFlows(source, FLOW_LEVELS[level]).sort((a, b) => size(b) - size(a));
  const total = flows.reduce((sum, flow) => sum + size(flow), 0);
  const scale = FLOW_BOX.ribbons / (total || 1);
  const ends = {
    from: partiesAt(flows, "from", size, present),
    to: partiesAt(flows, "to", size, present),
  };
  const [left, right] = [
    drawParties(ends.from.values(), true, scale),
    drawParties(ends.to.values(), false, scale),
  ];

  const [x0, middle, x1] = [FLOW_BOX.bar, FLOW_BOX.width / 2, FLOW_BOX.width - FLOW_BOX.bar];
  const ribbons = mergeFlows(flows, (row, end) => /** @type {Party} */ (ends[end].get(row)))
    .sort((a, b) => a.from.y - b.from.y || a.to.y - b.to.y)
    .map((flow) => {
      const [y0, y1] = [flow.from.y, flow.to.y];
      flow.from.y += size(flow) * scale;
      flow.to.y += size(flow) * scale;
      const thick = Math.max(size(flow) * scale, 1);
      const d = `M${x0} ${y0} C${middle} ${y0} ${middle} ${y1} ${x1} ${y1} v${thick}
        C${middle} ${y1 + thick} ${middle} ${y0 + thick} ${x0} ${y0 + thick} z`;
      return withTip(
        svg("path", { d, fill: `var(--${flow.from.colour})` }),
        `${flow.from.name} → ${flow.to.name}`,
        `${plural(flow.messages, framed ? "frame" : "message")}, ${showBytes(flow.bytes)}`,
      );
    });
  const viewBox = `0 0 ${FLOW_BOX.width} ${Math.max(left.bottom, right.bottom)}`;
  const list = flows
    .slice(0, LISTED_FLOWS)
    .map((flow) =>
      html(
        "li",
        "",
        html("span", "clip", `${present(flow.from).name} → ${present(flow.to).name}`),
        html(
          "span",
          "muted",
          measure === "bytes" ? showBytes(flow.bytes) : showCount(flow.messages),
        ),
      ),
    );
  return [
    svg("svg", { viewBox }, ...ribbons, ...left.shapes, ...right.shapes),
    html("ol", "", ...list),
  ];
}

/** @param {RunReport} report */
function showFlows(report) {
  const card = find("#flows");
  if (!report.data.kinds.signal) return card.append(kindWasOff("signal", "messages"));
  const anyMessage = report.flows.length > 0;
  const levels = Object.keys(FLOW_LEVELS).filter((name) =>
    name === "PEs"
      ? report.frames.length > 0 || (anyMessage && report.manyNodes)
      : anyMessage && (name !== "Hosts" || report.hosts.length > 0),
  );
  if (levels.length === 0) return card.append(html("p", "empty", "No message was sent."));
  let [level, measure] = [levels[0], "Count"];
  const figure = html("div", "");
  const draw = () =>
    figure.replaceChildren(...drawFlows(report, level, measure === "Count" ? "messages" : "bytes"));
  const byLevel = choice("flows", levels, (name) => {
    level = name;
    draw();
  });
  const byMeasure = choice("measure", ["Count", "Bytes"], (name) => {
    measure = name;
    draw();
  });
  card.append(html("div", "bar ends", byLevel, byMeasure), figure);
}
