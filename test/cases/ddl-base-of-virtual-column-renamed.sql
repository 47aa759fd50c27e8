-- A virtual column is still computed after its base gets a new name
-- servers: mariadb
CREATE TABLE hit (id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)));
-- stream
SET time_zone = '+09:00';
INSERT INTO hit (id, at) VALUES (1, '2024-03-02 01:00:00');
ALTER TABLE hit RENAME COLUMN at TO seen;
INSERT INTO hit (id, seen) VALUES (2, '2024-03-02 01:00:00');
