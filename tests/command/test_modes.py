"""eigenport modes, against NumPy's dense solver."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, data_file, read_sparse, refused, run, spectrum, values


def generate(kind="laplace --n 6"):
    run(f"gen {kind} K.mtx M.mtx")
    return read_sparse("K.mtx").toarray(), read_sparse("M.mtx").toarray()


@pytest.mark.parametrize("kind", ["laplace --n 6 --unstructured", "elasticity --n 4 --lumped"])
@pytest.mark.parametrize(("precision", "tolerance"), [("single", 1e-5), ("double", 1e-8)])
def test_values_and_vectors(kind, precision, tolerance):
    k, m = (a.astype(precision).astype(float) for a in generate(kind))
    result = run(f"modes K.mtx M.mtx --lowest 5 --vectors X.npy --precision {precision}")
    w, x = values(result), np.load("X.npy")
    np.testing.assert_allclose(w, spectrum(k, m)[:5], rtol=tolerance)
    assert x.dtype == precision and x.shape == (len(k), 5)
    np.testing.assert_allclose(x.T @ m @ x, np.eye(5), atol=30 * np.finfo(precision).eps)
    scales = (np.linalg.norm(k, 2) + w * np.linalg.norm(m, 2)) * np.linalg.norm(x, axis=0)
    assert max(np.linalg.norm(k @ x - m @ x * w, axis=0) / scales) <= tolerance
    assert re.fullmatch(rf"5 of {len(k)} modes, {precision}, with .* on cpu .*\n", result.stderr)


@pytest.mark.parametrize("preconditioner", ["jacobi", "ic", "cholesky"])
def test_free_body(preconditioner):
    expected = spectrum(*generate("elasticity --n 4 --free"))[:8]
    result = run(f"modes K.mtx M.mtx --lowest 8 --precond {preconditioner}")
    np.testing.assert_allclose(values(result), expected, atol=1e-8 * expected[-1], rtol=0)
    assert f"with {preconditioner}," in result.stderr


def test_a_single_npy_needs_no_mass():
    np.save("K", np.diag(np.float32([3, -1, 2])))
    result = run("modes K.npy --lowest 3")
    np.testing.assert_allclose(values(result), [-1, 2, 3], rtol=1e-6)
    assert "single" in result.stderr


def test_rigid_body_modes_from_files():
    k, m = (data_file(f"pencils/evsl_nm1_{member}.mtx.gz") for member in "AB")
    expected = np.loadtxt(data_file("pencils/evsl_nm1.eig"))[:8]
    found = values(run(["modes", k, m, "--lowest", "8"]))
    np.testing.assert_allclose(found, expected, atol=1e-6 * expected[-1], rtol=0)


def test_history_follows_the_tolerance():
    generate()
    report = run("modes K.mtx M.mtx --lowest 3 --tol 1e-12 --history h.txt").stderr
    steps, residuals = np.loadtxt("h.txt").T
    assert list(steps) == list(range(len(steps)))
    assert residuals[-1] <= 1e-12 < residuals[-2]
    assert f" {len(steps) - 1} iterations" in report


def test_no_convergence_keeps_only_the_history():
    generate()
    result = run("modes K.mtx --lowest 3 --max-iterations 2 --history h.txt --vectors X.npy", 1)
    assert "not converged" in result.stderr and not result.stdout
    assert sorted(os.listdir()) == ["K.mtx", "M.mtx", "h.txt"]
    assert len(np.loadtxt("h.txt")) == 3


def test_progress_on_a_terminal():
    generate()
    ours, theirs = pty.openpty()
    run_line = [COMMAND, "modes", "K.mtx", "--lowest", "1"]
    subprocess.run(run_line, stdout=subprocess.DEVNULL, stderr=theirs, check=True, timeout=60)
    assert os.read(ours, 4096).startswith(b"\r\x1b[Kiteration 0, residual")
    os.close(ours)
    os.close(theirs)


def test_profile_and_help():
    generate()
    text = run("modes K.mtx --lowest 1 --precond cholesky --profile").stderr
    times = dict(re.findall(r"^ +(\S+) +\d+ +\d+ +(\S+)$", text, re.MULTILINE))
    assert float(times["iterate"]) >= float(times["trsm"]) > 0 < float(times["factor"])
    assert "--lowest N" in run("modes --help").stdout


@pytest.mark.parametrize(
    ("k", "m", "phrase", "status"),
    [
        ([[2, 1], [0, 2]], np.eye(2), "K is not symmetric", 2),
        (np.eye(2), [[1, 2], [2, 1]], "M is not positive semidefinite", 1),
        (np.eye(2), [[1, 0], [0, 0]], "M has rank 1", 2),
        ([[1, 0], [0, np.nan]], np.eye(2), "K(1, 1)", 2),
        (np.eye(2, dtype=complex), np.eye(2), "complex", 2),
        (np.eye(2), np.eye(3), "has order 3", 2),
        (np.eye(1), np.eye(1), "--lowest asks for 2", 2),
    ],
)
def test_bad_pencils(k, m, phrase, status):
    np.save("K", k)
    np.save("M", m)
    refused("modes K.npy M.npy --lowest 2 --vectors X.npy", phrase, status=status)


@pytest.mark.parametrize(
    ("words", "phrase", "status"),
    [
        ("K.npy", "--lowest N", 2),
        ("--lowest 1", "one or two files", 2),
        ("K.npy --lowest 0", "--lowest", 2),
        ("K.npy --lowest 1 --tol 0", "--tol", 2),
        ("K.npy --lowest 1 --precond ilu", "cholesky", 2),
        ("K.npy --lowest 1 --vectors X.txt", ".npy", 2),
        ("K.npy --lowest 1 --vectors K.npy", "K.npy", 2),
        ("absent.mtx --lowest 1", "absent.mtx", 2),
        ("K.npy --lowest 1 --backend absent", "absent", 3),
    ],
)
def test_bad_usage(words, phrase, status):
    np.save("K", np.eye(2))
    refused(f"modes {words}", phrase, status=status)


def test_comparison_with_scipy():
    script = Path(__file__).parents[2] / "tools/modes_beside_scipy.py"
    result = run([str(script), COMMAND, "laplace --n 6", "--lowest", "4"], command=sys.executable)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["peer"].split()[-1] for line in lines] == ["eigsh", "lobpcg"]
    for line in lines:
        assert line["passed"] and line["n"] == 216
        assert line["seconds"] > 0 and line["peer_seconds"] > 0 and line["peer_error"] <= 1e-8
