"""Help, info, and command lines that are wrong."""

import re

import pytest
from support import refused, run, save_pencil


@pytest.mark.parametrize("command", ["", "eig", "solve", "modes", "gen", "bench", "check", "info"])
def test_help(command):
    assert run(f"{command} --help").stdout.startswith(f"Usage: eigenport {command}")


def test_help_on_a_command():
    assert run("help solve").stdout == run("solve --help").stdout


def test_version():
    assert re.fullmatch(r"eigenport \d+\.\d+\.\d+\n", run("--version").stdout)


def test_info():
    text = run("info").stdout
    assert re.search(
        r"^cpu\n  device 0 .+\n  libraries .+\n  settings +\w+=\d+", text, re.MULTILINE
    )
    assert "unusable" in run("info --backend abacus", status=3).stdout


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("", "Usage"),
        ("frobnicate", "'frobnicate' is not a command"),
        ("info cpu", "no argument"),
        ("eig", "one or two files"),
        ("eig A.npy B.npy B.npy", "one or two files"),
        ("eig A.npy --fast", "--fast"),
        ("eig A.npy --lowest", "--lowest"),
        ("eig A.npy --lowest 0", "'0'"),
        ("eig A.npy --lowest 2.5", "'2.5'"),
        ("eig A.npy --lowest 5", "there are 4 eigenvalues"),
        ("eig A.npy --index 0:4", "there are 4 eigenvalues"),
        ("eig A.npy --index 2", "I:J"),
        ("eig A.npy --index 2:1", "J in --index"),
        ("eig A.npy --interval 1:1", "LO below HI"),
        ("eig A.npy --interval nan:1", "'nan'"),
        ("eig A.npy --interval :1", "takes numbers"),
        ("eig A.npy --lowest 1 --index 0:1", "only one of"),
        ("eig A.npy --values-only --vectors X.npy", "only one of"),
        ("eig A.npy B.npy --problem 4", "1|2|3"),
        ("eig A.npy --problem 2", "need a B"),
        ("eig A.npy --precision half", "single|double"),
        ("eig A.npy --reduction 2", "auto|one-stage|two-stage"),
        ("bench eig --reduction band", "auto|one-stage|two-stage"),
        ("eig A.npy --device -1", "--device"),
        ("eig A.npy --tune cholesky_block", "NAME=VALUE"),
        ("eig A.npy --tune cholesky_block=big", "'big'"),
        ("eig A.npy --tune cholesky_block=0", "cholesky_block"),
        ("eig A.npy --tune warp=9", "warp"),
        ("solve", "one or two files"),
        ("solve A.npy B.npy B.npy", "one or two files"),
        ("solve A.npy --method lu", "auto|cg|gmres|bicgstab|jacobi"),
        ("solve A.npy --precond amg", "'amg'"),
        ("solve A.npy --tol 0", "above 0"),
        ("solve A.npy --tol nan", "'nan'"),
        ("solve A.npy --tol 1,5", "'1,5'"),
        ("solve A.npy --max-iterations 0", "--max-iterations"),
        ("solve A.npy --method cg --restart 5", "--method gmres"),
        ("solve A.npy --damping 0.5", "--method jacobi"),
        ("solve A.npy --fill-level 1", "--precond ilu"),
        ("solve A.npy --precond ilu --drop-tol 0.1", "--precond ilut"),
        ("solve A.npy --row-fill 5", "--precond ilut"),
        ("solve A.npy --subdomains 2", "block-jacobi and ras"),
        ("solve A.npy --precond block-jacobi --overlap 1", "--precond ras"),
        ("gen random C.npy", "--n"),
        ("gen sparse C.npy --n 3", "random|banded"),
        ("gen random C.npy --n 3 --type q", "s|d|c|z"),
        ("gen random C.npy --n 3 --bandwidth 1", "gen banded"),
        ("bench", "name an op"),
        ("bench symv dot", "'dot' is not an op"),
        ("bench symv --n 4,,8", "--n"),
        ("bench symv --n " + "1," * 64 + "1", "at most 64"),
        ("bench symv --type d,x", "'x'"),
        ("bench symv --repeat 0", "--repeat"),
    ],
)
def test_bad_usage_exits_2(line, phrase):
    save_pencil(4)
    refused(line, phrase)


@pytest.mark.parametrize(
    "command", ["eig A.npy --vectors X.npy", "solve A.npy --output x.npy", "bench symv --n 4"]
)
@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--backend abacus", "abacus"),
        ("--backend ./absent.so", "absent.so"),
        ("--backend cpu --device 99", "99"),
        ("--device 99", "99"),
    ],
)
def test_an_absent_backend_exits_3(command, options, phrase):
    save_pencil(4)
    refused(f"{command} {options}", phrase, status=3)


@pytest.mark.parametrize(
    "line", ["eig A.npy --vectors X.npy", "bench symv --n 4", "info", "--version", "eig --help"]
)
def test_a_full_standard_output_is_an_error(line):
    save_pencil(4)
    with open("/dev/full", "wb") as full:
        refused(line, "cannot write to standard output: No space left", stdout=full)
