"""eigenport eig: its options, its check and its outputs."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from support import (
    TYPES,
    assert_spectrum,
    bound,
    data_file,
    refused,
    run,
    run_spoiled,
    save_pencil,
    spectrum,
    values,
)


def measured(result, name):
    return float(re.search(rf"^{name} +(\S+)", result.stderr, re.MULTILINE)[1])


@pytest.mark.parametrize("letter", TYPES)
@pytest.mark.parametrize("problem", [1, 2, 3])
def test_pairs_solve_their_equation(letter, problem):
    a, b = save_pencil(41, letter)
    result = run(f"eig A.npy B.npy --problem {problem} --vectors X.npy --check")
    assert_spectrum(result, spectrum(a, b, problem), letter)
    x, w = np.load("X.npy"), values(result)
    assert x.dtype == TYPES[letter]
    left, right = {1: (a @ x, b @ x), 2: (a @ b @ x, x), 3: (b @ a @ x, x)}[problem]
    assert np.linalg.norm(left - right * w) <= bound(41, letter) * np.linalg.norm(left)
    assert " on cpu " in result.stderr


@pytest.mark.parametrize("n", [0, 1, 2])
def test_tiny_orders(n):
    a, b = save_pencil(n)
    result = run("eig A.npy B.npy --vectors X.npy --check")
    np.testing.assert_allclose(values(result), spectrum(a, b), rtol=0, atol=bound(n))
    assert np.load("X.npy").shape == (n, n)


@pytest.mark.parametrize("mode", ["--vectors X.npy", "--values-only"])
def test_ranges(mode):
    w = spectrum(*save_pencil(20))
    interval = f"--interval {(w[1] + w[2]) / 2}:{(w[6] + w[7]) / 2}"
    for option, part in [
        ("--lowest 3", slice(3)),
        ("--index 4:9", slice(4, 10)),
        ("--index 19:19", slice(19, 20)),
        (interval, slice(2, 7)),
        ("--interval -inf:inf", slice(20)),
        ("--interval 1e6:2e6", slice(0)),
    ]:
        assert_spectrum(run(f"eig A.npy B.npy --check {option} {mode}"), w, part=part)
        if "X.npy" in mode:
            assert np.load("X.npy").shape == (20, len(w[part]))


def test_types_promote_and_precision_overrides():
    a, _ = save_pencil(9, "s")
    os.rename("A.npy", "real.npy")
    _, b = save_pencil(9, "z")
    result = run("eig real.npy B.npy")
    assert "complex double" in result.stderr
    assert_spectrum(result, spectrum(a, b))
    assert "complex single" in run("eig real.npy B.npy --precision single").stderr
    assert "real single" in run("eig real.npy").stderr
    assert_spectrum(run("eig real.npy --precision double"), spectrum(a))


@pytest.mark.parametrize("reduction", ["auto", "one-stage", "two-stage"])
def test_reduction(reduction):
    a, b = save_pencil(70, "z")
    result = run(f"eig A.npy B.npy --reduction {reduction} --check --profile")
    assert_spectrum(result, spectrum(a, b))
    assert f", {reduction.replace('auto', 'one-stage')}, " in result.stderr
    assert ("chase-back" in result.stderr) == (reduction == "two-stage")


@pytest.mark.parametrize("backend", ["auto", "cpu", "reference"])
def test_backend_profile_and_tuning(backend):
    a, b = save_pencil(70)
    line = f"eig A.npy B.npy --backend {backend} --profile --tune cholesky_block="
    calls = []
    for block in (8, 64):
        result = run(f"{line}{block}")
        assert_spectrum(result, spectrum(a, b))
        assert f" on {backend.replace('auto', 'cpu')} " in result.stderr
        assert re.search(r"stage +calls +on host +ms", result.stderr)
        calls.append(int(measured(result, " +potrf")))
    assert calls[0] > calls[1]


@pytest.mark.parametrize("problem", [1, 2, 3])
@pytest.mark.parametrize("n", [30, 520])
def test_check_measures_what_numpy_does(problem, n):
    a, b = save_pencil(n, "z")
    line = f"eig A.npy B.npy --problem {problem} --vectors X.npy --check"
    result = run_spoiled(line, "vectors")
    x, w = np.load("X.npy"), values(result)
    norm_a, norm_b = (np.abs(spectrum(m)).max() for m in (a, b))
    if problem == 1:
        defect, size = a @ x - b @ x * w, norm_a + np.abs(w) * norm_b
    else:
        defect, size = (a @ b if problem == 2 else b @ a) @ x - x * w, norm_a * norm_b + np.abs(w)
    residual = np.max(np.linalg.norm(defect, axis=0) / size / np.linalg.norm(x, axis=0))
    gram = x.conj().T @ (np.linalg.solve(b, x) if problem == 3 else b @ x)
    assert measured(result, "residual") == pytest.approx(residual, rel=0.1, abs=0)
    expected = np.abs(gram - np.eye(n)).max()
    assert measured(result, "orthogonality") == pytest.approx(expected, rel=0.01, abs=0)
    assert "LAPACK's" in result.stderr


@pytest.mark.parametrize("problem", [1, 2, 3])
@pytest.mark.parametrize("scales", [(1e300, 1), (1e-300, 1), (1, 1e300), (1e-150, 1e150)])
def test_check_is_blind_to_scale(problem, scales):
    for name, matrix, scale in zip("AB", save_pencil(12), scales, strict=True):
        np.save(name, matrix * scale)
    result = run(f"eig A.npy B.npy --problem {problem} --check")
    assert 1e-18 < measured(result, "residual") <= bound(12)
    assert 1e-18 < measured(result, "orthogonality") <= bound(12)


def test_check_of_the_zero_matrix():
    np.save("A", np.zeros((5, 5)))
    assert measured(run("eig A.npy --check"), "residual") == 0
    assert measured(run("eig A.npy --check --values-only"), "value error") == 0


@pytest.mark.parametrize("by", ["1e-9", "nan"])
@pytest.mark.parametrize("mode", ["", "--values-only"])
def test_check_fails_a_wrong_value(mode, by):
    save_pencil(12)
    assert "FAILED" in run_spoiled(f"eig A.npy B.npy --check {mode}", "values", by=by).stderr


@pytest.mark.parametrize("mode", ["", "--values-only", "--values-only --precision single"])
def test_ill_conditioned_b_is_judged_beside_lapack(mode):
    a, _ = save_pencil(40)
    assert "LAPACK" not in run(f"eig A.npy B.npy --check {mode}").stderr
    q = np.linalg.qr(a)[0]
    np.save("B", (q * np.logspace(0, -6, 40)) @ q.T)
    result = run(f"eig A.npy B.npy --check {mode}")
    assert "FAILED" not in result.stderr
    assert "LAPACK's" in result.stderr or measured(result, "value error") <= bound(40)


def test_numerical_failures_exit_1():
    np.save("A", np.eye(3) * 1e300)
    np.save("B", np.diag([1.0, 1, -1]))
    refused("eig A.npy B.npy --vectors X.npy", "not positive definite", "order 3", status=1)
    np.save("B", np.eye(3) * 1e-300)
    refused("eig A.npy B.npy", "range", status=1)


def test_bad_outputs_are_refused_before_the_input_is_read():
    os.mkdir("directory.npy")
    refused("eig absent.npy --vectors nowhere/X.npy", "nowhere/X.npy", "No such file")
    refused("eig absent.npy --vectors directory.npy", "not a regular file")
    refused("eig absent.npy --vectors X.txt", "X.txt", ".npy")
    a, _ = save_pencil(3)
    refused("eig A.npy --vectors ./A.npy", "replace an input")
    assert np.array_equal(np.load("A.npy"), a)


def test_output_keeps_a_link_and_permissions():
    save_pencil(3)
    Path("target.npy").touch(0o600)
    os.symlink("target.npy", "X.npy")
    run("eig A.npy --vectors X.npy")
    assert np.load("target.npy").shape == (3, 3)
    assert os.stat("target.npy").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["elses_bnz30", "feast_system2", "bcsst22"])
def test_reference_pencils(name):
    stem = data_file(f"pencils/{name}")
    result = run(["eig", f"{stem}_A.mtx", f"{stem}_B.mtx", "--check"])
    assert_spectrum(result, np.loadtxt(f"{stem}.eig"))
