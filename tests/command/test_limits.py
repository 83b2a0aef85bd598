"""Small files that stand for gigabytes are refused within 1 GiB of address space and seconds."""

import gzip
import os
import resource
from pathlib import Path

import pytest
from support import refused, run
from test_files import BANNER, CLEAN

MIB = 1 << 20


def set_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    if not os.environ.get("EIGENPORT_SANITIZED"):  # its shadow memory takes terabytes
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))


CAPPED = {"preexec_fn": set_caps, "env": {**os.environ, "OMP_NUM_THREADS": "2"}}


def write_bomb(start, repeated):
    """After its start, 2 GiB in gzip members of 1 MiB."""
    member = gzip.compress(repeated * (MIB // len(repeated)))
    Path("A").write_bytes(gzip.compress(start.encode("latin-1")) + member * 2048)


def npy(shape):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n"
    return f"\x93NUMPY\1\0{chr(len(header))}\0{header}"


COORDINATES = BANNER + "coordinate real general\n"
PADDING = "too many comments or blanks"
BOMBS = {
    "line for a banner": ("", b"x", "A:1: the line is longer"),
    "line for an entry": (COORDINATES + "3 3 1\n1 1 ", b"1", "A:3: the line is longer"),
    "one comment": (CLEAN + "%", b"x", "A:7: the line is longer"),
    "blanks": (CLEAN, b" \t", "A:7: the line is longer"),
    "zeros": ("", b"\0", "the line is longer"),
    "comments in the header": (COORDINATES, b"% a comment\n", PADDING),
    "comments after the entries": (CLEAN, b"% a comment\r", PADDING),
    "blank lines among the entries": (COORDINATES + "3 3 2\n1 1 1\n", b"   \n", PADDING),
    "padded entries": (COORDINATES + "3 3 999999\n", b"1 1 1\n".rjust(8192), PADDING),
    "entries past the count": (CLEAN, b"1 1 1\n", "A:7: more entries"),
    "duplicates": (COORDINATES + "3 3 300000000\n", b"1 1 1\n", "more than 256 for each element"),
    "data past the shape": (npy((2, 2)), b"\0", "more data than its header"),
    "npy header": ("\x93NUMPY\2\0\xff\xff\xff\x7f", b" ", "longer than 64 KiB"),
}


@pytest.mark.parametrize("command", ["eig", "solve"])
@pytest.mark.parametrize("bomb", BOMBS)
def test_gzip_bombs(command, bomb):
    start, repeated, phrase = BOMBS[bomb]
    write_bomb(start, repeated)
    refused(f"{command} A", phrase, **CAPPED)


def test_what_lies_just_within_the_limits():
    Path("A").write_text(CLEAN)
    clean = run("eig A").stdout
    Path("A").write_text(CLEAN.replace("\n", "\r\n" + ("%" * MIB + "\r\n") * 7, 2))
    assert run("eig A", **CAPPED).stdout == clean


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("header", "phrase"),
    [
        (BANNER + "array real general\n90000 90000\n1\n", "more than the file"),
        (COORDINATES + "90000 90000 1000000000\n1 1 1\n", "more than the file"),
        (npy((90000, 90000)), "more than the file"),
        (npy((10**9, 2, 2)), "more than the file"),
        (npy((10**8, 0, 0)), "an empty array"),
    ],
    ids=["array", "coordinates", "npy", "stack", "empty stack"],
)
def test_headers_that_promise_too_much(header, phrase, pack):
    Path("A").write_bytes(pack(header.encode("latin-1")))
    for command in "eig A", "solve A", "modes A --lowest 1", "bench spmv --matrix A --json":
        refused(command, phrase, **CAPPED)


@pytest.mark.parametrize("command", ["solve A", "modes A --lowest 1"])
def test_rows_without_entries(command):
    Path("A").write_text(COORDINATES + "9000000 9000000 1\n1 1 1\n")
    refused(command, "9000000 rows but only 1 entries", **CAPPED)


def test_a_pipe_that_promises_too_much():
    for header, phrase in (
        (BANNER + "array real general\n4000 4000\n1\n", "ends after 1 of its 16000000"),
        (npy((4000, 4000)), "ends inside its data"),
    ):
        refused("eig /dev/stdin --backend cpu", phrase, input=header, encoding="latin-1", **CAPPED)


@pytest.mark.skipif(bool(os.environ.get("EIGENPORT_SANITIZED")), reason="there is no memory cap")
@pytest.mark.parametrize(
    ("command", "start", "repeated"),
    [
        ("eig A --backend cpu", npy((16384, 16384)), b"\0"),
        ("solve A", COORDINATES + "90000 90000 300000000\n", b"1 1 1\n"),
        ("solve A", COORDINATES + "100000000 100000000 100000000\n", b"1 1 1\n"),
    ],
    ids=["dense", "entries", "rows"],
)
def test_a_true_header_past_the_memory_cap(command, start, repeated):
    write_bomb(start, repeated)
    refused(command, "ulimit -v allows 1.07 GB", status=3, **CAPPED)


@pytest.mark.parametrize("repeated", [b" ", b"[", b"# a comment\n"])
def test_endless_results(repeated):
    write_bomb("", repeated)
    refused("compare A", "at most 16 MiB", **CAPPED)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [("[" * MIB, "depth"), ("[" + "{}," * (5 * MIB) + "{}]", "values")],
    ids=["nested", "crowded"],
)
def test_results_that_swell_in_memory(text, phrase):
    Path("A").write_text(text)
    refused("compare A", phrase, **CAPPED)
