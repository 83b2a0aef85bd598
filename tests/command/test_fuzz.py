"""A short seeded run of each target in tests/fuzz; or one of EIGENPORT_FUZZ_SECONDS."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_compare import LINES, RELEASED, result
from test_files import BANNER, BROKEN, HERMITIAN, MATRIX, SPELLINGS


def matrix_market():
    yield from SPELLINGS.values()
    yield from (content for content, _ in BROKEN.values())
    yield BANNER + "coordinate pattern skew-symmetric\n9 9 30\n" + "2 1\r\n9 3\r5 7 %\n" * 10


def npy():
    stack = np.array([MATRIX, 2 * MATRIX, np.eye(3)])
    for array in MATRIX, MATRIX[0], MATRIX[:2], stack:
        for code, order in ("<f8", "C"), ("<f4", "F"), (">f2", "C"), (">i4", "F"), ("<c16", "C"):
            file = io.BytesIO()
            array_of_code = (array @ HERMITIAN if "c" in code else array).astype(code, order)
            np.lib.format.write_array(file, array_of_code, (1 + (order == "F"), 0))
            yield file.getvalue()


def number():
    yield from ["-1.5e-300", "9007199254740993", "0.000123456789012345678901", "1.5+300", "inf"]
    yield np.random.default_rng(0).bytes(800)


def results():
    profile = {"stage_seconds": {"band": 1e-3}, "operators": [{"name": "gemm", "seconds": 1}]}
    cases = [result(n=n, device=d, tune={"a": n}, **profile) for n in (8, 99) for d in "ab"]
    yield from [LINES, "\ufeff# note\r\n" + json.dumps(cases), RELEASED.read_bytes()]
    yield json.dumps(result("iccg", matrix="m", entries=9, iterations=5, passed=False))


@pytest.mark.parametrize("seeds", [matrix_market, npy, number, results])
def test_target(seeds):
    if not os.environ.get("EIGENPORT_FUZZER"):
        pytest.skip("the build has no -Dfuzz=enabled")
    Path("corpus").mkdir()
    for i, seed in enumerate(seeds()):
        Path("corpus", str(i)).write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    seconds = os.environ.get("EIGENPORT_FUZZ_SECONDS")
    options = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=5000"]
    options += ["-max_len=2048", "-timeout=10", "-malloc_limit_mb=64", "-close_fd_mask=1"]
    asan = f"detect_leaks={int(seeds is not results)}"
    done = subprocess.run(
        [os.environ["EIGENPORT_FUZZER"], *options, "-rss_limit_mb=8192", "corpus"],
        env={
            **os.environ,
            "EIGENPORT_FUZZ": seeds.__name__,
            "ASAN_OPTIONS": asan,
        },
        capture_output=True,
        check=False,
    )
    log = done.stderr.decode(errors="replace")
    print(log[-6000:] if done.returncode else log.splitlines()[-2:])
    assert done.returncode == 0
