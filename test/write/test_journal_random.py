"""
Under random DDL, writes, cascades and disturbances, a history's records add up to MySQL's tables.

RUNS=50 plays more seeds.
"""

import contextlib
import random

import psycopg2
import pymysql
import pytest

from harness import replay
from harness.random_ddl import FAMILIES, RandomDDL
from harness.seeds import SEEDS
from harness.syncing import REFUSED_WRITES, command, table_options

# The oracle does not know that a zero date in a unique key becomes -infinity.
WITHOUT_DATES = [family for family in FAMILIES if not family.startswith("date")]

CASCADE = "ON DELETE CASCADE ON UPDATE CASCADE"


def subscribe(mysql, pg, wait):
    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")  # It connects often.
    pg.subscribe(mysql, wait=wait, options={
        "copy_chunk_rows": 2, **table_options(mysql, **{"*": {"mode": "history"}})})


def disturb(mysql, pg, chance, earlier):
    """Sometimes lets a backlog grow, restarts the worker, starts new copies, or moves back."""
    luck = chance.random()
    if luck < 0.1:
        command(pg, "pause_subscription")
    elif luck < 0.25:
        command(pg, "resume_subscription")
    elif luck < 0.32:
        with contextlib.suppress(psycopg2.errors.UndefinedTable):
            command(pg, "resync_table", f"{mysql.name}.*")
    elif luck < 0.39 and earlier:
        command(pg, "set_position", *chance.choice(earlier))


def check(mysql, pg):
    """Returns the position that the subscription has reached."""
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    replay.assert_replays(mysql, pg)
    assert pg.query("SELECT * FROM mysql_cdc.verify('sub')"
                    " WHERE missing + extra + different IS DISTINCT FROM 0") == []
    return mysql.position()


# MySQL 9.6 itself crashes on some of these statements.
@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_under_ddl(mysql, pg, seed):
    chance = random.Random(seed)
    player = RandomDDL(mysql, f"{mysql.flavor} {seed} history", families=WITHOUT_DATES)
    for table in "tu":
        print(player.create(table) + ";")
        player.write(table)
    subscribe(mysql, pg, wait=False)
    reached = []
    for _ in range(3):
        for _ in range(10):
            for table in player.tables():
                for _ in range(chance.randrange(4)):
                    player.write(table)
            print(player.step() + ";")
            disturb(mysql, pg, chance, reached)
        reached.append(check(mysql, pg))


def write_a_family(mysql, chance):
    def some():
        return chance.randrange(6)

    sql = chance.choice([
        *[f"INSERT IGNORE INTO p VALUES ({some()}), ({some()})",
          f"INSERT IGNORE INTO c SELECT id, {some()}, 0 FROM p",
          f"INSERT IGNORE INTO g SELECT p * 6 + n, p, n FROM c WHERE n <> {some()}",
          f"INSERT INTO bag SELECT id, {some() % 2} FROM g ORDER BY id LIMIT 4"] * 2,
        f"DELETE FROM p WHERE id = {some()}", f"UPDATE p SET id = {some()} WHERE id = {some()}",
        f"UPDATE c SET n = {some()} WHERE n = {some()}", "UPDATE c SET v = v + 1",
        f"DELETE FROM c WHERE n = {some()}", f"DELETE FROM g WHERE id % 6 = {some()}",
        f"UPDATE g SET id = -id WHERE n = {some()}", "DELETE FROM bag LIMIT 1"])
    try:
        mysql.execute(sql)
    except pymysql.Error as error:
        if error.args[0] not in REFUSED_WRITES:
            raise
    print(sql + ";")


@pytest.mark.servers("8.4", "9", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_under_cascades(mysql, pg, seed):
    chance = random.Random(f"{mysql.flavor} {seed}")
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE c (p INT, n INT, v INT, PRIMARY KEY (p, n),"
              f" FOREIGN KEY (p) REFERENCES p (id) {CASCADE})",
              "CREATE TABLE g (id INT PRIMARY KEY, p INT, n INT, FOREIGN KEY (p, n)"
              " REFERENCES c (p, n) ON DELETE SET NULL ON UPDATE CASCADE)",
              f"CREATE TABLE bag (g INT, v INT, FOREIGN KEY (g) REFERENCES g (id) {CASCADE})")
    subscribe(mysql, pg, wait=True)
    for _ in range(60):
        write_a_family(mysql, chance)
    reached = [check(mysql, pg)]
    assert {status["copies"] for status in pg.table_status().values()} == {1}
    for _ in range(2):
        for _ in range(15):
            for _ in range(4):
                write_a_family(mysql, chance)
            disturb(mysql, pg, chance, reached)
        reached.append(check(mysql, pg))
