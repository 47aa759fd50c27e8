
CREATE FUNCTION check_writer() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_check_writer';
COMMENT ON FUNCTION check_writer IS 'lets only the extension''s owner write its tables';

CREATE FUNCTION track_owner() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_track_owner';
COMMENT ON FUNCTION track_owner IS 'keeps the owner of a subscription or slot from being dropped';

REVOKE ALL ON FUNCTION check_writer, track_owner FROM PUBLIC;

CREATE TRIGGER track_owner AFTER INSERT OR UPDATE OF owner OR DELETE ON subscriptions
	FOR EACH ROW EXECUTE FUNCTION track_owner();
CREATE TRIGGER track_owner AFTER INSERT OR UPDATE OF owner OR DELETE ON slots
	FOR EACH ROW EXECUTE FUNCTION track_owner();
ALTER TABLE subscriptions ENABLE ALWAYS TRIGGER track_owner;
ALTER TABLE slots ENABLE ALWAYS TRIGGER track_owner;

CREATE FUNCTION skip_relayed() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_skip_relayed';
COMMENT ON FUNCTION skip_relayed IS 'leaves out a row that comes by logical replication';
REVOKE ALL ON FUNCTION skip_relayed FROM PUBLIC;
CREATE TRIGGER skip_relayed BEFORE INSERT ON activations FOR EACH ROW EXECUTE FUNCTION skip_relayed();
ALTER TABLE activations ENABLE REPLICA TRIGGER skip_relayed;

-- Guard every table, and take back what default privileges may have granted
-- beyond reading: a role's trigger on one of them would run as its owner.
DO $$
DECLARE
	member record;
	granted text;
BEGIN
	FOR member IN
		SELECT c.oid::regclass AS name, relowner, relacl FROM pg_class c
			JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
		WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'
	LOOP
		EXECUTE format('CREATE TRIGGER check_writer BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s'
			' EXECUTE FUNCTION check_writer()', member.name);
		EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER check_writer', member.name);
		FOR granted IN
			SELECT format('%s ON %s FROM %s', privilege_type, member.name,
				coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
			FROM aclexplode(member.relacl) WHERE grantee <> member.relowner AND privilege_type <> 'SELECT'
		LOOP
			EXECUTE format('REVOKE %s CASCADE', granted);
		END LOOP;
	END LOOP;
	FOR granted IN
		SELECT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') FROM pg_namespace, aclexplode(nspacl)
		WHERE nspname = 'mysql_cdc' AND grantee <> nspowner AND privilege_type = 'CREATE'
	LOOP
		EXECUTE format('REVOKE CREATE ON SCHEMA mysql_cdc FROM %s CASCADE', granted);
	END LOOP;
END
$$;
