/* Numbers, as text and as bits, against the C library. */
#include "formats/number.h"
#include "fuzz.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void compare_reading(const char *text) {
    char *end = nullptr;
    double theirs = strtod(text, &end), ours = 0;
    bool read = parse_number(text, &ours);
    if (end > text && !*end && *text > ' ') {
        assert(read && signbit(ours) == signbit(theirs));
        assert(ours == theirs || (isnan(ours) && isnan(theirs)));
    }
}

void fuzz_number(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    compare_reading(text);
    free(text);
    for (size_t at = 0; at + sizeof(double) <= size; at += sizeof(double)) {
        double x = 0;
        memcpy(&x, data + at, sizeof x);
        char theirs[64], ours[LONGEST_NUMBER];
        for (int digits = 1; digits <= 17; digits += 8) {
            snprintf(theirs, sizeof theirs, "%.*g", digits, x);
            *format_number(ours, x, digits) = '\0';
            assert(strcmp(ours, theirs) == 0);
            compare_reading(ours);
        }
        /* Halfway to the next double, to more and fewer digits than decide it. */
        snprintf(theirs, sizeof theirs, "%.*Le", 15 + data[at] % 10,
                 ((long double)x + nextafter(x, 0)) / 2);
        compare_reading(theirs);
    }
}
