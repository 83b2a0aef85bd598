#include "formats/number.h"

#include <float.h>
#include <stdint.h>
#include <stdlib.h>

/* Up to these, a decimal's digits and its power of ten are exact in a 64-bit significand. */
enum { EXACT_DIGITS = 19, EXACT_POWER = 27 };

static const long double powers_of_ten[EXACT_POWER + 1] = {
    1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
    1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
    1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};

typedef struct digits {
    uint64_t value; /* meaningless past EXACT_DIGITS */
    int significant;
} digits;

/* Appends the digits at *text, and returns how many there were. */
static int take_digits(char **text, digits *d) {
    int count = 0;
    for (; **text >= '0' && **text <= '9'; ++*text, count++) {
        d->value = 10 * d->value + (uint64_t)(**text - '0');
        d->significant += d->significant > 0 || d->value > 0;
    }
    return count;
}

/* Returns whether it was a minus. */
static bool take_sign(char **text) {
    char sign = **text;
    *text += sign == '-' || sign == '+';
    return sign == '-';
}

/* One extended operation on exact operands is off by under an ulp. Where everything that close
 * rounds to one double, that double is the correctly rounded value. */
static bool parse_quickly(char *text, double *value) {
    bool negative = take_sign(&text);
    digits mantissa = {0};
    int whole = take_digits(&text, &mantissa);
    text += *text == '.';
    int fraction = take_digits(&text, &mantissa);
    if (whole + fraction == 0) {
        return false;
    }
    int power = -fraction;
    if (*text == 'e' || *text == 'E' || *text == 'd' || *text == 'D') {
        *text++ = 'e';
        int sign = take_sign(&text) ? -1 : 1;
        digits exponent = {0};
        if (take_digits(&text, &exponent) == 0 || exponent.significant > 3) {
            return false;
        }
        power += sign * (int)exponent.value;
    }
    if (*text || mantissa.significant > EXACT_DIGITS || abs(power) > EXACT_POWER) {
        return false;
    }
    long double x = (long double)mantissa.value;
    x = power < 0 ? x / powers_of_ten[-power] : x * powers_of_ten[power];
    *value = (double)(negative ? -x : x);
    return (double)(x * (1 - LDBL_EPSILON)) == (double)(x * (1 + LDBL_EPSILON));
}

bool parse_number(char *word, double *value) {
    if (parse_quickly(word, value)) {
        return true;
    }
    char *end = NULL;
    *value = strtod(word, &end);
    return end != word && !*end;
}
