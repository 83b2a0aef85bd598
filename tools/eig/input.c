/* Turns a file into a matrix that the solver may take one triangle of. */
#include "cli.h"
#include "eig/eig.h"
#include "formats/transpose.h"

/* The largest real or imaginary part of A and of A − Aᴴ. */
typedef struct extremes {
    double size, asymmetry;
} extremes;

/* Dropping a triangle must change the matrix no more than the solve itself may. */
static bool are_acceptable(const matrix_file *file, egp_type type, extremes e) {
    return is_in_range(file, e.size, type) &&
           e.asymmetry <= e.size * accuracy_bound(is_single(type) ? type : file->type, file->rows);
}

/* ---- Whether there is a flaw, at the speed of memory ---- */

/* Both are real views, in which every other row holds imaginary parts if `paired`. */
static inline extremes compare_parts(egp_view a, egp_view t, egp_type type, bool paired) {
    a.type = t.type = type; /* a constant, so that the loop is compiled for it */
    double size = 0, asymmetry = 0, nan = 0;
    for (int64_t j = 0; j < t.cols; j++) {
        prefetch_ahead(a, j);
#pragma omp simd reduction(max : size, asymmetry) reduction(+ : nan)
        for (int i = 0; i < (int)t.rows; i++) {
            double x = creal(element(a, i, j)), y = creal(element(t, i, j));
            double gap = fabs(x - (1 - 2 * (i & paired)) * y);
            double larger_part = fabs(x) > fabs(y) ? fabs(x) : fabs(y);
            size = larger_part > size ? larger_part : size;
            asymmetry = gap > asymmetry ? gap : asymmetry;
            nan += 0 * gap;
        }
    }
    return (extremes){size, worse(asymmetry, nan)};
}

static egp_view as_parts(egp_view a) {
    int parts = 1 + egp_is_complex(a.type);
    return egp_host_matrix(egp_real_type(a.type), parts * a.rows, a.cols, a.data, parts * a.ld);
}

/* The tiles from (j, j) down, beside their opposites. */
static extremes survey_band(egp_view a, int64_t j) {
    extremes all = {};
    tile room;
    for (int64_t i = j; i < a.rows; i += TILE) {
        egp_view t = as_parts(transposed_tile(a, j, i, &room));
        egp_view lower = as_parts(egp_block(a, i, j, smaller(TILE, a.rows - i), t.cols));
        extremes e = is_single(a.type) ? compare_parts(lower, t, EGP_F32, egp_is_complex(a.type))
                                       : compare_parts(lower, t, EGP_F64, egp_is_complex(a.type));
        all = (extremes){worse(all.size, e.size), worse(all.asymmetry, e.asymmetry)};
    }
    return all;
}

static extremes survey_bands(egp_view a) {
    double size = 0, asymmetry = 0;
#pragma omp parallel for schedule(dynamic)                                                         \
    reduction(max : size, asymmetry) if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j += TILE) {
        extremes e = survey_band(a, j);
        size = worse(size, e.size);
        asymmetry = worse(asymmetry, e.asymmetry);
    }
    return (extremes){size, asymmetry};
}

/* One band needs no threads, whose mere mention costs more than a tiny member of a stack. */
static extremes survey(egp_view a) {
    return a.cols <= TILE ? survey_band(a, 0) : survey_bands(a);
}

bool is_flawless(const matrix_file *file, egp_view a, egp_type type) {
    return are_acceptable(file, type, survey(a));
}

/* ---- Which flaw, and where ---- */

static matrix_entry entry_at(egp_view a, int64_t i, int64_t j) {
    return (matrix_entry){i, j, element(a, i, j)};
}

complaint judge_elements(const matrix_file *file, const char *name, egp_type type,
                         matrix_entry largest, matrix_entry worst, double complex opposite) {
    complaint range = check_range(file, name, largest, type);
    extremes e = {largest_part(largest.value), largest_part(worst.value - conj(opposite))};
    if (range.text[0] || are_acceptable(file, type, e)) {
        return range;
    }
    bool on_diagonal = worst.row == worst.col;
    matrix_entry other = {worst.col, worst.row, opposite};
    return complain("%.700s: %s is not %s: %s%s%s (%s)", file->path, name,
                    egp_is_complex(file->type) ? "Hermitian" : "symmetric",
                    describe(file, name, worst).text, on_diagonal ? " is not real" : " but ",
                    on_diagonal ? "" : describe(file, name, other).text, index_base(file));
}

complaint find_flaw(const matrix_file *file, const char *name, egp_view a, egp_type type) {
    peak size = {}, worst = {};
    for (int64_t top = 0; top < a.rows; top += ROW_TILE) {
        int64_t end = smaller(top + ROW_TILE, a.rows);
        for (int64_t j = 0; j < end; j++) {
            for (int64_t i = larger(top, j); i < end; i++) {
                double complex lower = element(a, i, j), upper = element(a, j, i);
                raise_peak(&size, (peak){largest_part(lower), i, j});
                raise_peak(&size, (peak){largest_part(upper), j, i});
                raise_peak(&worst, (peak){largest_part(lower - conj(upper)), i, j});
            }
        }
    }
    return judge_elements(file, name, type, entry_at(a, size.row, size.col),
                          entry_at(a, worst.row, worst.col), element(a, worst.col, worst.row));
}

egp_view read_hermitian(matrix_file *file, const char *name, egp_type type) {
    /* C order read as Fortran's gives the transpose, which often is the matrix itself. */
    bool transposed = file->is_npy && !file->npy.fortran_order;
    file->npy.fortran_order = true;
    egp_view a = read_matrix(file);
    extremes e = survey(a);
    if (transposed && (e.asymmetry > 0 || egp_is_complex(a.type))) {
        transpose_in_place(a);
    }
    if (!are_acceptable(file, type, e)) {
        require_no_complaint(find_flaw(file, name, a, type));
    }
    return converted(a, type);
}
