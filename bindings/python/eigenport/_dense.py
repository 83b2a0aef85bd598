"""Dense pencils and stacks of them.

Read by columns, a Hermitian matrix in C order is its own conjugate, held in the other triangle.
That pencil has the same eigenvalues and the conjugate vectors, so C order needs no copy.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from ctypes import Array as CArray
from ctypes import byref, c_void_p
from functools import lru_cache
from math import nan, prod
from operator import index
from typing import TYPE_CHECKING, Literal, NoReturn, TypedDict, overload

import numpy as np

from ._arrays import (
    DTYPES,
    Array,
    Arrays,
    Form,
    arrays_of,
    layout_of,
    transpose,
    working_type,
)
from ._contexts import Context, borrow, choose, destroy_with
from ._errors import exception
from ._library import (
    C32,
    F64,
    INDEX,
    INTERVAL,
    LOWER,
    NONE,
    UPPER,
    EigOptions,
    EigResult,
    Status,
    View,
    library,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

RESULT = np.dtype(EigResult)


def order_of(name: str, shape: Sequence[int]) -> int:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(f"{name} must be a square matrix, not of shape {tuple(shape)}")
    return shape[-1]


def is_by_rows(form: Form) -> bool:
    *_, down, across = form[2]
    return abs(across) < abs(down)


def triangle(lower: bool, transposed: bool) -> int:
    return LOWER if bool(lower) != transposed else UPPER


def check(context: Context, status: int, transposed: bool) -> None:
    if status == Status.NOT_FINITE and transposed:
        message = re.sub(r"row (\d+), column (\d+)", r"row \2, column \1", context.message())
        raise exception(status, message)
    context.check(status)


class Factor:
    """What `factor` derives from B. It takes the place of `b` in `eigh`, from any thread."""

    rank: int
    """The number of eigenvalues: the order of B, unless it was dropped or condensed."""
    condition: float
    """An estimate of B's condition number, from below."""

    def __init__(
        self, context: Context, handle: c_void_p, result: EigResult, type: int, transposed: bool
    ) -> None:
        self.rank, self.condition = result.rank, result.condition
        self._place, self._handle = context.place, handle
        self._reading = type, transposed
        # Its context has to outlive it.
        destroy_with(self, lambda: (library.egp_destroy_factor(handle), context))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Factor cannot be copied or pickled")


def factor(
    b: Array,
    *,
    lower: bool = True,
    drop_tol: float = 0,
    condense: bool = False,
    backend: str | None = None,
    device: int | None = None,
) -> Factor:
    """Does the work on B once, for many calls of `eigh`, whose arguments these are."""
    arrays = arrays_of(b)
    with arrays.current():
        b = arrays.adopt(b)
        n = order_of("b", b.shape)
        if b.ndim > 2:
            raise ValueError("b must be one matrix, not a stack")
        working, transposed = working_type(b.dtype), is_by_rows(arrays.form(b))
        b = arrays.readable(b, working, transposed)
        options = EigOptions(
            triangle=triangle(lower, transposed), drop_tolerance=drop_tol, condense=condense
        )
        handle, result = c_void_p(), EigResult()
        gain = library.egp_eig_gpu_gain(working, n, 1, True, True)
        with borrow(choose(arrays, backend, device, gain)) as context:
            view = arrays.view(b, working, transposed)
            arrays.hand_over(b, context.stream)
            status = library.egp_factor_b(context.handle, view, options, handle, result)
            check(context, status, transposed)
            return Factor(context, handle, result, working, transposed)


def set_range(
    options: EigOptions, n: int, by_index: Sequence[int] | None, by_value: Sequence[float] | None
) -> int:
    """Returns the most eigenvalues that the range can hold."""
    if by_index is not None and by_value is not None:
        raise ValueError("give only one of subset_by_index and subset_by_value")
    if by_value is not None:
        options.range = INTERVAL
        options.low, options.high = by_value
    if by_index is None:
        return n
    first, last = by_index
    if not 0 <= first <= last < n:
        raise ValueError(
            f"subset_by_index is [{first}, {last}], but needs 0 <= first <= last < {n}"
        )
    options.range, options.first, options.last = INDEX, first, last
    return int(last - first + 1)


def placed(view: View, address: int) -> View:
    view = View.from_buffer_copy(view)
    view.data = address
    return view


class Call:
    """All that follows from the arguments but the addresses, so that a loop works it out once."""

    def __init__(
        self,
        arrays: Arrays,
        a: Form,
        b: Form | None,
        given: tuple[int, bool] | None,  # a Factor's type, and whether it read the transpose
        lower: bool,
        eigvals_only: bool,
        type: int,
        by_index: Sequence[int] | None,
        by_value: Sequence[float] | None,
        overwrite: bool,
        drop_tol: float,
        condense: bool,
        backend: str | None,
        device: int | None,
    ) -> None:
        if type not in (1, 2, 3):
            raise ValueError(f"type must be 1, 2 or 3, not {type!r}")
        n, self.stack, self.type = order_of("a", a[1]), tuple(a[1][:-2]), working_type(a[0])
        self.arrays, self.transposed = arrays, is_by_rows(a)
        if b:
            if order_of("b", b[1]) != n:
                raise ValueError(f"a is of order {n}, but b is of order {b[1][-1]}")
            self.stack = np.broadcast_shapes(self.stack, tuple(b[1][:-2]))
            self.type |= working_type(b[0])
        self.solver = library.egp_eig_batch if self.stack else library.egp_eig
        if given:
            if self.stack or drop_tol or condense:
                raise ValueError("a Factor takes one a, and has its own drop_tol and condense")
            if self.type & ~given[0]:
                raise TypeError(f"a needs {DTYPES[self.type]}, but b was {DTYPES[given[0]]}")
            self.solver, self.type = library.egp_eig_factored, given[0]
            if self.type & C32:
                self.transposed = given[1]

        options = EigOptions(type - 1, triangle(lower, self.transposed), overwrite=overwrite)
        options.drop_tolerance, options.condense = drop_tol, condense
        room, count = set_range(options, n, by_index, by_value), prod(self.stack)
        self.options, self.results = byref(options), EigResult * count
        self.may_find_fewer = bool(by_value or drop_tol or condense or given)
        all_vectors = not (eigvals_only or by_index or by_value)
        gain = library.egp_eig_gpu_gain(self.type, n, count, bool(b), all_vectors)
        self.place = choose(arrays, backend, device, gain)
        self.w_shape, self.x_shape = (*self.stack, room), (*self.stack, room, n)
        self.w = View(None, room, 1, max(room, 1), count, room, self.type & F64, arrays.memory)
        self.x = View(None, n, room, max(n, 1), count, n * room, self.type, arrays.memory)
        self.a, self.b = self.view(a), self.view(b) if b else None

    def view(self, form: Form) -> View | None:
        """None if the array must be converted."""
        in_step = len(form[1]) == 2 or form[1][:-2] == self.stack
        layout = layout_of(form, self.type, self.transposed) if in_step else None
        if layout and len(form[1]) == 2:
            layout = (*layout[:3], prod(self.stack), 0)
        return layout and View(None, *layout, self.type, self.arrays.memory)

    def convert(self, a: Array) -> tuple[Array, View]:
        arrays, count = self.arrays, prod(self.stack)
        a = arrays.cast(a, self.type)
        if a.ndim > 2:
            matrix = tuple(a.shape[-2:])
            a = arrays.module.broadcast_to(a, self.stack + matrix).reshape((count, *matrix))
        a = arrays.readable(a, self.type, self.transposed)
        view = arrays.view(a, self.type, self.transposed)
        view.batch = count
        return a, view

    def trim(self, results: CArray[EigResult], w: Array, x: Array) -> tuple[Array, Array]:
        """To the most eigenvalues that a pencil has. One with fewer is padded with NaN."""
        most = results[0].count if len(results) else w.shape[-1]
        if self.stack and len(results):
            counts = np.frombuffer(memoryview(results), RESULT)["count"].reshape(self.stack)
            most = int(counts.max())
            for k in np.argwhere(counts < most).tolist():
                for output in (w,) if x is None else (w, x):
                    output[(*k, slice(int(counts[tuple(k)]), most))] = nan
        if most == w.shape[-1]:
            return w, x
        return w[..., :most], None if x is None else x[..., :most, :]


prepare = lru_cache(maxsize=64)(Call)


class EighOptions(TypedDict, total=False):
    lower: bool
    overwrite_a: bool
    overwrite_b: bool
    type: int
    check_finite: bool
    subset_by_index: Sequence[int] | None
    subset_by_value: Sequence[float] | None
    drop_tol: float
    condense: bool
    backend: str | None
    device: int | None


@overload
def eigh(
    a: Array, b: Array = None, *, eigvals_only: Literal[False] = False, **_: Unpack[EighOptions]
) -> tuple[Array, Array]: ...
@overload
def eigh(a: Array, b: Array = None, *, eigvals_only: bool, **_: Unpack[EighOptions]) -> Array: ...
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    drop_tol: float = 0,
    condense: bool = False,
    backend: str | None = None,
    device: int | None = None,
) -> Array:
    """Returns ascending eigenvalues w and vectors x[..., :, j], as `scipy.linalg.eigh` does.

    a, b: Hermitian matrices, or stacks of them that broadcast. b may be a `Factor`.
    lower: Which triangle of each is read.
    eigvals_only: Return w alone.
    overwrite_a, overwrite_b: With both, or the first and no matrix b, they may be destroyed.
    type: 1 for A x = λ B x, 2 for A B x = λ x, 3 for B A x = λ x.
    check_finite: Has no effect, as the check is part of reading the matrices.
    subset_by_index: The first and the last eigenvalue wanted, counting from 0.
    subset_by_value: The interval (low, high].
    drop_tol: Keep only B's eigenvectors with values above this times the largest.
    condense: Eliminate the unknowns on which B is zero.
    backend, device: By default the arrays' own GPU; for host arrays, a GPU if they are large.
    """
    given, b = (b, None) if isinstance(b, Factor) else (None, b)
    if given:
        if backend or device is not None:
            raise ValueError("a Factor has its own backend and device")
        backend, device = given._place
    arrays = arrays_of(a, b)
    with arrays.current():
        a, b = arrays.adopt(a), None if b is None else arrays.adopt(b)
        call = prepare(
            arrays,
            arrays.form(a),
            None if b is None else arrays.form(b),
            given._reading if given else None,
            lower,
            eigvals_only,
            type,
            None if subset_by_index is None else tuple(map(index, subset_by_index)),
            None if subset_by_value is None else tuple(map(float, subset_by_value)),
            overwrite_a
            and arrays.is_writable(a)
            and (b is None or (overwrite_b and arrays.is_writable(b))),
            float(drop_tol),
            condense,
            backend,
            device,
        )
        address = arrays.address
        a, of_a = (a, placed(call.a, address(a))) if call.a else call.convert(a)
        of_b: object = given._handle if given else NONE
        if b is not None:
            b, of_b = (b, placed(call.b, address(b))) if call.b else call.convert(b)
        w = arrays.empty(call.w_shape, call.type & F64)
        x = None if eigvals_only else arrays.empty(call.x_shape, call.type)  # a row for each vector
        of_w, of_x = placed(call.w, address(w)), NONE if x is None else placed(call.x, address(x))
        results = call.results() if call.may_find_fewer else None
        with borrow(call.place) as context:
            arrays.hand_over(a, context.stream)
            status = call.solver(context.handle, of_a, of_b, of_w, of_x, call.options, results)
            if status:
                check(context, status, call.transposed)
        if results is not None:
            w, x = call.trim(results, w, x)
        if x is None:
            return w
        if call.transposed and call.type & C32:
            arrays.conjugate(x)
        return w, transpose(x)
