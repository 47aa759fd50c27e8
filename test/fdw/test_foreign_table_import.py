"""IMPORT FOREIGN SCHEMA."""

import pytest

from harness import oracle
from harness.reading import warnings

METADATA = ["op", "file", "pos", "seq", "next_pos", "gtid", "commit_time"]


def imported(pg):
    return sorted(name for (name,) in pg.query(
        "SELECT relname FROM pg_class WHERE relkind = 'f'"))


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("options", ["", "OPTIONS (startup_mode 'earliest')"])
def test_tables_have_the_mapped_types_and_the_rows(mysql, pg, options):
    odd = "a*'\"; b"
    mysql.run("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(8,2), s SET('a','b'),"
              f" name VARCHAR(9), at DATETIME(3), bits BIT(3), ctid INT, {'c' * 64} INT)",
              "INSERT INTO t VALUES (1, 2.5, 'a,b', 'x', '2020-01-02 03:04:05.678', 5, 6, 7)",
              f"CREATE TABLE `{odd}` (`{odd}` INT)", f"INSERT INTO `{odd}` VALUES (1)",
              f"CREATE TABLE `{odd.replace('*', 'x')}` SELECT 2 AS other",
              "CREATE VIEW v AS SELECT 1")
    pg.execute(f"IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source INTO public {options}")
    assert imported(pg) == sorted(mysql.tables())
    for table in mysql.tables():
        columns = oracle.columns(mysql, table)
        relation = oracle.target_of(mysql, table, "public")
        types = oracle.local_types(pg, relation)
        assert [name for name in METADATA if types.pop(name)] == METADATA
        assert types == {column.local_name: column.local_type for column in columns}
        assert oracle.found_rows(pg, relation, columns) == oracle.expected_rows(mysql, table)


@pytest.mark.servers("any")
def test_limit_to_except_and_names(mysql, pg):
    mysql.run("CREATE TABLE a (id INT)", "CREATE TABLE b (id INT)",
              "CREATE TABLE Mixed (Op INT, pos INT)", "INSERT INTO Mixed VALUES (1, 2)")
    command = f"IMPORT FOREIGN SCHEMA {mysql.name} {{}} FROM SERVER source INTO public {{}}"
    pg.execute(command.format("LIMIT TO (a, missing)", "OPTIONS (metadata_prefix 'cdc_')"))
    assert imported(pg) == ["a"]
    assert pg.query("SELECT cdc_op, cdc_pos FROM a") == []
    assert ['"missing"' in warning for warning in warnings(pg)] == [True]

    pg.execute(command.format("EXCEPT (a, b)", "OPTIONS (lowercase_names 'on')"))
    assert imported(pg) == ["a", "mixed"]
    assert pg.query("SELECT _op, op, pos, _pos FROM mixed") == [("+I", 1, 2, mysql.position().pos)]

    assert pg.error("IMPORT FOREIGN SCHEMA nowhere FROM SERVER source INTO public").pgcode == \
        "HV00Q"
