/* The rows of JSON, as a table for a terminal. */
#include "bench/bench.h"
#include "profile.h"

#include <string.h>

enum { SPARSE = 1, PLUGIN = 2, PEER = 4 };

static const struct column {
    const char *heading, *key;
    int width;          /* negative on the left */
    int needs;          /* which of the above */
    const char *format; /* of a number, after scaling */
    double scale;
} columns[] = {
    {"op", "title", -16, 0, nullptr, 0},
    {"type", "type", 4, 0, nullptr, 0},
    {"matrix", "matrix", -18, SPARSE, nullptr, 0},
    {"n", "n", 8, 0, "%.0f", 1},
    {"entries", "entries", 9, SPARSE, "%.0f", 1},
    {"k", "k", 6, 0, "%.0f", 1},
    {"plan MB", "plan_bytes", 7, SPARSE, "%.2f", 1e-6},
    {"set-up ms", "setup_seconds", 9, SPARSE, "%.3f", 1e3},
    {"ms", "seconds", 11, 0, "%.4f", 1e3},
    {"rate", "rate", 15, 0, nullptr, 0},
    {"error", "error", 7, 0, "%.1e", 1},
    {"first ms", "first_seconds", 9, 0, "%.2f", 1e3},
    {"built-in ms", "builtin_seconds", 11, PLUGIN, "%.4f", 1e3},
    {"gain", "gain", 6, PLUGIN, "%.2f", 1},
    {"peer", "peer_variant", 7, PEER | SPARSE, nullptr, 0},
    {"set-up ms", "peer_setup_seconds", 9, PEER | SPARSE, "%.3f", 1e3},
    {"peer ms", "peer_seconds", 11, PEER, "%.4f", 1e3},
    {"its", "peer_iterations", 5, PEER | SPARSE, "%.0f", 1},
    {"error", "peer_error", 7, PEER, "%.1e", 1},
    {"first ms", "peer_first_seconds", 9, PEER, "%.2f", 1e3},
    {"ratio", "ratio", 6, PEER, "%.2f", 1},
    {"with set-up", "total_ratio", 11, PEER | SPARSE, "%.2f", 1},
};

static double number(const json_t *row, const char *key) {
    return json_number_value(json_object_get(row, key));
}

static const char *text(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

static bool flag(const json_t *row, const char *key) {
    return json_is_true(json_object_get(row, key));
}

/* The headings, if there is no row. */
static void print_cells(const bench *b, const json_t *row) {
    int has = (b->sparse ? SPARSE : 0) | (b->backend.plugin ? PLUGIN : 0) | (b->peer ? PEER : 0);
    for (const struct column *c = columns; c < columns + COUNT_OF(columns); c++) {
        char digits[64] = "-";
        if (c->format && json_is_number(json_object_get(row, c->key))) {
            strfromd(digits, sizeof digits, c->format, c->scale * number(row, c->key));
        }
        const char *cell = row ? text(row, c->key) : c->heading;
        if ((c->needs & has) == c->needs) {
            printf("%s%*s", c == columns ? "" : " ", c->width, cell ? cell : digits);
        }
    }
}

void print_heading(const bench *b) {
    const egp_device_info *device = egp_device(b->ctx);
    printf("eigenport %s on %s%s: %s\n", egp_version(), device->backend,
           b->backend.options.portable_kernels ? " (portable kernels)" : "", device->device);
    printf("libraries: %s\n", device->libraries);
    if (device->memory == EGP_HOST) {
        printf("threads: %d\n", device->compute_units);
    }
    if (b->backend.plugin) {
        printf("plug-in: %s; gain = the built-in time over its time\n", b->backend.plugin);
    }
    if (b->peer) {
        printf("peer: %s; ratio = its time over ours\n", b->peer->name);
    }
    putchar('\n');
    print_cells(b, nullptr);
    putchar('\n');
    flush_output();
}

/* A single dense solve has no rate, and shows its reduction there. */
static json_t *rate(const json_t *row) {
    if (number(row, "gb_per_s") > 0) {
        return json_sprintf("%.1f GB/s", number(row, "gb_per_s"));
    }
    if (number(row, "tflop_per_s") > 0) {
        return json_sprintf("%.4f TFLOP/s", number(row, "tflop_per_s"));
    }
    if (number(row, "iterations") > 0) {
        return json_sprintf("%.0f its", number(row, "iterations"));
    }
    if (op_named(text(row, "op"))->batch && number(row, "seconds") > 0) {
        return json_sprintf("%.3g us each", 1e6 * number(row, "seconds") / number(row, "k"));
    }
    return json_string(text(row, "reduction"));
}

static json_t *ratio(double theirs, double ours) {
    return theirs > 0 && ours > 0 ? json_real(theirs / ours) : nullptr;
}

static void print_remarks(const bench *b, json_t *row) {
    if (text(row, "failure")) {
        printf("  FAILED: %s", text(row, "failure"));
    } else if (!flag(row, "passed")) {
        printf("  FAILED the check");
    } else if (b->backend.plugin && !flag(row, "plugin_used")) {
        printf("  plug-in took no call");
    }
    if (text(row, "peer_failure")) {
        printf("  peer: %s", text(row, "peer_failure"));
        return;
    }
    double timed = number(row, "peer_pencils") + number(row, "peer_systems");
    if (timed > 0 && timed < number(row, "k")) {
        printf("  peer scaled up from %.0f", timed);
    }
    const char *variant = text(row, "peer_total_variant");
    if (variant && strcmp(variant, text(row, "peer_variant")) != 0) {
        printf("  with set-up: %s", variant);
    }
    json_t *seconds = nullptr;
    json_object_foreach(json_object_get(row, "peer_variants"), variant, seconds) {
        if (json_is_string(seconds)) {
            printf("  no result from %s", variant);
        }
    }
}

void print_table_row(const bench *b, json_t *row) {
    double seconds = number(row, "seconds");
    json_object_update_new(
        row,
        json_pack(
            "{so so* so* so* so*}", "title",
            json_sprintf("%s%s", text(row, "op"), flag(row, "trans") ? " trans" : ""), "rate",
            rate(row), "gain",
            flag(row, "plugin_used") ? ratio(number(row, "builtin_seconds"), seconds) : nullptr,
            "ratio", ratio(number(row, "peer_seconds"), seconds), "total_ratio",
            ratio(number(row, "peer_total_seconds"), number(row, "setup_seconds") + seconds)));
    print_cells(b, row);
    print_remarks(b, row);
    putchar('\n');
    print_profile(stdout, row);
}
