-- An UPDATE of both sides of an outer join is applied, before and after ordinary writes
-- servers: 5.7 8.0 8.4 9 mariadb
CREATE TABLE account (id INT PRIMARY KEY, name VARCHAR(9) NOT NULL);
CREATE TABLE profile (id INT PRIMARY KEY, account INT NOT NULL, visits INT NOT NULL);
INSERT INTO account VALUES (1, 'ann'), (2, 'bob');
INSERT INTO profile VALUES (7, 1, 0);
-- stream
UPDATE account LEFT JOIN profile ON profile.account = account.id SET name = 'x', visits = 1;
INSERT INTO profile VALUES (8, 2, 0);
UPDATE profile RIGHT JOIN account ON profile.account = account.id SET visits = visits + 1;
