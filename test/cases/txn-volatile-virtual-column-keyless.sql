-- A row without a key is deleted although a virtual column is random (may copy again)
-- servers: mariadb
CREATE TABLE pulse (n INT, noise DOUBLE AS (IF(n = 1, RAND(), 0)));
-- stream
INSERT INTO pulse (n) VALUES (1), (2);
DELETE FROM pulse WHERE n = 1;
