/* The vector operators of the sparse iterations. */
#include "scalar.h"
#include "sparse.h"

#include "scalar/sums.h"

typedef struct column_job {
    const scalar *x;
    scalar *y;
    scalar alpha, beta;
    bool reads_y;
    const int32_t *map;
} column_job;

KERNEL double dot_rows(const void *opaque, int64_t first, int64_t end) {
    enum { CHAINS = 16 };
    const column_job job = *(const column_job *)opaque;
    double sums[CHAINS] = {};
    for (; first + CHAINS <= end; first += CHAINS) {
#pragma omp simd
        for (int i = 0; i < CHAINS; i++) {
            sums[i] += (double)job.x[first + i] * job.y[first + i];
        }
    }
    for (int i = 0; first + i < end; i++) {
        sums[i] += (double)job.x[first + i] * job.y[first + i];
    }
    return sum_of(sums, CHAINS);
}

egp_status TYPED(egp_host_dots)(egp_context *, egp_view x, egp_view y, egp_view out) {
    for (int64_t j = 0; j < x.cols; j++) {
        const column_job job = {.x = &AT(x, 0, j), .y = &AT(y, 0, j)};
        ((double *)out.data)[j] = share(dot_rows, &job, x.rows, x.rows);
    }
    return EGP_OK;
}

KERNEL double combine_rows(const void *opaque, int64_t first, int64_t end) {
    const column_job job = *(const column_job *)opaque;
    for (int64_t i = first; i < end; i++) {
        job.y[i] = job.alpha * job.x[i] + (job.reads_y ? job.beta * job.y[i] : 0);
    }
    return 0;
}

egp_status TYPED(egp_host_combine)(egp_context *, egp_ratio a, egp_view x, egp_ratio b,
                                   egp_view y) {
    for (int64_t j = 0; j < y.cols; j++) {
        const column_job job = {&AT(x, 0, j), &AT(y, 0, j), (scalar)egp_ratio_at(a, j),
                                (scalar)egp_ratio_at(b, j), .reads_y = b.scale != 0};
        share(combine_rows, &job, y.rows, y.rows);
    }
    return EGP_OK;
}

static double gather_rows(const void *opaque, int64_t first, int64_t end) {
    enum { AHEAD = 128 };
    const column_job job = *(const column_job *)opaque;
    for (int64_t i = first; i < end; i++) {
        if (i + AHEAD < end) {
            __builtin_prefetch(job.x + job.map[i + AHEAD]);
        }
        job.y[i] = job.map[i] < 0 ? 0 : job.x[job.map[i]];
    }
    return 0;
}

egp_status TYPED(egp_host_gather)(egp_context *, egp_view map, egp_view x, egp_view y) {
    for (int64_t j = 0; j < y.cols; j++) {
        const column_job job = {&AT(x, 0, j), &AT(y, 0, j), .map = map.data};
        share(gather_rows, &job, y.rows, y.rows);
    }
    return EGP_OK;
}
