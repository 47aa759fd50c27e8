-- RENAME TABLE of a temporary table leaves the table that it hides alone, also onto a name in use
-- servers: mariadb
CREATE TABLE report (id INT PRIMARY KEY);
CREATE TABLE draft (id INT PRIMARY KEY);
INSERT INTO report VALUES (1);
INSERT INTO draft VALUES (2);
-- stream
CREATE TEMPORARY TABLE report (n INT);
RENAME TABLE report TO draft;
INSERT INTO report VALUES (3);
DROP TEMPORARY TABLE draft;
