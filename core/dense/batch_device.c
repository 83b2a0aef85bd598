/* Many pencils side by side on a device: the steps of eig.c, with every view a batch. The host
 * looks at nothing until the end, so each pencil's scale and failure are kept on the device. */
#include "dense.h"

/* Scratch for the pencils at work is kept to about this share of the device's memory. */
constexpr double memory_share = 1.0 / 16;

/* A pencil's record. A and B have been divided by 4 to these powers. */
enum { INFO, POWER_OF_A, POWER_OF_B, RECORD };

typedef struct outcome {
    egp_view w, x;
    const int32_t *records; /* these two on the host */
    const void *grams;
    egp_reduction reduction;
} outcome;

static egp_view load(egp_context *ctx, egp_triangle triangle, egp_view input, egp_view power,
                     egp_view info) {
    const egp_view work = egp_scratch(ctx, input.type, input.rows, input.cols);
    if (input.memory != work.memory) {
        /* One B for all is sent once, to a place of its own. */
        const egp_view there =
            input.stride == 0 ? egp_scratch(ctx, input.type, input.rows, input.cols) : work;
        const int64_t count = input.stride == 0 ? 1 : input.batch;
        egp_transfer(ctx, egp_members(input, 0, count), egp_members(there, 0, count));
        input = egp_batch(there, input.batch, input.stride == 0 ? 0 : there.stride);
    }
    egp_scale_in(ctx, triangle, input, work, power, info);
    return work;
}

static int64_t first_wanted(const egp_eig_problem *batch) {
    return batch->options.range == EGP_INDEX ? batch->options.first : 0;
}

static outcome solve(egp_context *ctx, const egp_eig_problem *batch) {
    const egp_eig_options *options = &batch->options;
    const int64_t first = first_wanted(batch), count = egp_most_results(batch);
    const bool generalized = egp_is_present(batch->b);
    ctx->pencils = batch->a.batch;
    const egp_view record = egp_scratch(ctx, EGP_I32, RECORD, 1);
    const egp_view info = egp_rows(record, INFO, 1), powers = egp_rows(record, POWER_OF_A, 2);
    outcome out = {.w = egp_scratch(ctx, batch->w.type, count, 1)};

    egp_begin_stage(ctx, EGP_STAGE_LOAD);
    egp_clear_upper(ctx, 0, egp_reshape(record, 1, RECORD));
    const egp_view c = load(ctx, options->triangle, batch->a, egp_rows(powers, 0, 1), info);
    egp_view l = egp_none();
    if (generalized) {
        l = load(ctx, options->triangle, batch->b, egp_rows(powers, 1, 1), info);
        egp_begin_stage(ctx, EGP_STAGE_CHOLESKY);
        const egp_probes probes = egp_new_probes(ctx, l);
        egp_probe_matrix(ctx, l, &probes);
        egp_factor(ctx, l, info);
        egp_probe_factor(ctx, l, &probes);
        out.grams = egp_queue_download(ctx, probes.gram);
        egp_begin_stage(ctx, EGP_STAGE_STANDARD_FORM);
        egp_to_standard_form(ctx, options->problem, c, l);
        egp_scale_in(ctx, EGP_LOWER, c, c, egp_rows(powers, 0, 1), info);
    }

    egp_standard s = egp_begin_standard(ctx, batch, c, info);
    const bool vectors = egp_is_present(batch->x);
    out.reduction = s.reduction;
    if (s.reduction == EGP_AUTOMATIC) {
        out.x = vectors ? egp_columns(c, first, count) : egp_none();
    } else {
        egp_begin_stage(ctx, EGP_STAGE_TRIDIAGONALIZE);
        out.x = vectors ? egp_scratch(ctx, c.type, c.rows, count) : egp_none();
        egp_find_eigenvalues(ctx, &s, vectors);
        if (vectors) {
            egp_find_eigenvectors(ctx, &s, first, out.x);
        }
    }
    if (generalized && vectors) {
        egp_begin_stage(ctx, EGP_STAGE_BACK_SUBSTITUTE);
        egp_from_standard_form(ctx, options->problem, l, out.x);
        egp_scale_out(ctx, 0, egp_power_in_vectors(options->problem), powers, out.x, out.x, info);
    }
    egp_begin_stage(ctx, EGP_STAGE_STORE);
    egp_scale_out(ctx, 2, egp_power_in_values(options->problem), powers,
                  egp_rows(s.d, first, count), out.w, info);
    out.records = egp_download(ctx, record);
    ctx->pencils = 0;
    return out;
}

/* The bytes of each arena that so many pencils take. */
static void measure(egp_context *ctx, const egp_eig_problem *batch, int64_t count, size_t *bytes) {
    const egp_eig_problem some = egp_some_pencils(batch, 0, count);
    ctx->arenas[EGP_ALGORITHM_ARENA].peak = 0;
    const egp_mark mark = egp_begin_sizing(ctx);
    solve(ctx, &some);
    egp_end_sizing(ctx, mark, some.a, bytes);
}

int64_t egp_most_side_by_side(egp_context *ctx, const egp_eig_problem *batch) {
    size_t sizes[EGP_HOST_ARENA] = {};
    measure(ctx, batch, 1, sizes);
    const size_t fixed = sizes[EGP_MAIN_QUEUE] + sizes[EGP_SIDE_QUEUE];
    const size_t share = (size_t)(memory_share * (double)ctx->backend.info.memory_bytes);
    const size_t room = ctx->memory_limit && ctx->memory_limit < share ? ctx->memory_limit : share;
    const size_t fit = room > fixed ? (room - fixed) / sizes[EGP_ALGORITHM_ARENA] : 0;
    if (fit == 0) {
        return 0;
    }
    /* Equal parts, so that the last is not a few stragglers. */
    const int64_t parts = egp_ceil_div(batch->a.batch, egp_min((int64_t)fit, EGP_MOST_MEMBERS));
    const int64_t count = egp_ceil_div(batch->a.batch, parts);
    measure(ctx, batch, count, sizes);
    egp_reserve_workspace(ctx, sizes);
    return count;
}

static void store(egp_context *ctx, const egp_eig_problem *batch, const outcome *out, int64_t first,
                  int64_t count) {
    const egp_eig_problem to = egp_some_pencils(batch, first, count);
    egp_transfer(ctx, egp_members(out->w, first, count), egp_rows(to.w, 0, out->w.rows));
    if (egp_is_present(out->x)) {
        egp_transfer(ctx, egp_members(out->x, first, count), egp_columns(to.x, 0, out->x.cols));
    }
}

void egp_solve_side_by_side(egp_context *ctx, const egp_eig_problem *batch,
                            egp_eig_result *results) {
    const outcome out = solve(ctx, batch);
    const egp_type type = batch->a.type;
    egp_eig_result result = {
        .count = out.w.rows,
        .first = first_wanted(batch),
        .reduction = out.reduction,
        .rank = batch->a.rows,
    };
    for (int64_t k = 0, run = 0; k < batch->a.batch && egp_running(ctx); k++) {
        result.condition = out.grams ? egp_condition_of(type, out.grams, k) : 1;
        const bool good =
            !out.records[k * RECORD + INFO] && !egp_is_singular(type, result.condition);
        result.status = good ? EGP_OK : EGP_DECLINED;
        results[k] = result;
        if (!good || k + 1 == batch->a.batch) {
            if (k + good > run) {
                store(ctx, batch, &out, run, k + good - run);
            }
            run = k + 1;
        }
    }
    egp_synchronize(ctx);
}
