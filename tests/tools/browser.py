"""Drives a headless Chromium through its DevTools pipe, as a user with a mouse and keys would."""

import base64
import fcntl
import json
import os
import select
import signal
import subprocess
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
CONTROL, SHIFT = 2, 8

Point = tuple[float, float]


class Browser:
    """One tab. `faults` gathers the page's errors, and `requests` what it tried to load."""

    def __init__(self, program: str, profile: Path) -> None:
        its_input, self._commands = os.pipe()
        self._replies, its_output = os.pipe()

        def place_pipes() -> None:  # Chromium reads descriptor 3 and writes 4
            spares = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5) for fd in (its_input, its_output)]
            for place, spare in enumerate(spares, start=3):
                os.dup2(spare, place)

        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            [program, *FLAGS, *sandbox, f"--user-data-dir={profile}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            close_fds=False,
            preexec_fn=place_pipes,
            start_new_session=True,
        )
        os.close(its_input)
        os.close(its_output)
        self._unread = b""
        self._last_id = 0
        self._loaded = False
        self._session: dict[str, str] = {}
        self.faults: list[str] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1400, 1000)

    def close(self) -> None:
        os.close(self._commands)  # which asks it to end
        try:
            self._process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
        os.close(self._replies)

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._replies], [], [], PATIENCE_SECONDS)
            more = os.read(self._replies, 1 << 20) if ready else b""
            if not more:
                raise RuntimeError("Chromium does not answer")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        logged_error = event == "Log.entryAdded" and message["params"]["entry"]["level"] == "error"
        if logged_error or event == "Runtime.exceptionThrown":
            self.faults.append(json.dumps(message["params"]))
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        self._loaded |= event == "Page.loadEventFired"
        return message

    def call(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']}")
        return reply["result"].get("value")

    def settle(self) -> None:
        """Waits until the page has drawn what the last action asked for."""
        self.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)
        self.settle()

    def open(self, page: Path) -> None:
        self.requests.clear()
        self._loaded = False
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self._loaded:
            self._receive()
        self.settle()

    def texts(self, selector: str) -> list[str]:
        """The text of each visible element that matches."""
        found: list[str] = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter(e => e.getClientRects().length).map(e => e.innerText ?? e.textContent)"
        )
        return found

    def box(self, selector: str, text: str = "") -> dict[str, float]:
        """Scrolls to the first visible element that matches and has `text`, and gives its box."""
        found: dict[str, float] = self.evaluate(
            f"{{ const e = [...document.querySelectorAll({json.dumps(selector)})].find("
            f"    e => e.getClientRects().length && e.textContent.includes({json.dumps(text)}));"
            "  e.scrollIntoView({block: 'nearest'}); e.getBoundingClientRect().toJSON() }"
        )
        self.settle()
        return found

    def mouse(self, action: str, at: Point, **details: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=at[0], y=at[1], **details)
        self.settle()

    def drag(self, start: Point, end: Point, modifiers: int = 0) -> None:
        for action, at in (("Pressed", start), ("Moved", end), ("Released", end)):
            self.mouse(action, at, button="left", clickCount=1, modifiers=modifiers)

    def click(self, selector: str, text: str = "") -> None:
        box = self.box(selector, text)
        middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.drag(middle, middle)

    def press(self, key: str) -> None:
        for action in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=action, key=key)
        self.settle()

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
