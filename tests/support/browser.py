"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from .daemon import until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe"]


class Browser:
    def __init__(self, folder):
        program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
        flags = FLAGS + [f"--user-data-dir={folder / 'chromium'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        # It reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.DEVNULL, start_new_session=True,
                                        env=os.environ | {"TMPDIR": str(folder)})
        self.unread, self.serial, self.session, self.events = b"", 0, {}, []

    def __enter__(self):
        return self

    @contextlib.contextmanager
    def tab(self):
        """The other calls act on this tab, which starts with nothing stored."""
        target = self.call("Target.createTarget", url="about:blank")
        self.session, self.events = self.call("Target.attachToTarget", flatten=True, **target), []
        self.call("Runtime.enable")
        self.call("Network.enable")
        try:
            yield self
        finally:
            self.session = {}
            self.call("Target.closeTarget", **target)

    def __exit__(self, *_):
        with self.process, contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.serial += 1
        self.process.stdin.write(json.dumps({"id": self.serial, "method": method, "params": params} | self.session)
                                 .encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.serial:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url):
        self.call("Page.navigate", url=url)

    def reload(self):
        """Waits until the old document is gone."""
        self.evaluate("window.reloading = true")
        self.call("Page.reload")
        until(lambda: not self.evaluate("window.reloading"), "the reload")

    def emulate(self, width, scheme):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def all(self, selector, member="textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.{member})")

    def expect(self, selector, want, member="textContent"):
        """Waits until exactly these are shown."""
        with contextlib.suppress(AssertionError):
            until(lambda: self.all(selector, member) == want)
        assert self.all(selector, member) == want

    def wait_for(self, selector, text):
        until(lambda: any(text in found for found in self.all(selector)), f"{text!r} in {selector}")

    def click(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")

    def fill(self, selector, *values):
        """Types a value into each field that matches."""
        self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).forEach((field, place) => {{"
                      f"field.value = {json.dumps(values)}[place]; field.dispatchEvent(new Event('change')); }})")

    def submit(self, field, value):
        self.evaluate(f"(field => {{ field.value = {json.dumps(value)}; field.form.requestSubmit(); }})"
                      f"(document.querySelector({json.dumps(field)}))")

    def screenshot(self, path, above=None):
        """All of the page, or what lies above an element."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        if above:
            size["height"] = self.all(above, "offsetTop")[0] - 1
        shot = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=size | {"scale": 1})
        path.write_bytes(base64.b64decode(shot["data"]))
