// paint.js: draws lanes on a canvas. A frame costs its pixels plus the segments in view.
/* exported Painter, segmentName */
"use strict";

/** From the bottom up, so that what does not fit is the least telling. */
const STACKING = /** @type {const} */ (["running", "collecting", "runnable", "blocked"]);

/** The least height of a column's lowest state, so that no brief run is invisible. */
const LEAST_HEIGHT = 1;
const LEAST_TEXT_WIDTH = 44;
const HATCH_SPACING = 6;
const MARK_RADIUS = 4;

/** To a half pixel, so that neighbouring columns can often be filled as one. @param {number} height */
function snap(height) {
  return Math.round(2 * height) / 2;
}

/**
 * What an exact segment's tag stands for, if anything.
 * @param {RunReport} report @param {Lane} lane @param {number} segment
 */
function segmentName(report, lane, segment) {
  if (lane.spans)
    return lane.spans.value(segment, 0)
      ? (report.spanNames.get(lane.spans.tag(segment)) ?? "span")
      : "";
  if (!lane.row) return "";
  const { kind, states } = lane.row;
  const blocked = states.value(segment, STATES.indexOf("blocked")) > 0;
  if (kind === "process") return blocked ? report.data.causes[states.tag(segment)] : "";
  if (kind !== "scheduler") return "";
  if (blocked) {
    const away = report.rows[states.tag(segment) - 1];
    return away ? `free: ${report.nameOf(away)} runs on another thread` : "asleep";
  }
  const busy = BUSY.some((channel) => states.value(segment, channel) > 0);
  return busy ? report.nameOf(report.rows[states.tag(segment)]) : "";
}

class Painter {
  /** Clears `canvas`, to show `view`. @param {HTMLCanvasElement} canvas @param {RunReport} report @param {Period} view */
  constructor(canvas, report, view) {
    this.report = report;
    this.view = view;
    this.width = Math.max(canvas.clientWidth, 1);
    this.style = getComputedStyle(canvas);
    /** Whether a merged segment was wide enough for its lack of detail to show. */
    this.showedMerged = false;
    const density = Math.ceil(devicePixelRatio); // whole, or seams show between columns
    canvas.width = this.width * density;
    canvas.height = canvas.clientHeight * density;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(density, density);
    this.pen.font = `10.5px ${this.style.fontFamily}`;
    this.pen.textBaseline = "middle";
  }

  /** @param {number} time */
  x(time) {
    return ((time - this.view.from) / (this.view.to - this.view.from)) * this.width;
  }

  /** @param {string} colour The name of a colour in page.css. */
  use(colour, alpha = 1) {
    this.pen.fillStyle = this.pen.strokeStyle = this.style.getPropertyValue(`--${colour}`);
    this.pen.globalAlpha = alpha;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height) {
    this.use(colour);
    this.pen.fillRect(x, y, width, height);
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  hatch(colour, x, y, width, height) {
    const { pen } = this;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, height);
    pen.clip();
    pen.beginPath();
    for (
      let foot = x - height - ((x + y) % HATCH_SPACING);
      foot < x + width;
      foot += HATCH_SPACING
    ) {
      pen.moveTo(foot, y + height);
      pen.lineTo(foot + height, y);
    }
    this.use(colour, 0.5);
    pen.stroke();
    pen.restore();
  }

  /** Fills each column from `base` up by its height. @param {Float64Array} heights @param {number} base */
  fillColumns(heights, base) {
    for (let x = 0, end = 0; x < heights.length; x = end) {
      while (end < heights.length && snap(heights[end]) === snap(heights[x])) end++;
      end = Math.max(end, x + 1);
      if (heights[x]) this.pen.fillRect(x, base - heights[x], end - x, heights[x]);
    }
  }

  /** Stacks the mean number in each state. @param {Track} track @param {number} capacity @param {number} top @param {number} height */
  states(track, capacity, top, height) {
    const layers = STACKING.map((state) =>
      track.sample([STATES.indexOf(state)], this.view, this.width),
    );
    for (let x = 0; x < this.width; x++) {
      let level = 0;
      for (const layer of layers) {
        const below = snap(level);
        if (layer[x] > 0)
          level = clamp(level + (layer[x] / capacity) * height, LEAST_HEIGHT, height);
        layer[x] = snap(level) > below ? snap(level) : 0;
      }
    }
    for (let i = layers.length - 1; i >= 0; i--) {
      this.use(STACKING[i]);
      this.fillColumns(layers[i], top + height);
    }
  }

  /** Names the segments that are wide enough. @param {Lane} lane @param {Track} track */
  captions(lane, track) {
    const [first, end] = track.within(this.view);
    for (let i = first; i < end; i++) {
      const left = Math.max(this.x(track.edges[i]), 0);
      const room = Math.min(this.x(track.edges[i + 1]), this.width) - left;
      const blocked = track.value(i, STATES.indexOf("blocked")) > 0;
      if (track.isBlurred(i)) {
        this.showedMerged ||= room > 6;
        continue;
      }
      const handedOff = lane.row?.kind === "scheduler" && blocked && track.tag(i) > 0;
      if (handedOff) this.hatch("running", left, lane.top + 2, room, lane.height - 3);
      if (room < LEAST_TEXT_WIDTH) continue;
      const name = [segmentName(this.report, lane, i), handedOff ? "handed off" : ""].find(
        (text) => this.pen.measureText(text).width <= room - 8,
      );
      this.use(handedOff ? "ink" : blocked ? "muted" : "on-bright", 0.85);
      this.pen.fillText(name ?? "", left + 4, lane.top + lane.height / 2 + 0.5);
    }
  }

  /** Hatches the range of each wide merged segment. @param {Gauge} track @param {string} colour @param {number} base @param {number} scale */
  blurredRanges(track, colour, base, scale) {
    track.spread(this.view, this.width, (i, left, right) => {
      if (right - left <= BLUR_COLUMNS || !track.isBlurred(i)) return;
      const [high, low] = [track.value(i, 0) * scale, track.value(i, 1) * scale];
      this.hatch(colour, left, base - high, right - left, Math.max(high - low, 1));
      this.showedMerged = true;
    });
  }

  /** Scales a chart to what is in view, and says what its peak is there. @param {Lane} lane @param {Chart} chart */
  chart(lane, chart) {
    const samples = chart.series.map(({ track }) => track.ranges(this.view, this.width));
    const peak = Math.max(...samples.map(({ high }) => Math.max(...high)));
    const bottom = Math.min(0, ...samples.map(({ low }) => Math.min(...low)));
    const scale = (lane.height - 7) / (Math.max(peak, 0) - bottom || 1);
    const base = lane.top + lane.height - 1 + bottom * scale;
    this.box("line", 0, lane.top + lane.height - 1, this.width, 1);
    chart.series.forEach(({ track, colour, filled }, i) => {
      const { high, low, blurred } = samples[i];
      const heights = high.map((value, x) => (blurred[x] ? low[x] : value) * scale);
      this.use(colour, filled ? 0.35 : 0.14);
      this.fillColumns(heights, base);
      this.blurredRanges(track, colour, base, scale);
      if (filled && colour === "total") return;
      this.use(colour);
      this.pen.beginPath();
      heights.forEach((height, x) => {
        const shows =
          (height || heights[x - 1] || heights[x + 1]) && !blurred[x] && !blurred[x - 1];
        if (shows) this.pen.lineTo(x + 0.5, base - height);
        else this.pen.moveTo(x + 0.5, base - height);
      });
      this.pen.stroke();
    });
    const isExact = peak === 0 || chart.series.some(({ track }) => track.reaches(peak, this.view));
    const ofOnePe = chart.series.filter(({ filled }) => filled).length > 1;
    return `${isExact ? "peak" : "at most"} ${chart.show(peak)}${ofOnePe ? " on a PE" : ""}`;
  }

  /** Draws a lane, and returns a figure for what is in view. @param {Lane} lane */
  lane(lane) {
    if (lane.chart) return this.chart(lane, lane.chart);
    if (lane.spans) {
      const heights = lane.spans
        .sample([0], this.view, this.width)
        .map((share) => share && Math.max(share * (lane.height - 3), LEAST_HEIGHT));
      this.use("span");
      this.fillColumns(heights, lane.top + lane.height - 1);
      this.captions(lane, lane.spans);
    }
    if (!lane.row) return "";
    const { states } = lane.row;
    this.states(states, lane.capacity ?? 1, lane.top + 2, lane.height - 3);
    this.captions(lane, states);
    if (!this.report.data.kinds.schedule) return "";
    return showShare(states.mean(BUSY, this.view), 1);
  }

  /** Draws the marks of a lane that are in view, but none over another of its kind. @param {Lane} lane */
  marks(lane) {
    const y = lane.top + lane.height / 2;
    const inView = lane.marks.filter(
      ({ from, to }) => to >= this.view.from && from <= this.view.to,
    );
    for (const mark of inView.filter(({ from, to }) => to > from)) {
      const [left, right] = [mark.from, mark.to].map((time) => clamp(this.x(time), 0, this.width));
      this.use(MARK_KINDS[mark.kind].colour, 0.2);
      this.pen.fillRect(left, lane.top + 2, right - left, lane.height - 3);
    }
    // A restart often follows within a pixel, and must not hide the crash.
    for (const kind of /** @type {const} */ (["stop", "restart", "fault", "crash"])) {
      let free = -Infinity;
      for (const mark of inView.filter((item) => item.kind === kind)) {
        const x = clamp(Math.round(this.x(mark.from)), MARK_RADIUS, this.width - MARK_RADIUS);
        if (mark.from < this.view.from || x < free) continue;
        this.sign(kind, x, y);
        free = x + 2 * MARK_RADIUS;
      }
    }
  }

  /** @param {Mark["kind"]} kind @param {number} x @param {number} y */
  sign(kind, x, y) {
    const r = MARK_RADIUS;
    const outlines = {
      crash: `m${-r} ${-r} l${2 * r} ${2 * r} m0 ${-2 * r} l${-2 * r} ${2 * r}`,
      stop: `m${1 - r} ${1 - r} h${r + 1} v${2 * r - 2} h${-r - 1} z`,
      restart: `m2 ${-r} l${1.5 * r} ${r} l${-1.5 * r} ${r} z`,
      fault: `m0 ${-r} l${r} ${r} l${-r} ${r} l${-r} ${-r} z`,
    };
    const path = new Path2D(`M${x} ${y} ${outlines[kind]}`);
    this.pen.lineWidth = 4;
    this.use("card");
    this.pen.stroke(path);
    this.pen.lineWidth = 2;
    this.use(MARK_KINDS[kind].colour);
    if (kind === "crash") this.pen.stroke(path);
    else this.pen.fill(path);
    this.pen.lineWidth = 1;
  }

  /** Joins the end of a process to the start of its replacement. @param {Mark} end @param {Lane} from @param {Mark} start @param {Lane} to */
  succession(end, from, start, to) {
    const { pen } = this;
    this.use("accent");
    pen.setLineDash([1, 2]);
    pen.beginPath();
    pen.moveTo(clamp(this.x(end.from), -1, this.width + 1), from.top + from.height / 2);
    for (const lane of [from, to])
      pen.lineTo(clamp(this.x(start.from), -1, this.width + 1), lane.top + lane.height / 2);
    pen.stroke();
    pen.setLineDash([]);
  }

  /** A message, from where it was sent to where it was received. @param {Arrow} arrow @param {Lane} from @param {Lane} to */
  arrow(arrow, from, to) {
    const [x0, x1] = [this.x(arrow.sent), this.x(arrow.received || arrow.sent)];
    const [y0, y1] = [from.top + from.height / 2, to.top + to.height / 2];
    const { pen } = this;
    this.use(arrow.from.node === arrow.to.node ? "ink" : "accent", 0.55);
    pen.setLineDash(Number.isNaN(arrow.received) ? [2, 3] : []);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.setLineDash([]);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const side of [-0.42, 0.42])
      pen.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    pen.fill();
  }
}
