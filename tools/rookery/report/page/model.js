// model.js: the data that ../page.c wrote, and the tree of rows made from it.
// Times are nanoseconds, and all strings are printable.
/* exported RunReport, BUSY */
"use strict";

/**
 * @typedef {Record<typeof STATES[number] | "sent" | "sentBytes" | "received" | "minors" | "majors"
 *   | "slices" | "allocated" | "copied" | "queuePeak" | "heapPeak" | "longestPause"
 *   | "failures", number>} Totals
 * @typedef {"node" | "scheduler" | "threads" | "host" | "group" | "process" | "counter"} RowKind
 * @typedef {{program: string, totals: Totals} & Record<"pe" | "schedulers" | "wallClock"
 *   | "duration" | "processes" | "offSchedulers", number>} Pe
 * @typedef {Record<"severity" | "pid" | "title" | "detail" | "advice", string> & Period} Finding
 * @typedef {{row: number, time: number, failed: boolean, replacedAt: number}
 *   & Record<"pid" | "label" | "reason" | "replacement", string>} Exit
 * @typedef {{row: number, time: number, pe: number, how: string}} Death
 * @typedef {{row: number, time: number, duration: number}
 *   & Record<"fault" | "host" | "peer", string>} Fault
 * @typedef {{label: string, processes: number, totals: Totals}} Label
 * @typedef {{name: string} & Record<"pe" | "count" | "sum" | "p50" | "p99" | "max", number>} Meter
 * @typedef {{from: Row, to: Row, messages: number, bytes: number}} Flow
 * @typedef {{from: Row, to: Row, sent: number, received: number}} Arrow
 */

/**
 * @typedef {object} RowData
 * @property {RowKind} kind
 * @property {number} parent An index of Data.rows, or -1.
 * @property {number} number Of a scheduler or a node; -1 for all Erlang nodes, and -2 for
 *   all PEs that have no row of their own.
 * @property {string} label
 * @property {string} [pid]
 * @property {string} [exit]
 * @property {boolean} [atShutdown] Shutdown is what ended the process.
 * @property {number} [ended] When the process ended, or -1.
 * @property {boolean} [hasLog]
 * @property {number} [capacity] The schedulers of a node.
 * @property {number} [processes] Of a host or a group.
 * @property {Totals} [totals]
 * @property {number[]} states Tagged as ../timeline.c describes.
 * @property {number[]} spans Tagged with keys of Data.spanNames.
 * @property {number[]} heap
 * @property {number[]} queue
 * @property {number[]} value
 * @property {number[]} runnable
 * @property {number[]} alive
 */

/**
 * @typedef {object} Data
 * @property {string} operands The logs, for a command line.
 * @property {number} peCount
 * @property {Pe[]} pes Those with a log.
 * @property {number} capacity The time that all schedulers had.
 * @property {number} onSchedulers The time that processes were busy on them.
 * @property {number} offSchedulers The time that processes were busy on other threads.
 * @property {boolean} surveyed Rows went to the busiest, and not to the first.
 * @property {boolean} picked Only some processes' events were read.
 * @property {number} start
 * @property {number} end
 * @property {number} events
 * @property {number} processes
 * @property {number} alivePeak
 * @property {number} restarts
 * @property {Totals} totals
 * @property {Record<string, boolean>} kinds
 * @property {string[]} causes
 * @property {number[]} pauses Item k counts those of 2^k to 2^(k+1) ns.
 * @property {Finding[]} findings
 * @property {number} labelCount
 * @property {Label[]} labels The busiest first.
 * @property {number} meterCount
 * @property {Meter[]} meters
 * @property {Record<"schedulers" | "groups" | "processes" | "charts" | "processCharts"
 *   | "counts", number>} grains
 * @property {Record<RowKind, boolean>} leftOut
 * @property {RowData[]} rows
 * @property {Exit[]} exits
 * @property {number} deathCount
 * @property {Death[]} deaths
 * @property {number} faultCount
 * @property {Fault[]} faults
 * @property {[number, string][]} spanNames
 * @property {number[]} flows As ../traffic.h describes.
 * @property {number[]} frames The same, for all that PEs sent each other.
 * @property {number[]} arrows The same.
 * @property {number} arrowHalvings
 */

const BUSY = [STATES.indexOf("running"), STATES.indexOf("collecting")];
const SERIES_COLOURS = 7;

class Row {
  /** @param {RowData} data @param {number} index @param {Period} whole */
  constructor(data, index, whole) {
    this.index = index;
    this.kind = data.kind;
    this.number = data.number;
    this.label = data.label;
    this.pid = data.pid ?? "";
    this.exit = data.exit ?? "";
    this.atShutdown = data.atShutdown ?? false;
    this.ended = data.ended ?? -1;
    this.hasLog = data.hasLog ?? false;
    this.capacity = data.capacity ?? 0;
    this.processes = data.processes ?? 0;
    this.totals = data.totals;
    this.states = new Track(data.states, STATES.length, whole.from);
    this.spans = new Track(data.spans, STATES.length, whole.from);
    this.heap = new Gauge(data.heap, whole.from);
    this.queue = new Gauge(data.queue, whole.from);
    this.value = new Gauge(data.value, whole.from);
    this.runnable = new Gauge(data.runnable, whole.from);
    this.alive = new Gauge(data.alive, whole.from);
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

  /** Its simulated host, or else its node. @returns {Row} */
  get home() {
    return this.kind === "host" ? this : (this.parent?.home ?? this);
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

    const rows = (this.rows = data.rows.map((row, i) => new Row(row, i, this.whole)));
    rows.forEach((row, i) => {
      row.parent = rows[data.rows[i].parent];
      row.parent?.children.push(row);
    });
    for (const row of rows) row.children.sort((a, b) => b.load - a.load);
    /** The nodes that have a log. */
    this.nodes = rows.filter((row) => row.hasLog);
    this.manyNodes = this.rowsOf("node").length > 1;
    this.hosts = this.rowsOf("host").sort((a, b) => collating.compare(a.label, b.label));
    this.byPid = new Map(this.rowsOf("process").map((row) => [row.pid, row]));
    /** Whether more ran off the schedulers than the start of the program always does. */
    this.usesOtherThreads = data.offSchedulers > this.duration / 500;
    this.marks = makeMarks(this);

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
    return node.capacity || node.childrenOf("scheduler").length || 1;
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
        if (row.number < 0) return row.number === -1 ? "Erlang nodes" : "Other PEs";
        return this.manyNodes ? `PE ${row.number}` : "All processes";
      case "scheduler":
        return `scheduler ${row.number}`;
      case "threads":
        return "other threads";
      case "process":
        return `${row.label} ${row.pid}`.trim();
      default:
        return row.label || "(no label)";
    }
  }

  /** A name that tells `row` from all others. @param {Row} row @returns {string} */
  fullNameOf(row) {
    const { home } = row;
    const placed = home.kind === "host" || (this.manyNodes && row.kind !== "process");
    return placed && home !== row ? `${this.nameOf(home)}: ${this.nameOf(row)}` : this.nameOf(row);
  }
}
