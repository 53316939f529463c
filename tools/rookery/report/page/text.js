// text.js: quantities in words, as the command's other verbs write them.
/* exported showCount, showBrief, showDuration, showInstant, showBytes, showShare, plural, collating */
"use strict";

const TIME_UNITS = ["ns", "µs", "ms", "s"];
const counting = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const rounding = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const collating = new Intl.Collator("en", { numeric: true });
const shortening = new Intl.NumberFormat("en-US", { notation: "compact" });

/** 1,234,567, or 0.25. @param {number} n */
function showCount(n) {
  return (Math.abs(n) < 100 ? rounding : counting).format(n);
}

/** 1.2M. @param {number} n */
function showBrief(n) {
  return shortening.format(n);
}

/** @param {number} value @param {number} base @param {string[]} units */
function inUnits(value, base, units) {
  let unit = 0;
  for (; Math.abs(value) >= base - 0.5 && unit < units.length - 1; unit++) value /= base;
  return `${showCount(value)} ${units[unit]}`;
}

/** @param {number} ns */
function showDuration(ns) {
  return inUnits(ns, 1000, TIME_UNITS);
}

/** @param {number} bytes */
function showBytes(bytes) {
  return inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/**
 * A time in the unit that suits `scale`, with the digits to tell it from one `step` away.
 * @param {number} ns @param {number} scale @param {number} step
 */
function showInstant(ns, scale, step) {
  const unit = Math.min(Math.floor(Math.log10(Math.max(scale, 1)) / 3), TIME_UNITS.length - 1);
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

/** @param {number} part @param {number} whole */
function showShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return `${percent.toFixed(percent > 0 && percent < 9.95 ? 1 : 0)}%`;
}

/** @param {number} n @param {string} one */
function plural(n, one, many = `${one}s`) {
  return `${showCount(n)} ${n === 1 ? one : many}`;
}
