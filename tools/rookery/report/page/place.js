// place.js: keeps what the reader has chosen in the page's address, for a reload or a link.
/* exported recall, recallNumber, remember */
"use strict";

/** Browsers refuse a page that changes its address much more often. */
const ADDRESS_EVERY_MS = 300;

const place = new URLSearchParams(location.hash.slice(1));
let addressTimer = 0;

function writeAddress() {
  const hash = place.toString();
  addressTimer = 0;
  if (hash === location.hash.slice(1)) return;
  history.replaceState(null, "", hash ? `#${hash}` : location.href.split("#")[0]);
  addressTimer = setTimeout(writeAddress, ADDRESS_EVERY_MS);
}

/** @param {string} key */
function recall(key) {
  return place.get(key) ?? "";
}

/** @param {string} key @param {number} otherwise */
function recallNumber(key, otherwise) {
  const value = parseFloat(recall(key));
  return Number.isFinite(value) ? value : otherwise;
}

/** An empty value is the default, and is left out. @param {Record<string, string | number>} values */
function remember(values) {
  for (const [key, value] of Object.entries(values)) {
    if (value === "") place.delete(key);
    else place.set(key, String(value));
  }
  if (!addressTimer) writeAddress();
}

addEventListener("hashchange", () => location.reload());
