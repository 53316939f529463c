// marks.js: the moments that are marked on the timeline: crashes, restarts and simulated faults.
/* exported makeMarks, markSign, MARK_KINDS */
"use strict";

/**
 * @typedef {object} Mark
 * @property {keyof typeof MARK_KINDS} kind
 * @property {Row} row
 * @property {number} from
 * @property {number} to Later than `from` only for a fault that lasts.
 * @property {string} subject
 * @property {string} what
 * @property {string} [pid] Of the process that it is about.
 * @property {Mark} [next] The start of the process that took this one's place.
 */

/** Each one's colour in page.css, and the character that stands for it. */
const MARK_KINDS = {
  crash: { colour: "serious", sign: "×" },
  stop: { colour: "note", sign: "■" },
  restart: { colour: "accent", sign: "▸" },
  fault: { colour: "warning", sign: "◆" },
};

/** The faults that end one that lasts, and which that is. */
const FAULT_ENDINGS = new Map([
  ["restart", "crash"],
  ["resume", "pause"],
  ["heal", "block"],
]);

/** @param {Mark["kind"]} kind */
function markSign(kind) {
  const sign = html("i", "sign", MARK_KINDS[kind].sign);
  sign.style.color = `var(--${MARK_KINDS[kind].colour})`;
  sign.ariaHidden = "true";
  return sign;
}

/** @param {RunReport} report @param {Exit} exit @returns {Mark[]} */
function exitMarks(report, exit) {
  const row = report.rows[exit.row];
  /** @type {Mark} */
  const end = {
    kind: exit.failed ? "crash" : "stop",
    row,
    from: exit.time,
    to: exit.time,
    pid: exit.pid,
    subject: `${exit.label} ${exit.pid}`.trim(),
    what: `${exit.failed ? "crashed" : "ended"}${exit.reason ? `: ${exit.reason}` : ""}`,
  };
  if (!exit.replacement) return [end];
  end.next = {
    kind: "restart",
    row: report.byPid.get(exit.replacement) ?? (row.kind === "process" ? (row.parent ?? row) : row),
    from: exit.replacedAt,
    to: exit.replacedAt,
    pid: exit.replacement,
    subject: `${exit.label} ${exit.replacement}`.trim(),
    what: `started in place of ${exit.pid}`,
  };
  return [end, end.next];
}

/** @param {RunReport} report */
function faultMarks(report) {
  /** @type {Map<string, Mark>} */
  const open = new Map();
  const lasting = [...FAULT_ENDINGS.values()];
  return report.data.faults.flatMap(({ row, time, duration, fault, host, peer }) => {
    const key = JSON.stringify([FAULT_ENDINGS.get(fault) ?? fault, host, peer]);
    const begun = open.get(key);
    if (begun && FAULT_ENDINGS.has(fault)) {
      begun.to = time;
      open.delete(key);
      return [];
    }
    const until = duration === 0 && lasting.includes(fault) ? Infinity : time + duration;
    /** @type {Mark} */
    const mark = {
      kind: "fault",
      row: report.rows[row],
      from: time,
      to: Math.min(until, report.whole.to),
      subject: peer ? `${host} → ${peer}` : host || "every host",
      what: fault,
    };
    if (lasting.includes(fault)) {
      if (begun) begun.to = Math.min(begun.to, time);
      open.set(key, mark);
    }
    return [mark];
  });
}

/** In order of time. @param {RunReport} report @returns {Mark[]} */
function makeMarks(report) {
  const { exits, deaths } = report.data;
  /** @type {Mark[]} */
  const ofPes = deaths.map(({ row, time, pe, how }) => ({
    kind: "crash",
    row: report.rows[row],
    from: time,
    to: time,
    subject: `PE ${pe}`,
    what: how,
  }));
  const ofProcesses = exits.flatMap((exit) => exitMarks(report, exit));
  return [...ofProcesses, ...ofPes, ...faultMarks(report)].sort((a, b) => a.from - b.from);
}
