-- Changing a column that no generated one uses needs no new copy
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE line (id INT PRIMARY KEY, n INT DEFAULT 1, note INT, twice INT AS (n * 2));
INSERT INTO line (id, note) VALUES (1, 1);
-- stream
ALTER TABLE line MODIFY note DECIMAL(12,2);
ALTER TABLE line ALTER n SET DEFAULT 2;
