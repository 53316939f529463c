// gestures.js: what a mouse and fingers do to the timeline.
/* exported listenForGestures */
"use strict";

/** A press that moves less is a click. */
const DRAG_PIXELS = 4;
/** The same for a finger, which is less steady. */
const TAP_PIXELS = 10;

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
  const { canvas, scroller, lanes } = timeline;
  const y = event.clientY - canvas.getBoundingClientRect().top + scroller.scrollTop;
  return lanes.find((lane) => y >= lane.top && y < lane.top + lane.height);
}

/** @param {Timeline} timeline @param {PointerEvent} event */
function hover(timeline, event) {
  const time = timeAt(timeline.view, across(timeline.canvas, event));
  showTip(event, timeline.describe(laneUnder(timeline, event), time));
}

/** One finger pans and two zoom, each staying on its moment. A tap reads a spot. @param {Timeline} timeline */
function fingers(timeline) {
  const { canvas } = timeline;
  /** Where each finger is, and the moment that it holds. @type {Map<number, {share: number, time: number}>} */
  const held = new Map();
  let moved = false;
  const takeHold = () =>
    held.forEach((finger) => (finger.time = timeAt(timeline.view, finger.share)));
  return {
    /** @param {PointerEvent} event */
    down(event) {
      moved = held.size > 0;
      held.set(event.pointerId, { share: across(canvas, event), time: 0 });
      takeHold();
    },
    /** @param {PointerEvent} event */
    move(event) {
      const finger = held.get(event.pointerId);
      const share = across(canvas, event);
      if (!finger) return;
      moved ||= Math.abs(share - finger.share) * canvas.clientWidth >= TAP_PIXELS;
      if (!moved) return;
      finger.share = share;
      const [a, b = a] = held.values();
      const apart = Math.max(Math.abs(a.share - b.share), TAP_PIXELS / canvas.clientWidth);
      const { from, to } = timeline.view;
      const span = a.time === b.time ? to - from : Math.abs(a.time - b.time) / apart;
      const start = (a.time + b.time - (a.share + b.share) * span) / 2;
      timeline.show(start, start + span);
    },
    /** @param {PointerEvent} event */
    up(event) {
      const finger = held.get(event.pointerId);
      if (finger && !moved && event.type === "pointerup") {
        timeline.cursor = finger.time;
        timeline.redraw();
        hover(timeline, event);
      }
      held.delete(event.pointerId);
      takeHold();
    },
  };
}

/** Dragging selects a period, or with Shift pans. A click chooses a row. @param {Timeline} timeline */
function mouse(timeline) {
  const { canvas } = timeline;
  /** @type {{share: number, view: Period, pans: boolean, moved: boolean} | undefined} */
  let drag;
  return {
    /** @param {PointerEvent} event */
    down(event) {
      if (event.button !== 0) return;
      drag = {
        share: across(canvas, event),
        view: timeline.view,
        pans: event.shiftKey,
        moved: false,
      };
      canvas.setPointerCapture(event.pointerId);
    },
    /** @param {PointerEvent} event */
    move(event) {
      if (!drag) return hover(timeline, event);
      const share = across(canvas, event);
      drag.moved ||= Math.abs(share - drag.share) * canvas.clientWidth >= DRAG_PIXELS;
      if (!drag.moved) return;
      const [start, now] = [timeAt(drag.view, drag.share), timeAt(drag.view, share)];
      if (drag.pans) return timeline.show(drag.view.from + start - now, drag.view.to + start - now);
      timeline.selection = { from: Math.min(start, now), to: Math.max(start, now) };
      showTip(event, [showDuration(Math.abs(now - start))]);
      timeline.redraw();
    },
    /** @param {PointerEvent} event */
    up(event) {
      const { selection } = timeline;
      if (drag && event.type === "pointerup") {
        if (selection) timeline.show(selection.from, selection.to);
        else if (!drag.moved) timeline.choose(laneUnder(timeline, event)?.row);
      }
      drag = timeline.selection = undefined;
      hideTip();
      timeline.redraw();
    },
  };
}

/** @param {Timeline} timeline */
function listenToPlot(timeline) {
  const { canvas } = timeline;
  const [touch, other] = [fingers(timeline), mouse(timeline)];
  /** @param {PointerEvent} event */
  const device = (event) => (event.pointerType === "touch" ? touch : other);
  canvas.onpointerdown = (event) => device(event).down(event);
  canvas.onpointermove = (event) => device(event).move(event);
  canvas.onpointerup = canvas.onpointercancel = (event) => device(event).up(event);
  canvas.onpointerleave = (event) => device(event) === touch || hideTip();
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
      hideTip();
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
  find("#zoom-in").onclick = () => timeline.zoom(2);
  find("#zoom-out").onclick = () => timeline.zoom(0.5);
  find("#zoom-reset").onclick = () => timeline.showAll();
  find("#arrows").onclick = () => {
    timeline.showsArrows = !timeline.showsArrows;
    timeline.redraw();
  };
  // A finger's tip stays until the next touch, wherever that is.
  document.addEventListener("pointerdown", hideTip, { capture: true });
  listenToPlot(timeline);
  listenToOverview(timeline);
}
