/* LAPACK's argument checks and workspace sizes. Eigenport uses none of that workspace, but the next
 * library needs it for the calls that it is left. */
#include "dropin.h"

#include <math.h>

void xerbla_(const char *routine, const int *position, size_t);
int ilaenv_(const int *what, const char *routine, const char *flags, const int *n1, const int *n2,
            const int *n3, const int *n4, size_t, size_t);

enum { NAME_LENGTH = 6 };

typedef struct sizes {
    int64_t work, rwork, iwork;
} sizes;

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static void fortran_name(const lapack_driver *driver, char name[NAME_LENGTH + 1]) {
    memcpy(name, "      ", NAME_LENGTH + 1);
    for (int i = 0; driver->name[i]; i++) {
        name[i] = (char)(driver->name[i] - 'a' + 'A');
    }
}

/* ---- Workspace ---- */

static sizes least_sizes(const lapack_driver *driver, const lapack_call *call) {
    const int64_t n = *call->n;
    const bool is_complex = egp_is_complex(driver->type);
    const sizes ones = {1, 1, 1};
    if (n == 0) {
        return ones;
    }
    if (driver->family == PLAIN) {
        return (sizes){.work = (is_complex ? 2 : 3) * n - 1};
    }
    if (driver->family == ROBUST) {
        return (sizes){(is_complex ? 2 : 26) * n, 24 * n, 10 * n};
    }
    if (driver->family == EXPERT) {
        return n == 1 && !call->itype ? ones : (sizes){.work = (is_complex ? 2 : 8) * n};
    }
    if (n == 1) {
        return ones;
    }
    if (is_flag(call->jobz, 'N')) {
        return (sizes){(is_complex ? 1 : 2) * n + 1, n, 1};
    }
    const int64_t square = n * n < INT32_MAX ? n * n : INT32_MAX; /* no lwork says more */
    const int64_t merging = 1 + 5 * n + 2 * square;
    return (sizes){is_complex ? 2 * n + square : merging + n, merging, 3 + 5 * n};
}

static bool is_query(const lapack_call *call) {
    return *call->lwork == -1 || (call->lrwork && *call->lrwork == -1) ||
           (call->liwork && *call->liwork == -1);
}

/* The room in which LAPACK's reduction is blocked. */
static int64_t blocked_work(const lapack_driver *driver, const lapack_call *call) {
    static const int real_vectors[] = {
        [PLAIN] = 2, [DIVIDE_CONQUER] = 2, [EXPERT] = 3, [ROBUST] = 1};
    const int block_size = 1, unused = -1;
    char name[NAME_LENGTH + 1];
    fortran_name(driver, name);
    memcpy(name + 3, "TRD", sizeof "TRD");
    const int64_t block =
        ilaenv_(&block_size, name, call->uplo, call->n, &unused, &unused, &unused, NAME_LENGTH, 1);
    return (block + (egp_is_complex(driver->type) ? 1 : real_vectors[driver->family])) * *call->n;
}

/* As LAPACK does. Its ?sygvd learns of blocking only from the ?syevd that it calls. */
static bool reports_blocking(const lapack_driver *driver, const lapack_call *call) {
    if (driver->family == DIVIDE_CONQUER) {
        return *call->n > 1 && !(call->itype && is_query(call));
    }
    return *call->n > 1 || driver->family != EXPERT || call->itype;
}

/* Rounded up, lest a float tell the caller to allocate too little. */
static void write_size(egp_type type, void *array, int64_t size) {
    set_real(type, array, 0, (double)size);
    if (real_at(type, array, 0) < (double)size) {
        set_real(type, array, 0, nextafterf((float)size, INFINITY));
    }
}

void write_optimal_sizes(const lapack_driver *driver, const lapack_call *call) {
    const sizes least = least_sizes(driver, call);
    write_size(driver->type, call->work,
               larger(least.work, reports_blocking(driver, call) ? blocked_work(driver, call) : 0));
    if (egp_is_complex(driver->type)) {
        set_real(driver->type, call->work, 1, 0);
    }
    if (call->lrwork) {
        write_size(driver->type, call->rwork, least.rwork);
    }
    if (call->liwork) {
        *call->iwork = (int)least.iwork;
    }
}

/* ---- Checks ---- */

#define REQUIRE(argument, condition)                                                               \
    if (call->argument && !(condition)) {                                                          \
        return &call->argument;                                                                    \
    }

/* The field of the first bad argument, or null. */
static const void *find_fault(const lapack_driver *driver, const lapack_call *call) {
    const int n = *call->n;
    const int64_t rows = larger(n, 1);
    const bool by_value = is_flag(call->range, 'V'), by_index = is_flag(call->range, 'I');
    REQUIRE(itype, 1 <= *call->itype && *call->itype <= 3)
    REQUIRE(jobz, is_flag(call->jobz, 'V') || is_flag(call->jobz, 'N'))
    REQUIRE(range, by_value || by_index || is_flag(call->range, 'A'))
    REQUIRE(uplo, is_flag(call->uplo, 'L') || is_flag(call->uplo, 'U'))
    REQUIRE(n, n >= 0)
    REQUIRE(lda, *call->lda >= rows)
    REQUIRE(ldb, *call->ldb >= rows)
    if (by_value && n > 0) {
        REQUIRE(vu, !(real_at(driver->type, call->vu, 0) <= real_at(driver->type, call->vl, 0)))
    } else if (by_index) {
        const int first = *call->il;
        REQUIRE(il, 1 <= first && first <= rows)
        REQUIRE(iu, (n == 0 ? 0 : first) <= *call->iu && *call->iu <= n)
    }
    REQUIRE(ldz, *call->ldz >= (is_flag(call->jobz, 'V') ? rows : 1))
    if (!is_query(call)) {
        const sizes least = least_sizes(driver, call);
        REQUIRE(lwork, *call->lwork >= least.work)
        REQUIRE(lrwork, *call->lrwork >= least.rwork)
        REQUIRE(liwork, *call->liwork >= least.iwork)
    }
    return nullptr;
}

static void report_fault(const lapack_driver *driver, const lapack_call *call, const char *field) {
    int position = 1;
    while ((const char *)call + driver->offsets[position - 1] != field) {
        position++;
    }
    char name[NAME_LENGTH + 1];
    fortran_name(driver, name);
    *call->info = -position;
    xerbla_(name, &position, NAME_LENGTH);
}

bool admit(const lapack_driver *driver, const lapack_call *call) {
    const void *fault = find_fault(driver, call);
    if (fault) {
        report_fault(driver, call, fault);
        return false;
    }
    *call->info = 0;
    if (call->m && !is_query(call)) {
        *call->m = 0;
    }
    if (is_query(call) || *call->n == 0) {
        write_optimal_sizes(driver, call);
        return false;
    }
    return true;
}
