-- MariaDB logs a savepoint whose name is used twice as it logs that of a trigger (may copy again)
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY, v INT) ENGINE=InnoDB;
INSERT INTO t VALUES (1, 1);
-- stream
BEGIN;
INSERT INTO t VALUES (2, 2);
SAVEPOINT sp;
INSERT INTO t VALUES (3, 3);
SAVEPOINT sp;
INSERT INTO t VALUES (4, 4);
CREATE TEMPORARY TABLE scratch1 (i INT);
DELETE FROM t WHERE id = 1;
ROLLBACK TO SAVEPOINT SP;
INSERT INTO t VALUES (5, 5);
COMMIT;
BEGIN;
INSERT INTO t VALUES (6, 6);
CREATE TEMPORARY TABLE scratch2 (i INT);
ROLLBACK;
DROP TEMPORARY TABLE scratch1, scratch2;
INSERT INTO t VALUES (7, 7);
