"""Runs the programs of a workload in turns, and collects the figures that they print."""

import math
import os
import select
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from . import BUILD, ROOT, BenchError
from .catalog import Program, Workload

TIME_LIMIT_SECONDS = 300

Figures = dict[str, float]  # by metric name


@dataclass(frozen=True)
class Plan:
    size: int
    workers: list[int]
    pairs: int


@dataclass(frozen=True)
class Pair:
    """Two consecutive runs. `peer` is empty when Ramie runs alone."""

    ramie: Figures
    peer: Figures


Samples = dict[int, dict[str | None, list[Pair]]]  # by worker count, then by peer


def measure(workload: Workload, plan: Plan, executables: dict[Path, Path]) -> Samples:
    """Each round visits every worker count and peer, so that a change of the machine's speed
    touches both sides of each ratio."""

    def run(program: Program, workers: int) -> Figures:
        driver = [str(workload.driver)] if workload.driver else []
        command = [*driver, str(executables[program.source]), str(plan.size)]
        names = {metric.name for metric in workload.metrics}
        try:
            figures = _parse(_execute(command, workers), names)
            if not figures or (program is workload.ramie and len(figures) < len(names)):
                raise BenchError(f"printed no figure for {', '.join(names - figures.keys())}")
        except (BenchError, OSError) as error:
            raise BenchError(f"RAMIE_WORKERS={workers} {shlex.join(command)}: {error}") from None
        return figures

    samples: Samples = {workers: defaultdict(list) for workers in plan.workers}
    for round_number in range(1, plan.pairs + 1):
        _show_progress(f"{workload.name} {round_number}/{plan.pairs}")
        for workers, by_peer in samples.items():
            for peer in workload.peers:
                pair = Pair(run(workload.ramie, workers), run(peer, workers))
                by_peer[peer.runtime].append(pair)
            if not workload.peers:
                by_peer[None].append(Pair(run(workload.ramie, workers), {}))
    _show_progress("")
    return samples


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)


def _execute(command: list[str], workers: int) -> str:
    """Returns the command's output. Nothing that it started outlives the call."""
    environment = os.environ | {"RAMIE_WORKERS": str(workers), "RAMIE_BUILD": str(BUILD)}
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            start_new_session=True,
        ) as process:
            # A pidfd waits without reaping, so the group's id cannot be reused before the signal.
            ending = os.pidfd_open(process.pid)
            try:
                if not select.select([ending], [], [], TIME_LIMIT_SECONDS)[0]:
                    raise BenchError(f"still ran after {TIME_LIMIT_SECONDS} s")
            finally:
                os.close(ending)
                os.killpg(process.pid, signal.SIGKILL)
        if process.returncode < 0:
            raise BenchError(f"died: {signal.strsignal(-process.returncode)}")
        if process.returncode > 0:
            raise BenchError(f"exited with status {process.returncode}")
        output.seek(0)
        return output.read()


def _parse(output: str, names: set[str]) -> Figures:
    figures = {}
    for line in output.splitlines():
        name, _, value = line.strip().partition(" ")
        if name in names:
            try:
                figures[name] = float(value)
            except ValueError:
                figures[name] = math.nan
            if not 0 <= figures[name] < math.inf:
                raise BenchError(f"printed '{line}', which is no cost")
    return figures
