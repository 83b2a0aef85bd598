/* One process of the PETSc peer. It takes a block of rows of the job in the file that it is given.
 * On several processes the preconditioner is block Jacobi, with the factorization in each block. */
#include "bench/clock.h"
#include "cli.h"
#include "peers/petsc/parcel.h"

#include <fcntl.h>
#include <petscksp.h>
#include <sys/mman.h>
#include <unistd.h>

static_assert(sizeof(PetscInt) == sizeof(int32_t) && sizeof(PetscScalar) == sizeof(double),
              "PETSc must have 32-bit indices and real double precision");

/* A failure of PETSc's own prints its cause, and ends all processes. */
#define CHECK(call) PetscCallAbort(PETSC_COMM_WORLD, call)

static PetscMPIInt rank, ranks;
static PetscInt first_row, rows;
static Mat matrix;
static KSP solver;
static Vec *inputs, *outputs;

/* All processes read one time, and so repeat their work equally often. */
double wall_seconds(void) {
    double now = MPI_Wtime();
    MPI_Bcast(&now, 1, MPI_DOUBLE, 0, PETSC_COMM_WORLD);
    return now;
}

static const char *synchronize(void) {
    MPI_Barrier(PETSC_COMM_WORLD);
    return nullptr;
}

static void assemble(egp_csr a) {
    PetscInt n = (PetscInt)a.rows;
    if (ranks == 1) {
        CHECK(MatCreateSeqAIJWithArrays(PETSC_COMM_WORLD, n, n, (PetscInt *)a.starts,
                                        (PetscInt *)a.columns, (PetscScalar *)a.values, &matrix));
        return;
    }
    PetscInt *starts = nullptr;
    PetscInt skipped = a.starts[first_row];
    CHECK(PetscMalloc1(rows + 1, &starts));
    for (PetscInt i = 0; i <= rows; i++) {
        starts[i] = a.starts[first_row + i] - skipped;
    }
    CHECK(MatCreateMPIAIJWithArrays(PETSC_COMM_WORLD, rows, rows, n, n, starts, a.columns + skipped,
                                    (const PetscScalar *)a.values + skipped, &matrix));
    CHECK(PetscFree(starts));
}

static const char *prepare(const job *task) {
    assemble(task->matrix);
    if (task->routine != ROUTINE_SPMV) {
        CHECK(KSPCreate(PETSC_COMM_WORLD, &solver));
        CHECK(KSPSetOperators(solver, matrix, matrix));
        CHECK(KSPSetFromOptions(solver));
        CHECK(KSPSetUp(solver));
        CHECK(KSPSetUpOnBlocks(solver));
    }
    return nullptr;
}

static const char *solve(const job *task, int64_t *iterations) {
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    PetscInt count = 0;
    CHECK(KSPSetTolerances(solver, task->tolerance, 0, 1e10, (PetscInt)task->max_iterations));
    CHECK(KSPSolve(solver, inputs[0], outputs[0]));
    CHECK(KSPGetConvergedReason(solver, &reason));
    CHECK(KSPGetIterationNumber(solver, &count));
    *iterations = count;
    bool swept = task->routine == ROUTINE_JACOBI && reason == KSP_DIVERGED_ITS;
    return reason > 0 || swept ? nullptr : KSPConvergedReasons[reason];
}

static const char *run(const job *task, int64_t *iterations) {
    if (solver) {
        return solve(task, iterations);
    }
    for (int64_t j = 0; j < task->c.cols; j++) {
        CHECK(MatMult(matrix, inputs[j], outputs[j]));
    }
    return nullptr;
}

static void release(void) {
    CHECK(KSPDestroy(&solver));
    CHECK(MatDestroy(&matrix));
}

/* GMRES restarts after 30 steps by default, and with this norm preconditions on the right. */
static void choose_method(routine work) {
    bool jacobi = work == ROUTINE_JACOBI;
    bool blocks = ranks > 1 && !jacobi;
    const char *method = jacobi ? KSPRICHARDSON : work == ROUTINE_ICCG ? KSPCG : KSPGMRES;
    const char *inverse = jacobi ? PCJACOBI : work == ROUTINE_ICCG ? PCICC : PCILU;
    CHECK(PetscOptionsSetValue(nullptr, "-ksp_type", method));
    CHECK(PetscOptionsSetValue(nullptr, "-ksp_norm_type", "unpreconditioned"));
    CHECK(PetscOptionsSetValue(nullptr, "-pc_type", blocks ? PCBJACOBI : inverse));
    CHECK(PetscOptionsSetValue(nullptr, "-sub_pc_type", inverse));
}

/* Vectors on this process's rows of each column. */
static Vec *wrap_columns(egp_view x) {
    Vec *columns = nullptr;
    CHECK(PetscMalloc1(x.cols, &columns));
    for (int64_t j = 0; j < x.cols; j++) {
        PetscScalar *own = egp_block(x, first_row, j, rows, 1).data;
        CHECK(ranks == 1 ? VecCreateSeqWithArray(PETSC_COMM_WORLD, 1, rows, own, &columns[j])
                         : VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, rows, (PetscInt)x.rows, own,
                                                 &columns[j]));
    }
    return columns;
}

int main(int argc, char **argv) {
    int file = argc == 2 ? open(argv[1], O_RDWR) : -1;
    const off_t bytes = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    parcel *p = bytes <= 0
                    ? MAP_FAILED
                    : mmap(nullptr, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (p == MAP_FAILED) {
        fputs("This program is started by 'eigenport bench --peer'.\n", stderr);
        return EXIT_BAD_INPUT;
    }
    job task = unpack(p);
    CHECK(PetscInitializeNoArguments());
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
    first_row = (PetscInt)(task.matrix.rows * rank / ranks);
    rows = (PetscInt)(task.matrix.rows * (rank + 1) / ranks) - first_row;
    inputs = wrap_columns(task.b);
    outputs = wrap_columns(task.c);
    choose_method(task.routine);

    const peer side = {
        .prepare = prepare, .run = run, .synchronize = synchronize, .release = release};
    job_times times = time_job(&side, &task, nullptr);
    if (rank == 0) {
        p->times = times;
    }
    release();
    CHECK(VecDestroyVecs((PetscInt)task.c.cols, &inputs));
    CHECK(VecDestroyVecs((PetscInt)task.c.cols, &outputs));
    return PetscFinalize();
}
