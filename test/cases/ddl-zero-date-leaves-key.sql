-- A zero date is NULL again once its column has left the primary key (may copy again)
-- servers: 5.7 8.0 8.4 9 mariadb
SET sql_mode = '';
CREATE TABLE event (id INT, at DATETIME, PRIMARY KEY (id, at));
INSERT INTO event VALUES (1, '0000-00-00');
-- stream
ALTER TABLE event DROP PRIMARY KEY, ADD PRIMARY KEY (id);
