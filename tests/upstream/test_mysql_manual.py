"""docs/mysql-to-warehouse.md, followed on a real server: its SQL, and then its commands."""

import re

import pytest

from support.harness import ROOT
from support.manual import run_examples


@pytest.mark.servers("m*")
def test_the_path_from_mysql(w, db):
    page = (ROOT / "docs/mysql-to-warehouse.md").read_text()
    db.undo += ["drop database shop", "drop user reader"]
    db.sql(";".join(["create database shop character set utf8mb4", *re.findall(r"```sql\n(.*?);\n```", page, re.S)]))
    db.sql("insert into shop.user_info values (1, '阿兰', '13800000001', 1)")
    db.clock(2)
    db.sql("update shop.user_info set nick_name = '兰姐', user_level = 2")
    db.real_clock()
    run_examples(w, page.replace("db1:3306", f"127.0.0.1:{db.server.port}"))
