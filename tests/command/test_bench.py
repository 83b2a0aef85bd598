"""eigenport bench: what it reports and what it checks, never how fast it is."""

import json
import shutil
from pathlib import Path

import pytest
from support import COMMAND, bound, refused, run, run_spoiled

SOLVES = ["eig", "eig-values", "eig-lowest", "eig-interval"]
BATCHES = ["eig-batch", "eig-batch-values"]
OPERATORS = ["symv", "gemv", "gemm", "symm", "syr2k", "potrf", "trsm", "copy"]
TIMES = ["seconds", "first_seconds"]


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--trans --standard --host --k 5 --reduction two-stage",
        "--upper --problem 2 --spectrum graded",
        "--problem 3 --spectrum clustered",
    ],
)
def test_every_op_and_type_beside_the_peer(options):
    ops = SOLVES + OPERATORS
    line = f"bench {' '.join(ops)} --n 1,43 --type s,d,c,z --peer --json --repeat 2 {options}"
    found = rows(run(line))
    assert [(row["op"], row["type"], row["n"]) for row in found] == [
        (op, letter, n) for op in ops for letter in "sdcz" for n in (1, 43)
    ]
    for row in found:
        assert (row["backend"], row["repeats"], row["passed"]) == ("cpu", 2, True)
        assert row["device"]
        assert row["peer"].startswith("LAPACK 3.")
        assert min(row[side + key] for side in ("", "peer_") for key in TIMES) > 0
        limit = bound(max(row["n"], row.get("k", 0)), row["type"])
        assert max(row["error"], row["peer_error"]) <= limit


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--standard --host --profile --spectrum graded",
        "--upper --problem 2",
        "--problem 3 --spectrum clustered",
    ],
)
def test_batches_beside_the_peer(options):
    line = f"bench {' '.join(BATCHES)} --n 1,2,35 --k 1,7 --type s,d,c,z --backend cpu {options}"
    found = rows(run(f"{line} --peer --json --repeat 1"))
    assert [(row["op"], row["type"], row["n"], row["k"]) for row in found] == [
        (op, letter, n, k)
        for op in BATCHES
        for letter in "sdcz"
        for n in (1, 2, 35)
        for k in (1, 7)
    ]
    for row in found:
        assert (row["passed"], row["standard"]) == (True, "--standard" in options)
        assert max(row["error"], row["peer_error"]) <= bound(row["n"], row["type"])


def test_only_options_that_apply_name_a_case():
    line = "bench eig copy --n 9 --json --repeat 1"
    named = {"upper": True, "problem": 3, "spectrum": "graded"}
    found = rows(run(f"{line} --upper --problem 3 --spectrum graded")) + rows(run(line))
    assert [{key: row[key] for key in named if key in row} for row in found] == [named, {}, {}, {}]
    refused(f"{line} --standard --problem 2", "--problem")


def test_a_batch_fills_every_thread_by_default():
    (row,) = rows(run("bench eig-batch --backend cpu --json --repeat 1"))
    assert (row["n"], row["k"]) == (64, 32 * row["compute_units"])


def test_k_lists_and_rates():
    found = rows(run("bench gemv syr2k potrf --n 30 --k 2,50 --type z --json --repeat 1"))
    assert [row.get("k") for row in found] == [2, 50, 2, 50, None]
    work = [row.get("gb_per_s", 1e3 * row.get("tflop_per_s", 0)) * row["seconds"] for row in found]
    expected = [16 * 30 * 2, 16 * 30 * 50, 8 * 900 * 2, 8 * 900 * 50, 4 * 30**3 / 3]
    assert [1e9 * amount for amount in work] == pytest.approx(expected, rel=1e-4)


def test_symm_takes_the_bandwidth_by_default():
    (row,) = rows(run("bench symm --n 50 --json --repeat 1"))
    assert row["k"] == 32
    assert 1e12 * row["tflop_per_s"] * row["seconds"] == pytest.approx(2 * 50**2 * 32, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ["one-stage", "one-stage"]),
        ("--reduction two-stage", ["two-stage", "two-stage"]),
        ("--reduction auto --tune two_stage_values_from=1", ["one-stage", "two-stage"]),
        ("--reduction one-stage --tune two_stage_values_from=1", ["one-stage", "one-stage"]),
    ],
)
def test_reduction_and_its_stages(options, expected):
    line = f"bench eig eig-values --n 50 --repeat 1 {options}"
    found = rows(run(f"{line} --profile --json"))
    assert [row["reduction"] for row in found] == expected
    for row in found:
        assert row["stage_seconds"] == {stage["name"]: stage["seconds"] for stage in row["stages"]}
        assert ("chase" in row["stage_seconds"]) == (row["reduction"] == "two-stage")
    assert [row.split()[5] for row in run(line).stdout.splitlines()[-2:]] == expected


def test_table():
    lines = run("bench symv gemm --n 20 --peer --backend reference").stdout.splitlines()
    assert " on reference: " in lines[0]
    assert lines[-2].split()[:3] == ["symv", "d", "20"]
    assert "GB/s" in lines[-2]
    assert "TFLOP/s" in lines[-1]


def test_profile_is_of_one_run():
    line = "bench eig --n 50 --profile --repeat"
    once, thrice = (rows(run(f"{line} {count} --json"))[0] for count in (1, 3))
    for part in ("stages", "operators"):
        assert sum(entry["seconds"] for entry in once[part]) > 0
        assert [entry["calls"] for entry in once[part]] == [e["calls"] for e in thrice[part]]
    assert "on host" in run(f"{line} 1").stdout


@pytest.mark.parametrize(
    ("op", "call"),
    [
        *((op, op) for op in OPERATORS if op != "copy"),
        ("eig", "values"),
        ("eig", "vectors"),
        ("eig-lowest", "vectors"),
        ("eig-interval", "vectors"),
        ("eig-values", "values"),
        ("eig-batch --k 9 --backend cpu --problem 2", "values"),
        ("eig-batch --k 9 --backend cpu --problem 3", "vectors"),
        ("eig-batch --k 9 --backend cpu", "values"),
        ("eig-batch --k 9 --backend cpu", "vectors"),
        ("eig-batch-values --k 9 --backend cpu", "values"),
    ],
)
def test_a_wrong_result_fails_and_the_rest_still_runs(op, call):
    found = rows(run_spoiled(f"bench {op} copy --n 20 --json --repeat 1", call))
    assert [row["passed"] for row in found] == [False, True]
    assert found[0]["error"] > bound(64)


def test_nan_fails_and_stays_valid_json():
    (row,) = rows(run_spoiled("bench symv --n 20 --json --repeat 1", "symv", by="nan"))
    assert (row["error"], row["passed"]) == (None, False)


def test_an_order_past_memory_exits_3():
    refused("bench gemm --n 2000000000 --json --backend cpu", "GB of memory", status=3)


def test_peers_move_with_the_build_tree():
    build = Path(COMMAND).parent.parent
    Path("tools").mkdir()
    for library in build.glob("libeigenport.so*"):
        if library.is_file():
            shutil.copy(library, ".")
    moved = shutil.copy(COMMAND, "tools")
    line = "bench copy --n 2 --peer --json --repeat 1"
    refused(line, "libeigenport_peer_lapack.so", status=3, command=moved)
    shutil.copy(build / "tools/libeigenport_peer_lapack.so", "tools")
    assert rows(run(line, command=moved))[0]["peer_seconds"] > 0
