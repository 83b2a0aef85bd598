"""The library's public headers, for ctypes, which releases the GIL during each call."""

import os
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from enum import IntEnum
from pathlib import Path

# Bit 0 is double precision and bit 1 is complex, so `|` promotes.
F32, F64, C32, C64, I32 = range(5)
HOST, DEVICE = range(2)
LOWER, UPPER = range(2)
ALL, INDEX, INTERVAL = range(3)


class Status(IntEnum):
    OK = 0
    INVALID_ARGUMENT = 1
    NOT_FINITE = 2
    NOT_POSITIVE_DEFINITE = 3
    NO_CONVERGENCE = 4
    OVERFLOW = 5
    NO_MEMORY = 6
    NO_BACKEND = 7
    DEVICE_FAILURE = 8
    DECLINED = 9
    ZERO_PIVOT = 10


def fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class View(Structure):
    _fields_ = (
        ("data", c_void_p),
        *fields(c_int64, "rows cols ld batch stride"),
        *fields(c_int, "type memory"),
    )


class ContextOptions(Structure):
    _fields_ = (
        ("backend", c_char_p),
        ("device", c_int),
        ("portable_kernels", c_bool),
        ("memory_limit", c_size_t),
    )


class EigOptions(Structure):
    _fields_ = (
        *fields(c_int, "problem triangle range"),
        *fields(c_int64, "first last"),
        *fields(c_double, "low high"),
        ("overwrite", c_bool),
        ("reduction", c_int),
        ("drop_tolerance", c_double),
        *fields(c_bool, "condense accept_singular"),
    )


class EigResult(Structure):
    _fields_ = (
        *fields(c_int64, "count first failed_order"),
        ("reduction", c_int),
        ("rank", c_int64),
        ("condition", c_double),
        ("status", c_int),
    )


class Csr(Structure):
    _fields_ = (
        *fields(c_int64, "rows cols entries"),
        *fields(c_void_p, "starts columns values"),
        *fields(c_int, "type memory"),
    )


class PlanOptions(Structure):
    _fields_ = (
        *fields(c_int, "method preconditioner restart"),
        ("damping", c_double),
        ("fill_level", c_int),
        ("drop_tolerance", c_double),
        *fields(c_int, "row_fill subdomains overlap"),
        ("unconsolidated", c_bool),
    )


class SolveOptions(Structure):
    _fields_ = (
        ("tolerance", c_double),
        ("max_iterations", c_int64),
        ("has_guess", c_bool),
        *fields(c_void_p, "monitor monitor_data"),
    )


class ModesOptions(Structure):
    _fields_ = (
        ("tolerance", c_double),
        ("max_iterations", c_int64),
        ("preconditioner", c_int),
        *fields(c_void_p, "monitor monitor_data"),
    )


class ModesResult(Structure):
    _fields_ = (
        *fields(c_int64, "iterations converged"),
        ("residual", c_double),
        ("preconditioner", c_int),
    )


NONE = View()

library = CDLL(
    os.environ.get("EIGENPORT_LIBRARY") or str(Path(__file__).with_name("libeigenport.so"))
)
# The loader binds the library to a runtime that the process has already, such as PyTorch's.
openmp = CDLL(None) if hasattr(CDLL(None), "omp_pause_resource_all") else library


def declare(name: str, result: type | None, *arguments: type) -> None:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments


handle, new_handle = c_void_p, POINTER(c_void_p)
eig_options, eig_result = POINTER(EigOptions), POINTER(EigResult)

declare("egp_version", c_char_p)
declare("egp_backend_name", c_char_p, c_int)
declare("egp_create", c_int, new_handle, POINTER(ContextOptions))
declare("egp_destroy", None, handle)
declare("egp_message", c_char_p, handle)
declare("egp_stream", c_void_p, handle)
declare("egp_synchronize", c_int, handle)
declare("egp_eig_gpu_gain", c_double, c_int, c_int64, c_int64, c_bool, c_bool)
declare("egp_sparse_gpu_gain", c_double, c_int64, c_int64, c_int64)
declare("egp_eig", c_int, handle, View, View, View, View, eig_options, eig_result)
declare("egp_eig_batch", c_int, handle, View, View, View, View, eig_options, eig_result)
declare("egp_factor_b", c_int, handle, View, eig_options, new_handle, eig_result)
declare("egp_eig_factored", c_int, handle, View, handle, View, View, eig_options, eig_result)
declare("egp_destroy_factor", None, handle)
declare("egp_plan_solve", c_int, handle, Csr, POINTER(PlanOptions), new_handle)
declare("egp_solve", c_int, handle, View, View, POINTER(SolveOptions), c_void_p)
declare("egp_destroy_plan", None, handle)
declare(
    "egp_modes",
    c_int,
    *(handle, Csr, POINTER(Csr), View, View, POINTER(ModesOptions), POINTER(ModesResult)),
)

VERSION: str = library.egp_version().decode()
