"""The library's cases, which all run in one launch: `cases.py [GROUP...]`.

Each rank writes RANK.json, with each group's faults and what each call returned. A fault does not
end the rank, as the others would then wait for it.
"""

import ctypes as c
import itertools
import json
import os
import sys
from pathlib import Path

import binding as mpi
import numpy as np
from binding import AUTOMATIC, ELPA, GATHERED, RANK, SCALAPACK, SIZE, TYPES, Layout, Team, lib, view
from scipy.linalg import eigh

ENGINES = [ELPA, SCALAPACK] if os.environ["EIGENPORT_HAS_ELPA"] == "true" else [SCALAPACK]
SOLVERS = [(e, t) for e in ENGINES for t in (TYPES[1::2] if e == ELPA else TYPES)]
ALL_SOLVERS = SOLVERS + [(GATHERED, t) for t in TYPES]
# Each count of ranks takes a different sample of the cases.
ONE_IN = int(os.environ.get("EIGENPORT_TEST_ONE_IN", "1"))
IS_LAST = RANK == SIZE - 1
SQUARE = (2, 2) if SIZE == 4 else (1, SIZE)
PLAIN = Layout(SQUARE)
LAYOUTS = [
    PLAIN,
    Layout((SIZE, 1), (9, 9), padding=3),
    Layout(SQUARE, (16, 16), order=b"C"),
    Layout((1, SIZE), (3, 5), source=(0, SIZE - 1), padding=1),
    Layout((max(SIZE - 1, 1), 1)),  # leaves a rank out
    Layout(SQUARE, (1000, 1000)),  # one rank has all
]
random = np.random.default_rng([SIZE, int(os.environ.get("EIGENPORT_TEST_SEED", "0"))])
team = Team()
faults, answers = [], []


def expect(holds, *case):
    if not holds:
        faults.append(" ".join(map(str, case)))


def sample(*choices):
    cases = list(itertools.product(*choices))
    return [cases[i] for i in sorted(random.permutation(len(cases))[::ONE_IN])]


def any_of(choices):
    return choices[random.integers(len(choices))]


def uniform(dtype, *shape):
    m = random.uniform(-1, 1, shape)
    return (m + 1j * random.uniform(-1, 1, shape) if dtype.kind == "c" else m).astype(dtype)


def hermitian(dtype, n):
    m = uniform(dtype, n, n)
    return m + m.conj().T


def definite(dtype, n):
    return (hermitian(dtype, n) / np.sqrt(n + 1) + 4 * np.eye(n)).astype(dtype)


def is_single(dtype):
    return np.finfo(dtype).bits == 32


def solve(a, b, engine, layout=PLAIN, on=team, **options):
    answer = on.eig(layout, a, b, engine, **options)
    fields = [getattr(answer.result, name) for name, _ in mpi.EigResult._fields_]
    values = [answer.engine, answer.w.tobytes().hex()] if answer.status == mpi.OK else []
    answers.append([answer.status, answer.message, fields, values])
    return answer


def measures(a, b, w, x, problem):
    """Residual and orthogonality, as docs/accuracy.md defines them."""
    a, b, x = (m.astype(np.result_type(m, float)) for m in (a, b, x))
    size_a, size_b = np.linalg.norm(a, 2), np.linalg.norm(b, 2)
    if problem == 0:
        error, size = a @ x - b @ x * w, size_a + abs(w) * size_b
    else:
        error, size = (a @ b if problem == 1 else b @ a) @ x - x * w, size_a * size_b + abs(w)
    residual = np.linalg.norm(error, axis=0) / np.maximum(size * np.linalg.norm(x, axis=0), 1e-300)
    gram = x.conj().T @ (np.linalg.solve(b, x) if problem == 2 else b @ x)
    return np.array([residual.max(), abs(gram - np.eye(len(w))).max()])


def with_nan_elsewhere(m, triangle):
    m = m.copy()
    m[(np.tril_indices if triangle else np.triu_indices)(len(m), -1 if triangle else 1)] = np.nan
    if m.dtype.kind == "c":
        np.fill_diagonal(m.imag, np.nan)
    return m


def expect_right(name, a, b, engine, scales=(1, 1), ran=None, **options):
    """The accuracy rule, without its allowance for LAPACK's error. Scales are powers of 4."""
    case = name, a.dtype, len(a), f"engine {engine}", scales, options
    problem, triangle = options.get("problem", 0), options.get("triangle", 0)
    given = [
        None if m is None else with_nan_elsewhere((m * s).astype(a.dtype), triangle)
        for m, s in zip((a, b), scales, strict=True)
    ]
    answer = solve(*given, engine, **options)
    expect(answer.status == mpi.OK, answer.message, *case)
    expect(answer.engine == (ran or engine), "ran on", answer.engine, *case)
    expect(answer.intact or options.get("overwrite") or "spoil" in options, "inputs changed", *case)
    first, count = options.get("first", 0), len(answer.w)
    if answer.status != mpi.OK or len(answers) % SIZE != RANK or count == 0:
        return
    expect((answer.result.first, answer.result.count) == (first, count), "count", *case)
    b = np.eye(len(a)) if b is None else b
    w = answer.w.astype(float) / scales[0] * scales[1] ** (1 if problem == 0 else -1)
    exact = eigh(a.astype(np.result_type(a, float)), b, type=problem + 1, eigvals_only=True)
    errors = [abs(w - exact[first : first + count]).max() / max(abs(exact).max(), 1e-300)]
    if answer.x is not None:
        x = answer.x * scales[1] ** (-0.5 if problem == 2 else 0.5)
        errors += list(measures(a, b, w, x, problem)) if np.isfinite(x).all() else [np.inf]
    bound = 10 * np.sqrt(len(a)) * np.finfo(a.dtype).eps
    expect(all(error <= bound for error in errors), errors, ">", bound, *case)


def expect_failure(status, phrase, a, b, engine, **options):
    answer = solve(a, b, engine, **options)
    case = phrase, a.dtype, f"engine {engine}", "but", answer.status, answer.message
    expect(answer.status == answer.result.status == status and phrase in answer.message, *case)
    expect(answer.intact, "inputs changed", *case)
    return answer


def variations(engine):
    return {
        "layout": any_of(LAYOUTS),
        "triangle": any_of([0, 1]),
        "overwrite": any_of([False, True]),
        "reduction": any_of([0, 2 if engine == ELPA else 1]),
    }


def pencils():
    orders = [0, 1, 2, 7, 33, 63, 64, 65, 73, 97, 131]
    kinds = [0, 1, 2, None]
    for (engine, dtype), n, problem in sample(ALL_SOLVERS, orders, kinds):
        options = {**variations(engine), "others": any_of([None, None, *LAYOUTS[:4]])}
        if n and any_of([False, True]):
            first, last = sorted(random.integers(n, size=2))
            options |= {"first": any_of([0, first]), "last": last}
        b = None if problem is None else definite(dtype, n)
        options |= {"problem": problem or 0, "vectors": any_of([True, True, False])}
        expect_right("random", hermitian(dtype, n), b, engine, ran=engine, **options)

    def x_is_a(given):
        given.x = given.a

    for engine, overwrite in itertools.product([*ENGINES, GATHERED], [False, True]):
        a, b = hermitian(TYPES[1], 71), definite(TYPES[1], 71)
        expect_right("x is a", a, b, engine, spoil=x_is_a, overwrite=overwrite)
    for engine, (n, layout) in itertools.product(
        ENGINES, [(33, PLAIN), (36 * SIZE - 35, LAYOUTS[1])]
    ):
        expect_right("a last band of one row", hermitian(TYPES[3], n), None, engine, layout=layout)
    expect_right("automatic", a, b, AUTOMATIC, ran=ENGINES[0])
    expect_right("one stage", a, b, AUTOMATIC, ran=SCALAPACK, reduction=1)
    expect_right("single", a.astype(np.float32), None, AUTOMATIC, ran=SCALAPACK)
    for engine in ENGINES:
        first, again = (solve(a, b, engine) for _ in range(2))
        expect(first.x.tobytes() == again.x.tobytes(), "bits change", engine)


def hard_matrix(name, dtype, n):
    s, i = hermitian(dtype, n), np.arange(n)
    distance = abs(i[:, None] - i)
    grades = 10 ** np.linspace(0, -18 if is_single(dtype) else -150, n)
    g = uniform(dtype, n, 8) * (i % 3 != 0)[:, None]
    ones = np.ones((n, n))
    ones[0, 0], ones[-1, -1] = 1e-5, 1e5
    wilkinson = np.diag(abs(i % 21 - 10.0)) + (distance == 1)
    links = s * (random.random((n, n)) < 1.5 / n) * random.choice(grades**2, (n, n))
    return {
        "falling": s * np.outer(grades, grades),
        "rising": s * np.outer(grades, grades)[::-1, ::-1],
        "low rank": (g @ g.conj().T + (g @ g.conj().T).conj().T) / 2,
        "ones": np.ones((n, n)),
        "nearly ones": ones,
        "zero": 0 * s,
        "identity": np.eye(n),
        "few nonzeros": s * (distance == 0) * (i % 17 == 5),
        "tridiagonal": s * (distance <= 1),
        "banded": s * (distance <= 3),
        "arrow": s * ((distance == 0) | (np.maximum.outer(i, i) == n - 1)),
        "clusters": wilkinson,
        "noisy clusters": wilkinson + s * (1e-18 if is_single(dtype) else 1e-60),
        "graded band": s * np.outer(grades, grades) * (distance <= 3),
        "weak links": links + links.conj().T + np.diag(i % 3),
    }[name].astype(dtype)


def hard_inputs():
    names = "falling,rising,low rank,ones,nearly ones,zero,identity,few nonzeros,tridiagonal"
    names = [
        *names.split(","),
        "banded",
        "arrow",
        "clusters",
        "noisy clusters",
        "graded band",
        "weak links",
    ]
    n = int(os.environ.get("EIGENPORT_TEST_ORDER", "131"))
    for (engine, dtype), name in sample(SOLVERS, names):
        vectors = any_of([True, True, True, False])
        a = hard_matrix(name, dtype, n)
        expect_right(name, a, None, engine, vectors=vectors, **variations(engine))
    # ELPA by itself fails on these.
    for engine, name in itertools.product(
        ENGINES[:-1], ["falling", "rising", "ones", "graded band"]
    ):
        expect_right(name, hard_matrix(name, any_of(TYPES[1::2]), n), None, engine)
    for engine, dtype in SOLVERS:
        b, g = definite(dtype, 67), uniform(dtype, 67, 4) / 4
        a = b + g @ g.conj().T
        expect_right("cut multiple", (a + a.conj().T) / 2, b, engine, first=20, last=64)


def scales():
    powers = [(1, 0), (-1, 0), (0, 1), (0, -1), (2, 0), (-2, 0), (1, 1), (-1, -1), (1, -1), (-1, 1)]
    for (engine, dtype), (p, q) in sample(SOLVERS, powers):
        base = 4.0 ** (25 if is_single(dtype) else 249)
        a, b = hermitian(dtype, 67), definite(dtype, 67)
        expect_right("scaled", a, b, engine, (base**p, base**q), problem=any_of([0, 1, 2]))
    for engine, dtype in SOLVERS:
        a, b = hermitian(dtype, 67), definite(dtype, 67)
        huge = np.finfo(dtype).max / 16
        expect_failure(mpi.OVERFLOW, "beyond", a * huge, b / dtype.type(1e4), engine)
        # Bad scaling alone is no fault, but a tiny mass on a stiff spring is.
        d = 2.0 ** -(np.arange(67) // 2)
        graded = [(m * np.outer(d, d)).astype(dtype) for m in (a, b)]
        answer, plain = solve(*graded, engine), solve(a, b, engine)
        close = np.allclose(answer.w, plain.w, rtol=0, atol=80 * np.finfo(dtype).eps * plain.w[-1])
        expect(close, "graded", answer.message)
        expect_failure(mpi.NOT_DEFINITE, "singular to working", a, graded[1], engine)


def bad_entries():
    for (engine, dtype), layout in sample(ALL_SOLVERS, LAYOUTS):
        options = {"layout": layout, "overwrite": True}
        a, b = hermitian(dtype, 70), definite(dtype, 70)
        bad = b.copy()
        bad[69, 60] = bad[60, 69] = np.inf
        expect_failure(mpi.NOT_FINITE, "A has Inf in row 69, column 60", bad, b, engine, **options)
        bad[41, 66] = np.nan
        phrase = "B has NaN in row 41, column 66"
        expect_failure(mpi.NOT_FINITE, phrase, a, bad, engine, triangle=1, **options)
        bad = b.copy()
        bad[57, 57] = -1
        answer = expect_failure(mpi.NOT_DEFINITE, "minor of order 58", a, bad, engine, **options)
        expect(answer.result.failed_order == 58, "failed_order")
        # Cholesky is exact, and its last pivot is 2 ε.
        bad = np.eye(70, dtype=dtype)
        bad[-2:, -2:] = [[1, 1], [1, 1 + 2 * np.finfo(dtype).eps]]
        answer = expect_failure(mpi.NOT_DEFINITE, "singular to working", a, bad, engine, **options)
        local = solve(a, bad, GATHERED).result.condition
        expect(0.9 < answer.result.condition / local < 1.1, "condition", local)
        expect(solve(a, bad, engine, accept_singular=True).status == mpi.OK, "accept_singular")


def bad_arguments():
    a, b = hermitian(TYPES[1], 40), definite(TYPES[1], 40)

    def refused(phrase, a=a, b=b, engine=AUTOMATIC, **options):
        expect_failure(mpi.INVALID, phrase, a, b, engine, **options)

    def on_last(change):
        return change if IS_LAST else None

    refused("an interval", range=2, high=1)
    refused("options.drop_tolerance", drop_tolerance=1e-8)
    refused("options.condense", condense=True)
    refused("two-stage", engine=SCALAPACK, reduction=2)
    refused("unknown", problem=3)
    refused("unknown", engine=4)
    refused("index range 3:40", first=3, last=40)
    refused("square", a=a[:, :39])
    refused("B is 39 x 39", b=b[1:, 1:])
    refused("A's type", b=b.astype(np.float32))
    refused(f"rank {SIZE - 1}: w must", spoil=on_last(lambda g: setattr(g.w, "rows", 39)))
    refused("has no data", spoil=on_last(lambda g: setattr(g.b.local, "data", None)))
    refused("leading dimension", spoil=on_last(lambda g: g.a.descriptor.__setitem__(8, 2)))

    def rewrap(entry, value):
        def change(given):
            given.a.descriptor[entry] = value
            given.a = lib.egp_mpi_wrap(1, c.c_void_p(given.a.local.data), given.a.descriptor)

        return change

    refused("blocks from 1", spoil=rewrap(4, 0))
    refused("outside its", spoil=rewrap(6, 5))
    refused("BLACS grid", spoil=on_last(rewrap(1, 999)))
    if ELPA in ENGINES:
        refused("only in double", a.astype(np.float32), None, ELPA)
    else:
        expect_failure(mpi.NO_BACKEND, "ELPA is not in this build", a, b, ELPA)
    if SIZE > 1:
        refused("differ in options.problem", problem=int(IS_LAST))
        refused("differ in the engine", engine=SCALAPACK if IS_LAST else GATHERED)
        refused("differ in the presence of B", b=None if IS_LAST else b)
        refused("differ in the row block of A", spoil=on_last(rewrap(4, 9)))
    with Team("none" if IS_LAST else "cpu") as broken:
        expect(broken.status == mpi.NO_BACKEND and "'none'" in broken.message, broken.message)
        expect_failure(mpi.NO_BACKEND, "'none'", a, b, AUTOMATIC, on=broken)
    expect_right("afterwards", a, b, ENGINES[0])


def no_memory():
    a, b = hermitian(TYPES[1], 70), definite(TYPES[1], 70)
    with Team(limit=1000 if IS_LAST else 0) as poor:
        for engine in ENGINES:
            phrase = f"rank {SIZE - 1} needs"
            expect_failure(mpi.NO_MEMORY, phrase, a, b, engine, on=poor, overwrite=True)
        # This outranks rank 0's bad pencil.
        answer = poor.batch(a[None], (-b if RANK == 0 else b)[None])
        answers.append([answer.status, answer.message])
        expect(answer.status == mpi.NO_MEMORY, answer.message)
    vast = c.c_int64(10**8)
    status = lib.egp_mpi_allocate(team.team, 1, vast, vast, c.byref(mpi.Matrix()))
    expect(status == mpi.NO_MEMORY, team.message)


def allocations():
    """Each fails in turn on one rank, from the making of the team on."""
    a, b = hermitian(TYPES[1], 70), definite(TYPES[1], 70)
    countdown = c.c_int.in_dll(c.CDLL(None), "shortage_in")
    for engine, victim in (ENGINES[0], SIZE - 1), (GATHERED, 0):
        for step in itertools.count(1):
            countdown.value = step * (victim == RANK)
            with Team() as poor:
                status = poor.status or solve(a, b, engine, on=poor, layout=LAYOUTS[3]).status
                is_past, countdown.value = mpi.united(np.array([countdown.value]))[0], 0
                expect(status == (mpi.OK if is_past else mpi.NO_MEMORY), engine, step, poor.message)
                if not poor.status:
                    expect_right("afterwards", a, b, engine, on=poor)
            if is_past:
                break
        expect(step > 5, "no allocation was seen")


def gathered_on_gpu():
    a, b = hermitian(TYPES[3], 33), definite(TYPES[3], 33)
    with Team(os.environ["EIGENPORT_EMULATED"]) as gpu:
        expect_right("fits", a, b, AUTOMATIC, ran=GATHERED, on=gpu, first=2, last=9)
        expect_failure(mpi.NOT_DEFINITE, "order 1", a, -b, AUTOMATIC, on=gpu)
        expect_right("forced", a, b, SCALAPACK, on=gpu)
        expect_same_bits(gpu, TYPES[1], 5, 5, shared=False)
    with Team(os.environ["EIGENPORT_EMULATED"], limit=1000) as small:
        expect_right("too large", a, b, AUTOMATIC, ran=ENGINES[0], on=small)
        expect_failure(mpi.NO_MEMORY, "memory", a, b, GATHERED, on=small)


def expect_same_bits(on, dtype, n, count, shared):
    a = np.array([hermitian(dtype, n) for _ in range(count)])
    b = np.array([definite(dtype, n) for _ in range(1 if shared else count)])
    if count > 2 and not shared:
        b[-1] *= -1
        a[-2, 0, 0] = np.nan
    alone = on.batch(a, b, alone=True)
    share = lib.egp_mpi_share_of(on.team, c.c_int64(count))
    part = slice(share.first, share.first + share.count)
    mine = on.batch(a[part], b if shared else b[part])
    answers.append([mine.status, mine.message])
    case = dtype, n, count, shared
    expect((mine.status, mine.message) == (alone.status, alone.message), mine.message, *case)
    w, results = np.zeros_like(alone.w), (mpi.EigResult * count)()
    x = np.zeros((count, n + 1, n + 2), dtype)[:, :n, :n]
    statuses = [
        lib.egp_mpi_gather(on.team, SIZE - 1, view(mine.w), view(w)),
        lib.egp_mpi_gather(on.team, SIZE - 1, view(mine.x), view(x if IS_LAST else None)),
        lib.egp_mpi_gather_results(
            on.team, SIZE - 1, mine.results, c.c_int64(share.count), results, c.c_int64(count)
        ),
    ]
    expect(statuses == [mpi.OK] * 3, on.message, *case)
    if IS_LAST:
        expect([r.status for r in results] == [r.status for r in alone.results], "statuses", *case)
        good = [r.status == mpi.OK for r in results]
        expect(w[good].tobytes() == alone.w[good].tobytes(), "values", *case)
        expect(x[good].tobytes() == alone.x[good].tobytes(), "vectors", *case)


def batches():
    for dtype, n, count, shared in sample(TYPES, [1, 6, 45], [1, 2, 7], [False, True]):
        expect_same_bits(team, dtype, n, count, shared)
    a = hermitian(TYPES[1], 4 + IS_LAST)[None]
    answer = team.batch(a, None)
    expect(SIZE == 1 or "differ in the order of A" in answer.message, answer.message)
    expect(answer.results[0].status == answer.status, "the result of a refused batch")
    mine = view(np.zeros((2, 3, 3)))
    for root, shape in (0, (2 * SIZE + 1, 3, 3)), (0, (2 * SIZE, 3, 2)), (SIZE, (2 * SIZE, 3, 3)):
        expect(
            lib.egp_mpi_gather(team.team, root, mine, view(np.zeros(shape))) == mpi.INVALID, shape
        )
        answers.append(team.message)


def cores():
    expect(lib.egp_mpi_threads(team.team) == 1, "OMP_NUM_THREADS is passed over")
    del os.environ["OMP_NUM_THREADS"]
    with Team() as free:
        share = max(len(os.sched_getaffinity(0)) // SIZE, 1)
        expect(lib.egp_mpi_threads(free.team) == share, "the share of cores")


report = {}
for group in sys.argv[1:]:
    faults, answers = [], []
    globals()[group]()
    report[group] = {"faults": faults, "answers": answers}
Path(f"{RANK}.json").write_text(json.dumps(report))
lib.egp_mpi_destroy(team.team)
lib.MPI_Finalize()
