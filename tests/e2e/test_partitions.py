"""Every command on a store with more partitions than one transaction keeps open, or empties by itself."""

from support.harness import at, day, event
from support.kept import entries

DAYS, TABLES = 1100, 3


def test_every_command_works_on_thousands_of_partitions(w):
    def partitions():
        return {row["table"]: row["partitions"] for row in w.rows("status")}

    def define(*numbers):
        return {"timezone": "Asia/Shanghai",
                "sources": {f"s{n}": {"from": f"t{n}", "key": ["id"], "columns": {"id": "int", "v": "text"}}
                            for n in numbers},
                "tables": {f"z{n}": {"kind": "zipper", "source": f"s{n}"} for n in numbers}}

    # Days that come late are all restated at once, which is quicker than a commit for each.
    w.define(define(*range(TABLES)))
    w.ingest(*(event("insert", at(1), {"id": 1}, f"t{n}") for n in range(TABLES)))
    w.load(DAYS)
    w.ingest(*(event("update", at(d), {"id": key, "v": str(d)}, f"t{n}")
               for d in range(2, DAYS + 1) for n in range(TABLES) for key in (1, 2)))
    assert [row["restated"] for row in w.load(DAYS)] == [2] * TABLES
    assert set(partitions().values()) == {DAYS}
    assert [row["v"] for row in w.rows("history", "z2", 2)] == [str(d) for d in range(2, DAYS + 1)]
    assert w.rows("query", "select count(*) as n from z0 join z1 using (id, dt)") == [{"n": 2 * DAYS - 1}]
    w.run("verify", "--deep")

    assert [row["erased"] for row in w.rows("forget", "s0", 2)] == [DAYS - 1] * 2
    pruned = w.rows("prune", "--before", day(DAYS))
    assert [row["events"] for row in pruned if row["table"] in ("s0", "s2")] == [DAYS - 1, 2 * DAYS - 3]
    assert partitions()["s2"] == 1 and not entries(w.store, f"s2/{day(DAYS - 1)}")
    w.run("backup", w.folder / "copy")
    w.apply(define(), "--drop")
    w.apply(define(2))
    assert not w.rows("scan", "z2") and not entries(w.store, "#discarded")
    w.run("verify")

    w.store = w.folder / "copy"
    w.run("compact")
    assert len(w.rows("scan", "z2")) == 2 * DAYS - 1
    w.run("verify", "--deep")
