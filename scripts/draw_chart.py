"""Prints the chart of docs/performance.md as SVG, from that page's table of calls."""

import sys
from html import escape
from pathlib import Path

LABELS = 270  # pixels left of the bars
UNIT = 320  # pixels for a ratio of 1
ROW = 24


def ratios(page: str) -> list[tuple[str, float]]:
    table = page[page.index("| A call of |") :].split("\n\n")[0]
    rows = [line.split("|") for line in table.splitlines()[2:]]
    return [(row[1].strip().replace("`", ""), float(row[4])) for row in rows]


def bar(index: int, name: str, ratio: float) -> str:
    top = (index + 1) * ROW + 4
    colour = "#2b6cb0" if ratio <= 1 else "#c05621"
    return (
        f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{escape(name)}</text>\n'
        f'<rect x="{LABELS}" y="{top}" width="{ratio * UNIT:.0f}" height="17" fill="{colour}"/>\n'
        f'<text x="{LABELS + ratio * UNIT + 6:.0f}" y="{top + 13}">{ratio:.2f}</text>\n'
    )


def chart(rows: list[tuple[str, float]]) -> str:
    width = LABELS + round(UNIT * max(1.2, *(ratio for _, ratio in rows))) + 50
    height = (len(rows) + 1) * ROW + 8
    peer = LABELS + UNIT
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        f'<line x1="{peer}" x2="{peer}" y1="{ROW}" y2="{height}" stroke="#ccc"/>\n'
        f'<text x="{peer}" y="17" text-anchor="middle">IREE\'s time</text>\n'
        + "".join(bar(index, *row) for index, row in enumerate(rows))
        + "</svg>"
    )


if __name__ == "__main__":
    print(chart(ratios(Path(sys.argv[1]).read_text(encoding="utf-8"))))
