"""Files read into CSR, which is seen through the inverse that solve finds."""

import gzip
import json

import numpy as np
import pytest
from support import data_file, refused, run
from test_files import BANNER, BROKEN, MATRIX, SPELLINGS, write

NO_FAULT_HERE = ["one triangle", "skew", "complex symmetric", "complex diagonal", "both triangles"]


def assert_read_as(path, matrix):
    np.save("b", np.asarray(matrix, float))
    run(["solve", path, "b.npy", "--output", "x.npy", "--tol", "1e-13", "--precision", "double"])
    np.testing.assert_allclose(np.load("x.npy"), np.eye(len(matrix)), rtol=0, atol=1e-10)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_one_matrix(spelling):
    write(SPELLINGS[spelling])
    assert_read_as("A.mtx", MATRIX)


def test_spellings_give_one_matrix_to_modes_and_bench():
    def outcome(name):
        write(SPELLINGS[name])
        line = json.loads(run("bench spmv --matrix A.mtx --repeat 1 --json").stdout)
        return run("modes A.mtx --lowest 3").stdout, line["entries"], line["error"]

    assert outcome("all at once") == outcome("clean")


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("coordinate real skew-symmetric\n2 2 1\n2 1 3\n", [[0, -3], [3, 0]]),
        ("coordinate real skew-symmetric\n2 2 1\n1 2 3\n", [[0, 3], [-3, 0]]),
        ("array integer skew-symmetric\n2 2\n3\n", [[0, -3], [3, 0]]),
        ("coordinate pattern symmetric\n2 2 2\n2 1\n2 2\n", [[0, 1], [1, 1]]),
        ("coordinate integer general\n2 2 4\n2 2 1\n1 2 5\n1 1 2\n1 2 -1\n", [[2, 4], [0, 1]]),
        ("array real general\n2 2\n1\n2\n0\n4\n", [[1, 0], [2, 4]]),
    ],
)
def test_symmetries_and_fields(text, matrix):
    write(BANNER + text)
    assert_read_as("A.mtx", matrix)


@pytest.mark.parametrize("code", ["<f8", ">f4", "<i2"])
@pytest.mark.parametrize("order", "CF")
def test_npy(code, order):
    a = np.random.default_rng(0).integers(-3, 4, (70, 70)) // 3 + 80 * np.eye(70)
    np.save("A", a.astype(code, order=order))
    assert_read_as("A.npy", a)


@pytest.mark.parametrize("fault", [name for name in BROKEN if name not in NO_FAULT_HERE])
def test_broken_matrix_market(fault):
    content, phrase = BROKEN[fault]
    write(content)
    refused("solve A.mtx --output x.npy", "A.mtx", phrase.replace("A(3, 2) = nan", "= nan"))


def test_what_only_a_sparse_reader_refuses():
    write(BROKEN["both triangles"][0])
    refused("solve A.mtx", "(2, 1) and its mirror")
    write(BROKEN["complex symmetric"][0])
    refused("solve A.mtx", "A.mtx: holds complex numbers")
    np.save("A", np.eye(2, dtype=complex))
    refused("solve A.npy", "A.npy: holds complex numbers")
    write(BANNER + "coordinate real general\n2000000000 2000000000 1\n1 1 1\n")
    refused("solve A.mtx", "A.mtx", "rows")


ENTRIES = 150_000


def long_file(end="\n"):
    """Several of the reader's buffers of shuffled duplicates. Returns its lines and its matrix."""
    random = np.random.default_rng(0)
    rows, cols, values = random.integers(1, 10, (3, ENTRIES))
    values[rows == cols] *= 20
    matrix = np.zeros((9, 9))
    np.add.at(matrix, (rows - 1, cols - 1), values)
    lines = [f"{i} {j} {v}.000000000{end}" for i, j, v in zip(rows, cols, values, strict=True)]
    return [f"{BANNER}coordinate real general{end}", f"9 9 {ENTRIES}{end}", *lines], matrix


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " % note\n\n"])
def test_a_long_file(end):
    lines, matrix = long_file(end)
    lines[0] = lines[0].replace("% note", "")
    write(gzip.compress("".join(lines).rstrip().encode(), 1))
    assert_read_as("A.mtx", matrix)


def test_faults_far_into_a_long_file():
    lines, _ = long_file("\r\n")
    write("".join([*lines[:140_000], "1 1 x\r\n", *lines[140_001:]]))
    refused("solve A.mtx", "A.mtx:140001: 'x' is not a number")
    write("".join(lines + lines[-3:]))
    refused("solve A.mtx", f"A.mtx:{ENTRIES + 3}: more entries")
    write("".join(lines[:-1]))
    refused("solve A.mtx", f"ends after {ENTRIES - 1} of its {ENTRIES}")
    write(gzip.compress("".join(lines).encode(), 1)[:-9999])
    refused("solve A.mtx", "cut short")


@pytest.mark.parametrize("name", ["free_format", "crlf_free_format", "fortran_d_exponent"])
def test_published_formats(name):
    matrix = np.diag([1, 10.5, 0.015, -280, 12])
    matrix[0, 3], matrix[3, 1], matrix[3, 4] = 6, 250.5, 33.32
    assert_read_as(data_file(f"formats/{name}.mtx"), matrix)
