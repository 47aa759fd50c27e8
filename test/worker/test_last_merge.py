"""The end of a second copy: the tables are compared in slices, while the stream runs."""

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, table_options, writing

pytestmark = pytest.mark.servers("any")


def resync(mysql, pg):
    command(pg, "resync_table", f"{mysql.name}.t")


def test_the_merge_reads_only_the_rows_that_differ(mysql, pg):
    """A trigger notes how many of the target's rows the merge's transaction has scanned."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 12000, "n, n")
    pg.subscribe(mysql)
    target = f"{mysql.name}.t"
    pg.execute(f"""
        UPDATE {target} SET v = 0 WHERE id IN (1, 5000, 5001, 12000);
        DELETE FROM {target} WHERE id = 7;
        INSERT INTO {target} VALUES (-1, 0), (20000, 0);
        ANALYZE {target};
        CREATE TABLE public.scanned (rows bigint);
        CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.scanned VALUES (pg_stat_get_xact_tuples_returned(TG_RELID));
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON {target} FOR EACH ROW EXECUTE FUNCTION public.note();
        ALTER TABLE {target} ENABLE ALWAYS TRIGGER note""")
    resync(mysql, pg)
    assert_in_sync(mysql, pg, copies=2)
    ((inserted, scanned),) = pg.query("SELECT count(*), max(rows) FROM scanned")
    assert inserted == 5 and scanned < 100


@pytest.mark.parametrize("options", [{}, {"mode": "soft_delete"}, {"origin_column": "shard"}],
                         ids=["plain", "soft_delete", "shard"])
def test_changes_during_the_search_are_merged(mysql, pg, options):
    def write(session, dice):
        number = dice.randrange(1, 601)
        session.execute(dice.choice([
            f"UPDATE t SET v = v + 1 WHERE id = {number}",
            f"UPDATE t SET id = -id WHERE id = {number}",
            f"DELETE FROM t WHERE id = {number}",
            f"INSERT INTO t VALUES ('new', {number}, NULL, 0)",
            f"DELETE FROM t WHERE id = {number // 2}",
            f"DELETE FROM p WHERE id = {number}"]))

    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE t (word VARCHAR(9), id INT, p INT, v INT, PRIMARY KEY (word, id),"
              " FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)")
    fill(mysql, "p", 600, "n")
    fill(mysql, "t", 600, r"""ELT(n % 4 + 1, 'it''s', 'NULL', '{"a\\,', ''), n, n, 0""")
    pg.subscribe(mysql, options={"copy_chunk_rows": 50, **table_options(mysql, t=options)})
    with writing(mysql, write, writers=1, pause=0.01):
        resync(mysql, pg)
        wait_until(lambda: pg.table_status()["t"]["copies"] == 2)
    pg.wait_for_sync()
    live = "WHERE _deleted_at IS NULL" if "mode" in options else ""
    assert sorted(pg.query(f"SELECT word, id, p, v FROM {mysql.name}.t {live}")) == sorted(
        mysql.query("SELECT word, id, p, v FROM t"))
    assert pg.table_status()["t"]["copies"] == 2


def test_a_new_worker_searches_again(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 510, "n, n")
    pg.subscribe(mysql, options={"copy_chunk_rows": 50})
    pg.execute(f"UPDATE {mysql.name}.t SET v = 0 WHERE id % 100 = 1")
    resync(mysql, pg)
    wait_until(lambda: pg.table_status()["t"]["copies"] == 2 or pg.scalar(
        "SELECT state = 'recopying' AND rows_copied = 510 FROM mysql_cdc.table_status"))
    command(pg, "pause_subscription")
    mysql.execute("DELETE FROM t WHERE id IN (2, 505)")
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
