// tips.js: what the timeline says of the spot under the pointer.
/* exported describeSpot */
"use strict";

/** @param {Chart} chart @param {Period} pixel */
function describeChart(chart, pixel) {
  return chart.series
    .map((series) => ({ series, value: series.track.sample(chart.channels, pixel, 1)[0] }))
    .sort((a, b) => b.value - a.value)
    .slice(0, 12)
    .map(({ series, value }) => [swatch(series.colour), `${series.name}: ${chart.show(value)}`]);
}

/** @param {RunReport} report @param {Lane} lane @param {Track} track @param {Period} pixel @returns {Child[][]} */
function describeTrack(report, lane, track, pixel) {
  const [first, end] = track.within(pixel);
  const exact = end - first === 1 && track.tag(first) !== MERGED;
  const name = exact ? segmentName(report, lane, first) : "";
  const lasting = `for ${showDuration(track.edges[end] - track.edges[first])}`;
  if (lane.spans) return name ? [[swatch("span"), `${name} ${lasting}`]] : [];
  const isScheduler = lane.row?.kind === "scheduler";
  return STATES.flatMap((state, channel) => {
    const mean = track.mean([channel], pixel);
    if (mean === 0) return [];
    const asleep = isScheduler && state === "blocked";
    const word = asleep ? "asleep" : state;
    let text = `${word} ${showShare(mean, 1)} of the time`;
    if (lane.capacity) text = `${showCount(mean)} ${word}${exact ? "" : " on average"}`;
    else if (exact) text = `${word} ${lasting}${name && !asleep ? `: ${name}` : ""}`;
    return [[swatch(state), text]];
  });
}

/**
 * The lines of a tip.
 * @param {RunReport} report @param {Lane} lane @param {Period} pixel @returns {(Child | Child[])[]}
 */
function describeSpot(report, lane, pixel) {
  const track = lane.spans ?? lane.row?.states;
  const lines = lane.chart
    ? describeChart(lane.chart, pixel)
    : track
      ? describeTrack(report, lane, track, pixel)
      : [];
  if (lines.length === 0) return [];
  const facts = [`at ${showInstant(pixel.from, pixel.to, pixel.to - pixel.from)}`];
  if (lane.row) {
    const [heap, queue] = [lane.row.heap.peak([0], pixel), lane.row.queue.peak([0], pixel)];
    if (heap) facts.push(`heap ${showBytes(heap)}`);
    if (queue) facts.push(`${plural(queue, "message")} waiting`);
  }
  const title = lane.row ? report.fullNameOf(lane.row) : lane.name;
  return [title, ...lines, html("span", "muted", facts.join(" · "))];
}
