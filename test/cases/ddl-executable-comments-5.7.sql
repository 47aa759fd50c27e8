-- Executable comments take effect exactly when the source server ran them; 5.7 logs IF NOT EXISTS also for a table that exists (may copy again)
-- servers: 5.7
CREATE TABLE t (id INT PRIMARY KEY, a INT);
INSERT INTO t VALUES (1, 1);
-- stream
INSERT INTO t VALUES (2, 2);
/*!40000 ALTER TABLE t DISABLE KEYS */;
/*!50100 ALTER TABLE t ADD COLUMN old_enough INT UNSIGNED */;
ALTER TABLE t ADD COLUMN b INT /*! UNSIGNED */ /*!99999 , ADD COLUMN never INT */ /*!80000 , ADD COLUMN only_mysql8 INT */ /*M!100100 , ADD COLUMN only_mariadb INT */;
INSERT INTO t (id, a, old_enough, b) VALUES (3, 3, 4000000000, 4000000001);
CREATE TABLE /*!32312 IF NOT EXISTS*/ u (id INT PRIMARY KEY, s VARCHAR(5)) /*!40101 DEFAULT CHARSET=cp1251 */;
INSERT INTO u VALUES (1, 'ёж');
