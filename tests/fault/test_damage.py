"""Stores with a byte changed or the file cut: the damage is reported, or it touches nothing that is read."""

import resource
import struct
from collections import Counter

from story import QUESTIONS, figure, put_store, scale
from support.harness import at, day, event

PAGE = resource.getpagesize()
LIST_END = 12  # the place of mp_lower in an LMDB page
LOOKUPS = (("history", "users", 5), ("scan", "users", "--as-of", day(3)), ("scan", "refunds", "--as-of", day(3)),
           ("query", "with n(i) as (select 0 union all select i + 1 from n where i < 400)"
                     f" select u.* from n cross join users('{day(2)}') u on u.id = i"))


def damage(rng, data):
    """Two in five changes aim at what LMDB trusts and no checksum covers: its meta pages and its page headers."""
    how = rng.choice(["anywhere"] * 5 + ["meta"] + ["header"] * 3 + ["cut"])
    if how == "cut":
        size = rng.choice([rng.randrange(len(data)), rng.randrange(0, len(data), PAGE)])
        return f"cut to {size} bytes", data[:size]
    place = {"anywhere": rng.randrange(len(data)), "meta": rng.choice([0, PAGE]) + rng.randrange(152),
             "header": rng.randrange(2 * PAGE, len(data), PAGE) + rng.randrange(24)}[how]
    bits = rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
    return f"byte {place} ^ {bits}", data[:place] + bytes([data[place] ^ bits]) + data[place + 1:]


def survives(w, *args, **options):
    """The command ends by itself, and says why if it fails."""
    done = w.run(*args, status=None, **options)
    assert done.returncode < 2 or (done.returncode == 4 and done.stderr), (args, done.returncode, done.stderr)
    return done


def examine(w, answers):
    """No answer has a changed row, and a scan has them all. A lookup can miss one that a page's header hides."""
    verdict = "reported" if survives(w, "verify").returncode == 4 else "intact"
    for question, answer in answers.items():
        done = survives(w, *question)
        if (done.returncode, done.stdout) == (0, answer):
            continue
        assert verdict != "intact", f"{question} gives another answer, yet the store verifies"
        assert set(done.stdout.split(b"\n")[:-1]) <= set(answer.split(b"\n")), f"{question} gives a changed row"
        if done.returncode != 4:
            assert question in LOOKUPS, f"{question} loses or repeats a row in silence"
            verdict = "reported, but a lookup missed a row in silence"
    survives(w, "ingest", stdin=event("update", at(4), {"id": 5, "city": "new"}, "user"))
    survives(w, "load", "--date", day(5))
    if verdict == "intact":
        w.run("verify", "--deep")
    return verdict


def test_a_hidden_state_is_not_taken_for_a_table_that_was_never_loaded(w, story):
    """A page's header says where its list of entries ends. Each page in turn loses its last entry."""
    put_store(w, story.data)
    sound, reported = w.run("status").stdout, ""
    for page in range(2 * PAGE, len(story.data), PAGE):
        if b"user_events" not in story.data[page:page + PAGE] or b"user_events/" in story.data[page:page + PAGE]:
            continue
        data = bytearray(story.data)
        struct.pack_into("<H", data, page + LIST_END, struct.unpack_from("<H", data, page + LIST_END)[0] - 2)
        put_store(w, data)
        done = survives(w, "status")
        assert done.returncode == 4 or done.stdout == sound
        if b"#state is damaged" in done.stderr:
            reported = w.messages("load", "--date", day(5), status=4)
    assert "#state is damaged" in reported


def test_damage_is_reported_or_harmless(w, rng, story):
    sound = []
    for data in (story.steps["backup"].data, story.data):  # one with free pages, and one without
        put_store(w, data)
        sound.append((data, {question: w.run(*question).stdout for question in QUESTIONS + LOOKUPS}))
    verdicts, faults = Counter(), []
    for trial in range(scale(60, 1000)):
        data, answers = sound[trial % 2]
        what, damaged = damage(rng, data)
        put_store(w, damaged)
        try:
            verdicts[examine(w, answers)] += 1
        except AssertionError as error:
            faults.append(f"store {trial % 2}, {what}: {str(error).splitlines()[0]}")
    figure("; ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    assert not faults, "\n".join(faults)
    assert verdicts["reported"] > verdicts["intact"] / 4
