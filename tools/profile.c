#include "profile.h"

static json_t *capture(const egp_context *ctx,
                       const egp_timing *(*timing)(const egp_context *, int)) {
    json_t *rows = json_array();
    const egp_timing *t = NULL;
    for (int i = 0; (t = timing(ctx, i)); i++) {
        if (t->calls > 0) {
            json_array_append_new(
                rows, json_pack("{ss sI sI sf}", "name", t->name, "calls", (json_int_t)t->calls,
                                "host_calls", (json_int_t)t->host_calls, "seconds", t->seconds));
        }
    }
    return rows;
}

json_t *capture_profile(const egp_context *ctx) {
    return json_pack("{so so}", "stages", capture(ctx, egp_stage_timing), "operators",
                     capture(ctx, egp_operator_timing));
}

static void print_rows(FILE *stream, const char *title, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (i == 0) {
            fprintf(stream, "  %-24s %9s %9s %12s\n", title, "calls", "on host", "ms");
        }
        const json_t *row = json_array_get(rows, i);
        fprintf(stream, "    %-22s %9lld %9lld %12.3f\n",
                json_string_value(json_object_get(row, "name")),
                json_integer_value(json_object_get(row, "calls")),
                json_integer_value(json_object_get(row, "host_calls")),
                1e3 * json_real_value(json_object_get(row, "seconds")));
    }
}

void print_profile(FILE *stream, json_t *profile) {
    print_rows(stream, "stage", json_object_get(profile, "stages"));
    print_rows(stream, "operator", json_object_get(profile, "operators"));
}
