-- Virtual columns of each type that depend on the time zone, or on one that does, are as a SELECT in UTC gives them
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE seed (id INT PRIMARY KEY);
-- stream
SET time_zone = '-07:30';
CREATE TABLE visit (id INT PRIMARY KEY, at TIMESTAMP(3) NULL, secs INT UNSIGNED, rate DECIMAL(6,2), ratio DOUBLE,
  tag VARCHAR(9) CHARACTER SET latin1, stay TIME, local DATETIME,
  hour TINYINT AS (HOUR(at)), clock TIME(3) AS (TIME(at)), ends DATETIME(3) AS (ADDTIME(at, stay)),
  label VARCHAR(40) CHARACTER SET utf8mb4 AS (CONCAT(tag, " it's \\ ", /* a comment */ DATE_FORMAT(at, '%d %H:%i'))),
  fee DECIMAL(8,1) AS (rate * hour), share DOUBLE AS (ratio * (1 + MINUTE(at))),
  stamp TIMESTAMP AS (local), present TINYINT AS (at IS NOT NULL));
INSERT INTO visit (id, at, secs, rate, ratio, tag, stay, local) VALUES
  (1, '2024-03-01 20:15:00.125', 4000000000, 1.25, 0.1, 'é', '30:00:00', '2024-01-01 00:00:00'),
  (2, NULL, NULL, NULL, NULL, NULL, NULL, '2000-02-29'), (3, '2024-12-31 23:59:59', 0, -3.33, 1e300, '', '-01:00:00', '2030-01-01');
UPDATE visit SET at = at + INTERVAL 5 HOUR, rate = rate * 2;
SET time_zone = '+11:00';
UPDATE visit SET at = '2025-01-01 03:00:00' WHERE id = 2;
DELETE FROM visit WHERE id = 1;
