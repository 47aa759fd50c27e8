-- Who may read.  Every refusal comes before a connection is tried.
CREATE EXTENSION mysql_cdc;
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host '127.0.0.1', port '1');
CREATE USER MAPPING FOR PUBLIC SERVER shop OPTIONS (username 'cdc', password 'secret');
CREATE ROLE regress_cdc_user;
INSERT INTO mysql_cdc.slots VALUES ('theirs', 'shop', current_user::regrole, '{*.*}', '{}', false);

-- USAGE on the server is not enough.
GRANT USAGE ON FOREIGN SERVER shop TO regress_cdc_user;
SET ROLE regress_cdc_user;
SELECT mysql_cdc.changes('shop');
SELECT mysql_cdc.current_position('shop');
SELECT mysql_cdc.resolve_position('shop', 'b.000001', 4);
SELECT mysql_cdc.binlogs('shop');
SELECT mysql_cdc.check_source('shop');
SELECT mysql_cdc.create_slot('mine', 'shop');
SELECT mysql_cdc.peek_changes('theirs');
SELECT mysql_cdc.get_changes('theirs');
SELECT mysql_cdc.drop_slot('theirs');
SELECT name FROM mysql_cdc.slots;
RESET ROLE;

-- Nor is the role.
REVOKE USAGE ON FOREIGN SERVER shop FROM regress_cdc_user;
GRANT mysql_cdc_reader TO regress_cdc_user;
SET ROLE regress_cdc_user;
SELECT mysql_cdc.changes('shop');
SELECT mysql_cdc.current_position('shop');
SELECT mysql_cdc.resolve_position('shop', 'b.000001', 4);
SELECT mysql_cdc.binlogs('shop');
SELECT mysql_cdc.check_source('shop');
SELECT mysql_cdc.create_slot('mine', 'shop');
RESET ROLE;

-- With both, a slot is still its owner's alone.
GRANT USAGE ON FOREIGN SERVER shop TO regress_cdc_user;
SET ROLE regress_cdc_user;
SELECT mysql_cdc.peek_changes('theirs');
SELECT mysql_cdc.get_changes('theirs');
SELECT mysql_cdc.drop_slot('theirs');
UPDATE mysql_cdc.slots SET owner = current_user::regrole;
DELETE FROM mysql_cdc.offsets;
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION mysql_cdc CASCADE;
DROP ROLE regress_cdc_user;
