"""Fills the marks of docs/performance.md, <!-- NAME -->…<!-- end -->, from the stored results."""

import math
import re
from pathlib import Path

from results import Row, case_name, load, ratio
from tables import TABLES, duration, times, where

CASE = "case "
LINES = [
    ("Double", "eig", "d", "#0072b2"),
    ("Double, values only", "eig-values", "d", "#009e73"),
    ("Double, lowest tenth", "eig-lowest", "d", "#cc79a7"),
    ("Single", "eig", "s", "#e69f00"),
    ("Complex single", "eig", "c", "#56b4e9"),
    ("Complex double", "eig", "z", "#d55e00"),
]


def case_mark(row: Row) -> str:
    peer = f" beside {row['peer']}" if row["group"] in ("modes", "interfaces") else ""
    return f"<!-- {CASE}{row['file']}: {case_name(row)}{peer} --><!-- end -->"


def quote_case(rows: list[Row], name: str) -> str:
    for row in rows:
        if (found := ratio(row)) and case_mark(row).startswith(f"<!-- {name} -->"):
            ours, theirs = duration(row["seconds"]), duration(row["peer_seconds"])
            return f"{ours} against {theirs}, a ratio of {times(found)}"
    return "not measured"


def plot(rows: list[Row]) -> str:
    """The ratio of whole solves against n, as SVG."""
    points = [(row["op"], row["type"], row["n"], y) for row in rows if (y := ratio(row))]
    top = math.ceil(max((y for *_, y in points), default=1))

    def at(n: float, y: float) -> tuple[int, int]:
        return round(60 + 70 * math.log2(n / 32)), round(350 - 335 * y / top)

    def line(path: list[tuple[int, int]], style: str) -> str:
        return f'<polyline points="{" ".join(f"{x},{y}" for x, y in path)}" fill="none" {style}/>'

    def text(x: int, y: int, words: object, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" {style}>{words}</text>'

    parts = ['<rect width="720" height="400" fill="white"/>', text(375, 392, "n")]
    parts.append(
        text(
            -180,
            22,
            "The peer's time over Eigenport's",
            'text-anchor="middle" transform="rotate(-90)"',
        )
    )
    for n in (32 << power for power in range(10)):
        parts += [line([at(n, 0), at(n, top)], 'stroke="#ddd"'), text(at(n, 0)[0], 370, n)]
    for y in range(top + 1):
        parts.append(line([at(32, y), at(16384, y)], f'stroke="{"#000" if y == 1 else "#ddd"}"'))
        parts.append(text(45, at(32, y)[1] + 4, y))
    for index, (title, op, letter, colour) in enumerate(LINES):
        path = [at(n, y) for o, t, n, y in sorted(points) if (o, t) == (op, letter)]
        parts.append(line(path, f'stroke="{colour}" stroke-width="2"'))
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in path]
        parts.append(text(70, 34 + 18 * index, title, f'fill="{colour}"'))
    head = 'xmlns="http://www.w3.org/2000/svg" width="720" height="400" font-family="sans-serif"'
    return "\n".join([f'<svg {head} font-size="13">', *parts, "</svg>\n"])


def render(docs: Path) -> dict[Path, str]:
    """The text of the page, and of each plot."""
    rows = load(docs / "results")
    machines = sorted({row["file"].split("/")[0] for row in where(rows, group="solves")})
    plots = {
        f"results/{name}/speedup.svg": plot(where(rows, file=[f"{name}/solves", f"{name}/types"]))
        for name in machines
    }

    def fill(mark: re.Match[str]) -> str:
        name = mark[1]
        if name.startswith(CASE):
            return f"<!-- {name} -->{quote_case(rows, name)}<!-- end -->"
        images = "\n".join(f"![The ratio against n]({path})" for path in plots)
        body = images if name == "plot" else TABLES[name](rows)
        return f"<!-- {name} -->\n{body or 'Not measured.'}\n\n<!-- end -->"

    path = docs / "performance.md"
    text = re.sub(r"<!-- ([^\n]*?) -->.*?<!-- end -->", fill, path.read_text("utf-8"), flags=re.S)
    return {path: text} | {docs / name: svg for name, svg in plots.items()}
