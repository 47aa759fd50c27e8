-- A virtual column that depends on the time zone has one value in the copy and in the stream
-- servers: 5.7 8.0 8.4 9 mariadb
SET time_zone = '+09:00';
CREATE TABLE hit (id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)) VIRTUAL);
INSERT INTO hit (id, at) VALUES (1, '2024-03-02 01:00:00');
-- stream
INSERT INTO hit (id, at) VALUES (2, '2024-03-02 01:00:00');
