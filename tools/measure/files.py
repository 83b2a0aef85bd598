"""Times the command's files beside SciPy and NumPy, and its smallest runs, as JSON lines.

Usage: files.py EIGENPORT

Reading is the time that --profile reports: up to a checked dense matrix, or sorted CSR. The peers
stop at the array or the triplets. Writing and small solves are whole processes. Each time is the
least of a few runs, with the files in the page cache, and each run's result is checked.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

scipy: Any = import_module("scipy")
Array = NDArray[Any]
Work = Callable[[], object]
RUNS = 5
MMREAD = f"SciPy {scipy.__version__} `mmread`"
random = np.random.default_rng(0)


def clock(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def require(holds: object, case: str) -> None:
    if not holds:
        sys.exit(f"wrong result: {case}")


def report(
    case: str, ours: Callable[[], float], peer: str = "", theirs: Work | None = None
) -> None:
    line: dict[str, object] = {"case": case, "seconds": min(ours() for _ in range(RUNS))}
    if theirs:
        line |= {"peer": peer, "peer_seconds": min(clock(theirs) for _ in range(RUNS))}
    print(json.dumps(line), flush=True)


class Run:
    def __init__(self, line: str) -> None:
        start = time.perf_counter()
        done = subprocess.run([command, *line.split()], capture_output=True, text=True, check=False)
        self.seconds = time.perf_counter() - start
        require(done.returncode == 0, f"{line}: {done.stderr}")
        self.values = np.array(done.stdout.split(), float)
        self.report = done.stderr

    def reading_seconds(self) -> float:
        return float(re.findall(r"files read in (\S+) s", self.report)[0])


def size_of(path: str) -> str:
    return f"{Path(path).stat().st_size / 1e6:.0f} MB"


def packed(path: str) -> str:
    with open(path, "rb") as plain, gzip.open(path + ".gz", "wb", 1) as file:
        shutil.copyfileobj(plain, file)
    return path + ".gz"


def hermitian(n: int, kind: type) -> Array:
    a = random.standard_normal((n, n, 2)).view(complex)[..., 0]
    a = a if kind is complex else a.real
    return np.array(a + a.conj().T, order="C")


def read_dense(case: str, path: str, a: Array) -> None:
    squares = np.sum(np.abs(a) ** 2)

    def ours() -> float:
        run = Run(f"eig {path} --values-only --profile --backend cpu")
        require(abs(np.sum(run.values**2) / squares - 1) < 1e-12, case)
        return run.reading_seconds()

    peer, read = ("`numpy.load`", np.load) if path.endswith(".npy") else (MMREAD, scipy.io.mmread)
    report(f"Read {case}, {size_of(path)}", ours, peer, lambda: read(path))


def read_sparse(case: str, path: str, x: Array) -> None:
    def ours() -> float:
        run = Run(f"solve {path} b.npy --output x.npy --precond jacobi --profile --backend cpu")
        require(np.allclose(np.load("x.npy"), x, rtol=0, atol=1e-4), case)
        return run.reading_seconds()

    report(f"Read {case}, {size_of(path)}", ours, MMREAD, lambda: scipy.io.mmread(path))


def measure_sparse() -> None:
    line = "gen stencil27 K.mtx --n 48"
    Run(line)
    k, first = scipy.io.mmread("K.mtx"), Path("K.mtx").read_bytes()
    x = random.standard_normal(k.shape[0])
    np.save("b", k @ x)
    read_sparse("real coordinates", "K.mtx", x)
    read_sparse("real coordinates, gzip", packed("K.mtx"), x)

    def ours() -> float:
        Path("K.mtx").unlink()
        seconds = Run(line).seconds
        require(Path("K.mtx").read_bytes() == first, line)
        return seconds

    def theirs() -> None:
        Path("L.mtx").unlink(missing_ok=True)
        scipy.io.mmwrite("L.mtx", k, symmetry="symmetric")

    case = f"Generate and write coordinates, {size_of('K.mtx')}"
    report(case, ours, f"SciPy {scipy.__version__} `mmwrite`", theirs)


def measure_dense() -> None:
    a = hermitian(1200, float)
    scipy.io.mmwrite("A.mtx", a, symmetry="general")
    read_dense("a real array", "A.mtx", a)
    a = hermitian(900, complex)
    scipy.io.mmwrite("A.mtx", a, symmetry="hermitian")
    read_dense("a Hermitian array", "A.mtx", a)
    scipy.io.mmwrite("A.mtx", scipy.sparse.coo_array(a), symmetry="general")
    read_dense("complex coordinates", "A.mtx", a)
    a = hermitian(2900, float)
    for order, array in ("C", a), ("Fortran", a.T):
        np.save("A", array)
        read_dense(f"`.npy` in {order} order", "A.npy", a)


def measure_small(line: str, expected: Array) -> None:
    def ours() -> float:
        run = Run(line)
        require(np.allclose(run.values if run.values.size else np.load("x.npy"), expected), line)
        return run.seconds

    report(f"`{line.split()[0]}` of order 125, whole process", ours)


def main() -> None:
    if tuple(map(int, scipy.__version__.split(".")[:2])) < (1, 12):
        sys.exit("SciPy's mmread is a fair peer only from 1.12 on")
    for module in "io", "linalg", "sparse":
        import_module(f"scipy.{module}")
    measure_sparse()
    measure_dense()
    Run("gen laplace K.mtx M.mtx --n 5")
    spectrum = scipy.linalg.eigvalsh(*(scipy.io.mmread(f"{m}.mtx").toarray() for m in "KM"))
    measure_small("eig K.mtx M.mtx --vectors X.npy", spectrum)
    measure_small("solve K.mtx --output x.npy", np.ones(125))
    measure_small("modes K.mtx M.mtx --lowest 5", spectrum[:5])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    command = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1])
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
