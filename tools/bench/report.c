/* A row of results, as JSON. */
#include "bench/bench.h"
#include "element.h"

/* In the formats of json_pack, "so*" leaves a key out where its value is null. */

/* null unless the side has a result, and the value is finite: JSON has no infinity. */
static json_t *figure(const outcome *side, double value) {
    return side->status == EGP_OK && isfinite(value) ? json_real(value) : json_null();
}

static json_t *count_if(bool applies, int64_t count) {
    return applies ? json_integer(count) : nullptr;
}

static const char *failure_of(const outcome *side) {
    return side->status == EGP_OK ? nullptr : side->times.failure;
}

static json_t *tunings(const backend_choice *choice) {
    json_t *tune = choice->tuning_count ? json_object() : nullptr;
    for (int i = 0; i < choice->tuning_count; i++) {
        json_object_set_new(tune, choice->tunings[i].name, json_integer(choice->tunings[i].value));
    }
    return tune;
}

static json_t *describe_run(const bench *b) {
    const egp_device_info *device = egp_device(b->ctx);
    return json_pack("{ss ss ss ss si sb si so*}", "version", egp_version(), "backend",
                     device->backend, "device", device->device, "libraries", device->libraries,
                     "compute_units", device->compute_units, "portable",
                     b->backend.options.portable_kernels, "format", RESULTS_FORMAT, "tune",
                     tunings(&b->backend));
}

static json_t *describe_times(const bench_case *c, const outcome *ours) {
    double seconds = ours->times.seconds;
    return json_pack("{so so so si so* so* ss*}", "seconds", figure(ours, seconds), "first_seconds",
                     figure(ours, ours->times.first_seconds), "error", figure(ours, ours->error),
                     "repeats", ours->times.repeats, "gb_per_s",
                     case_bytes(c) > 0 ? figure(ours, case_bytes(c) / seconds / 1e9) : nullptr,
                     "tflop_per_s",
                     case_flops(c) > 0 ? figure(ours, case_flops(c) / seconds / 1e12) : nullptr,
                     "failure", failure_of(ours));
}

static json_t *describe_solve(const bench_case *c, const outcome *ours) {
    const egp_eig_options *eig = &c->eig;
    json_t *reduction = c->op->batch   ? nullptr
                        : ours->status ? json_null()
                                       : json_string(reduction_name(ours->reduction));
    choice_word spectrum = choice_name(SPECTRA, (int)c->spectrum);
    return json_pack("{sb sb so* so* ss* ss* so*}", "host", c->host, "standard", c->standard,
                     "upper", eig->triangle == EGP_UPPER ? json_true() : nullptr, "problem",
                     count_if(eig->problem != EGP_AX_LBX, eig->problem + 1), "spectrum",
                     c->spectrum != RANDOM ? spectrum.text : nullptr, "forced_reduction",
                     eig->reduction != EGP_AUTOMATIC ? reduction_name(eig->reduction) : nullptr,
                     "reduction", reduction);
}

/* A file's name need not be UTF-8, as JSON must; json_string then gives null. */
static json_t *describe_sparse(const bench_case *c, const outcome *ours) {
    return json_pack("{so? sI so* so so sI}", "matrix", json_string(c->matrix_name), "entries",
                     (json_int_t)c->inputs.matrix.entries, "edge", count_if(c->edge, c->edge),
                     "setup_seconds", figure(ours, ours->times.setup_seconds), "iterations",
                     figure(ours, ours->iterations), "plan_bytes", (json_int_t)ours->plan_bytes);
}

static json_t *describe_plugin(const char *path, const bench_row *row) {
    const outcome *builtin = &row->builtin;
    return json_pack("{so? sb so so}", "plugin", json_string(path), "plugin_used",
                     row->ours.plugin_used, "builtin_seconds",
                     figure(builtin, builtin->times.seconds), "builtin_error",
                     figure(builtin, builtin->error));
}

static json_t *describe_peer(const bench *b, const bench_case *c, const outcome *theirs) {
    bool sampled = theirs->status == EGP_OK && theirs->members < c->inputs.members;
    return json_pack("{ss so so so ss* so* so*}", "peer", b->peer->name, "peer_seconds",
                     figure(theirs, theirs->times.seconds), "peer_first_seconds",
                     figure(theirs, theirs->times.first_seconds), "peer_error",
                     figure(theirs, theirs->error), "peer_failure", failure_of(theirs),
                     "peer_pencils", count_if(sampled && !b->sparse, theirs->members),
                     "peer_systems", count_if(c->op->batch && b->sparse, theirs->members));
}

static json_t *describe_variants(const bench_row *row) {
    const outcome *theirs = &row->theirs;
    return json_pack("{ss? so so so ss? sO?}", "peer_variant", theirs->variant,
                     "peer_setup_seconds", figure(theirs, theirs->times.setup_seconds),
                     "peer_iterations", figure(theirs, theirs->iterations), "peer_total_seconds",
                     figure(theirs, total_seconds(&row->their_shortest)), "peer_total_variant",
                     row->their_shortest.variant, "peer_variants", row->variants);
}

static void add(json_t *line, json_t *keys) {
    if (json_object_update_new(line, keys) != 0) {
        fail(EXIT_UNAVAILABLE, "cannot put the result into JSON");
    }
}

json_t *describe_row(const bench *b, const bench_case *c, const bench_row *row) {
    const bench_op *op = c->op;
    const char letter[] = {type_letter(c->type), '\0'};
    json_t *line =
        json_pack("{ss ss sI so* so* sb}", "op", op->name, "type", letter, "n", (json_int_t)c->n,
                  "k", count_if(op->takes_k, c->k), "trans",
                  op->takes_trans ? json_boolean(c->trans) : nullptr, "passed", row->passed);
    if (op->routine == ROUTINE_EIG) {
        add(line, describe_solve(c, &row->ours));
    } else if (b->sparse) {
        add(line, describe_sparse(c, &row->ours));
    }
    add(line, describe_times(c, &row->ours));
    if (b->backend.plugin) {
        add(line, describe_plugin(b->backend.plugin, row));
    }
    if (b->peer) {
        add(line, describe_peer(b, c, &row->theirs));
    }
    if (b->peer && b->peer->variant) {
        add(line, describe_variants(row));
    }
    add(line, describe_run(b));
    add(line, describe_machine(b, c->type));
    json_object_update(line, row->ours.profile);
    return line;
}
