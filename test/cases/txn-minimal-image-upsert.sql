-- Under minimal images, an upsert and an update of the key need no new copy
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE pref (id INT PRIMARY KEY, a INT, b INT DEFAULT 5, half INT AS (b / 2));
INSERT INTO pref (id, a, b) VALUES (1, 1, 2);
-- stream
SET binlog_row_image = MINIMAL;
/* from the app */ INSERT INTO pref (id, a) VALUES (1, 2) ON DUPLICATE KEY UPDATE a = 3;
update `pref` SET id = 2;
