"""The network benchmark's results, as tables and as a chart."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

from . import machine
from .tables import figure, table

US = "tosa-jit"
TITLES = {
    US: US,
    "litert": "LiteRT",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "iree": "IREE",
    "reference": "reference model",
}
PACKAGES = {
    "litert": "ai-edge-litert",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "iree": "iree-base-runtime",
}


@dataclass
class Timing:
    """The median, least and greatest of the rounds' medians."""

    ms: float
    least: float
    greatest: float
    peak_mb: float | None

    def __str__(self) -> str:
        spread = (self.greatest - self.least) / 2 / self.ms
        return figure(self.ms) + (f" ±{spread:.0%}" if spread else "")


@dataclass
class Row:
    network: str
    dtype: str
    macs: int
    threads: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def fastest_peer(self) -> str:
        return min(self.timings.keys() - {US}, key=lambda name: self.timings[name].ms, default="")

    @property
    def speedup(self) -> float | None:
        return self.speedup_over(self.fastest_peer)

    def speedup_over(self, peer: str) -> float | None:
        return self.timings[peer].ms / self.timings[US].ms if {US, peer} <= self.timings.keys() else None

    def share_of_ceiling(self, ceilings: machine.Ceilings) -> str:
        least_ms = self.macs / (ceilings.gmacs(self.dtype) * self.threads * 1e6)
        return f"{least_ms / self.timings[US].ms:.0%}" if US in self.timings else "-"


def mean(ratios: list[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio]
    return geometric_mean(known) if known else None


def time_table(rows: list[Row], names: list[str], ceilings: machine.Ceilings) -> str:
    lines = [
        [row.network, *(str(row.timings.get(name, "-")) for name in names)]
        + [figure(row.speedup, "x"), row.share_of_ceiling(ceilings)]
        for row in rows
    ]
    means = [
        "" if name == US else figure(mean([row.speedup_over(name) for row in rows]), "x") for name in names
    ]
    lines.append(
        [
            "**speed-up, geometric mean**",
            *means,
            f"**{figure(mean([row.speedup for row in rows]), 'x')}**",
            "",
        ]
    )
    return table(["ms", *(TITLES[name] for name in names), "over the fastest peer", "of the ceiling"], lines)


def memory_table(rows: list[Row], names: list[str]) -> str:
    names = [name for name in names if name != "reference"]
    lines = [
        [row.network, *(figure(row.timings[n].peak_mb if n in row.timings else None) for n in names)]
        for row in rows
    ]
    return table(["MB", *(TITLES[name] for name in names)], lines)


def by_threads(rows: list[Row]) -> dict[str, list[Row]]:
    counts = sorted({row.threads for row in rows})
    return {f"{n} thread{'s' * (n > 1)}": [row for row in rows if row.threads == n] for n in counts}


def markdown(rows: list[Row], names: list[str], ceilings: machine.Ceilings) -> str:
    versions = "".join(f" {TITLES[name]} {version(PACKAGES[name])}." for name in names if name in PACKAGES)
    parts = [f"{machine.describe()}. One core's ceiling is {ceilings}.{versions}\n"]
    groups = by_threads(rows)
    parts += [f"### {title}\n\n{time_table(group, names, ceilings)}" for title, group in groups.items()]
    title, group = groups.popitem()
    parts.append(f"### Peak memory, {title}\n\n{memory_table(group, names)}")
    failures = {
        f"- {r.network}, {TITLES[n]}: {' '.join(why.split())[:240]}\n"
        for r in rows
        for n, why in r.failures.items()
    }
    if failures:
        parts.append("### Not timed\n\n" + "".join(sorted(failures)))
    return "\n".join(parts)


def draw_chart(rows: list[Row], path: Path) -> None:
    """A bar for each network and thread count: how many times faster we are than that network's fastest peer."""
    rows = [row for row in rows if row.speedup]
    networks, groups = list(dict.fromkeys(row.network for row in rows)), by_threads(rows)
    chart = Figure(figsize=(8, 1.2 + 0.34 * len(networks)), layout="constrained")
    axes, height = chart.subplots(), 0.84 / len(groups)
    for i, (title, group) in enumerate(groups.items()):
        places = [networks.index(row.network) + (i + 0.5) * height - 0.42 for row in group]
        label = f"{title}: geometric mean {figure(mean([row.speedup for row in group]), 'x')}"
        bars = axes.barh(
            places,
            [row.speedup or 0 for row in group],
            height,
            label=label,
            color=["#1f5fa8", "#8fbce6"][i % 2],
        )
        axes.bar_label(
            bars, [f"{row.speedup:.2f}x {TITLES[row.fastest_peer]}" for row in group], padding=3, fontsize=7
        )
    axes.axvline(1, color="#555", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(networks)), networks, fontsize=9)
    axes.set(ylim=(len(networks) - 0.5, -0.5), xlabel=f"Speed-up over the fastest peer. {machine.describe()}")
    axes.margins(x=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=len(groups), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": US}):
        chart.savefig(path, metadata={"Date": None})
