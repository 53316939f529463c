// Zooming and searching, for the image that flame_graph.c draws.
"use strict";

/** @typedef {{ element: Element, name: string, start: number, end: number, y: number }} Frame */

/**
 * In the order of the document, where a frame comes before those that it calls.
 * @type {Frame[]}
 */
const callFrames = [...document.querySelectorAll(".frame")].map((element) => {
  const start = Number(element.getAttribute("data-start"));
  return {
    element,
    name: (element.querySelector("text")?.textContent ?? "").toLowerCase(),
    start,
    end: start + Number(element.getAttribute("data-samples")),
    y: Number(element.getAttribute("y")),
  };
});

/** @param {string} id @param {string} text */
function setText(id, text) {
  document.getElementById(id)?.replaceChildren(text);
}

/** @param {Frame | undefined} chosen */
function zoomTo(chosen) {
  if (!chosen) return;
  const scale = 100 / (chosen.end - chosen.start);
  for (const { element, start, end, y } of callFrames) {
    const left = Math.max(start, chosen.start);
    const width = Math.max(Math.min(end, chosen.end) - left, 0);
    element.classList.toggle("hidden", width === 0);
    element.classList.toggle("above", y < chosen.y);
    element.setAttribute("x", `${(left - chosen.start) * scale}%`);
    element.setAttribute("width", `${width * scale}%`);
  }
}

/** @param {string} text */
function search(text) {
  let samples = 0;
  let counted = 0; // up to here, so that a match inside another adds nothing
  for (const { element, name, start, end } of callFrames) {
    const found =
      text !== "" && name.includes(text.toLowerCase()) && element !== callFrames[0].element;
    element.classList.toggle("found", found);
    if (found && start >= counted) {
      samples += end - start;
      counted = end;
    }
  }
  const share = samples && (100 * samples) / callFrames[0].end;
  setText("matched", text && `${share.toFixed(1)}% of all`);
}

for (const frame of callFrames) {
  const { element } = frame;
  for (const event of ["pointerenter", "focus"])
    element.addEventListener(event, () =>
      setText("detail", element.querySelector("title")?.textContent ?? ""),
    );
  element.addEventListener("click", () => zoomTo(frame));
}
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape") zoomTo(callFrames[0]);
  if (key === "Enter") zoomTo(callFrames.find(({ element }) => element === target));
});
document.getElementById("reset")?.addEventListener("click", () => zoomTo(callFrames[0]));
document.getElementById("search")?.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement) search(target.value);
});
