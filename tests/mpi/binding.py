"""eigenport/mpi.h through ctypes, for a program that runs on Open MPI's ranks."""

import ctypes as c
from types import SimpleNamespace

import numpy as np
from _library import ContextOptions, EigOptions, EigResult, View

lib = c.CDLL("libeigenport_mpi.so", c.RTLD_GLOBAL)
TYPES = [np.dtype(letter) for letter in "fdFD"]
AUTOMATIC, ELPA, SCALAPACK, GATHERED = range(4)
OK, INVALID, NOT_FINITE, NOT_DEFINITE, _, OVERFLOW, NO_MEMORY, NO_BACKEND = range(8)


def structure(*groups):
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (c.Structure,), {"_fields_": fields})


Axis = structure((c.c_int, "size block processes place"))
Matrix = structure((View, "local"), (Axis, "rows cols"), (c.c_int * 9, "descriptor"))
Share = structure((c.c_int64, "first count"))
lib.egp_mpi_wrap.restype = Matrix
lib.egp_mpi_share_of.restype = Share
lib.egp_mpi_context.restype = c.c_void_p
lib.egp_mpi_message.restype = lib.egp_message.restype = c.c_char_p


def handle(name):
    return c.byref(c.c_char.in_dll(lib, f"ompi_mpi_{name}"))


def of_world(question):
    answer = c.c_int()
    question(WORLD, c.byref(answer))
    return answer.value


lib.MPI_Init(None, None)
WORLD = handle("comm_world")
RANK, SIZE = of_world(lib.MPI_Comm_rank), of_world(lib.MPI_Comm_size)


def united(a):
    """Every rank gets the union of the ranks' bits."""
    total = np.empty_like(a)
    ends = c.c_void_p(a.ctypes.data), c.c_void_p(total.ctypes.data)
    lib.MPI_Allreduce(*ends, a.nbytes, handle("byte"), handle("op_bor"), WORLD)
    return total


def view(a):
    """Of a stack in C order, whose last axis is the rows."""
    if a is None:
        return View()
    count, cols, rows = a.shape
    ld, stride = (step // a.itemsize for step in a.strides[1::-1])
    return View(a.ctypes.data, rows, cols, max(ld, rows, 1), count, stride, TYPES.index(a.dtype))


class Layout:
    def __init__(self, shape, blocks=(8, 8), source=(0, 0), padding=0, order=b"R"):
        self.shape, self.blocks, self.source, self.padding = shape, blocks, source, padding
        self.context = c.c_int(lib.Csys2blacs_handle(WORLD))
        lib.Cblacs_gridinit(c.byref(self.context), order, *shape)
        self.place = divmod(RANK, shape[1]) if order == b"R" else divmod(RANK, shape[0])[::-1]

    def held(self, shape):
        axes = zip(shape, self.blocks, self.source, self.shape, self.place, strict=True)
        return np.ix_(
            *(
                np.flatnonzero(((np.arange(n) // block + source) % count == place) & (self.on_grid))
                for n, block, source, count, place in axes
            )
        )

    @property
    def on_grid(self):
        return self.context.value >= 0

    def deal(self, whole):
        """This rank's array, with NaN in its padding, and the matrix that wraps it."""
        if whole is None:
            return np.empty(0), Matrix()
        mine = whole[self.held(whole.shape)]
        ld = max(len(mine), 1) + self.padding
        local = np.full((ld, mine.shape[1]), np.nan, whole.dtype, order="F")
        local[: len(mine)] = mine
        descriptor = (c.c_int * 9)(1, self.context, *whole.shape, *self.blocks, *self.source, ld)
        data = c.c_void_p(local.ctypes.data)
        return local, lib.egp_mpi_wrap(TYPES.index(whole.dtype), data, descriptor)

    def join(self, local, shape):
        whole = np.zeros(shape, local.dtype)
        rows, cols = self.held(shape)
        whole[rows, cols] = local[: rows.size]
        return united(whole)


class Team:
    def __init__(self, backend="cpu", limit=0):
        self.team = c.c_void_p()
        options = ContextOptions(backend.encode(), memory_limit=limit)
        self.status = lib.egp_mpi_create(c.byref(self.team), WORLD, c.byref(options))
        self.context = c.c_void_p(lib.egp_mpi_context(self.team))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        lib.egp_mpi_destroy(self.team)

    @property
    def message(self):
        return lib.egp_mpi_message(self.team).decode()

    def eig(self, layout, a, b, engine, vectors=True, spoil=None, others=None, **options):
        """Solves whole matrices in that layout; B and x may have `others`. `spoil` may change the
        arguments."""
        n, others = len(a), others or layout
        count = max(options["last"] - options["first"] + 1, 0) if "first" in options else n
        options = EigOptions(**{"range": "first" in options, **options})
        x = np.full((n, count), np.nan, a.dtype) if vectors else None
        arrays, matrices = zip(layout.deal(a), others.deal(b), others.deal(x), strict=True)
        before = [array.tobytes() for array in arrays[:2]]
        w = np.full(count, np.nan, a.real.dtype)
        given = SimpleNamespace(**dict(zip("abx", matrices, strict=True)), w=view(w[None, None]))
        if spoil:
            spoil(given)
        engine, result = c.c_int(engine), EigResult()
        rest = map(c.byref, (options, engine, result))
        status = lib.egp_mpi_eig(self.team, given.a, given.b, given.w, given.x, *rest)
        return SimpleNamespace(
            status=status,
            message=self.message,
            result=result,
            engine=engine.value,
            w=w,
            x=others.join(arrays[0 if given.x is given.a else 2], x.shape) if vectors else None,
            intact=before == [array.tobytes() for array in arrays[:2]],
        )

    def batch(self, a, b, alone=False, **options):
        w, x = np.zeros((len(a), 1, a.shape[1]), a.real.dtype), np.zeros_like(a)
        results = (EigResult * len(a))()
        arguments = *map(view, (a, b, w, x)), c.byref(EigOptions(**options)), results
        if alone:
            status = lib.egp_eig_batch(self.context, *arguments)
        else:
            status = lib.egp_mpi_eig_batch(self.team, *arguments)
        message = lib.egp_message(self.context).decode() if alone else self.message
        return SimpleNamespace(status=status, message=message, w=w, x=x, results=results)
