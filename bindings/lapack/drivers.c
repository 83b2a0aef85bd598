/* The exported routines: LAPACK's argument lists, each written once. */
#include "dropin.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* X is applied to each argument before info, and C to those that only the complex types have. */
// clang-format off
#define MATRIX(X) X(uplo) X(n) X(a) X(lda)
#define PENCIL(X) MATRIX(X) X(b) X(ldb)
#define SUBSET(X) X(vl) X(vu) X(il) X(iu) X(abstol) X(m) X(w) X(z) X(ldz)
#define PLAIN_WORK(X, C) X(work) X(lwork) C(rwork)
#define SIZED_WORK(X, C) PLAIN_WORK(X, C) C(lrwork) X(iwork) X(liwork)
#define EXPERT_WORK(X, C) PLAIN_WORK(X, C) X(iwork) X(ifail)

#define EV(X, C)           X(jobz)          MATRIX(X) X(w)                PLAIN_WORK(X, C)
#define EVD(X, C)          X(jobz)          MATRIX(X) X(w)                SIZED_WORK(X, C)
#define EVX(X, C)          X(jobz) X(range) MATRIX(X) SUBSET(X)           EXPERT_WORK(X, C)
#define EVR(X, C)          X(jobz) X(range) MATRIX(X) SUBSET(X) X(isuppz) SIZED_WORK(X, C)
#define GV(X, C)  X(itype) X(jobz)          PENCIL(X) X(w)                PLAIN_WORK(X, C)
#define GVD(X, C) X(itype) X(jobz)          PENCIL(X) X(w)                SIZED_WORK(X, C)
#define GVX(X, C) X(itype) X(jobz) X(range) PENCIL(X) SUBSET(X)           EXPERT_WORK(X, C)
// clang-format on

#define PARAMETER(name) typeof(((lapack_call *)0)->name) name,
#define OFFSET(name) offsetof(lapack_call, name),
#define FIELD(name) .name = name,
#define ARGUMENT(name) name,
#define OMITTED(name)
#define REAL(LIST, X) LIST(X, OMITTED)
#define COMPLEX(LIST, X) LIST(X, X)

static void *find_next(void *_Atomic *known, const char *symbol) {
    if (!*known) {
        *known = dlsym(RTLD_NEXT, symbol);
    }
    return *known;
}

/* Fortran appends the length of each flag, and many C callers do not. So none is read, and the next
 * library is given as many as any driver takes. */
#define DRIVER(name, type, family, KIND, LIST)                                                     \
    EGP_API void name##_(KIND(LIST, PARAMETER) int *info) {                                        \
        static const size_t offsets[] = {KIND(LIST, OFFSET)};                                      \
        static const lapack_driver driver = {#name, type, family, offsets};                        \
        static void *_Atomic known;                                                                \
        void (*next)(KIND(LIST, PARAMETER) int *, size_t, size_t, size_t) =                        \
            find_next(&known, #name "_");                                                          \
        if (!serve(&driver, &(lapack_call){KIND(LIST, FIELD).info = info}, next != nullptr) &&     \
            next) {                                                                                \
            next(KIND(LIST, ARGUMENT) info, 1, 1, 1);                                              \
        }                                                                                          \
    }

#define DRIVERS(suffix, family, LIST)                                                              \
    DRIVER(ssy##suffix, EGP_F32, family, REAL, LIST)                                               \
    DRIVER(dsy##suffix, EGP_F64, family, REAL, LIST)                                               \
    DRIVER(che##suffix, EGP_C32, family, COMPLEX, LIST)                                            \
    DRIVER(zhe##suffix, EGP_C64, family, COMPLEX, LIST)

DRIVERS(ev, PLAIN, EV)
DRIVERS(evd, DIVIDE_CONQUER, EVD)
DRIVERS(evx, EXPERT, EVX)
DRIVERS(evr, ROBUST, EVR)
DRIVERS(gv, PLAIN, GV)
DRIVERS(gvd, DIVIDE_CONQUER, GVD)
DRIVERS(gvx, EXPERT, GVX)
