"""The manual is true: its `console` examples run, its links lead somewhere, and what is generated is current."""

import re

import pytest

from support.harness import ROOT
from support.manual import needs_a_server, run_examples, shell

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
RUNNABLE = [page for page in PAGES if "```console" in page.read_text() and not needs_a_server(page.read_text())]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_console_examples(w, page):
    run_examples(w, page.read_text())


@pytest.mark.parametrize("block", ["$ false", "$ false | cat", "$ echo a\nb", "$ seq 3\n1\n2", "$ seq 3\n...\n4"])
def test_a_false_example_fails(w, block):
    with pytest.raises(AssertionError, match="wanted"):
        run_examples(w, f"```console\n{block}\n```\n")


def anchors_of(page):
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name_of(page) for page in PAGES if page.name != "README.md" and f"({name_of(page)})" not in readme] == []


def test_the_reference_is_current(dwctl):
    made = (dwctl.parent / "cli/commands.md").read_text()
    assert (ROOT / "docs/commands.md").read_text() == made, "run ./dev docs"


def test_the_demo_fits_a_screen_and_runs_twice(w):
    assert shell(w, "examples/demo >../first && examples/demo >../second") == 0
    first, second = ((w.folder / name).read_text() for name in ("first", "second"))
    assert first == second
    assert len(first.splitlines()) <= 40 and max(map(len, first.splitlines())) <= 80
    story = ["16.20 +NULL +9999-99-99", "16.20 .* 2020-06-15", "阿兰 .* 2020-06-14", "兰姐 .* 9999-99-99", "Northwind"]
    assert re.search("\n(?:.*\n)*.*".join(story), first), first
