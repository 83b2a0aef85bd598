"""Calls any of the drivers in any library, and judges what comes back."""

import ctypes
from functools import partial
from types import SimpleNamespace

import numpy as np

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
SUBSET = "vl vu il iu abstol m w z ldz"
# A star marks what only the complex types take.
ARGUMENTS = {
    "ev": "jobz uplo n a lda w work lwork *rwork",
    "evd": "jobz uplo n a lda w work lwork *rwork *lrwork iwork liwork",
    "evx": f"jobz range uplo n a lda {SUBSET} work lwork *rwork iwork ifail",
    "evr": f"jobz range uplo n a lda {SUBSET} isuppz work lwork *rwork *lrwork iwork liwork",
    "gv": "itype jobz uplo n a lda b ldb w work lwork *rwork",
    "gvd": "itype jobz uplo n a lda b ldb w work lwork *rwork *lrwork iwork liwork",
    "gvx": f"itype jobz range uplo n a lda b ldb {SUBSET} work lwork *rwork iwork ifail",
}
ROUTINES = [start + end for start in ["ssy", "dsy", "che", "zhe"] for end in ARGUMENTS]
UNTOUCHED = -77


def arguments_of(routine):
    words = ARGUMENTS[routine[3:]].split()
    return [word.lstrip("*") for word in words if word[0] != "*" or routine[0] in "cz"]


def pencil(routine, n):
    random = np.random.default_rng(n)
    g = random.uniform(-1, 1, (2, n, n))
    if routine[0] in "cz":
        g = g + 1j * random.uniform(-1, 1, g.shape)
    a, b = (g + g.conj().transpose(0, 2, 1)).astype(TYPES[routine[0]])
    return a, b / max(n, 1) / 4 + np.eye(n, dtype=b.dtype)


def triangle(uplo, n):
    """The elements that are read, in an array with two rows of padding."""
    mask = np.zeros((n + 2, n), bool)
    mask[:n] = np.tri(n, dtype=bool) if uplo in "Ll" else np.tri(n, dtype=bool).T
    return mask


def prepare(routine, matrices, **changes):
    """Good arguments but for the changes, with a marker in all that is not input."""
    dtype, n = matrices[0].dtype, len(matrices[0])
    real, room = np.finfo(dtype).dtype, 2 * n * n + 40 * n + 1
    given = {"itype": 1, "jobz": "V", "range": "A", "uplo": "L", "n": n, "il": 1, "iu": n}
    given |= {"vl": -1.0, "vu": 1.0, "abstol": 0.0, "lda": n + 2, "ldb": n + 2, "ldz": n + 2}
    given |= {"lwork": room, "lrwork": room, "liwork": room, **changes}
    shapes = dict.fromkeys("abz", ((n + 2, n), dtype)) | {"w": (n, real), "work": (room, dtype)}
    shapes |= {"rwork": (room, real), "iwork": (room, "i"), "ifail": (n, "i")}
    shapes |= {"isuppz": (2 * n, "i"), "m": ((), "i"), "info": ((), "i")}
    c = SimpleNamespace(routine=routine, matrices=matrices, **given)
    for name, (shape, kind) in shapes.items():
        setattr(c, name, np.full(shape, UNTOUCHED, kind, order="F"))
    mask = triangle(c.uplo, n)
    c.a[mask], c.b[mask] = (matrix[mask[:n]] for matrix in matrices)
    return c


def bind(library, c):
    """The call, ready to be made."""

    def stored(value):
        kinds = {str: "S1", int: "i", float: c.w.dtype}
        return np.array(value, kinds[type(value)]) if type(value) in kinds else value

    arrays = [stored(getattr(c, name)) for name in [*arguments_of(c.routine), "info"]]
    pointers = [x.ctypes.data_as(ctypes.c_void_p) for x in arrays]
    return partial(library[c.routine + "_"], *pointers, *[ctypes.c_size_t(1)] * 3)


def invoke(library, c):
    bind(library, c)()
    return c


def call(library, routine, matrices, **changes):
    return invoke(library, prepare(routine, matrices, **changes))


def vectors(c):
    return c.z[: c.n, : c.m] if "z" in arguments_of(c.routine) else c.a[: c.n]


def assert_solved(c, expected):
    """`expected` is the same call, made to another LAPACK."""
    n, takes = c.n, arguments_of(c.routine)
    assert (c.info, c.m) == (0, expected.m)
    m = int(c.m) if "m" in takes else n
    tolerance = 10 * np.sqrt(n) * np.finfo(c.w.dtype).eps
    a, b = (matrix.astype(complex) for matrix in c.matrices)
    size = np.linalg.norm(a, 2)
    assert abs(c.w[:m] - expected.w[:m]).max(initial=0) <= tolerance * size
    assert abs(c.b - expected.b).max() <= tolerance
    outside = ~triangle(c.uplo, n)
    assert (c.b[outside] == UNTOUCHED).all()
    assert (c.a[n:] == UNTOUCHED).all() and (c.z[n:] == UNTOUCHED).all()
    if c.jobz in "Nn" or "z" in takes:
        assert (c.a[outside] == UNTOUCHED).all()
        assert (c.z[:, m if c.jobz in "Vv" else 0 :] == UNTOUCHED).all()
    if c.jobz in "Vv":
        x, b = vectors(c), b if "b" in takes else np.eye(n)
        left = a @ x if c.itype == 1 else (a @ b if c.itype == 2 else b @ a) @ x
        right = (b @ x if c.itype == 1 else x) * c.w[:m]
        gram = x.conj().T @ (np.linalg.solve(b, x) if c.itype == 3 else b @ x)
        assert abs(left - right).max(initial=0) <= tolerance * size
        assert abs(gram - np.eye(m)).max(initial=0) <= tolerance
