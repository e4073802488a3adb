"""Dumps shop.sql with each server's own tool, into this folder. Run it from tests/: python3 -m dumps.make"""

from types import SimpleNamespace

from support.dumps import DUMPS, SHOP, dump_of
from support.server import Server

for kind, name in (("mariadb", "mariadb.sql"), ("my84", "mysql.sql")):
    with Server(kind, clock=False) as server:
        server.sql("create database shop character set utf8mb4")
        server.sql(SHOP, "shop")
        (DUMPS / name).write_bytes(dump_of(SimpleNamespace(kind=kind, server=server, name="shop"), "--routines"))
