// model.js: the data that ../page.c wrote, and the tree of rows made from it.
// Times are nanoseconds, and all strings are printable.
/* exported RunReport, BUSY, ALL_STATES */
"use strict";

/**
 * @typedef {Record<typeof STATES[number] | "sent" | "sentBytes" | "received" | "minors" | "majors"
 *   | "slices" | "allocated" | "copied" | "queuePeak" | "heapPeak" | "longestPause", number>} Totals
 * @typedef {"node" | "scheduler" | "group" | "process" | "counter"} RowKind
 * @typedef {{path: string, program: string, release: string, node: number, schedulers: number,
 *   wallClock: number}} Log
 * @typedef {Record<"severity" | "pid" | "title" | "detail" | "advice", string>} Finding
 * @typedef {{label: string, processes: number, totals: Totals}} Label
 * @typedef {{name: string} & Record<"node" | "count" | "sum" | "p50" | "p99" | "max", number>} Meter
 * @typedef {{from: Row, to: Row, messages: number, bytes: number}} Flow
 * @typedef {{from: Row, to: Row, sent: number, received: number}} Arrow
 */

/**
 * @typedef {object} RowData
 * @property {RowKind} kind
 * @property {number} parent An index of Data.rows, or -1.
 * @property {number} number Of a scheduler or a node; -1 for all Erlang nodes.
 * @property {string} label
 * @property {string} [pid]
 * @property {string} [exit]
 * @property {Totals} [totals]
 * @property {number[]} states Tagged with a scheduler's occupant, or why a process blocked.
 * @property {number[]} spans Tagged with keys of Data.spanNames.
 * @property {number[]} heap
 * @property {number[]} queue
 * @property {number[]} value
 */

/**
 * @typedef {object} Data
 * @property {Log[]} logs
 * @property {boolean} surveyed Rows went to the busiest, and not to the first.
 * @property {boolean} picked Only some processes' events were read.
 * @property {number} start
 * @property {number} end
 * @property {number} events
 * @property {number} processes
 * @property {number} alivePeak
 * @property {Totals} totals
 * @property {Record<string, boolean>} kinds
 * @property {string[]} causes
 * @property {number[]} pauses Item k counts those of 2^k to 2^(k+1) ns.
 * @property {Finding[]} findings
 * @property {number} labelCount
 * @property {Label[]} labels The busiest first.
 * @property {number} meterCount
 * @property {Meter[]} meters
 * @property {Record<"schedulers" | "groups" | "processes" | "charts" | "processCharts", number>} grains
 * @property {Record<RowKind, boolean>} leftOut
 * @property {RowData[]} rows
 * @property {[number, string][]} spanNames
 * @property {number[]} flows As ../traffic.h describes.
 * @property {number[]} frames The same, for all that PEs sent each other.
 * @property {number[]} arrows The same.
 * @property {number} arrowHalvings
 */

const ALL_STATES = STATES.map((_, channel) => channel);
const BUSY = [STATES.indexOf("running"), STATES.indexOf("collecting")];
const SERIES_COLOURS = 7;

class Row {
  /** @param {RowData} data @param {Period} whole */
  constructor(data, whole) {
    this.kind = data.kind;
    this.number = data.number;
    this.label = data.label;
    this.pid = data.pid ?? "";
    this.exit = data.exit ?? "";
    this.totals = data.totals;
    this.states = new Track(data.states, STATES.length, whole.from);
    this.spans = new Track(data.spans, STATES.length, whole.from);
    this.heap = new Track(data.heap, 1, whole.from);
    this.queue = new Track(data.queue, 1, whole.from);
    this.value = new Track(data.value, 1, whole.from);
    /** How many cores it kept busy, on average. */
    this.load = this.states.mean(BUSY, whole);
    /** @type {Row | undefined} */
    this.parent = undefined;
    /** @type {Row[]} */
    this.children = [];
  }

  /** @returns {Row} */
  get node() {
    return this.parent?.node ?? this;
  }

  /** @param {RowKind} kind */
  childrenOf(kind) {
    return this.children.filter((child) => child.kind === kind);
  }
}

/** @template T @param {number[]} cells @param {(...cells: number[]) => T} make */
function inFours(cells, make) {
  return Array.from({ length: cells.length / 4 }, (_, i) => make(...cells.slice(4 * i, 4 * i + 4)));
}

class RunReport {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.duration = Math.max(data.end - data.start, 0);
    /** @type {Period} */
    this.whole = { from: data.start, to: data.start + Math.max(this.duration, 1) };
    this.spanNames = new Map(data.spanNames);

    const rows = (this.rows = data.rows.map((row) => new Row(row, this.whole)));
    rows.forEach((row, i) => {
      row.parent = rows[data.rows[i].parent];
      row.parent?.children.push(row);
    });
    for (const row of rows) row.children.sort((a, b) => b.load - a.load);
    /** The nodes that have a log. */
    this.nodes = rows.slice(0, data.logs.length).sort((a, b) => a.number - b.number);
    this.manyNodes = this.rowsOf("node").length > 1;

    /** @type {(...cells: number[]) => Flow} */
    const flow = (from, to, messages, bytes) => ({
      from: rows[from],
      to: rows[to],
      messages,
      bytes,
    });
    this.flows = inFours(data.flows, flow);
    this.frames = inFours(data.frames, flow);
    let sent = 0;
    /** `received` is NaN if no log shows it. @type {Arrow[]} */
    this.arrows = inFours(data.arrows, (from, to, gap, delay) => {
      sent += gap;
      return { from: rows[from], to: rows[to], sent, received: delay < 0 ? NaN : sent + delay };
    });
  }

  /** @param {RowKind} kind */
  rowsOf(kind) {
    return this.rows.filter((row) => row.kind === kind);
  }

  /** @param {Row} node */
  schedulerCount(node) {
    const log = this.data.logs.find((item) => item.node === node.number);
    return log?.schedulers || node.childrenOf("scheduler").length || 1;
  }

  /** Without the one that stands for all processes' own threads at once. @param {Row} node */
  schedulersOf(node) {
    const count = this.schedulerCount(node);
    return node
      .childrenOf("scheduler")
      .filter((row) => row.number < count)
      .sort((a, b) => a.number - b.number);
  }

  /** The name of a label's colour: the busiest labels have their own. @param {string} label */
  colourOf(label) {
    const rank = this.data.labels.findIndex((item) => item.label === label);
    return rank >= 0 && rank < SERIES_COLOURS ? `series-${rank}` : "total";
  }

  /** A name that tells `row` from its siblings. @param {Row} row */
  nameOf(row) {
    switch (row.kind) {
      case "node":
        if (row.number < 0) return "Erlang nodes";
        return this.manyNodes ? `PE ${row.number}` : "All processes";
      case "scheduler":
        return `scheduler ${row.number}`;
      case "process":
        return `${row.label} ${row.pid}`.trim();
      default:
        return row.label || "(no label)";
    }
  }

  /** A name that tells `row` from all others. @param {Row} row @returns {string} */
  fullNameOf(row) {
    const placed = this.manyNodes && row.kind !== "node" && row.kind !== "process";
    return placed ? `${this.nameOf(row.node)}: ${this.nameOf(row)}` : this.nameOf(row);
  }
}
