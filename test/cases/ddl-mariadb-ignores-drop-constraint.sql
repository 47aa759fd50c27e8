-- A foreign key goes on cascading if the ALTER that should drop it copies the table (may copy again)
-- servers: mariadb
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE kept (id INT PRIMARY KEY, p INT, a INT, CONSTRAINT f FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
CREATE TABLE freed (id INT PRIMARY KEY, p INT, CONSTRAINT g FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
INSERT INTO p VALUES (1), (2);
INSERT INTO kept VALUES (1, 1, 1), (2, 2, 2);
INSERT INTO freed VALUES (1, 1), (2, 2);
-- stream
ALTER TABLE kept DROP CONSTRAINT f, MODIFY a BIGINT;
ALTER TABLE freed DROP CONSTRAINT g, ADD z INT;
DO SLEEP(1);
DELETE FROM p WHERE id = 1;
