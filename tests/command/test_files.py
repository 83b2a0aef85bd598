"""Matrix Market and .npy files, as users save them and as they break."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from support import TYPES, assert_spectrum, data_file, refused, run, save_pencil, spectrum, values

BANNER = "%%MatrixMarket matrix "
CLEAN = BANNER + "coordinate real symmetric\n3 3 4\n1 1 2\n2 1 -1.5e0\n3 2 0.25\n3 3 7\n"
MATRIX = np.array([[2, -1.5, 0], [-1.5, 0, 0.25], [0, 0.25, 7]])
HERMITIAN = np.array([[1, 2 - 3j, 4j], [2 + 3j, 5, 6], [-4j, 6, 7]])


def write(content, name="A.mtx"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


SPELLINGS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": gzip.compress(CLEAN[:60].encode()) + gzip.compress(CLEAN[60:].encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "padding": CLEAN.replace(" ", "   ").replace("\n", " \n  "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "comments": CLEAN.replace("\n", "\n% é 1 2 3\n").replace("0.25", "0.25 % note"),
    "upper case": CLEAN.upper(),
    "one percent sign": CLEAN[1:],
    "no last newline": CLEAN.rstrip(),
    "D exponents": CLEAN.replace("-1.5e0", "-0.15D+01").replace("0.25", "+25." + "0" * 30 + "d-2"),
    "Q and bare exponents": CLEAN.replace("-1.5e0", "-15Q-1").replace("0.25", "25.-002"),
    "comments around the banner": "% made by hand\n" + CLEAN.replace("\n", " % a note\n", 1),
    "all at once": "\ufeff"
    + CLEAN.title().replace("E0", "D+00").replace(" ", "\t").replace("\n", "\r\n\r\n% note\r\n"),
    "upper triangle": CLEAN.replace("2 1 -", "1 2 -"),
    "duplicates": CLEAN.replace("3 3 4", "3 3 5").replace("3 3 7", "3 3 3\n3 3 4"),
    "general": CLEAN.replace("symmetric\n3 3 4", "general\n3 3 6\n1 2 -1.5\n2 3 .25"),
    "array": BANNER + "array double general\n3 3\n" + "\n".join(map(str, MATRIX.flat)),
    "packed array": BANNER + "array real symmetric\n3 3\n2\n-1.5\n0\n0\n.25\n7.\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_one_matrix(spelling):
    write(SPELLINGS[spelling])
    np.save("A", MATRIX)
    assert run("eig A.mtx").stdout == run("eig A.npy").stdout


def test_a_pipe_and_an_odd_name():
    write(CLEAN, "-a b%s.txt")
    assert_spectrum(run(["eig", "--", "-a b%s.txt"]), spectrum(MATRIX))
    assert_spectrum(run("eig /dev/stdin", input=CLEAN), spectrum(MATRIX))


@pytest.mark.parametrize(
    "text",
    [
        "array complex hermitian\n3 3\n1 0\n2 3\n0 -4\n5 0\n6 0\n7 0\n",
        "coordinate complex hermitian\n3 3 6\n1 1 1 0\n1 2 2 -3\n3 1 0 -4\n2 2 5 0\n2 3 6 0\n"
        "3 3 7 0\n",
    ],
)
def test_hermitian_files_are_not_conjugated(text):
    write(BANNER + text)
    w = values(run("eig A.mtx --vectors X.npy"))
    x = np.load("X.npy")
    np.testing.assert_allclose((x * w) @ x.conj().T, HERMITIAN, rtol=0, atol=1e-13)


@pytest.mark.parametrize("shift", range(3))
def test_line_numbers_survive_the_buffer_edge(shift):
    write(CLEAN.replace("\n", " " * shift + "\r\n" + "%\r\n" * 400_000, 1).replace("7", "x"))
    refused("eig A.mtx", "A.mtx:400006: 'x'")


def test_numbers_are_read_exactly():
    for word in "9007199254740993", "9007199254740993.001", "1e23", "4.9e-324", "1.79769e308":
        write(f"{BANNER}array real general\n1 1\n{word}\n")
        assert values(run("eig A.mtx")) == [float(word)]


def test_random_numbers_are_read_and_written_as_python_does():
    """With no residual to reduce, solve writes its guess again."""
    random = np.random.default_rng(0)
    n = 100_000
    x = random.uniform(-10, 10, n) * 10.0 ** random.integers(-99, 99, n)
    x[::2] = random.uniform(-10, 10, n // 2) * 10.0 ** random.integers(-7, 19, n // 2)
    words = [f"{v:.{digits}g}" for v, digits in zip(x, random.integers(1, 25, n), strict=True)]
    write(f"{BANNER}array real general\n{n} 1\n" + "\n".join(words), "x.mtx")
    ones = "".join(f"{i} {i}\n" for i in range(1, n + 1))
    write(f"{BANNER}coordinate pattern general\n{n} {n} {n}\n{ones}")
    run("solve A.mtx x.mtx --guess x.mtx --output y.mtx")
    assert Path("y.mtx").read_text().split()[7:] == [f"{float(word):.17g}" for word in words]


BROKEN = {
    "empty": ("", "A.mtx: the file is empty"),
    "no banner": (CLEAN.split("\n", 1)[1], "A.mtx:1: neither"),
    "short banner": (CLEAN.replace(" symmetric", ""), "A.mtx:1: the banner"),
    "layout": (CLEAN.replace("coordinate", "sparse"), "'sparse'"),
    "field": (CLEAN.replace("real", "quaternion"), "'quaternion'"),
    "symmetry": (CLEAN.replace("symmetric", "lower"), "'lower'"),
    "pattern array": (BANNER + "array pattern general\n1 1\n", "coordinate layout"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "no size": (CLEAN.replace("3 3 4", "3 3"), "A.mtx:2: expected the size line"),
    "negative size": (CLEAN.replace("3 3 4", "-3 -3 4"), "A.mtx:2: expected the size line"),
    "endless size": (CLEAN.replace("3 3 4", "3 3 " + "9" * 30), "A.mtx:2: expected the size"),
    "too many rows": (CLEAN.replace("3 3 4", "3000000000 3000000000 4"), "more than 2147483647"),
    "oblong symmetric": (CLEAN.replace("3 3 4", "3 4 4"), "square"),
    "oblong": (BANNER + "array real general\n1 2\n1\n2\n", "1 x 2, not square"),
    "huge claim": (BANNER + "array real general\n1000000 1000000\n1\n", "more than the file can"),
    "huge gzip claim": (gzip.compress(CLEAN.replace("3 4", "3 9999999").encode()), "more than"),
    "too few": (CLEAN.replace("3 3 4", "3 3 5"), "A.mtx:6: the file ends after 4 of its 5"),
    "too many": (CLEAN + "2 2 1\n", "A.mtx:7: more entries than the 4"),
    "row 0": (CLEAN.replace("1 1 2", "0 1 2"), "A.mtx:3: the row is '0'"),
    "column 4": (CLEAN.replace("3 2 0", "3 4 0"), "A.mtx:5: the column is '4'"),
    "no value": (CLEAN.replace(" 0.25", ""), "A.mtx:5: by the banner an entry has 3"),
    "extra value": (CLEAN.replace("0.25", "0.25 1"), "this line has 4"),
    "decimal comma": (CLEAN.replace("0.25", "0,25"), "A.mtx:5: '0,25' is not a number"),
    "cut exponent": (CLEAN.replace("0.25", "2.5e"), "A.mtx:5: '2.5e' is not a number"),
    "no-break space": (CLEAN.replace(" 0.25", "\xa00.25"), "A.mtx:5: holds a character that is"),
    "escape": (CLEAN.replace("0.25", "\x1b[2J"), "'?[2J'"),
    "NUL": (CLEAN.replace("0.25", "0.2\x005"), "A.mtx:5: holds a NUL"),
    "long line": (CLEAN.replace("0.25", "0" * (1 << 21)), "A.mtx:5: the line is longer"),
    "both triangles": (CLEAN.replace("3 3 7", "1 2 -1.5"), "A.mtx:6: (1, 2) and its mirror"),
    "NaN": (
        CLEAN.replace("0.25", "NaN"),
        "A(3, 2) = nan is not finite (row and column count from 1)",
    ),
    "overflow": (CLEAN.replace("7", "1e999"), "A(3, 3) = inf"),
    "one triangle": (CLEAN.replace("symmetric", "general"), "A(2, 1) = -1.5 but A(1, 2) = 0"),
    "skew": (BANNER + "array real skew-symmetric\n3 3\n1\n2\n3\n", "A(3, 2) = 3 but A(2, 3) = -3"),
    "complex symmetric": (BANNER + "coordinate complex symmetric\n2 2 1\n2 1 0 1\n", "not Hermit"),
    "complex diagonal": (BANNER + "array complex hermitian\n1 1\n1 2\n", "1+2i is not real"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-4], "cut short"),
    "damaged gzip": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_matrix_market(fault):
    content, phrase = BROKEN[fault]
    write(content)
    refused("eig A.mtx --vectors X.npy", "A.mtx", phrase)


def test_unreadable_paths():
    refused("eig absent.mtx", "absent.mtx: No such file")
    refused("eig .", "Is a directory")


def test_an_order_past_memory_exits_3():
    write(BANNER + "coordinate real symmetric\n2000000000 2000000000 1\n1 1 1\n")
    refused("eig A.mtx --backend cpu", "order 2000000000", "GB of memory", status=3)


@pytest.mark.parametrize(
    "code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
)
@pytest.mark.parametrize("layout", ["<C", ">F"])
def test_npy_types_and_orders(code, layout):
    a, _ = save_pencil(35, "z")
    a = {"b": a.real > 0, "i": a.real * 50, "u": abs(a.real) * 100, "f": a.real, "c": a}[code[0]]
    a = a.astype(layout[0] + code, order=layout[1])
    np.save("A", a)
    np.save("plain", a.astype(complex if code[0] == "c" else float, order="F"))
    given = run("eig A.npy --precision double --vectors X.npy")
    assert given.stdout == run("eig plain.npy --vectors Y.npy").stdout
    assert np.array_equal(np.load("X.npy"), np.load("Y.npy"))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_versions_gzipped(version):
    with gzip.open("A.npy.gz", "wb") as file:
        np.lib.format.write_array(file, HERMITIAN, (version, 0))
    assert_spectrum(run("eig A.npy.gz"), spectrum(HERMITIAN))


def test_half_precision_extremes():
    for number in (2.0**-24, -(2.0**-14), 65504.0):
        np.save("A", np.array([[number]], np.float16))
        assert values(run("eig A.npy --precision double")) == [number]
    np.save("A", np.array([[np.inf]], np.float16))
    refused("eig A.npy", "A(0, 0) = inf")


@pytest.mark.parametrize(
    ("array", "phrase"),
    [
        (np.zeros((2, 2, 3, 3)), "reshape a stack"),
        (np.zeros(3), "1-D array"),
        (np.zeros(()), "0-D array"),
        (np.zeros((2, 3)), "2 x 3, not square"),
        (np.zeros((2, 2), "U1"), "type is 'U1'"),
        (np.zeros((2, 2), object), "type is 'O'"),
        (np.zeros((2, 2), "f8,f8"), "has fields"),
        (
            np.array([[1, np.nan], [0, 1]]),
            "A(0, 1) = nan is not finite (row and column count from 0)",
        ),
        (np.array([[1, 1, 2], [1.1, 1, 3], [2.5, 3, 1]]), "A(2, 0) = 2.5 but A(0, 2) = 2"),
        (np.array([[1, 1e-9], [0, 1]]), "not symmetric"),
    ],
)
def test_unsuitable_arrays(array, phrase):
    np.save("A", array)
    refused("eig A.npy", "A.npy", phrase)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        (b"NUMPY", b"NUMBY", "neither"),
        (b"NUMPY\1", b"NUMPY\4", "version 4"),
        (b"NUMPY\1", b"NUMPY\2", "longer than"),
        (b"False", b"Maybe", "fortran_order"),
        (b"shape", b"shapa", "no valid shape"),
        (b"(3, 3)", b"(3,-3)", "no valid shape"),
        (b"(3, 3), }" + b" " * 14, b"(99999999, 99999999), }", "more than the file holds"),
        (b"(3, 3)", b"(1, 1)", "more data than its header"),
    ],
)
def test_broken_npy_headers(old, new, phrase):
    np.save("A", np.eye(3))
    write(Path("A.npy").read_bytes().replace(old, new), "A.npy")
    refused("eig A.npy", "A.npy", phrase)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("length", [1, 9, 50, 128, 199])
def test_cut_npy(length, pack):
    np.save("A", MATRIX)
    write(pack(Path("A.npy").read_bytes()[:length]), "A.npy")
    refused("eig A.npy", "A.npy", "the file")


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("order", "CF")
def test_the_lower_triangle_is_used_and_every_tile_is_checked(letter, order):
    a = save_pencil(300, letter)[0].astype(TYPES[letter])
    clean = run("eig A.npy --lowest 2 --vectors X.npy").stdout
    np.save("A", np.array(a + np.triu(a, 1) * 4 * np.finfo(a.dtype).eps, a.dtype, order=order))
    assert run("eig A.npy --lowest 2 --vectors Y.npy").stdout == clean
    assert np.array_equal(np.load("X.npy"), np.load("Y.npy"))
    for i, j, fault in (299, 0, 1), (130, 127, 1), (256, 299, np.nan), (128, 128, np.inf):
        flawed = a.copy(order)
        flawed[i, j] += fault
        np.save("A", flawed)
        refused("eig A.npy", f"A({i}, {j}) = ")


def test_a_long_npy_is_read_in_slices():
    n = 750
    diagonal = np.random.default_rng(0).permutation(n) + 1.0
    np.save("A", np.diag(diagonal))
    assert_spectrum(run("eig A.npy"), np.sort(diagonal))
    write(Path("A.npy").read_bytes() + b" ", "A.npy")
    refused("eig A.npy", "more data than its header")


def test_asymmetry_within_rounding_is_accepted():
    np.save("A", MATRIX + 1e-16 * np.triu(MATRIX) * 3)
    assert_spectrum(run("eig A.npy"), spectrum(MATRIX))


def test_faults_name_the_right_matrix():
    np.save("A", MATRIX)
    np.save("B", np.diag([1, np.inf, 1]))
    refused("eig A.npy B.npy", "B.npy: B(1, 1) = inf")
    np.save("B", np.eye(2))
    refused("eig A.npy B.npy", "A (A.npy) has order 3", "B (B.npy) has order 2")
    for scale, fault in ((1e39, "overflows"), (1e-50, "underflows")):
        np.save("B", np.eye(3) * scale)
        refused("eig A.npy B.npy --precision single", "B(0, 0)", f"{fault} single precision")


@pytest.mark.parametrize(
    ("name", "matrix"),
    [
        ("array_hermitian", [[1, 0, 0], [22 + 1j, 2, 0], [33 + 1j, 44 + 1j, 3]]),
        ("coord_hermitian", [[0, 0, 0], [0, 0, 0], [10 + 1j, 20 + 2j, 30]]),
        ("pattern_symmetric", [[0, 0, 0], [0, 0, 0], [1, 1, 0]]),
        ("duplicate_explicit_zero", [[0, 0, 0], [0, 0, 0], [10, 20, 30]]),
        ("integer_no_entries", np.zeros((10, 10))),
    ],
)
def test_published_formats(name, matrix):
    assert_spectrum(run(["eig", data_file(f"formats/{name}.mtx")]), spectrum(matrix))


def test_published_upper_triangle():
    w = values(run(["eig", data_file("formats/symmetric_upper.mtx")]))
    assert np.sum(w**2) == pytest.approx(24)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("free_format", "A(4, 2) = 250.5 but"),
        ("crlf_free_format", "A(4, 2) = 250.5 but"),
        ("fortran_d_exponent", "A(4, 2) = 250.5 but"),
        ("coord_skew", "A(3, 2) = 20 but A(2, 3) = -20"),
        ("array_general", "3 x 2"),
        ("truncated", "12 entries"),
        ("index_out_of_range", ":5: the row is '5000'"),
        ("zero_based", ":5: the row is '0'"),
    ],
)
def test_published_formats_that_are_no_eigenproblem(name, phrase):
    refused(["eig", data_file(f"formats/{name}.mtx")], phrase)
