-- An empty table takes a default in parentheses that its column cannot hold (may copy again)
-- servers: 8.4
CREATE TABLE t (id INT PRIMARY KEY);
-- stream
ALTER TABLE t ADD b BIT DEFAULT (5), ADD y YEAR DEFAULT (500);
INSERT INTO t VALUES (1, 1, 2000);
