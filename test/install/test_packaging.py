"""What gets installed: the library's symbols, the SQL objects, the versions and the demo."""

import json
import os
import re
import subprocess

import pytest

from harness import REPOSITORY, Installation
from harness.process import run, scratch_folder

VERSION = re.search(r"default_version = '(.*)'", (REPOSITORY / "mysql_cdc.control").read_text())[1]


def symbols(*arguments):
    return set(re.findall(r"^[0-9a-f ]+ [A-Za-z] (\w+)", run(["nm", *arguments]), re.M))


def library():
    return Installation.default().pkglibdir / "mysql_cdc.so"


def symbols_of_libraries():
    linked = re.findall(r"=> (\S*lib(?:jansson|mariadb|mysqlclient|zstd|deflate)\.so\S*)",
                        run(["ldd", library()]))
    return symbols("--dynamic", "--defined-only", *linked)


def symbols_of_postgres():
    return symbols("--dynamic", "--defined-only", Installation.default().bindir / "postgres")


def test_no_import_is_defined_by_both_postgres_and_a_library():
    """PostgreSQL's symbol would win, as its json_object() does over jansson's."""
    ambiguous = symbols_of_postgres() & symbols_of_libraries()
    assert "json_object" in ambiguous
    assert not ambiguous & symbols("--dynamic", "--undefined-only", library())


def test_no_function_of_ours_hides_another():
    """Ours would win inside the module, even in a file that means jansson's."""
    objects = REPOSITORY / f"build/postgresql-{Installation.default().version}"
    ours = symbols("--extern-only", "--defined-only", *(
        objects / source.relative_to(REPOSITORY).with_suffix(".o")
        for source in REPOSITORY.glob("src/**/*.c")))
    assert "catalog_check_version" in ours
    assert not ours & (symbols_of_postgres() | symbols_of_libraries())


def test_the_library_exports_only_entry_points(bare_pg):
    functions = {name for (name,) in bare_pg.query(
        "SELECT prosrc FROM pg_proc WHERE probin = '$libdir/mysql_cdc'")}
    expected = functions | {f"pg_finfo_{name}" for name in functions}
    exported = symbols("--dynamic", "--defined-only", library())
    assert functions and expected <= exported
    assert [name for name in exported - expected
            if not re.fullmatch(r"_\w+|Pg_magic_func|mysql_cdc_\w+_main", name)] == []


def test_every_sql_object_has_a_comment(bare_pg):
    # A table's row type and array type are members too, in some versions.
    objects = bare_pg.query("""
        SELECT pg_describe_object(classid, objid, 0),
               obj_description(objid, classid::regclass::name)
        FROM pg_depend
        WHERE deptype = 'e'
          AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc')
          AND (classid, objid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'i')
        UNION ALL
        SELECT 'role ' || rolname, shobj_description(oid, 'pg_authid')
        FROM pg_roles WHERE rolname IN ('mysql_cdc_reader', 'mysql_cdc_admin')""")
    assert {"table mysql_cdc.offsets", "view mysql_cdc.subscription_status",
            "foreign-data wrapper mysql_cdc"} <= dict(objects).keys()
    assert [name for name, comment in objects if not comment] == []


def test_every_file_names_the_same_version():
    meta = json.loads((REPOSITORY / "META.json").read_text())
    assert meta["version"] == meta["provides"]["mysql_cdc"]["version"] == f"{VERSION}.0"
    assert (REPOSITORY / "debian/changelog").read_text().startswith(f"mysql-cdc ({VERSION}.0)")


def test_every_older_version_has_an_upgrade_path(bare_pg):
    paths = bare_pg.query("SELECT source, path FROM pg_extension_update_paths('mysql_cdc')"
                          " WHERE target = %s", (VERSION,))
    assert [source for source, path in paths if path is None] == []
    assert bare_pg.scalar(
        "SELECT extversion FROM pg_extension WHERE extname = 'mysql_cdc'") == VERSION


def test_make_names_the_package_of_a_missing_postgres():
    result = subprocess.run(["make", "PG_CONFIG=/nonexistent/pg_config"], cwd=REPOSITORY,
                            capture_output=True, text=True)
    assert result.returncode != 0
    assert "install postgresql-server-dev-NN" in result.stderr


def test_make_names_the_package_of_each_missing_header(tmp_path):
    for header in ("postgres.h", "mysql.h", "zstd.h"):
        (tmp_path / header).touch()
    result = subprocess.run([REPOSITORY / "scripts/check-headers", "gcc", "-nostdinc", "-I."],
                            cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert re.findall(r"install (\S+)", result.stderr) == ["libjansson-dev", "libdeflate-dev"]


@pytest.mark.servers("any")
def test_the_demo_prints_the_changelog_and_cleans_up(flavor):
    scratch = scratch_folder("demo")
    result = subprocess.run([REPOSITORY / "scripts/demo"], stdin=subprocess.DEVNULL,
                            env={**os.environ, "TMPDIR": str(scratch)},
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

    _, _, present, since, unaligned, synced, _, past, undone = re.split(
        r"^== ", result.stdout, flags=re.M)
    assert [row[:2] for row in printed_rows(present)] == [["+I", str(n)] for n in (1, 2, 3, 4)]
    assert printed_rows(since) == printed_rows(unaligned) == [
        ["+I", "3", "2020-09-03 23:56:17", "2333", "3213.00000", "11", "false"],
        ["+I", "4", "2020-09-03 23:56:43", "shiz343", "222.00000", "11", "true"],
        ["-U", "3", "2020-09-03 23:56:17", "2333", "3213.00000", "11", "false"],
        ["+U", "3", "2020-09-03 23:56:17", "2333", "3213.00000", "11", "false"]]
    assert "NOTICE" in unaligned and "NOTICE" not in since
    assert [(row[0], row[-1]) for row in printed_rows(synced)[:-1]] == [
        (str(n), "EUR") for n in (1, 3, 4, 5)]
    assert printed_rows(past) == printed_rows(undone) == [
        ["1", "50.50000"], ["3", "3213.00000"], ["4", "222.00000"], ["5", "25.25000"]]
    assert list(scratch.iterdir()) == []


def printed_rows(text):
    """The rows of psql's tables that have several columns."""
    bodies = re.findall(r"^-+\+[-+]+\n(.*?)^\(\d+ rows?\)", text, re.M | re.S)
    return [[cell.strip() for cell in line.split("|")] for line in "".join(bodies).splitlines()]
