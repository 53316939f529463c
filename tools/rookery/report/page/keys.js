// keys.js: what the keys do while the focus is in the timeline.
/* exported listenForKeys */
"use strict";

const CURSOR_STEPS = 40;

function laneCells() {
  return /** @type {HTMLElement[]} */ ([...find("#names").children]);
}

function focusedLane() {
  return laneCells().findIndex((cell) => cell === document.activeElement);
}

/** Shows the tip of the lane that has the focus, at the cursor. @param {Timeline} timeline */
function readCursor(timeline) {
  const { view, canvas, lanes } = timeline;
  const index = focusedLane();
  if (index < 0) return hideTip();
  if (!(timeline.cursor >= view.from && timeline.cursor < view.to))
    timeline.cursor = (view.from + view.to) / 2;
  timeline.redraw();
  const plot = canvas.getBoundingClientRect();
  const clientX = plot.x + (plot.width * (timeline.cursor - view.from)) / (view.to - view.from);
  const clientY = laneCells()[index].getBoundingClientRect().bottom - 8;
  showTip({ clientX, clientY }, timeline.describe(lanes[index], timeline.cursor));
}

/** Moves the focus to the next lane that can have it. @param {1 | -1} direction */
function changeLane(direction) {
  const cells = laneCells();
  let index = focusedLane() < 0 ? 0 : focusedLane() + direction;
  while (cells[index]?.tabIndex < 0) index += direction;
  cells[index]?.focus();
}

/** Moves the cursor a step, but not past a mark of its lane. @param {Timeline} timeline @param {1 | -1} direction */
function moveCursor(timeline, direction) {
  if (focusedLane() < 0) return changeLane(1);
  const { view, cursor, report } = timeline;
  const step = (view.to - view.from) / CURSOR_STEPS;
  const distances = timeline.lanes[focusedLane()].marks.map(
    ({ from }) => (from - cursor) * direction,
  );
  const moved =
    cursor + direction * Math.min(step, ...distances.filter((distance) => distance >= 1));
  timeline.cursor = clamp(moved, report.whole.from, report.whole.to - 1);
  if (timeline.cursor < view.from || timeline.cursor >= view.to) timeline.pan(direction / 2);
}

/** @param {Timeline} timeline */
function listenForKeys(timeline) {
  /** @param {number} factor */
  const zoom = (factor) => {
    const { cursor, view } = timeline;
    timeline.zoom(factor, cursor >= view.from && cursor <= view.to ? cursor : undefined);
  };
  /** @param {1 | -1} direction @param {KeyboardEvent} event */
  const sideways = (direction, event) =>
    event.shiftKey ? moveCursor(timeline, direction) : timeline.pan(direction / 5);
  /** @type {Map<string, (event: KeyboardEvent) => void>} */
  const keys = new Map(
    Object.entries({
      "+": () => zoom(2),
      "=": () => zoom(2),
      "-": () => zoom(0.5),
      0: () => timeline.showAll(),
      ArrowLeft: (/** @type {KeyboardEvent} */ event) => sideways(-1, event),
      ArrowRight: (/** @type {KeyboardEvent} */ event) => sideways(1, event),
      ArrowUp: () => changeLane(-1),
      ArrowDown: () => changeLane(1),
    }),
  );
  find("#timeline").addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      timeline.cursor = NaN;
      timeline.choose(undefined);
    }
    const action = keys.get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
    readCursor(timeline);
  });
  // By the time that Tab is let go, the focus has moved and its lane has been scrolled to.
  find("#names").addEventListener("keyup", (event) => event.key === "Tab" && readCursor(timeline));
  find("#names").addEventListener("focusout", hideTip);
  document.addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
}
