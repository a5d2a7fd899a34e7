"""Markdown tables of measurements."""

from collections.abc import Iterable, Sequence


def figure(value: float | None, unit: str = "") -> str:
    """Three significant digits, never with an exponent."""
    if value is None:
        return "-"
    return (f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 1e-4 else f"{value:.6f}") + unit


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---" if i < text_columns else "--:" for i in range(len(header))]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))
