-- A table whose missing engine became InnoDB has its foreign key
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE author (id INT PRIMARY KEY);
INSERT INTO author VALUES (1);
-- stream
SET sql_mode = '';
CREATE TABLE book (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES author (id) ON DELETE CASCADE) ENGINE=Falcon;
INSERT INTO book VALUES (1, 1);
DELETE FROM author;
