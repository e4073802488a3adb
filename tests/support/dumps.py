"""Dumps from a server's own tool, and stores that are made from a dump alone."""

import json
import subprocess

from .harness import ROOT, day
from .server import SERVERS

DUMPS = ROOT / "tests/dumps"
SHOP = (DUMPS / "shop.sql").read_text()
TABLES = ["bytes", "coupons", "derived", "numbers", "texts", "times"]  # those of SHOP with plain names


def dump_of(db, *options):
    tool = "mariadb-dump" if db.kind == "mariadb" else "mysqldump"
    login = ["--no-defaults", "-uroot", "-S", db.server.folder / "sock", "--default-character-set=utf8mb4"]
    done = subprocess.run([SERVERS, "run", db.kind, tool, *login, *options, db.name], capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def load_dump(w, path, *options):
    """Drafts a definition from the dump, and loads it as day 1. Returns each upstream table's rows."""
    draft = json.loads(w.run("infer", *options, path).stdout) | {"timezone": "Asia/Shanghai"}
    w.define(draft)
    w.run("ingest", "--strict", "--date", day(1), *options, path)
    w.load(1)
    return {draft["sources"][table["source"]]["from"].split(".")[-1]:
            [dict(list(row.items())[:-3]) for row in w.rows("scan", name)] for name, table in draft["tables"].items()}
