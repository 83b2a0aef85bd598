"""The sparse ops of eigenport bench: what they report and check, never how fast they are."""

import json
import os
import shutil
from pathlib import Path

import pytest
from ranks import Ranks
from support import COMMAND, bound, refused, run, run_spoiled

EXACT = ["spmv", "sptrsv", "sptrsv-upper", "jacobi"]
ITERATIVE = ["iccg", "iccg-unconsolidated", "iccg-batch", "ilu-gmres", "modes"]
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}

needs_petsc = pytest.mark.skipif(
    not Path(COMMAND).with_name("libeigenport_peer_petsc.so").exists(), reason="built without PETSc"
)


def bench(line, status=0, **options):
    return rows(run(f"bench {line} --json --repeat 1 --backend cpu", status, **options))


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def save(name, *entries, field="real"):
    header = f"%%MatrixMarket matrix coordinate {field} general\n2 2 {len(entries)}\n"
    Path(name).write_text(header + "\n".join(entries) + "\n")


def test_every_op_and_type():
    ops = EXACT + ITERATIVE
    found = bench(f"{' '.join(ops)} --n 2,7 --type s,d --k 3")
    assert [(row["type"], row["edge"], row["op"]) for row in found] == [
        (letter, edge, op) for letter in "sd" for edge in (2, 7) for op in ops
    ]
    for row in found:
        edge = row["edge"]
        assert (row["matrix"], row["n"], row["passed"]) == ("stencil7", edge**3, True)
        sides = 1 if row["op"].startswith("sptrsv") else 2
        assert row["entries"] == edge**3 + sides * 3 * (edge - 1) * edge**2
        assert min(row["seconds"], row["setup_seconds"]) > 0
        tolerance = {"s": 1e-4, "d": 1e-8}[row["type"]]
        assert row["error"] <= (bound(row["n"], row["type"]) if row["op"] in EXACT else tolerance)
        if edge == 7:
            assert (row["iterations"] > 0) == (row["op"] in ["jacobi", *ITERATIVE])


def test_a_size_at_which_threads_share_each_level():
    line = f"{' '.join(EXACT)} iccg --kind stencil27 --n 34 --k 3"
    found = bench(line, env={**os.environ, "OMP_NUM_THREADS": "2"})
    assert [row["passed"] for row in found] == [True] * 5


def test_kinds():
    kinds = "stencil27,convection,quasi-diagonal,power-law,laplace,potential,heat,elasticity"
    found = bench(f"ilu-gmres --n 5 --kind {kinds} --unstructured --unsymmetric")
    assert [row["matrix"] for row in found] == [
        *("stencil27", "convection", "quasi-diagonal/unsym", "power-law"),
        *("laplace/unstr", "potential/unstr", "heat/unstr", "elasticity/unstr"),
    ]
    assert [row["n"] for row in found] == [125] * 7 + [375]


def test_spmv_counts_the_bytes_of_csr():
    for row in bench("spmv --n 4 --k 1,5"):
        expected = 12 * row["entries"] + 4 * 65 + 16 * 64 * row["k"]
        assert 1e9 * row["gb_per_s"] * row["seconds"] == pytest.approx(expected, rel=1e-4)


def test_jacobi_is_timed_where_it_would_diverge():
    save("A.mtx", "1 1 1", "1 2 3", "2 1 -2", "2 2 -1")
    (row,) = bench("jacobi --matrix A.mtx --k 20")
    assert (row["iterations"], row["passed"]) == (20, True)


def test_table_and_profile():
    text = run("bench spmv iccg --n 4 --repeat 1 --profile").stdout
    lines = [line.split()[:5] for line in text.splitlines()]
    assert ["spmv", "d", "stencil7", "64", "352"] in lines
    assert ["iccg", "d", "stencil7", "64", "352"] in lines
    (row,) = bench("iccg --n 4 --profile")
    assert "iccg" in [entry["name"] for entry in row["operators"]]


def test_a_matrix_that_does_not_suit_is_reported_and_the_rest_still_runs():
    save("skew.mtx", "1 1 2", "1 2 1", "2 2 2")
    save("complex.mtx", "1 1 1 1", "2 2 1 1", field="complex")
    save('a"b.mtx', "1 1 2", "2 2 3")
    found = bench('iccg --matrix skew.mtx --matrix complex.mtx --matrix a"b.mtx', status=1)
    assert [row["matrix"] for row in found] == ["skew.mtx", "complex.mtx", 'a"b.mtx']
    assert [row["passed"] for row in found] == [False, False, True]
    assert "not symmetric" in found[0]["failure"]
    assert "complex" in found[1]["failure"]
    assert found[0]["seconds"] is None


@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("spmv", "multiply"),
        ("sptrsv", "substitute"),
        ("jacobi", "solve"),
        ("iccg", "solve"),
        ("ilu-gmres", "solve"),
        ("iccg-batch", "solve_many"),
        ("modes", "modes"),
    ],
)
@pytest.mark.parametrize("by", ["1e-6", "nan"])
def test_a_wrong_result_fails(op, call, by):
    (row,) = rows(run_spoiled(f"bench {op} --n 5 --k 3 --json --repeat 1", call, by=by))
    assert not row["passed"]
    assert row["error"] is None if by == "nan" else row["error"] > 1e-8


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("spmv eig", "separate runs"),
        ("spmv --type z", "real types"),
        ("spmv --kind cube", "stencil7"),
        ("eig --matrix A.mtx", "sparse ops"),
        ("spmv --matrix absent.mtx", "absent.mtx"),
    ],
)
def test_bad_usage(line, phrase):
    refused(f"bench {line} --json --backend cpu", phrase)


@needs_petsc
def test_petsc_does_the_same_jobs():
    found = bench("spmv jacobi iccg ilu-gmres sptrsv --n 8 --peer", env=ONE_THREAD)
    for row in found[:4]:
        assert row["peer"].startswith("PETSc 3.")
        assert row["peer_variants"] == {"serial": row["peer_seconds"]}
        assert row["peer_total_seconds"] > row["peer_seconds"] > 0
        assert row["peer_error"] <= 1e-8
    assert found[1]["iterations"] == found[1]["peer_iterations"] == 100
    assert found[3]["iterations"] == found[3]["peer_iterations"]
    assert found[4]["peer_failure"] == "has no such routine"


@needs_petsc
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
def test_petsc_on_two_processes():
    tools = Path(COMMAND).parent
    peer = [tools / "libeigenport_peer_petsc.so", tools / "eigenport-petsc-worker"]
    line = "eigenport bench spmv iccg ilu-gmres --n 8 --peer --json --repeat 1 --backend cpu"
    with Ranks(COMMAND, tools.parent / "libeigenport.so", *peer) as ranks:
        result = ranks.run(line.split(), env={"OMP_NUM_THREADS": "2"})
    assert result.returncode == 0, result.stderr
    assert len(rows(result)) == 3
    for row in rows(result):
        assert list(row["peer_variants"]) == ["serial", "MPI"]
        assert all(isinstance(seconds, float) for seconds in row["peer_variants"].values())
        assert row["peer_seconds"] == min(row["peer_variants"].values())


@needs_petsc
def test_a_variant_that_cannot_run_is_named():
    Path("mpiexec").symlink_to(shutil.which("false"))
    broken = {**os.environ, "OMP_NUM_THREADS": "2", "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    assert "no result from MPI" in run("bench iccg --n 4 --peer", env=broken).stdout


@needs_petsc
def test_a_peer_that_fails_is_no_failure_of_ours():
    save("hole.mtx", "1 1 1", "1 2 1", "2 1 1")
    save("full.mtx", "1 1 2", "1 2 1", "2 2 2")
    hole, full = bench("ilu-gmres --matrix hole.mtx --matrix full.mtx --peer", env=ONE_THREAD)
    assert (hole["passed"], hole["peer_seconds"]) == (True, None)
    assert hole["peer_failure"].startswith("serial: ")
    assert full["peer_seconds"] > 0
