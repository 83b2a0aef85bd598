/* Rows of bench, as a table or as JSON lines. */
#include "bench/bench.h"
#include "cli.h"
#include "element.h"
#include "profile.h"

#include <inttypes.h>

void print_preamble(const bench_report *report) {
    const egp_device_info *device = report->device;
    printf("eigenport %s on %s%s: %s\n", egp_version(), device->backend,
           report->portable ? " (portable kernels)" : "", device->device);
    printf("libraries: %s\n", device->libraries);
    if (device->memory == EGP_HOST) {
        printf("threads: %d\n", device->compute_units);
    }
    if (report->backend->plugin) {
        printf("plug-in: %s; gain = the built-in time over its time\n", report->backend->plugin);
    }
    if (report->peer) {
        printf("peer: %s; ratio = its time over ours\n", report->peer);
    }
}

void print_builtin_heading(const bench_report *report) {
    if (report->backend->plugin) {
        printf(" %12s %7s", "built-in ms", "gain");
    }
}

void print_builtin(const bench_report *report, const outcome *ours) {
    if (report->backend->plugin && ours->plugin_used) {
        printf(" %12.4f %7.2f", 1e3 * ours->builtin_seconds, ours->builtin_seconds / ours->seconds);
    } else if (report->backend->plugin) {
        printf(" %20s", "plug-in took no call");
    }
}

void print_heading(const bench_report *report) {
    if (report->json) {
        return;
    }
    print_preamble(report);
    printf("\n%-16s %4s %7s %7s %12s %16s %9s %10s", "op", "type", "n", "k", "ms", "rate", "error",
           "first ms");
    print_builtin_heading(report);
    if (report->peer) {
        printf(" %12s %7s %10s %10s", "peer ms", "ratio", "peer error", "first ms");
    }
    putchar('\n');
    flush_output();
}

/* A single whole solve has no rate, and shows its reduction there. */
static void print_rate(const bench_case *c, const outcome *ours) {
    double seconds = ours->seconds;
    if (c->op->batch) {
        printf(" %8.3g %-7s", 1e6 * seconds / (double)c->k, "us each");
    } else if (case_bytes(c) > 0) {
        printf(" %8.1f %-7s", case_bytes(c) / seconds / 1e9, "GB/s");
    } else if (case_flops(c) > 0) {
        printf(" %8.4f %-7s", case_flops(c) / seconds / 1e12, "TFLOP/s");
    } else {
        printf(" %16s", reduction_name(ours->solve.reduction));
    }
}

static void print_table_row(const bench_report *report, const bench_row *row) {
    const bench_case *c = &row->what;
    char op[24];
    char k[24] = "-";
    snprintf(op, sizeof op, "%s%s", c->op->name, c->trans ? " trans" : "");
    if (c->op->takes_k) {
        snprintf(k, sizeof k, "%" PRId64, c->k);
    }
    printf("%-16s %4c %7" PRId64 " %7s", op, type_letter(c->type), c->n, k);
    if (row->ours.status != EGP_OK) {
        printf("  FAILED: %s\n", row->ours.message);
        return;
    }
    printf(" %12.4f", 1e3 * row->ours.seconds);
    print_rate(c, &row->ours);
    printf(" %9.1e %10.2f", row->ours.error, 1e3 * row->ours.first_seconds);
    print_builtin(report, &row->ours);
    if (report->peer && row->theirs.status == EGP_OK) {
        printf(" %12.4f %7.2f %10.1e %10.2f", 1e3 * row->theirs.seconds,
               row->theirs.seconds / row->ours.seconds, row->theirs.error,
               1e3 * row->theirs.first_seconds);
    } else if (report->peer) {
        printf("  peer refused: %s", row->theirs.message);
    }
    if (row->theirs.sampled) {
        printf("  peer scaled up from %" PRId64 " pencils", row->theirs.sampled);
    }
    puts(row->passed ? "" : "  FAILED the check");
    print_profile(stdout, row->ours.profile);
}

/* JSON has no infinity. */
json_t *json_figure(const outcome *result, double value) {
    return result->status == EGP_OK && isfinite(value) ? json_real(value) : json_null();
}

/* A file's name need not be UTF-8, as JSON must. */
json_t *json_name(const char *name) {
    json_t *text = json_string(name);
    return text ? text : json_null();
}

json_t *begin_json_row(const bench_report *report, const char *op, egp_type type, int64_t n,
                       const outcome *ours, bool passed) {
    const egp_device_info *device = report->device;
    const char letter[] = {type_letter(type), '\0'};
    json_t *line =
        json_pack("{ss ss ss ss ss si sb ss sI so so si sb si}", "op", op, "version", egp_version(),
                  "backend", device->backend, "device", device->device, "libraries",
                  device->libraries, "compute_units", device->compute_units, "portable",
                  report->portable, "type", letter, "n", (json_int_t)n, "seconds",
                  json_figure(ours, ours->seconds), "error", json_figure(ours, ours->error),
                  "repeats", ours->repeats, "passed", passed, "format", RESULTS_FORMAT);
    json_object_set_new(line, "first_seconds", json_figure(ours, ours->first_seconds));
    json_object_update_new(line, describe_machine(report, type));
    const backend_choice *choice = report->backend;
    if (choice->tuning_count > 0) {
        json_t *tune = json_object();
        for (int i = 0; i < choice->tuning_count; i++) {
            json_object_set_new(tune, choice->tunings[i].name,
                                json_integer(choice->tunings[i].value));
        }
        json_object_set_new(line, "tune", tune);
    }
    return line;
}

void end_json_row(const bench_report *report, json_t *line, const outcome *ours,
                  const outcome *theirs) {
    if (ours->status != EGP_OK) {
        json_object_set_new(line, "failure", json_string(ours->message));
    }
    if (report->backend->plugin) {
        json_object_update_new(
            line, json_pack("{so sb so so}", "plugin", json_name(report->backend->plugin),
                            "plugin_used", ours->plugin_used, "builtin_seconds",
                            json_figure(ours, ours->builtin_seconds), "builtin_error",
                            json_figure(ours, ours->builtin_error)));
    }
    if (report->peer) {
        json_object_set_new(line, "peer", json_string(report->peer));
        json_object_set_new(line, "peer_seconds", json_figure(theirs, theirs->seconds));
        json_object_set_new(line, "peer_first_seconds", json_figure(theirs, theirs->first_seconds));
        json_object_set_new(line, "peer_error", json_figure(theirs, theirs->error));
        if (theirs->status != EGP_OK) {
            json_object_set_new(line, "peer_failure", json_string(theirs->message));
        }
    }
    json_object_update(line, ours->profile);
    if (!line) {
        fail(EXIT_UNAVAILABLE, "cannot put the result into JSON");
    }
    json_dumpf(line, stdout, JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(line);
}

static void print_json_row(const bench_report *report, const bench_row *row) {
    const bench_case *c = &row->what;
    const outcome *ours = &row->ours;
    json_t *line = begin_json_row(report, c->op->name, c->type, c->n, ours, row->passed);
    if (c->op->takes_k) {
        json_object_set_new(line, "k", json_integer(c->k));
    }
    if (c->op->takes_trans) {
        json_object_set_new(line, "trans", json_boolean(c->trans));
    }
    if (c->op->routine == ROUTINE_EIG) {
        json_object_set_new(line, "host", json_boolean(c->host));
        json_object_set_new(line, "standard", json_boolean(c->standard));
        if (c->eig.triangle == EGP_UPPER) {
            json_object_set_new(line, "upper", json_true());
        }
        if (c->eig.problem != EGP_AX_LBX) {
            json_object_set_new(line, "problem", json_integer(c->eig.problem + 1));
        }
        if (c->spectrum != RANDOM) {
            json_object_set_new(line, "spectrum",
                                json_string(choice_name(SPECTRA, (int)c->spectrum).text));
        }
        if (c->eig.reduction != EGP_AUTOMATIC) {
            json_object_set_new(line, "forced_reduction",
                                json_string(reduction_name(c->eig.reduction)));
        }
    }
    if (c->op->batch) {
        if (row->theirs.sampled) {
            json_object_set_new(line, "peer_pencils", json_integer(row->theirs.sampled));
        }
    } else if (c->op->routine == ROUTINE_EIG) {
        json_object_set_new(line, "reduction",
                            ours->status == EGP_OK
                                ? json_string(reduction_name(ours->solve.reduction))
                                : json_null());
    } else if (case_bytes(c) > 0) {
        json_object_set_new(line, "gb_per_s",
                            json_figure(ours, case_bytes(c) / ours->seconds / 1e9));
    } else {
        json_object_set_new(line, "tflop_per_s",
                            json_figure(ours, case_flops(c) / ours->seconds / 1e12));
    }
    end_json_row(report, line, ours, &row->theirs);
}

void print_row(const bench_report *report, const bench_row *row) {
    (report->json ? print_json_row : print_table_row)(report, row);
    flush_output();
}
