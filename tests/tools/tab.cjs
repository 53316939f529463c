// A tab of a headless browser, used as a reader with a mouse, keys or fingers would.
"use strict";
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

const PATIENCE_MS = 180000;
const DESKTOP = { width: 1400, height: 1000 };

// Neither browser is to reach the network.
const SETTINGS = {
  chrome: {
    pipe: true,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-component-update",
      "--host-resolver-rules=MAP * ~NOTFOUND",
      ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    ],
  },
  firefox: {
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "dom.w3c_touch_events.enabled": 1,
      "general.smoothScroll": false,
    },
  },
};

class Tab {
  /** `faults` gathers the page's errors, and `requests` what it tried to load besides itself. */
  static async open(browser, executablePath) {
    const tab = new Tab();
    const patience = { timeout: PATIENCE_MS, protocolTimeout: PATIENCE_MS };
    tab.browser = await puppeteer.launch({
      browser,
      executablePath,
      ...patience,
      ...SETTINGS[browser],
    });
    [tab.page] = await tab.browser.pages();
    tab.page.setDefaultTimeout(PATIENCE_MS);
    tab.faults = [];
    tab.requests = [];
    tab.page.on("pageerror", (error) => tab.faults.push(String(error)));
    tab.page.on("console", (line) => line.type() === "error" && tab.faults.push(line.text()));
    tab.page.on(
      "request",
      (request) =>
        request.isNavigationRequest() ||
        request.url().startsWith("data:") ||
        tab.requests.push(request.url()),
    );
    await tab.resize();
    return tab;
  }

  /** Waits until the page has drawn what the last action asked for. */
  settle() {
    return this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done()))),
    );
  }

  async resize(size = DESKTOP) {
    await this.page.setViewport(size);
    await this.settle();
  }

  async load(path) {
    await this.page.goto(pathToFileURL(path).href);
    await this.settle();
  }

  async reload() {
    await this.page.reload();
    await this.settle();
  }

  /** The text of each visible element that matches, with single spaces. */
  texts(selector) {
    return this.page.evaluate(
      (wanted) =>
        [...document.querySelectorAll(wanted)]
          .filter((element) => element.getClientRects().length)
          .map((element) =>
            (element.innerText ?? element.textContent).trim().split(/\s+/).join(" "),
          ),
      selector,
    );
  }

  async text(selector) {
    return (await this.texts(selector)).join(" ");
  }

  /** Scrolls to the first visible element that matches and has `text`, and gives its box. */
  box(selector, text = "") {
    return this.page.evaluate(
      async (wanted, part) => {
        const found = [...document.querySelectorAll(wanted)].find(
          (element) => element.getClientRects().length && element.textContent.includes(part),
        );
        if (!found) throw new Error(`there is no ${wanted} with "${part}"`);
        found.scrollIntoView({ block: "nearest", inline: "nearest" });
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        return found.getBoundingClientRect().toJSON();
      },
      selector,
      text,
    );
  }

  async middle(selector, text) {
    const { x, y, width, height } = await this.box(selector, text);
    return [Math.round(x + width / 2), Math.round(y + height / 2)];
  }

  async click(selector, text) {
    await this.page.mouse.click(...(await this.middle(selector, text)));
    await this.settle();
  }

  async point(at) {
    await this.page.mouse.move(...at);
    await this.settle();
  }

  async drag(from, to) {
    await this.page.mouse.move(...from);
    await this.page.mouse.down();
    await this.page.mouse.move(...to);
    await this.page.mouse.up();
    await this.settle();
  }

  async holding(key, action) {
    await this.page.keyboard.down(key);
    await action();
    await this.page.keyboard.up(key);
  }

  async press(key, times = 1) {
    for (let i = 0; i < times; i++) await this.page.keyboard.press(key);
    await this.settle();
  }

  async tap(at) {
    await this.page.touchscreen.tap(...at);
    await this.settle();
  }

  /** Each stroke is where a finger lands, and where it is lifted. */
  async swipe(...strokes) {
    const fingers = [];
    for (const [from] of strokes) fingers.push(await this.page.touchscreen.touchStart(...from));
    for (const [i, [, to]] of strokes.entries()) await fingers[i].move(...to);
    await this.settle();
    for (const finger of fingers) await finger.end();
    await this.settle();
  }
}

module.exports = { Tab };
