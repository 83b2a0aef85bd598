/* Times PCApply beside egp_precondition on a 7-point stencil with -edge points a side, and checks
 * that they give the same bits. */
#include <eigenport/petsc.h>
#include <eigenport/sparse.h>

enum { ROUNDS = 200, ROWS_A_ROUND = 10000 };

static PetscErrorCode assemble(PetscInt edge, PetscReal wind, Mat *a) {
    const PetscInt n = edge * edge * edge;
    PetscCall(MatCreateSeqAIJ(PETSC_COMM_SELF, n, n, 7, nullptr, a));
    for (PetscInt i = 0; i < n; i++) {
        PetscCall(MatSetValue(*a, i, i, 6 + 0.01 * (i % 7), INSERT_VALUES));
        for (PetscInt stride = 1; stride < n; stride *= edge) {
            if (i / stride % edge > 0) {
                PetscCall(MatSetValue(*a, i, i - stride, -1 - wind, INSERT_VALUES));
                PetscCall(MatSetValue(*a, i - stride, i, -1 + wind, INSERT_VALUES));
            }
        }
    }
    PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode plan_directly(egp_context *ctx, Mat a, egp_plan **plan) {
    PetscInt n = 0;
    PetscBool done;
    const PetscInt *starts, *columns;
    const PetscScalar *values;
    PetscCall(MatGetRowIJ(a, 0, PETSC_FALSE, PETSC_FALSE, &n, &starts, &columns, &done));
    PetscCall(MatSeqAIJGetArrayRead(a, &values));
    const egp_csr csr = {n, n, starts[n], starts, columns, values, EGP_F64, EGP_HOST};
    PetscCheck(egp_plan_solve(ctx, csr, nullptr, plan) == EGP_OK, PETSC_COMM_SELF, PETSC_ERR_LIB,
               "%s", egp_message(ctx));
    PetscCall(MatSeqAIJRestoreArrayRead(a, &values));
    return MatRestoreRowIJ(a, 0, PETSC_FALSE, PETSC_FALSE, &n, &starts, &columns, &done);
}

/* The two take turns, and each keeps its best round. */
static PetscErrorCode compare(egp_context *ctx, PetscInt edge, PetscReal wind) {
    const PetscInt n = edge * edge * edge, calls = ROWS_A_ROUND / n + 1;
    Mat a;
    PC pc;
    Vec r, z, expected;
    egp_plan *plan = nullptr;
    PetscCall(assemble(edge, wind, &a));
    PetscCall(plan_directly(ctx, a, &plan));
    PetscCall(PCCreate(PETSC_COMM_SELF, &pc));
    PetscCall(PCSetType(pc, PCEIGENPORT));
    PetscCall(PCSetOperators(pc, a, a));
    PetscCall(MatCreateVecs(a, &r, &z));
    PetscCall(VecDuplicate(z, &expected));
    PetscCall(VecSetRandom(r, nullptr));
    double bound = INFINITY, direct = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = MPI_Wtime();
        for (PetscInt call = 0; call < calls; call++) {
            PetscCall(PCApply(pc, r, z));
        }
        bound = fmin(bound, MPI_Wtime() - start);
        PetscScalar *from, *to;
        PetscCall(VecGetArrayPair(r, expected, &from, &to));
        const double middle = MPI_Wtime();
        for (PetscInt call = 0; call < calls; call++) {
            egp_precondition(plan, egp_host_matrix(EGP_F64, n, 1, from, n),
                             egp_host_matrix(EGP_F64, n, 1, to, n));
        }
        direct = fmin(direct, MPI_Wtime() - middle);
        PetscCall(VecRestoreArrayPair(r, expected, &from, &to));
    }
    PetscBool same;
    PetscCall(VecEqual(z, expected, &same));
    PetscCheck(same, PETSC_COMM_SELF, PETSC_ERR_PLIB, "the results differ");
    printf("{\"case\": \"`PCApply`, %s, n = %d\", \"seconds\": %.4g, "
           "\"peer\": \"`egp_precondition`\", \"peer_seconds\": %.4g}\n",
           wind ? "ILU" : "IC", n, bound / calls, direct / calls);
    egp_destroy_plan(plan);
    PetscCall(VecDestroy(&r));
    PetscCall(VecDestroy(&z));
    PetscCall(VecDestroy(&expected));
    PetscCall(PCDestroy(&pc));
    return MatDestroy(&a);
}

int main(int argc, char **argv) {
    PetscInt edge = 32;
    egp_context *ctx = nullptr;
    PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
    PetscCall(egp_petsc_register());
    PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-edge", &edge, nullptr));
    PetscCheck(egp_create(&ctx, &(egp_context_options){.backend = "cpu"}) == EGP_OK,
               PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", egp_message(ctx));
    PetscCall(compare(ctx, edge, 0));
    PetscCall(compare(ctx, edge, 0.3));
    egp_destroy(ctx);
    return PetscFinalize();
}
