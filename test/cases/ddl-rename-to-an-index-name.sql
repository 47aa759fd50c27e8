-- A table may be renamed to the name of another table's index
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE invoice (id INT PRIMARY KEY);
CREATE TABLE other (id INT PRIMARY KEY);
INSERT INTO other VALUES (1);
-- stream
RENAME TABLE other TO invoice_pkey;
INSERT INTO invoice VALUES (2);
