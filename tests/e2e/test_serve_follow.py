"""`serve --follow`: growing, rotated, truncated and odd files, and a full disk."""

import gzip
import os
import resource
import shutil
import time
from pathlib import Path

import pytest

from support.daemon import Clock, Daemon, append, inserts, preload, stored_ids, until
from support.harness import at, event, text_of

LINE_BYTES_MAX = 16 << 20


@pytest.fixture
def path(w):
    w.init()
    return w.folder / "cdc.jsonl"


@pytest.fixture
def folder(w):
    w.init()
    (w.folder / "in").mkdir()
    return w.folder / "in"


def rotated(path, number):
    return path.with_name(f"{path.name}.{number}")


def reject_lines(w, count):
    return [row["line"] for row in w.wait_for(count, "rejects")]


def test_a_file_that_comes_later_is_read_and_a_half_line_is_waited_for(w, path):
    with Daemon(w, "--follow", path) as daemon:
        daemon.logged("waiting for")
        append(path, inserts(1) + inserts(2)[:20])
        assert stored_ids(w, 1) == [1]
        until(lambda: daemon.metric(f'input_lag_bytes{{input="{path}"}}') == 20)
        append(path, inserts(2)[20:])
        assert stored_ids(w, 2) == [1, 2]
    assert w.rows("rejects") == []


def test_the_log_shows_no_control_character(w, folder):
    append(folder / "a\x1bb\x9bc\x7f©中.jsonl", inserts(1))
    with Daemon(w, "--follow", folder) as daemon:
        assert daemon.logged("following .*/(.*)")[1] == r"a\x1bb\u009bc\x7f©中.jsonl"


def test_a_whole_event_needs_no_line_end_and_line_numbers_stay_right(w, path):
    append(path, inserts(1).rstrip())
    with Daemon(w, "--follow", path):
        assert stored_ids(w, 1) == [1]
        append(path, "\nbad\n")
        assert reject_lines(w, 1) == [2]


def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(w, path):
    append(path, b"\xef\xbb")
    with Daemon(w, "--follow", path) as daemon:
        daemon.logged("following")
        append(path, b"\xbf" + (inserts(1) + "\n" + inserts(2) + "bad\n").replace("\n", "\r\n").encode())
        assert stored_ids(w, 2) == [1, 2]
        assert reject_lines(w, 1) == [4]


def test_a_line_over_the_limit_is_rejected_once_also_across_a_restart(w, path):
    append(path, inserts(1, v="v" * 1_000_000) + "x" * (LINE_BYTES_MAX + 1000))
    with Daemon(w, "--follow", path):
        assert reject_lines(w, 1) == [2]
    append(path, "x" * 1000 + "\n" + inserts(2) + "bad\n")
    with Daemon(w, "--follow", path):
        assert stored_ids(w, 2) == [1, 2]
        assert reject_lines(w, 2) == [2, 4]
    assert "16 MiB" in w.rows("rejects")[0]["reason"]


def test_a_renamed_file_is_read_to_its_end_before_its_successor(w, path):
    append(path, inserts(1, v="a"))
    with Daemon(w, "--follow", path) as daemon, path.open("a", buffering=1) as old:
        w.wait_for(1, "scan", "s")
        with daemon.paused():
            old.write(inserts(1, v="b"))
            path.rename(w.folder / "elsewhere")
            append(path, inserts(1, v="c"))
        assert [row["v"] for row in w.wait_for(3, "history", "s", 1)] == ["a", "b", "c"]
        old.write(inserts(2))  # its writer has not reopened yet
        assert stored_ids(w, 4) == [1, 1, 1, 2]
        assert daemon.counted("duplicate") == 0


def test_files_rotated_while_it_was_down_are_read_in_order_and_older_ones_are_not(w, path):
    append(rotated(path, 9), inserts(9))
    os.utime(rotated(path, 9), (at(1), at(1)))
    append(path, inserts(1, v="a") + "bad\n")
    with Daemon(w, "--follow", path):
        w.wait_for(1, "rejects")
    append(path, inserts(1, v="b"))
    path.rename(rotated(path, 3))
    append(rotated(path, "2.gz"), gzip.compress(inserts(1, v="c").encode()))
    time.sleep(0.02)
    append(rotated(path, 1), inserts(1, v="d"))
    append(rotated(path, "bak"), inserts(8))
    append(path, inserts(1, v="e"))
    with Daemon(w, "--follow", path):
        assert [row["v"] for row in w.wait_for(5, "history", "s", 1)] == list("abcde")
    assert stored_ids(w, 5) == [1] * 5
    assert reject_lines(w, 1) == [2]


@pytest.mark.parametrize("count", [1, 3, 30])
@pytest.mark.parametrize("how", ["truncated", "replaced"])
def test_a_file_with_other_content_is_read_from_its_start_whatever_its_size(w, path, how, count):
    append(path, inserts(10, 11, 12))
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(3, "scan", "s")
        with daemon.paused():
            if how == "replaced":
                path.unlink()
            path.write_text(inserts(*range(20, 20 + count)))
        assert stored_ids(w, 3 + count) == [10, 11, 12, *range(20, 20 + count)]
    assert w.rows("rejects") == []


def test_a_file_that_starts_the_same_but_was_rewritten_while_down_is_read_again(w, path):
    same = inserts(*range(100, 150))
    path.write_text(same + inserts(1))
    with Daemon(w, "--follow", path):
        w.wait_for(51, "scan", "s")
    path.write_text(same + inserts(2, 3))
    with Daemon(w, "--follow", path):
        assert stored_ids(w, 53)[:3] == [1, 2, 3]


def test_copytruncate_goes_on_in_the_copy(w, path):
    append(path, inserts(1, v="a") + "bad\n")
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(1, "rejects")
        with daemon.paused():
            append(path, inserts(1, v="b"))
            shutil.copy(path, rotated(path, 1))
            with path.open("r+") as writer:  # one that does not append leaves a hole
                writer.seek(0, os.SEEK_END)
                os.truncate(path, 0)
                writer.write(inserts(1, v="c"))
        assert [row["v"] for row in w.wait_for(3, "history", "s", 1)] == ["a", "b", "c"]
        assert daemon.counted("duplicate") == 0
    assert reject_lines(w, 1) == [2]


def copytruncate(path, then):
    time.sleep(0.02)  # file times are coarse
    shutil.copy(path, rotated(path, 1))
    path.write_text(then)


def values(w, count):
    return "".join(row["v"] for row in w.wait_for(count, "history", "s", 1))


@pytest.mark.parametrize("then", ["", "b"])
@pytest.mark.parametrize("state", ["empty", "missing", "down"])
def test_a_file_that_is_filled_copied_and_truncated_between_two_looks_loses_nothing(w, path, state, then):
    def rotate():
        append(path, inserts(1, v="a"))
        copytruncate(path, then and inserts(1, v=then))

    if state != "missing":
        path.touch()
    with Daemon(w, "--follow", path, "--follow", w.file("other", inserts(2))) as daemon:
        w.wait_for(1, "scan", "s")  # it has looked at both
        if state != "down":
            with daemon.paused():
                rotate()
            assert values(w, 1 + len(then)) == "a" + then
            return
    rotate()
    with Daemon(w, "--follow", path):
        assert values(w, 1 + len(then)) == "a" + then


# A read from a file's start takes five calls of pread, and a later one seven.
@pytest.mark.parametrize("start, nth", [("", n) for n in range(1, 6)] + [("\ufeff", 6), ("\0" * 2000, 6)] +
                         [("\n", n) for n in range(1, 8)], ids=lambda value: ascii(value)[:8])
def test_copytruncate_in_the_middle_of_a_read_loses_nothing(w, path, start, nth):
    append(path, start)
    if start == "\n":  # that line is read already
        with Daemon(w, "--follow", path, "--follow", w.file("other", inserts(2))):
            w.wait_for(1, "scan", "s")
        start = ""
    append(path, inserts(1, v="a"))
    preload(w, "hold", DW_HOLD_FILE=path, DW_HOLD_READ=nth)
    daemon = Daemon(w, "--follow", path)
    with daemon.held():
        copytruncate(path, start + inserts(1, v="b"))
    with daemon:
        assert values(w, 2) == "ab"
        assert daemon.counted("duplicate") == 0
    assert w.rows("rejects") == []


def test_what_was_rotated_before_the_first_start_is_left_alone_even_if_it_is_newer(w, path):
    append(path, inserts(1))
    os.utime(path, (at(1), at(1)))
    append(rotated(path, 1), inserts(9))
    for count in (1, 2):
        with Daemon(w, "--follow", path) as daemon:
            assert stored_ids(w, count) == [1, 2][:count]
            assert ("left alone" in daemon.log()) == (count == 1)
        append(path, inserts(2))


def test_a_file_dated_in_the_future_hides_no_later_rotation(w, path):
    append(rotated(path, 9), inserts(9))
    os.utime(rotated(path, 9), (time.time() + 3600,) * 2)
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(1, "scan", "s")
        with daemon.paused():
            append(path, inserts(1))
            copytruncate(path, inserts(2))
        assert stored_ids(w, 3) == [1, 2, 9]


def test_a_byte_order_mark_does_not_make_an_old_file_a_copy(w, path):
    append(rotated(path, 9), "\ufeff" + inserts(9))
    append(path, "\ufeff")
    other = w.folder / "other"
    with Daemon(w, "--follow", path, "--follow", other) as daemon:
        for count in (1, 2):  # the roots take turns, so the mark has been read
            append(other, inserts(count))
            w.wait_for(count, "scan", "s")
        with daemon.paused():
            path.write_text(inserts(3))
        assert stored_ids(w, 3) == [1, 2, 3]


def test_a_rejects_file_with_a_rotated_name_is_not_taken_for_a_copy(w, path):
    path.touch()
    with Daemon(w, "--follow", path, "--follow", w.file("other", "bad\n"), "--rejects", rotated(path, 1)):
        until(lambda: rotated(path, 1).exists() and rotated(path, 1).read_text())
        append(path, inserts(1))
        assert stored_ids(w, 1) == [1]
    assert len(w.rows("rejects")) == 1


def compress(path):
    """As gzip and logrotate do it."""
    packed = path.with_name(f"{path.name}.gz")
    append(packed, gzip.compress(path.read_bytes()))
    shutil.copystat(path, packed)
    path.unlink()


@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("how", ["copytruncate", "copytruncate compress", "rename compress"])
def test_a_rotated_copy_is_read_from_where_its_original_was_left(w, path, how, down):
    def rotate():
        time.sleep(0.02)  # file times are coarse
        append(path, inserts(1, v="b") + "bad\n")
        (shutil.copy if "copy" in how else os.rename)(path, rotated(path, 1))
        if "compress" in how:
            compress(rotated(path, 1))
        path.write_text(inserts(1, v="c"))

    append(path, inserts(1, v="a") + "\n" * 3000 + "bad\n")
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(1, "rejects")
        if not down:
            with daemon.paused():
                rotate()
            w.wait_for(3, "history", "s", 1)
    if down:
        rotate()
    for count in (4, 5):
        with Daemon(w, "--follow", path):
            append(path, inserts(count))
            w.wait_for(count, "scan", "s")
    assert [row["v"] for row in w.rows("history", "s", 1)] == ["a", "b", "c"]
    assert sorted(reject_lines(w, 2)) == [3002, 3004]
    assert not any(run["duplicate"] for run in w.rows("runs"))


def test_a_compressed_copy_is_found_under_the_inode_of_an_older_file(w, path):
    append(path, inserts(1))
    with Daemon(w, "--follow", path):
        w.wait_for(1, "scan", "s")
        path.rename(rotated(path, 1))
        append(path, inserts(2) + "bad\n")
        w.wait_for(1, "rejects")
    append(path, inserts(3))
    rotated(path, 1).rename(rotated(path, "1.gz")).write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    with Daemon(w, "--follow", path) as daemon:
        assert stored_ids(w, 3) == [1, 2, 3]
        assert daemon.counted("duplicate") == 0


def test_a_file_is_not_read_again_while_it_is_being_compressed(w, path):
    append(path, inserts(1) + "bad\n")
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(1, "rejects")
        path.rename(rotated(path, 1))
        append(rotated(path, "1.gz"), gzip.compress(rotated(path, 1).read_bytes()))
        append(path, inserts(2))
        assert stored_ids(w, 2) == [1, 2]
        assert daemon.counted("duplicate") == 0
    assert reject_lines(w, 1) == [2]


def test_a_deleted_file_is_read_to_its_end_and_its_torn_line_is_rejected(w, path):
    append(path, inserts(1))
    with Daemon(w, "--follow", path) as daemon:
        w.wait_for(1, "scan", "s")
        with daemon.paused():
            append(path, inserts(2) + inserts(3)[:30])
            path.unlink()
        assert stored_ids(w, 2) == [1, 2]
        assert reject_lines(w, 1) == [3]


def test_a_folder_is_read_with_all_below_it_but_for_names_that_wait(w, folder):
    for name in ("a/b", "_temporary"):
        (folder / name).mkdir(parents=True)
    (folder / "a/loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    for n, name in enumerate(["one", "a/b/two", ".hidden", "_SUCCESS", "five.tmp", "_temporary/six"], 1):
        append(folder / name, inserts(n))
    with Daemon(w, "--follow", folder, "--follow", folder / "one") as daemon:
        assert stored_ids(w, 2) == [1, 2]
        (folder / "five.tmp").rename(folder / "five")
        (folder / "one").rename(folder / "a/one")
        append(folder / "a/one", inserts(7))
        assert stored_ids(w, 4) == [1, 2, 5, 7]
        assert daemon.counted("duplicate") == 0


def test_its_own_store_and_rejects_file_are_not_read_back(w, folder):
    (w.folder / "store").rename(folder / "store")
    w.store = folder / "store"
    append(folder / "cdc", "bad\n")
    with Daemon(w, "--follow", folder, "--rejects", folder / "rejects"):
        w.wait_for(1, "rejects")
        append(folder / "cdc", inserts(1))
        w.wait_for(1, "scan", "s")
    assert len(w.rows("rejects")) == 1
    assert (folder / "rejects").read_text() == "bad\n"


def test_many_files_take_few_descriptors_and_those_that_are_gone_are_forgotten(w, folder):
    for n in range(400):
        append(folder / f"part-{n}", inserts(n))
    with Daemon(w, "--follow", folder) as daemon:
        w.wait_for(400, "scan", "s")
        descriptors = Path(f"/proc/{daemon.process.pid}/fd")
        assert len(list(descriptors.iterdir())) < 200
        for n in range(400):
            append(folder / f"part-{n}", inserts(400 + n))
        w.wait_for(800, "scan", "s")
    for n in range(400):
        (folder / f"part-{n}").unlink()
    with Daemon(w, "--follow", folder) as daemon:
        daemon.logged("is gone", 400)
    append(folder / "part-0", inserts(800, 801, 802))  # probably on an inode that was used before
    with Daemon(w, "--follow", folder) as daemon:
        assert stored_ids(w, 803) == list(range(803))
        assert "is gone" not in daemon.log()


def test_a_folder_that_is_not_mounted_yet_keeps_its_positions(w, folder):
    append(folder / "cdc", "bad\n")
    with Daemon(w, "--follow", folder):
        w.wait_for(1, "rejects")
    folder.rename(w.folder / "away")
    with Daemon(w, "--follow", folder) as daemon:
        daemon.logged("waiting for")
        time.sleep(0.3)
        (w.folder / "away").rename(folder)
        append(folder / "cdc", inserts(1))
        w.wait_for(1, "scan", "s")
    assert len(w.rows("rejects")) == 1


def test_gzip_is_read_while_it_grows_and_not_again_after_a_restart(w, folder):
    packed = gzip.compress(("bad\n" + inserts(*range(9000))).encode()) + gzip.compress(inserts(9000).rstrip().encode())
    append(folder / "a.gz", packed[:len(packed) // 2])
    with Daemon(w, "--follow", folder) as daemon:
        until(lambda: daemon.counted("stored") > 3000)
    with Daemon(w, "--follow", folder) as daemon:
        append(folder / "a.gz", packed[len(packed) // 2:])
        assert stored_ids(w, 9001) == list(range(9001))
    with Daemon(w, "--follow", folder):
        append(folder / "b", inserts(9001))
        w.wait_for(9002, "scan", "s")
    assert sum(run["read"] or 0 for run in w.rows("runs")) == 9003


def test_damaged_gzip_is_trouble_until_it_is_removed_and_stops_nothing_else(w, folder):
    packed = gzip.compress(inserts(1).encode())
    append(folder / "a.gz", packed[:-8] + bytes(8))
    append(folder / "b", inserts(2))
    with Daemon(w, "--follow", folder) as daemon:
        daemon.unhealthy("a.gz: damaged gzip data")
        assert stored_ids(w, 1) == [2]
        until(lambda: b"a.gz" in w.run("status", "--check", status=None).stdout)
        (folder / "a.gz").unlink()
        daemon.healthy()


def test_routes_and_the_definition_change_while_it_runs(w, path):
    def line(n):
        return text_of([event("insert", at(1), {"id": n, "v": "x", "more": n})])

    append(path, line(1))
    with Daemon(w, "--follow", path):
        w.wait_for(1, "scan", "s")
        definition = w.definition()
        definition["sources"]["s"]["columns"]["more"] = "int"
        w.apply(definition)
        w.run("route", "add", "t", "copy", "--columns", "id,more")
        append(path, line(2))
        assert [row["more"] for row in w.wait_for(2, "scan", "s")] == [None, 2]
        assert w.rows("scan", "live.copy") == [{"id": 2, "more": 2}]


def test_a_full_disk_holds_the_inputs_up_and_loses_nothing(w, path):
    append(path, inserts(0))
    with Daemon(w, "--follow", path) as daemon:
        daemon.logged("done in")
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, limit[1]))
        append(path, inserts(*range(1, 2000)) + "bad\n")
        daemon.unhealthy("the inputs wait")
        assert daemon.json("/v1/tables/z/rows/0")["id"] == 0
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
        assert stored_ids(w, 2000) == list(range(2000))
        daemon.healthy()
        assert (daemon.counted("duplicate"), daemon.counted("rejected")) == (0, 1)
    w.run("verify")


def test_a_path_that_has_vanished_or_never_was_is_trouble_until_it_is_there(w, path):
    append(path, inserts(1))
    never = w.folder / "mistyped"
    with Daemon(w, "--follow", path, "--follow", never) as daemon:
        daemon.logged("done in")
        path.unlink()
        daemon.healthy()  # as between two steps of a rotation
        daemon.unhealthy(f"{path}")
        daemon.unhealthy(f"{never}")
    assert b"no such file" in w.run("status", "--check", status=1).stdout
    append(path, inserts(2))
    with Daemon(w, "--follow", path, "--follow", never) as daemon:
        until(lambda: str(path) not in daemon.request("/healthz").text)
        assert str(never) in daemon.request("/healthz").text
        never.mkdir()
        daemon.healthy()


def test_an_idle_daemon_writes_nothing(w, path):
    Clock(w, "2020-06-16T09:00+08:00")  # no day comes due meanwhile
    append(path, inserts(1))
    with Daemon(w, "--follow", path) as daemon:
        daemon.logged("done in")
    before = (w.store / "data.mdb").read_bytes()
    with Daemon(w, "--follow", path):
        time.sleep(0.7)
    assert (w.store / "data.mdb").read_bytes() == before


def test_what_cannot_work_is_refused_at_the_start(w, path):
    os.mkfifo(path)
    assert "no file or folder" in w.messages("serve", "--follow", path, status=2)
    with Daemon(w):
        assert "another daemon" in w.messages("serve", status=4)


def test_a_backlog_keeps_its_line_numbers_and_its_routes(w):
    w.init_gmall()
    lines = [event("insert", at(1), {"id": n}) for n in range(1, 9001)]
    for n in range(500, 9001, 1000):
        lines[n - 1] = "dirty"
    for n in (3000, 4800):
        route = {"source_table": "t", "sink_table": f"from_{n}", "sink_columns": "id"}
        lines[n - 1] = event("insert", at(1), route, "table_process")
    with Daemon(w, "--follow", w.file("cdc.jsonl", "\n".join(lines) + "\n")):
        w.wait_for(4196, "scan", "live.from_4800")
    assert len(w.rows("scan", "live.from_3000")) == 5993
    assert [row["line"] for row in w.rows("rejects")] == list(range(500, 9001, 1000))
