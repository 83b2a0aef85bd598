/* From Matrix Market's entries to a dense matrix, or to CSR. */
#include "formats/matrix_market.h"

#include <inttypes.h>
#include <stdlib.h>

static double complex mirrored(mm_symmetry symmetry, double complex value) {
    return symmetry == MM_SKEW ? -value : symmetry == MM_HERMITIAN ? conj(value) : value;
}

/* Some writers mean such a pair as one value, and others as a sum. */
static bool refuse_pair(matrix_file *file, int64_t row, int64_t col) {
    return refuse(file,
                  "(%" PRId64 ", %" PRId64 ") and its mirror image are both stored; keep one "
                  "triangle, or call the matrix general",
                  row + 1, col + 1);
}

/* ---- Into a dense matrix ---- */

/* Of each pair, at most one is not zero. */
static void complete_pairs(egp_view a, mm_symmetry symmetry) {
#pragma omp parallel for schedule(dynamic) if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t top = 0; top < a.rows; top += ROW_TILE) {
        int64_t end = smaller(top + ROW_TILE, a.rows);
        for (int64_t j = 0; j < end; j++) {
            for (int64_t i = larger(top, j + 1); i < end; i++) {
                if (element(a, i, j) != 0) {
                    set_element(a, j, i, mirrored(symmetry, element(a, i, j)));
                } else if (element(a, j, i) != 0) {
                    set_element(a, i, j, mirrored(symmetry, element(a, j, i)));
                }
            }
        }
    }
}

typedef struct dense_target {
    egp_view a;
    bool upper_seen; /* in a file that should store one triangle */
} dense_target;

static bool add_to_dense(matrix_file *file, const mm_entry *entries, int64_t count, void *target) {
    dense_target *t = target;
    const egp_view a = t->a;
    const bool general = file->mm.symmetry == MM_GENERAL;
    for (const mm_entry *e = entries; e < entries + count; e++) {
        double complex value = make_complex(e->parts[0], e->parts[1]);
        if (!general && (t->upper_seen || e->row < e->col)) {
            t->upper_seen = true;
            if (e->row != e->col && value != 0 && element(a, e->col, e->row) != 0) {
                file->line += e->line;
                return refuse_pair(file, e->row, e->col);
            }
        }
        /* Reading a fresh page before writing it would fault it in twice. */
        set_element(a, e->row, e->col,
                    file->mm.coordinate ? element(a, e->row, e->col) + value : value);
    }
    return true;
}

bool mm_read_dense(matrix_file *file, egp_view a) {
    bool sound = mm_read_entries(file, add_to_dense, &(dense_target){.a = a});
    if (sound && file->mm.symmetry != MM_GENERAL) {
        complete_pairs(a, file->mm.symmetry);
    }
    return sound;
}

/* ---- Into CSR ---- */

static bool has_no_pair(matrix_file *file, const entry_list *stored) {
    entry_list upper = {};
    for (int64_t k = 0; k < stored->count; k++) {
        struct listed_entry e = stored->entries[k];
        if (e.row < e.col && e.value != 0) {
            add_entry(&upper, e.row, e.col, e.value);
        }
    }
    if (upper.count == 0) {
        return true;
    }
    egp_csr above = csr_from_entries(&upper, file->rows, file->cols);
    bool sound = true;
    for (int64_t k = 0; sound && k < stored->count; k++) {
        struct listed_entry e = stored->entries[k];
        sound = e.row <= e.col || e.value == 0 || find_entry(above, e.col, e.row) < 0 ||
                refuse_pair(file, e.row, e.col);
    }
    free_csr(above);
    return sound;
}

static bool add_to_list(matrix_file *file, const mm_entry *entries, int64_t count, void *list) {
    for (const mm_entry *e = entries; e < entries + count; e++) {
        if (file->mm.coordinate || e->parts[0] != 0) {
            add_entry(list, e->row, e->col, e->parts[0]);
        }
    }
    return true;
}

bool mm_read_csr(matrix_file *file, egp_csr *a) {
    const mm_state *mm = &file->mm;
    if (mm->coordinate && mm->entries > EGP_MAX_EXTENT) {
        return refuse(file, "declares more than %d entries", EGP_MAX_EXTENT);
    }
    const bool general = mm->symmetry == MM_GENERAL;
    entry_list list = {.mirror = general ? 0 : creal(mirrored(mm->symmetry, 1))};
    reserve_entries(&list, mm->coordinate ? mm->entries : 0);
    bool sound = mm_read_entries(file, add_to_list, &list) && (general || has_no_pair(file, &list));
    if (sound) {
        *a = csr_from_entries(&list, file->rows, file->cols);
    }
    free(list.entries);
    return sound;
}
