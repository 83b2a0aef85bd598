/* Lines up the cases that are the same on each machine. */
#include "compare/compare.h"

#include <math.h>
#include <stdlib.h>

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

static char *series_of(const json_t *result, const machine *owner) {
    static const char *const variants[] = {"trans", "standard", "host", "upper", "spectrum"};
    char *name = new_text("%s %s", text_at(result, "op"), text_at(result, "type"));
    append_text(&name, " ", new_text("%s", text_at(result, "matrix")));
    /* These are square by default, and their squares make one series. */
    bool squares = is_op(result, "gemv") || is_op(result, "gemm") || is_op(result, "trsm");
    double k = number_at(result, "k");
    if (k > 0 && !(squares && k == number_at(result, "n"))) {
        append_text(&name, " ", new_text("k=%.0f", k));
    }
    if (number_at(result, "problem") > 1) {
        append_text(&name, " ", new_text("problem=%.0f", number_at(result, "problem")));
    }
    for (int i = 0; i < COUNT_OF(variants); i++) {
        append_text(&name, " ", manner_of(result, variants[i]));
    }
    append_manners(&name, owner, result);
    return name;
}

static void add_profile(row *r, int m, const ceilings *limits) {
    const json_t *result = r->cells[m].result;
    const char *name = nullptr;
    json_t *seconds = nullptr;
    json_object_foreach(json_object_get(result, "stage_seconds"), name, seconds) {
        row *stage = find_row(&r->stages, name);
        stage->rank = (size_t)stage_rank(name);
        stage->cells[m] =
            (cell){result, nullptr, json_number_value(seconds), stage_floor(result, name, limits)};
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
        append_text(&name, " ", new_text("#%lld", run));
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
    list_facts(owner);
    json_t *runs = json_object();
    for (size_t i = 0; i < json_array_size(owner->results); i++) {
        const json_t *result = json_array_get(owner->results, i);
        char *series = series_of(result, owner);
        row *r = row_for(&c->cases, runs, series, number_at(result, "n"));
        free(series);
        r->rank = place_of(series_places, r->series);
        if (has_passed(result)) {
            r->cells[m] = (cell){result, nullptr, number_at(result, "seconds"),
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
