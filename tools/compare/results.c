/* Reads what bench --json wrote, also after an editor or jq has been at it. */
#include "compare/compare.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MAX_FILE_MIB = 16, MAX_TEXT_BYTES = 1024, MAX_VALUES = 1 << 21 };

/* Within these, no floor, ratio or share overflows. */
constexpr double least_number = 1e-30;
constexpr double most_number = 1e30;

const char *text_at(const json_t *result, const char *key) {
    const char *text = json_string_value(json_object_get(result, key));
    return text ? text : "";
}

double number_at(const json_t *result, const char *key) {
    return json_number_value(json_object_get(result, key));
}

bool flag_at(const json_t *result, const char *key) {
    return json_is_true(json_object_get(result, key));
}

bool is_op(const json_t *result, const char *op) {
    return strcmp(text_at(result, "op"), op) == 0;
}

egp_type type_of(const json_t *result) {
    return parse_type(text_at(result, "type"));
}

bool has_passed(const json_t *result) {
    return number_at(result, "seconds") > 0 && !json_is_false(json_object_get(result, "passed"));
}

/* ---- One result ---- */

static bool is_text(json_t *value) {
    return json_is_string(value) && json_string_length(value) <= MAX_TEXT_BYTES;
}

static bool is_amount(json_t *value) {
    double x = json_number_value(value);
    return json_is_number(value) && (x == 0 || (least_number <= x && x <= most_number));
}

static bool is_count(json_t *value) {
    return is_amount(value) && json_number_value(value) == floor(json_number_value(value));
}

static bool is_flag(json_t *value) {
    return json_is_boolean(value);
}

static bool is_type(json_t *value) {
    return json_string_length(value) == 1 && strchr("sdcz", *json_string_value(value));
}

static bool is_amounts_by_name(json_t *value) {
    const char *name = nullptr;
    json_t *amount = nullptr;
    json_object_foreach(value, name, amount) {
        if (strlen(name) > MAX_TEXT_BYTES || !is_amount(amount)) {
            return false;
        }
    }
    return json_is_object(value);
}

static bool is_timings(json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *timing = json_array_get(value, i);
        if (!is_text(json_object_get(timing, "name")) ||
            !is_amount(json_object_get(timing, "seconds"))) {
            return false;
        }
    }
    return json_is_array(value);
}

static const struct {
    bool (*holds)(json_t *value);
    const char *what;
    const char *keys[15];
} kinds[] = {
    {is_text,
     "text of at most 1024 bytes",
     {"op", "device", "backend", "version", "libraries", "driver", "system", "matrix", "reduction",
      "forced_reduction", "setting", "plugin", "failure", "spectrum"}},
    {is_type, "s, d, c or z", {"type"}},
    {is_count, "a whole number from 0 to 1e30", {"n", "k", "entries", "compute_units", "problem"}},
    {is_amount,
     "0, or a number from 1e-30 to 1e30",
     {"seconds", "iterations", "gb_per_s", "tflop_per_s", "ceiling_gb_per_s",
      "ceiling_tflop_per_s"}},
    {is_flag, "true or false", {"passed", "portable", "trans", "host", "standard", "upper"}},
    {is_amounts_by_name, "an object of numbers, none negative", {"stage_seconds", "tune"}},
    {is_timings, "a list of objects with a name and seconds", {"operators"}},
};

/* These values are the command's own words, which it takes in any case. */
static void fold_case(json_t *result) {
    static const char *const keys[] = {
        "op", "type", "backend", "reduction", "forced_reduction", "spectrum"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        char *word = require_allocated(strdup(text_at(result, keys[i])));
        for (char *c = word; *c; c++) {
            *c = (char)tolower((unsigned char)*c);
        }
        json_string_set(json_object_get(result, keys[i]), word);
        free(word);
    }
}

static void check_result(const json_t *result, const char *place) {
    static const char *const required[] = {"op", "device", "type", "n", "seconds"};
    json_t *format = json_object_get(result, "format");
    if (format && !is_count(format)) {
        fail(EXIT_BAD_INPUT, "%s: \"format\" must be a whole number", place);
    }
    if (json_number_value(format) > RESULTS_FORMAT) {
        fail(EXIT_BAD_INPUT,
             "%s: this is format %.0f, and eigenport %s reads up to %d; use a newer one", place,
             json_number_value(format), egp_version(), RESULTS_FORMAT);
    }
    for (int i = 0; i < COUNT_OF(required); i++) {
        const json_t *value = json_object_get(result, required[i]);
        if (!value || (json_is_null(value) && strcmp(required[i], "seconds") != 0)) {
            fail(EXIT_BAD_INPUT,
                 "%s: not a result of 'eigenport bench --json', as it has no \"%s\"", place,
                 required[i]);
        }
    }
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        for (const char *const *key = kinds[i].keys; *key; key++) {
            json_t *value = json_object_get(result, *key);
            if (value && !json_is_null(value) && !kinds[i].holds(value)) {
                fail(EXIT_BAD_INPUT, "%s: \"%s\" must be %s", place, *key, kinds[i].what);
            }
        }
    }
}

/* ---- The file ---- */

/* Plain or gzip, and a pipe too. A zero follows the text. */
static char *read_text(const char *path, size_t *size) {
    const size_t limit = MAX_FILE_MIB << 20;
    gzFile file = gzopen(path, "rb");
    if (!file) {
        fail(EXIT_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    char *text = nullptr;
    size_t length = 0;
    for (size_t room = 1 << 12, full = 0; length == full && length <= limit;
         full = room, room *= 2) {
        text = require_allocated(realloc(text, room + 1));
        length += gzfread(text + length, 1, room - length, file);
    }
    text[length] = '\0';
    int status = Z_OK;
    char *problem = new_text("%s", gzerror(file, &status)); /* begins with the path */
    gzclose(file);
    if (status != Z_OK) {
        fail(EXIT_BAD_INPUT, "cannot read %s", problem);
    }
    free(problem);
    if (length > limit) {
        fail(EXIT_BAD_INPUT, "%s: a file of results may have at most %d MiB", path, MAX_FILE_MIB);
    }
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0 ||
        (length > 1 && !text[0] != !text[1])) {
        fail(EXIT_BAD_INPUT, "%s is UTF-16 text; save it as UTF-8", path);
    }
    *size = length;
    return text;
}

/* Comments too. Files that were joined have byte order marks between their values. */
static const char *skip_blanks(const char *at) {
    static const char mark[] = "\xef\xbb\xbf";
    for (size_t length = 1; length > 0; at += length) {
        bool comment = *at == '#' || strncmp(at, "//", 2) == 0;
        length = comment                                ? strcspn(at, "\r\n")
                 : strncmp(at, mark, strlen(mark)) == 0 ? strlen(mark)
                                                        : isspace((unsigned char)*at) != 0;
    }
    return at;
}

static int count_lines(const char *from, const char *to) {
    int count = 0;
    for (; from < to; from++) {
        count += from[0] == '\n' || (from[0] == '\r' && from[1] != '\n');
    }
    return count;
}

/* A value of two bytes takes up to 250 in memory. Results have one for every 12 bytes or more. */
static void require_few_values(const char *path, const char *text, size_t size) {
    size_t values = 0;
    for (size_t i = 0; i < size; i++) {
        values += text[i] == ',' || text[i] == '{' || text[i] == '[';
    }
    if (values > MAX_VALUES) {
        fail(EXIT_BAD_INPUT, "%s: a file of results may have at most %d values", path, MAX_VALUES);
    }
}

static void take_value(json_t *results, json_t *value, const char *path, int line) {
    bool array = json_is_array(value);
    for (size_t i = 0; i < (array ? json_array_size(value) : 1); i++) {
        json_t *result = array ? json_array_get(value, i) : value;
        char *place = array ? new_text("%s, item %zu of the array at line %d", path, i + 1, line)
                            : new_text("%s, line %d", path, line);
        fold_case(result);
        check_result(result, place);
        free(place);
        json_array_append(results, result);
    }
    json_decref(value);
}

json_t *read_results(const char *path) {
    size_t size = 0;
    char *text = read_text(path, &size);
    require_few_values(path, text, size);
    const char *end = text + size;
    const char *counted = text;
    json_t *results = json_array();
    json_error_t error;
    int line = 1;
    for (const char *at = skip_blanks(text); at < end; at = skip_blanks(at + error.position)) {
        line += count_lines(counted, at);
        counted = at;
        if (*at != '{' && *at != '[') {
            fail(EXIT_BAD_INPUT, "%s, line %d: this is not JSON from 'eigenport bench --json'",
                 path, line);
        }
        json_t *value = json_loadb(
            at, (size_t)(end - at),
            JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
        if (!value) {
            fail(EXIT_BAD_INPUT, "%s, line %d: the JSON that starts here is broken at line %d: %s",
                 path, line, line + error.line - 1, new_text("%s", error.text));
        }
        take_value(results, value, path, line);
    }
    free(text);
    if (json_array_size(results) == 0) {
        fail(EXIT_BAD_INPUT, "%s holds no results", path);
    }
    return results;
}
