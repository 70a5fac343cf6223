"""The race's results, as a Markdown table and as a chart."""

import statistics
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Outcome:
    """Times are in seconds."""

    workload: str
    peer: str
    peer_time: float
    time: float
    copy_time: float

    @property
    def ratio(self) -> float:
        return self.peer_time / self.time


def print_table_head() -> None:
    print("| Workload | Fastest peer | Its ms | windrow ms | Times as fast | Copies |")
    print("|---|---|--:|--:|--:|--:|")


def print_row(it: Outcome) -> None:
    figures = (1000 * it.peer_time, 1000 * it.time, it.ratio, it.time / it.copy_time)
    print(f"| {it.workload} | {it.peer} |", *(f"{x:.1f} |" for x in figures), flush=True)


def print_geomean(ratios: dict[str, float], beside: str = "the fastest peer") -> None:
    mean = statistics.geometric_mean(ratios.values())
    worst = min(ratios, key=ratios.__getitem__)
    print(f"\ngeomean {mean:.1f}x {beside}; worst {ratios[worst]:.1f}x ({worst})")


def print_summary(outcomes: list[Outcome]) -> None:
    print_geomean({it.workload: it.ratio for it in outcomes})
    print(f"a copy of the column takes {1000 * outcomes[0].copy_time:.1f} ms")


def draw(outcomes: list[Outcome], rows: int, path: Path) -> None:
    # Imported here, so that the peers' processes start without it.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.25 * len(outcomes)), layout="constrained")
    axes = figure.subplots()
    names = [it.workload for it in outcomes]
    ours = [1000 * it.time for it in outcomes]
    theirs = [1000 * it.peer_time for it in outcomes]
    axes.hlines(range(len(names)), ours, theirs, color="0.8", zorder=1)
    axes.scatter(ours, names, color="tab:blue", label="windrow")
    axes.scatter(theirs, names, color="0.4", label="fastest peer")
    for place, it in enumerate(outcomes):
        label = f"{it.ratio:.1f}×, {it.peer.removesuffix('_streaming')}"
        dot = (max(ours[place], theirs[place]), place)
        axes.annotate(label, dot, (7, 0), textcoords="offset points", va="center", fontsize="small")
    axes.axvline(1000 * outcomes[0].copy_time, color="0.4", linestyle=":", label="column copy")
    axes.set(xscale="log", xlabel=f"milliseconds for {rows:,} rows", ylim=(len(names), -1))
    axes.set_xlim(right=3 * max(ours + theirs))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
