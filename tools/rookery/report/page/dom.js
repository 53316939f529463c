// dom.js: making elements. Strings only ever become text nodes, so no label can become markup.
/* exported find, html, svg, button, swatch, choice, showTip, hideTip, withTip, kindWasOff */
"use strict";

/** @typedef {Node | string} Child */

/** An element that page.html is known to have. @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {Child[]} children
 */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} className @param {() => void} action @param {Child[]} children */
function button(className, action, ...children) {
  const element = html("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} colour The name of a colour in page.css. */
function swatch(colour) {
  const element = html("i", "swatch");
  element.style.background = `var(--${colour})`;
  return element;
}

/**
 * A row of buttons, of which one is pressed: the one remembered under `key`, or else the first.
 * @param {string} key @param {string[]} names @param {(name: string) => void} chosen
 */
function choice(key, names, chosen) {
  /** @param {string} name */
  const press = (name) => {
    buttons.forEach((b, i) => (b.ariaPressed = String(names[i] === name)));
    remember({ [key]: name === names[0] ? "" : name });
    chosen(name);
  };
  const buttons = names.map((name) => button("", () => press(name), name));
  press(names.includes(recall(key)) ? recall(key) : names[0]);
  return html("div", "buttons", ...buttons);
}

/**
 * Shows a heading and lines beside a point of the window, or with no lines hides them.
 * @param {{clientX: number, clientY: number}} point @param {(Child | Child[])[]} lines
 */
function showTip(point, lines) {
  const tip = find("#tip");
  const { clientWidth, clientHeight } = document.documentElement;
  tip.hidden = lines.length === 0;
  tip.style.left = "0";
  tip.replaceChildren(...lines.map((line, i) => html(i ? "div" : "b", "", ...[line].flat())));
  /** @param {number} at @param {number} size @param {number} room */
  const beside = (at, size, room) => Math.max(0, at + size + 24 < room ? at + 14 : at - size - 14);
  tip.style.left = `${beside(point.clientX, tip.offsetWidth, clientWidth)}px`;
  tip.style.top = `${beside(point.clientY, tip.offsetHeight, clientHeight)}px`;
}

function hideTip() {
  find("#tip").hidden = true;
}

/**
 * Gives `element` a tip for a mouse that points at it, a finger that taps it, and the keyboard.
 * @template {HTMLElement | SVGElement} E @param {E} element @param {string[]} lines
 */
function withTip(element, ...lines) {
  element.tabIndex = 0;
  element.setAttribute("role", "img");
  element.setAttribute("aria-label", lines.join(": "));
  element.onpointermove = element.onpointerup = (event) => showTip(event, lines);
  element.onpointerleave = (event) => event.pointerType === "touch" || hideTip();
  element.onblur = hideTip;
  element.onkeyup = (event) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    if (event.key === "Tab") showTip({ clientX: x + width / 2, clientY: y + height / 2 }, lines);
  };
  return element;
}

/** What stands in for a view that has no data. @param {string} kind @param {string} what */
function kindWasOff(kind, what) {
  return html("p", "empty", `To see ${what}, record the kind `, html("code", "", kind), ".");
}
