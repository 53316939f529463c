// track.js: a quantity over time, as ../track.c wrote it, and its value in each column of pixels.
/* exported Track, Gauge, STATES, BLUR_COLUMNS, clamp, firstIndex */
"use strict";

/** @typedef {{from: number, to: number}} Period In nanoseconds. */

/** The channels of a track of states. */
const STATES = /** @type {const} */ (["running", "runnable", "blocked", "collecting"]);

/** The tag of a segment that stands for several steps. */
const MERGED = -1;

/** A merged segment that is wider on the screen shows its lack of detail. */
const BLUR_COLUMNS = 4;

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

/**
 * The least index below `count` from which on `test` holds, or `count`.
 * @param {number} count @param {(index: number) => boolean} test
 */
function firstIndex(count, test) {
  let low = 0;
  while (low < count) {
    const middle = (low + count) >> 1;
    if (test(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

class Track {
  /**
   * @param {number[]} cells For each segment: its duration, its tag and its channels.
   * @param {number} channels
   * @param {number} start
   */
  constructor(cells, channels, start) {
    this.cells = cells;
    this.stride = 2 + channels;
    this.length = cells.length / this.stride;
    /** Segment i lasts from edges[i] to edges[i + 1]. */
    this.edges = new Float64Array(this.length + 1).fill(start);
    for (let i = 0; i < this.length; i++)
      this.edges[i + 1] = this.edges[i] + cells[i * this.stride];
  }

  /** @param {number} segment */
  tag(segment) {
    return this.cells[segment * this.stride + 1];
  }

  /** @param {number} segment @param {number} channel */
  value(segment, channel) {
    return this.cells[segment * this.stride + 2 + channel];
  }

  /** The first segment in `period`, and the one after the last. @param {Period} period */
  within(period) {
    return [
      firstIndex(this.length, (i) => this.edges[i + 1] > period.from),
      firstIndex(this.length, (i) => this.edges[i] >= period.to),
    ];
  }

  /**
   * Calls `visit` for each segment in `period`, with its edges as columns out of `count`.
   * @param {Period} period @param {number} count
   * @param {(segment: number, left: number, right: number) => void} visit
   */
  spread(period, count, visit) {
    const scale = count / (period.to - period.from);
    const [first, end] = this.within(period);
    for (let i = first; i < end; i++) {
      const left = Math.max((this.edges[i] - period.from) * scale, 0);
      visit(i, left, Math.min((this.edges[i + 1] - period.from) * scale, count));
    }
  }

  /**
   * The mean sum of `channels` in each of `count` equal parts of `period`.
   * @param {number[]} channels @param {Period} period @param {number} count
   */
  sample(channels, period, count) {
    const columns = new Float64Array(count);
    this.spread(period, count, (i, left, right) => {
      let value = 0;
      for (const channel of channels) value += this.value(i, channel);
      for (let x = Math.floor(left); value !== 0 && x < right; x++)
        columns[x] += value * (Math.min(right, x + 1) - Math.max(left, x));
    });
    return columns;
  }

  /** @param {number[]} channels @param {Period} period */
  mean(channels, period) {
    return this.sample(channels, period, 1)[0];
  }

  /** The length of the longest merged segment that `period` has only a part of. @param {Period} period */
  blur(period) {
    const [first, end] = this.within(period);
    const cut = [first, end - 1].filter(
      (i) =>
        first < end &&
        this.isBlurred(i) &&
        (this.edges[i] < period.from || this.edges[i + 1] > period.to),
    );
    return Math.max(0, ...cut.map((i) => this.edges[i + 1] - this.edges[i]));
  }

  /** Whether merging has lost what happened within a segment. @param {number} segment */
  isBlurred(segment) {
    return this.tag(segment) === MERGED;
  }
}

/** A level, such as a heap's size. Each segment has its highest and its lowest value. */
class Gauge extends Track {
  /** @param {number[]} cells @param {number} start */
  constructor(cells, start) {
    super(cells, 2, start);
  }

  /** @param {number} segment */
  isBlurred(segment) {
    return this.value(segment, 0) !== this.value(segment, 1);
  }

  /**
   * For each of `count` equal parts of `period`: its highest and lowest value, and whether those
   * are only the bounds of a merged segment that is several parts wide.
   * @param {Period} period @param {number} count
   */
  ranges(period, count) {
    const high = new Float64Array(count).fill(-Infinity);
    const low = new Float64Array(count).fill(Infinity);
    const blurred = new Uint8Array(count);
    this.spread(period, count, (i, left, right) => {
      for (let x = Math.floor(left); x < right; x++) {
        high[x] = Math.max(high[x], this.value(i, 0));
        low[x] = Math.min(low[x], this.value(i, 1));
        if (right - left > BLUR_COLUMNS && this.isBlurred(i)) blurred[x] = 1;
      }
    });
    /** @param {number} value */
    const orZero = (value) => (Number.isFinite(value) ? value : 0);
    return { high: high.map(orZero), low: low.map(orZero), blurred };
  }

  /** @param {Period} period */
  range(period) {
    const { high, low } = this.ranges(period, 1);
    return { high: high[0], low: low[0] };
  }

  /** Whether `value` is known to occur in `period`, and not only near it. @param {number} value @param {Period} period */
  reaches(value, period) {
    const [first, end] = this.within(period);
    for (let i = first; i < end; i++) {
      const inside = this.edges[i] >= period.from && this.edges[i + 1] <= period.to;
      if (this.value(i, 0) === value && (inside || !this.isBlurred(i))) return true;
    }
    return false;
  }
}
