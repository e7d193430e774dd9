"""Lays rows out as a table that is both aligned text and Markdown."""

from collections import Counter

from .results import Row

_HEADINGS = tuple("workload unit workers Ramie beside figure ratio target result".split())
_RIGHT_ALIGNED = ("workers", "Ramie", "figure", "ratio")


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def labels(rows: list[Row]) -> list[str]:
    """Each row's workload, and its metric if the workload has several."""
    metrics = Counter(workload for workload, _ in {(row.workload, row.metric) for row in rows})
    return [f"{r.workload} {r.metric}" if metrics[r.workload] > 1 else r.workload for r in rows]


def render(rows: list[Row]) -> str:
    lines = [_HEADINGS, *map(_cells, labels(rows), rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    columns = [(width, heading in _RIGHT_ALIGNED) for width, heading in zip(widths, _HEADINGS)]
    lines.insert(1, tuple((":" if right else "").rjust(width, "-") for width, right in columns))

    def align(line: tuple[str, ...]) -> str:
        cells = (c.rjust(w) if right else c.ljust(w) for c, (w, right) in zip(line, columns))
        return f"| {' | '.join(cells)} |"

    verdicts = [row.met for row in rows if row.met is not None]
    return "\n".join(map(align, lines)) + f"\n\n{sum(verdicts)} of {len(verdicts)} targets met"


def _cells(label: str, row: Row) -> tuple[str, ...]:
    target = {"peer": "≥ {:g}×", "bound": "≤ {:,.10g}", "scaling": "≤ {:g}×"}[row.kind]
    return (
        label,
        row.unit,
        str(row.workers),
        number(row.ramie),
        "1 worker" if row.kind == "scaling" else row.peer or "",
        "" if row.other is None else number(row.other),
        "" if row.ratio is None else f"{number(row.ratio)}×",
        "" if row.target is None else target.format(row.target),
        {True: "met", False: "MISSED", None: ""}[row.met],
    )
