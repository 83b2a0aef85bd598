"""An unchanged PETSc program with the preconditioner. Starting MPI is slow, so each number of ranks
runs all of its cases in one go."""

import os
import re
from collections import namedtuple

import pytest
from ranks import Ranks

FILES = os.environ["EIGENPORT_PETSC_FILES"].split(":")
OURS = "-sub_pc_type eigenport"
BLOCKS = f"-pc_type bjacobi {OURS}"
VIEW = "-ksp_view ::ascii_info_detail"
ILU = "-sub_pc_eigenport_type ilu"
FORMATS = ["baij -mat_block_size 2", "sbaij -mat_ignore_lower_triangular", "dense", "sell"]
FAILURES = "-steps zero,plain,nan,stiffer,zero,plain"

CASES = {
    "cg": f"{BLOCKS} -ksp_type cg {VIEW}",
    "schwarz cg": f"-pc_type asm -pc_asm_type basic {OURS} -ksp_type cg",
    "gmres": f"{BLOCKS} -wind 0.4 {VIEW}",
    "ilut": f"{BLOCKS} -wind 0.4 {VIEW} -sub_pc_eigenport_type ilut -sub_pc_eigenport_row_fill 7"
    " -sub_pc_eigenport_drop_tolerance 0.01",
    "values": f"{BLOCKS} -steps plain,stiffer,wider {VIEW}",
    "fresh values": f"{BLOCKS} -steps stiffer",
    "failing gmres": f"{BLOCKS} -wind 0.4 {FAILURES} {VIEW}",
    "failing cg": f"{BLOCKS} -ksp_type cg {FAILURES}",
    "failing schwarz": f"-pc_type asm {OURS} -ksp_type bcgs {FAILURES}",
    "unsymmetric ic": f"{BLOCKS} -wind 0.4 -sub_pc_eigenport_type ic {VIEW}",
}
# Our ILU(k) is the same matrix as PETSc's.
TWINS = {
    "blocks": "-pc_type bjacobi -wind 0.4",
    "several blocks": "-pc_type bjacobi -pc_bjacobi_local_blocks 3 -wind 0.4",
    "schwarz": "-pc_type asm -pc_asm_overlap 2 -wind 0.4 -steps plain,stiffer,wider",
    "fill": "-pc_type bjacobi -wind 0.4 -sub_pc_factor_levels 2 -sub_pc_eigenport_levels 2",
    "symmetric": "-pc_type bjacobi -ksp_type cg",
    "bicg": "-pc_type bjacobi -wind 0.4 -ksp_type bicg -steps plain,stiffer",
    "transposed": "-pc_type bjacobi -wind 0.4 -transposed",
}
CASES |= {f"our {name}": f"{options} {OURS} {ILU}" for name, options in TWINS.items()}
CASES |= {f"their {name}": f"{options} -sub_pc_type ilu" for name, options in TWINS.items()}
CASES |= {name: f"{BLOCKS} -mat_type {name} -steps plain,stiffer" for name in FORMATS}
SERIAL = {
    "alone": "-pc_type eigenport -ksp_type cg -ksp_view",
    "alone, parallel type": "-pc_type eigenport -ksp_type cg -mat_type mpiaij",
    "failing alone": f"-pc_type eigenport {FAILURES}",
}
PARALLEL = {
    "empty": f"{BLOCKS} -empty -ksp_type cg -steps plain,stiffer {VIEW}",
    "empty schwarz": f"-pc_type asm {OURS} -empty -wind 0.4 -steps plain,stiffer",
    "failing empty": f"{BLOCKS} -empty {FAILURES}",
}

Solve = namedtuple("Solve", "iterations residual reasons view")


@pytest.fixture(scope="module")
def ranks():
    with Ranks(*FILES) as started:
        yield started


def start(ranks, count, runs, **options):
    (ranks.directory / "runs").write_text("".join(f"{run}\n" for run in runs))
    words = ["petsc-program", "runs", "-dll_append", ranks.bin / "libeigenport_petsc.so"]
    return ranks.launch(count, words, **options)


def solves_of(ranks, count, cases, **options):
    result = start(ranks, count, cases.values(), **options)
    assert result.returncode == 0, result.stderr
    runs = re.split(r"^run .*\n", result.stdout, flags=re.MULTILINE)[1:]
    return {
        name: [
            Solve(int(iterations), float(residual), reasons.split(), view)
            for view, iterations, residual, reasons in re.findall(
                r"(.*?)solved (\d+) (\S+) ([^\n]*)\n", run, flags=re.DOTALL
            )
        ]
        for name, run in zip(cases, runs, strict=True)
    }


@pytest.fixture(scope="module", params=[1, 2, 3, 4])
def count(request):
    return request.param


@pytest.fixture(scope="module")
def solves(ranks, count):
    cases = CASES | (SERIAL if count == 1 else PARALLEL)
    return solves_of(ranks, count, cases, env={"OMP_NUM_THREADS": None})


def is_solved(solve, count):
    return solve.reasons == ["CONVERGED_RTOL"] * count and solve.residual < 1e-8


def test_solves(solves, count):
    for name, steps in solves.items():
        if not name.startswith(("failing", "unsymmetric")):
            assert steps, name
            assert all(is_solved(solve, count) for solve in steps), name


def test_ilu_takes_as_many_iterations_as_petscs(solves):
    for name in TWINS:
        ours, theirs = ([s.iterations for s in solves[f"{of} {name}"]] for of in ("our", "their"))
        assert ours == theirs, name


def test_view_shows_what_suits_each_block(solves, count):
    assert solves["cg"][0].view.count("colours, shift 0.\n") == count
    assert solves["gmres"][0].view.count("ILU(0)") == count
    assert solves["ilut"][0].view.count("ILUT, drop tolerance 0.01, row fill 7") == count
    assert count == 1 or solves["cg"][0].view.count("backend cpu, threads 1,") == count


def test_new_values_reuse_the_pattern(solves, count):
    plain, stiffer, wider = solves["values"]
    assert stiffer.view.count("analyses 1") == wider.view.count("analyses 2") == count
    assert stiffer[:2] == solves["fresh values"][0][:2]
    assert stiffer.iterations < plain.iterations


def test_formats_give_the_same_preconditioner(solves):
    for name in ["sbaij -mat_ignore_lower_triangular", "sell"]:
        assert [s.iterations for s in solves[name]] == [s.iterations for s in solves["values"][:2]]


def test_a_failure_reaches_all_ranks_and_good_values_end_it(solves, count):
    for name, steps in solves.items():
        if name.startswith("failing"):
            assert [s.reasons for s in steps[::2]] == [["DIVERGED_PC_FAILED"] * count] * 3, name
            assert all(is_solved(solve, count) for solve in steps[1::2]), name
    assert re.search("failed: .*NaN", solves["failing gmres"][2].view)
    assert solves["unsymmetric ic"][0].reasons == ["DIVERGED_PC_FAILED"] * count
    assert "not symmetric" in solves["unsymmetric ic"][0].view


@pytest.mark.parametrize(
    ("processes", "options", "cause"),
    [
        (2, "-pc_type eigenport", "with -sub_pc_type eigenport"),
        (2, f"{BLOCKS} -steps nan -ksp_error_if_not_converged", "NaN"),
        (1, "-pc_type eigenport -shell", "the type shell does not give"),
        (1, "-pc_type eigenport -pc_eigenport_backend abacus", "abacus"),
        (1, "-pc_type eigenport -pc_eigenport_drop_tolerance -1", "drop_tolerance"),
    ],
)
def test_errors_name_their_cause(ranks, processes, options, cause):
    result = start(ranks, processes, [options])
    assert result.returncode != 0
    assert re.search(f"Eigenport.*{cause}", result.stderr)


def test_on_a_device(ranks):
    modules = list(ranks.bin.glob("libeigenport-emulated*.so"))
    if not modules:
        pytest.skip("needs the emulator")
    run = f"{BLOCKS} -steps stiffer -empty -ksp_view -sub_pc_eigenport_backend {modules[0]}"
    for (solve,) in solves_of(ranks, 3, {"ic": run, "ilu": f"{run} -wind 0.4"}).values():
        assert is_solved(solve, 3)
        assert "backend emulated" in solve.view


def test_registration_call_gives_the_librarys_bits(ranks):
    result = ranks.launch(1, ["petsc-overhead", "-edge", "5"])
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("PCApply") == 2
