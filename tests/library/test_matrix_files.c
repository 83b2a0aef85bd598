/* The reference matrices: each NAME.eig under EIGENPORT_TEST_DATA holds the spectrum of NAME.mtx,
 * or of the pencil NAME_A.mtx, NAME_B.mtx. Any of them may be gzipped. */
#include "harness.h"

#include "check/solving.h"
#include "check/sparse_support.h"

#include "formats/matrix_file.h"

#include <float.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

/* Above this order, a CPU takes seconds over each solve. */
enum { LARGE = 1100 };

typedef struct file_case {
    char stem[96]; /* below the data directory */
    egp_type type;
} file_case;

/* The file of A or B, or null. Valid until the next call. */
static const char *find_member(const char *stem, char member) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s_%c", stem, member);
    const char *path = find_matrix(name);
    return path || member == 'B' ? path : find_matrix(stem);
}

/* The lower triangle. In a complex type it is D A Dᴴ, where D holds powers of i: that has the same
 * spectrum exactly, and imaginary parts even if A is real. */
static egp_view read_matrix(const char *path, egp_type type) {
    static const double complex powers[] = {1, I, -1, -I};
    if (!path) {
        return egp_none();
    }
    matrix_file file;
    EXPECT(open_matrix_file(&file, path), "%s", file.message);
    const egp_view stored = zeros(file.type, file.rows, file.cols);
    EXPECT(read_dense(&file, stored), "%s", file.message);
    close_matrix_file(&file);
    const egp_view a = zeros(type, file.rows, file.cols);
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            const double complex value = get(stored, i, j);
            put(a, i, j, egp_is_complex(type) ? powers[(i - j) % 4] * value : value);
        }
    }
    return a;
}

static problem read_problem(const file_case *c) {
    const char *path = find_member(c->stem, 'A');
    EXPECT(path, "there is no matrix %s", c->stem);
    problem p = {.a = read_matrix(path, c->type)};
    p.b = read_matrix(find_member(c->stem, 'B'), c->type);
    return p;
}

static void solve_file(const void *parameters) {
    const file_case *c = parameters;
    problem p = read_problem(c);
    const int64_t n = p.a.rows;
    p.spectrum = data_spectrum(c->stem, n);
    if (is_single(c->type) && column_norm(p.spectrum, 0) > FLT_MAX) {
        skip_this_case("single precision cannot hold the matrix");
        return;
    }
    expect_solved(tested, &p, (request){});
    if (n <= LARGE) {
        expect_solved(tested, &p, (request){.values_only = true, .triangle = EGP_UPPER});
        expect_solved(tested, &p, (request){.range = EGP_INDEX, .last = n / 10});
    }
}

static void singular_mass(const void *parameters) {
    problem p = read_problem(parameters);
    call c = prepare_call(&p, (request){.overwrite = true});
    EXPECT_FAILURE(tested, make_call(tested, &c), EGP_NOT_POSITIVE_DEFINITE, "order 4.");
    ck_assert_int_eq(c.result.failed_order, 4);
    expect_inputs_intact(&c);
}

static void add_file(file_case c) {
    /* A file that does not open fails in its cases. */
    const char *path = find_member(c.stem, 'A');
    matrix_file file = {};
    if (path) {
        open_matrix_file(&file, path);
        close_matrix_file(&file);
    }
    const bool patient = tested_on_device() || is_long_run();
    for (int i = 0; i < COUNT(floating_types); i++) {
        c.type = floating_types[i];
        const bool made_complex = egp_is_complex(c.type) && !egp_is_complex(file.type);
        const bool slow = required_reduction() == EGP_TWO_STAGE ? file.rows > LARGE / 2
                                                                : file.rows > LARGE && made_complex;
        skip_added_cases(slow && !patient
                             ? "large matrices made complex or in two stages, which a CPU "
                               "takes on with EIGENPORT_TEST_LONG=1"
                             : nullptr);
        if (egp_is_complex(c.type) || !egp_is_complex(file.type)) {
            ADD_CASE(solve_file, c, file.rows, "files %s %c", c.stem, type_letter(c.type));
        }
    }
}

void add_matrix_file_cases(void) {
    skip_added_cases(missing_data());
    for (int i = 0; i < COUNT(floating_types); i++) {
        const file_case c = {"pencils/bcsst13", floating_types[i]};
        ADD_CASE(singular_mass, c, 2003, "files %s %c", c.stem, type_letter(c.type));
    }
    if (data_directory()) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/*/*.eig", data_directory());
        glob_t found = {};
        glob(pattern, 0, nullptr, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *name = found.gl_pathv[i] + strlen(data_directory()) + 1;
            file_case c = {};
            snprintf(c.stem, sizeof c.stem, "%.*s", (int)(strlen(name) - strlen(".eig")), name);
            add_file(c);
        }
        globfree(&found);
    }
    skip_added_cases(nullptr);
}
