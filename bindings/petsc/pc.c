/* The PC type "eigenport": one process's matrix in a solve plan, of which PETSc applies M⁻¹. */
#include <eigenport/petsc.h>
#include <eigenport/sparse.h>

#include <omp.h>
#include <petsc/private/pcimpl.h>

static const egp_type scalar_type = sizeof(PetscScalar) == sizeof(float) ? EGP_F32 : EGP_F64;

static const char *const kind_names[] = {"auto", "ic", "ilu", "ilut"};
static const egp_preconditioner kinds[] = {EGP_ANY_PRECONDITIONER, EGP_IC, EGP_ILU, EGP_ILUT};

typedef struct settings {
    PetscInt kind, levels, row_fill, device, threads;
    PetscReal drop_tolerance;
    char backend[PETSC_MAX_PATH_LEN];
} settings;

typedef struct binding {
    settings chosen, planned;
    egp_context *ctx;
    egp_plan *plan, *transposed; /* the second is made when it is first needed */
    PetscInt entries, analyses;
    char failure[512];
} binding;

/* ---- Failures ---- */

/* A wrong request is an error. Any other failure is recorded, as PETSc's own factorizations do:
 * the result is then Inf, which the next norm carries to all ranks. */
static PetscErrorCode record(PC pc, egp_status status) {
    binding *self = pc->data;
    if (status == EGP_OK) {
        return 0;
    }
    PetscCall(PetscStrncpy(self->failure, egp_message(self->ctx), sizeof self->failure));
    PetscCall(PetscInfo(pc, "Eigenport: %s\n", self->failure));
    pc->failedreason = status == EGP_ZERO_PIVOT  ? PC_FACTOR_NUMERIC_ZEROPIVOT
                       : status == EGP_NO_MEMORY ? PC_FACTOR_OUTMEMORY
                                                 : PC_FACTOR_OTHER;
    PetscCheck(status != EGP_INVALID_ARGUMENT && status != EGP_NO_BACKEND && !pc->erroriffailure,
               PETSC_COMM_SELF, PETSC_ERR_LIB, "Eigenport: %s", self->failure);
    return 0;
}

/* ---- Set-up ---- */

/* Returns the number before, since the program may have OpenMP loops of its own. */
static int use_threads(int threads) {
    const int before = omp_get_max_threads();
    if (threads != before) {
        omp_set_num_threads(threads);
    }
    return before;
}

/* A new reference to the PC's matrix as SeqAIJ. *steady is whether its pattern is independent of
 * its values. */
static PetscErrorCode get_rows(PC pc, Mat *rows, PetscBool *steady) {
    PetscMPIInt ranks = 0;
    PetscBool is_aij, is_nest, has_rows, is_parallel;
    Mat a = pc->pmat;
    PetscCallMPI(MPI_Comm_size(PetscObjectComm((PetscObject)pc), &ranks));
    PetscCheck(ranks == 1, PetscObjectComm((PetscObject)pc), PETSC_ERR_SUP,
               "Eigenport factors one rank's matrix: use -pc_type bjacobi or asm, with "
               "-sub_pc_type eigenport");
    PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)a, &is_parallel, MATMPIAIJ, MATMPIBAIJ,
                                            MATMPISBAIJ, ""));
    if (is_parallel) {
        PetscCall(MatGetDiagonalBlock(a, &a));
    }
    PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)a, steady, MATSEQAIJ, MATSEQBAIJ,
                                            MATSEQSBAIJ, ""));
    PetscCall(PetscObjectBaseTypeCompare((PetscObject)a, MATSEQAIJ, &is_aij));
    if (is_aij) {
        *rows = a;
        return PetscObjectReference((PetscObject)a);
    }
    PetscCall(PetscObjectTypeCompare((PetscObject)a, MATNEST, &is_nest));
    PetscCall(MatHasOperation(a, MATOP_GET_ROW, &has_rows));
    PetscCheck(has_rows || is_nest, PETSC_COMM_SELF, PETSC_ERR_SUP,
               "Eigenport needs a matrix's entries, which the type %s does not give",
               ((PetscObject)a)->type_name);
    return MatConvert(a, is_nest ? MATAIJ : MATSEQAIJ, MAT_INITIAL_MATRIX, rows);
}

/* Gives *plan the values of `rows`, or makes it if it is null or they do not fit it. */
static PetscErrorCode factor(PC pc, Mat rows, egp_plan **plan) {
    binding *self = pc->data;
    const settings *s = &self->planned;
    PetscInt n = 0;
    PetscBool done;
    const PetscInt *starts, *columns;
    const PetscScalar *values;
    PetscCall(MatGetRowIJ(rows, 0, PETSC_FALSE, PETSC_FALSE, &n, &starts, &columns, &done));
    PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "Eigenport cannot get the matrix's pattern");
    PetscCall(MatSeqAIJGetArrayRead(rows, &values));
    PetscInt cols = 0;
    PetscCall(MatGetSize(rows, nullptr, &cols));
    const egp_csr a = {n, cols, starts[n], starts, columns, values, scalar_type, EGP_HOST};
    /* Fill is asked of ILU alone. */
    const bool fills = kinds[s->kind] == EGP_ANY_PRECONDITIONER && s->levels > 0;
    const egp_plan_options options = {.preconditioner = fills ? EGP_ILU : kinds[s->kind],
                                      .fill_level = s->levels,
                                      .drop_tolerance = s->drop_tolerance,
                                      .row_fill = s->row_fill};
    const int threads = use_threads(s->threads);
    egp_status status;
    if (*plan && a.entries == self->entries) {
        status = egp_set_values(
            *plan, egp_host_matrix(a.type, a.entries, 1, values, PetscMax(a.entries, 1)));
    } else {
        egp_destroy_plan(*plan);
        status = egp_plan_solve(self->ctx, a, &options, plan);
        self->entries = starts[n];
        self->analyses++;
    }
    use_threads(threads);
    PetscCall(MatSeqAIJRestoreArrayRead(rows, &values));
    PetscCall(MatRestoreRowIJ(rows, 0, PETSC_FALSE, PETSC_FALSE, &n, &starts, &columns, &done));
    return record(pc, status);
}

static void drop(egp_plan **plan) {
    egp_destroy_plan(*plan);
    *plan = nullptr;
}

static PetscErrorCode reset(PC pc) {
    binding *self = pc->data;
    drop(&self->plan);
    drop(&self->transposed);
    egp_destroy(self->ctx);
    self->ctx = nullptr;
    return 0;
}

static PetscErrorCode open_context(PC pc) {
    binding *self = pc->data;
    PetscCall(reset(pc));
    self->planned = self->chosen;
    const egp_context_options options = {.backend = self->planned.backend,
                                         .device = self->planned.device};
    const int threads = use_threads(self->planned.threads);
    const egp_status status = egp_create(&self->ctx, &options);
    use_threads(threads);
    return record(pc, status);
}

static bool are_same(const settings *a, const settings *b) {
    return a->kind == b->kind && a->levels == b->levels && a->row_fill == b->row_fill &&
           a->device == b->device && a->threads == b->threads &&
           a->drop_tolerance == b->drop_tolerance && strcmp(a->backend, b->backend) == 0;
}

static PetscErrorCode set_up(PC pc) {
    binding *self = pc->data;
    Mat rows = nullptr;
    PetscBool steady = PETSC_FALSE;
    pc->failedreason = PC_NOERROR;
    self->failure[0] = '\0';
    if (!self->plan || !are_same(&self->chosen, &self->planned)) {
        PetscCall(open_context(pc));
    }
    PetscCall(get_rows(pc, &rows, &steady));
    drop(&self->transposed);
    if (!steady || !pc->setupcalled || pc->flag != SAME_NONZERO_PATTERN) {
        drop(&self->plan);
    }
    if (!self->failure[0]) {
        PetscCall(factor(pc, rows, &self->plan));
    }
    return MatDestroy(&rows);
}

/* ---- Applying ---- */

static PetscErrorCode precondition(PC pc, egp_plan *plan, Vec r, Vec z) {
    const binding *self = pc->data;
    if (!self->failure[0]) {
        PetscInt n = 0;
        const PetscScalar *from;
        PetscScalar *to;
        PetscCall(VecGetLocalSize(r, &n));
        PetscCall(VecGetArrayRead(r, &from));
        PetscCall(VecGetArrayWrite(z, &to));
        const egp_view input = egp_host_matrix(scalar_type, n, 1, from, PetscMax(n, 1));
        egp_view output = input;
        output.data = to;
        const int threads = use_threads(self->planned.threads);
        const egp_status status = egp_precondition(plan, input, output);
        use_threads(threads);
        PetscCall(VecRestoreArrayWrite(z, &to));
        PetscCall(VecRestoreArrayRead(r, &from));
        PetscCall(record(pc, status));
    }
    return self->failure[0] ? VecSetInf(z) : 0;
}

static PetscErrorCode apply(PC pc, Vec r, Vec z) {
    return precondition(pc, ((binding *)pc->data)->plan, r, z);
}

/* The incomplete factors of Aᵀ stand for the transposes of A's. */
static PetscErrorCode apply_transpose(PC pc, Vec r, Vec z) {
    binding *self = pc->data;
    if (egp_describe_plan(self->plan).symmetric) {
        return apply(pc, r, z);
    }
    if (!self->transposed && !self->failure[0]) {
        Mat rows = nullptr, columns = nullptr;
        PetscBool steady;
        PetscCall(get_rows(pc, &rows, &steady));
        PetscCall(MatTranspose(rows, MAT_INITIAL_MATRIX, &columns));
        PetscCall(MatDestroy(&rows));
        PetscCall(factor(pc, columns, &self->transposed));
        PetscCall(MatDestroy(&columns));
    }
    return precondition(pc, self->transposed, r, z);
}

/* ---- Options and -ksp_view ---- */

static PetscErrorCode set_from_options(PC pc, PetscOptionItems *PetscOptionsObject) {
    settings *s = &((binding *)pc->data)->chosen;
    PetscFunctionBegin;
    PetscOptionsHeadBegin(PetscOptionsObject, "Eigenport options");
    PetscCall(PetscOptionsEList("-pc_eigenport_type", "Factorization", nullptr, kind_names,
                                PETSC_STATIC_ARRAY_LENGTH(kind_names), kind_names[s->kind],
                                &s->kind, nullptr));
    PetscCall(PetscOptionsBoundedInt("-pc_eigenport_levels", "k of ILU(k)", nullptr, s->levels,
                                     &s->levels, nullptr, 0));
    PetscCall(PetscOptionsReal("-pc_eigenport_drop_tolerance", "Of ILUT; 0 is its default", nullptr,
                               s->drop_tolerance, &s->drop_tolerance, nullptr));
    PetscCall(PetscOptionsBoundedInt("-pc_eigenport_row_fill", "Of ILUT; 0 is its default", nullptr,
                                     s->row_fill, &s->row_fill, nullptr, 0));
    PetscCall(PetscOptionsString("-pc_eigenport_backend", "cpu, cuda, hip or a module's path",
                                 nullptr, s->backend, s->backend, sizeof s->backend, nullptr));
    PetscCall(PetscOptionsBoundedInt("-pc_eigenport_device", "Which GPU", nullptr, s->device,
                                     &s->device, nullptr, 0));
    PetscCall(PetscOptionsBoundedInt("-pc_eigenport_threads", "OpenMP threads", nullptr, s->threads,
                                     &s->threads, nullptr, 1));
    PetscOptionsHeadEnd();
    PetscFunctionReturn(0);
}

static PetscErrorCode view(PC pc, PetscViewer viewer) {
    const binding *self = pc->data;
    PetscBool is_text;
    PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &is_text));
    if (!is_text) {
        return 0;
    }
    if (self->failure[0]) {
        return PetscViewerASCIIPrintf(viewer, "  failed: %s\n", self->failure);
    }
    if (!self->plan) {
        return PetscViewerASCIIPrintf(viewer, "  %s, not set up\n", kind_names[self->chosen.kind]);
    }
    const egp_plan_info info = egp_describe_plan(self->plan);
    if (info.options.preconditioner == EGP_IC) {
        PetscCall(PetscViewerASCIIPrintf(viewer,
                                         "  IC(0) in %" PetscInt64_FMT " colours, shift %g\n",
                                         info.colours, info.shift));
    } else if (info.options.preconditioner == EGP_ILUT) {
        PetscCall(PetscViewerASCIIPrintf(viewer, "  ILUT, drop tolerance %g, row fill %d\n",
                                         info.options.drop_tolerance, info.options.row_fill));
    } else {
        PetscCall(PetscViewerASCIIPrintf(viewer, "  ILU(%d)\n", info.options.fill_level));
    }
    return PetscViewerASCIIPrintf(viewer,
                                  "  backend %s, threads %d, factor entries %" PetscInt64_FMT
                                  ", bytes %zu, analyses %d\n",
                                  egp_device(self->ctx)->backend, self->planned.threads,
                                  info.factor_entries, info.bytes, self->analyses);
}

/* ---- The type ---- */

static PetscErrorCode destroy(PC pc) {
    PetscCall(reset(pc));
    return PetscFree(pc->data);
}

static PetscErrorCode create(PC pc) {
    binding *self = nullptr;
    PetscMPIInt ranks = 0;
    PetscCallMPI(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    PetscCall(PetscNew(&self));
    /* Ranks usually fill the cores already, and a team on each would fight over them. */
    const int threads = ranks > 1 && !getenv("OMP_NUM_THREADS") ? 1 : omp_get_max_threads();
    self->chosen = (settings){.threads = threads, .backend = "cpu"};
    pc->data = self;
    pc->ops->setup = set_up;
    pc->ops->apply = apply;
    pc->ops->applytranspose = apply_transpose;
    pc->ops->setfromoptions = set_from_options;
    pc->ops->view = view;
    pc->ops->reset = reset;
    pc->ops->destroy = destroy;
    return 0;
}

PetscErrorCode egp_petsc_register(void) {
    return PCRegister(PCEIGENPORT, create);
}

/* PETSc calls this as it loads a library, whose file name gives the ending. */
EGP_API PetscErrorCode PetscDLLibraryRegister_eigenport_petsc(void) {
    return egp_petsc_register();
}
