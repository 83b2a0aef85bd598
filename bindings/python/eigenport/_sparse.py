"""Linear systems and lowest modes, for SciPy's and CuPy's sparse matrices."""

from collections.abc import Sequence
from ctypes import c_void_p
from typing import Any, Protocol

from ._arrays import NUMPY, Array, Arrays, arrays_of, transpose, working_type
from ._contexts import Place, borrow, choose
from ._errors import NoConvergenceError
from ._library import (
    C32,
    I32,
    NONE,
    Csr,
    ModesOptions,
    ModesResult,
    PlanOptions,
    SolveOptions,
    library,
)

# In the order of egp_method and of egp_preconditioner.
METHODS = ("auto", "cg", "gmres", "bicgstab", "jacobi")
PRECONDITIONERS = ("auto", "none", "jacobi", "ic", "ilu", "ilut", "block-jacobi", "ras", "cholesky")


class Sparse(Protocol):
    def tocsr(self) -> Any: ...  # noqa: ANN401


class Matrix:
    """CSR arrays, which stay in the memory where they are."""

    def __init__(self, name: str, a: Sparse) -> None:
        if not hasattr(a, "tocsr") or len(getattr(a, "shape", ())) != 2:
            raise TypeError(f"{name} must be a sparse matrix of SciPy or CuPy")
        csr = a.tocsr()
        self.rows, self.cols = csr.shape
        self.starts, self.columns, self.values = csr.indptr, csr.indices, csr.data
        self.entries = int(csr.nnz)
        if max(self.rows, self.cols, self.entries) >= 2**31:
            raise ValueError(f"{name} is too large for 32-bit indices")
        held = min(len(self.columns), len(self.values))
        if len(self.starts) != self.rows + 1 or held < self.entries:
            raise ValueError(f"the lengths of {name}'s indptr, indices and data do not agree")

    def csr(self, arrays: Arrays, type: int) -> Csr:
        """Valid while this object lives."""
        own = NUMPY if arrays_of(self.values) is NUMPY else arrays
        parts = (self.starts, I32), (self.columns, I32), (self.values, type)
        self.kept = [own.packed(own.cast(own.adopt(part), to)) for part, to in parts]
        addresses = map(own.address, self.kept)
        return Csr(self.rows, self.cols, self.entries, *addresses, type, own.memory)

    def place(self, arrays: Arrays, backend: str | None, device: int | None, vectors: int) -> Place:
        gain = library.egp_sparse_gpu_gain(self.rows, self.entries, vectors)
        return choose(arrays, backend, device, gain)


def real_type(first: Array, second: Array) -> int:
    type = working_type(first.dtype) | working_type(second.dtype)
    if type & C32:
        raise TypeError("sparse problems must be real")
    return type


def choice(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def positive(name: str, value: float | None) -> float:
    """Zero is the library's word for the default."""
    if value is not None and not 0 < value < 2**31:
        raise ValueError(f"{name} must be above 0 and below 2³¹, not {value}")
    return value or 0


def solve(
    a: Sparse,
    b: Array,
    x0: Array = None,
    *,
    rtol: float | None = None,
    maxiter: int | None = None,
    method: str = "auto",
    precond: str = "auto",
    restart: int | None = None,
    fill_level: int | None = None,
    drop_tol: float | None = None,
    backend: str | None = None,
    device: int | None = None,
) -> Array:
    """Returns x with ‖b - A x‖ <= rtol ‖b‖, for a vector b or for each of its columns.

    x0: Where to start, of b's shape.
    rtol: By default 1e-8, or 1e-4 in single precision.
    method: "auto", "cg", "gmres", "bicgstab" or "jacobi".
    precond: "auto", "none", "jacobi", "ic", "ilu", "ilut", "block-jacobi" or "ras".
    restart, fill_level, drop_tol: Of GMRES, ILU(k) and ILUT.
    backend, device: As for `eigh`.
    """
    matrix = Matrix("a", a)
    plan_options = PlanOptions(
        choice("method", method, METHODS),
        choice("precond", precond, PRECONDITIONERS),
        positive("restart", restart),
        fill_level=positive("fill_level", fill_level or None),
        drop_tolerance=positive("drop_tol", drop_tol),
    )
    options = SolveOptions(positive("rtol", rtol), positive("maxiter", maxiter), x0 is not None)
    arrays = arrays_of(b, matrix.values)
    with arrays.current():
        b = arrays.adopt(b)
        if b.ndim not in (1, 2) or len(b) != matrix.rows:
            raise ValueError(f"a has {matrix.rows} rows, but b is of shape {tuple(b.shape)}")
        type = real_type(matrix.values, b)
        columns = arrays.readable(b[:, None] if b.ndim == 1 else b, type)
        solutions = transpose(arrays.empty(columns.shape[::-1], type))
        x = solutions[:, 0] if b.ndim == 1 else solutions
        if x0 is not None:
            x0 = arrays.adopt(x0)
            if x0.shape != b.shape:
                raise ValueError(f"x0 is of shape {tuple(x0.shape)}, but b of {tuple(b.shape)}")
            real_type(x0, b)
            x[...] = x0
        csr, plan = matrix.csr(arrays, type), c_void_p()
        views = arrays.view(columns, type), arrays.view(solutions, type)
        with borrow(matrix.place(arrays, backend, device, columns.shape[1])) as context:
            arrays.hand_over(solutions, context.stream)
            try:
                context.check(library.egp_plan_solve(context.handle, csr, plan_options, plan))
                context.check(library.egp_solve(plan, *views, options, None))
                context.check(library.egp_synchronize(context.handle))
            except NoConvergenceError as error:
                error.partial = x
                raise
            finally:
                library.egp_destroy_plan(plan)
        return x


def modes(
    k: Sparse,
    m: Sparse | None = None,
    *,
    lowest: int,
    eigvals_only: bool = False,
    tol: float | None = None,
    maxiter: int | None = None,
    precond: str = "auto",
    backend: str | None = None,
    device: int | None = None,
) -> Array:
    """Returns the lowest eigenvalues w of K x = λ M x, ascending, and vectors x with xᵀ M x = I.

    k, m: Symmetric, with both triangles stored. M is positive semidefinite, or the identity.
    eigvals_only: Return w alone.
    tol: By default 1e-8, or 1e-5 in single precision.
    precond: "auto", "jacobi", "ic" or "cholesky".
    backend, device: As for `eigh`.
    """
    stiffness = Matrix("k", k)
    mass = stiffness if m is None else Matrix("m", m)
    if not 0 < lowest <= stiffness.rows:
        raise ValueError(f"lowest must be from 1 to {stiffness.rows}, not {lowest}")
    options = ModesOptions(
        positive("tol", tol),
        positive("maxiter", maxiter),
        choice("precond", precond, PRECONDITIONERS),
    )
    type = real_type(stiffness.values, mass.values)
    arrays = arrays_of(stiffness.values, mass.values)
    with arrays.current():
        w = arrays.empty((lowest,), type)
        x = None if eigvals_only else transpose(arrays.empty((lowest, stiffness.rows), type))
        pencil = stiffness.csr(arrays, type), None if m is None else mass.csr(arrays, type)
        views = arrays.view(w[:, None], type), NONE if x is None else arrays.view(x, type)
        result = ModesResult()
        with borrow(stiffness.place(arrays, backend, device, lowest)) as context:
            arrays.hand_over(w, context.stream)
            try:
                context.check(library.egp_modes(context.handle, *pencil, *views, options, result))
                context.check(library.egp_synchronize(context.handle))
            except NoConvergenceError as error:
                good = result.converged
                error.partial = w[:good] if x is None else (w[:good], x[:, :good])
                raise
        return w if x is None else (w, x)
