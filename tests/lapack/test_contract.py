"""The drop-in beside the system's LAPACK, call for call; and where it sends each call."""

import ctypes
import itertools
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calling import (
    ROUTINES,
    UNTOUCHED,
    arguments_of,
    assert_solved,
    call,
    invoke,
    pencil,
    prepare,
    vectors,
)

MOCK = ctypes.CDLL(None)  # mock.c and shortage.c are preloaded
SYSTEM = ctypes.CDLL("liblapack.so.3")
COMPLAINT = (ctypes.c_char * 16).in_dll(MOCK, "complaint")
NO_MEMORY, DEVICE_FAILURE = 6, 8
every_routine = pytest.mark.parametrize("routine", ROUTINES)


def mock(name):
    return ctypes.c_int.in_dll(MOCK, name)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a fresh copy of the drop-in. Its `routes` are who took the calls since the last."""
    numbers = itertools.count()

    def fresh(backend="cpu"):
        path = tmp_path / f"{next(numbers)}.so"
        monkeypatch.setenv("EIGENPORT_LAPACK_BACKEND", backend)
        monkeypatch.setenv("EIGENPORT_LAPACK_LOG", f"{path}.log")
        library = ctypes.CDLL(shutil.copy(os.environ["EIGENPORT_LAPACK"], path))

        def routes():
            log = path.with_suffix(".so.log")
            lines = log.read_text().splitlines()
            log.write_text("")
            return [line.split(" ", 2)[2].split(":")[0] for line in lines]

        library.routes = routes
        return library

    for name in ["gpu_starts", "gpu_fails_in", "cpu_fails_in", "failure"]:
        mock(name).value = 0
    return fresh


def solve_and_check(library, routine, n):
    matrices = pencil(routine, n)
    assert_solved(call(library, routine, matrices), call(SYSTEM, routine, matrices))


@every_routine
def test_results(load, routine):
    ours, takes = load(), arguments_of(routine)
    ranges = [{}]
    if "range" in takes:
        ranges += [{"range": "i", "il": 1, "iu": 1}, {"range": "v"}]
        ranges += [{"range": "V", "vl": 1e3, "vu": np.inf}]
    itypes = [1, 2, 3] if "itype" in takes else [1]
    for n, itype, jobz, uplo, part in itertools.product([1, 37], itypes, "vN", "Lu", ranges):
        flags = {"itype": itype, "jobz": jobz, "uplo": uplo, **part}
        c, expected = (call(each, routine, pencil(routine, n), **flags) for each in [ours, SYSTEM])
        assert_solved(c, expected)
        if n > 1:
            assert (c.ifail[: c.m] == expected.ifail[: c.m]).all()
            assert (c.isuppz == UNTOUCHED).all() == (expected.isuppz == UNTOUCHED).all()
            assert c.work[0] == expected.work[0]
        if jobz == "v":
            is_real = (vectors(expected).imag == 0).all(axis=1)
            assert (vectors(c)[is_real].imag == 0).all()
    assert set(ours.routes()) == {"cpu"}


def verdict(library, routine, order, changes):
    COMPLAINT.value = b""
    c = call(library, routine, pencil(routine, order), **changes)
    return int(c.info), COMPLAINT.value.split(), int(c.m)


@every_routine
def test_the_first_bad_argument_is_reported(load, routine):
    ours = load()
    faults = [{"itype": 0}, {"itype": 4}, {"jobz": "X"}, {"range": "X"}, {"uplo": "X"}, {"n": -1}]
    faults += [{"lda": 2}, {"ldb": 2}, {"ldz": 2}, {"ldz": 0}, {"ldz": 1, "jobz": "N"}]
    faults += [{"range": "V", "vu": -1.0}, {"range": "I", "il": 0}, {"range": "I", "il": 4}]
    faults += [{"range": "I", "iu": 4}, {"range": "I", "il": 3, "iu": 2}]
    faults += [{"lwork": 0}, {"lrwork": 0}, {"liwork": -2}, {"lwork": -1}, {"liwork": -1}]
    for order, (one, other) in itertools.product([0, 3], itertools.combinations([{}, *faults], 2)):
        case = routine, order, one | other
        assert verdict(ours, *case) == verdict(SYSTEM, *case), case
    assert set(ours.routes()) == {"cpu", "refused", "sized"}


@every_routine
def test_workspace_sizes(load, routine):
    ours = load()
    sizes = [name for name in arguments_of(routine) if name in ["lwork", "lrwork", "liwork"]]
    for n, jobz, size in itertools.product([0, 1, 2, 5], "VN", sizes):
        c, expected = (
            call(each, routine, pencil(routine, n), jobz=jobz, **{size: -1})
            for each in [ours, SYSTEM]
        )
        for name in ["a", "b", "w", "z", "work", "rwork", "iwork", "m", "info"]:
            assert (getattr(c, name) == getattr(expected, name)).all(), (n, jobz, name)
        for length in itertools.count():
            case = routine, n, {"jobz": jobz, size: length}
            found = verdict(ours, *case)
            assert found == verdict(SYSTEM, *case), case
            if found[0] == 0:
                break


def test_a_size_is_not_rounded_down(load):
    ours = load()
    for n in range(3000, 3010):
        c = call(ours, "ssyevd", pencil("s", 1), n=n, lda=n, lwork=-1)
        assert 0 <= int(c.work[0]) - (1 + 6 * n + 2 * n * n) < 2


@pytest.mark.parametrize("routine", ["ssygv", "dsygvd", "chegvx", "zhegvd"])
def test_any_b_with_a_cholesky_factor_is_taken(load, routine):
    ours = load()
    a, b = pencil(routine, 20)
    b[7, :] = b[:, 7] = 0
    assert call(ours, routine, (a, b)).info == 20 + 8
    ours.routes()
    b[7, 7] = 1e-20
    assert call(ours, routine, (a, b)).info == 0
    assert ours.routes() == ["cpu"]


@pytest.mark.parametrize("routine", ["ssyevd", "dsygvd", "cheev", "zhegvd"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_what_is_not_finite_gets_the_system_s_answer(load, routine, poison):
    ours = load()
    for which in range(2 if "gv" in routine else 1):
        matrices = pencil(routine, 20)
        matrices[which][9, 4] = poison
        c, expected = (call(each, routine, matrices) for each in [ours, SYSTEM])
        assert ours.routes() == ["cpu failed", "system"]
        assert c.info == expected.info
        np.testing.assert_array_equal(c.w, expected.w)


def start_the_gpu(library):
    """Counts the calls that it takes. They look costly, but all sides refuse B at once."""
    c = prepare("zhegv", pencil("z", 600))
    c.b[0, 0] = -np.inf
    calls = 0
    while not mock("gpu_starts").value and calls < 100:
        assert invoke(library, c).info == 601
        calls += 1
    library.routes()
    return calls


def route_of_a_large_problem(library):
    identity = np.eye(400, dtype=complex)
    c = call(library, "zhegv", (identity, identity))
    assert c.info == 0 and (c.w == 1).all()
    return library.routes()


def test_small_problems_go_to_the_system_and_the_gpu_waits_until_it_pays(load):
    ours = load("")
    for n in [11, 12, 100]:
        solve_and_check(ours, "dsygvd", n)
    assert ours.routes() == ["system", "cpu", "cpu"]
    assert 1 < start_the_gpu(ours) < 100
    assert route_of_a_large_problem(ours) == ["gpu"]
    solve_and_check(ours, "dsygvd", 100)
    assert ours.routes() == ["cpu"]


@pytest.mark.parametrize("routine", ["dsygvd", "zhegvx"])
@pytest.mark.parametrize("failure", [NO_MEMORY, DEVICE_FAILURE])
def test_a_failure_at_any_point_gives_the_answer_or_an_info(load, routine, failure):
    mock("failure").value = failure
    ours, matrices, seen = load(), pencil(routine, 40), set()
    expected = call(SYSTEM, routine, matrices)
    for step in itertools.count(1):
        mock("cpu_fails_in").value = step
        c = call(ours, routine, matrices)
        routes = ours.routes()
        seen.add((routes[-1], int(c.info)))
        if c.info == 0:
            assert_solved(c, expected)
        if routes == ["cpu"]:
            break
    assert seen == {("system", 0), ("cpu failed", 1), ("cpu", 0)}


@pytest.mark.parametrize("routine", ["ssyev", "dsygvd", "cheevr", "zhegvx"])
def test_any_allocation_may_fail(load, routine):
    matrices, seen = pencil(routine, 70), set()
    expected = call(SYSTEM, routine, matrices)
    for step in itertools.count(1):
        ours = load()
        mock("shortage_in").value = step
        c = call(ours, routine, matrices)
        is_past, mock("shortage_in").value = mock("shortage_in").value, 0
        seen.add(route := ours.routes()[-1])
        assert c.info == 0 and (route == "cpu" or (vectors(c) == vectors(expected)).all())
        assert_solved(call(ours, routine, matrices), expected)
        assert ours.routes() == ["cpu"]
        if is_past:
            break
    assert seen == {"system", "cpu"}


@pytest.mark.parametrize(("failure", "again"), [(NO_MEMORY, "gpu"), (DEVICE_FAILURE, "cpu")])
def test_the_cpu_stands_in_for_a_gpu_that_fails(load, failure, again):
    mock("failure").value = failure
    ours = load("")
    start_the_gpu(ours)
    mock("gpu_fails_in").value = 1
    assert route_of_a_large_problem(ours) == ["gpu failed", "cpu"]
    mock("gpu_fails_in").value = 0
    assert route_of_a_large_problem(ours) == [again]


def test_a_backend_that_is_absent_is_named_once(load, capfd):
    ours = load("abacus")
    solve_and_check(ours, "dsyev", 5)
    solve_and_check(ours, "dsyev", 5)
    assert ours.routes() == ["cpu", "cpu"]
    assert capfd.readouterr().err.count("no backend 'abacus'") == 1


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_threads(load, backend):
    ours, orders = load(backend), range(20, 60)

    def solve(n):
        return call(ours, "zhegvd", pencil("z", n)).a.tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, orders)) == list(map(solve, orders))
    assert set(ours.routes()) == {backend}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_uses_neither_its_parent_s_threads_nor_its_gpu(load):
    ours, problems = load(""), [pencil("d", n) for n in [190, 500]]
    expected = [call(ours, "dsygvd", matrices).w for matrices in problems]
    start_the_gpu(ours)
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        found = [call(ours, "dsygvd", matrices).w for matrices in problems]
        os._exit(int(not abs(np.concatenate(found) - np.concatenate(expected)).max() < 1e-12))
    assert os.waitpid(child, 0)[1] == 0
    assert ours.routes() == ["cpu", "cpu"]
