"""Reading a table again, following its schema, and rebuilding its past from the log."""

import pytest

from support.applications import Shop
from support.harness import day

pytestmark = pytest.mark.servers("m*")
QUIET = """set sql_log_bin = 0; update t set v = 'quiet' where id = 1; delete from t where id = 2;
    insert into t values (4, 'd')"""


def differences(w, pattern="t"):
    return [tuple(row.values()) for row in w.rows("sync", "--again", pattern, "--dry-run", status=None)]


@pytest.mark.parametrize("store", ["loaded", "stale", "pruned", "no table", "untracked"])
def test_only_differences_are_stored(w, db, store):
    db.small()
    db.sql("insert into t values (5, 'logged'), (6, 'gone'); update t set v = 'newer' where id = 3")
    if store == "stale":
        w.load(2)
    db.sync()
    db.clock(3)
    db.sql("delete from t where id = 6")
    definition = w.definition()
    if store == "pruned":
        w.load(2)
        w.run("prune", "--before", day(3))
    elif store == "no table":
        w.apply(definition | {"tables": {}}, "--drop")
    elif store == "untracked":
        definition["tables"]["dim_t"]["nulls"] = "keep"
        w.apply(definition)
    db.sql(QUIET)
    assert differences(w) == [("t", 1, "changed", "v", "a", "quiet"), ("t", 2, "removed", None, None, None),
                              ("t", 4, "added", None, None, None)]
    w.run("sync", "--again", "t", "--dry-run", status=1)
    assert db.sync("--again", f"{db.name}.*")["stored"] == 3
    w.run("sync", "--again", "t", "--dry-run")
    if store != "no table":
        db.expect_synced("t")


def test_a_table_that_was_added_after_a_prune_is_filled(w, db):
    db.small()
    w.run("prune", "--before", day(2))
    with db.editing() as definition:
        definition["tables"]["dim_later"] = definition["tables"]["dim_t"]
    state = db.expect_synced("t", flags=("--again", "t"))
    db.expect_day(day(2), {"later": state["t"]})
    assert len(w.rows("scan", "dim_t")) == 3


def test_differences_of_tables_with_other_keys_are_one_answer(w, db):
    db.small("create table u (a int, b char(1), primary key (a, b))")
    db.sql("set sql_log_bin = 0; insert into u values (1, 'x'); delete from t where id = 3")
    assert w.run("sync", "--again", "*", "--dry-run", "--format", "csv", status=1).stdout.decode().split() == [
        "_table,id,a,b,_change,_column,_old,_new", "t,3,,,removed,,,", "u,,1,x,added,,,"]
    assert "names no table" in w.messages("sync", "--again", "tt", status=2)


def test_forgotten_and_rejected_rows_are_left_alone(w, db):
    db.sql("create table t (id int primary key, v text); insert into t values (1, '1'), (2, '2'), (3, '3')")
    source = {"from": "t", "key": ["id"], "columns": {"id": "int", "v": "int"}, "deletes": "apply"}
    w.define({"timezone": "UTC", "upstreams": {"shop": {"url": db.url}}, "sources": {"ods_t": source}})
    db.sync()
    w.run("forget", "ods_t", 1)
    db.sql("update t set v = 'two' where id = 2")
    counts = db.sync("--again", "t")
    assert (counts["stored"], counts["rejected"], db.events()) == (0, 2, [(2, 2), (3, 3)])
    assert w.rows("rejects")[0]["origin"] == f"{db.name}.t"


def test_shards_are_read_together(w, db):
    db.sql("""create table t_0 (id int primary key, v text); create table t_1 like t_0;
        insert into t_0 values (0, 'a'), (2, 'c'); insert into t_1 values (1, 'b')""")
    source = {"from": "t_*", "key": ["id"], "columns": {"id": "int", "v": "text"}, "deletes": "apply"}
    w.define({"timezone": "UTC", "upstreams": {"shop": {"url": db.url}}, "sources": {"ods_t": source}})
    db.sync()
    assert db.sync("--again", "t_0")["stored"] == 0
    db.sql("truncate t_1; create table t_2 like t_0; insert into t_2 values (5, 'e')")
    assert db.sync()["rejected"] == 0
    assert db.events() == [(0, "a"), (1, "b"), (1, None), (2, "c"), (5, "e")]


def test_a_new_source_or_column_is_read_by_itself(w, db):
    db.sql("""create table t (id int primary key, v int, later int); create table u (id int primary key, v int);
        insert into t values (1, 1, 1); insert into u values (1, 1)""")
    db.init()
    whole, part = w.definition(), w.definition()
    del part["sources"]["ods_u"], part["tables"]["dim_u"], part["sources"]["ods_t"]["columns"]["later"]
    for _ in range(2):
        w.apply(part, "--drop")
        db.sync()
        db.sql("update u set v = v + 1; alter table t comment 'a column that was left out stays out'")
        db.sync()
        assert "later" not in db.types("t")
        w.apply(whole)
        db.expect_synced("t", "u")


def test_cascades_pass_through_tables_that_are_not_captured(w, db):
    db.sql("""create table top (id int primary key); insert into top values (1), (2);
        create table middle (id int primary key, top int, foreign key (top) references top (id) on delete cascade);
        create table t (id int primary key, m int, foreign key (m) references middle (id) on delete cascade);
        insert into middle values (1, 1), (2, 2); insert into t values (1, 1), (2, 2)""")
    db.init("--tables", "t")
    db.sync()
    db.sql("delete from top where id = 1")
    assert db.expect_synced("t") == {"t": [{"id": 2, "m": 2}]}


def test_a_cascade_that_a_parent_has_gained_is_not_missed(w, db):
    db.sql("""create table top (id int primary key); insert into top values (1), (2);
        create table middle (id int primary key, top int);
        create table t (id int primary key, m int, foreign key (m) references middle (id) on delete cascade);
        insert into middle values (1, 1), (2, 2); insert into t values (1, 1), (2, 2)""")
    db.init()
    db.sync()
    db.sql("alter table middle add foreign key (top) references top (id) on delete cascade")
    db.sql("delete from top where id = 1")
    assert db.expect_synced("t") == {"t": [{"id": 2, "m": 2}]}


def test_a_parents_other_updates_cause_no_reading(w, db):
    db.small("""create table child (id int primary key, t int, foreign key (t) references t (id) on update cascade);
        insert into child values (1, 1)""")
    db.sql("update t set v = 'new'")
    assert w.rows("sync")[0]["read"] == 3
    db.sql("update t set id = 9 where id = 1")
    db.expect_synced("t", "child")


def test_the_schema_is_followed_by_applies(w, db):
    db.sql("""create table t (id int primary key, n int, d decimal(5,2), born date, old int);
        insert into t values (1, 1, 1.5, '2000-01-01', 1)""")
    db.init()
    db.sync()
    db.clock(2)
    db.sql("""alter table t modify n bigint unsigned, modify d decimal(6,4), modify born datetime, drop old,
            add grade int default 7, add dt date, add email text;
        insert into t values (2, 18446744073709551615, 0.0001, '2000-01-01 01:02:03', 1, null, 'ann@example.com')""")
    said = w.messages("sync")
    assert "email, which is not added" in said and not w.holds("ann@example.com")
    assert db.types("t") == {"id": "int", "n": "decimal(20,0)", "d": "decimal(7,4)", "born": "timestamp", "old": "int",
                             "grade": "int", "dt_": "date"}
    assert sum(run["command"] == "apply" for run in w.rows("runs")) == 5
    db.load()
    rows = [(row["n"], row["old"], row["grade"]) for row in db.held("t", day(2))]
    assert rows == [(1, None, 7), (2**64 - 1, None, 1)]
    assert db.sync("--again", "t")["stored"] == 0


@pytest.mark.servers("*")
def test_changes_after_ddl_are_stored_with_its_columns_and_types(w, db):
    if not db.postgres and db.kind != "my57":
        db.set(binlog_row_metadata="FULL")
    db.sql("create table t (id int primary key, p decimal(6,2), code int); insert into t values (1, 1, 1)")
    db.init()
    db.sync()
    db.clock(2)
    change = "alter {} type {}" if db.postgres else "modify {} {}"
    db.sql(f"""insert into t values (2, 2, 2);
        alter table t {change.format("p", "decimal(12,4)")}, {change.format("code", "varchar(9)")}, add z int;
        insert into t values (3, 123456.2345, '007', 5)""")
    then = db.state("t")
    db.clock(4)
    db.expect_synced("t")
    if db.kind != "my57":  # its log has no column names, so the table is read in the place of those changes
        db.expect_day(day(2), then)


@pytest.mark.parametrize("why", ["mask", "fixed"])
def test_a_new_column_stays_out(w, db, why):
    w.env["DW_MASK_KEY"] = "a long random secret"
    db.sql("create table t (id int primary key, phone text); insert into t values (1, '13800000002')")
    db.init(*["--mask", "t.phone"] * (why == "mask"))
    with db.editing() as definition:
        definition["sources"]["ods_t"]["schema"] = "fixed" if why == "fixed" else "follow"
    db.sync()
    db.sql("alter table t change phone contact text")
    db.sync()
    assert w.definition() == definition and w.status("ods_t")["undeclared"] == "contact"


@pytest.mark.parametrize("change", [
    "alter table t modify id varchar(9); insert into t values ('x', 'new')",
    "alter table t modify id varchar(9); insert into t values ('01', 'new')",
    "alter table t modify v varchar(20) not null, drop primary key, add primary key (id, v)"])
def test_a_key_that_no_longer_fits_stops_it(w, db, change):
    db.small()
    db.sql(change)
    db.expect_stop("key", "source")
    assert len(db.events()) == 3


def test_a_key_that_did_not_fit_is_passed_once_its_row_is_gone(w, db):
    db.sql("create table t (id varchar(500) primary key, v int); insert into t values ('a', 1)")
    db.init()
    db.sync()
    db.sql("insert into t values (repeat('x', 500), 2), ('b', 3)")
    db.expect_stop("over the limit", "--again")
    assert "over the limit" in w.messages("sync", "--again", "*", status=4)
    db.sql("delete from t where v = 2")
    assert len(db.expect_synced("t", flags=("--again", "*"))["t"]) == 2


@pytest.mark.parametrize("change, words", [("drop primary key", "has lost its key"),
                                           ("drop primary key, add primary key (id, v)", "v is in the key of")])
@pytest.mark.servers("m*")
def test_a_key_that_may_not_tell_rows_apart_is_named_under_a_fixed_schema(w, db, change, words):
    db.small()
    with db.editing() as definition:
        definition["sources"]["ods_t"]["schema"] = "fixed"
    db.sql(f"alter table t {change}")
    assert words in w.messages("sync")


def test_history_from_the_logs_that_are_left(w, db):
    shop = Shop(db, w.seed)
    db.sql("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)")
    db.clock(2, 0.001)
    db.purge()
    states = shop.live([2])
    db.sql("update t set v = 0")
    db.clock(3)
    db.sql("alter table t add first_ int first; flush binary logs")
    third = db.state("t")
    states |= shop.live([3, 4])
    db.sql("update t set v = 4 where id = 1; delete from t where id = 2")
    db.clock(5)
    db.init()
    said = w.messages("sync", "--history")
    assert f"reaches back to {day(2)}" in said and f"the past of {db.name}.t begins at {day(3)}" in said
    db.expect_synced("t", *shop.TABLES)
    for when, state in states.items():
        db.expect_day(when, state)
    db.expect_day(day(3), third)
    assert db.held("t", day(2)) == db.held("users", day(1)) == []
    assert "only a first sync" in w.messages("sync", "--history")
    w.run("verify", "--deep")
