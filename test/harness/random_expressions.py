"""Random MySQL expressions over the columns of one table, and rows for it."""

import random
from typing import Any

COLUMNS = """id INT PRIMARY KEY, i INT, u INT UNSIGNED, tiny TINYINT, big BIGINT,
    d DECIMAL(8, 2), fine DECIMAL(12, 5), f DOUBLE,
    s VARCHAR(20) COLLATE utf8mb4_general_ci, n VARCHAR(20) COLLATE {modern},
    l VARCHAR(20) COLLATE latin1_swedish_ci, c VARCHAR(20) COLLATE utf8mb4_bin,
    e ENUM('pear', 'Apple', 'fig') COLLATE utf8mb4_general_ci,
    dt DATETIME, da DATE, ts TIMESTAMP NULL, j JSON"""

LATIN = ["", " ", "a", "A", "a ", " a", "ab", "AB", "abc", "Äb", "äB", "åb", "é", "E", "ß", "s",
         "ss", "ü", "y", "ÿ", "a_c", "a%", "a\\b", "x,y,z", "a@b.c", "a\n", "a\t", "[", "_", "10"]
TEXTS = [*LATIN, "ø", "o", "σ", "Σ", "я", "Я", "漢字", "ı", "İ"]
MOMENTS = ["2020-01-31 00:00:00", "2020-02-29 23:59:59", "2021-02-28 12:00:00",
           "1999-12-31 23:59:59", "2024-03-31 01:02:03", "1980-01-01 00:00:01"]
VALUES: dict[str, list[Any]] = {
    "i": [0, 1, -1, 2, 3, -7, 10, 15, 1000, 2**31 - 1, -2**31],
    "u": [0, 1, 2, 3, 7, 255, 2**32 - 1], "tiny": [0, 1, -1, 2, -2, 3, 5, -128, 127],
    "big": [0, 1, -3, 2**40, 2**63 - 1, -2**63],
    "d": ["0", "0.5", "-0.5", "1.25", "2.5", "-2.55", "0.01", "3", "999999.99"],
    "fine": ["0", "0.00001", "-0.33333", "0.66667", "1.5", "12345.67895", "-0.004"],
    "f": [0.0, 0.5, 1.5, 2.5, -2.5, 0.1, 1e15, -3.0, 1e-5],
    "s": [*TEXTS, "😀", "😎"], "n": TEXTS, "l": LATIN, "c": [*TEXTS, "😀"],
    "e": ["pear", "Apple", "fig"],
    "dt": [*MOMENTS, "9999-12-31 23:59:59", "1000-01-01 00:00:00"],
    "da": [moment[:10] for moment in MOMENTS] + ["9999-12-31"], "ts": MOMENTS,
    "j": ['{"a": 1}', '{"a": "x", "b": [1, "two"]}', '{"a": null}', '[1, {"a": 2}]', '"s"',
          '{"a": {"bb": true, "c": 2.5}}', "7"]}

# In a form, a letter in braces stands for an expression of that type.
FORMS = {
    "I": ["{I} + {I}", "{I} - {I}", "{I} * {I}", "{N} DIV {N}", "{I} % {I}", "-{I}", "ABS({I})",
          "SIGN({N})", "FLOOR({D})", "CEIL({D})", "ROUND({I}, -1)", "CAST({D} AS SIGNED)",
          "LENGTH({T})", "CHAR_LENGTH({T})", "LOCATE(',', {T})", "LOCATE({T}, c)", "{B}",
          "YEAR({M})", "MONTH({M})", "DAY({M})", "HOUR(dt)", "SECOND(ts)", "QUARTER({M})",
          "DAYOFWEEK({M})", "WEEKDAY({M})", "DAYOFYEAR({M})", "DATEDIFF({M}, {M})", "u & 6",
          "{I} & 5", "u | 8", "TIMESTAMPDIFF({U}, {M}, {M})", "UNIX_TIMESTAMP(ts)",
          "EXTRACT(MINUTE FROM dt)", "IF({B}, {I}, {I})", "IFNULL({I}, {I})", "NULLIF({I}, {I})",
          "GREATEST({I}, {I})", "CASE {T} WHEN {T} THEN {I} ELSE {I} END"],
    "D": ["{D} + {N}", "{N} - {D}", "{D} * {N}", "{N} / {N}", "{D} % {N}", "-{D}", "ABS({D})",
          "ROUND({D})", "ROUND({D}, 1)", "ROUND({D}, 6)", "TRUNCATE({D}, 1)", "LEAST({D}, {N})",
          "CAST({N} AS DECIMAL(5, 1))", "COALESCE({D}, {N})", "IF({B}, {D}, {N})"],
    "F": ["{F} + {N}", "{F} * {F}", "{N} / {F}", "ROUND({F})", "FLOOR({F})", "SQRT({N})",
          "POW(tiny, 2)", "ABS({F})", "IF({B}, {F}, {I})"],
    "T": ["CONCAT({T}, {T})", "CONCAT({T}, {N})", "CONCAT({T}, {M})", "CONCAT_WS('-', {T}, {I})",
          "UPPER({T})", "LOWER({T})", "LEFT({T}, {S})", "RIGHT({T}, {S})", "SUBSTR({T}, {S})",
          "SUBSTR({T}, {S}, {S})", "TRIM({T})", "TRIM(LEADING 'a' FROM {T})", "RTRIM({T})",
          "REPLACE({T}, {T}, 'Z')", "REVERSE({T})", "LPAD({T}, 3, '0')", "RPAD({I}, 4, 'xy')",
          "SUBSTRING_INDEX({T}, ',', -1)", "MD5({T})", "CAST({N} AS CHAR)", "REPEAT({T}, 2)",
          "DATE_FORMAT({M}, '%Y-%m-%dT%H:%i %c%e%j%p')", "JSON_UNQUOTE(JSON_EXTRACT(j, {P}))",
          "IF({B}, {T}, {T})", "IF({B}, {T}, {I})", "COALESCE({T}, {T})", "NULLIF({T}, {T})"],
    "M": ["{M} + INTERVAL {S} {U}", "{M} - INTERVAL {S} {U}", "DATE({M})", "LAST_DAY({M})",
          "CAST({M} AS DATETIME)", "COALESCE({M}, {M})", "GREATEST({M}, {M})"],
    "B": ["{N} {C} {N}", "{F} {C} {N}", "{T} {C} {T}", "{T} = {T}", "{M} {C} {M}",
          "{M} {C} '2020-02-29'", "{I} = '2'", "{B} AND {B}", "{B} OR {B}", "{B} XOR {B}",
          "NOT {B}", "NOT {N}", "{N} IS NULL", "{T} IS NOT NULL", "{B} IS NOT TRUE",
          "{N} BETWEEN {N} AND {N}", "{T} NOT BETWEEN 'a' AND 'f'", "{N} IN (1, 2.5, {I})",
          "{T} NOT IN ('a', 'ab', {T})", "{T} LIKE {L}", "{T} NOT LIKE {L}", "{T} LIKE {T}",
          "{T} REGEXP {R}", "CASE WHEN {B} THEN {B} END"]}
LEAVES = {
    "I": ["i", "u", "tiny", "big", "0", "1", "3", "-2", "100"],
    "D": ["d", "fine", "d", "0.5", "-1.25", "3.0"], "F": ["f", "f", "2e0"],
    "M": ["dt", "da", "ts"], "B": ["tiny > 0", "i = 1", "d < 1"],
    "S": ["tiny", "0", "1", "2", "-1", "-3"], "C": ["=", "<>", "<", "<=", ">", ">=", "<=>"],
    "U": ["SECOND", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"],
    "P": ["'$.a'", "'$.b[1]'", "'$[0]'", "'$[1].a'", "'$'"],
    "L": ["'a%'", "'_b'", "'%B%'", "'a\\_c'", "'e'", "'ä%'", "'%'", "'s'", "'_'"],
    "R": ["'^a'", "'a$'", "'^[a-z]+@[a-z]+\\\\.[a-z]{1,3}$'", "'^.$'", "'b|Y'"]}


class Expressions:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.text_column = "s"

    def make(self, kind: str, depth: int) -> str:
        """Keeps to one column of text, since MySQL refuses to mix collations."""
        self.text_column = self.chance.choice("snlce")
        return self._make(kind, depth)

    def _make(self, kind: str, depth: int) -> str:
        chance = self.chance
        kind = chance.choice("ID") if kind == "N" else kind
        if kind in FORMS and depth > 0:
            head, *rest = chance.choice(FORMS[kind]).split("{")
            return "(" + head + "".join(
                self._make(piece[0], chance.randrange(depth)) + piece[2:] for piece in rest) + ")"
        if kind == "T":
            return chance.choice([self.text_column] * 4 + ["'a'", "'AB '", "'é'", "''"])
        return f"({chance.choice(LEAVES[kind])})" if kind == "B" else chance.choice(LEAVES[kind])

    def row(self, number: int) -> list[Any]:
        return [number] + [None if self.chance.random() < 0.1 else self.chance.choice(values)
                           for values in VALUES.values()]
