"""Times eigenport.eigh beside egp_eig with its arguments and outputs ready, and prints JSON lines.

Usage: python_overhead.py numpy|cupy|torch N...

CuPy's and PyTorch's arrays are on the GPU. The two calls take turns, and each time is a median.
"""

import importlib
import json
import statistics
import sys
import time
from typing import Any

import eigenport
import numpy as np
from eigenport._arrays import arrays_of, transpose
from eigenport._contexts import borrow, choose
from eigenport._library import F64, NONE, UPPER, EigOptions, library

SECONDS = 0.25
LEAST_ROUNDS = 5


def measure(kind: str, n: int, values_only: bool) -> dict[str, Any]:
    noise = np.random.default_rng(0).standard_normal((2, n, n))
    a, b = noise + transpose(noise)
    b += 4 * np.sqrt(n) * np.eye(n)
    module = importlib.import_module(kind)
    a, b = (module.asarray(m, **({"device": "cuda"} if kind == "torch" else {})) for m in (a, b))
    arrays = arrays_of(a)
    w, x = arrays.empty((n, 1), F64), transpose(arrays.empty((n, n), F64))
    views = [arrays.view(m, F64) for m in (transpose(a), transpose(b), w)]
    views.append(NONE if values_only else arrays.view(x, F64))
    options = EigOptions(triangle=UPPER)
    backend, device = place = choose(arrays, None, None, gain=0)
    with borrow(place) as context:
        pass  # eigh gets the same one, and so the same workspace

    in_python: list[float] = []
    in_c: list[float] = []
    while sum(in_c[1:]) < SECONDS or len(in_c) < LEAST_ROUNDS:
        start = time.perf_counter()
        result = eigenport.eigh(a, b, eigvals_only=values_only, backend=backend, device=device)
        middle = time.perf_counter()
        status = library.egp_eig(context.handle, *views, options, None)
        in_c.append(time.perf_counter() - middle)
        in_python.append(middle - start)
        context.check(status)
    if not (w[:, 0] == (result if values_only else result[0])).all():
        sys.exit(f"the eigenvalues differ at n = {n}")
    seconds = statistics.median(in_c)
    added = statistics.median(p - c for p, c in zip(in_python, in_c, strict=True))
    return {
        "arrays": kind,
        "n": n,
        "values_only": values_only,
        "c_seconds": round(seconds, 6),
        "added_seconds": round(added, 6),
        "added_percent": round(100 * added / seconds, 1),
    }


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in ("numpy", "cupy", "torch"):
        sys.exit(__doc__)
    for n in map(int, sys.argv[2:]):
        for values_only in False, True:
            print(json.dumps(measure(sys.argv[1], n, values_only)), flush=True)


if __name__ == "__main__":
    main()
