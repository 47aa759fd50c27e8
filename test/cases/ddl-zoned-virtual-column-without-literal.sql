-- A zoned virtual column on types that no literal stands for is right too (may copy again)
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE job (id INT PRIMARY KEY, at TIMESTAMP NULL, kind ENUM('b', 'a'), n INT(4) ZEROFILL,
  code VARCHAR(30) AS (CONCAT(kind + 0, n, DATE(at))));
CREATE TABLE part (id INT PRIMARY KEY, at TIMESTAMP NULL, of_day VARCHAR(30) AS (HOUR(at) / 7));
-- stream
SET time_zone = '+09:00';
INSERT INTO job (id, at, kind, n) VALUES (1, '2024-03-02 01:00:00', 'a', 7);
INSERT INTO part (id, at) VALUES (1, '2024-03-02 01:00:00');
