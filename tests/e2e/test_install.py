"""What `meson install` leaves can be used by itself."""

import re
import subprocess

import pytest

from support.harness import ROOT


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_every_part_is_installed(installed):
    for pattern in ("libexec/dwsched", "man1/dwctl.1", "man1/dwctl-route-add.1", "completions/dwctl", "docs/sql.md"):
        assert installed(pattern).stat().st_size > 0
    program = re.search(r"^ExecStart=(\S+)", installed("systemd/system/dwctl@.service").read_text(), re.M)[1]
    assert output(installed(program.lstrip("/")), "--version").startswith("dwctl ")


def test_the_libraries_show_exactly_the_headers(installed):
    headers = installed("dwstore.h").read_text() + installed("dwsync.h").read_text()
    declared = set(re.findall(r"^DW_API [^(]*?\b(dw_\w+)\(", headers, re.M))
    for scope, library in (("--dynamic", "libdwstore.so"), ("--extern-only", "libdwstore.a")):
        listing = output("nm", scope, "--defined-only", installed(library))
        assert set(re.findall(r"^[0-9a-f]+ [B-Z] (\w+)", listing, re.M)) == declared


@pytest.mark.parametrize("static", [False, True])
def test_a_program_links_by_pkg_config(w, installed, static):
    libdir, program = installed("libdwstore.a").parent, w.folder / "lookup"
    flags = output("pkg-config", "--cflags", "--libs", *["--static"] * static, installed("dwstore.pc"),
                   f"--define-variable=prefix={installed('include/dwstore.h').parents[1]}")
    if static:
        flags = flags.replace("-ldwstore", "-l:libdwstore.a")
    sanitizers = ["-fsanitize=address,undefined"] if "__asan" in output("nm", "-D", w.dwctl) else []
    coverage = ["-lgcov"] if "__gcov" in output("nm", libdir / "libdwstore.a") else []
    output("cc", *sanitizers, ROOT / "docs/examples/lookup.c", "-o", program, *flags.split(), *coverage)
    assert "gold" in output(program, w.store, env=w.env | ({} if static else {"LD_LIBRARY_PATH": str(libdir)}))
