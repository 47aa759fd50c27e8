-- A ujis code that has no character becomes what CONVERT() makes of it
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE kana (id INT PRIMARY KEY, t VARCHAR(4) CHARACTER SET ujis);
-- stream
INSERT IGNORE INTO kana VALUES (1, x'8EA0');
