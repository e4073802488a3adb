"""The row that docs/storage.md takes apart is what a store holds."""

import ctypes
import re

from support.harness import ROOT, at, event
from support.kept import entries


def xxh3(data, seed):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))


def test_the_worked_row_is_stored_byte_for_byte(w):
    w.define({
        "timezone": "Asia/Shanghai", "tables": {"users": {"kind": "zipper", "source": "s"}},
        "sources": {"s": {"from": "t", "key": ["id"],
                          "columns": {"id": "int", "city": "text", "points": "int", "closed": "date"}}}})
    w.ingest(event("insert", at(1), {"id": 300, "city": "Bern", "points": 7, "closed": None}),
             event("update", at(3), {"id": 300, "city": "Oslo", "points": -70, "closed": None}))
    w.load(3)

    section = (ROOT / "docs/storage.md").read_text().split("## One row, byte by byte")[1].split("\n## ")[0]
    assert "".join(re.findall(r"^\{.*\n", section, re.M)) == w.run("history", "users", 300).stdout.decode()
    key, value = (bytes.fromhex("".join(re.findall(rf"^\| {half} \| `([0-9a-f ]+)` \|", section, re.M)))
                  for half in ("key", "value"))
    part = "users/9999-99-99"
    assert entries(w.store, part) == {key: value}
    assert value[-4:] == xxh3(value[:-4], xxh3(key, xxh3(part.encode(), 0))).to_bytes(8, "big")[4:]
