/* Which diagonals a band of the host's rows keeps in HDC. Offsets are column − row, ascending. */
#ifndef EGP_SPARSE_DIAGONALS_H
#define EGP_SPARSE_DIAGONALS_H

#include "storage.h"

enum { EGP_MOST_DIAGONALS = 256 };

/* Lists those that are more than `fill` full in the rows first ... end − 1, and returns their
 * number. *rest gets that of the other entries. */
int32_t egp_choose_diagonals(egp_csr a, int32_t first, int32_t end, double fill, int32_t *offsets,
                             int32_t *rest);

/* Whether row i is just those diagonals, as most rows of a grid are. */
static inline bool egp_is_on_all(egp_csr a, int32_t i, const int32_t *offsets, int32_t count) {
    if (a.starts[i + 1] - a.starts[i] != count) {
        return false;
    }
    int32_t differences = 0;
    for (int32_t d = 0; d < count; d++) {
        differences |= (a.columns[(int64_t)a.starts[i] + d] - i) ^ offsets[d];
    }
    return differences == 0;
}

/* For a row's rising offsets in turn: moves *d up to `offset`, and says whether it is there. */
static inline bool egp_is_on_diagonal(const int32_t *offsets, int32_t count, int32_t *d,
                                      int32_t offset) {
    while (*d < count && offsets[*d] < offset) {
        ++*d;
    }
    return *d < count && offsets[*d] == offset;
}

#endif
