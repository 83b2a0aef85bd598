"""A full disk, an interrupt or a broken standard stream leaves every file as it was."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

COMMAND = os.environ["EIGENPORT"]
RESULTS = Path(__file__).parents[2] / "docs/results/h100-standard.jsonl"

# The outputs are named out*.
WRITERS = [
    "eig A.npy --vectors out.npy",
    "eig stack.npy --vectors out.npy",
    "solve K.mtx --history out.txt --output out.mtx",
    "modes K.mtx --lowest 2 --history out.txt --vectors out.npy",
    "gen random out1.mtx.gz out2.npy --n 60",
    "gen laplace out1.mtx.gz out2.mtx --rhs out3.npy --n 6",
    "compare results.jsonl --html out.html",
]
PRINTERS = [line for line in WRITERS if line.startswith(("eig", "modes"))]


def start(line, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([COMMAND, *line.split()], text=True, **options)


def run(line, **options):
    with start(line, **options) as process:
        message = process.communicate(timeout=60)[1]
    return process.returncode, message


def outputs(line):
    return [Path(word) for word in line.split() if word.startswith("out")]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def with_old_outputs(line):
    """Of three, the first is new. Returns the directory's contents."""
    for path in outputs(line)[-2:]:
        path.write_text("old")
    return files()


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    for line in ("gen random A.npy --n 30", "gen laplace K.mtx --n 6"):
        assert run(line, cwd=directory)[0] == 0
    stack = (directory / "A.npy").read_bytes().replace(b"(30, 30), }  ", b"(1,30,30), } ")
    (directory / "stack.npy").write_bytes(stack)
    shutil.copy(RESULTS, directory / "results.jsonl")
    return directory


@pytest.fixture(autouse=True, params=["unnamed", "named"])
def temporaries(request, inputs, tmp_path, monkeypatch):
    """Each test runs on a file system that has files without names, and on one that has not."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    if request.param == "named":
        monkeypatch.setenv("LD_PRELOAD", os.environ["EIGENPORT_NO_UNNAMED_FILES"])
        monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    return request.param


@pytest.mark.parametrize("line", WRITERS)
def test_a_disk_that_fills(line):
    assert run(line)[0] == 0
    sizes = [path.stat().st_size for path in outputs(line)]
    for path in outputs(line):
        path.unlink()
    before = with_old_outputs(line)
    for room in {0, max(sizes) // 2, *(size - 1 for size in sizes)}:
        status, message = run(
            line,
            preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room,) * 2),
        )
        assert status == 2
        assert "cannot write out" in message
        assert "File too large" in message
        assert files() == before


def holds_output(process, count):
    links = [os.path.realpath(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    return len({link for link in links if "/#" in link or "/.eigenport-" in link}) == count


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "XCPU", "KILL"])
@pytest.mark.parametrize(
    "line",
    [
        "eig slow.mtx --vectors out.npy",
        "solve slow.mtx --history out.txt --output out.npy",
        "modes slow.mtx --lowest 1 --history out.txt --vectors out.npy",
        "compare slow.mtx --html out.html",
        "gen random out1.mtx.gz out2.mtx --n 3000",
    ],
)
def test_an_interrupt(line, name, temporaries):
    def as_from_a_terminal():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)

    os.mkfifo("slow.mtx")
    before = with_old_outputs(line)
    with start(line, preexec_fn=as_from_a_terminal) as process:
        while True:
            assert process.poll() is None
            with contextlib.suppress(FileNotFoundError):
                if holds_output(process, len(outputs(line))):
                    break
            time.sleep(0.001)
        process.send_signal(signal.Signals["SIG" + name])
        assert process.wait() == -signal.Signals["SIG" + name]
    if (name, temporaries) == ("KILL", "named"):  # nothing can remove them
        for _ in outputs(line):
            next(Path().glob(".eigenport-*")).unlink()
    assert files() == before


@pytest.mark.parametrize("line", PRINTERS)
def test_a_reader_that_has_quit(line):
    before = with_old_outputs(line)
    reader, writer = os.pipe()
    os.close(reader)
    assert run(line, stdout=writer)[0] == -signal.SIGPIPE
    os.close(writer)
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        *PRINTERS,
        "compare results.jsonl",
        "bench symv --n 8 --backend cpu --json",
        "check axpby --backend cpu --max-order 2",
        "info --backend cpu",
        "eig --help",
        "--version",
    ],
)
def test_standard_output_that_is_full_or_closed(line):
    before = with_old_outputs(line)
    with Path("/dev/full").open("wb") as full:
        for options in ({"stdout": full}, {"preexec_fn": lambda: os.close(1)}):
            status, message = run(line, **options)
            assert status == 2
            assert "cannot write to standard output" in message
            assert files() == before


@pytest.mark.parametrize("line", WRITERS)
def test_reports_stay_out_of_the_files_when_standard_error_is_closed(line):
    assert run(line)[0] == 0
    expected = files()
    with_old_outputs(line)
    assert run(line, preexec_fn=lambda: os.close(2))[0] == 0
    assert files() == expected
