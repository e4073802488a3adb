"""Runs the manual's `console` examples.

In a `console` block a line that starts with `$ ` is a command, which goes on while bash would ask for more. The lines
after it are its standard output, where `...` stands for any lines; a command with none only has to succeed. A page's
commands share one shell, in a scratch folder with the examples in it.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress

from .harness import ROOT, TIMEOUT_S

BLOCK = re.compile(r"^( *)```console\n(.*?)^\1```$", re.M | re.S)


def is_whole(command):
    check = subprocess.run(["bash", "-n"], input=command + "\n", text=True, capture_output=True)
    return not (command.endswith("\\") or check.stderr)


def examples_of(text):
    """Each command with the lines that it should print."""
    examples = []
    for indent, block in BLOCK.findall(text):
        lines = [line.removeprefix(indent) for line in block.splitlines()]
        assert lines[0].startswith("$ "), f"a console block opens with {lines[0]!r}"
        while lines:
            line = lines.pop(0)
            if not line.startswith("$ "):
                examples[-1][1].append(line)
                continue
            command = line[2:]
            while not is_whole(command):
                assert lines, f"this command never ends: {command}"
                command += "\n" + lines.pop(0)
            examples.append((command, []))
    return examples


def matches(want, got):
    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in want)
    return re.fullmatch(pattern, got) is not None


def shell(w, script):
    """Runs bash with dwctl on PATH, and ends whatever it left running."""
    work = w.folder / "page"
    shutil.copytree(ROOT / "docs/examples", work / "examples")
    (work / "docs").mkdir()
    (work / "docs/examples").symlink_to("../examples")
    env = w.env | {"PATH": f"{w.dwctl.parent}:{w.env['PATH']}"}
    with subprocess.Popen(["bash", w.file("script", script)], cwd=work, env=env, stdin=subprocess.DEVNULL,
                          start_new_session=True) as bash:
        try:
            return bash.wait(TIMEOUT_S)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


def run_examples(w, text):
    examples = examples_of(text)
    logs = [shlex.quote(str(w.folder / str(n))) for n in range(len(examples))]
    shell(w, "set -o pipefail\n" + "".join(f"{{ {command}\n}} >{log}.out 2>{log}.err; echo $? >{log}.status\n"
                                           for log, (command, _) in zip(logs, examples)))
    for n, (command, want) in enumerate(examples):
        out, err, status = ((w.folder / f"{n}.{part}").read_text() for part in ("out", "err", "status"))
        if not (matches(want, out) if want else status == "0\n"):
            raise AssertionError(f"$ {command}\nexit status {status}{err}printed:\n{out}wanted:\n" + "\n".join(want))


def needs_a_server(text):
    """Such a page is run by a test in tests/upstream."""
    return any("://reader@db1" in command for command, _ in examples_of(text))
