-- A virtual column that is computed from an AUTO_INCREMENT key has the key's real value in it
-- servers: mariadb
CREATE TABLE invoice (id INT AUTO_INCREMENT PRIMARY KEY, total INT, number VARCHAR(20) AS (CONCAT('INV-', id)) VIRTUAL);
INSERT INTO invoice (total) VALUES (10);
-- stream
INSERT INTO invoice (total) VALUES (20);
