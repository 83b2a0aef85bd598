/* The work that a case must do, and the time that a machine's ceilings allow for it. */
#include "compare/compare.h"

#include <math.h>
#include <string.h>

typedef struct work {
    double bytes, flops;
} work;

/* With m eigenvectors of order n. A complex type has four times the flops, unless they are real. */
static const struct {
    const char *name;
    double n2, n3;              /* elements moved, as multiples of n² and n³ */
    double n3_flops, n2m_flops; /* multiples of n³ and n² m */
    const char *reduction;      /* the only one that has this stage */
    bool needs_b, real_vectors;
} stages[STAGE_RANKS] = {
    {"load", .n2 = 4},
    {"cholesky", .n3_flops = 1.0 / 3, .needs_b = true},
    {"standard-form", .n3_flops = 1, .needs_b = true},
    {.name = "small-eig"},
    /* One pass over the trailing triangle for each column, or three for each panel. */
    {"tridiagonalize", .n3 = 1.0 / 6, .n3_flops = 4.0 / 3, .reduction = "one-stage"},
    {"band", .n3 = 3.0 / 6 / EGP_BANDWIDTH, .n3_flops = 4.0 / 3, .reduction = "two-stage"},
    {.name = "chase"}, /* bound by latency */
    {"divide-conquer", .n3_flops = 1.0 / 3, .n2m_flops = 1, .real_vectors = true},
    {"chase-back", .n2m_flops = 2, .reduction = "two-stage"},
    {"back-transform", .n2m_flops = 2},
    {"back-substitute", .n2m_flops = 1, .needs_b = true},
    {.name = "store"},
    {.name = "analyse"},
    {.name = "factor"},
    {.name = "iterate"},
};

/* Elements moved, as multiples of n² and n k, by the operators whose results give only flops. */
static const struct {
    const char *op;
    double n2, nk;
} products[] = {
    {"gemm", 1, 2}, {"symm", 0.5, 2}, {"syr2k", 1, 2}, {"trsm", 0.5, 2}, {"potrf", 1, 0}};

/* Passes over A in CSR and over a vector, for each call or iteration. */
static const struct {
    const char *op;
    double matrices, vectors;
    bool iterates;
} sweeps[] = {{"sptrsv", 0.5, 2, false}, {"sptrsv-upper", 0.5, 2, false},
              {"jacobi", 1, 3, false},   {"iccg", 2, 6, true},
              {"ilu-gmres", 2, 6, true}, {"iccg-unconsolidated", 2, 6, true}};

static double element_bytes(const json_t *result) {
    return (double)egp_type_size(type_of(result));
}

/* ---- Ceilings ---- */

static void raise_to(double *ceiling, double rate) {
    *ceiling = fmax(*ceiling, rate);
}

/* The largest copy, as a small one stays in cache, and the fastest gemm that is not small. */
static ceilings ceilings_from_cases(const json_t *results) {
    enum { LEAST_GEMM = 512 };
    ceilings found = {.from_cases = true};
    double largest = UNCACHED_BYTES;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        double n = number_at(result, "n");
        if (!has_passed(result)) {
            continue;
        }
        if (is_op(result, "copy") && n * n * element_bytes(result) >= largest) {
            largest = n * n * element_bytes(result);
            found.bytes_per_second = 1e9 * number_at(result, "gb_per_s");
        } else if (is_op(result, "gemm") && fmin(n, number_at(result, "k")) >= LEAST_GEMM) {
            raise_to(&found.flops_per_second[type_of(result)],
                     1e12 * number_at(result, "tflop_per_s"));
        }
    }
    return found;
}

ceilings find_ceilings(const json_t *results) {
    ceilings found = {};
    bool recorded = false;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        recorded = recorded || json_object_get(result, "ceiling_gb_per_s");
        raise_to(&found.bytes_per_second, 1e9 * number_at(result, "ceiling_gb_per_s"));
        raise_to(&found.flops_per_second[type_of(result)],
                 1e12 * number_at(result, "ceiling_tflop_per_s"));
    }
    return recorded ? found : ceilings_from_cases(results);
}

/* ---- Floors ---- */

/* NaN if the work needs a ceiling that is not known. */
static double seconds_at(double amount, double rate) {
    return amount == 0 ? 0 : rate > 0 ? amount / rate : NAN;
}

/* Of steps that follow each other, each as slow as the tighter of its two bounds. */
static time_floor floor_of(const work *steps, int count, const json_t *result,
                           const ceilings *limits) {
    double moving = 0;
    double computing = 0;
    for (int i = 0; i < count; i++) {
        double move = seconds_at(steps[i].bytes, limits->bytes_per_second);
        double compute = seconds_at(steps[i].flops, limits->flops_per_second[type_of(result)]);
        if (isnan(move + compute)) {
            return (time_floor){};
        }
        *(move > compute ? &moving : &computing) += fmax(move, compute);
    }
    return (time_floor){moving + computing, moving > computing};
}

static work stage_work(const json_t *result, const bench_op *op, int rank) {
    bool standard = flag_at(result, "standard");
    if ((standard && stages[rank].needs_b) || (op->values_only && stages[rank].real_vectors)) {
        return (work){};
    }
    double n = number_at(result, "n");
    double m = op->values_only ? 0 : op->range != EGP_ALL ? fmax(floor(n / 10), 1) : n;
    /* A pencil of a batch is read once, and then stays in cache. */
    double elements = stages[rank].n2 / (standard ? 2 : 1) + (op->batch ? 0 : stages[rank].n3 * n);
    double flops = (stages[rank].n3_flops * n + stages[rank].n2m_flops * m) *
                   (egp_is_complex(type_of(result)) && !stages[rank].real_vectors ? 4 : 1);
    double scale = n * n * (op->batch ? number_at(result, "k") : 1);
    return (work){scale * elements * element_bytes(result), scale * flops};
}

static work operator_work(const json_t *result) {
    double n = number_at(result, "n");
    double size = element_bytes(result);
    double seconds = number_at(result, "seconds");
    work done = {1e9 * number_at(result, "gb_per_s") * seconds,
                 1e12 * number_at(result, "tflop_per_s") * seconds};
    for (int i = 0; i < COUNT_OF(products); i++) {
        if (is_op(result, products[i].op) && done.flops > 0) {
            done.bytes = size * n * (products[i].n2 * n + products[i].nk * number_at(result, "k"));
        }
    }
    for (int i = 0; i < COUNT_OF(sweeps); i++) {
        if (is_op(result, sweeps[i].op)) {
            double matrix = number_at(result, "entries") * (size + sizeof(int32_t));
            done.bytes = (sweeps[i].matrices * matrix + sweeps[i].vectors * n * size) *
                         (sweeps[i].iterates ? number_at(result, "iterations") : 1);
        }
    }
    return done;
}

const bench_op *solver_of(const json_t *result) {
    const bench_op *op = op_named(text_at(result, "op"));
    return op && op->routine == ROUTINE_EIG ? op : nullptr;
}

int stage_rank(const char *stage) {
    int rank = 0;
    while (rank < STAGE_RANKS && strcmp(stage, stages[rank].name) != 0) {
        rank++;
    }
    return rank;
}

time_floor stage_floor(const json_t *result, const char *stage, const ceilings *limits) {
    const bench_op *op = solver_of(result);
    int rank = stage_rank(stage);
    work step = op && rank < STAGE_RANKS        ? stage_work(result, op, rank)
                : strcmp(stage, "iterate") == 0 ? operator_work(result)
                                                : (work){};
    if (is_op(result, "jacobi")) { /* its time is of one sweep, and its profile of all */
        step.bytes *= number_at(result, "iterations");
    }
    return floor_of(&step, 1, result, limits);
}

time_floor case_floor(const json_t *result, const ceilings *limits) {
    const bench_op *op = solver_of(result);
    work steps[STAGE_RANKS] = {operator_work(result)};
    const char *reduction =
        strcmp(text_at(result, "reduction"), "two-stage") == 0 ? "two-stage" : "one-stage";
    for (int rank = 0; op && rank < STAGE_RANKS; rank++) {
        if (!stages[rank].reduction || strcmp(stages[rank].reduction, reduction) == 0) {
            steps[rank] = stage_work(result, op, rank);
        }
    }
    return floor_of(steps, STAGE_RANKS, result, limits);
}
