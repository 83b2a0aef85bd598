/* The BLAS and LAPACK that the CPU backend uses, as a peer. */
#include "peers/peer.h"

#include <cblas.h>
#include <complex.h>
#include <lapack.h>
#include <limits.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Calls the routine of the job's precision. Arrays are void *, which suits both. */
#define CALL(for_single, for_double, ...)                                                          \
    (egp_real_type(task->c.type) == EGP_F32 ? for_single(__VA_ARGS__) : for_double(__VA_ARGS__))

typedef struct workspace {
    void *work, *rwork, *iwork, *ifail;
    void *z; /* the subset drivers cannot leave their vectors in a */
    lapack_int lwork, lrwork, liwork;
} workspace;

static workspace *held; /* for each thread of a batch */
static int held_count;
static char name[64], message[64];
static const char no_memory[] = "no memory for LAPACK's workspace";

static const char *open_lapack(int, int) {
    lapack_int version[3];
    LAPACK_ilaver(&version[0], &version[1], &version[2]);
    snprintf(name, sizeof name, "LAPACK %d.%d.%d", version[0], version[1], version[2]);
    return nullptr;
}

static void close_lapack(void) {}

static const char *outcome(lapack_int info) {
    snprintf(message, sizeof message, "LAPACK returned info = %d", info);
    return info ? message : nullptr;
}

static lapack_int solve_all(const job *task, const workspace *s) {
    lapack_int itype = (lapack_int)task->eig.problem + 1;
    lapack_int n = (lapack_int)task->a.rows;
    lapack_int info = 0;
    const char *jobz = task->vectors ? "V" : "N";
    const char *uplo = task->eig.triangle == EGP_UPPER ? "U" : "L";
    void *a = task->a.data;
    void *b = task->b.data;
    void *w = task->c.data;
    if (egp_is_complex(task->a.type) && b) {
        CALL(LAPACK_chegvd, LAPACK_zhegvd, &itype, jobz, uplo, &n, a, &n, b, &n, w, s->work,
             &s->lwork, s->rwork, &s->lrwork, s->iwork, &s->liwork, &info);
    } else if (egp_is_complex(task->a.type)) {
        CALL(LAPACK_cheevd, LAPACK_zheevd, jobz, uplo, &n, a, &n, w, s->work, &s->lwork, s->rwork,
             &s->lrwork, s->iwork, &s->liwork, &info);
    } else if (b) {
        CALL(LAPACK_ssygvd, LAPACK_dsygvd, &itype, jobz, uplo, &n, a, &n, b, &n, w, s->work,
             &s->lwork, s->iwork, &s->liwork, &info);
    } else {
        CALL(LAPACK_ssyevd, LAPACK_dsyevd, jobz, uplo, &n, a, &n, w, s->work, &s->lwork, s->iwork,
             &s->liwork, &info);
    }
    return info;
}

/* One pencil a thread. */
static const char *solve_batch(const job *task) {
    lapack_int worst = 0;
#pragma omp parallel num_threads(held_count) reduction(max : worst)
    {
        omp_set_num_threads(1);
#pragma omp for schedule(guided)
        for (int64_t k = 0; k < task->members; k++) {
            job one = some_members(*task, k, 1);
            lapack_int info = abs(solve_all(&one, &held[omp_get_thread_num()]));
            worst = info > worst ? info : worst;
        }
    }
    return outcome(worst);
}

static const char *solve_subset(const job *task, const workspace *s) {
    lapack_int itype = (lapack_int)task->eig.problem + 1;
    lapack_int n = (lapack_int)task->a.rows;
    const char *uplo = task->eig.triangle == EGP_UPPER ? "U" : "L";
    const char *range = task->eig.range == EGP_INDEX ? "I" : "V";
    lapack_int first = (lapack_int)task->eig.first + 1;
    lapack_int last = (lapack_int)task->eig.last + 1;
    lapack_int found = 0;
    lapack_int info = 0;
    const double doubles[] = {task->eig.low, task->eig.high, 0};
    const float singles[] = {(float)task->eig.low, (float)task->eig.high};
    const void *low = task->c.type == EGP_F32 ? (const void *)&singles[0] : &doubles[0];
    const void *high = task->c.type == EGP_F32 ? (const void *)&singles[1] : &doubles[1];
    const void *zero = &doubles[2]; /* the default tolerance */
    void *a = task->a.data;
    void *b = task->b.data;
    void *w = task->c.data;
    if (egp_is_complex(task->a.type) && b) {
        CALL(LAPACK_chegvx, LAPACK_zhegvx, &itype, "V", range, uplo, &n, a, &n, b, &n, low, high,
             &first, &last, zero, &found, w, s->z, &n, s->work, &s->lwork, s->rwork, s->iwork,
             s->ifail, &info);
    } else if (egp_is_complex(task->a.type)) {
        CALL(LAPACK_cheevx, LAPACK_zheevx, "V", range, uplo, &n, a, &n, low, high, &first, &last,
             zero, &found, w, s->z, &n, s->work, &s->lwork, s->rwork, s->iwork, s->ifail, &info);
    } else if (b) {
        CALL(LAPACK_ssygvx, LAPACK_dsygvx, &itype, "V", range, uplo, &n, a, &n, b, &n, low, high,
             &first, &last, zero, &found, w, s->z, &n, s->work, &s->lwork, s->iwork, s->ifail,
             &info);
    } else {
        CALL(LAPACK_ssyevx, LAPACK_dsyevx, "V", range, uplo, &n, a, &n, low, high, &first, &last,
             zero, &found, w, s->z, &n, s->work, &s->lwork, s->iwork, s->ifail, &info);
    }
    memcpy(a, s->z, (size_t)(task->a.rows * task->count * egp_type_size(task->a.type)));
    return info || found == task->count ? outcome(info)
                                        : "LAPACK found another number of eigenvalues";
}

/* The documented minimum, plus room for full blocks in every stage. A workspace query would not
 * do: ?sygvd's answer leaves that room out, which slows LAPACK, and a float rounds it down. */
static const char *allocate(const job *task, workspace *s) {
    enum { BLOCK = 64 };
    int64_t n = task->a.rows;
    bool subset = task->eig.range != EGP_ALL;
    bool complex_type = egp_is_complex(task->a.type);
    int64_t squares = task->vectors && !subset ? 2 * n * n : 0;
    int64_t lwork = squares + (8 + BLOCK) * (n + 2 * (int64_t)BLOCK);
    if (lwork > INT_MAX) {
        return "its workspace is past the range of LAPACK's integers";
    }
    s->lwork = (lapack_int)lwork;
    s->lrwork = (lapack_int)((complex_type ? squares : 0) + 7 * n + 1);
    s->liwork = (lapack_int)(5 * n + 3);
    size_t size = (size_t)egp_type_size(task->a.type);
    s->work = calloc((size_t)s->lwork, size);
    s->rwork = calloc((size_t)s->lrwork, (size_t)egp_type_size(task->c.type));
    s->iwork = calloc((size_t)s->liwork, sizeof(lapack_int));
    s->ifail = calloc((size_t)n, sizeof(lapack_int));
    s->z = calloc(subset ? (size_t)(n * n) : 1, size); /* an interval may hold any number */
    bool complete = s->work && s->rwork && s->iwork && s->ifail && s->z;
    return complete ? nullptr : no_memory;
}

static const char *prepare(const job *task) {
    if (task->routine != ROUTINE_EIG) {
        return nullptr;
    }
    int count = task->members > 0 ? omp_get_max_threads() : 1;
    held = calloc((size_t)count, sizeof *held);
    const char *problem = held ? nullptr : no_memory;
    while (!problem && held_count < count) {
        problem = allocate(task, &held[held_count++]);
    }
    return problem;
}

static void release(void) {
    while (held_count > 0) {
        workspace *s = &held[--held_count];
        free(s->work);
        free(s->rwork);
        free(s->iwork);
        free(s->ifail);
        free(s->z);
    }
    free(held);
    held = nullptr;
}

static const char *factor(const job *task) {
    lapack_int n = (lapack_int)task->c.rows;
    lapack_int info = 0;
    if (egp_is_complex(task->c.type)) {
        CALL(LAPACK_cpotrf, LAPACK_zpotrf, "L", &n, task->c.data, &n, &info);
    } else {
        CALL(LAPACK_spotrf, LAPACK_dpotrf, "L", &n, task->c.data, &n, &info);
    }
    return outcome(info);
}

/* CBLAS takes real scalars by value, and complex ones by address. */
static const void *scalar(egp_type type, int value) {
    static const float complex singles[] = {-1, 0, 1};
    static const double complex doubles[] = {-1, 0, 1};
    return type == EGP_C32 ? (const void *)&singles[value + 1] : &doubles[value + 1];
}

static void multiply(const job *task) {
    egp_type type = task->c.type;
    bool real = !egp_is_complex(type);
    const void *one = scalar(type, 1);
    const void *zero = scalar(type, 0);
    const void *a = task->a.data;
    const void *b = task->b.data;
    void *c = task->c.data;
    int rows_a = (int)task->a.rows;
    int cols_a = (int)task->a.cols;
    int rows_b = (int)task->b.rows;
    int m = (int)task->c.rows;
    int n = (int)task->c.cols;
    enum CBLAS_TRANSPOSE trans = task->trans == EGP_PLAIN ? CblasNoTrans : CblasConjTrans;
    switch (task->routine) {
    case ROUTINE_SYMV:
        real ? CALL(cblas_ssymv, cblas_dsymv, CblasColMajor, CblasLower, m, 1, a, m, b, 1, 0, c, 1)
             : CALL(cblas_chemv, cblas_zhemv, CblasColMajor, CblasLower, m, one, a, m, b, 1, zero,
                    c, 1);
        break;
    case ROUTINE_GEMV:
        real ? CALL(cblas_sgemv, cblas_dgemv, CblasColMajor, trans, rows_a, cols_a, 1, a, rows_a, b,
                    1, 0, c, 1)
             : CALL(cblas_cgemv, cblas_zgemv, CblasColMajor, trans, rows_a, cols_a, one, a, rows_a,
                    b, 1, zero, c, 1);
        break;
    case ROUTINE_GEMM:
        real ? CALL(cblas_sgemm, cblas_dgemm, CblasColMajor, trans, CblasNoTrans, m, n, rows_b, 1,
                    a, rows_a, b, rows_b, 0, c, m)
             : CALL(cblas_cgemm, cblas_zgemm, CblasColMajor, trans, CblasNoTrans, m, n, rows_b, one,
                    a, rows_a, b, rows_b, zero, c, m);
        break;
    case ROUTINE_SYMM:
        real ? CALL(cblas_ssymm, cblas_dsymm, CblasColMajor, CblasLeft, CblasLower, m, n, 1, a, m,
                    b, m, 0, c, m)
             : CALL(cblas_chemm, cblas_zhemm, CblasColMajor, CblasLeft, CblasLower, m, n, one, a, m,
                    b, m, zero, c, m);
        break;
    case ROUTINE_SYR2K:
        real ? CALL(cblas_ssyr2k, cblas_dsyr2k, CblasColMajor, CblasLower, CblasNoTrans, m, cols_a,
                    -1, a, m, b, m, 1, c, m)
             : CALL(cblas_cher2k, cblas_zher2k, CblasColMajor, CblasLower, CblasNoTrans, m, cols_a,
                    scalar(type, -1), a, m, b, m, 1, c, m);
        break;
    default:
        real ? CALL(cblas_strsm, cblas_dtrsm, CblasColMajor, CblasLeft, CblasLower, trans,
                    CblasNonUnit, m, n, 1, a, m, c, m)
             : CALL(cblas_ctrsm, cblas_ztrsm, CblasColMajor, CblasLeft, CblasLower, trans,
                    CblasNonUnit, m, n, one, a, m, c, m);
    }
}

static const char *run(const job *task, int64_t *iterations) {
    *iterations = 0;
    switch (task->routine) {
    case ROUTINE_EIG:
        return task->members > 0            ? solve_batch(task)
               : task->eig.range != EGP_ALL ? solve_subset(task, held)
                                            : outcome(solve_all(task, held));
    case ROUTINE_POTRF:
        return factor(task);
    case ROUTINE_COPY:
        memcpy(task->c.data, task->a.data,
               (size_t)(task->a.rows * task->a.cols * egp_type_size(task->a.type)));
        return nullptr;
    default:
        multiply(task);
        return nullptr;
    }
}

static const char *synchronize(void) {
    return nullptr;
}

const peer eigenport_peer = {.name = name,
                             .memory = EGP_HOST,
                             .open = open_lapack,
                             .close = close_lapack,
                             .prepare = prepare,
                             .run = run,
                             .synchronize = synchronize,
                             .release = release};
