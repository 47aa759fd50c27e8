"""Random virtual columns that depend on the time zone, written from random zones."""

import random

import pytest

import test_cases
from harness.scripts import Case
from harness.seeds import SEEDS

BASES = {
    "at TIMESTAMP(2) NULL": lambda r: f"FROM_UNIXTIME({r.randrange(10**6, 2 * 10**11) / 100})",
    "n INT": lambda r: r.randint(-999, 999),
    "u BIGINT UNSIGNED": lambda r: r.randrange(2**64),
    "d DECIMAL(7,3)": lambda r: r.randint(-99999, 99999) / 1000,
    "f DOUBLE": lambda r: f"{r.uniform(-99, 99)!r}e0",
    "c CHAR(4) CHARSET latin1": lambda r: r.choice(["''", "'é '", "'A'", "'a\\\\'"]),
    "v VARCHAR(4) CHARSET utf8mb4 COLLATE utf8mb4_bin": lambda r: r.choice(["'a '", "'😀'", "'A'"]),
    "span TIME(1)": lambda r: f"'{r.randint(-99, 99)}:30:00.5'",
    "day DATE": lambda r: f"'20{r.randint(10, 30)}-0{r.randint(1, 9)}-28'",
}
NUMBERS = ["HOUR(at) * n", "MINUTE(at) * d", "u % (1 + HOUR(at))", "DATEDIFF(at, day)",
           "(c = 'a') + (v = 'a') + HOUR(at)", "TIME_TO_SEC(span) + HOUR(at)"]
FRACTIONS = ["MINUTE(at) / 7 + d", "f * DAY(at)"]
MOMENTS = ["at", "at + INTERVAL n MINUTE", "ADDTIME(at, span)", "IF(HOUR(at) > 11, day, at)"]


def virtual_column(r):
    return r.choice([
        f"{r.choice(['BIGINT', 'DECIMAL(18,6)'])} AS ({r.choice(NUMBERS + FRACTIONS)})",
        f"DOUBLE AS ({r.choice(NUMBERS)})",
        f"TEXT AS (CONCAT({r.choice(NUMBERS + FRACTIONS + MOMENTS)}))",
        f"{r.choice(['DATE', 'DATETIME', 'DATETIME(6)', 'TIME'])} AS ({r.choice(MOMENTS)})",
        f"VARCHAR(99) CHARSET utf8mb4 AS (CONCAT_WS('|', at, {r.choice('nudfcv')}, span))"])


@pytest.mark.parametrize("seed", SEEDS)
def test_stream_gives_what_a_select_in_utc_gives(seed, mysql, pg):
    r = random.Random(seed)
    names = [base.split()[0] for base in BASES]
    virtuals = [f"x{n} {virtual_column(r)}" for n in range(25)]
    stream = []
    for id in range(20):
        values = ["NULL" if r.random() < 0.1 else str(make(r)) for make in BASES.values()]
        stream += [f"SET time_zone = '{r.choice('+-')}{r.randint(0, 12)}:{r.choice([0, 45])}'",
                   f"INSERT INTO t (id, {', '.join(names)}) VALUES ({id}, {', '.join(values)})",
                   f"UPDATE t SET n = n DIV 2 WHERE id % 5 = {r.randrange(5)}",
                   f"DELETE FROM t WHERE id = {r.randrange(60)}"]
    key = r.choice(["", "PRIMARY KEY"])
    create = f"CREATE TABLE t (id INT {key}, {', '.join([*BASES, *virtuals])})"
    test_cases.test_subscription(
        Case("virtual", [mysql.flavor], False, ["SET sql_mode = ''", create], stream), mysql, pg)
