-- An ENUM label ends at a NUL where MySQL 5.7 cuts it there
-- servers: 5.7
CREATE TABLE seed (id INT PRIMARY KEY);
-- stream
CREATE TABLE grade (id INT PRIMARY KEY, g ENUM(x'610062', 'c'));
INSERT INTO grade VALUES (1, 1);
