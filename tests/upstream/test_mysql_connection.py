"""URLs, TLS, the server's settings and the account's grants."""

import re
import shutil
import socket

import pytest

from support.database import PASSWORD, Database
from support.server import Server

pytestmark = pytest.mark.servers("mariadb", "my*")


@pytest.mark.servers("mariadb", "my8*", "my9*")  # conda-forge's 5.7 has only TLS 1.1, which Debian refuses
def test_tls(w, kind, keys):
    options = (f"--ssl-ca={keys}/ca.pem", f"--ssl-cert={keys}/server.pem", f"--ssl-key={keys}/server.key")
    with Server(kind, *options, clock=False) as server, Database(w, server) as db:
        db.sql(f"create table t (id int primary key); alter user {db.account} require ssl")
        ca, other = f"ssl-ca={keys}/ca.pem", f"ssl-ca={keys}/other.pem"
        by_name = db.url.replace("127.0.0.1", "localhost")
        assert "denied" in w.messages("infer", db.url, status=4)
        for url in (f"{db.url}?{other}", f"{db.url}?ssl-mode=required&{other}", f"{db.url}?ssl-mode=verify_identity",
                    f"{by_name}?ssl-mode=verify_identity&{ca}"):
            assert "TLS" in w.messages("infer", url, status=4), url
        for url in (f"{by_name}?{ca}", f"{db.url}?ssl-mode=VERIFY_IDENTITY&{ca}"):
            w.run("infer", url)
        assert "not verified" in db.init(url=f"{db.url}?ssl-mode=required")
        shutil.rmtree(w.store)

        db.sql(f"alter user {db.account} require x509")
        assert "verified" not in db.init(url=f"{db.url}?{ca}&ssl-cert={keys}/server.pem&ssl-key={keys}/server.key")
        db.sync()
        db.sql("insert into t values (1)")
        assert db.sync()["stored"] == 1


@pytest.mark.servers("mariadb")  # MySQL makes itself a certificate
@pytest.mark.parametrize("option", ["ssl-mode=required", "ssl-ca={keys}/ca.pem"])
def test_a_server_without_tls_is_not_logged_in_to(w, db, keys, option):
    db.set(userstat=1)
    assert "ssl-mode=disabled" in w.messages("infer", f"{db.url}?{option.format(keys=keys)}", status=4)
    assert db.sql(f"select 1 from information_schema.user_statistics where user = '{db.user}'") == []


@pytest.mark.servers("mariadb")
def test_only_loopback_goes_without_tls_by_default(w, db):
    """127.1 is the same address, in a spelling that is not taken for loopback."""
    db.sql("create table t (id int primary key)")
    url = db.url.replace("127.0.0.1", "127.1")
    assert "does not offer TLS" in w.messages("infer", url, status=4)
    w.run("infer", f"{url}?ssl-mode=disabled")


@pytest.mark.parametrize("rest, words", [
    ("", "DATABASE"), (":0/d", "port"), (":1x/d", "port"), (":1/d?ssl_ca=x", "ssl_ca"), (":1/d?ssl-ca=", "value"),
    (":1/d?ssl-mode=preferred", "verify_ca"), (":1/d?ssl-mode=verify_ca", "needs ssl-ca"),
    (":1/d?ssl-mode=disabled&ssl-ca=x", "disabled"),
])
def test_a_wrong_url_is_named(w, rest, words):
    assert words in w.messages("infer", f"mysql://u@127.0.0.1{rest}", status=2)


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("option", ["ssl-ca", "ssl-cert", "ssl-key"])
def test_a_missing_tls_file_is_named(w, db, option):
    url = f"{db.url}?ssl-mode=required&{option}=absent.pem"
    assert f"{option}: No such file" in w.messages("infer", url, status=4)


def test_a_port_that_nothing_listens_on_is_named(w):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        assert place in w.messages("infer", f"mysql://u@{place}/d", status=4)


def test_the_password_may_come_from_the_clients_option_file(w, db):
    db.sql("create table t (id int primary key)")
    del w.env["DW_PASSWORD"]
    w.env["HOME"] = str(w.folder)
    assert "denied" in w.messages("infer", db.url, status=4)
    w.file(".my.cnf", f'[client]\npassword="{PASSWORD}"\n')
    w.run("infer", db.url.replace("_reader", "%5Freader"))


def test_each_refusal_gives_the_statement_that_mends_it(db):
    db.sql("create table t (id int primary key); insert into t values (1)")
    db.set(binlog_format="MIXED", binlog_row_image="MINIMAL")
    db.sql(f"revoke all privileges, grant option from {db.account}")
    mends = []
    while said := re.search("run: (.*);", db.init(status=None)):
        assert said[1] not in mends
        mends.append(said[1])
        db.sql(said[1].replace("PERSIST", "GLOBAL"))
    assert len(mends) == (5 if db.kind == "mariadb" else 6)
    db.expect_synced("t")


def test_a_table_with_columns_that_the_account_cannot_see_is_left_out(db):
    db.sql(f"""create table t (id int primary key, secret bigint, v bigint); create table u (id int primary key);
        revoke select on {db.name}.* from {db.account}; grant select (id, v) on t to {db.account};
        grant select on u to {db.account}""")
    assert "columns" in db.init()
    assert list(db.w.definition()["sources"]) == ["ods_u"]


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("option, words", [("--skip-log-bin", "log_bin"), ("--binlog-do-db=other", "binlog_do_db")])
def test_a_server_that_does_not_log_the_database_is_refused(w, kind, option, words):
    with Server(kind, option, clock=False) as server:
        db = Database(w, server)
        server.sql(db.creation())
        assert words in db.init(status=2)
