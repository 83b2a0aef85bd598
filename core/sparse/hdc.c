/* HDC: each band of rows keeps its well-filled diagonals without indices, and the rest in CSR. */
#include "diagonals.h"

#include "scalar/entries.h"

/* Diagonals are a second copy of the matrix, so they must hold at least this share of it. */
constexpr double least_share = 0.25;

/* By bytes, a diagonal pays above size / (size + 4) full; half of that if it is stored once. */
static double least_fill(egp_type type, bool symmetric) {
    const double size = (double)egp_type_size(type);
    return size / (size + sizeof(int32_t)) * (symmetric ? 0.45 : 1);
}

/* A band's diagonal is a "stripe". The stripes of band b are starts[b] ... starts[b + 1] − 1. */
typedef struct layout {
    egp_csr a;
    int64_t bands;
    int32_t *starts, *rest_before; /* by band */
    int32_t *offsets;              /* ascending, EGP_MOST_DIAGONALS for each band */
    egp_stripe *stripes;
    bool *borrowed; /* by stripe: its values are those of a diagonal above the main one */
    int64_t stored;
} layout;

static int32_t first_row(int64_t band) {
    return (int32_t)(band * EGP_BAND_ROWS);
}

static int32_t end_row(const layout *l, int64_t band) {
    return (int32_t)egp_min(first_row(band + 1), l->a.rows);
}

/* The band's stripe with that offset, or −1. */
static int32_t find_stripe(const layout *l, int64_t band, int32_t offset) {
    if (band < 0 || band >= l->bands) {
        return -1;
    }
    const int32_t *offsets = l->offsets + band * EGP_MOST_DIAGONALS;
    const int32_t count = l->starts[band + 1] - l->starts[band];
    const int32_t d = egp_lower_bound(offsets, 0, count, offset);
    return d < count && offsets[d] == offset ? l->starts[band] + d : -1;
}

/* A(i, i − d) = A(i − d, i), if the one or two bands with the rows i − d have that diagonal. */
static bool borrow(const layout *l, int64_t band, int32_t offset, egp_stripe *stripe) {
    const int32_t top =
        find_stripe(l, egp_max(first_row(band) + offset, 0) / EGP_BAND_ROWS, -offset);
    const int32_t bottom = find_stripe(l, (end_row(l, band) - 1 + offset) / EGP_BAND_ROWS, -offset);
    if (top < 0 || bottom < 0) {
        return false;
    }
    *stripe = (egp_stripe){offset, l->stripes[top].base + offset};
    return true;
}

/* A diagonal's stripes in consecutive bands lie end to end, so they have one base. */
static void place_stripes(layout *l, bool symmetric) {
    enum { ALIGNMENT = 32 };
    for (int64_t band = 0; band < l->bands && l->stored <= EGP_MAX_EXTENT; band++) {
        /* Backward, as those below the main diagonal borrow from those above. */
        for (int32_t s = l->starts[band + 1] - 1; s >= l->starts[band]; s--) {
            const int32_t offset = l->offsets[band * EGP_MOST_DIAGONALS + s - l->starts[band]];
            const bool lends = symmetric && offset > 0;
            const int32_t before = lends ? find_stripe(l, band - 1, offset) : -1;
            l->borrowed[s] = symmetric && offset < 0 && borrow(l, band, offset, &l->stripes[s]);
            if (before >= 0) {
                l->stripes[s] = l->stripes[before];
            } else if (!l->borrowed[s]) {
                int64_t last = band;
                while (lends && find_stripe(l, last + 1, offset) >= 0) {
                    last++;
                }
                l->stripes[s] = (egp_stripe){offset, (int32_t)(l->stored - first_row(band))};
                l->stored +=
                    egp_ceil_div(end_row(l, last) - first_row(band), ALIGNMENT) * ALIGNMENT;
            }
        }
    }
}

/* Whether the copy, with its padding and the source of each value, is larger than the matrix by
 * more than the edges of a grid explain. */
static bool outgrows_csr(const layout *l, int64_t rest) {
    enum { SPARE_BYTES_A_ROW = 24 };
    const int64_t index = sizeof(int32_t), entry = egp_type_size(l->a.type) + index;
    return l->stored * entry + rest * (entry + index) >
           l->a.entries * entry + l->a.rows * SPARE_BYTES_A_ROW;
}

typedef struct split {
    int32_t *diagonal_sources, *rest_starts, *rest_columns, *rest_sources;
} split;

static void split_band(const layout *l, int64_t band, const split *out) {
    const egp_csr a = l->a;
    const int32_t *offsets = l->offsets + band * EGP_MOST_DIAGONALS;
    const int32_t first = l->starts[band], count = l->starts[band + 1] - first;
    int32_t rest = l->rest_before[band];
    for (int32_t i = first_row(band); i < end_row(l, band); i++) {
        out->rest_starts[i] = rest;
        if (egp_is_on_all(a, i, offsets, count)) {
            for (int32_t d = 0; d < count; d++) {
                if (!l->borrowed[first + d]) {
                    out->diagonal_sources[l->stripes[first + d].base + i] = a.starts[i] + d;
                }
            }
            continue;
        }
        for (int32_t k = a.starts[i], d = 0; k < a.starts[i + 1]; k++) {
            if (!egp_is_on_diagonal(offsets, count, &d, a.columns[k] - i)) {
                out->rest_columns[rest] = a.columns[k];
                out->rest_sources[rest++] = k;
            } else if (!l->borrowed[first + d]) {
                out->diagonal_sources[l->stripes[first + d].base + i] = k;
            }
        }
    }
}

/* Returns false, with nothing kept, if the matrix is better left in CSR. */
static bool build_diagonals(egp_context *ctx, egp_product *product, egp_pool *temporary,
                            egp_csr a) {
    const bool threads = a.entries >= EGP_THREADS_FROM;
    layout l = {.a = a, .bands = egp_ceil_div(a.rows, EGP_BAND_ROWS)};
    l.starts = EGP_TAKE(ctx, temporary, int32_t, l.bands + 1);
    l.rest_before = EGP_TAKE(ctx, temporary, int32_t, l.bands + 1);
    l.offsets = EGP_TAKE(ctx, temporary, int32_t, l.bands *EGP_MOST_DIAGONALS);
    if (!egp_running(ctx)) {
        return false;
    }
#pragma omp parallel for schedule(dynamic, 4) if (threads)
    for (int64_t band = 0; band < l.bands; band++) {
        l.starts[band + 1] = egp_choose_diagonals(
            a, first_row(band), end_row(&l, band), least_fill(a.type, product->shares_diagonals),
            l.offsets + band * EGP_MOST_DIAGONALS, &l.rest_before[band + 1]);
    }
    const int64_t stripes = egp_accumulate(l.starts, l.bands);
    const int64_t rest = egp_accumulate(l.rest_before, l.bands);
    l.stripes = EGP_TAKE(ctx, temporary, egp_stripe, stripes);
    l.borrowed = EGP_TAKE(ctx, temporary, bool, stripes);
    if (!egp_running(ctx) || (double)(a.entries - rest) <= least_share * (double)a.entries) {
        return false;
    }
    place_stripes(&l, product->shares_diagonals);
    if (l.stored > EGP_MAX_EXTENT || outgrows_csr(&l, rest)) {
        return false;
    }
    const split out = {
        EGP_TAKE(ctx, temporary, int32_t, l.stored), EGP_TAKE(ctx, temporary, int32_t, a.rows + 1),
        EGP_TAKE(ctx, temporary, int32_t, rest), EGP_TAKE(ctx, temporary, int32_t, rest)};
    if (!egp_running(ctx)) {
        return false;
    }
#pragma omp parallel if (threads)
    {
#pragma omp for
        for (int64_t k = 0; k < l.stored; k++) {
            out.diagonal_sources[k] = -1;
        }
#pragma omp for schedule(dynamic, 4)
        for (int64_t band = 0; band < l.bands; band++) {
            split_band(&l, band, &out);
        }
    }
    out.rest_starts[a.rows] = (int32_t)rest;

    egp_pool *pool = &product->pool;
    egp_hdc *hdc = &product->hdc;
    product->diagonal_entries = a.entries - rest;
    product->diagonal_sources =
        egp_keep(ctx, pool, egp_host_indices(l.stored, out.diagonal_sources));
    product->rest_sources = egp_keep(ctx, pool, egp_host_indices(rest, out.rest_sources));
    hdc->diagonals = egp_keep(ctx, pool, egp_host_table(stripes, sizeof *l.stripes, l.stripes));
    hdc->values = egp_take(ctx, pool, a.type, l.stored, 1);
    hdc->rest.entries = rest;
    hdc->rest.starts = egp_keep(ctx, pool, egp_host_indices(a.rows + 1, out.rest_starts)).data;
    hdc->rest.columns = egp_keep(ctx, pool, egp_host_indices(rest, out.rest_columns)).data;
    hdc->rest.values = egp_take(ctx, pool, a.type, rest, 1).data;
    egp_cut_tiles(ctx, pool, out.rest_starts, l.starts, hdc);
    return true;
}

static bool is_exactly_symmetric(const egp_sparse *a) {
    return a->csr.rows == a->csr.cols && a->flaws[EGP_FLAW_INEXACT] < 0;
}

static void gather_values(egp_context *ctx, const egp_product *product) {
    const egp_hdc *hdc = &product->hdc;
    if (product->diagonal_entries > 0) {
        egp_gather(ctx, product->diagonal_sources, egp_values_of(hdc->whole), hdc->values);
        egp_gather(ctx, product->rest_sources, egp_values_of(hdc->whole), egp_values_of(hdc->rest));
    }
}

void egp_build_product(egp_context *ctx, egp_product *product, egp_sparse *a, bool diagonals) {
    egp_pool temporary = {};
    const egp_csr host = egp_on_host(ctx, a, false);
    product->hdc.whole = product->hdc.rest = a->csr;
    product->shares_diagonals = is_exactly_symmetric(a);
    if (!diagonals || !build_diagonals(ctx, product, &temporary, host)) {
        product->shares_diagonals = false;
        egp_cut_tiles(ctx, &product->pool, host.starts, nullptr, &product->hdc);
    }
    gather_values(ctx, product);
    egp_drain(ctx, &temporary);
}

void egp_refill_product(egp_context *ctx, egp_product *product, egp_sparse *a) {
    if (!product->shares_diagonals || is_exactly_symmetric(a)) {
        gather_values(ctx, product);
        return;
    }
    /* The old layout stays until the new one is whole, so that a failure loses nothing. */
    egp_product unshared = {};
    egp_build_product(ctx, &unshared, a, true);
    if (egp_running(ctx)) {
        egp_free_product(ctx, product);
        *product = unshared;
    } else {
        egp_free_product(ctx, &unshared);
    }
}

void egp_free_product(egp_context *ctx, egp_product *product) {
    egp_drain(ctx, &product->pool);
    *product = (egp_product){};
}
