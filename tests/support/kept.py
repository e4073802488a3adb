"""The stores under tests/stores/, each as the first release of its format wrote it; and ways to look at any store."""

import fcntl
import json
import lzma
import re
import subprocess
import termios
import time

from .harness import ROOT

FORMAT = int(re.search(r"define DW_FORMAT_VERSION (\d+)", (ROOT / "include/dwstore.h").read_text())[1])
KEPT_FORMATS = sorted(int(path.stem.split("-")[1]) for path in (ROOT / "tests/stores").glob("format-*.json"))


def entries(store, part):
    """A part's keys and values, checksums included, as LMDB's own tool reads them."""
    dump = subprocess.run(["mdb_dump", "-s", part, store], check=True, capture_output=True, text=True).stdout
    fields = [bytes.fromhex(line) for line in dump.splitlines() if line.startswith(" ")]
    return dict(zip(fields[::2], fields[1::2]))


def format_of(store):
    return entries(store, "#catalog")[b"format"][0]


def hold_open(w, *args, line=b"1\n"):
    """Starts a command that reads standard input, and returns it once it has taken a line: it has the store open."""
    process = w.start(*args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
    process.stdin.write(line)
    while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


class Kept:
    def __init__(self, number):
        path = ROOT / f"tests/stores/format-{number}.json"
        self.notes = json.loads(path.read_text())
        self.data = lzma.decompress(path.with_suffix(".mdb.xz").read_bytes())

    def restore(self, w):
        """Makes it the store of `w`, in place of any other."""
        w.env["DW_MASK_KEY"] = self.notes["mask_key"]
        w.store.mkdir(exist_ok=True)
        (w.store / "data.mdb").write_bytes(self.data)

    def is_untouched(self, w):
        return (w.store / "data.mdb").read_bytes() == self.data

    def expect_answers(self, w):
        """Each question has the answer that it had. Later releases may add members to a report, and later runs."""
        for answer in self.notes["answers"]:
            question, want = answer["question"], answer["rows"]
            got = w.run(*question).stdout.decode().splitlines()
            if question[0] in ("status", "runs", "rejects", "route"):
                want = [json.loads(line) for line in want]
                got = got[:len(want)] if question[0] == "runs" else got
                got = [{name: value for name, value in json.loads(line).items() if name in want[0]} for line in got]
            if got != want:
                raise AssertionError(f"{question}:\n  got  {got}\n  want {want}")
