"""Finds workloads and peers by their paths, and reads the settings in their opening comments."""

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from . import BENCH, ROOT, BenchError

COMPILED_SUFFIXES = (".c", ".cpp", ".go", ".rs")
RAMIE = "ramie"

_COMMENT = re.compile(r"\s*(/\*.*?\*/|(?:(?://|#).*?\n)+)", re.DOTALL)
_SETTING = re.compile(r"^[/*#! ]*([a-z]+): +(.*?)(?: *\*/)? *$", re.MULTILINE)
_TARGET = re.compile(
    r"(?:(?P<ratio>[\d.]+)x (?P<peer>\S+)|at most (?P<bound>[\d.]+))"
    r"(?: on (?P<workers>\d+) workers?)?"
)


@dataclass
class Program:
    """One side of a workload: Ramie's or a peer's."""

    runtime: str
    source: Path
    libraries: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    crates: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target:
    """The least ratio to `peer`; without a peer, the most that Ramie's figure may be."""

    value: float
    peer: str | None
    workers: int | None


@dataclass
class Metric:
    """A cost that programs report: lower is better."""

    name: str
    unit: str
    targets: list[Target] = field(default_factory=list)
    scaling: float | None = None  # the most that two workers' figure may be, over one worker's

    def target(self, peer: str | None, workers: int) -> float | None:
        matches = (t for t in self.targets if t.peer == peer and t.workers in (None, workers))
        return next((target.value for target in matches), None)


@dataclass
class Workload:
    name: str
    ramie: Program
    peers: list[Program] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    size: int = 0
    largest: float = math.inf
    growth: float | None = None
    workers: list[int] = field(default_factory=lambda: [1, 2])
    pairs: int = 5
    driver: Path | None = None

    @property
    def programs(self) -> list[Program]:
        return [self.ramie, *self.peers]

    def scaled_size(self, scale: float) -> int:
        size = self.size + math.log(scale, self.growth) if self.growth else self.size * scale
        return max(1, round(min(size, self.largest)))


def workload_names() -> list[str]:
    return list(_workload_sources())


def load_workloads(names: list[str], peers: list[str] | None) -> list[Workload]:
    """The named workloads, or all if none is named. `peers`, unless None, selects their peers."""
    sources = _workload_sources()
    _require_known("workload", names, list(sources))
    workloads = [_load_workload(sources[name]) for name in dict.fromkeys(names or sources)]
    if peers is not None:
        _require_known("peer", peers, sorted({p.runtime for w in workloads for p in w.peers}))
        for workload in workloads:
            workload.peers = [peer for peer in workload.peers if peer.runtime in peers]
    return workloads


def _require_known(kind: str, names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise BenchError(f"no {kind} named '{name}'; there are: {', '.join(known)}")


def _sources(pattern: str) -> list[Path]:
    return [
        path
        for path in sorted(BENCH.glob(pattern))
        if path.is_file() and (path.suffix in COMPILED_SUFFIXES or os.access(path, os.X_OK))
    ]


def _workload_sources() -> dict[str, Path]:
    return {path.stem: path for path in _sources("workloads/*")}


def _error(source: Path, problem: str) -> BenchError:
    return BenchError(f"{source.relative_to(ROOT)}: {problem}")


def _load_program(runtime: str, source: Path) -> tuple[Program, list[tuple[str, str]]]:
    """The program, and those of its settings that are not about building it."""
    comment = _COMMENT.match(source.read_text(encoding="utf-8"))
    program = Program(runtime, source)
    others = []
    for key, value in _SETTING.findall(comment[1] if comment else ""):
        if key in ("libraries", "flags", "crates"):
            getattr(program, key).extend(value.split())
        else:
            others.append((key, value))
    return program, others


def _load_peer(source: Path) -> Program:
    program, others = _load_program(source.parent.name, source)
    if others:
        raise _error(source, f"a peer has no setting '{others[0][0]}'")
    return program


def _load_workload(source: Path) -> Workload:
    program, settings = _load_program(RAMIE, source)
    workload = Workload(source.stem, program)
    peers_name = workload.name
    for key, value in settings:
        try:
            if key == "peers":
                peers_name = value
            else:
                _apply(workload, key, value)
        except ValueError as problem:
            raise _error(source, f"'{key}: {value}': {problem}") from None
    if workload.size < 1 or not workload.metrics:
        raise _error(source, "the opening comment needs a 'size:' and a 'metric:'")

    workload.peers = [_load_peer(p) for p in _sources("peers/*/*") if p.stem == peers_name]
    present = {None} | {peer.runtime for peer in workload.peers}
    for target in (target for metric in workload.metrics for target in metric.targets):
        if target.peer not in present:
            raise _error(source, f"a target needs bench/peers/{target.peer}/{peers_name}.*")
    return workload


def _apply(workload: Workload, key: str, value: str) -> None:
    match key:
        case "size":
            workload.size = int(value.replace(",", ""))
        case "largest":
            workload.largest = int(value.replace(",", ""))
        case "growth":
            workload.growth = float(value)
        case "workers":
            workload.workers = [int(count) for count in value.replace(",", " ").split()]
        case "pairs":
            workload.pairs = int(value)
        case "driver":
            workload.driver = BENCH / "drivers" / value
        case "metric":
            names, _, unit = value.partition(" ")
            workload.metrics += [Metric(name, unit) for name in names.split(",")]
        case "target" | "scaling" if not workload.metrics:
            raise ValueError("it belongs below a 'metric:'")
        case "target":
            workload.metrics[-1].targets.append(_parse_target(value))
        case "scaling":
            workload.metrics[-1].scaling = float(value)
        case _:
            raise ValueError("there is no such setting")


def _parse_target(text: str) -> Target:
    parts = _TARGET.fullmatch(text.replace(",", ""))
    if not parts:
        raise ValueError("write '2x PEER' or 'at most 100', then 'on 2 workers' if need be")
    workers = int(parts["workers"]) if parts["workers"] else None
    return Target(float(parts["ratio"] or parts["bound"]), parts["peer"], workers)
