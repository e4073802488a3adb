"""Throw-away MySQL, MariaDB and PostgreSQL servers on loopback, with a clock that can be set.

The script `servers`, beside this file, lists the kinds, and unpacks each at its first use.
"""

import atexit
import os
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

SERVERS = str(Path(__file__).resolve().with_name("servers"))


def free_port():
    """It stays bound, so the kernel gives it to nobody else. It refuses connections until a server listens on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


def servers(*args, stdin=""):
    env = os.environ | {"TZ": "America/Sao_Paulo"}  # neither UTC nor the warehouse's zone
    data = stdin.encode(errors="surrogateescape")  # a test may speak another character set
    done = subprocess.run([SERVERS, *map(str, args)], input=data, capture_output=True, env=env,
                          timeout=1800 if args[0] == "install" else 300)
    if done.returncode:
        raise AssertionError(f"servers {args[0]} {args[1]} {stdin[:80]!r}: "
                             + done.stderr.decode(errors="replace")[-400:])
    return done.stdout.decode()


class Server:
    """One server process. It is killed by its pid, and its folder removed, when this process ends in whatever way."""

    def __init__(self, kind, *options, clock=True):
        servers("install", kind)
        self.kind, self.port, self.folder = kind, free_port(), Path(tempfile.mkdtemp(prefix="dw-"))
        self.postgres, self.offset = kind.startswith("pg"), 0
        own = ["-c", "max_prepared_transactions=4"] if self.postgres else ["--binlog-format=ROW"] * (kind == "mariadb")
        self.options = [*own, *options]
        script = f'read -r _; "$0" {"stop" if self.postgres else "kill"} "$1" "$2"; rm -rf "$2"'
        self.guard = subprocess.Popen(["sh", "-c", script, SERVERS, kind, self.folder], stdin=subprocess.PIPE,
                                      start_new_session=True)
        atexit.register(self.close)
        if clock:
            self.set_clock(None)
        self.start()

    def start(self, *more):
        servers("start", self.kind, self.folder, self.port, *self.options, *more)

    def stop(self):
        servers("stop", self.kind, self.folder)

    def kill(self):
        servers("kill", self.kind, self.folder)

    @property
    def closed(self):
        return self.guard.stdin.closed

    def close(self):
        self.guard.stdin.close()
        self.guard.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def set_clock(self, moment):
        """The clock runs on from that Unix time; None is the real time."""
        self.offset = 0 if moment is None else moment - int(time.time())
        new = self.folder / "clock.new"
        new.write_text(f"{self.offset:+d}\n")
        new.chmod(0o644)
        new.rename(self.folder / "clock")

    def follow(self, primary):
        """Makes this a replica of another MySQL or MariaDB server, by GTIDs."""
        how = "master_use_gtid = slave_pos" if self.kind == "mariadb" else "master_auto_position = 1"
        sql = f"""change master to master_host = '127.0.0.1', master_port = {primary.port}, master_user = 'copier',
            master_password = 'copies', {how}; start slave"""
        if self.kind not in ("mariadb", "my57"):
            sql = sql.replace("master to", "replication source to get_source_public_key = 1,")
            sql = sql.replace("master_", "source_").replace("slave", "replica")
        primary.sql("""set sql_log_bin = 0; create user copier identified by 'copies';
            grant replication slave on *.* to copier""")
        self.sql(sql)

    def client(self, database=None):
        if self.postgres:
            flags = ["-qAt", "-F", "\t", "-v", "ON_ERROR_STOP=1"]
            flags += ["-d", f"dbname={database or 'postgres'} client_encoding=UTF8"]
        else:
            flags = ["--batch", "--skip-column-names", "--unbuffered", "--comments", "--max-allowed-packet=1G"]
            flags += [database] if database else []
        return ["sql", self.kind, str(self.folder), *flags]

    def sql(self, text, database=None):
        """Runs statements as the administrator, on a new connection. Returns their rows, as lists of text."""
        lines = servers(*self.client(database), stdin=text + ";\n").split("\n")[:-1]
        return [line.split("\t") for line in lines]


class Session:
    """A connection that stays open between calls, and so can hold a transaction open."""

    def __init__(self, db):
        self.process = subprocess.Popen([SERVERS, *db.server.client(db.name)], text=True, encoding="utf-8",
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def sql(self, text):
        self.process.stdin.write(f"{text};\nselect 'done';\n")
        self.process.stdin.flush()
        said = ""
        while (line := self.process.stdout.readline()) != "done\n":
            if not line:
                raise AssertionError(f"the application's statement failed: {said[-300:]}")
            said += line

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0 if error[0] else 30)
        self.process.kill()
        self.process.wait()


class Throttle:
    """A port that leads to another. A connection that has carried a megabyte stands still until `opened` is set."""

    def __init__(self, target):
        self.target, self.listener = target, socket.create_server(("127.0.0.1", 0))
        self.port, self.holds, self.opened = self.listener.getsockname()[1], threading.Event(), threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source, sink):
        carried = 0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                carried += len(data)
                if carried > 1 << 20:
                    self.holds.set()
                    self.opened.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.opened.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


running = {}


def shared_server(kind):
    """This process's server of that kind. One that a test has closed is replaced."""
    if kind not in running or running[kind].closed:
        running[kind] = Server(kind)
    return running[kind]
