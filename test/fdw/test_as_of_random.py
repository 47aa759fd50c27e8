"""
as_of against snapshots that MySQL gave at random points of random writes and DDL.

POINTS says how many points to check for each seed.
"""

import collections
import math
import os
import re

import psycopg2
import pytest

from harness import oracle
from harness.postgres import quote
from harness.random_ddl import RandomDDL
from harness.seeds import SEEDS

POINTS = int(os.environ.get("POINTS") or 30)
POINTS_A_ROUND = 15
REFUSAL = re.compile(r'The statement "(.*)" at (\S+):(\d+) ', re.DOTALL)


def play_round(mysql, ddl):
    """Returns the points, and the positions of all that may be refused."""
    points, excuses = [], set()
    for _ in range(2):
        ddl.create()
    while len(points) < POINTS_A_ROUND:
        if not ddl.tables() or ddl.random.random() < 0.25:
            excuses.add(mysql.position())
            ddl.step()
            continue
        table = ddl.random.choice(ddl.tables())
        for _ in range(4):
            ddl.write(table)
        columns = oracle.columns(mysql, table)
        if ddl.random.random() < 0.5:
            columns = ddl.random.sample(columns, ddl.random.randint(1, len(columns)))
        points.append((mysql.position(), table, columns,
                       oracle.expected_rows(mysql, table, columns)))
    for table in ddl.tables() * 3:
        ddl.write(table)
    return points, excuses


def check_point(mysql, pg, point, excuses):
    position, table, columns, expected = point
    declarations = ", ".join(
        f"{quote(c.local_name)} {c.local_type} OPTIONS ({pg.option_list({'column_name': c.name})})"
        for c in columns)
    options = pg.option_list({"database_name": mysql.name, "table_name": f"`{table}`",
                              "as_of_file": position.file, "as_of_pos": position.pos})
    pg.execute("DROP FOREIGN TABLE IF EXISTS past;"
               f"CREATE FOREIGN TABLE past ({declarations}) SERVER source OPTIONS ({options})")
    try:
        found = oracle.found_rows(pg, "past", columns)
    except psycopg2.errors.ObjectNotInPrerequisiteState as error:
        blamed = REFUSAL.match(error.diag.message_detail)
        if "through foreign key" not in error.diag.message_detail:
            assert blamed and (blamed[2], int(blamed[3])) in excuses, error.pgerror
            assert (blamed[2], int(blamed[3])) >= position
        return "refused"
    oracle.assert_same_rows(found, expected, f"{table} at {position}")
    return "equal across DDL" if max(excuses, default=position) > position else "equal"


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_equal_or_refused(mysql_server, pg, seed):
    outcomes = collections.Counter()
    for number in range(math.ceil(POINTS / POINTS_A_ROUND)):
        with mysql_server.create_database() as mysql:
            mysql.purge()
            points, excuses = play_round(mysql, RandomDDL(mysql, seed * 1000 + number))
            outcomes.update(check_point(mysql, pg, point, excuses) for point in points)
            mysql.run("SET foreign_key_checks = 0", f"DROP DATABASE {mysql.name}")
    print(f"{mysql_server.flavor}: {dict(outcomes)}")

    # A round's points share their fate, so chance evens out only over many rounds.
    total = outcomes.total()
    chance = 11 * math.sqrt(total / POINTS_A_ROUND)
    assert outcomes["refused"] <= 0.35 * total + chance
    assert outcomes["equal across DDL"] >= 0.35 * total - chance
