/* ScaLAPACK's routines for a run-time type. */
#include "scalapack.h"
#include "pencil.h"

#define AT(part)                                                                                   \
    (part).of->local.data, &(int){(part).row + 1}, &(int){(part).col + 1}, (part).of->descriptor
#define WHOLE(a) (a)->local.data, &(int){1}, &(int){1}, (a)->descriptor

typedef union scalar {
    float of_single[2];
    double of_double[2];
} scalar;

static const scalar zero = {.of_double = {}};

static scalar scalar_for(const matrix *a, double value) {
    return is_single(a->local.type) ? (scalar){.of_single = {(float)value}}
                                    : (scalar){.of_double = {value}};
}

bool egp_set_repeatable(const matrix *a, bool repeatable) {
    enum { TOPS_REPEAT = 15 };
    int before = 0;
    if (is_on_grid(a)) {
        Cblacs_get(a->descriptor[CTXT_], TOPS_REPEAT, &before);
        Cblacs_set(a->descriptor[CTXT_], TOPS_REPEAT, &(int){repeatable});
    }
    return before;
}

void egp_redistribute(egp_corner from, egp_corner to, int rows, int cols, int context) {
    static gemr2d *const routines[] = {psgemr2d_, pdgemr2d_, pcgemr2d_, pzgemr2d_};
    routines[to.of->local.type](&rows, &cols, AT(from), AT(to), &context);
}

void egp_copy_adjoint(egp_corner from, egp_corner to, int rows, int cols) {
    static tranc *const routines[] = {pstran_, pdtran_, pctranc_, pztranc_};
    const scalar one = scalar_for(to.of, 1);
    if (is_on_grid(to.of)) {
        routines[to.of->local.type](&rows, &cols, &one, AT(from), &zero, AT(to));
    }
}

void egp_hermitian_product(const matrix *b, const matrix *x, const matrix *y) {
    static hemm *const routines[] = {pssymm_, pdsymm_, pchemm_, pzhemm_};
    const scalar one = scalar_for(b, 1);
    if (is_on_grid(b)) {
        routines[b->local.type]("L", "L", &x->rows.size, &x->cols.size, &one, WHOLE(b), WHOLE(x),
                                &zero, WHOLE(y));
    }
}

void egp_apply_triangle(const matrix *l, bool inverse, bool adjoint, double scale, egp_corner x,
                        int cols) {
    static trsm *const routines[][4] = {{pstrmm_, pdtrmm_, pctrmm_, pztrmm_},
                                        {pstrsm_, pdtrsm_, pctrsm_, pztrsm_}};
    const scalar alpha = scalar_for(l, scale);
    if (is_on_grid(l)) {
        routines[inverse][l->local.type]("L", "L", adjoint ? "C" : "N", "N", &l->rows.size, &cols,
                                         &alpha, WHOLE(l), AT(x));
    }
}

int egp_factor_in_place(const matrix *b) {
    static potrf *const routines[] = {pspotrf_, pdpotrf_, pcpotrf_, pzpotrf_};
    int info = 0;
    if (is_on_grid(b)) {
        routines[b->local.type]("L", &b->rows.size, WHOLE(b), &info, 1);
    }
    return info;
}

/* A bound on what the routines document, for the rank that holds most. Their own queries round down
 * in single precision, and that of p?syevd leaves out the p?ormtr that it calls. */
egp_work egp_work_for(const matrix *a, bool scalapack_vectors) {
    if (!is_on_grid(a)) {
        return (egp_work){};
    }
    egp_mpi_axis down = a->rows, across = a->cols;
    down.place = across.place = 0;
    const int64_t n = down.size, block = down.block;
    const int64_t rows = egp_mpi_held(down, n), cols = egp_mpi_held(across, n);
    const int64_t panels = 10 * n + 2 * (rows + cols + 2 * block) * block;
    const int64_t square = scalapack_vectors ? rows * cols : 0;
    const bool is_complex = egp_is_complex(a->local.type);
    return (egp_work){.element_count = panels + (is_complex ? 0 : 2 * square),
                      .real_count = is_complex ? panels + 3 * square : 0,
                      .integer_count = 7 * n + 8 * (int64_t)across.processes + 2};
}

void egp_reduce_to_standard(egp_problem problem, const matrix *a, const matrix *l,
                            const egp_work *work) {
    static hengst *const routines[] = {pssyngst_, pdsyngst_, pchengst_, pzhengst_};
    scalar always_one;
    if (is_on_grid(a)) {
        routines[a->local.type](&(int){(int)problem + 1}, "L", &a->rows.size, WHOLE(a), WHOLE(l),
                                &always_one, work->elements, &(int){(int)work->element_count},
                                &(int){}, 1);
    }
}

/* Divide and conquer even for a few vectors, as those of p?syevx lose orthogonality in clusters. */
int egp_scalapack_eig(const matrix *c, void *values, const matrix *z, const egp_work *work) {
    if (!is_on_grid(c)) {
        return 0;
    }
    const bool vectors = is_present(z), single = is_single(c->local.type);
    const int elements = (int)work->element_count, reals = (int)work->real_count;
    const int integers = (int)work->integer_count;
    int info = 0;
    z = vectors ? z : c;
#define CALL(routine, ...)                                                                         \
    (routine)(vectors ? "V" : "N", "L", &c->rows.size, WHOLE(c), values, WHOLE(z), work->elements, \
              &elements, __VA_ARGS__, 1, 1)
    if (egp_is_complex(c->local.type) && vectors) {
        CALL(single ? pcheevd_ : pzheevd_, work->reals, &reals, work->integers, &integers, &info);
    } else if (egp_is_complex(c->local.type)) {
        CALL(single ? pcheev_ : pzheev_, work->reals, &reals, &info);
    } else if (vectors) {
        CALL(single ? pssyevd_ : pdsyevd_, work->integers, &integers, &info);
    } else {
        CALL(single ? pssyev_ : pdsyev_, &info);
    }
    return info;
}
