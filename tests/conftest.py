"""Fixtures for every pytest test. $DWCTL names the program under test, and $DW_SEED seeds the workloads.

A test that takes `kind`, `server` or `db` runs on each kind of database server in $DW_SERVERS; by default,
mariadb and pg15.
"""

import os
import shutil
import subprocess
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.database import Database  # noqa: E402
from support.harness import ROOT, Warehouse  # noqa: E402
from support.server import shared_server  # noqa: E402

KINDS = os.environ.get("DW_SERVERS", "mariadb pg15").replace(",", " ").split()


@pytest.fixture(scope="session")
def dwctl():
    path = Path(os.environ.get("DWCTL", ROOT / "build/dwctl")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} is missing: run ./dev build, or set DWCTL", 2)
    return path


@pytest.fixture
def w(dwctl):
    """A scratch folder for one store, which is not created yet. Set DW_KEEP=1 to look at it after the test."""
    folder = Path(tempfile.mkdtemp(prefix="dwctl-test-"))
    warehouse = Warehouse(dwctl, folder, int(os.environ.get("DW_SEED", "1")))
    yield warehouse
    try:
        warehouse.close()
    finally:
        if os.environ.get("DW_KEEP"):
            print("kept", folder)
        else:
            shutil.rmtree(folder)


@pytest.fixture(scope="module")
def installed(dwctl, tmp_path_factory):
    """Finds an installed file by the end of its path."""
    root = tmp_path_factory.mktemp("root")
    subprocess.run(["meson", "install", "--quiet", "-C", dwctl.parent, "--destdir", root], check=True)

    def find(pattern):
        (path,) = root.rglob(pattern)
        return path

    return find


@pytest.fixture(scope="session", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def server(kind):
    """A running server, which the tests of one process share."""
    return shared_server(kind)


@pytest.fixture
def db(w, server):
    """A new database on that server, with an account that may read it, for the store `w` to follow."""
    with Database(w, server) as database:
        yield database


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """Two authorities, `ca` and `other`, and a certificate for 127.0.0.1 from the first."""
    folder = tmp_path_factory.mktemp("keys")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
              "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, more in (("ca", []), ("other", []), ("server", signed)):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
                        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *more],
                       cwd=folder, check=True, capture_output=True)
    return folder


def pytest_collection_modifyitems(items):
    """Leaves out a test on a kind of server that its `servers` mark does not name."""
    def applies(item):
        mark, params = item.get_closest_marker("servers"), getattr(getattr(item, "callspec", None), "params", {})
        return not mark or "kind" not in params or any(fnmatch(params["kind"], pattern) for pattern in mark.args)

    items[:] = filter(applies, items)
