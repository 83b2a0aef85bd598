/* Sorts results into machines, and describes each. */
#include "compare/compare.h"
#include "element.h"

#include <stdlib.h>
#include <string.h>

/* Ways to run a case. One that all of a machine's results share describes the machine, so that a
 * tuned run lines up with a plain one. Any other is part of a case's name. */
static const char *const manners[] = {"portable", "forced_reduction", "tune", "setting", "plugin"};

char *manner_of(const json_t *result, const char *key) {
    const json_t *value = json_object_get(result, key);
    if (json_object_size(value) == 0) {
        return new_text("%s", json_is_true(value) ? key : text_at(result, key));
    }
    char *settings = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_EMBED);
    char *to = require_allocated(settings);
    for (const char *from = settings; *from; from++) { /* "a":1.0 reads as a=1 */
        if (strncmp(from, ".0", 2) == 0 && (from[2] == ',' || !from[2])) {
            from++;
        } else if (*from != '"') {
            *to++ = (char)(*from == ':' ? '=' : *from);
        }
    }
    char *text = new_text("%.*s", (int)(to - settings), settings);
    free(settings);
    return text;
}

static bool same_device(const json_t *a, const json_t *b) {
    return strcmp(text_at(a, "device"), text_at(b, "device")) == 0 &&
           strcmp(text_at(a, "backend"), text_at(b, "backend")) == 0 &&
           number_at(a, "compute_units") == number_at(b, "compute_units");
}

void add_file(comparison *c, const char *path) {
    json_t *results = read_results(path);
    const int first = c->count;
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        int m = first;
        while (m < c->count && !same_device(result, json_array_get(c->machines[m].results, 0))) {
            m++;
        }
        if (m == MAX_MACHINES) {
            fail(EXIT_BAD_INPUT, "%s: at most %d machines can be compared", path, MAX_MACHINES);
        }
        if (m == c->count) {
            c->machines[c->count++] =
                (machine){new_text("%s", path), .results = json_array(), .facts = json_object()};
        }
        json_array_append(c->machines[m].results, result);
    }
    json_decref(results);
}

void add_fact(machine *m, const char *title, char *text) {
    if (*text) {
        json_object_set_new(m->facts, title, json_string_nocheck(text));
    }
    free(text);
}

/* Lists the key's different values. */
static void add_values(machine *m, const char *title, const char *key) {
    enum { MOST_LISTED = 4 };
    json_t *seen = json_object();
    char *list = new_text("%s", "");
    for (size_t i = 0; i < json_array_size(m->results); i++) {
        const char *value = text_at(json_array_get(m->results, i), key);
        if (*value && !json_object_get(seen, value) && json_object_size(seen) <= MOST_LISTED) {
            append_text(&list, " | ",
                        new_text("%s", json_object_size(seen) < MOST_LISTED ? value : "..."));
            json_object_set_new(seen, value, json_true());
        }
    }
    json_decref(seen);
    add_fact(m, title, list);
}

static void add_ceilings(machine *m) {
    const ceilings *limits = &m->limits;
    const char *source = limits->from_cases ? " (from its cases)" : "";
    char *rates = new_text("%s", "");
    for (int t = 0; t < TYPE_COUNT; t++) {
        if (limits->flops_per_second[t] > 0) {
            append_text(&rates, ", ",
                        new_text("%c %s", type_letter((egp_type)t),
                                 rounded(limits->flops_per_second[t] / 1e12).text));
        }
    }
    add_fact(m, "bandwidth",
             limits->bytes_per_second > 0
                 ? new_text("%s GB/s%s", rounded(limits->bytes_per_second / 1e9).text, source)
                 : new_text("not recorded"));
    add_fact(m, "gemm",
             *rates ? new_text("%s TFLOP/s%s", rates, source) : new_text("not recorded"));
    free(rates);
}

/* null if the results that it can apply to differ in it. */
static char *shared_manner(const machine *m, const char *manner) {
    char *shared = nullptr;
    for (size_t i = 0; i < json_array_size(m->results); i++) {
        const json_t *result = json_array_get(m->results, i);
        if (strcmp(manner, "forced_reduction") == 0 && !solver_of(result)) {
            continue;
        }
        char *own = manner_of(result, manner);
        bool differs = shared && strcmp(shared, own) != 0;
        free(shared);
        if (differs) {
            free(own);
            return nullptr;
        }
        shared = own;
    }
    return shared ? shared : new_text("%s", "");
}

void list_facts(machine *m) {
    const json_t *first = json_array_get(m->results, 0);
    char *shared = new_text("%s", "");
    for (int i = 0; i < COUNT_OF(manners); i++) {
        char *manner = shared_manner(m, manners[i]);
        if (manner) {
            append_text(&shared, ", ", manner);
        } else {
            m->varying |= 1U << i;
        }
    }
    m->device = new_text("%s", text_at(first, "device"));
    m->limits = find_ceilings(m->results);
    add_fact(m, "file", new_text("%s", m->path));
    char *backend = new_text("%s", text_at(first, "backend"));
    if (number_at(first, "compute_units") > 0) {
        append_text(&backend, ", ",
                    new_text("%.0f %s", number_at(first, "compute_units"),
                             strcmp(backend, "cpu") == 0 ? "thread(s)" : "compute units"));
    }
    add_fact(m, "backend", backend);
    add_fact(m, "run with", shared);
    add_values(m, "eigenport", "version");
    add_values(m, "libraries", "libraries");
    add_values(m, "driver", "driver");
    add_values(m, "system", "system");
    add_ceilings(m);
}

void append_manners(char **name, const machine *m, const json_t *result) {
    for (int i = 0; i < COUNT_OF(manners); i++) {
        if (m->varying & 1U << i) {
            append_text(name, " ", manner_of(result, manners[i]));
        }
    }
}
