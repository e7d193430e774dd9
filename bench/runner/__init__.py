"""The parts of bench/run. docs/benchmarking.md describes the files and the protocol they serve."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "bench"
BUILD = ROOT / "build"
# Holds what is slow to make and the same for every checkout: Go, and compiled dependencies.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ramie-bench"


class BenchError(Exception):
    """A failure whose message is all that the user needs."""
