// track.js: a quantity over time, as ../track.c wrote it, and its value in each column of pixels.
/* exported Track, STATES, MERGED, clamp, firstIndex */
"use strict";

/** @typedef {{from: number, to: number}} Period In nanoseconds. */

/** The channels of a track of states. */
const STATES = /** @type {const} */ (["running", "runnable", "blocked", "collecting"]);

/** The tag of a segment that stands for several steps. */
const MERGED = -1;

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
   * @param {number} channels One for a gauge, whose merged segments hold peaks and not means.
   * @param {number} start
   */
  constructor(cells, channels, start) {
    this.cells = cells;
    this.isGauge = channels === 1;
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
   * The sum of `channels` in each of `count` equal parts of `period`: its mean there, or its peak.
   * @param {number[]} channels @param {Period} period @param {number} count
   */
  sample(channels, period, count, peaks = this.isGauge) {
    const columns = new Float64Array(count).fill(peaks ? -Infinity : 0);
    const scale = count / (period.to - period.from);
    const [first, end] = this.within(period);
    for (let i = first; i < end; i++) {
      let value = 0;
      for (const channel of channels) value += this.value(i, channel);
      if (value === 0 && !peaks) continue;
      const left = Math.max((this.edges[i] - period.from) * scale, 0);
      const right = Math.min((this.edges[i + 1] - period.from) * scale, count);
      for (let x = Math.floor(left); x < right; x++) {
        if (peaks) columns[x] = Math.max(columns[x], value);
        else columns[x] += value * (Math.min(right, x + 1) - Math.max(left, x));
      }
    }
    return peaks ? columns.map((peak) => (peak === -Infinity ? 0 : peak)) : columns;
  }

  /** @param {number[]} channels @param {Period} period */
  mean(channels, period) {
    return this.sample(channels, period, 1, false)[0];
  }

  /** @param {number[]} channels @param {Period} period */
  peak(channels, period) {
    return this.sample(channels, period, 1, true)[0];
  }
}
