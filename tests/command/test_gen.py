"""eigenport gen."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import TYPES, refused, run, spectrum


@pytest.mark.parametrize("letter", TYPES)
@pytest.mark.parametrize("kind", ["random", "banded --bandwidth 3"])
def test_pencils_are_hermitian_and_definite(kind, letter):
    for seed, n in enumerate([1, 2, 3, 5, 16, 17, 150]):
        run(f"gen {kind} A.npy B.npy --n {n} --type {letter} --seed {seed}")
        a, b = np.load("A.npy"), np.load("B.npy")
        assert a.dtype == b.dtype == TYPES[letter]
        assert np.array_equal(a, a.conj().T)
        assert np.array_equal(b, b.conj().T)
        assert np.abs(a).max() <= 0.5
        assert np.abs(spectrum(b) - 2).max() <= 1
    distance = np.abs(np.subtract.outer(range(n), range(n)))
    assert np.array_equal(a != 0, distance <= (n if kind == "random" else 3))


@pytest.mark.parametrize("letter", TYPES)
@pytest.mark.parametrize("kind", ["random", "banded", "banded --bandwidth 0"])
def test_every_format_holds_the_same_pencil(kind, letter):
    outputs = []
    for files in ("A.npy B.npy", "A.mtx B.mtx.gz"):
        run(f"gen {kind} {files} --n 9 --type {letter}")
        outputs.append(run(f"eig {files} --precision double").stdout)
    assert outputs[0] == outputs[1]
    assert Path("B.mtx.gz").read_bytes().startswith(b"\x1f\x8b")


def test_only_the_seed_decides():
    matrices = []
    for seed, threads in ((5, "1"), (5, "3"), (6, "1")):
        environment = {**os.environ, "OMP_NUM_THREADS": threads}
        run(f"gen random A.npy --n 300 --seed {seed}", env=environment)
        matrices.append(np.load("A.npy"))
    assert np.array_equal(matrices[0], matrices[1])
    assert abs(np.corrcoef(matrices[0].flat, matrices[2].flat)[0, 1]) < 0.02
    assert matrices[0].std() == pytest.approx(12**-0.5, rel=0.01)


def test_a_failure_writes_neither_file():
    refused("gen random A.npy nowhere/B.npy --n 3", "nowhere/B.npy")
    refused("gen random A.npy B.txt --n 3", "B.txt", ".mtx.gz")
    refused("gen random A.npy ./A.npy --n 3", "the same file")
    refused("gen random A.npy B.npy --n 2000000000", "GB of memory", status=3)
