"""The library and its backend modules borrow no eigensolver, and export only their interface.

Usage: linkage.py LIBRARY [MODULE...]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from common import finish, output_of

SOLVER_LIBRARY = re.compile(r"(cu|hip|roc)solver|magma")
SOLVER_ROUTINE = re.compile(
    r"^(?:lapacke_)?[sdcz](?:(?:sy|he)(?:gv|ev)|stedc)|^(?:cu|hip|roc)solver", re.IGNORECASE
)


def symbols(path: Path, which: str) -> list[str]:
    listing = output_of("nm", "--dynamic", "--portability", which, path)
    return [line.split()[0] for line in listing.splitlines()]


def faults(path: Path, exportable: str) -> Iterator[str]:
    for library in re.findall(r"NEEDED +(\S+)", output_of("objdump", "--private-headers", path)):
        if SOLVER_LIBRARY.search(library):
            yield f"{path.name} links {library}"
    for name in symbols(path, "--undefined-only"):
        if SOLVER_ROUTINE.search(name):
            yield f"{path.name} imports {name}"
    for name in symbols(path, "--defined-only"):
        if not re.fullmatch(exportable, name):
            yield f"{path.name} exports {name}"


def main() -> None:
    library, *modules = map(Path, sys.argv[1:])
    found = list(faults(library, r"egp_\w+"))
    for module in modules:
        found += faults(module, "egp_open_backend")
    finish(found)


if __name__ == "__main__":
    main()
