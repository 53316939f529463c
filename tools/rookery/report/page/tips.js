// tips.js: what the timeline says of one spot of a lane.
/* exported describeSpot */
"use strict";

/** How near to a mark a spot has to be, in pixels. */
const MARK_REACH = 8;
const LISTED_MARKS = 6;

/** A level that changes within the pixel, or is merged there, is given as its range.
 * @param {Gauge} gauge @param {Period} pixel @param {(value: number) => string} show */
function showRange(gauge, pixel, show) {
  const { high, low } = gauge.range(pixel);
  return high === low ? show(high) : `${show(low)} to ${show(high)}`;
}

/** @param {Chart} chart @param {Period} pixel */
function describeChart(chart, pixel) {
  return chart.series
    .map((series) => ({ series, high: series.track.range(pixel).high }))
    .sort((a, b) => b.high - a.high)
    .slice(0, 12)
    .map(({ series: { colour, name, track } }) => [
      swatch(colour),
      `${name}: ${showRange(track, pixel, chart.show)}`,
    ]);
}

/** @param {RunReport} report @param {Lane} lane @param {Track} track @param {Period} pixel @returns {Child[][]} */
function describeTrack(report, lane, track, pixel) {
  const [first, end] = track.within(pixel);
  const exact = end - first === 1 && !track.isBlurred(first);
  const name = exact ? segmentName(report, lane, first) : "";
  const lasting = `for ${showDuration(track.edges[end] - track.edges[first])}`;
  if (lane.spans) return name ? [[swatch("span"), `${name} ${lasting}`]] : [];
  const isScheduler = lane.row?.kind === "scheduler";
  return STATES.flatMap((state, channel) => {
    const mean = track.mean([channel], pixel);
    if (mean === 0) return [];
    const word = isScheduler && state === "blocked" ? "without work" : state;
    let text = `${word} ${showShare(mean, 1)} of the time`;
    if (lane.capacity) text = `${showCount(mean)} ${word}${exact ? "" : " on average"}`;
    else if (exact && word !== state) text = `${name}, ${lasting}`;
    else if (exact) text = `${word} ${lasting}${name ? `: ${name}` : ""}`;
    return [[swatch(state), text]];
  });
}

/** @param {Lane} lane @param {Period} pixel @returns {Child[][]} */
function describeMarks(lane, pixel) {
  const reach = MARK_REACH * (pixel.to - pixel.from);
  const near = lane.marks.filter(
    ({ from, to }) => from - reach <= pixel.from && pixel.from <= to + reach,
  );
  const lines = near.slice(0, LISTED_MARKS).map((mark) => {
    const at = showInstant(mark.from, mark.from, mark.from / 1000);
    const lasting = mark.to > mark.from ? `, for ${showDuration(mark.to - mark.from)}` : "";
    const next = mark.next
      ? `; ${mark.next.pid} replaced it ${showDuration(mark.next.from - mark.from)} later`
      : "";
    const subject = mark.kind === "fault" ? `${mark.subject}:` : mark.subject;
    return [markSign(mark.kind), `${subject} ${mark.what} at ${at}${lasting}${next}`];
  });
  const rest = near.length - lines.length;
  return rest > 0 ? [...lines, [`and ${showCount(rest)} more`]] : lines;
}

/**
 * The lines of a tip.
 * @param {RunReport} report @param {Lane} lane @param {Period} pixel @returns {(Child | Child[])[]}
 */
function describeSpot(report, lane, pixel) {
  const { chart, row } = lane;
  const track = lane.spans ?? row?.states;
  const lines = [
    ...describeMarks(lane, pixel),
    ...(chart ? describeChart(chart, pixel) : []),
    ...(track ? describeTrack(report, lane, track, pixel) : []),
  ];
  if (lines.length === 0) return [];
  const facts = [`at ${showInstant(pixel.from, pixel.to, pixel.to - pixel.from)}`];
  if (row?.heap.range(pixel).high) facts.push(`heap ${showRange(row.heap, pixel, showBytes)}`);
  if (row?.queue.range(pixel).high)
    facts.push(`messages waiting: ${showRange(row.queue, pixel, showCount)}`);
  const tracks = chart?.series.map((series) => series.track) ?? (track ? [track] : []);
  const blur = Math.max(0, ...tracks.map((item) => item.blur(pixel)));
  if (blur > pixel.to - pixel.from) facts.push(`merged over ${showDuration(blur)}`);
  return [
    row ? report.fullNameOf(row) : lane.name,
    ...lines,
    html("span", "muted", facts.join(" · ")),
  ];
}
