-- A foreign key stops cascading once its parent has lost the index (may copy again)
-- servers: mariadb
CREATE TABLE p (id INT PRIMARY KEY, a INT NOT NULL);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO p VALUES (1, 1), (2, 2);
INSERT INTO c VALUES (1, 1), (2, 2);
-- stream
ALTER TABLE p DROP PRIMARY KEY, ADD UNIQUE (a);
UPDATE p SET id = 3 WHERE id = 1;
DELETE FROM p WHERE id = 2;
