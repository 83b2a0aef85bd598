"""What the audits share."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def finish(faults: Iterable[str]) -> NoReturn:
    """Prints the faults, and fails if there are any."""
    sys.exit("\n".join(faults) or 0)
