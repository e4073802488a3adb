"""CI's own checks can fail: the layer check, and the count of tests."""

import subprocess
import sys

import pytest

from support.harness import ROOT


def check(script, folder):
    return subprocess.run([sys.executable, ROOT / ".ci" / script, folder], capture_output=True, text=True)


@pytest.mark.parametrize("path, text, fault", [
    ("store/load/a.c", '#include "row/b.h"\n#include "dwstore.h"\n/* mdb_get() */', None),
    ("store/kv/a.c", "#include <lmdb.h>\nmdb_get();", None),
    ("store/kv/a.c", '\n#include "row/b.h"', "store/kv/a.c:2: kv may not include store/row/b.h"),
    ("store/base/a.h", '#include "../row/b.h"', "base may not include"),
    ("cli/a.c", '#include "../store/row/b.h"', "cli may not include"),
    ("sched/a.c", "#include <row/b.h>", "sched may not include"),
    ("store/care/a.c", 'f("/*"); mdb_get(); /* */', "only store/kv may use LMDB"),
    ("store/table/a.c", "KIND_ZIPPER", None),
    ("store/query/a.c", "KIND_SOURCE, KIND_LIVE", None),
    ("store/query/a.c", "kind != KIND_ZIPPER", "not which kind it is: KIND_ZIPPER"),
    ("store/other/a.c", "", "is in no layer"),
])
def test_layers(tmp_path, path, text, fault):
    for name, content in {"store/row/b.h": "", "include/dwstore.h": "", path: text}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    done = check("layers", tmp_path)
    assert (done.returncode, done.stderr) == (0, "") if fault is None else done.returncode and fault in done.stderr


def test_tally_counts_tests_skips_and_steps_that_failed_outside_them(tmp_path):
    (tmp_path / "steps").write_text("flake8 0\nlayers 1\nunit 1\npytest 1\n")
    (tmp_path / "unit.txt").write_text("[ RUN      ] a\n[       OK ] a\n[ RUN      ] crashes\n")
    (tmp_path / "pytest.xml").write_text('<s><testcase name="a"/><testcase name="b"><failure/></testcase>'
                                         '<testcase name="c"><skipped/></testcase></s>')
    done = check("tally", tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "3 passed, 4 failed")
