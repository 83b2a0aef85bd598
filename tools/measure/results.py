"""Stored results: a directory for each machine, with a file of JSON lines for each group."""

import json
import os
import re
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9.]+", name.lower()))


def machine_name(row: Row) -> str:
    device = " ".join(re.sub(r"\((R|TM)\)|Processor", "", row["device"]).split())
    if row["backend"] != "cpu":
        return device
    # Virtual machines give every generation of a processor the same name.
    vectors, threads = row["libraries"].split()[0], row["compute_units"]
    return f"{device}, {vectors}, {threads} thread{'s' * (threads > 1)}"


def load(directory: Path) -> list[Row]:
    """Each row gains its `file`, `group` and `machine`."""
    return [
        row
        | {"file": f"{path.parent.name}/{path.stem}", "group": path.stem.split("-")[0]}
        | {"machine": machine_name(row)}
        for path in sorted(directory.glob("*/*.jsonl"), key=lambda path: (path.parent, path.stem))
        for row in map(json.loads, path.read_text("utf-8").splitlines())
    ]


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def ratio(row: Row, key: str = "seconds") -> float | None:
    """The peer's time over ours, where both have a right result."""
    ours, theirs = row.get(key), row.get(f"peer_{key}")
    if key == "total_seconds" and theirs and row["seconds"]:
        ours = row["setup_seconds"] + row["seconds"]
    return theirs / ours if ours and theirs and row.get("passed", True) else None


def options_of(row: Row) -> list[str]:
    flags = [key for key in ("trans", "standard", "host", "upper", "portable") if row.get(key)]
    words = [row[key] for key in ("spectrum", "forced_reduction") if key in row]
    problem = [f"problem {row['problem']}"] if "problem" in row else []
    return [*flags, *words, *problem, *row.get("tune", {})]


def size_of(row: Row) -> str:
    if "matrix" in row:
        name: str = re.sub(r"(_[AB])?\.mtx(\.gz)?$", "", row["matrix"])
        name = re.sub(r" --n (\d+)", r" \1³", name)
        return name + (f" {row['edge']}³" if "edge" in row else "")
    return f"{row['n']}" + (f" x {row['k']}" if row.get("k", row["n"]) != row["n"] else "")


def case_name(row: Row) -> str:
    if "case" in row:
        return str(row["case"])
    several = [f"k = {row['k']}"] if row["op"] == "spmv" and row["k"] > 1 else []
    return " ".join([row["op"], row.get("type", "d"), size_of(row), *several, *options_of(row)])
