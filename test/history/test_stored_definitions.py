"""A definition that went through schema_history reads rows as before, and is checked on its way."""

import psycopg2
import pytest

pytestmark = pytest.mark.servers("any")

CHANGES = "SELECT after FROM mysql_cdc.get_changes('s') WHERE op = 'insert'"


@pytest.fixture
def slot(mysql, pg):
    """A slot that has stored the definition of a table whose CREATE TABLE is then purged."""
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source')")
    mysql.run("CREATE TABLE t (`50%41 é` INT UNSIGNED PRIMARY KEY, e ENUM('%00', 'a\\0b', '🌲\"'),"
              " b VARBINARY(2) DEFAULT 0xFF00, UNIQUE (e DESC)) CHARSET utf8mb4",
              "INSERT INTO t VALUES (1, 1, '')")
    mysql.rotate()
    assert len(pg.query(CHANGES)) == 1
    mysql.purge(mysql.position().file)


def test_odd_bytes_survive(mysql, pg, slot):
    mysql.run("INSERT INTO t VALUES (4000000000, 2, 'x'), (3, 3, 'x')",
              "UPDATE t SET e = NULL WHERE e = 1", "INSERT INTO t VALUES (4, 1, 'x')",
              "DROP TABLE t")
    pg.reconnect()
    assert [(row["50%41 é"], row["e"]) for (row,) in pg.query(CHANGES)] == [
        (4000000000, "a\u2400b"), (3, '🌲"'), (4, "%00")]


@pytest.mark.parametrize("path, value, field", [
    ("{columns}", "[]", "columns"),
    ("{columns,0,type}", '"quaternion"', "type"),
    ("{columns,0,name}", '"a%4"', "name"),
    ("{keys,0,parts,0,column}", "3", "column"),
])
def test_damage_is_an_error(mysql, pg, slot, path, value, field):
    pg.execute("UPDATE mysql_cdc.schema_history SET definition = jsonb_set(definition, %s, %s)",
               (path, value))
    mysql.execute("INSERT INTO t VALUES (2, 2, 'x')")
    with pytest.raises(psycopg2.errors.DataCorrupted, match=f'invalid field "{field}"'):
        pg.query(CHANGES)


def test_a_definition_in_a_later_format_is_refused(mysql, pg, slot):
    assert pg.execute("""UPDATE mysql_cdc.schema_history SET definition = jsonb_set(
        definition, '{format}', to_jsonb((definition->'format')::int + 1))
        WHERE definition ? 'format'""") > 0
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="definition has format"):
        pg.query(CHANGES)
