"""The seeds of the random tests: SEED is the first, and RUNS says how many to play."""

import os

SEED = int(os.environ.get("SEED") or 1)
SEEDS = range(SEED, SEED + int(os.environ.get("RUNS") or 1))
