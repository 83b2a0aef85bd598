"""The binding on 1 to 4 ranks. cases.py has the cases, and one launch runs them all."""

import json
import os
import sys

import pytest

GROUPS = ["pencils", "hard_inputs", "scales", "bad_entries", "bad_arguments", "no_memory"]
GROUPS += ["gathered_on_gpu", "allocations", "batches", "cores"]


@pytest.fixture(scope="module", params=[1, 2, 3, 4])
def reports(ranks, request):
    count = request.param
    groups = [group for group in GROUPS if ranks.emulated or group != "gathered_on_gpu"]
    variables = {
        "LD_PRELOAD": ranks.bin / "libshortage.so",
        "EIGENPORT_LIBRARY": "libeigenport.so",
        "EIGENPORT_EMULATED": ranks.emulated,
        "EIGENPORT_TEST_ONE_IN": os.environ.get("EIGENPORT_TEST_ONE_IN", 2 * count),
    }
    program = [sys.executable, ranks.bin / "cases.py", *groups]
    result = ranks.launch(count, program, env=variables, timeout=240)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    return [json.loads((ranks.directory / f"{rank}.json").read_text()) for rank in range(count)]


@pytest.mark.parametrize("group", GROUPS)
def test_group(reports, group):
    if group not in reports[0]:
        pytest.skip("built without the emulator")
    for report in reports:
        assert report[group]["faults"] == []
        assert report[group]["answers"] == reports[0][group]["answers"]


def test_example(ranks):
    assert ranks.launch(3, ["mpi-example"]).stdout.split() == ["0.5"] * 3


def test_the_benchmark_runs_and_agrees_with_the_engine(ranks):
    result = ranks.launch(2, ["mpi-overhead", ranks.engines[0], 70, 1])
    assert result.returncode == 0, result.stderr
