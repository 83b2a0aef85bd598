#include "diagonals.h"

enum { SAMPLED_ROWS = 64, MOST_COUNTED = 1024, TABLE_BITS = 11 };

static uint32_t hash_of(int32_t key) {
    return (uint32_t)key * 2654435761U >> (32 - TABLE_BITS);
}

/* The offsets, ascending, that a sample of the band's rows shows at least half as filled as is
 * wanted. It counts the first that it meets: one that is well filled cannot stay hidden long. */
static int32_t find_candidates(egp_csr a, int32_t first, int32_t rows, double fill,
                               int32_t *candidates) {
    enum { SLOTS = 1 << TABLE_BITS };
    struct tally {
        int32_t offset, count;
    } table[SLOTS] = {{}};
    int32_t taken[MOST_COUNTED], counted = 0, found = 0;
    const int32_t samples = (int32_t)egp_min(rows, SAMPLED_ROWS);
    for (int32_t s = 0; s < samples; s++) {
        /* Uneven steps, so that no period of the pattern is followed. */
        const int32_t i =
            first + s * rows / samples + (int32_t)(hash_of(s) % (uint32_t)(rows / samples));
        const bool is_short = a.starts[i + 1] - a.starts[i] <= EGP_MOST_DIAGONALS;
        for (int32_t k = a.starts[i]; is_short && k < a.starts[i + 1]; k++) {
            const int32_t offset = a.columns[k] - i;
            uint32_t slot = hash_of(offset);
            while (table[slot].count > 0 && table[slot].offset != offset) {
                slot = (slot + 1) % SLOTS;
            }
            if (table[slot].count > 0) {
                table[slot].count++;
            } else if (counted < MOST_COUNTED) {
                taken[counted++] = (int32_t)slot;
                table[slot] = (struct tally){offset, 1};
            }
        }
    }
    for (int32_t t = 0; t < counted && found < EGP_MOST_DIAGONALS; t++) {
        if (table[taken[t]].count > fill / 2 * samples) {
            candidates[found++] = table[taken[t]].offset;
        }
    }
    egp_sort_indices(candidates, found);
    return found;
}

int32_t egp_choose_diagonals(egp_csr a, int32_t first, int32_t end, double fill, int32_t *offsets,
                             int32_t *rest) {
    int32_t counts[EGP_MOST_DIAGONALS] = {}, whole_rows = 0;
    const int32_t candidates = find_candidates(a, first, end - first, fill, offsets);
    for (int32_t i = first; candidates > 0 && i < end; i++) {
        if (egp_is_on_all(a, i, offsets, candidates)) {
            whole_rows++;
            continue;
        }
        for (int32_t k = a.starts[i], d = 0; k < a.starts[i + 1]; k++) {
            if (egp_is_on_diagonal(offsets, candidates, &d, a.columns[k] - i)) {
                counts[d]++;
            }
        }
    }
    int32_t chosen = 0;
    *rest = a.starts[end] - a.starts[first];
    for (int32_t d = 0; d < candidates; d++) {
        if (whole_rows + counts[d] > fill * (end - first)) {
            offsets[chosen++] = offsets[d];
            *rest -= whole_rows + counts[d];
        }
    }
    return chosen;
}
