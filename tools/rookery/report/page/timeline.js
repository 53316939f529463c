// timeline.js: the period in view, the chosen row, and redrawing when either changes.
// Names are elements; the lanes are on one canvas, which holds only those scrolled into view.
/* exported Timeline */
"use strict";

const SHORTEST_VIEW = 100;
const TICK_SPACING = 110;
/** A narrower ruler has its labels on two lines, to have room for several. */
const NARROW_RULER = 450;
/** How much of the run is shown around a moment. */
const MOMENT_SHARE = 1 / 20;
/** More would hide the lanes. */
const MOST_ARROWS = 150;

/** Round times in `view`, about `count` of them. @param {Period} view @param {number} count */
function ticksIn(view, count) {
  const least = Math.max((view.to - view.from) / count, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const first = Math.ceil(view.from / step);
  const length = Math.min(Math.ceil(view.to / step) - first, count + 1);
  return { step, times: Array.from({ length }, (_, i) => (first + i) * step) };
}

class Timeline {
  /** @param {RunReport} report */
  constructor(report) {
    this.report = report;
    this.view = report.whole;
    this.scroller = find("#scroller");
    this.canvas = /** @type {HTMLCanvasElement} */ (find("#plot"));
    /** @type {Set<Row>} */
    this.openGroups = new Set(
      recall("open")
        .split(".")
        .flatMap((i) => report.rows[parseInt(i)] ?? []),
    );
    /** @type {Row | undefined} */
    this.chosen = report.rows[recallNumber("row", -1)];
    /** The moment that a finding, a finger or the keys last pointed at; NaN if none. */
    this.cursor = recallNumber("at", NaN);
    /** What is being dragged over. @type {Period | undefined} */
    this.selection = undefined;
    this.showsArrows = recall("arrows") !== "off";
    this.framePending = false;
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {Map<Row | undefined, Lane>} */
    this.lanesByRow = new Map();

    find("#legend").append(...STATES.map((state) => html("li", "", swatch(state), state)));
    for (const kind of new Set(report.marks.map((mark) => mark.kind)))
      find("#legend").append(html("li", "", markSign(kind), kind));
    find("#arrows").hidden = report.arrows.length === 0;
    if (!report.data.kinds.schedule) this.scroller.after(kindWasOff("schedule", "who ran when"));
    this.layOut();
    this.show(recallNumber("from", this.view.from), recallNumber("to", this.view.to));
    this.scroller.scrollTop = recallNumber("top", 0);
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.repaintAll()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaintAll());
  }

  /** Shows as nearly `from` to `to` as the run allows. @param {number} from @param {number} to */
  show(from, to) {
    const { whole } = this.report;
    const span = Math.min(Math.max(to - from, SHORTEST_VIEW), whole.to - whole.from);
    const start = clamp((from + to - span) / 2, whole.from, whole.to - span);
    this.view = { from: start, to: start + span };
    this.redraw();
  }

  showAll() {
    this.show(this.report.whole.from, this.report.whole.to);
  }

  /** @param {number} factor Above one to zoom in. */
  zoom(factor, fixed = (this.view.from + this.view.to) / 2) {
    const { from, to } = this.view;
    factor = Math.min(factor, (to - from) / SHORTEST_VIEW);
    this.show(fixed - (fixed - from) / factor, fixed + (to - fixed) / factor);
  }

  /** @param {number} views How far, in widths of the view. */
  pan(views) {
    const by = views * (this.view.to - this.view.from);
    this.show(this.view.from + by, this.view.to + by);
  }

  /** Marks a row, and puts it in the charts; or unmarks it. @param {Row | undefined} row */
  choose(row) {
    this.chosen = row === this.chosen ? undefined : row;
    this.layOut();
  }

  /**
   * Chooses a row and scrolls to it, and goes to a period or a moment. Either may be missing.
   * @param {Row | undefined} row @param {Period} [period]
   */
  reveal(row, period) {
    if (row?.kind === "process" && row.parent && this.laneOf(row)?.row !== row)
      this.openGroups.add(row.parent);
    this.chosen = row;
    this.layOut();
    if (period) {
      const margin = (period.to - period.from) / 4 || (this.report.duration * MOMENT_SHARE) / 2;
      this.show(period.from - margin, period.to + margin);
      this.cursor = period.from;
    }
    const top = this.laneOf(row)?.top ?? 0;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top > scrollTop + clientHeight - 30)
      this.scroller.scrollTop = top - clientHeight / 2;
    find("#timeline").scrollIntoView({ block: "nearest" });
    this.scroller.focus({ preventScroll: true });
  }

  /** @param {Row | undefined} row */
  laneOf(row) {
    return laneOf(this.lanesByRow, row);
  }

  /** What a lane shows in the pixel that starts at `time`. @param {Lane | undefined} lane @param {number} time */
  describe(lane, time) {
    const width = (this.view.to - this.view.from) / this.canvas.clientWidth;
    return lane ? describeSpot(this.report, lane, { from: time, to: time + width }) : [];
  }

  /** @param {Lane} lane */
  nameCell(lane) {
    const name = html("span", "name", html("span", "clip", lane.name));
    if (lane.pid) name.append(html("span", "pid", lane.pid));
    const parts = [name, html("small", "")];
    if (lane.colour) parts.unshift(swatch(lane.colour));
    const { row, folds } = lane;
    const act = () => {
      if (!folds) return this.choose(row);
      if (!this.openGroups.delete(folds)) this.openGroups.add(folds);
      this.layOut();
    };
    const look = `lane ${lane.look}`;
    const cell = row || folds ? button(look, act, ...parts) : html("div", look, ...parts);
    if (row) cell.ariaPressed = String(row === this.chosen);
    else if (lane.name && !folds) cell.tabIndex = 0;
    cell.title = `${lane.name} ${lane.pid ?? ""}`.trim();
    cell.style.height = `${lane.height}px`;
    return cell;
  }

  layOut() {
    const names = find("#names");
    const focused = [...names.children].findIndex((cell) => cell === document.activeElement);
    const { lanes, byRow } = layOutLanes(this.report, this.openGroups, this.chosen);
    [this.lanes, this.lanesByRow] = [lanes, byRow];
    const cells = this.lanes.map((lane) => this.nameCell(lane));
    names.replaceChildren(...cells);
    cells[focused]?.focus({ preventScroll: true });
    this.redraw();
  }

  redraw() {
    if (this.framePending) return;
    this.framePending = true;
    requestAnimationFrame(() => {
      this.framePending = false;
      this.paint();
      this.rememberPlace();
    });
  }

  rememberPlace() {
    const { view, report } = this;
    const isWhole = view.from === report.whole.from && view.to === report.whole.to;
    remember({
      from: isWhole ? "" : Math.round(view.from),
      to: isWhole ? "" : Math.round(view.to),
      at: Number.isNaN(this.cursor) ? "" : Math.round(this.cursor),
      row: this.chosen?.index ?? "",
      open: [...this.openGroups].map((row) => row.index).join("."),
      top: Math.round(this.scroller.scrollTop) || "",
      arrows: this.showsArrows ? "" : "off",
    });
  }

  repaintAll() {
    const canvas = /** @type {HTMLCanvasElement} */ (find("#overview canvas"));
    const { nodes, whole } = this.report;
    const painter = new Painter(canvas, this.report, whole);
    const height = canvas.clientHeight / Math.min(nodes.length, 4);
    nodes
      .slice(0, 4)
      .forEach((node, i) =>
        painter.states(node.states, this.report.schedulerCount(node), i * height, height),
      );
    this.redraw();
  }

  paint() {
    const last = this.lanes[this.lanes.length - 1];
    const limit = parseFloat(getComputedStyle(this.scroller).maxHeight) - 2;
    const height = Math.floor(Math.min(last.top + last.height, limit));
    this.canvas.style.height = `${height}px`;
    const painter = new Painter(this.canvas, this.report, this.view);
    this.paintAxis(painter, height);

    const top = Math.round(this.scroller.scrollTop);
    const figures = find("#names").querySelectorAll("small");
    painter.pen.translate(0, -top);
    /** @param {Lane} lane */
    const isShown = (lane) => lane.top + lane.height >= top && lane.top <= top + height;
    this.lanes.forEach((lane, i) => {
      if (!isShown(lane)) return;
      if (lane.row && lane.row === this.chosen)
        painter.box("wash", 0, lane.top, painter.width, lane.height);
      figures[i].textContent = painter.lane(lane);
    });
    find("#arrow-status").textContent = this.showsArrows ? this.paintArrows(painter) : "";
    find("#arrows").ariaPressed = String(this.showsArrows);
    if (!Number.isNaN(this.cursor))
      painter.box(
        "ink",
        clamp(Math.floor(painter.x(this.cursor)), -1, painter.width),
        top,
        1,
        height,
      );
    this.paintSuccessions(painter);
    for (const lane of this.lanes.filter(isShown)) painter.marks(lane);
    if (this.selection) {
      const [left, right] = [painter.x(this.selection.from), painter.x(this.selection.to)];
      painter.box("wash", left, top, right - left, height);
      for (const x of [left, right]) painter.box("accent", x, top, 1, height);
    }
    find("#merged").hidden = !painter.showedMerged;
    find("#merged code").textContent = this.commandForView();
  }

  /** @param {Painter} painter @param {number} height */
  paintAxis(painter, height) {
    const { view } = this;
    const { whole } = this.report;
    const span = view.to - view.from;
    const isNarrow = painter.width < NARROW_RULER;
    const count = isNarrow ? painter.width / (TICK_SPACING / 3) : painter.width / TICK_SPACING;
    const { step, times } = ticksIn(view, Math.ceil(count));
    const ticks = times.map((time) => {
      const x = Math.round(painter.x(time));
      const text = showInstant(time, view.to, step);
      const fits = x + painter.pen.measureText(text).width * 1.25 + 4 < painter.width;
      const isRaised = isNarrow && Math.round(time / step) % 2 === 1;
      const tick = html("span", isRaised ? "raised" : "", fits ? text : "");
      tick.style.left = `${x}px`;
      painter.box("line", x, 0, 1, height);
      return tick;
    });
    find("#ruler").classList.toggle("narrow", isNarrow);
    find("#ruler").replaceChildren(...ticks);
    find("#range").replaceChildren(
      html("b", "", `${showDuration(span)} in view`),
      `from ${showInstant(view.from, view.to, span / 100)}`,
    );
    const { style } = find("#window");
    style.left = `${(100 * (view.from - whole.from)) / (whole.to - whole.from)}%`;
    style.width = `${(100 * span) / (whole.to - whole.from)}%`;
  }

  /** @param {Painter} painter */
  paintSuccessions(painter) {
    for (const mark of this.report.marks) {
      const { next } = mark;
      if (!next || next.from < this.view.from || mark.from > this.view.to) continue;
      const [from, to] = [this.laneOf(mark.row), this.laneOf(next.row)];
      if (from?.pid && to?.pid) painter.succession(mark, from, next, to);
    }
  }

  /** Draws the messages in view unless they are too many, and says what it did. @param {Painter} painter */
  paintArrows(painter) {
    const { view, chosen, report } = this;
    /** @param {Row} row */
    const concerns = (row) =>
      !chosen ||
      ["scheduler", "threads"].includes(chosen.kind) ||
      [row, row.parent, row.home, row.node].includes(chosen);
    /** @param {number} time */
    const inView = (time) => time >= view.from && time <= view.to;
    const arrows = report.arrows.filter(
      (arrow) =>
        (inView(arrow.sent) || inView(arrow.received)) &&
        (concerns(arrow.from) || concerns(arrow.to)),
    );
    if (arrows.length === 0) return "";
    if (arrows.length > MOST_ARROWS) return "Zoom in or choose a row to see messages";
    for (const arrow of arrows) {
      const [from, to] = [this.laneOf(arrow.from), this.laneOf(arrow.to)];
      if (from && to && from !== to) painter.arrow(arrow, from, to);
    }
    const { arrowHalvings } = report.data;
    const sample = arrowHalvings ? `, from a sample of 1 in ${showCount(2 ** arrowHalvings)}` : "";
    return `${plural(arrows.length, "message")} in view${sample}`;
  }

  commandForView() {
    const [from, to] = [Math.floor(this.view.from), Math.ceil(this.view.to)];
    return `rookery report --from ${from}ns --to ${to}ns ${this.report.data.operands} detail.html`;
  }
}
