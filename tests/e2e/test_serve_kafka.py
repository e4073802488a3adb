"""`serve --kafka`, against librdkafka's mock cluster. DW_KILLS sets the number of kills in the last test."""

import os
import random
import resource
import time

import pytest

from support.daemon import Daemon, append, inserts, stored_ids, until
from support.harness import at, event
from support.kafka import Cluster


@pytest.fixture
def kafka(w):
    w.init()
    with Cluster(one=2, two=1) as cluster:
        yield cluster


def messages(*ids, **more):
    return inserts(*ids, **more).splitlines()


def test_every_partition_of_every_topic_is_read_and_resumed(w, kafka):
    kafka.send("one", 0, *messages(1), "bad", None)
    kafka.send("one", 1, *messages(2))
    kafka.send("two", 0, messages(3)[0].replace(",", ",\n"))
    with Daemon(w, *kafka.options(), "--rejects", w.folder / "rejects") as daemon:
        daemon.logged("done in")
        assert [row["id"] for row in w.rows("scan", "z")] == [1, 2, 3]  # the load has waited for them
        assert daemon.counted("ignored") == 1
    kafka.send("one", 0, *messages(4))
    with Daemon(w, *kafka.options()) as daemon:
        assert stored_ids(w, 4) == [1, 2, 3, 4]
        assert daemon.counted("duplicate") == 0
        until(lambda: daemon.metric('input_lag_messages{input="kafka:one"}') == 0)
    assert [(row["origin"], row["line"]) for row in w.rows("rejects")] == [("kafka:one/0", 1)]
    assert (w.folder / "rejects").read_text() == "bad\n"


def test_from_overrides_the_stored_offset_for_one_start(w, kafka):
    kafka.send("one", 0, *messages(1))
    with Daemon(w, *kafka.options(), "--from", "end") as daemon:
        daemon.logged("reading kafka", 3)
    kafka.send("one", 0, *messages(2))
    with Daemon(w, *kafka.options()):
        assert stored_ids(w, 1) == [2]
    with Daemon(w, *kafka.options(), "--from", "beginning") as daemon:
        until(lambda: daemon.counted("duplicate") == 1)
        assert stored_ids(w, 2) == [1, 2]
    kafka.send("one", 0, *messages(3))
    with Daemon(w, *kafka.options(), "--from", "2099-01-01 00:00:00") as daemon:
        daemon.logged("reading kafka:one/0 from offset 3")


def test_events_that_retention_removed_stop_the_partition_until_from_is_given(w, kafka):
    kafka.send("one", 0, *messages(0))
    with Daemon(w, *kafka.options()):
        w.wait_for(1, "scan", "s")
    for n in range(1, 9):  # more than the mock cluster keeps
        kafka.send("one", 0, event("insert", at(1), {"id": n, "undeclared": "x" * 900_000}))
    kafka.send("two", 0, *messages(100))
    for _ in range(2):
        with Daemon(w, *kafka.options()) as daemon:
            gone = int(daemon.logged(r"kafka:one/0: .*?(\d+) events are gone")[1])
            daemon.unhealthy("events are gone")
            assert stored_ids(w, 2) == [0, 100]
        assert b"events are gone" in w.run("status", "--check", status=1).stdout
    with Daemon(w, *kafka.options(), "--from", "beginning") as daemon:
        assert stored_ids(w, 10 - gone) == [0, *range(gone + 1, 9), 100]
        daemon.healthy()


def test_a_topic_that_was_made_anew_is_not_read_from_the_old_offset(w, kafka):
    kafka.send("two", 0, *messages(1, 2, 3))
    with Daemon(w, *kafka.options()):
        w.wait_for(3, "scan", "s")
    with Cluster(two=1) as other, Daemon(w, *other.options()) as daemon:
        daemon.unhealthy("made anew")


def test_a_partition_that_was_cut_short_and_has_grown_again_stops_until_from_is_given(w, kafka):
    kafka.send("two", 0, *messages(1, 2, 3))
    with Daemon(w, *kafka.options()):
        w.wait_for(3, "scan", "s")
    with Cluster(two=1) as other:
        other.send("two", 0, *messages(1, 2, 4, 5))
        for _ in range(2):
            with Daemon(w, *other.options()) as daemon:
                daemon.logged("kafka:two/0: .*offset 2 holds another message")
                daemon.unhealthy("has grown again")
        assert stored_ids(w, 3) == [1, 2, 3]
        with Daemon(w, *other.options(), "--from", "beginning") as daemon:
            assert stored_ids(w, 5) == [1, 2, 3, 4, 5]
            daemon.healthy()


@pytest.mark.parametrize("third", [3, 30])
def test_a_broker_that_comes_back_is_read_on_only_if_it_has_the_last_message(w, kafka, third):
    """The second cluster's broker has the first one's id, so the running daemon takes it for that one."""
    kafka.send("two", 0, *messages(1, 2, 3))
    with Cluster(two=1) as other:
        other.send("two", 0, *messages(1, 2, third, 4))
        other.set_up(False)
        with Daemon(w, "--kafka", f"{kafka.brokers},{other.brokers}", "--topic", "two") as daemon:
            w.wait_for(3, "scan", "s")
            kafka.set_up(False)
            other.set_up(True)
            if third == 3:
                assert stored_ids(w, 4) == [1, 2, 3, 4]
                assert daemon.counted("duplicate") == 0
            else:
                daemon.unhealthy("offset 2 holds another message")
                assert stored_ids(w, 3) == [1, 2, 3]


def test_a_new_leader_is_asked_for_the_last_message_again(w):
    w.init()
    with Cluster(brokers=2, one=2) as kafka:
        for partition in (0, 1):  # so that the daemon is connected to both, and the change makes no new connection
            kafka.set_leader("one", partition, partition + 1)
            kafka.send("one", partition, *messages(partition))
        with Daemon(w, *kafka.options()) as daemon:
            w.wait_for(2, "scan", "s")
            kafka.set_leader("one", 0, 2)
            kafka.send("one", 0, *messages(2))
            daemon.logged("reading kafka:one/0 from offset 1")
            assert stored_ids(w, 3) == [0, 1, 2]
            assert daemon.counted("duplicate") == 0


@pytest.mark.parametrize("leader", [-1, 2], ids=["no leader", "a dead leader"])
def test_a_partition_with_no_leader_is_trouble_and_holds_up_no_other(w, leader):
    w.init()
    with Cluster(brokers=2, one=2) as kafka:
        for partition in (0, 1):
            kafka.set_leader("one", partition, 1)
            kafka.send("one", partition, *messages(partition))
        kafka.set_leader("one", 0, leader)
        kafka.set_up(False, broker=2)
        with Daemon(w, *kafka.options()) as daemon:
            assert stored_ids(w, 1) == [1]
            daemon.unhealthy("kafka:one/0")
            assert "load through" not in daemon.log()
            kafka.set_leader("one", 0, 1)
            assert stored_ids(w, 2) == [0, 1]
            daemon.logged("done in")
            daemon.healthy()


def test_partitions_that_appear_later_are_read_from_their_beginning(w, kafka):
    kafka.send("one", 1, *messages(1))
    kafka.hide("one", True)
    with Daemon(w, *kafka.options()) as daemon:
        daemon.unhealthy("Unknown topic")
        kafka.hide("one", False)
        assert stored_ids(w, 1) == [1]
        daemon.healthy()


def test_a_lost_broker_is_trouble_and_stops_no_other_input(w, kafka):
    kafka.send("two", 0, *messages(1))
    path = w.file("cdc", "")
    with Daemon(w, "--kafka", kafka.brokers, "--topic", "two", "--follow", path) as daemon:
        w.wait_for(1, "scan", "s")
        kafka.set_up(False)
        append(path, inserts(2))
        assert stored_ids(w, 2) == [1, 2]
        daemon.unhealthy("kafka:two")
        kafka.set_up(True)
        kafka.send("two", 0, *messages(3))
        assert stored_ids(w, 3) == [1, 2, 3]
        daemon.healthy()


def test_a_refused_fetch_and_a_full_disk_lose_and_double_nothing(w, kafka):
    with Daemon(w, *kafka.options()) as daemon:
        daemon.logged("done in")
        kafka.refuse_next_fetch()
        daemon.logged("cannot read offset")
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
        kafka.send("one", 0, *messages(*range(100)), "bad")
        daemon.unhealthy("the inputs wait")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
        assert stored_ids(w, 100) == list(range(100))
        until(lambda: daemon.counted("rejected"), "the last message")
        daemon.healthy()
        assert (daemon.counted("duplicate"), daemon.counted("rejected")) == (0, 1)


def test_the_config_file_is_applied_and_its_mistakes_are_named_without_its_secrets(w, kafka):
    config = w.file("kafka.conf",
                    "\ufeff# a comment\r\n\r\ngroup.id = old\r\nauto.offset.reset=latest\r\ndebug = topic\r\n")
    kafka.send("two", 0, *messages(1))
    with Daemon(w, *kafka.options(), "--kafka-config", config) as daemon:
        w.wait_for(1, "scan", "s")
        daemon.logged("kafka: .*New local topic")
    for text, cause in (("\nsasl.password hunter2", "line 2: expected"), ("sasl.pasword=hunter2", "pasword")):
        message = w.messages("serve", *kafka.options(), "--kafka-config", w.file("kafka.conf", text), status=2)
        assert cause in message and "hunter2" not in message
    assert "'soon'" in w.messages("serve", *kafka.options(), "--from", "soon", status=2)
    assert "'a,b'" in w.messages("serve", "--kafka", kafka.brokers, "--topic", "a,b", status=2)


def test_kills_at_random_moments_lose_and_double_nothing(w, kafka):
    """Each key is one upstream transaction, a→b, b→a, a→b, whose identical lines only their place tells apart."""
    kills, rng, now = int(os.environ.get("DW_KILLS", "12")), random.Random(w.seed), int(time.time())
    path, keys, bad = w.file("cdc", ""), 0, 0
    unsent = {None: [], ("one", 0): [], ("one", 1): [], ("two", 0): []}

    def send(share):
        nonlocal keys, bad
        for target, lines in unsent.items():
            for _ in range(rng.randrange(12) if target else rng.randrange(300)):
                keys += 1
                ts = now - rng.randrange(3) * 86400
                lines += [event("update", ts, {"id": keys, "v": v}, xid=keys, old={"v": old})
                          for v, old in ("ba", "ab", "ba")]
            bad += 1
            lines.append("bad")
            part = [lines.pop(0) for _ in range(round(share * len(lines)))]
            if target:
                kafka.send(*target, *part)
            else:
                append(path, "".join(line + "\n" for line in part))

    for kill in range(kills):
        with Daemon(w, *kafka.options(), "--follow", path) as daemon:
            send(rng.random())
            if rng.random() < 0.2:
                append(path, "".join(line + "\n" for line in unsent[None]))
                unsent[None].clear()
                time.sleep(0.01)
                path.rename(f"{path}.{kill}")
                path.touch()
            time.sleep(rng.random() ** 2 * 0.6)
            daemon.kill()
    send(1)
    with Daemon(w, *kafka.options(), "--follow", path):
        until(lambda: sum(run["read"] or 0 for run in w.rows("runs")) >= 3 * keys + bad)
    runs = [run for run in w.rows("runs") if run["command"] == "ingest"]
    assert [sum(run[count] for run in runs) for count in ("stored", "duplicate", "rejected")] == [3 * keys, 0, bad]
    assert len(runs) > kills // 4, "too few daemons lived to commit anything"
    w.run("load", "--date", time.strftime("%F", time.gmtime(now + 8 * 3600)))
    assert [(row["id"], row["v"]) for row in w.rows("scan", "z")] == [(key, "b") for key in range(1, keys + 1)]
    w.run("verify", "--deep")
