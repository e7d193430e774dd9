"""Turns a workload's samples into rows: medians, ratios, and whether each target is met."""

import dataclasses
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Literal

from .catalog import Metric, Workload
from .measure import Pair, Plan, Samples


@dataclasses.dataclass(frozen=True)
class Row:
    """One comparison, of one of three kinds:

    peer     `ratio` is the peer's figure (`other`) over Ramie's, and should reach `target`
    bound    Ramie's figure should not pass `target`
    scaling  `ratio` is Ramie's figure on two workers over that on one (`other`), and should not
             pass `target`
    """

    workload: str
    metric: str
    unit: str
    size: int
    workers: int
    kind: Literal["peer", "bound", "scaling"]
    ramie: float
    peer: str | None = None
    other: float | None = None
    ratio: float | None = None
    target: float | None = None
    met: bool | None = None


def summarize(workload: Workload, plan: Plan, samples: Samples) -> Iterator[Row]:
    for metric in workload.metrics:
        bounds = {}
        for workers, by_peer in samples.items():
            ramie = median(_ramie_figures(metric, by_peer))
            target = metric.target(None, workers)
            bound = Row(workload.name, metric.name, metric.unit, plan.size, workers, "bound", ramie)
            bounds[workers] = bound
            peer_rows = list(_peer_rows(bound, metric, by_peer))
            if target is not None:
                yield dataclasses.replace(bound, target=target, met=ramie <= target)
            elif not peer_rows:
                yield bound
            yield from peer_rows

        if metric.scaling is not None and {1, 2} <= samples.keys():
            one, two = (_ramie_figures(metric, samples[workers]) for workers in (1, 2))
            ratio = _median_ratio(zip(two, one))
            yield dataclasses.replace(
                bounds[2],
                kind="scaling",
                other=bounds[1].ramie,
                ratio=ratio,
                target=metric.scaling,
                met=None if ratio is None else ratio <= metric.scaling,
            )


def _ramie_figures(metric: Metric, by_peer: dict[str | None, list[Pair]]) -> list[float]:
    return [pair.ramie[metric.name] for pairs in by_peer.values() for pair in pairs]


def _peer_rows(bound: Row, metric: Metric, by_peer: dict[str | None, list[Pair]]) -> Iterator[Row]:
    name = metric.name
    for peer, pairs in by_peer.items():
        figures = [(pair.peer[name], pair.ramie[name]) for pair in pairs if name in pair.peer]
        if figures:
            ratio = _median_ratio(figures)
            target = metric.target(peer, bound.workers)
            yield dataclasses.replace(
                bound,
                kind="peer",
                peer=peer,
                ramie=median(ours for _, ours in figures),
                other=median(theirs for theirs, _ in figures),
                ratio=ratio,
                target=target,
                met=None if ratio is None or target is None else ratio >= target,
            )


def _median_ratio(fractions: Iterable[tuple[float, float]]) -> float | None:
    """None if every denominator is zero, as when a cost is too small to measure."""
    ratios = [numerator / denominator for numerator, denominator in fractions if denominator > 0]
    return median(ratios) if ratios else None
