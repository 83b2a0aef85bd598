/* From band to tridiagonal (Lang, 1993). */
#include "../band.h"
#include "kernels.h"

#include <sched.h>
#include <stdatomic.h>

/* ---- One step of a sweep. The band's zeros make every block a whole one. ---- */

enum { VECTORS = B / LANES, LD = CHASE_ROWS - 1 };

/* Only where a column fits in a few registers. */
#if VECTOR_BYTES == 64 || (VECTOR_BYTES == 32 && !defined(SCALAR_C64))
#define EACH_VECTOR(q, first) UNROLLED for (int64_t q = first; q < VECTORS; q++)
#else
#define EACH_VECTOR(q, first) for (int64_t q = first; q < VECTORS; q++)
#endif

/* Replaces x by beta e₀, and gives its householder vector. */
INLINE void annihilate(scalar *x, band_vector *v) {
    inner tail = {};
    EACH_VECTOR(q, 0) {
        v->vectors[q] = q == 0 ? after_lane(0, load(x)) : load(x + q * LANES);
        tail.re += v->vectors[q] * v->vectors[q];
    }
    const reflector h = reflector_of(x[0], (real)total(tail));
    EACH_VECTOR(q, 0) {
        v->vectors[q] *= (real)(1 / h.divisor);
        store(x + q * LANES, (vec){});
    }
    x[0] = h.beta;
    v->vectors[0] += IS_COMPLEX ? (vec){(real)h.head, imaginary(h.head)} : (vec){(real)h.head};
}

/* E = H E G, where G = I − g gᴴ makes the bulge, and H = I − v vᴴ clears its first column. */
static void move_bulge(scalar *restrict e, const band_vector *restrict g, band_vector *restrict v) {
    vec eg[VECTORS], turned[VECTORS];
    EACH_VECTOR(q, 0) {
        eg[q] = turned[q] = (vec){};
    }
    for (int64_t j = 0; j < B; j++) {
        EACH_VECTOR(q, 0) {
            eg[q] += (real)g->entries[j] * load(e + j * LD + q * LANES);
            turned[q] += imaginary(g->entries[j]) * load(e + j * LD + q * LANES);
        }
    }
    EACH_VECTOR(q, 0) {
        eg[q] = IS_COMPLEX ? eg[q] + times_i(turned[q]) : eg[q];
        store(e + q * LANES, minus_conjugate_times(load(e + q * LANES), g->entries[0], eg[q]));
    }
    annihilate(e, v);

    /* H E G = E − (E g) gᴴ − v zᴴ, where z = Eᴴ v − g (E g)ᴴ v */
    inner sum = {};
    EACH_VECTOR(q, 0) {
        sum = plus_inner(sum, eg[q], v->vectors[q]);
    }
    const scalar overlap = total(sum);
    scalar z[B];
    for (int64_t j = 1; j < B; j++) {
        sum = (inner){};
        EACH_VECTOR(q, 0) {
            sum = plus_inner(sum, load(e + j * LD + q * LANES), v->vectors[q]);
        }
        z[j] = total(sum) - times(g->entries[j], overlap);
    }
    for (int64_t j = 1; j < B; j++) {
        EACH_VECTOR(q, 0) {
            scalar *at = e + j * LD + q * LANES;
            const vec x = minus_conjugate_times(load(at), g->entries[j], eg[q]);
            store(at, minus_conjugate_times(x, z[j], v->vectors[q]));
        }
    }
}

/* H D H = D − v wᴴ − w vᴴ, where w = D v − v (vᴴ D v) / 2. What is written above the diagonal lands
 * in the band's padding. */
static void reflect_both_sides(scalar *restrict d, const band_vector *restrict v) {
    vec w[VECTORS];
    band_vector rest;
    EACH_VECTOR(q, 0) {
        w[q] = (vec){};
    }
    EACH_VECTOR(first, 0) {
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t j = first * LANES + lane;
            inner sum = {};
            EACH_VECTOR(q, first) {
                const vec whole = load(d + j * LD + q * LANES);
                const vec x = q == first ? after_lane(lane, whole) : whole;
                w[q] = plus_times(w[q], v->entries[j], x);
                sum = plus_inner(sum, x, v->vectors[q]);
            }
            rest.entries[j] = total(sum) + (real)d[j * LD + j] * v->entries[j];
        }
    }
    inner form = {};
    EACH_VECTOR(q, 0) {
        w[q] += rest.vectors[q];
        form.re += w[q] * v->vectors[q];
    }
    const real half = (real)total(form) / 2;
    EACH_VECTOR(q, 0) {
        rest.vectors[q] = w[q] -= half * v->vectors[q];
    }
    EACH_VECTOR(first, 0) {
        for (int64_t j = first * LANES; j < (first + 1) * LANES; j++) {
            EACH_VECTOR(q, first) {
                scalar *at = d + j * LD + q * LANES;
                const vec x = minus_conjugate_times(load(at), rest.entries[j], v->vectors[q]);
                store(at, minus_conjugate_times(x, v->entries[j], w[q]));
            }
        }
    }
}

/* ---- The pipeline. Step k of a sweep needs step k + 1 of the sweep before. A thread takes a few
 * sweeps together, each a step behind the last, so that they meet the same blocks in its cache. The
 * bits do not depend on who does what. ---- */

typedef struct counter {
    alignas(CACHE_LINE) atomic_int value;
} counter;

typedef struct pipeline {
    egp_view a, band;
    int together;
    counter *steps_done; /* by the last sweep of each group */
    counter groups_taken;
} pipeline;

/* Takes the sweep's last vector, and leaves the new one. */
static void chase_step(const pipeline *p, int64_t s, int64_t k, band_vector *v) {
    const int64_t top = s + 1 + k * B;
    const egp_view stored = stored_vector(p->a, s, top);
    __builtin_prefetch((scalar *)stored.data + B, 1, 2);
    if (k == 0) {
        annihilate(&AT(p->band, top, s), v);
    } else {
        const band_vector last = *v;
        move_bulge(&AT(p->band, top, top - B), &last, v);
    }
    reflect_both_sides(&AT(p->band, top, top), v);
    for (int64_t i = 0; i < stored.rows; i += LANES) {
        store_lanes(&AT(stored, i, 0), 0, stored.rows - i, v->vectors[i / LANES]);
    }
}

/* Returns whether it took so long that the other thread can hardly have been running. */
static bool await(const counter *c, int64_t least) {
    int64_t spins = 0;
    while (atomic_load_explicit(&c->value, memory_order_acquire) < least) {
        if (++spins > SPINS_BEFORE_YIELD) {
            sched_yield();
        }
    }
    return spins > SPINS_BEFORE_YIELD + 1;
}

/* Where threads outnumber the free cores, all but the first soon leave. */
static void chase_groups(pipeline *p, int rank, int ranks) {
    const int64_t n = p->a.rows;
    for (int stalls = 0; rank == 0 || stalls < STALLS_BEFORE_LEAVING;) {
        const int64_t group = atomic_fetch_add(&p->groups_taken.value, 1);
        const int64_t first = group * p->together, count = at_most(n - 1 - first, p->together);
        if (count <= 0) {
            return;
        }
        band_vector vs[MOST_CHASED_TOGETHER];
        bool stalled = false;
        for (int64_t front = 0; first + 1 + (front - count + 1) * B < n; front++) {
            if (group > 0 && ranks > 1) {
                stalled |= await(&p->steps_done[group - 1], front + 2);
            }
            for (int64_t i = 0; i < count && i <= front; i++) {
                if (first + i + 1 + (front - i) * B < n) {
                    chase_step(p, first + i, front - i, &vs[i]);
                }
            }
            atomic_store_explicit(&p->steps_done[group].value, (int)(front - count + 2),
                                  memory_order_release);
        }
        atomic_store_explicit(&p->steps_done[group].value, INT32_MAX, memory_order_release);
        stalls = stalled ? stalls + 1 : (int)at_least(stalls - 1, 0);
    }
}

egp_status KERNEL(chase)(egp_context *ctx, egp_view a, egp_view r, egp_view sub) {
    const int64_t n = a.rows;
    const int threads =
        (int)at_least(at_most(omp_get_max_threads(), n / CHASE_ORDER_PER_THREAD), 1);
    pipeline p = {.a = a,
                  .band = compact_band(ctx, a, r),
                  .together = (int)at_most(n / B / threads / 2 + 1, MOST_CHASED_TOGETHER),
                  .steps_done =
                      egp_scratch(ctx, EGP_I32, sizeof(counter) / sizeof(int32_t), n).data};
    if (!p.band.data || !p.steps_done) {
        return EGP_NO_MEMORY;
    }
    memset(p.steps_done, 0, n * sizeof(counter));
    ON_THREADS(threads, chase_groups(&p, rank, ranks))
    for (int64_t s = 0; s < n; s++) {
        AT(a, s, s) = (real)AT(p.band, s, s);
        if (s + 1 < n) {
            AT(sub, s, 0) = AT(p.band, s + 1, s);
        }
    }
    return EGP_OK;
}
