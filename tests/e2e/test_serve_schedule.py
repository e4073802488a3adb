"""The daemon's schedule under a moved clock, its retries and its hooks."""

import json
import os
import resource
import signal
from pathlib import Path

from support.daemon import Clock, Daemon, append, inserts, instant, until
from support.harness import at, day
from support.kafka import Cluster

HOOK = 'printf "%s|%s|%s|%s\\n" "$DW_JOB" "$DW_DAY" "$DW_ERROR" "$DW_REPORT" >> "$DW_STORE/../hooks"'


def jobs(daemon):
    return [line.split(" ", 1)[1].removesuffix(": started") for line in daemon.log().split("\n")
            if line.endswith(": started")]


def hooks(w, count):
    path = w.folder / "hooks"
    until(lambda: path.exists() and path.read_text().count("\n") == count, f"{count} hooks")
    return [line.split("|") for line in path.read_text().splitlines()]


def scheduled(w, **schedule):
    w.apply(w.definition() | {"schedule": schedule})


def loaded_store(w, clock_at, through, zone="Asia/Shanghai"):
    w.init(zone=zone)
    clock = Clock(w, clock_at)
    w.run("ingest", stdin=inserts(1, ts=instant(f"{through}T12:00Z"), v="a"))
    w.run("load", "--date", through)
    return clock


def test_yesterday_is_loaded_at_half_past_midnight_and_the_hook_gets_the_report(w):
    clock = loaded_store(w, "2020-06-16T00:29+08:00", day(1))
    with Daemon(w, "--follow", w.file("cdc", inserts(1, ts=at(2), v="b")), "--on-load", HOOK) as daemon:
        clock.let_it_look()
        assert jobs(daemon) == []
        clock.set("2020-06-16T00:30+08:00")
        ((job, date, error, report),) = hooks(w, 1)
    assert (job, date, error, json.loads(report)["table"]) == ("load", day(2), "", "z")
    w.expect_history(1, ("a", 1, 1), ("b", 2, None))


def test_a_time_that_summer_skips_loads_the_day_when_the_clocks_jump(w):
    clock = loaded_store(w, "2024-09-07T23:59-04:00", "2024-09-06", "America/Santiago")
    with Daemon(w) as daemon:
        clock.let_it_look()
        assert jobs(daemon) == []
        clock.set("2024-09-08T01:00:01-03:00")
        daemon.logged("done in")
        clock.set("2024-09-09T00:29-03:00")
        clock.let_it_look()
        assert jobs(daemon) == ["load through 2024-09-07"]
        clock.set("2024-09-09T00:30-03:00")
        daemon.logged("load through 2024-09-08: done")


def test_a_time_that_comes_twice_loads_the_day_once(w):
    clock = loaded_store(w, "2024-11-03T00:29-04:00", "2024-11-01", "America/Havana")
    with Daemon(w) as daemon:
        clock.set("2024-11-03T00:30-04:00")
        daemon.logged("done in")
        for again in ("2024-11-03T00:10-05:00", "2024-11-03T00:30-05:00"):
            clock.set(again)
            clock.let_it_look()
        assert jobs(daemon) == ["load through 2024-11-02"]


def test_a_clock_stepped_back_neither_repeats_nor_skips_a_day(w):
    clock = loaded_store(w, "2020-06-17T00:31+08:00", day(1))
    with Daemon(w) as daemon:
        daemon.logged("done in")
        for moment in ("2020-06-15T23:00+08:00", "2020-06-17T00:31+08:00"):
            clock.set(moment)
            clock.let_it_look()
        clock.set("2020-06-18T00:31+08:00")
        daemon.logged("done in", 2)
        assert jobs(daemon) == [f"load through {day(3)}", f"load through {day(4)}"]


def test_a_week_of_downtime_is_read_first_and_then_loaded_day_by_day(w):
    loaded_store(w, "2020-06-22T09:00+08:00", day(1))
    backlog = "".join(inserts(*range(1, 3000), ts=at(n), v=str(n)) for n in range(2, 9))
    assert b"is not loaded" in w.run("status", "--check", status=1).stdout
    with Daemon(w, "--follow", w.file("cdc", backlog)) as daemon:
        daemon.logged("done in")
        daemon.healthy()
    w.expect_history(1, ("a", 1, 1), *((str(n), n, n) for n in range(2, 8)), ("8", 8, None))
    assert w.status("z")["stale_from"] is None


def test_a_day_loaded_by_hand_at_noon_gets_its_later_events(w):
    clock = loaded_store(w, "2020-06-15T12:00+08:00", day(1))
    path = w.file("cdc", inserts(1, ts=at(2, 11 * 3600), v="morning"))
    with Daemon(w, "--follow", path, "--on-load", HOOK) as daemon:
        w.wait_for(2, "scan", "s")
        w.load(2)
        clock.set("2020-06-15T15:00+08:00")
        append(path, inserts(1, ts=at(2, 15 * 3600), v="afternoon"))
        daemon.logged("done in")
        w.expect_history(1, ("a", 1, 1), ("afternoon", 2, None))
        append(path, inserts(1, ts=at(2, 15 * 3600 + 100), v="later"))
        until(lambda: w.status("z")["stale_from"] == day(2))
        clock.advance(minutes=10)
        assert [hook[0] for hook in hooks(w, 2)] == ["restate", "restate"]
    w.expect_history(1, ("a", 1, 1), ("later", 2, None))


def test_an_input_that_does_not_catch_up_holds_the_load_for_an_hour(w):
    clock = loaded_store(w, "2020-06-16T00:31+08:00", day(1))
    with Cluster(cdc=1) as kafka:
        kafka.hide("cdc", True)
        with Daemon(w, *kafka.options()) as daemon:
            daemon.logged("catch up first")
            clock.advance(minutes=59)
            clock.let_it_look()
            assert jobs(daemon) == []
            clock.advance(minutes=1)
            daemon.logged("not caught up in an hour")
            daemon.logged("done in")


def test_a_failed_load_is_in_the_ledger_and_tried_again_while_ingest_goes_on(w):
    clock = loaded_store(w, "2020-06-16T00:31+08:00", day(1))
    w.run("ingest", stdin=inserts(1, ts=at(2), v="soon damaged"))

    def overwrite(old, new):
        with (w.store / "data.mdb").open("r+b") as file:
            content = file.read()
            file.seek(0)
            file.write(content.replace(old, new))

    overwrite(b"soon damaged", b"SOON DAMAGED")
    path = w.file("cdc", "")
    with Daemon(w, "--follow", path, "--on-failure", HOOK) as daemon:
        daemon.logged("next try is in 1 min")
        ((job, date, error, _),) = hooks(w, 1)
        assert (job, date) == ("load", day(2)) and "checksum" in error
        assert [run["outcome"] for run in w.rows("runs") if run["command"] == "load"][-1] == "failed"
        daemon.unhealthy("the last load failed")
        append(path, inserts(2, ts=at(3, 60)))
        until(lambda: daemon.counted("stored") == 1)
        clock.advance(minutes=1)
        daemon.logged("next try is in 2 min")
        clock.advance(minutes=1)
        clock.let_it_look()
        assert len(jobs(daemon)) == 2
        with daemon.paused():
            overwrite(b"SOON DAMAGED", b"soon damaged")
        clock.advance(minutes=1)
        daemon.logged("done in")
        daemon.healthy()


def test_a_load_that_cannot_even_record_its_failure_is_trouble_and_is_tried_again(w):
    clock = loaded_store(w, "2020-06-16T00:29+08:00", day(1))
    with Daemon(w, "--on-failure", HOOK) as daemon:
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
        clock.advance(minutes=1)
        assert hooks(w, 1)[0][:2] == ["load", day(2)]
        daemon.unhealthy(f"load through {day(2)} ended with")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
        clock.advance(minutes=1)
        daemon.logged("done in")
        daemon.healthy()


def test_a_rollback_pauses_the_schedule_until_a_load_by_hand(w):
    clock = loaded_store(w, "2020-06-17T09:00+08:00", day(1))
    with Daemon(w) as daemon:
        daemon.logged("done in")
        w.run("rollback", "--date", day(1))
        daemon.logged("paused by a rollback")
        daemon.unhealthy("paused")
        clock.set("2020-06-18T09:00+08:00")
        clock.let_it_look()
        assert w.status("z")["loaded_through"] == day(1)
        w.load(2)
        daemon.logged(f"load through {day(4)}: done")


def test_the_time_and_the_retention_come_from_the_definition_of_the_moment(w):
    clock = loaded_store(w, "2020-06-15T09:00+08:00", day(1))
    w.run("ingest", stdin=inserts(1, ts=at(2, 60), v="b"))
    with Daemon(w) as daemon:
        scheduled(w, at="06:00", retain_days=2)
        clock.set("2020-06-17T05:59+08:00")
        daemon.logged("prune before .*: done")
        assert jobs(daemon) == [f"load through {day(2)}", f"prune before {day(2)}"]
    assert [row["dt"] for row in w.rows("partitions", "s")] == [day(2)]
    w.expect_history(1, ("a", 1, 1), ("b", 2, None))


def test_each_hour_of_streaming_is_a_run_that_can_be_retracted(w):
    clock = loaded_store(w, "2020-06-15T09:10+08:00", day(1))
    path = w.file("cdc", inserts(2, ts=at(2, 60)))
    with Daemon(w, "--follow", path):
        w.wait_for(2, "scan", "s")
        clock.advance(minutes=60)
        until(lambda: w.rows("runs")[-1]["outcome"] == "done")
        append(path, inserts(3, ts=at(2, 60)))
        w.wait_for(3, "scan", "s")
    w.run("retract", w.rows("runs")[-2]["run"])
    assert [row["id"] for row in w.rows("scan", "s")] == [1, 3]


def test_a_hook_that_hangs_holds_up_nothing_and_inherits_no_descriptor(w):
    clock = loaded_store(w, "2020-06-16T09:00+08:00", day(1))
    pids = w.folder / "pids"
    try:
        with Daemon(w, "--follow", w.file("cdc", ""), "--on-load", f"echo $$ >> {pids}; exec sleep 60") as daemon:
            daemon.logged("done in")
            clock.advance(minutes=24 * 60)
            until(lambda: pids.exists() and len(pids.read_text().split()) == 2)
            first = Path("/proc", pids.read_text().split()[0], "fd")
            # The shell and the start of `sleep` open some of their own for a moment.
            until(lambda: max(map(int, os.listdir(first))) <= 2, "the hook to have only the standard descriptors")
    finally:
        for pid in pids.read_text().split():
            os.kill(int(pid), signal.SIGKILL)
