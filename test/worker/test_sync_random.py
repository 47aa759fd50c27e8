"""
A running subscription under random DDL, writes, restarts and new copies ends equal to MySQL.
Meanwhile its background check raises no alarm.

RUNS=50 plays more seeds.
"""

import contextlib
import dataclasses
import random

import psycopg2
import pytest

from harness import oracle
from harness.checks import OFTEN, assert_no_alarm, unthrottle
from harness.cutover import blockers, cutover
from harness.random_ddl import FAMILIES, RandomDDL
from harness.random_subscription import WITHOUT_DATES, RandomSubscription
from harness.seeds import SEEDS
from harness.syncing import command, table_options


def disturb(mysql, pg, chance):
    """Sometimes lets a backlog grow, restarts the worker, or starts new copies."""
    luck = chance.random()
    if luck < 0.1:
        command(pg, "pause_subscription")
    elif luck < 0.25:
        command(pg, "resume_subscription")
    elif luck < 0.3:
        with contextlib.suppress(psycopg2.errors.UndefinedTable):
            command(pg, "resync_table", f"{mysql.name}.*")


def play(mysql, pg, seed, options=None, families=WITHOUT_DATES, checked=False):
    """Yields three times, when the source is at rest and the subscription has caught up."""
    chance = random.Random(seed)
    player = RandomDDL(mysql, f"{mysql.flavor} {seed} {options is None}", families=families)
    for table in "tu":
        print(player.create(table) + ";")
        player.write(table)
    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")  # It connects often.
    unthrottle(pg)
    pg.subscribe(mysql, wait=False,
                 options={"copy_chunk_rows": 2, **(options or {}), **(OFTEN if checked else {})})
    for _ in range(3):
        for _ in range(10):
            for table in player.tables():
                for _ in range(chance.randrange(4)):
                    player.write(table)
            print(player.step() + ";")
            disturb(mysql, pg, chance)
        command(pg, "resume_subscription")
        pg.wait_for_sync()
        status = pg.table_status()
        assert sorted(status) == sorted(mysql.tables())
        assert [table for table in status if status[table]["conflicts"]] == []
        yield
    assert pg.query("SELECT * FROM mysql_cdc.verify('sub')"
                    " WHERE missing + extra + different > 0") == []
    if checked:
        assert_no_alarm(pg)


class CheckedSubscription(RandomSubscription):
    def start(self):
        unthrottle(self.pg)
        super().start()
        self.command("alter_subscription", options=OFTEN)

    def check(self):
        unthrottle(self.pg)  # It may be a restored database.
        super().check()
        assert_no_alarm(self.pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_features_together(mysql, pg, seed):
    CheckedSubscription(mysql, pg, seed).play()


# MySQL 9.6 itself crashes on some of these statements.
@pytest.mark.servers("5.7", "8.0", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_mirror(mysql, pg, seed):
    for _ in play(mysql, pg, seed, checked=True):
        oracle.assert_copied(mysql, pg, check_types=True)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_minimal_images(mysql, pg, seed):
    mysql.execute("SET binlog_row_image = MINIMAL")
    for _ in play(mysql, pg, seed, {"build_indexes": True}):
        oracle.assert_copied(mysql, pg, check_types=True)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_dates_and_a_cutover(mysql, pg, seed):
    """Here verify() is the judge. Zero dates or a lax foreign key may refuse the cutover."""
    for _ in play(mysql, pg, seed, {"lowercase_names": True}, tuple(FAMILIES)):
        pass
    with contextlib.suppress(psycopg2.IntegrityError):
        pg.query("SELECT * FROM mysql_cdc.cutover('sub')")


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_prepared_cutover_changes_nothing_for_the_stream(mysql, pg, seed):
    """The cutover fails just if its last preparation has said so."""
    for _ in play(mysql, pg, seed, {"lowercase_names": False}, tuple(FAMILIES)):
        blocked = blockers(pg)
    with pytest.raises(psycopg2.Error) if blocked else contextlib.nullcontext():
        cutover(pg)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options, shape, live", [
    ({"on_ddl": "keep"}, {}, "true"),
    ({}, {"mode": "soft_delete"}, "_deleted_at IS NULL"),
    ({}, {"mode": "history"}, None)], ids=["keep", "soft_delete", "history"])
def test_shaped_targets(mysql, pg, seed, options, shape, live):
    for _ in play(mysql, pg, seed, {**options, **table_options(mysql, **{"*": shape})}):
        for table in mysql.tables() if live else []:
            target = oracle.target_of(mysql, table)

            # A kept column whose name differs only by case takes the values.
            local = oracle.local_types(pg, target)
            spelling = {name.lower(): name for name in local}
            columns = [column if column.local_name in local else dataclasses.replace(
                column, local_name=spelling[column.local_name.lower()])
                for column in oracle.columns(mysql, table)]
            found = oracle.found_rows(pg, f"{target} WHERE {live}", columns)
            oracle.assert_same_rows(found, oracle.expected_rows(mysql, table, columns), table)
