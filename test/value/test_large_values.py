"""Values so large that they take ways of their own, to spare memory."""

import json
import random
import re
from pathlib import Path

import pytest

from harness import oracle
from harness.process import wait_until
from harness.seeds import SEED
from harness.syncing import assert_in_sync, fill, stopped_on, table_options

MEGABYTE = 1 << 20


def random_json(chance, depth):
    """Containers of over 32 items have entries of both kinds, offsets and lengths."""
    def string():
        return "".join(chance.choices('ab"\\/\n\t\x01\x7fé€😀 :,', k=chance.randrange(7)))

    count = chance.choice([0, 1, 2, 3, 33, 70]) if depth < 3 else 0
    return chance.choice([
        lambda: [random_json(chance, depth + 1) for _ in range(count)],
        lambda: {string(): random_json(chance, depth + 1) for _ in range(count)},
        string, lambda: chance.choice([None, True, False]),
        lambda: chance.choice([chance.randrange(-9, 99999), 2**63 + 1, -0.25, 1.5e300])])()


@pytest.mark.servers("5.7", "8.4")
def test_large_json_documents_are_copied_and_streamed(mysql, pg):
    chance = random.Random(SEED)
    filler = "x" * MEGABYTE
    documents = [filler, [filler, "\0"], {"\0": filler, "ab": 1, "abcd": 2},
                 *([filler, *(random_json(chance, 1) for _ in range(40))] for _ in range(3))]
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v JSON)")
    for number, document in enumerate(documents):
        mysql.execute("INSERT INTO t VALUES (%s, %s)", (number, json.dumps(document)))
    pg.subscribe(mysql)
    mysql.execute("INSERT INTO t SELECT id + 100, v FROM t")
    assert_in_sync(mysql, pg)
    assert pg.table_status()["t"]["replaced_values"] == 4

    # Equal bytes show that each offset and padding is what PostgreSQL would write.
    assert pg.scalar(f"SELECT bool_and(record_image_eq(ROW(v), ROW(v::text::jsonb)))"
                     f" FROM {mysql.name}.t")


@pytest.mark.servers("any")
def test_large_text_in_any_form_becomes_jsonb(mysql, pg):
    filler = "x" * MEGABYTE
    texts = [f'{{"b": "{filler}", "a": 1, "a": 2}}', f' [\n"{filler}" ,"\\u00e9\\u0041",1E2 ] ']
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    pg.subscribe(mysql, options=table_options(mysql, t={"column_types": {"v": "jsonb"}}))
    for number, text in enumerate(texts):
        mysql.execute("INSERT INTO t VALUES (%s, %s)", (number, text))
    pg.wait_for_sync()
    assert pg.query(f"SELECT v FROM {mysql.name}.t ORDER BY id") == [
        (json.loads(text),) for text in texts]
    mysql.execute("INSERT INTO t VALUES (9, %s)", (f'["{filler}",]',))
    assert "invalid input syntax for type json" in stopped_on(pg)


@pytest.mark.servers("8.4")
def test_outsize_values_beside_others_survive_the_release_of_their_bytes(mysql, pg):
    noise = "AES_ENCRYPT(REPEAT('x', 8400000), {}, '0123456789abcdef')".format
    mysql.run("SET block_encryption_mode = 'aes-128-cbc'",
              "CREATE TABLE t (a LONGBLOB, id INT PRIMARY KEY, b LONGTEXT CHARSET latin1, n INT)",
              f"INSERT INTO t VALUES ({noise(1)}, 1, REPEAT('abcé', 2100000), 1)")
    pg.subscribe(mysql)
    oracle.assert_copied(mysql, pg)
    pg.execute(f"CREATE INDEX ON {mysql.name}.t (n)")
    mysql.run(f"UPDATE t SET a = {noise(2)}, n = 2", "SET binlog_transaction_compression = ON",
              f"INSERT INTO t VALUES ({noise(3)}, 2, '', 3), ('small', 3, 'too', 4)")
    assert_in_sync(mysql, pg)
    pg.execute("SET enable_seqscan = off")
    assert pg.query(f"SELECT id FROM {mysql.name}.t WHERE n = 2") == [(1,)]


@pytest.mark.servers("8.4")
def test_a_rejected_row_keeps_its_outsize_value(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGTEXT)",
              "INSERT INTO t VALUES (1, -1, '')")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), v text)")
    pg.subscribe(mysql, options={"on_error": "reject_row",
                                 **table_options(mysql, t={"target": "public.t"})})
    mysql.execute("UPDATE t SET n = -2, v = REPEAT('abcd', 2200000)")
    pg.wait_for_sync()
    assert pg.query("SELECT md5(after ->> 'v') FROM mysql_cdc.rejected_rows") == list(
        mysql.query("SELECT MD5(v) FROM t"))


@pytest.mark.servers("8.4")
def test_an_idle_worker_gives_back_the_memory_of_a_large_transaction(mysql, pg):
    def private_megabytes():
        status = Path(f"/proc/{pg.status()['pid']}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMBLOB)")
    pg.subscribe(mysql)
    before = private_megabytes()
    fill(mysql, "t", 600, "n, REPEAT('x', 60000)")
    pg.wait_for_sync()

    # The spool keeps 8 MB.
    wait_until(lambda: private_megabytes() < before + 20)
    mysql.execute("UPDATE t SET v = id")
    assert_in_sync(mysql, pg)
