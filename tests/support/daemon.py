"""Runs `dwctl serve` for a test, with its log, its HTTP port and, if wanted, a clock that the test sets."""

import contextlib
import ctypes
import json
import mmap
import os
import re
import signal
import subprocess
import time
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path

from .harness import event, text_of

WAIT_S = 30
TICK_S = 0.5  # how often the daemon looks at the clock


def until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + WAIT_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {WAIT_S} s for {what}")
        time.sleep(0.02)
    return value


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def inserts(*ids, ts=1592100000, v="x"):
    """One line for each id."""
    return text_of(event("insert", ts, {"id": n, "v": v}) for n in ids)


def stored_ids(w, count):
    """Waits until the source `s` has so many events."""
    return sorted(row["id"] for row in w.wait_for(count, "scan", "s"))


class Daemon:
    def __init__(self, w, *args):
        self.w, self.log_path = w, w.folder / f"serve-{len(w.started)}.log"
        with self.log_path.open("wb") as log:
            self.process = w.start("serve", "--listen", 0, *args, stderr=log, start_new_session=True)

    def __enter__(self):
        self.port = int(self.logged(r"listening on http://127.0.0.1:(\d+)")[1])
        self.logged("serving ")
        return self

    def __exit__(self, kind, *_):
        """Unless the test has failed or killed it, the daemon must stop cleanly."""
        try:
            if kind is None and self.process.returncode is None:
                self.process.terminate()
                assert self.process.wait(WAIT_S) == 0
        finally:
            if kind or self.process.returncode not in (0, -signal.SIGKILL):
                print(self.log()[-5000:])
            self.kill()

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # its loads too
        self.process.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)  # until every thread stands
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def held(self):
        """Waits until hold.c has stopped it."""
        until(lambda: os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT), "the hold")
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def logged(self, pattern, times=1):
        """Waits for a line of the log, and returns its match."""
        def matches():
            ended = self.process.poll() is not None
            found = list(re.finditer(pattern, self.log()))
            assert len(found) >= times or not ended, self.log()
            return found[times - 1:]
        return until(matches, f"{pattern!r} in the log")[0]

    def request(self, path, method="GET", **headers):
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=WAIT_S)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def json(self, path):
        response = self.request(path)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def metric(self, name):
        found = re.search(f"^dwctl_{re.escape(name)} (.*)$", self.request("/metrics").text, re.M)
        return found and float(found[1])

    def counted(self, count):
        return self.metric(f'events_total{{count="{count}"}}')

    def unhealthy(self, text):
        until(lambda: (answer := self.request("/healthz")).status == 503 and text in answer.text, f"{text} in /healthz")

    def healthy(self):
        until(lambda: self.request("/healthz").status == 200, "health")


def instant(text):
    """The Unix time of an ISO time with an offset."""
    return int(datetime.fromisoformat(text).timestamp())


def preload(w, name, **env):
    """Builds a library from a source in this folder, for every process of the warehouse."""
    library = w.folder / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c")], check=True)
    w.env |= {"LD_PRELOAD": str(library)} | {key: str(value) for key, value in env.items()}
    w.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"


class Clock:
    """Gives every process of the warehouse a wall clock that runs on from where it is set."""

    def __init__(self, w, start):
        path = w.file("clock", bytes(8))
        with path.open("r+b") as file:
            self.shared = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 8))
        preload(w, "clock", DW_TEST_CLOCK=path)
        self.set(start)

    def now(self):
        return time.time() + self.shared.value

    def set(self, text):
        self.shared.value = instant(text) - int(time.time())

    def advance(self, minutes):
        self.shared.value += round(minutes * 60)

    def let_it_look(self):
        """Long enough for the daemon to have started whatever it takes to be due."""
        time.sleep(2.2 * TICK_S)
