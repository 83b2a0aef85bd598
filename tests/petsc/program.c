/* A PETSc program that knows nothing of Eigenport. Each line of the file that it is given has the
 * options of one run: convection and diffusion on a grid, solved once for each of -steps. */
#include <petscksp.h>

enum { WIDTH = 14, HEIGHT = 17, ORDER = WIDTH * HEIGHT, MOST_STEPS = 8 };

typedef enum step { PLAIN, STIFFER, WIDER, ZERO_ROW, NOT_FINITE } step;
static const char *const step_names[] = {"plain", "stiffer", "wider", "zero", "nan"};

static PetscMPIInt rank, ranks;

/* Uneven and even. With -empty, one rank has none. */
static PetscInt own_rows(PetscBool empty) {
    const PetscInt shares[][4] = {{238}, {100, 138}, {50, 126, 62}, {30, 96, 44, 68}};
    const PetscInt *share = shares[ranks - 1];
    return !empty || rank > 1 ? share[rank] : rank == 0 ? share[0] + share[1] : 0;
}

static PetscErrorCode assemble(Mat a, step kind, PetscReal wind) {
    PetscInt first = 0, end = 0;
    PetscCall(MatGetOwnershipRange(a, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        const PetscInt x = i % WIDTH, y = i / WIDTH;
        const PetscInt columns[] = {i,
                                    x > 0 ? i - 1 : -1,
                                    x < WIDTH - 1 ? i + 1 : -1,
                                    y > 0 ? i - WIDTH : -1,
                                    y < HEIGHT - 1 ? i + WIDTH : -1,
                                    kind == WIDER && i + 3 < ORDER ? i + 3 : -1,
                                    kind == WIDER ? i - 3 : -1};
        PetscScalar values[] = {4 + 0.01 * (i % 7), -1 - wind, -1 + wind, -1, -1, 0.1, 0.1};
        values[0] += kind == STIFFER ? 50 * (i % 3) : 0;
        if (i == ORDER - 1 && kind == ZERO_ROW) {
            PetscCall(PetscArrayzero(values, 7));
        }
        values[0] = i == ORDER - 1 && kind == NOT_FINITE ? NAN : values[0];
        PetscCall(MatSetValues(a, 1, &i, 7, columns, values, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY);
}

/* Prints each rank's reason, the iterations and the true residual. */
static PetscErrorCode solve(KSP ksp, Mat a, PetscBool transposed) {
    Vec x, b, r;
    KSPConvergedReason reason;
    PetscInt iterations = 0;
    PetscReal residual = 0;
    PetscCall(MatCreateVecs(a, &x, &b));
    PetscCall(VecDuplicate(b, &r));
    PetscCall(VecSet(b, 1 / sqrt(ORDER)));
    PetscCall((transposed ? KSPSolveTranspose : KSPSolve)(ksp, b, x));
    PetscCall(KSPGetConvergedReason(ksp, &reason));
    PetscCall(KSPGetIterationNumber(ksp, &iterations));
    PetscCall((transposed ? MatMultTranspose : MatMult)(a, x, r));
    PetscCall(VecAXPY(r, -1, b));
    PetscCall(VecNorm(r, NORM_2, &residual));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "solved %d %e", iterations, (double)residual));
    PetscCall(PetscSynchronizedPrintf(PETSC_COMM_WORLD, " %s", KSPConvergedReasons[reason]));
    PetscCall(PetscSynchronizedFlush(PETSC_COMM_WORLD, stdout));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "\n"));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    return VecDestroy(&r);
}

static PetscErrorCode run(void) {
    PetscBool empty = PETSC_FALSE, transposed = PETSC_FALSE, shell = PETSC_FALSE, given;
    PetscReal wind = 0;
    PetscInt count = MOST_STEPS, kind = PLAIN;
    char *steps[MOST_STEPS];
    PetscCall(PetscOptionsGetBool(nullptr, nullptr, "-empty", &empty, nullptr));
    PetscCall(PetscOptionsGetBool(nullptr, nullptr, "-transposed", &transposed, nullptr));
    PetscCall(PetscOptionsGetBool(nullptr, nullptr, "-shell", &shell, nullptr));
    PetscCall(PetscOptionsGetReal(nullptr, nullptr, "-wind", &wind, nullptr));
    PetscCall(PetscOptionsGetStringArray(nullptr, nullptr, "-steps", steps, &count, &given));

    Mat a, hidden = nullptr;
    KSP ksp;
    const PetscInt rows = own_rows(empty);
    PetscCall(MatCreate(PETSC_COMM_WORLD, &a));
    PetscCall(MatSetSizes(a, rows, rows, ORDER, ORDER));
    PetscCall(MatSetFromOptions(a));
    PetscCall(MatSetUp(a));
    if (shell) {
        PetscCall(MatCreateShell(PETSC_COMM_WORLD, rows, rows, ORDER, ORDER, nullptr, &hidden));
    }
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetTolerances(ksp, 1e-10, 0, PETSC_DEFAULT, 200));
    PetscCall(KSPSetFromOptions(ksp));
    for (PetscInt k = 0; k < PetscMax(count, 1); k++) {
        if (k < count) {
            PetscCall(PetscEListFind(NOT_FINITE + 1, step_names, steps[k], &kind, &given));
            PetscCall(PetscFree(steps[k]));
        }
        PetscCall(assemble(a, (step)kind, wind));
        /* PETSc's block methods remember a block's failure, whatever its type. */
        PC pc;
        PetscCall(KSPGetPC(ksp, &pc));
        PetscCall(PCSetFailedReason(pc, PC_NOERROR));
        PetscCall(KSPSetOperators(ksp, a, shell ? hidden : a));
        PetscCall(solve(ksp, a, transposed));
    }
    PetscCall(KSPDestroy(&ksp));
    PetscCall(MatDestroy(&hidden));
    return MatDestroy(&a);
}

int main(int argc, char **argv) {
    PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
    PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
    PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
    FILE *runs = fopen(argv[1], "r");
    PetscCheck(runs, PETSC_COMM_SELF, PETSC_ERR_FILE_OPEN, "cannot read %s", argv[1]);
    for (char line[1024]; fgets(line, sizeof line, runs);) {
        PetscOptions options;
        line[strcspn(line, "\n")] = '\0';
        PetscCall(PetscOptionsCreate(&options));
        PetscCall(PetscOptionsInsertString(options, line));
        PetscCall(PetscOptionsPush(options));
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "run %s\n", line));
        PetscCall(run());
        PetscCall(PetscOptionsPop());
        PetscCall(PetscOptionsDestroy(&options));
    }
    (void)fclose(runs);
    return PetscFinalize();
}
