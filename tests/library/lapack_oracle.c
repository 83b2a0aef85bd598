#include "lapack_oracle.h"

#include <eigenport/operators.h>

#include <stdlib.h>

/* Each letter argument adds its length, a size_t, at the end. */
#define JOB const char *jobz, const char *uplo, const int *n, void *a, const int *lda
#define PENCIL const int *itype, JOB, void *b, const int *ldb
#define WORK void *w, void *work, const int *lwork
#define REAL_WORK void *rwork, const int *lrwork
#define REST int *iwork, const int *liwork, int *info, size_t, size_t

typedef void real_standard(JOB, WORK, REST);
typedef void real_general(PENCIL, WORK, REST);
typedef void complex_standard(JOB, WORK, REAL_WORK, REST);
typedef void complex_general(PENCIL, WORK, REAL_WORK, REST);
real_standard ssyevd_, dsyevd_;
real_general ssygvd_, dsygvd_;
complex_standard cheevd_, zheevd_;
complex_general chegvd_, zhegvd_;

bool lapack_solve(egp_problem problem, bool vectors, egp_view a, egp_view b, egp_view w) {
    const int itype = (int)problem + 1;
    const char *job = vectors ? "V" : "N";
    const int n = (int)a.rows;
    const int lda = (int)a.ld;
    const int ldb = (int)b.ld;
    /* Above every driver's minimum, with room for blocking. */
    const int size = (vectors ? 2 * n * n : 0) + 128 * n + 8192;
    void *work = calloc((size_t)size, (size_t)egp_type_size(a.type));
    void *rwork = calloc((size_t)size, sizeof(double));
    int *iwork = calloc((size_t)size, sizeof *iwork);
    const bool single = egp_real_type(a.type) == EGP_F32;
    int info = -1;
    if (work && rwork && iwork) {
        if (egp_is_complex(a.type) && b.batch) {
            (single ? chegvd_ : zhegvd_)(&itype, job, "L", &n, a.data, &lda, b.data, &ldb, w.data,
                                         work, &size, rwork, &size, iwork, &size, &info, 1, 1);
        } else if (egp_is_complex(a.type)) {
            (single ? cheevd_ : zheevd_)(job, "L", &n, a.data, &lda, w.data, work, &size, rwork,
                                         &size, iwork, &size, &info, 1, 1);
        } else if (b.batch) {
            (single ? ssygvd_ : dsygvd_)(&itype, job, "L", &n, a.data, &lda, b.data, &ldb, w.data,
                                         work, &size, iwork, &size, &info, 1, 1);
        } else {
            (single ? ssyevd_ : dsyevd_)(job, "L", &n, a.data, &lda, w.data, work, &size, iwork,
                                         &size, &info, 1, 1);
        }
    }
    free(work);
    free(rwork);
    free(iwork);
    return info == 0;
}
