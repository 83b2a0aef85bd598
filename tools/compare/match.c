/* Sorts results into machines, and lines up the cases that are the same on each. */
#include "compare/compare.h"
#include "element.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Ways to run a case. One that all of a machine's results share describes the machine, so that a
 * tuned run lines up with a plain one. Any other is part of a case's name. */
static const char *const manners[] = {"portable", "forced_reduction", "tune", "setting", "plugin"};

void *require_allocated(void *data) {
    if (!data) {
        fail(EXIT_UNAVAILABLE, "no memory for the results");
    }
    return data;
}

char *new_text(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    require_allocated(length < 0 ? NULL : text);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) { /* the C1 controls, in UTF-8 */
            at[0] = at[1] = '?';
        } else if (*at < ' ' || *at == 0x7f) {
            *at = '?';
        }
    }
    return text;
}

/* Releases `words`, and adds them to the text if there are any. */
static void append(char **text, const char *separator, char *words) {
    if (*words) {
        char *longer = new_text("%s%s%s", *text, **text ? separator : "", words);
        free(*text);
        *text = longer;
    }
    free(words);
}

static char *manner_of(const json_t *result, const char *key) {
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

/* ---- Machines ---- */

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

/* Releases the text. */
static void add_fact(machine *m, const char *title, char *text) {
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
            append(&list, " | ",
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
            append(&rates, ", ",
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

/* NULL if the results that it can apply to differ in it. */
static char *shared_manner(const machine *m, const char *manner) {
    char *shared = NULL;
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
            return NULL;
        }
        shared = own;
    }
    return shared ? shared : new_text("%s", "");
}

/* Returns a bit for each manner that varies among its results. */
static unsigned describe(machine *m) {
    const json_t *first = json_array_get(m->results, 0);
    unsigned varying = 0;
    char *shared = new_text("%s", "");
    for (int i = 0; i < COUNT_OF(manners); i++) {
        char *manner = shared_manner(m, manners[i]);
        if (manner) {
            append(&shared, ", ", manner);
        } else {
            varying |= 1U << i;
        }
    }
    m->device = new_text("%s", text_at(first, "device"));
    m->limits = find_ceilings(m->results);
    add_fact(m, "file", new_text("%s", m->path));
    char *backend = new_text("%s", text_at(first, "backend"));
    if (number_at(first, "compute_units") > 0) {
        append(&backend, ", ",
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
    return varying;
}

/* ---- Rows ---- */

/* Counts from 0 in the order of first asking. */
static size_t place_of(json_t *places, const char *name) {
    if (!json_object_get(places, name)) {
        json_object_set_new(places, name, json_integer((json_int_t)json_object_size(places)));
    }
    return (size_t)json_integer_value(require_allocated(json_object_get(places, name)));
}

static row *find_row(table *t, const char *name) {
    if (!t->places) {
        t->places = json_object();
    }
    size_t place = place_of(t->places, name);
    if (place == t->capacity) {
        t->capacity = 2 * t->capacity + 1;
        t->rows = require_allocated(reallocarray(t->rows, t->capacity, sizeof *t->rows));
    }
    if (place == t->count) {
        t->rows[t->count++] = (row){.name = new_text("%s", name), .arrival = place};
    }
    return &t->rows[place];
}

static int in_order(const void *left, const void *right) {
    const row *a = left;
    const row *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
           : a->n != b->n     ? (a->n > b->n) - (a->n < b->n)
                              : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void sort_rows(table *t) {
    if (t->count > 0) {
        qsort(t->rows, t->count, sizeof *t->rows, in_order);
    }
}

static char *series_of(const json_t *result, unsigned varying) {
    static const char *const variants[] = {"trans", "standard", "host", "upper", "spectrum"};
    char *name = new_text("%s %s", text_at(result, "op"), text_at(result, "type"));
    append(&name, " ", new_text("%s", text_at(result, "matrix")));
    /* These are square by default, and their squares make one series. */
    bool squares = is_op(result, "gemv") || is_op(result, "gemm") || is_op(result, "trsm");
    double k = number_at(result, "k");
    if (k > 0 && !(squares && k == number_at(result, "n"))) {
        append(&name, " ", new_text("k=%.0f", k));
    }
    if (number_at(result, "problem") > 1) {
        append(&name, " ", new_text("problem=%.0f", number_at(result, "problem")));
    }
    for (int i = 0; i < COUNT_OF(variants); i++) {
        append(&name, " ", manner_of(result, variants[i]));
    }
    for (int i = 0; i < COUNT_OF(manners); i++) {
        if (varying & 1U << i) {
            append(&name, " ", manner_of(result, manners[i]));
        }
    }
    return name;
}

static void add_profile(row *r, int m, const ceilings *limits) {
    const json_t *result = r->cells[m].result;
    const char *name = NULL;
    json_t *seconds = NULL;
    json_object_foreach(json_object_get(result, "stage_seconds"), name, seconds) {
        row *stage = find_row(&r->stages, name);
        stage->rank = (size_t)stage_rank(name);
        stage->cells[m] =
            (cell){result, NULL, json_number_value(seconds), stage_floor(result, name, limits)};
    }
    const json_t *operators = json_object_get(result, "operators");
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const json_t *timing = json_array_get(operators, i);
        cell *total = &find_row(&r->operators, text_at(timing, "name"))->cells[m];
        total->result = result;
        total->seconds += number_at(timing, "seconds");
    }
}

/* A case that a machine ran again gets a row again, as #2 and so on. */
static row *row_for(table *cases, json_t *runs, const char *series, double n) {
    char *name = new_text("%s n=%.0f", series, n);
    json_int_t run = json_integer_value(json_object_get(runs, name)) + 1;
    json_object_set_new(runs, name, json_integer(run));
    if (run > 1) {
        append(&name, " ", new_text("#%lld", run));
    }
    row *r = find_row(cases, name);
    free(name);
    if (!r->series) {
        r->series = run > 1 ? new_text("%s #%lld", series, run) : new_text("%s", series);
        r->n = n;
    }
    return r;
}

static void add_machine(comparison *c, int m, json_t *series_places) {
    machine *owner = &c->machines[m];
    const unsigned varying = describe(owner);
    json_t *runs = json_object();
    for (size_t i = 0; i < json_array_size(owner->results); i++) {
        const json_t *result = json_array_get(owner->results, i);
        char *series = series_of(result, varying);
        row *r = row_for(&c->cases, runs, series, number_at(result, "n"));
        free(series);
        r->rank = place_of(series_places, r->series);
        if (has_passed(result)) {
            r->cells[m] = (cell){result, NULL, number_at(result, "seconds"),
                                 case_floor(result, &owner->limits)};
            add_profile(r, m, &owner->limits);
            continue;
        }
        const char *why = *text_at(result, "failure")        ? text_at(result, "failure")
                          : number_at(result, "seconds") > 0 ? "a result failed its check"
                                                             : "no time was recorded";
        r->cells[m] = (cell){result, .failure = new_text("%s", why)};
        owner->failed++;
    }
    json_decref(runs);
}

void match_cases(comparison *c) {
    json_t *series_places = json_object();
    for (int m = 0; m < c->count; m++) {
        add_machine(c, m, series_places);
    }
    json_decref(series_places);
    sort_rows(&c->cases);
    for (size_t i = 0; i < c->cases.count; i++) {
        sort_rows(&c->cases.rows[i].stages);
    }
    for (int m = 0; m < c->count; m++) {
        machine *owner = &c->machines[m];
        size_t ran = json_array_size(owner->results);
        add_fact(owner, "cases",
                 new_text("%zu passed, %zu failed, %zu not run", ran - owner->failed, owner->failed,
                          c->cases.count - ran));
    }
}

/* ---- Ratios ---- */

double speed_ratio(const row *r, int m) {
    bool both = is_timed(&r->cells[0]) && is_timed(&r->cells[m]);
    return both ? r->cells[0].seconds / r->cells[m].seconds : 0;
}

ratios sum_up(const row *rows, size_t count, int m) {
    ratios found = {.least = INFINITY};
    double logs = 0;
    for (size_t i = 0; i < count; i++) {
        double ratio = speed_ratio(&rows[i], m);
        if (ratio > 0) {
            found.count++;
            logs += log(ratio);
            found.least = fmin(found.least, ratio);
            found.most = fmax(found.most, ratio);
        }
    }
    found.mean = found.count ? exp(logs / found.count) : 0;
    return found;
}

size_t series_length(const table *cases, size_t first) {
    size_t end = first;
    while (end < cases->count && cases->rows[end].rank == cases->rows[first].rank) {
        end++;
    }
    return end - first;
}
