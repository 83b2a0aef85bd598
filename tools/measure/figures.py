#!/usr/bin/env python3
"""Measures the figures of docs/performance.md, stores them by machine, and writes the page.

Results are printed as JSON lines, and progress goes to standard error. EIGENPORT_TEST_DATA names
the reference matrices, and OMP_NUM_THREADS the CPU's threads.
"""

import argparse
import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True

import groups  # noqa: E402
import page  # noqa: E402
from results import Row, case_name, load, machine_name, ratio, slug, write_whole  # noqa: E402

TOOLS = Path(__file__).resolve().parents[1]
EXIT_UNAVAILABLE = 3
MACHINE_KEYS = ["version", "backend", "device", "compute_units", "libraries"]


class Unfinished(Exception):
    """A command ended before its last case."""


class Unavailable(Unfinished):
    """This build or machine lacks a peer, a backend or the memory."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(words: list[str], environment: dict[str, str]) -> list[Row]:
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode and not done.stderr.endswith("not every case passed\n"):
        print(done.stdout, end="", flush=True)
        cause = Unavailable if done.returncode == EXIT_UNAVAILABLE else Unfinished
        raise cause(f"{shlex.join(words)}\nended with {done.returncode}: {done.stderr}")
    sys.stderr.write(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def places(eigenport: str, backend: str, **others: object) -> dict[str, str]:
    """What the groups' commands name in braces, as words of a command line."""
    data = os.environ.get("EIGENPORT_TEST_DATA")
    others["scipy"] = importlib.util.find_spec("scipy") and sys.executable
    given = {"eigenport": eigenport, "backend": backend, "tools": TOOLS}
    words = {k: shlex.quote(str(v)) for k, v in (given | others | {"data": data}).items() if v}
    if files := data and sorted(Path(data).glob("sparse/*.mtx*")):
        words["matrices"] = shlex.join(f"--matrix={file}" for file in files)
    return words


def run_all(commands: list[str], names: dict[str, str], environment: dict[str, str]) -> list[Row]:
    rows = []
    for command in commands:
        title = command.removeprefix(groups.BENCH).strip()
        try:
            words = shlex.split(command.format_map(names))
        except KeyError as missing:
            say(f"  left out, for want of {missing}: {title}")
            continue
        start = time.monotonic()
        for row in run(words, environment):
            print(json.dumps(row), flush=True)
            rows.append(row)
        say(f"  {time.monotonic() - start:5.1f} s  {title}")
    return rows


def all_passed(rows: list[Row]) -> bool:
    """Not every op suits every file, so there a refusal is only a row."""
    failed = [
        row
        for row in rows
        if row.get("passed") is False
        and not ("failure" in row and "edge" not in row and "matrix" in row)
    ]
    for row in failed:
        say(f"  FAILED {case_name(row)}: {row.get('failure', 'its check')}")
    return not failed


def describe(eigenport: str, backend: str, environment: dict[str, str]) -> Row:
    line = f"{groups.BENCH} copy --n 1 --repeat 1".format_map(places(eigenport, backend))
    (row,) = run(shlex.split(line), environment)
    row["libraries"] = re.sub(r"BLAS from .*/", "", row["libraries"])
    return {key: row[key] for key in MACHINE_KEYS}


def measure_backend(options: argparse.Namespace, backend: str, machine: Row) -> bool:
    passed = True
    name, library = options.lapack or (None, None)
    offered = groups.CPU if backend == "cpu" else groups.GPU
    for group in options.only or offered:
        if group not in offered or (name and group not in groups.BESIDE_LAPACK):
            continue
        stem = f"{group}-{slug(name)}" if name else group
        path = options.docs / "results" / slug(machine_name(machine)) / f"{stem}.jsonl"
        say(f"{group}, on {machine_name(machine)}")
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            names = places(
                options.eigenport,
                backend,
                scratch=scratch,
                elpa=options.elpa,
                threads=machine["compute_units"],
            )
            try:
                rows = run_all(offered[group], names, preloading(library))
            except (Unfinished, OSError) as cause:
                say(f"{group} is NOT STORED: {cause}")
                passed &= isinstance(cause, Unavailable) and not options.only
                continue
        if rows:
            stamp = machine | ({"lapack": name} if name else {})
            write_whole(path, "".join(json.dumps(row | stamp) + "\n" for row in rows))
        passed &= all_passed(rows)
        say(f"{group} took {time.monotonic() - start:.0f} s, for {len(rows)} results")
    return passed


def preloading(library: str | None) -> dict[str, str]:
    return {"LD_PRELOAD": library, "MKL_THREADING_LAYER": "GNU"} if library else {}


def measure(options: argparse.Namespace) -> bool:
    environment = preloading(options.lapack and options.lapack[1])
    present = (each for each in ("cuda", "hip", "cpu") if has(options.eigenport, each))
    backends = [options.backend] if options.backend else present
    passed = [
        measure_backend(options, each, describe(options.eigenport, each, environment))
        for each in backends
    ]
    return render(options) and all(passed)


def has(eigenport: str, backend: str) -> bool:
    words = [eigenport, "info", "--backend", backend]
    return subprocess.run(words, capture_output=True).returncode == 0


def render(options: argparse.Namespace) -> bool:
    for path, text in page.render(options.docs).items():
        write_whole(path, text)
    return True


def gaps(options: argparse.Namespace) -> bool:
    ratios = [
        (found, page.case_mark(row))
        for row in load(options.docs / "results")
        if (found := ratio(row))
    ]
    for found, mark in sorted(ratios)[: options.count]:
        print(f"{found:5.2f}  {mark}")
    return True


def standard(options: argparse.Namespace) -> bool:
    names = places(options.eigenport, options.backend)
    passed = True
    for command in groups.standard(options.order):
        try:
            passed &= all_passed(run_all([command], names, {}))
        except Unfinished as cause:  # on a new card, the other cases are still worth having
            say(str(cause))
            passed = False
    return passed


def group_list(text: str) -> list[str]:
    if unknown := set(text.split(",")) - {*groups.GPU, *groups.CPU}:
        raise argparse.ArgumentTypeError(f"no such group: {', '.join(sorted(unknown))}")
    return text.split(",")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/figures", description=__doc__)
    commands = parser.add_subparsers(required=True)
    made = {}
    for action, purpose in (
        (measure, "time the groups of cases, store each that finishes, and render"),
        (render, "write the page's tables and plots from the stored results"),
        (gaps, "list the stored cases with the lowest ratios, as marks for the page"),
        (standard, "print the cases of 'tools/dev report', up to an order"),
    ):
        made[action] = command = commands.add_parser(action.__name__, help=purpose)
        command.set_defaults(action=action)
        if action in (measure, standard):
            command.add_argument("eigenport", help="the command")
        if action != standard:
            command.add_argument(
                "--docs", type=Path, default=TOOLS.parent / "docs", help="a copy of docs/ to use"
            )
    made[measure].add_argument("backend", nargs="?", help="default: the GPU if any, and the CPU")
    made[measure].add_argument(
        "--only",
        type=group_list,
        metavar="GROUP,...",
        help=f"GPU: {', '.join(groups.GPU)}. CPU: {', '.join(groups.CPU)}",
    )
    made[measure].add_argument(
        "--lapack",
        nargs=2,
        metavar=("NAME", "LIBRARY"),
        help="the dense CPU groups alone, with this in place of the linked BLAS and LAPACK",
    )
    made[measure].add_argument("--elpa", metavar="PREFIX", help="of ELPA and its Open MPI")
    made[gaps].add_argument("count", type=int, nargs="?", default=30)
    made[standard].add_argument("backend")
    made[standard].add_argument("order", type=int, nargs="?", default=8192)
    options = parser.parse_args()
    try:
        return 0 if options.action(options) else 1
    except (Unfinished, OSError) as cause:
        sys.exit(f"tools/figures: {cause}")


if __name__ == "__main__":
    sys.exit(main())
