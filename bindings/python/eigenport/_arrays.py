"""NumPy's, CuPy's and PyTorch's arrays, as the library's views."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import c_size_t
from typing import Any, TypeAlias

import numpy as np

from ._library import C32, C64, DEVICE, F32, F64, HOST, View

Array: TypeAlias = Any  # of NumPy, CuPy or PyTorch, and the last two need not be installed

ANY_DEVICE = nullcontext()
# NumPy's ABI has the address first in the object. Asking for it takes as long as a tiny solve.
ADDRESS_AT, word_at = object.__basicsize__, c_size_t.from_address

DTYPES = ("float32", "float64", "complex64", "complex128", "int32")  # by egp_type
NUMPY_DTYPES = tuple(map(np.dtype, DTYPES))
FLOATING_TYPES = {
    **dict.fromkeys(("float16", "bfloat16", "float32"), F32),
    **dict.fromkeys(("complex32", "complex64"), C32),
    "float64": F64,
    "complex128": C64,
}


# A dtype, a shape, strides, and the stride between adjacent elements.
Form: TypeAlias = tuple[object, tuple[int, ...], tuple[int, ...], int]
Layout: TypeAlias = tuple[int, int, int, int, int]  # a view's rows, cols, ld, batch and stride


def working_type(dtype: object) -> int:
    name: str = getattr(dtype, "name", str(dtype).removeprefix("torch."))
    if name.startswith(("bool", "int", "uint")):
        return F64
    if name not in FLOATING_TYPES:
        raise TypeError(f"arrays must hold numbers of at most double precision, not {name}")
    return FLOATING_TYPES[name]


def layout_of(form: Form, type: int, transposed: bool = False) -> Layout | None:
    """Of a matrix or a 3-D stack, or of its transpose. None if no view of that type fits."""
    dtype, (*count, rows, cols), strides, unit = form
    *between, down, across = (-1 if stride % unit else stride // unit for stride in strides)
    if transposed:
        rows, cols, down, across = cols, rows, across, down
    batch = count[0] if count else 1
    ld, stride = across if cols > 1 else max(rows, 1), between[0] if batch > 1 else 0
    if 0 in (rows, cols, batch):
        down, ld, stride = 1, max(rows, 1), 0
    fits = len(count) < 2 and (rows == 1 or down == 1) and ld >= rows and stride >= 0
    is_exact = str(dtype).removeprefix("torch.") == DTYPES[type]
    return (rows, cols, ld, batch, stride) if fits and is_exact else None


def transpose(a: Array) -> Array:
    return a.swapaxes(-1, -2)


class Arrays:
    """NumPy's. Each subclass stands for another library's arrays on one device."""

    module: Any = np
    backend: str | None = None  # None on the host
    index = 0
    memory = HOST

    def current(self) -> AbstractContextManager[object]:
        """Within it, new arrays are on the device."""
        return ANY_DEVICE

    def adopt(self, a: object) -> Array:
        if type(a) is np.ndarray:
            return a if a.flags.aligned else a.copy()
        if hasattr(a, "tocsr"):
            raise TypeError("expected a dense array: use toarray(), or modes() for a sparse pencil")
        if isinstance(a, np.ma.MaskedArray) and np.any(a.mask):
            raise ValueError("an array has masked elements")
        if hasattr(a, "__dlpack__") and not hasattr(a, "__array__"):
            return self.adopt(self.module.from_dlpack(a))
        return self.adopt(np.asarray(a))

    def cast(self, a: Array, type: int) -> Array:
        return a.astype(NUMPY_DTYPES[type], copy=False)

    def empty(self, shape: Sequence[int], type: int) -> Array:
        return self.module.empty(shape, NUMPY_DTYPES[type])

    def packed(self, a: Array) -> Array:
        return self.module.ascontiguousarray(a)

    def form(self, a: Array) -> Form:
        return a.dtype, a.shape, a.strides, a.itemsize

    def is_writable(self, a: Array) -> bool:
        return bool(a.flags.writeable)

    def conjugate(self, a: Array) -> None:
        self.module.conjugate(a, out=a)

    def address(self, a: Array) -> int:
        return word_at(id(a) + ADDRESS_AT).value

    def hand_over(self, a: Array, stream: int | None) -> None:
        """That stream will wait for all that the current one holds now."""

    def readable(self, a: Array, type: int, transposed: bool = False) -> Array:
        """`a`, copied only if it has no layout."""
        a = self.cast(a, type)
        if layout_of(self.form(a), type, transposed):
            return a
        return self.packed(a) if transposed else transpose(self.packed(transpose(a)))

    def view(self, a: Array, type: int, transposed: bool = False) -> View:
        """Of a readable array, which the caller keeps alive."""
        layout = layout_of(self.form(a), type, transposed)
        assert layout
        return View(self.address(a), *layout, type, self.memory)


# By DLDeviceType: plain, pinned and managed memory.
DLPACK_BACKENDS = {1: None, 2: "cuda", 3: None, 10: "hip", 11: None, 13: "cuda"}


class DLPackArrays(Arrays):
    """The default stream needs no hand-over, since a context's own is ordered with it."""

    def __init__(self, module: object, like: Array) -> None:
        self.module, self.device = module, like.device
        device_type, self.index = like.__dlpack_device__()
        if device_type not in DLPACK_BACKENDS:
            raise TypeError(f"there is no backend for arrays on {self.device}")
        self.backend = DLPACK_BACKENDS[device_type]
        self.memory = DEVICE if self.backend else HOST

    def is_writable(self, a: Array) -> bool:
        return True


class CupyArrays(DLPackArrays):
    def current(self) -> AbstractContextManager[object]:
        return self.module.cuda.Device(self.index)  # type: ignore[no-any-return]

    def adopt(self, a: object) -> Array:
        return self.module.asarray(a if isinstance(a, self.module.ndarray) else NUMPY.adopt(a))

    def address(self, a: Array) -> int:
        return int(a.data.ptr)

    def hand_over(self, a: Array, stream: int | None) -> None:
        if stream and self.module.cuda.get_current_stream().ptr:
            a.__dlpack__(stream=stream)


class TorchArrays(DLPackArrays):
    def __init__(self, module: object, like: Array) -> None:
        super().__init__(module, like)
        self.dtypes = [getattr(module, name) for name in DTYPES]

    def adopt(self, a: Array) -> Array:
        if not isinstance(a, self.module.Tensor):
            a = self.module.from_numpy(NUMPY.adopt(a).copy())
        if a.layout != self.module.strided:
            raise TypeError("expected a dense tensor: use to_dense()")
        if a.requires_grad:
            if self.module.is_grad_enabled():
                raise ValueError("no gradients are computed: use detach() or torch.no_grad()")
            a = a.detach()
        if a.device != self.device:
            a = a.to(self.device)
        # DLPack cannot express the conjugation or negation that a tensor may have put off.
        return a.resolve_conj().resolve_neg() if a.is_conj() or a.is_neg() else a

    def cast(self, a: Array, type: int) -> Array:
        return a.to(self.dtypes[type])

    def empty(self, shape: Sequence[int], type: int) -> Array:
        return self.module.empty(shape, dtype=self.dtypes[type], device=self.device)

    def packed(self, a: Array) -> Array:
        return a.contiguous()

    def form(self, a: Array) -> Form:
        return a.dtype, a.shape, a.stride(), 1

    def address(self, a: Array) -> int:
        return int(a.data_ptr())

    def hand_over(self, a: Array, stream: int | None) -> None:
        if stream and self.backend and self.module.cuda.current_stream(self.index).cuda_stream:
            with self.module.cuda.device(self.index):
                a.__dlpack__(stream=stream)

    def conjugate(self, a: Array) -> None:
        a.conj_physical_()


NUMPY = Arrays()
LIBRARIES = (("torch", "Tensor", TorchArrays), ("cupy", "ndarray", CupyArrays))


known: dict[object, Arrays] = {}


def arrays_of(*operands: Array) -> Arrays:
    """The kind that a call works with and returns: that of its first CuPy or PyTorch operand."""
    for a in operands:
        if a is None or type(a) is np.ndarray:
            continue
        for name, array_class, kind in LIBRARIES:
            module = sys.modules.get(name)
            if module and issubclass(type(a), getattr(module, array_class, ())):
                key = module, getattr(a.device, "id", a.device)
                return known.get(key) or known.setdefault(key, kind(module, a))
    return NUMPY
