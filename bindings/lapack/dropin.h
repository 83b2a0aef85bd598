/* What the files of libeigenport_lapack share. */
#ifndef EGP_BINDINGS_LAPACK_DROPIN_H
#define EGP_BINDINGS_LAPACK_DROPIN_H

#include <eigenport/operators.h>

#include <string.h>

/* A driver's arguments, under LAPACK's names. Those that it does not take are null. */
typedef struct lapack_call {
    const char *jobz, *range, *uplo;
    const int *itype, *n, *lda, *ldb, *ldz, *il, *iu, *lwork, *lrwork, *liwork;
    const void *vl, *vu, *abstol;
    void *a, *b, *w, *z, *work, *rwork;
    int *m, *iwork, *ifail, *isuppz, *info;
} lapack_call;

/* By the end of the name: ?syev and ?sygv, then the same with d, x and r. */
typedef enum lapack_family { PLAIN, DIVIDE_CONQUER, EXPERT, ROBUST } lapack_family;

typedef struct lapack_driver {
    const char *name;
    egp_type type;
    lapack_family family;
    const size_t *offsets; /* in lapack_call, of each argument in turn */
} lapack_driver;

/* LAPACK's lsame, which no locale changes. */
static inline bool is_flag(const char *flag, char capital) {
    return flag && (*flag == capital || *flag == capital - 'A' + 'a');
}

static inline double real_at(egp_type type, const void *data, int64_t i) {
    return egp_real_type(type) == EGP_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static inline void set_real(egp_type type, void *data, int64_t i, double value) {
    if (egp_real_type(type) == EGP_F32) {
        ((float *)data)[i] = (float)value;
    } else {
        ((double *)data)[i] = value;
    }
}

/* ---- arguments.c ---- */

/* Sets info and m, reports a bad argument and answers a query. True if a problem is left. */
bool admit(const lapack_driver *driver, const lapack_call *call);
void write_optimal_sizes(const lapack_driver *driver, const lapack_call *call);

/* ---- solve.c ---- */

typedef struct attempt {
    egp_status status;
    bool is_final; /* it succeeded, or failed when A or B could no longer be solved again */
} attempt;

/* Writes every output but the sizes. */
attempt solve(egp_context *ctx, const lapack_driver *driver, const lapack_call *call);

/* ---- route.c ---- */

/* False if the call is left, with its inputs intact, to the next library's driver. */
bool serve(const lapack_driver *driver, const lapack_call *call, bool has_next);

#endif
