-- A column named with four-byte characters has the name that MySQL gives it, a question mark for each
-- servers: 5.7 8.0 8.4 9
CREATE TABLE post (id INT PRIMARY KEY);
INSERT INTO post VALUES (1);
-- stream
ALTER TABLE post ADD `likes👍` INT DEFAULT 1;
INSERT INTO post VALUES (2, 2);
