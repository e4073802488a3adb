"""The library's messages name no flag or command; dwctl and the daemon put theirs in (include/dwctl_wording.h)."""

import re

from support.harness import ROOT

LITERAL = r'"(?:\\.|[^"\\\n])*"'
STRING = rf"(?:{LITERAL}[\s\\]*)*{LITERAL}"
TOKEN = re.compile(rf"/\*.*?\*/|'(?:\\.|[^'\\])'|(worded\(\s*)?({STRING})", re.S)


def strings(path):
    """Each string of a C file, its pieces joined, and whether it is passed to worded()."""
    return [("".join(piece[1:-1] for piece in re.findall(LITERAL, match[2])), bool(match[1]))
            for match in TOKEN.finditer(path.read_text()) if match[2]]


LIBRARY = [(path.name, *string) for path in (ROOT / "store").rglob("*.[ch]*") if path.suffix in (".c", ".h", ".cpp")
           for string in strings(path)]
TABLE = [text for text, _ in strings(ROOT / "include/dwctl_wording.h") if text != "dwstore.h"]
PAIRS = list(zip(TABLE[::2], TABLE[1::2]))


def test_the_library_names_no_flag_or_command():
    manual = (ROOT / "docs/commands.md").read_text()
    commands, flags = re.findall(r"^### ([a-z ]+)", manual, re.M), set(re.findall(r"^\| `(--[a-z-]+)", manual, re.M))
    assert "compact" in commands and "--full" in flags
    advice = re.compile(rf"({'|'.join(flags)})(?![\w-])|`dwctl|DW_MASK_KEY|`({'|'.join(commands)})`")
    assert [(name, text) for name, text, _ in LIBRARY if advice.search(text)] == []


def test_dwctl_words_exactly_the_marked_phrases():
    assert set(dict(PAIRS)) == {text for _, text, marked in LIBRARY if marked}
    assert len(dict(PAIRS)) == len(PAIRS)


def test_a_phrase_and_its_wording_take_the_same_arguments():
    conversion = re.compile(r"%[^a-zA-Z%]*[hlz]*[a-zA-Z%]")
    assert [pair for pair in PAIRS if conversion.findall(pair[0]) != conversion.findall(pair[1])] == []


def test_a_phrase_in_a_users_text_is_left_alone(w):
    w.store = w.folder / "the mask key is not the secret that this store masks with"
    assert w.messages("status", status=2) == f'dwctl: there is no store in "{w.store}"; `dwctl init` creates one\n'
