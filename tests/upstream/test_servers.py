"""What the other tests rely on: the server's clock can be set, and the comparison with its rows can fail."""

from decimal import Decimal

import pytest

from support.harness import at
from support.oracle import expect_same

pytestmark = pytest.mark.servers("mariadb", "my*")


def test_the_clock_can_be_set(db):
    db.clock(3)
    (now,), = db.sql("select unix_timestamp()")
    assert 0 <= int(now) - at(3) < 60


def test_the_oracle_tells_a_digit_apart(db):
    db.sql("create table t (id int primary key, v decimal(5,2)); insert into t values (1, 1.5)")
    rows = db.state("t")["t"]
    expect_same([{"id": 1, "v": Decimal("1.50")}], rows, "t")
    with pytest.raises(AssertionError, match="got  v=1.5\n  want v=1.50"):
        expect_same([{"id": 1, "v": Decimal("1.5")}], rows, "t")
