"""Whatever its key, a table's copy reads each row on the source only a few times."""

import pytest

from harness.reading import global_settings
from harness.syncing import assert_in_sync, fill

ROWS = 3000
MANY_LABELS = ", ".join(f"'l{number}'" for number in range(300))
KEYS = {
    # The value 0 is the invalid one.
    "a ENUM('z', 'a', 'm'), b INT, PRIMARY KEY (a, b)": "n % 4, n",
    f"a ENUM({MANY_LABELS}), b INT, PRIMARY KEY (a, b)": "n % 300 + 1, n",
    "a ENUM('z', 'a'), b INT, PRIMARY KEY (a DESC, b)": "n % 2 + 1, n",
    "a INT, b ENUM('2', '1', '3'), c INT, PRIMARY KEY (a, b, c)": "1, n % 3 + 1, n",
    "a SET('z', 'a', 'm'), b INT, PRIMARY KEY (a, b)": "n % 8, n",
    f"a SET({MANY_LABELS[:MANY_LABELS.index('l40') - 3]}), PRIMARY KEY (a)": "n * 1000",
    "a BIT(3), b INT, PRIMARY KEY (a, b)": "n % 8, n",
    "a INT, b INT, PRIMARY KEY (a, b DESC)": "n % 2, n",
    "a VARCHAR(20), PRIMARY KEY (a(8))": "n",
    "a VARCHAR(20) COLLATE latin2_czech_cs PRIMARY KEY": "CONCAT('ch', n)",
    "a VARCHAR(20) CHARSET utf16 NOT NULL UNIQUE, b INT": "n, n",
}


def rows_read(mysql):
    return sum(int(value) for _, value in mysql.query(
        "SHOW GLOBAL STATUS WHERE Variable_name IN"
        " ('Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next')"))


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_the_source_is_not_scanned_for_each_chunk(mysql, pg):
    """A scan for each of the 60 chunks would read each row 60 times or more."""
    mysql.execute("SET sql_mode = ''")
    tables = {**{f"({columns})": values for columns, values in KEYS.items()},
              "(a INT PRIMARY KEY) ENGINE = MEMORY": "n",
              "(a INT PRIMARY KEY) ENGINE = MyISAM": "n"}
    for number, (definition, values) in enumerate(tables.items()):
        mysql.execute(f"CREATE TABLE t{number} {definition}")
        fill(mysql, f"t{number}", ROWS, values)
    before = rows_read(mysql)
    pg.subscribe(mysql, options={"copy_chunk_rows": 50})
    assert rows_read(mysql) - before < len(tables) * ROWS * 6
    assert_in_sync(mysql, pg)
    assert {status["rows_copied"] for status in pg.table_status().values()} == {ROWS}


@pytest.mark.servers("8.4")
def test_a_key_whose_ranges_use_no_index_is_noticed(mysql, pg):
    """With so little memory, the server gives up on ranges."""
    mysql.execute("CREATE TABLE t (a VARCHAR(20) PRIMARY KEY)")
    fill(mysql, "t", ROWS, "n")
    before = rows_read(mysql)
    with global_settings(mysql, range_optimizer_max_mem_size=1):
        pg.subscribe(mysql, options={"copy_chunk_rows": 50})
    assert rows_read(mysql) - before < ROWS * 6
    assert_in_sync(mysql, pg)
