// gestures.js: what the pointer, the wheel and the keys do to the timeline.
/* exported listenForGestures */
"use strict";

/** A press that moves less is a click. */
const DRAG_PIXELS = 4;

/** How far across `element` the pointer is, from 0 to 1. @param {HTMLElement} element @param {MouseEvent} event */
function across(element, event) {
  return clamp((event.clientX - element.getBoundingClientRect().left) / element.clientWidth, 0, 1);
}

/** @param {Period} period @param {number} share */
function timeAt(period, share) {
  return period.from + share * (period.to - period.from);
}

/** @param {Timeline} timeline @param {MouseEvent} event */
function laneUnder(timeline, event) {
  const y = event.offsetY + timeline.scroller.scrollTop;
  return timeline.lanes.find((lane) => y >= lane.top && y < lane.top + lane.height);
}

/** @param {Timeline} timeline @param {PointerEvent} event */
function hover(timeline, event) {
  const { view, canvas, report } = timeline;
  const lane = laneUnder(timeline, event);
  const share = across(canvas, event);
  const pixel = { from: timeAt(view, share), to: timeAt(view, share + 1 / canvas.clientWidth) };
  showTip(event, lane ? describeSpot(report, lane, pixel) : []);
}

/** Dragging selects a period, or with Shift or a finger pans. @param {Timeline} timeline */
function listenToPlot(timeline) {
  const { canvas } = timeline;
  /** @type {{share: number, view: Period, pans: boolean, moved: boolean} | undefined} */
  let drag;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const pans = event.shiftKey || event.pointerType === "touch";
    drag = { share: across(canvas, event), view: timeline.view, pans, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return hover(timeline, event);
    const share = across(canvas, event);
    drag.moved ||= Math.abs(share - drag.share) * canvas.clientWidth >= DRAG_PIXELS;
    if (!drag.moved) return;
    const [start, now] = [timeAt(drag.view, drag.share), timeAt(drag.view, share)];
    if (drag.pans) return timeline.show(drag.view.from + start - now, drag.view.to + start - now);
    timeline.selection = { from: Math.min(start, now), to: Math.max(start, now) };
    showTip(event, [showDuration(Math.abs(now - start))]);
    timeline.redraw();
  };
  canvas.onpointerup = (event) => {
    if (timeline.selection) timeline.show(timeline.selection.from, timeline.selection.to);
    else if (drag && !drag.moved) timeline.choose(laneUnder(timeline, event)?.row);
  };
  canvas.onpointerleave = (event) => showTip(event, []);
  canvas.addEventListener("lostpointercapture", (event) => {
    drag = timeline.selection = undefined;
    showTip(event, []);
    timeline.redraw();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
      // A pinch comes as a wheel with Ctrl.
      if (event.ctrlKey || event.metaKey)
        timeline.zoom(
          2 ** clamp((-event.deltaY * unit) / 100, -1, 1),
          timeAt(timeline.view, across(canvas, event)),
        );
      else if (Math.abs(sideways) >= Math.abs(event.deltaY))
        timeline.pan((sideways * unit) / canvas.clientWidth);
      else return;
      event.preventDefault();
      showTip(event, []);
    },
    { passive: false },
  );
}

/** Pressing the overview centres the view there. @param {Timeline} timeline */
function listenToOverview(timeline) {
  const overview = find("#overview");
  /** @param {PointerEvent} event */
  const centre = (event) => {
    if (!overview.hasPointerCapture(event.pointerId)) return;
    const middle = timeAt(timeline.report.whole, across(overview, event));
    const half = (timeline.view.to - timeline.view.from) / 2;
    timeline.show(middle - half, middle + half);
  };
  overview.onpointermove = centre;
  overview.onpointerdown = (event) => {
    overview.setPointerCapture(event.pointerId);
    centre(event);
  };
}

/** @param {Timeline} timeline */
function listenForGestures(timeline) {
  const zoomIn = () => timeline.zoom(2);
  const zoomOut = () => timeline.zoom(0.5);
  const showAll = () => timeline.show(timeline.report.whole.from, timeline.report.whole.to);
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: showAll,
    ArrowLeft: () => timeline.pan(-0.2),
    ArrowRight: () => timeline.pan(0.2),
    Escape: () => timeline.choose(undefined),
  };
  document.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key]?.();
  });
  find("#zoom-in").onclick = zoomIn;
  find("#zoom-out").onclick = zoomOut;
  find("#zoom-reset").onclick = showAll;
  find("#arrows").onclick = () => {
    timeline.showsArrows = !timeline.showsArrows;
    find("#arrows").ariaPressed = String(timeline.showsArrows);
    timeline.redraw();
  };
  listenToPlot(timeline);
  listenToOverview(timeline);
}
