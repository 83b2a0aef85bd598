"""Threads, fork, the choice of backend, and agreement with the headers and the manual."""

import ctypes
import doctest
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import eigenport
import numpy as np
import pytest
from eigenport import _arrays, _contexts, _library, _sparse
from eigenport._library import F64
from problems import membrane, pencil

ROOT = Path(__file__).parents[2]


def test_threads_get_the_same_bits():
    a, b = pencil(60)
    factor, (k, m) = eigenport.factor(b), membrane(6)

    def work(i):
        if i % 5 == 0:
            eigenport.release_memory()
        dense = eigenport.eigh(a + i * b, factor if i % 2 else b)[1]
        return dense.tobytes() + eigenport.solve(k + i * m, np.ones(36)).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == list(map(work, range(40)))


def test_the_gil_is_released():
    """With no forced switches, this thread can see the half-done A only if the call lets it run."""
    eigenport.release_memory()
    a = pencil(500)[0]
    before = a[250].tolist()
    finished, seen = threading.Event(), False
    solver = threading.Thread(target=lambda: (eigenport.eigh(a, overwrite_a=True), finished.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        solver.start()
        while not seen and not finished.wait(1e-4):
            seen = a[250].tolist() != before and not _contexts.idle.get(("cpu", 0))
    finally:
        sys.setswitchinterval(interval)
        solver.join()
    assert seen


FORK = """
import ctypes, os, signal, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
import eigenport, numpy as np
a = np.add.outer(*[np.arange(300.0)] * 2)
factor = eigenport.factor(np.eye(300))
before = eigenport.eigh(a, factor)[0]
child = os.fork()
signal.alarm(30)
assert (eigenport.eigh(a, factor)[0] == before).all()
assert child == 0 or os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize("bundled", [False, True])
def test_parent_and_child_solve_after_a_fork(bundled, tmp_path):
    """A wheel may bring GNU OpenMP under another name, which then runs the library's threads."""
    original = subprocess.check_output(["cc", "-print-file-name=libgomp.so.1"], text=True).strip()
    copy = tmp_path / "libgomq.so.1"
    copy.write_bytes(Path(original).read_bytes().replace(b"libgomp.so.1", b"libgomq.so.1"))
    command = [sys.executable, "-c", FORK, copy if bundled else "libm.so.6"]
    subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "3"}, check=True)


def test_a_gpu_is_sought_only_where_it_repays():
    library = _library.library
    dense, sparse = library.egp_eig_gpu_gain, library.egp_sparse_gpu_gain
    callers = _library.openmp.omp_get_max_threads()
    for threads, n, rows in (1, 2400, 350_000), (16, 4400, 900_000):
        _library.openmp.omp_set_num_threads(threads)
        assert dense(F64, 32, 1, True, True) < 0 < dense(F64, n - 100, 1, True, True) < 1
        assert dense(F64, n, 1, True, False) < 1 < dense(F64, n, 1, True, True)
        assert dense(F64, 1024, 4, True, True) < 1 < dense(F64, 1024, 1000, True, True)
        assert sparse(rows // 2, 7 * rows // 2, 1) < 1 < sparse(rows, 7 * rows, 1)
    _library.openmp.omp_set_num_threads(callers)
    eigenport.release_memory()
    for options in {}, {"device": 0}, {"backend": "reference"}:
        assert eigenport.eigh([[2]], eigvals_only=True, **options) == [2]
    assert list(_contexts.idle) == [("cpu", 0), (None, 0), ("reference", 0)]
    assert eigenport.backends()[-2:] == ["cpu", "reference"]


def test_declarations_match_the_headers():
    claims = [f"EGP_{status.name} == {status.value}" for status in _library.Status]
    for name, value in vars(_library).items():
        if isinstance(value, int):
            claims.append(f"EGP_{name} == {value}")
        elif isinstance(value, type) and value.__base__ is ctypes.Structure:
            struct = "egp" + re.sub("([A-Z])", r"_\1", name).lower()
            claims.append(f"sizeof({struct}) == {ctypes.sizeof(value)}")
            for field, kind in value._fields_:
                claims.append(f"offsetof({struct}, {field}) == {getattr(value, field).offset}")
                claims.append(f"sizeof (({struct} *)0)->{field} == {ctypes.sizeof(kind)}")
    in_c = {"auto": "any_preconditioner", "none": "no_preconditioner", "jacobi": "diagonal"}
    for names, renamed in (
        (_sparse.METHODS, {"auto": "any_method"}),
        (_sparse.PRECONDITIONERS, in_c),
    ):
        for i, name in enumerate(names):
            claims.append(f"EGP_{renamed.get(name, name).upper().replace('-', '_')} == {i}")
    assert [_arrays.working_type(np.dtype(name)) for name in _arrays.DTYPES[:4]] == [0, 1, 2, 3]
    source = "#include <eigenport/sparse.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", "-I", ROOT / "core/include", "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_manuals_examples():
    text = (ROOT / "docs/python.md").read_text()
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert failed == 0 < attempted
