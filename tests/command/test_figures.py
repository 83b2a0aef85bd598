"""tools/figures, on a copy of the docs, with a command that shrinks every case."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND

ROOT = Path(__file__).parents[2]
SHRINKING = f"""#!/bin/sh
case "$*" in *"$ENDS_AT"*) echo broken >&2; exit 1 ;; esac
exec {COMMAND} "$@" --n 3 --k 2 --repeat 1
"""


@pytest.fixture(autouse=True)
def docs(tmp_path):
    shutil.copytree(ROOT / "docs/results", tmp_path / "docs/results")
    shutil.copy(ROOT / "docs/performance.md", tmp_path / "docs")
    (tmp_path / "small").write_text(SHRINKING)
    (tmp_path / "small").chmod(0o755)


def figures(line, status=0, ends_at="never"):
    words = [sys.executable, ROOT / "tools/figures", *line.split(), "--docs", "docs"]
    environment = os.environ | {"ENDS_AT": ends_at}
    result = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert result.returncode == status, result.stderr
    return result


def files():
    return {path: path.read_text() for path in Path("docs").rglob("*") if path.is_file()}


def test_the_page_is_the_rendering_of_the_stored_results():
    before = files()
    figures("render")
    assert files() == before
    assert "-->not measured" not in before[Path("docs/performance.md")]


def test_a_new_machine_joins_the_others():
    before = files()
    printed = figures("measure ./small reference --only solves,batches").stdout
    after = files()
    page = Path("docs/performance.md")
    assert [path for path in before if before[path] != after[path]] == [page]
    added = {path.name: path for path in after.keys() - before.keys()}
    assert added.keys() == {"solves.jsonl", "batches.jsonl", "speedup.svg"}
    for name in "solves.jsonl", "batches.jsonl":
        assert f"({added[name].relative_to('docs')})" in after[page]
    stored = after[added["solves.jsonl"]] + after[added["batches.jsonl"]]
    assert [*map(json.loads, stored.splitlines())] == [*map(json.loads, printed.splitlines())]


def test_a_group_that_does_not_finish_keeps_its_stored_results():
    line = "measure ./small reference --only solves"
    figures(line)
    before = files()
    assert "NOT STORED" in figures(line, 1, ends_at="eig-values").stderr
    assert files() == before


def test_a_gap_is_quoted_from_its_results():
    shutil.rmtree("docs/results")
    Path("docs/results/card").mkdir(parents=True)
    row = {"op": "sptrsv", "backend": "cuda", "device": "Card", "compute_units": 1, "n": 8}
    row |= {"seconds": 1, "passed": True, "peer": "other"}
    results = [
        {**row, "matrix": "a", "peer_seconds": 8},
        {**row, "matrix": "b", "edge": 2, "peer_seconds": 0.5, "op": "sptrsv-upper"},
        {**row, "matrix": "c", "peer_seconds": 0.1, "passed": False},
    ]
    Path("docs/results/card/sparse.jsonl").write_text("\n".join(map(json.dumps, results)))
    page = Path("docs/performance.md")
    page.write_text(figures("gaps 1").stdout + "<!-- sparse --><!-- end -->")
    figures("render")
    assert "-->1.00 s against 500 ms, a ratio of 0.50<!--" in page.read_text()
    assert "| `sptrsv` | 2 of 3 | 2.0 | 0.50 (b 2³) |" in page.read_text()
