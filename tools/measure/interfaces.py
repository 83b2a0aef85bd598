"""Times Python, the LAPACK drop-in, MPI and PETSc beside their peers, and prints JSON lines.

Usage: interfaces.py EIGENPORT cpu|cuda [python|drop-in|mpi|petsc]...

The two sides of a case take turns, and each time is a median. The tests' own helpers make the
problems and judge the results. A row with "wide" belongs to a sweep.
"""

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from itertools import product
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

SOURCE = Path(__file__).resolve().parents[2]
sys.path += [str(SOURCE / "tests" / name) for name in ("python", "lapack", "mpi")]
sys.path.insert(0, str(SOURCE / "bindings/python"))
problems, calling, scipy = map(import_module, ("problems", "calling", "scipy"))

MODULES = {"NumPy": "numpy", "CuPy": "cupy", "PyTorch": "torch"}
LAPACKS = "bindings/lapack/libeigenport_lapack.so", "libeigenport.so"  # which links the system's

Row = dict[str, object]
Side = Callable[[], object]


def built(path: str) -> str:
    """A file of the build directory, or one that lies beside the command."""
    directory = Path(sys.argv[1]).resolve().parent
    beside = directory / Path(path).name
    return str(beside if beside.exists() else (directory.parent / path).resolve(strict=True))


def race(case: str, ours: Side, peer: str, theirs: Side, wide: bool, reset: Side = int) -> Row:
    times: tuple[list[float], ...] = [], []
    while sum(map(sum, (t[1:] for t in times))) < (0.002 if wide else 0.4) or len(times[0]) < 4:
        for _ in range(1 + len(times[0]) // 2):
            for side, found in zip((ours, theirs), times, strict=True):
                reset()
                start = perf_counter()
                side()
                found.append(perf_counter() - start)
    seconds, peer_seconds = (median(found[1:]) for found in times)
    row = {"case": case, "seconds": seconds, "peer": peer, "peer_seconds": peer_seconds}
    return row | {"wide": True} if wide else row


def first_call(before: str, timed: str) -> float:
    """In a new process. `timed` leaves in w the eigenvalues of a pencil that has only twos."""
    code = f"""import ctypes, time, numpy; a, b = numpy.eye(64), numpy.eye(64) / 2; {before}
start = time.perf_counter(); {timed}; print(time.perf_counter() - start)
assert numpy.allclose(w, 2)"""
    variables = os.environ | {"PYTHONPATH": ":".join(sys.path)}
    return float(subprocess.check_output([sys.executable, "-c", code], env=variables))


def first_calls(before: str, ours: str, theirs: str) -> Row:
    return {
        "first_seconds": first_call(before, ours),
        "peer_first_seconds": first_call(before, theirs),
        "note": "the first call has n = 64, and includes loading",
    }


# ---- Python ----


def beside_c(kind: str, n: int, put: Callable[[Any], Any], backend: str) -> Row:
    eigenport = import_module("eigenport")
    c, a, b = eigenport._library, *map(put, problems.pencil(n))
    arrays = eigenport._arrays.arrays_of(a)
    w, x = arrays.empty((n, 1), c.F64), arrays.empty((n, n), c.F64)
    views = [arrays.view(m, c.F64) for m in (a.T, b.T, w, x.T)]
    ours = partial(eigenport.eigh, a, b, backend=backend)
    with eigenport._contexts.borrow((backend, 0)) as context:  # eigh gets the same workspace
        theirs = partial(c.library.egp_eig, context.handle, *views, c.EigOptions(0, c.UPPER), None)
    row = race(f"`eigh(a, b)`, {kind}, n = {n}", ours, "`egp_eig`", theirs, False)
    assert (ours()[0] == w[:, 0]).all()
    return row


def beside_scipy(n: int, dtype: str, order: str, wide: bool, **options: Any) -> Row:  # noqa: ANN401
    a, b = (m.copy(order) for m in problems.pencil(n, dtype))
    b = None if options.pop("standard", False) else b
    ours = partial(import_module("eigenport").eigh, a, b, backend=sys.argv[2], **options)
    theirs = partial(scipy.linalg.eigh, a, b, **options)
    w, expected = (side() if "eigvals_only" in options else side()[0] for side in (ours, theirs))
    assert abs(w - expected).max() <= 100 * n * np.finfo(dtype).eps * abs(expected).max()
    case = f"`eigh(a{'' if b is None else ', b'})`, NumPy, n = {n}"
    case += f", {dtype}, {order} order, {options}" * wide
    return race(case, ours, f"SciPy {scipy.__version__}", theirs, wide)


def beside_own(kind: str, put: Callable[[Any], Any], shape: tuple[int, ...], wide: bool) -> Row:
    """NumPy, CuPy and PyTorch have only the standard problem, but take stacks."""
    a = put(problems.pencil(shape[-1], stack=shape[:-1])[0])
    ours = partial(import_module("eigenport").eigh, a, backend=sys.argv[2])

    def theirs() -> Any:  # noqa: ANN401
        w = import_module(MODULES[kind]).linalg.eigh(a)[0]
        w.reshape(-1)[0].item()  # waits for the device
        return w

    assert abs(ours()[0] - theirs()).max() < 1e-11
    case = f"`eigh(a)`, {kind}, {' of '.join(map(str, shape)) if shape[1:] else f'n = {shape[0]}'}"
    return race(case, ours, f"{kind}'s `eigh`", theirs, wide)


def beside_sparse(edge: int, wide: bool) -> Iterator[Row]:
    eigenport, linalg = import_module("eigenport"), import_module("scipy.sparse.linalg")
    k, m = problems.membrane(edge)
    b, lowest = np.random.default_rng(0).random(edge**2), min(edge, 10)
    tolerance = {"rtol" if "rtol" in signature(linalg.cg).parameters else "tol": 1e-8}
    ours = partial(eigenport.solve, k, b, backend="cpu")
    assert np.linalg.norm(b - k @ ours()) <= 1e-8 * np.linalg.norm(b)
    theirs = partial(linalg.cg, k, b, atol=0, **tolerance)
    yield race(f"`solve`, membrane of {edge}²", ours, "SciPy's `cg`", theirs, wide)
    ours = partial(eigenport.modes, k, m, lowest=lowest, backend="cpu")
    theirs = partial(linalg.eigsh, k, lowest, m, sigma=0)
    np.testing.assert_allclose(ours()[0], np.sort(theirs()[0]), 1e-7)
    yield race(f"`modes`, membrane of {edge}²", ours, "SciPy's `eigsh`, inverted", theirs, wide)


def python(backend: str) -> Iterator[Row]:
    os.environ["EIGENPORT_LIBRARY"] = built("libeigenport.so")
    for kind in [k for k, name in MODULES.items() if find_spec(name)][
        : 1 if backend == "cpu" else 3
    ]:
        where = {"device": "cuda"} if kind == "PyTorch" else {}
        put = partial(import_module(MODULES[kind]).asarray, **where)
        yield beside_c(kind, 256, put, backend)
        if (kind == "NumPy") == (backend == "cpu"):
            yield beside_own(kind, put, (1000, 16), False)
            for shape in (1,), (3,), (16,), (33,), (100,), (513,), (100, 3), (20, 65):
                yield beside_own(kind, put, shape, True)
    yield beside_scipy(1024, "float64", "C", False) | first_calls(
        "",
        f"import eigenport; w = eigenport.eigh(a, b, backend='{backend}')[0]",
        "import scipy.linalg; w = scipy.linalg.eigh(a, b)[0]",
    )
    if backend == "cuda":
        return
    yield beside_scipy(4, "float64", "C", False)
    types = "float32", "float64", "complex64", "complex128"
    for n, dtype, order in product((1, 3, 8, 17, 65), types, "CF"):
        variants: list[Row] = [{}, {"standard": True}, {"eigvals_only": True}]
        variants += [{"lower": False, "type": 2}, {"subset_by_index": (0, n // 10)}]
        for options in variants:
            yield beside_scipy(n, dtype, order, True, **options)
    for edge in 3, 10, 30, 100:
        yield from beside_sparse(edge, edge < 100)


# ---- The drop-in ----


def beside_lapack(routine: str, n: int, wide: bool, **flags: object) -> Row:
    libraries = [ctypes.CDLL(built(path)) for path in LAPACKS]
    matrices = calling.pencil(routine, n)
    calling.assert_solved(*(calling.call(each, routine, matrices, **flags) for each in libraries))
    call = calling.prepare(routine, matrices, **flags)
    ours, theirs = (calling.bind(each, call) for each in libraries)
    a, b = call.a.copy("F"), call.b.copy("F")

    def reset() -> None:
        call.a[:], call.b[:] = a, b

    return race(f"`{routine}`, n = {n}" + f", {flags}" * wide, ours, "LAPACK", theirs, wide, reset)


def drop_in(backend: str) -> Iterator[Row]:
    if backend == "cuda":
        os.environ["EIGENPORT_LAPACK_BACKEND"] = backend
    ours, theirs = map(built, LAPACKS)
    ctypes.CDLL(theirs)  # first, or its routines would call the drop-in's
    yield beside_lapack("dsygvd", 256, False) | first_calls(
        f"import calling; c = calling.prepare('dsygvd', (a, b)); ctypes.CDLL('{theirs}')",
        *(f"w = calling.invoke(ctypes.CDLL('{path}'), c).w" for path in (ours, theirs)),
    )
    yield beside_lapack("dsygvd", 1024, False)
    yield beside_lapack("zheevd", 512, False)
    random = np.random.default_rng(0)
    orders = (2, 7, 12, 21, 40, 101) if backend == "cpu" else ()
    for routine, n, jobz in product(calling.ROUTINES, orders, "VN"):
        flags: Row = {"jobz": jobz, "uplo": "LU"[random.integers(2)]}
        if "gv" in routine:
            flags["itype"] = int(random.integers(1, 4))
        yield beside_lapack(routine, n, True, **flags)
        if routine[-1] in "xr":
            yield beside_lapack(routine, n, True, **flags, range="I", iu=1 + n // 10)
            yield beside_lapack(routine, n, True, **flags, range="V")


# ---- MPI and PETSc, whose programs check their own results ----


def launch(count: int, program: str, library: str, *words: object) -> str:
    alone = {"OMPI_MCA_mpi_yield_when_idle": int(count > len(os.sched_getaffinity(0)))}
    with import_module("ranks").Ranks(*map(built, (program, library, "libeigenport.so"))) as ranks:
        result = ranks.launch(count, [Path(program).name, *words], env=alone)
    assert result.returncode == 0, result.stderr
    return str(result.stdout)


def mpi(_: str) -> Iterator[Row]:
    def run(count: int, *words: object) -> Any:  # noqa: ANN401
        files = "tests/mpi/mpi-overhead", "bindings/mpi/libeigenport_mpi.so"
        return json.loads(launch(count, *files, *words))

    def row(case: str, peer: str, found: Row) -> Row:
        times = {name: found[name] for name in ("seconds", "peer_seconds")}
        return {"case": f"2 ranks, {case}", "peer": peer, **times}

    yield row("64 pencils of order 128 on each", "`egp_eig_batch`", run(2, "batch", 128, 20))
    for engine in "ScaLAPACK", "ELPA":
        found = [run(count, engine, 1500, 2 * (count == 2)) for count in (1, 2, 4)]
        peaks = ", ".join(str(each["megabytes"]) for each in found)
        note = f"a rank of 1, 2 and 4 peaks at {peaks} MB"
        yield row("n = 1500", f"{engine}, called directly", found[1]) | {"note": note}


def petsc(_: str) -> Iterator[Row]:
    for edge in 6, 32:
        files = "tests/petsc/petsc-overhead", "bindings/petsc/libeigenport_petsc.so"
        yield from map(json.loads, launch(1, *files, "-edge", edge).splitlines())


def main() -> None:
    interfaces = {"Python": python, "Drop-in": drop_in, "MPI": mpi, "PETSc": petsc}
    if len(sys.argv) < 3 or sys.argv[2] not in ("cpu", "cuda"):
        sys.exit(__doc__)
    wanted = sys.argv[3:] or ["python", "drop-in", *["mpi", "petsc"] * (sys.argv[2] == "cpu")]
    for name, measure in interfaces.items():
        try:
            for row in measure(sys.argv[2]) if name.lower() in wanted else ():
                print(json.dumps({"interface": name, **row}), flush=True)
        except FileNotFoundError as absent:
            print(f"{name} is skipped: {absent}", file=sys.stderr)


if __name__ == "__main__":
    main()
