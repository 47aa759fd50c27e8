"""The pg_regress tests of sql/ and expected/, which need no MySQL."""

import os
import subprocess

from harness import REPOSITORY


def test_pg_regress(new_postgres):
    server = new_postgres()
    differences = REPOSITORY / "regression.diffs"
    differences.unlink(missing_ok=True)
    result = subprocess.run(["make", "-s", "installcheck"], cwd=REPOSITORY,
                            env={**os.environ, **server.client_environment("postgres")})
    assert result.returncode == 0, differences.exists() and differences.read_text()
