-- A row without a key is found again when a virtual column depends on the writer's time zone
-- servers: 5.7 8.0 8.4 9 mariadb
SET time_zone = '+09:00';
CREATE TABLE hit (at TIMESTAMP NULL, page INT, day DATE AS (DATE(at)) VIRTUAL);
INSERT INTO hit (at, page) VALUES ('2024-03-02 01:00:00', 1), ('2024-03-02 02:00:00', 2);
-- stream
DELETE FROM hit WHERE page = 1;
