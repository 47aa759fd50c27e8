"""A cascade on a string key finds the children that InnoDB finds, without asking the source."""

import random

import pytest

from harness.seeds import SEED
from harness.syncing import assert_in_sync, fill

# Each group has spellings that some collation takes for equal.
SPELLINGS = [
    ["a", "A", "á", "Å", "a\u0301", "ª"], ["ss", "ß", "SS", "s"], ["ch", "CH", "cH", "c\u00adh"],
    ["aa", "å", "Aa"], ["ae", "ä", "æ", "Æ"], ["й", "и\u0306", "Й", "и"], ["l·", "ŀ", "l", "ll"],
    ["i", "I", "ı", "İ"], ["", " ", "\u00a0", "\t", "\u3000", "\x01"], ["😀", "😁", "?"],
    ["か", "カ", "が", "ｶ"], ["가", "\u1100\u1161"], ["เก", "กเ"], ["1", "１", "¹"]]
COMMON = ["utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", "utf8mb4_bin",
          "utf8mb4_spanish2_ci", "utf8mb4_danish_ci", "latin1_german2_ci", "latin1_swedish_ci",
          "utf16_general_ci", "gbk_chinese_ci"]
OWN = {"5.7": [],
       "8.4": ["utf8mb4_0900_ai_ci", "utf8mb4_0900_as_cs", "utf8mb4_0900_as_ci",
               "utf8mb4_cs_0900_ai_ci", "utf8mb4_0900_bin"],
       "mariadb": ["utf8mb4_uca1400_ai_ci", "utf8mb4_uca1400_nopad_ai_ci",
                   "utf8mb4_general_nopad_ci"]}


def create_family(mysql, name, collation):
    text = f"VARCHAR(20) COLLATE {collation}"
    mysql.run(f"CREATE TABLE p_{name} (id INT AUTO_INCREMENT PRIMARY KEY, k {text} UNIQUE)",
              f"CREATE TABLE c_{name} (id INT AUTO_INCREMENT PRIMARY KEY, k {text},"
              f" FOREIGN KEY (k) REFERENCES p_{name} (k) ON DELETE CASCADE)")


@pytest.mark.servers(*OWN)
def test_random_spellings(mysql, pg):
    dice = random.Random(SEED)
    words = [dice.choices(SPELLINGS, k=dice.randint(1, 3)) for _ in range(40)]
    collations = COMMON + OWN[mysql.flavor]

    def insert(table, times):
        strings = ["".join(map(dice.choice, word)) for word in words * times]
        places = ", ".join(["(%s)"] * len(strings))
        mysql.execute(f"INSERT IGNORE INTO {table} (k) VALUES {places}", strings)

    for collation in collations:
        create_family(mysql, collation, collation)
        insert(f"p_{collation}", 2)
        insert(f"c_{collation}", 8)
    pg.subscribe(mysql)
    for collation in collations:
        mysql.execute(f"DELETE FROM p_{collation} WHERE id % 3 = 0")
        insert(f"c_{collation}", 4)
        mysql.execute(f"DELETE FROM p_{collation} WHERE id % 3 = 1")
    assert_in_sync(mysql, pg)


def sort_key_queries(mysql):
    return mysql.scalar(
        "SELECT COALESCE(SUM(count_star), 0) FROM performance_schema"
        ".events_statements_summary_by_digest WHERE digest_text LIKE 'SELECT %CONVERT%COLLATE%'")


@pytest.mark.servers("8.4")
@pytest.mark.parametrize("collation, prefix, asks", [
    ("utf8mb4_0900_ai_ci", "Größe ключ 键", False), ("utf8mb4_0900_as_cs", "é", False),
    ("utf8mb4_danish_ci", "key", False), ("utf8mb4_danish_ci", "aa", True)])
def test_the_source_is_not_asked_for_each_change(mysql, pg, collation, prefix, asks):
    create_family(mysql, "t", collation)
    fill(mysql, "p_t", 600, f"n, CONCAT('{prefix}', n)")
    child = prefix if asks or collation.endswith("cs") else prefix.upper()
    fill(mysql, "c_t", 600, f"n, CONCAT('{child}', n)")
    pg.subscribe(mysql)
    start = sort_key_queries(mysql)
    mysql.execute("DELETE FROM p_t WHERE id = 1")
    pg.wait_for_sync()
    before = sort_key_queries(mysql)
    assert before > start
    mysql.run("DELETE FROM p_t WHERE id <= 100", "ALTER TABLE c_t ADD extra INT",
              "DELETE FROM p_t WHERE id <= 200")
    assert_in_sync(mysql, pg)
    assert sort_key_queries(mysql) == before
