-- The CREATE TABLE that the server prints for a SELECT is in UTF-8, whatever the client's charset and mode
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE src (id INT PRIMARY KEY, größe ENUM('groß','a\\b') CHARACTER SET utf8mb4);
INSERT INTO src VALUES (1, 1);
-- stream
SET NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES';
CREATE TABLE made AS SELECT * FROM src;
SET NAMES utf8mb4, sql_mode = DEFAULT;
INSERT INTO made VALUES (2, 2);
