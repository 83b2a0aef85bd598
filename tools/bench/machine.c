/* What each JSON line says of the machine: its driver, and the two rates that bound all work. */
#include "accuracy.h"
#include "bench/bench.h"
#include "element.h"
#include "generate.h"

#include <string.h>
#include <sys/utsname.h>

enum { PERIOD = 16, CALLS = 3, LEAST_ORDER = 32, MOST_ORDER = 8192, COPY_ROWS = 4096 };

/* A product this long hides its launch and fills the device. */
constexpr double product_seconds = 2e-3;
/* Of each side of the copy, so that no cache holds them. */
constexpr double copy_bytes_per_unit = 8 << 20;

/* Operands in the backend's memory. Those of `from` repeat a few random columns. */
typedef struct probe {
    egp_context *ctx;
    egp_view columns, from, to;
} probe;

static bool allocate(egp_context *ctx, egp_type type, int64_t rows, int64_t cols, egp_view *view) {
    if (egp_device(ctx)->memory == EGP_DEVICE) {
        return egp_allocate(ctx, type, rows, cols, view) == EGP_OK;
    }
    *view = new_matrix(type, rows, cols); /* on huge pages */
    return true;
}

static bool begin_probe(probe *p, egp_type type, int64_t rows, int64_t cols) {
    p->columns = generate(random_matrix(type, rows, PERIOD, 0));
    bool ok = allocate(p->ctx, type, rows, cols, &p->from) &&
              allocate(p->ctx, type, rows, cols, &p->to) &&
              egp_transfer(p->ctx, p->columns, egp_block(p->from, 0, 0, rows, PERIOD)) == EGP_OK;
    for (int64_t done = PERIOD; ok && done < cols; done *= 2) {
        int64_t more = smaller(done, cols - done);
        ok = egp_transfer(p->ctx, egp_block(p->from, 0, 0, rows, more),
                          egp_block(p->from, 0, done, rows, more)) == EGP_OK;
    }
    return ok && egp_synchronize(p->ctx) == EGP_OK;
}

static void end_probe(const probe *p) {
    free_view(p->ctx, p->columns);
    free_view(p->ctx, p->from);
    free_view(p->ctx, p->to);
}

/* Element (i, j) of the result, against the same sum on the host. */
static bool is_right(const probe *p, bool multiply, int64_t i, int64_t j) {
    double complex expected = multiply ? 0 : element(p->columns, i, j % PERIOD);
    double magnitude = 0;
    for (int64_t k = 0; multiply && k < p->from.cols; k++) {
        double complex term =
            element(p->columns, i, k % PERIOD) * element(p->columns, k, j % PERIOD);
        expected += term;
        magnitude += cabs(term);
    }
    egp_view found = new_matrix(p->to.type, 1, 1);
    bool right = egp_transfer(p->ctx, egp_block(p->to, i, j, 1, 1), found) == EGP_OK &&
                 cabs(element(found, 0, 0) - expected) <=
                     accuracy_bound(found.type, p->from.cols) * magnitude;
    free(found.data);
    return right;
}

/* The shortest of a few copies or squarings; NaN if one fails, or a corner of the result is wrong.
 */
static double best_seconds(egp_context *ctx, egp_type type, int64_t rows, int64_t cols,
                           bool multiply) {
    probe p = {.ctx = ctx};
    bool ok = begin_probe(&p, type, rows, cols);
    double best = INFINITY;
    for (int call = 0; ok && call < CALLS; call++) {
        double start = wall_seconds();
        egp_status status = multiply
                                ? egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, p.from, p.from, 0, p.to)
                                : egp_transfer(ctx, p.from, p.to);
        ok = status == EGP_OK && egp_synchronize(ctx) == EGP_OK;
        best = fmin(best, wall_seconds() - start);
    }
    ok = ok && is_right(&p, multiply, rows - 1, 0) && is_right(&p, multiply, 0, cols - 1);
    end_probe(&p);
    return ok ? best : NAN;
}

static double bytes_per_second(egp_context *ctx) {
    const egp_device_info *device = egp_device(ctx);
    double bytes = fmin(fmax(copy_bytes_per_unit * device->compute_units, UNCACHED_BYTES),
                        (double)device->memory_bytes / 16);
    int64_t cols = larger((int64_t)(bytes / matrix_bytes(EGP_F64, COPY_ROWS, 1)), PERIOD);
    return 2 * matrix_bytes(EGP_F64, COPY_ROWS, cols) /
           best_seconds(ctx, EGP_F64, COPY_ROWS, cols, false);
}

static double flops_per_second(egp_context *ctx, egp_type type) {
    double rate = 0;
    double seconds = 0;
    for (int64_t n = LEAST_ORDER; n <= MOST_ORDER && seconds < product_seconds; n *= 2) {
        bench_case c = {op_named("gemm"), type, .n = n, .k = n};
        seconds = best_seconds(ctx, type, n, n, true);
        rate = fmax(rate, case_flops(&c) / seconds);
    }
    return isnan(seconds) ? NAN : rate;
}

void measure_ceilings(bench *b) {
    /* A context of its own, which no setting or replaced operator has touched. */
    backend_choice plain = {.options = b->backend.options};
    egp_context *ctx = open_backend(&plain, true);
    b->bytes_per_second = bytes_per_second(ctx);
    for (int t = 0; t < b->types.count; t++) {
        egp_type type = (egp_type)b->types.items[t];
        b->flops_per_second[type] = flops_per_second(ctx, type);
    }
    egp_destroy(ctx);
}

/* The runtimes tell only which interface the driver serves. An amdgpu that came with the kernel
 * has no version but the kernel's. */
static json_t *kernel_driver(const char *backend) {
    const char *module = strcmp(backend, "cuda") == 0  ? "nvidia"
                         : strcmp(backend, "hip") == 0 ? "amdgpu"
                                                       : nullptr;
    if (!module) {
        return nullptr;
    }
    char path[64];
    char version[64];
    snprintf(path, sizeof path, "/sys/module/%s/version", module);
    FILE *file = fopen(path, "r");
    if (!file) {
        return nullptr;
    }
    bool found = fscanf(file, "%63s", version) == 1;
    (void)fclose(file);
    return found ? json_sprintf("%s %s", module, version) : nullptr;
}

json_t *describe_machine(const bench *b, egp_type type) {
    struct utsname system = {};
    uname(&system);
    /* json_real gives null for NaN. */
    return json_pack("{so? so? so? so?}", "driver", kernel_driver(egp_device(b->ctx)->backend),
                     "system",
                     json_sprintf("%s %s %s", system.sysname, system.release, system.machine),
                     "ceiling_gb_per_s", json_real(b->bytes_per_second / 1e9),
                     "ceiling_tflop_per_s", json_real(b->flops_per_second[type] / 1e12));
}
