-- IF EXISTS asks the old table, so such a CHANGE can redefine a column that the statement adds
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO t VALUES (1, 1, 1);
-- stream
ALTER TABLE t CHANGE IF EXISTS a c INT, ADD d JSON, CHANGE IF EXISTS a d SMALLINT NOT NULL;
INSERT INTO t (id, b, c, d) VALUES (2, 2, 2, 2);
ALTER TABLE t DROP b, ADD b INT, MODIFY IF EXISTS b INT UNSIGNED;
INSERT INTO t (id, b, c, d) VALUES (3, 4000000000, 3, 3);
ALTER TABLE t ADD e INT, MODIFY IF EXISTS e INT UNSIGNED;
INSERT INTO t (id, d, e) VALUES (4, 4, -4);
