/* The parts of eigenport compare. Memory is kept until the program ends. */
#ifndef EIGENPORT_TOOLS_COMPARE_H
#define EIGENPORT_TOOLS_COMPARE_H

#include "bench/bench.h"
#include "formats/output.h"

#include <jansson.h>

enum { MAX_MACHINES = 8, TYPE_COUNT = EGP_C64 + 1 };

/* ---- results.c ---- */

/* The file's results, as an array. Every key that is used here has its documented type or is null,
 * and every number is a real. Fails if there are none. */
json_t *read_results(const char *path);
/* These give "", 0 and false for a key that is missing or null. */
const char *text_at(const json_t *result, const char *key);
double number_at(const json_t *result, const char *key);
bool flag_at(const json_t *result, const char *key);
bool is_op(const json_t *result, const char *op);
egp_type type_of(const json_t *result);
bool has_passed(const json_t *result);

/* ---- floors.c ---- */

/* 0 where it is not known. */
typedef struct ceilings {
    double bytes_per_second, flops_per_second[TYPE_COUNT];
    bool from_cases; /* the results record none, and their own copy and gemm stand in */
} ceilings;

/* The least time that the ceilings allow; 0 where it is not known. */
typedef struct time_floor {
    double seconds;
    bool by_bandwidth;
} time_floor;

/* null unless the result is of a dense eigenproblem. */
const bench_op *solver_of(const json_t *result);
ceilings find_ceilings(const json_t *results);
time_floor case_floor(const json_t *result, const ceilings *limits);
time_floor stage_floor(const json_t *result, const char *stage, const ceilings *limits);
/* Its place in a solve; STAGE_RANKS for an unknown one. */
int stage_rank(const char *stage);
enum { STAGE_RANKS = 15 };

/* ---- machines.c, match.c ---- */

/* The results from one device in one file. */
typedef struct machine {
    const char *path, *device;
    json_t *results;
    json_t *facts; /* each a line of text, by its title */
    ceilings limits;
    size_t failed;
    unsigned varying; /* a bit for each way to run a case in which its results differ */
} machine;

typedef struct cell {
    const json_t *result; /* null if the machine did not run it */
    const char *failure;  /* null if it passed */
    double seconds;
    time_floor floor;
} cell;

typedef struct table {
    struct row *rows;
    size_t count, capacity;
    json_t *places; /* of the rows by name, until they are sorted */
} table;

/* A case, or a stage or an operator of one. */
typedef struct row {
    const char *name;
    const char *series; /* the name of a case without its order */
    double n;
    size_t rank, arrival;
    cell cells[MAX_MACHINES];
    table stages, operators;
} row;

typedef struct comparison {
    int count;
    machine machines[MAX_MACHINES];
    table cases; /* series by series, in ascending order */
} comparison;

void add_file(comparison *c, const char *path);
void list_facts(machine *m);
/* Releases the text. */
void add_fact(machine *m, const char *title, char *text);
/* A new string: a flag's name, a text, settings as a=1,b=2, or nothing. */
char *manner_of(const json_t *result, const char *key);
/* Adds how the result was run, where the machine's results differ in that. */
void append_manners(char **name, const machine *m, const json_t *result);
void match_cases(comparison *c);

static inline bool is_timed(const cell *c) {
    return c->result && !c->failure && c->seconds > 0;
}
static inline char machine_letter(int m) {
    return (char)('A' + m);
}
/* The first machine's time over this one's; 0 unless both have one. */
double speed_ratio(const row *r, int m);

/* Over the rows that have a ratio. */
typedef struct ratios {
    int count;
    double mean, least, most; /* the mean is geometric */
} ratios;

ratios sum_up(const row *rows, size_t count, int m);
/* How many cases, from that one on, are of its series. */
size_t series_length(const table *cases, size_t first);

/* ---- text.c ---- */

void *require_allocated(void *data);
/* A new string, with ? for each control character. */
[[gnu::format(printf, 1, 2)]]
char *new_text(const char *format, ...);
/* Releases `words`, and adds them to the text if there are any. */
void append_text(char **text, const char *separator, char *words);

typedef struct figure {
    char text[48];
} figure;

/* About three digits, and no exponent at any likely size. */
figure rounded(double value);
/* Each is empty, or says why, where there is no number. */
figure time_figure(const cell *c);
figure ratio_figure(const row *r, int m);
figure share_figure(const cell *c);
const char *bound_name(const cell *c);
/* Why a machine failed the case, or how its run differs from the others'; else null. */
const char *remark(const row *r, int m);
/* A new sentence on how that machine fares against the first. */
char *verdict(const comparison *c, int m);
void print_comparison(const comparison *c);
extern const char ratio_legend[], share_legend[];

/* ---- page.c, plots.c ---- */

void write_page(output *out, const comparison *c);
/* Writes `before` and `after` as they are, and the text between them escaped. */
void write_text(output *out, const char *before, const char *text, const char *after);
/* The machine's letter, in its colour. */
void write_tag(output *out, int m);
/* The ratios of each series, on one axis. */
void plot_ratios(output *out, const comparison *c);
/* Whether a series has times at two orders. */
bool has_curve(const comparison *c, const row *rows, size_t count);
/* Time against order, for such a series. */
void plot_times(output *out, const comparison *c, const row *rows, size_t count);
/* A bar for each machine, divided among the stages of the case. */
void plot_stages(output *out, const comparison *c, const row *r);

#endif
