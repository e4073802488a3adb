"""Programs made for the last release keep working. tests/release/ has its header, example, commands and options."""

import re
import subprocess

import pytest

from support.harness import ROOT

RELEASE = ROOT / "tests/release"
HEADER = re.sub(r"/\*.*?\*/", "", (RELEASE / "dwstore.h").read_text(), flags=re.S)
FUNCTIONS = re.findall(r"^DW_API [^(]*\b(dw_\w+)\(", HEADER, re.M)


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_released_example_runs_without_recompiling(w):
    # It is linked as it was then: with a library of the released symbols, which had no versions.
    stand_in, program = w.folder / "libdwstore.so", w.folder / "lookup"
    output("cc", "-shared", "-Wl,-soname,libdwstore.so.1", "-o", stand_in,
           w.file("stand_in.c", "".join(f"void {name}(void) {{}}\n" for name in FUNCTIONS)))
    sanitizers = ["-fsanitize=address,undefined"] if "__asan" in output("nm", "-D", w.dwctl) else []
    output("cc", *sanitizers, "-I", RELEASE, RELEASE / "lookup.c", stand_in, "-o", program)
    printed = output(program, w.store, env=w.env | {"LD_LIBRARY_PATH": str(w.dwctl.parent), "LD_BIND_NOW": "1"})
    assert printed == (RELEASE / "lookup.txt").read_text()


def test_every_released_function_is_there_as_it_was_declared(w):
    listing = output("nm", "--dynamic", "--defined-only", w.dwctl.parent / "libdwstore.so")
    assert sorted(re.findall(r" (\w+)@@DWSTORE_1\.0$", listing, re.M)) == sorted(FUNCTIONS)
    declarations = "\n".join(re.findall(r"^DW_API [^;]*;", HEADER, re.M))  # a changed type would conflict
    output("cc", "-fsyntax-only", "-I", ROOT / "include", w.file("both.c", "#include <dwstore.h>\n" + declarations))


def layout_facts():
    """C expressions for each released struct's size, its members' places and sizes, and each constant."""
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\} \1;", HEADER, re.S):
        yield f"sizeof({name})"
        for member in re.findall(r"(\w+)(?:\[\d+\])?[,;]", re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body)):
            yield f"offsetof({name}, {member})"
            yield f"sizeof((({name} *)0)->{member})"
    for body in re.findall(r"enum \w* ?\{(.*?)\}", HEADER, re.S):
        yield from re.findall(r"DW_\w+", body)


def test_no_released_struct_or_constant_has_changed(w):
    prints = "".join(f'printf("{fact} = %zu\\n", (size_t){fact});\n' for fact in layout_facts())
    source = w.file("facts.c", f"#include <stdio.h>\n#include <dwstore.h>\nint main(void) {{\n{prints}}}\n")

    def facts(include):
        output("cc", "-I", include, source, "-o", w.folder / "facts")
        return output(w.folder / "facts").splitlines()

    released = facts(RELEASE)
    assert "sizeof(dw_error) = 1028" in released
    assert facts(ROOT / "include") == released


@pytest.mark.parametrize("line", (RELEASE / "commands.txt").read_text().splitlines())
def test_no_released_command_or_option_is_gone(w, line):
    command, options = line.split(":")
    offered = re.findall(r"^ +(--[a-z-]+)", w.run("help", *command.split()).stdout.decode(), re.M)
    assert set(options.split()) <= set(offered)
