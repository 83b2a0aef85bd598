#include "profile.h"

static json_t *capture(const egp_context *ctx,
                       const egp_timing *(*timing)(const egp_context *, int)) {
    json_t *rows = json_array();
    const egp_timing *t = nullptr;
    for (int i = 0; (t = timing(ctx, i)); i++) {
        if (t->calls > 0) {
            json_array_append_new(
                rows, json_pack("{ss sI sI sI sf}", "name", t->name, "calls", (json_int_t)t->calls,
                                "host_calls", (json_int_t)t->host_calls, "replaced_calls",
                                (json_int_t)t->replaced_calls, "seconds", t->seconds));
        }
    }
    return rows;
}

static json_t *seconds_by_name(const json_t *rows) {
    json_t *seconds = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_object_set(seconds, json_string_value(json_object_get(row, "name")),
                        json_object_get(row, "seconds"));
    }
    return seconds;
}

json_t *capture_profile(const egp_context *ctx) {
    json_t *stages = capture(ctx, egp_stage_timing);
    return json_pack("{so so so}", "stage_seconds", seconds_by_name(stages), "stages", stages,
                     "operators", capture(ctx, egp_operator_timing));
}

static void print_rows(FILE *stream, const char *title, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (i == 0) {
            fprintf(stream, "  %-24s %9s %9s %12s\n", title, "calls", "on host", "ms");
        }
        const json_t *row = json_array_get(rows, i);
        fprintf(stream, "    %-22s %9lld %9lld %12.3f",
                json_string_value(json_object_get(row, "name")),
                json_integer_value(json_object_get(row, "calls")),
                json_integer_value(json_object_get(row, "host_calls")),
                1e3 * json_real_value(json_object_get(row, "seconds")));
        json_int_t replaced = json_integer_value(json_object_get(row, "replaced_calls"));
        fprintf(stream, replaced ? "   %lld by the plug-in\n" : "\n", replaced);
    }
}

bool replacement_ran(const egp_context *ctx) {
    int64_t calls = 0;
    for (int i = 0; egp_operator_timing(ctx, i); i++) {
        calls += egp_operator_timing(ctx, i)->replaced_calls;
    }
    return calls > 0;
}

void print_profile(FILE *stream, json_t *profile) {
    print_rows(stream, "stage", json_object_get(profile, "stages"));
    print_rows(stream, "operator", json_object_get(profile, "operators"));
}

void report_profile(const egp_context *ctx) {
    json_t *profile = capture_profile(ctx);
    print_profile(stderr, profile);
    json_decref(profile);
}

void report_reading(const run_options *run, double start) {
    if (run->profile) {
        fprintf(stderr, "files read in %.3g s\n", wall_seconds() - start);
    }
}
