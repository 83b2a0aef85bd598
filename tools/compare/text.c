/* The comparison in words and figures, and its tables for a terminal. */
#include "compare/compare.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char ratio_legend[] =
    "A ratio is A's time over that machine's: above 1, it is faster than A.";
const char share_legend[] =
    "A share is the least time that the machine's bandwidth (mem) or gemm rate (gemm) allows,\n"
    "over the time taken. Caches and compact sparse formats can take it past 100%.";

void *require_allocated(void *data) {
    if (!data) {
        fail(EXIT_UNAVAILABLE, "no memory for the results");
    }
    return data;
}

char *new_text(const char *format, ...) {
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    require_allocated(length < 0 ? nullptr : text);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) { /* the C1 controls, in UTF-8 */
            at[0] = at[1] = '?';
        } else if (*at < ' ' || *at == 0x7f) {
            *at = '?';
        }
    }
    return text;
}

void append_text(char **text, const char *separator, char *words) {
    if (*words) {
        char *longer = new_text("%s%s%s", *text, **text ? separator : "", words);
        free(*text);
        *text = longer;
    }
    free(words);
}

figure rounded(double value) {
    figure f;
    if (value < 1e-6 || value >= 1e9) {
        snprintf(f.text, sizeof f.text, "%.3g", value);
    } else {
        snprintf(f.text, sizeof f.text, "%.*f", (int)fmax(2 - floor(log10(value * 1.0005)), 0),
                 value);
    }
    return f;
}

figure time_figure(const cell *c) {
    return !c->result   ? (figure){"not run"}
           : c->failure ? (figure){"FAILED"}
                        : rounded(1e3 * c->seconds);
}

figure ratio_figure(const row *r, int m) {
    return speed_ratio(r, m) > 0 ? rounded(speed_ratio(r, m)) : (figure){""};
}

figure share_figure(const cell *c) {
    figure f = {""};
    if (*bound_name(c)) {
        double percent = 100 * c->floor.seconds / c->seconds;
        snprintf(f.text, sizeof f.text, percent < 9.95 ? "%.1f%%" : "%.0f%%", fmin(percent, 1e9));
    }
    return f;
}

const char *bound_name(const cell *c) {
    return !is_timed(c) || c->floor.seconds == 0 ? "" : c->floor.by_bandwidth ? "mem" : "gemm";
}

const char *remark(const row *r, int m) {
    static const char *const reductions[] = {"one-stage", "two-stage", "unreduced"};
    const cell *c = &r->cells[m];
    if (!r->series || !is_timed(c)) {
        return c->failure;
    }
    const char *reduction = text_at(c->result, "reduction");
    bool differs = false;
    for (int other = 0; other < MAX_MACHINES; other++) {
        differs |= is_timed(&r->cells[other]) &&
                   strcmp(reduction, text_at(r->cells[other].result, "reduction")) != 0;
    }
    for (int i = 0; differs && i < COUNT_OF(reductions); i++) {
        if (strcmp(reduction, reductions[i]) == 0) {
            return reductions[i];
        }
    }
    return nullptr;
}

char *verdict(const comparison *c, int m) {
    ratios all = sum_up(c->cases.rows, c->cases.count, m);
    if (all.count == 0) {
        return new_text("%c has no passed case in common with A.", machine_letter(m));
    }
    return new_text(
        "%c runs at %s times the speed of A: the geometric mean of %d case%s, from %s to %s.",
        machine_letter(m), rounded(all.mean).text, all.count, all.count > 1 ? "s" : "",
        rounded(all.least).text, rounded(all.most).text);
}

/* ---- Tables ---- */

enum { LEAST_WIDTH = 24, MOST_WIDTH = 48 };

typedef struct layout {
    int machines, width;
    bool shares;
} layout;

static void print_titles(layout l, const char *title) {
    printf("\n%-*s", l.width, title);
    for (int m = 0; m < l.machines; m++) {
        printf(" | %7c ms", machine_letter(m));
        if (m > 0) {
            printf(" %8s", "ratio");
        }
        if (l.shares) {
            printf(" %6s %-4s", "share", "of");
        }
    }
    putchar('\n');
}

static void print_line(layout l, const row *r, int indent) {
    printf("%*s%-*s", indent, "", l.width - indent, r->name);
    for (int m = 0; m < l.machines; m++) {
        const cell *c = &r->cells[m];
        printf(" | %10s", c->result || r->series ? time_figure(c).text : "-");
        if (m > 0) {
            printf(" %8s", ratio_figure(r, m).text);
        }
        if (l.shares) {
            printf(" %6s %-4s", share_figure(c).text, bound_name(c));
        }
    }
    for (int m = 0; m < l.machines; m++) {
        if (remark(r, m)) {
            printf("  %c: %s", machine_letter(m), remark(r, m));
        }
    }
    putchar('\n');
}

/* Operators have no shares, as a profile does not record their sizes. */
static void print_parts(layout l, const table *cases, bool stages) {
    bool begun = false;
    l.shares = stages;
    for (size_t i = 0; i < cases->count; i++) {
        const row *r = &cases->rows[i];
        const table *parts = stages ? &r->stages : &r->operators;
        if (parts->count == 0) {
            continue;
        }
        if (!begun) {
            print_titles(l, stages ? "stages" : "operators");
            begun = true;
        }
        puts(r->name);
        for (size_t j = 0; j < parts->count; j++) {
            print_line(l, &parts->rows[j], 2);
        }
    }
}

void print_comparison(const comparison *c) {
    for (int m = 0; m < c->count; m++) {
        printf("%c  %s\n", machine_letter(m), c->machines[m].device);
        const char *title = nullptr;
        json_t *fact = nullptr;
        json_object_foreach(c->machines[m].facts, title, fact) {
            printf("   %-10s %s\n", title, json_string_value(fact));
        }
    }
    printf("\n%s\n%s\n", ratio_legend, share_legend);

    layout l = {c->count, LEAST_WIDTH, true};
    for (size_t i = 0; i < c->cases.count; i++) {
        l.width = (int)fmin(fmax(l.width, (double)strlen(c->cases.rows[i].name)), MOST_WIDTH);
    }
    print_titles(l, "cases");
    for (size_t i = 0; i < c->cases.count; i++) {
        print_line(l, &c->cases.rows[i], 0);
    }
    print_parts(l, &c->cases, true);
    print_parts(l, &c->cases, false);
    for (int m = 1; m < c->count; m++) {
        char *sentence = verdict(c, m);
        printf("%s%s\n", m == 1 ? "\n" : "", sentence);
        free(sentence);
    }
}
