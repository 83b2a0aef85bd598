"""The tables of docs/performance.md, as functions from the stored results to Markdown."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean
from typing import Any

from results import Row, case_name, options_of, ratio, size_of

Cells = dict[str, str]  # one line of a table, by heading
Layout = Callable[[list[Row]], Iterable[Cells]]

TYPES = {"s": "Single", "d": "Double", "c": "Complex single", "z": "Complex double"}
WANTED = {"eig": "All pairs", "eig-values": "Values only", "eig-lowest": "Lowest tenth"}

# ---- Figures ----


def digits(value: float | None, scale: float = 1) -> str:
    """Three of them, or all before the point."""
    if not value:
        return ""
    return f"{value * scale:.0f}" if value * scale >= 99.95 else f"{value * scale:#.3g}"


def times(value: float | None) -> str:
    return "" if not value else f"{value:.{2 if value < 1.95 else 1 if value < 20 else 0}f}"


def duration(seconds: float | None) -> str:
    if not seconds:
        return ""
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{digits(seconds, scale)} {unit}"


def verdict(row: Row) -> str:
    if not row.get("passed", True):
        return "failed"
    return "no peer result" if "peer_failure" in row else times(ratio(row))


def with_ratio(figure: str, row: Row) -> str:
    return f"{figure} ({verdict(row)})" if verdict(row) else figure


def milliseconds(row: Row) -> str:
    return with_ratio(digits(row["seconds"], 1e3), row)


# ---- Shapes of table ----


def where(rows: list[Row], **wanted: Any) -> list[Row]:  # noqa: ANN401
    """The rows with those values, or with one from a list."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in wanted.items()}
    return [row for row in rows if all(row.get(key) in lists[key] for key in lists)]


def split(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    parts: dict[str, list[Row]] = {}
    for row in rows:
        parts.setdefault(key(row), []).append(row)
    return parts


def markdown(lines: Iterable[Cells]) -> str:
    filled = list(lines)
    named = dict.fromkeys(heading for line in filled for heading in line)
    headings = [heading for heading in named if any(line.get(heading) for line in filled)]
    body = [[line.get(heading, "") for heading in headings] for line in filled]
    table = [headings, ["---"] * len(headings), *body] if filled else []
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in table
    )


def pivot(
    rows: list[Row],
    title: str,
    line: Callable[[Row], str],
    cell: Callable[[Row], str],
    column: Callable[[Row], str] = lambda row: str(row["n"]),
) -> Iterable[Cells]:
    blank = {column(row): "" for row in sorted(rows, key=lambda row: row["n"])}
    for name, part in split(rows, line).items():
        yield {title: name} | blank | {column(row): cell(row) for row in part}


def spread(rows: list[Row], key: str = "seconds", name: Callable[[Row], str] = case_name) -> Cells:
    ratios = [(found, name(row)) for row in rows if (found := ratio(row, key))]
    if not ratios:
        return {}
    return {
        "Cases": f"{len(ratios)}" + (f" of {len(rows)}" if len(ratios) < len(rows) else ""),
        "Mean": times(geometric_mean(found for found, _ in ratios)),
        "Least": f"{times(min(ratios)[0])} ({min(ratios)[1]})",
    }


def each_machine(groups: list[str], layout: Layout, rows: list[Row]) -> str:
    parts = split(where(rows, group=groups), lambda row: str(row["machine"]))
    tables = {name: table for name, part in parts.items() if (table := markdown(layout(part)))}
    return "\n\n".join(f"*{name}*\n\n{table}" for name, table in tables.items())


# ---- The tables ----


def machines(rows: list[Row]) -> str:
    def listed(values: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(values))

    def link(row: Row) -> str:
        return f"[{row['file'].split('/')[1]}](results/{row['file']}.jsonl)"

    return markdown(
        {
            "Machine": name,
            "Eigenport": listed(row["version"] for row in part),
            "Peers": listed(
                peer
                for row in part
                if "case" not in row and row.get("peer")
                for peer in re.sub(" (eigsh|lobpcg)", "", peer_of(row)).split(", ")
            ),
            "Results": listed(map(link, part)),
        }
        for name, part in split(rows, lambda row: str(row["machine"])).items()
    )


def peer_of(row: Row) -> str:
    """LAPACK goes by the name of the library that holds it."""
    if not row["peer"].startswith("LAPACK"):
        return str(row["peer"])
    library = re.search(r"OpenBLAS \S+|\S+$", row["libraries"])
    return str(row.get("lapack") or (library and library[0]))


def solves(rows: list[Row]) -> Iterable[Cells]:
    for n, part in split(sorted(rows, key=lambda row: row["n"]), lambda row: str(row["n"])).items():
        cells = {WANTED[row["op"]]: milliseconds(row) for row in part}
        for row in where(part, op="eig"):
            first = ratio(row, "first_seconds")
            cells["All pairs, first call"] = digits(row.get("first_seconds"), 1e3) + (
                f" ({times(first)})" if first else ""
            )
        yield {"n": n} | cells


def by_type(rows: list[Row]) -> Iterable[Cells]:
    plain = [row for row in where(rows, op="eig") if not options_of(row)]
    return pivot(plain, "n", lambda row: TYPES[row["type"]], verdict)


def ways(rows: list[Row]) -> Iterable[Cells]:
    return pivot(rows, "n", lambda row: " ".join(options_of(row)) or "default", milliseconds)


# What bounds each stage of the two-stage solve: elements moved, flops or messages.
MESSAGE_SECONDS = 0.23e-6  # between two blocks of an H100
FLOORS: dict[str, tuple[str, Callable[[int], tuple[float, float, float]]]] = {
    "load": ("4 n² elements moved", lambda n: (4 * n**2, 0, 0)),
    "cholesky": ("n³/3 flops", lambda n: (0, n**3 / 3, 0)),
    "standard-form": ("n³ flops", lambda n: (0, n**3, 0)),
    "band": ("3 passes over the triangle for each panel", lambda n: (n**3 / 64, 0, 0)),
    "chase": (f"2 n messages of {1e6 * MESSAGE_SECONDS:.2f} µs", lambda n: (0, 0, 2 * n)),
    "divide-conquer": ("4 n³/3 flops", lambda n: (0, 4 * n**3 / 3, 0)),
    "chase-back": ("2 n³ flops", lambda n: (0, 2 * n**3, 0)),
    "back-transform": ("2 n³ flops", lambda n: (0, 2 * n**3, 0)),
    "back-substitute": ("n³ flops", lambda n: (0, n**3, 0)),
}


def stages(rows: list[Row]) -> Iterable[Cells]:
    profiled = where(rows, op="eig", n=[4096, 8192, 16384], reduction="two-stage")
    for stage, (cause, work) in FLOORS.items() if profiled else ():
        cells = {"Stage": f"`{stage}`", "Floor": cause}
        for row in profiled:
            elements, flops, messages = work(row["n"])
            floor = max(
                8e-9 * elements / row["ceiling_gb_per_s"],
                1e-12 * flops / row["ceiling_tflop_per_s"],
                messages * MESSAGE_SECONDS,
            )
            taken = row["stage_seconds"].get(stage)
            cells[f"n = {row['n']}"] = f"{digits(taken, 1e3)} ({digits(floor, 1e3)})"
        yield cells


def is_oblong(row: Row) -> bool:
    return bool(row["op"] == "gemv" and row["k"] != row["n"])


def operators(rows: list[Row]) -> Iterable[Cells]:
    def title(row: Row) -> str:
        rank = [f"k = {row['k']}"] if row["op"] in ("syr2k", "symm") else []
        unit = "GB/s" if "gb_per_s" in row else "TFLOP/s"
        return ", ".join([f"`{row['op']}`", *options_of(row), *rank, unit])

    def rate(row: Row) -> str:
        return with_ratio(digits(row.get("gb_per_s") or row.get("tflop_per_s")), row)

    return pivot([row for row in rows if not is_oblong(row)], "n", title, rate)


def oblong(rows: list[Row]) -> Iterable[Cells]:
    def title(row: Row) -> str:
        return ", ".join(["`gemv`", *options_of(row)])

    return pivot(list(filter(is_oblong, rows)), "Shape", title, verdict, size_of)


def batches(rows: list[Row]) -> Iterable[Cells]:
    return pivot(
        rows,
        "n",
        lambda row: "Standard" if row["standard"] else "Generalized",
        lambda row: with_ratio(digits(row["seconds"], 1e6 / row["k"]), row),
    )


def wide(rows: list[Row]) -> Iterable[Cells]:
    def name(row: Row) -> str:
        return f"{row['type']} {size_of(row)}"

    for kind, part in split(rows, lambda r: " ".join([f"`{r['op']}`", *options_of(r)])).items():
        first = spread(part, "first_seconds", name)
        yield (
            {"Case": kind}
            | spread(part, name=name)
            | {
                "First call, mean": first.get("Mean", ""),
                "First call, least": first.get("Least", ""),
            }
        )


def sparse_kind(row: Row) -> str:
    diagonals = re.match("stencil|convection|quasi-diagonal", row["matrix"])
    small = row["n"] <= 32**3
    op = f"`{row['op'].removesuffix('-upper')}`"
    if row["backend"] == "cpu":
        return op
    if row["op"] == "spmv" and row["k"] > 1:
        return f"{op}, several vectors"
    if row["op"] == "spmv" and diagonals and row["n"] >= 1e6:
        symmetric = not re.search("convection|unsym", row["matrix"])
        return f"{op}, quasi-diagonal" + ", symmetric" * symmetric
    return op + {
        "spmv": ", any other",
        "jacobi": ", quasi-diagonal or small" if diagonals or small else ", any other",
        "iccg": ", small" if small else ", large",
    }.get(row["op"], "")


def sparse(rows: list[Row]) -> Iterable[Cells]:
    suited = [row for row in rows if row.get("peer_failure") != "not run" and "peer" in row]
    for kind, part in sorted(split(suited, sparse_kind).items()):
        total = spread(where(part, op=["iccg", "ilu-gmres"]), "total_seconds", size_of)
        yield (
            {"Case": kind}
            | spread(part, name=size_of)
            | {
                "With set-up, mean": total.get("Mean", ""),
                "With set-up, least": total.get("Least", ""),
            }
        )


def sparse_solves(rows: list[Row]) -> Iterable[Cells]:
    solvers = where(rows, op=["iccg", "ilu-gmres"], edge=[100, 102], type="d")
    for row in [
        *where(rows, op="iccg", edge=32),
        *solvers,
        *where(rows, op=["iccg-batch", "modes"]),
    ]:
        cells = {"Case": f"`{row['op']}`, {size_of(row)}"}
        for side, whose in ("", ""), ("peer_", "Peer's "):
            cells[f"{whose}set-up".capitalize()] = digits(row.get(f"{side}setup_seconds"), 1e3) * (
                row["op"] != "modes"
            )
            cells[f"{whose}solve".capitalize()] = digits(row.get(f"{side}seconds"), 1e3)
            count = row.get(f"{side}iterations")
            cells[f"{whose}iterations".capitalize()] = f"{count:.0f}" if count else ""
        yield cells


def modes(rows: list[Row]) -> Iterable[Cells]:
    for name, part in split(rows, size_of).items():
        ratios = {f"`{row['peer'].split()[-1]}`": verdict(row) or "no peer result" for row in part}
        yield {
            "Problem": name,
            "n": str(part[0]["n"]),
            "Time": duration(part[0]["seconds"]),
        } | ratios


def large(rows: list[Row]) -> Iterable[Cells]:
    def timed(row: Row) -> Row:
        """ELPA runs apart from Eigenport."""
        ours = where(rows, group="large", op=row["op"], n=row["n"], type="d", lapack=None)
        return {"type": "d", "seconds": ours[0]["seconds"] if ours else None} | row

    return pivot(
        sorted(map(timed, rows), key=lambda row: row["group"] == "elpa"),
        "Case and peer",
        lambda row: f"{TYPES[row['type']]}, n = {row['n']}, {peer_of(row)}",
        lambda row: with_ratio(digits(row["seconds"]), row),
        lambda row: WANTED[row["op"]],
    )


def small(rows: list[Row]) -> Iterable[Cells]:
    for peer, part in split(rows, peer_of).items():
        ratios = split([row for row in part if ratio(row)], lambda row: str(row["n"]))
        least = {n: times(min(ratio(row) or 0 for row in some)) for n, some in ratios.items()}
        yield {"Peer; n": peer} | least


def cases(rows: list[Row]) -> Iterable[Cells]:
    for row in where(rows, wide=None):
        yield {
            "Interface": row.get("interface", ""),
            "Case": row["case"],
            "Time": duration(row["seconds"]),
            "Peer": row.get("peer") or "",
            "Ratio": verdict(row),
            "First call": duration(row.get("first_seconds")),
            "Note": row.get("note", ""),
        }


def sweeps(rows: list[Row]) -> Iterable[Cells]:
    for kind, part in split(
        where(rows, wide=True), lambda r: f"{r['interface']}, beside {r['peer']}"
    ).items():
        yield {"Sweep": kind} | spread(part)


# Each mark's groups and layout.
LAYOUTS: dict[str, tuple[list[str], Layout]] = {
    "solves": (["solves", "largest"], solves),
    "types": (["types"], by_type),
    "ways": (["ways"], ways),
    "stages": (["solves"], stages),
    "operators": (["operators"], operators),
    "oblong": (["operators"], oblong),
    "placement": (["placement"], ways),
    "batches": (["batches"], batches),
    "odd-sizes": (["wide"], by_type),
    "wide": (["wide"], wide),
    "sparse": (["sparse", "petsc"], sparse),
    "sparse-solves": (["sparse"], sparse_solves),
    "modes": (["modes"], modes),
    "large": (["large", "elpa"], large),
    "small": (["small"], small),
    "files": (["files"], cases),
    "interfaces": (["interfaces"], cases),
    "sweeps": (["interfaces"], sweeps),
}
TABLES: dict[str, Callable[[list[Row]], str]] = {"machines": machines} | {
    name: partial(each_machine, *layout) for name, layout in LAYOUTS.items()
}
