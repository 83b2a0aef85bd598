/* Both directions multiply by a power of ten that is cut to 64 bits. The product is then a little
 * too small, by a known bound. Where that could change the rounding, the C library decides. */
#include "formats/number.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum { MOST_POWER = 327, FRACTION_BITS = 52, BIAS = 1023, SPARE_BITS = 63 - FRACTION_BITS };

/* bits × 2^exponent, where the top bit is set. */
typedef struct binary {
    uint64_t bits;
    int exponent;
} binary;

static binary powers_of_ten[2 * MOST_POWER + 1];

/* In 124 bits, so that the steps' errors stay far below the 64th. */
[[gnu::constructor]] static void tabulate_powers(void) {
    for (int step = -1; step <= 1; step += 2) {
        uint128 bits = (uint128)1 << 123;
        for (int power = 0, exponent = -123; abs(power) <= MOST_POWER; power += step) {
            powers_of_ten[MOST_POWER + power] = (binary){(uint64_t)(bits >> 60), exponent + 60};
            bits = step > 0 ? bits * 10 : bits * 16 / 10;
            for (exponent -= step > 0 ? 0 : 4; bits >> 124; exponent++) {
                bits >>= 1;
            }
        }
    }
}

/* ---- Reading ---- */

/* digits × 10^power, where `digits` holds the first 19 that are significant. */
typedef struct decimal {
    uint64_t digits;
    int64_t power;
    bool cut;
} decimal;

/* Neighbours are joined in pairs, fours and eights. */
static inline bool take_eight_digits(const char *text, decimal *d) {
    uint64_t bytes = 0;
    memcpy(&bytes, text, sizeof bytes);
    bytes = le64toh(bytes) ^ UINT64_C(0x3030303030303030);
    if ((bytes | (bytes + UINT64_C(0x7676767676767676))) & UINT64_C(0x8080808080808080)) {
        return false;
    }
    bytes = (bytes * 10 + (bytes >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    bytes = (bytes * 100 + (bytes >> 16)) & UINT64_C(0x0000ffff0000ffff);
    d->digits = d->digits * 100000000 + (uint32_t)(bytes * 10000 + (bytes >> 32));
    return true;
}

static inline const char *take_digits(const char *at, decimal *d) {
    for (; is_digit(*at); at++) {
        if (d->digits < UINT64_C(1000000000000000000)) {
            d->digits = 10 * d->digits + (uint64_t)(*at - '0');
        } else {
            d->power++;
            d->cut = true;
        }
    }
    return at;
}

static inline const char *take_fraction(const char *first, const char *end, decimal *d) {
    const char *at = first;
    while (end - at >= 8 && d->digits < UINT64_C(100000000000) && take_eight_digits(at, d)) {
        at += 8;
    }
    at = take_digits(at, d);
    d->power -= at - first;
    return at;
}

/* Fortran drops the letter to make room for a third digit. */
static inline const char *take_exponent(const char *text, bool after_point, int64_t *exponent) {
    char letter = (char)(*text | ' ');
    bool marked = letter == 'e' || letter == 'd' || letter == 'q';
    const char *sign = text + marked;
    const char *first = sign + (*sign == '-' || *sign == '+');
    const char *at = first;
    int64_t size = 0;
    for (; is_digit(*at); at++) {
        size = size < INT32_MAX ? 10 * size + (*at - '0') : size;
    }
    bool valid = marked ? at > first : after_point && at - first == 3;
    *exponent = !valid ? 0 : *sign == '-' ? -size : size;
    return valid ? at : text;
}

/* Declines what is nearly halfway between two doubles, or not well inside their normal range. */
static inline bool round_to_double(decimal d, double *value) {
    if (d.digits == 0 || d.power < -MOST_POWER || d.power > MOST_POWER) {
        *value = 0;
        return d.digits == 0;
    }
    binary ten = powers_of_ten[MOST_POWER + d.power];
    int zeros = __builtin_clzll(d.digits);
    uint64_t top = (uint64_t)((uint128)(d.digits << zeros) * ten.bits >> 64);
    int lacking = !(top >> 63);
    top <<= lacking;
    int biased = ten.exponent - zeros - lacking + 127 + BIAS;
    /* In units of top's last bit, the product lacks under 5, and digits that were cut under 19. */
    uint64_t half = 1U << (SPARE_BITS - 1), rest = top % (2 * half), doubt = d.cut ? 24 : 5;
    uint64_t bits = ((uint64_t)(biased - 1) << FRACTION_BITS) + (top >> SPARE_BITS) + (rest > half);
    memcpy(value, &bits, sizeof bits);
    return half - rest > doubt && biased > 0 && biased < 2 * BIAS;
}

static bool round_with_strtod(const char *first, const char *end, int64_t exponent, double *value) {
    char *text = nullptr;
    if (asprintf(&text, "%.*se%" PRId64, (int)(end - first), first, exponent) < 0) {
        return false;
    }
    *value = strtod(text, nullptr);
    free(text);
    return true;
}

/* Inf, NaN or hexadecimal. */
static const char *scan_other(const char *text, double *value) {
    char *end = nullptr;
    if (!isspace((unsigned char)*text)) {
        *value = strtod(text, &end);
    }
    return end == text ? nullptr : end;
}

const char *scan_number(const char *text, const char *end, double *value) {
    const char *first = text + ((*text == '-') | (*text == '+'));
    decimal d = {};
    const char *at = take_digits(first, &d);
    bool has_point = *at == '.';
    at = has_point ? take_fraction(at + 1, end, &d) : at;
    if (at - first == has_point || (*at | ' ') == 'x') {
        return scan_other(text, value);
    }
    int64_t exponent = 0;
    const char *after = take_exponent(at, has_point, &exponent);
    d.power += exponent;
    if (!round_to_double(d, value) && !round_with_strtod(first, at, exponent, value)) {
        return nullptr;
    }
    /* Without a branch, which random signs would defeat. */
    *value = copysign(*value, (*text ^ '-') - 1);
    return after;
}

bool parse_number(const char *word, double *value) {
    const char *end = word + strlen(word);
    return scan_number(word, end + 1, value) == end;
}

/* ---- Writing ---- */

/* |value| rounded to a whole number of that many digits, of which the first has the weight
 * 10^*power. It is 0 for a value that is nearly halfway between two, or not normal. */
static uint64_t round_to_digits(double value, int digits, int *power) {
    if (!isnormal(value)) {
        return 0;
    }
    uint64_t bits = 0, limit = 1;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits << 1 >> (FRACTION_BITS + 1)) - BIAS;
    bits = bits << SPARE_BITS | UINT64_C(1) << 63;
    for (int i = 0; i < digits; i++) {
        limit *= 10;
    }
    /* This first guess may be one too low. */
    for (*power = (int)floor(exponent * (M_LN2 / M_LN10));; ++*power) {
        binary ten = powers_of_ten[MOST_POWER + digits - 1 - *power];
        uint128 halves = (uint128)bits * ten.bits >> 1;
        int shift = 62 - exponent - ten.exponent;
        uint128 half = (uint128)1 << (shift - 1), rest = halves & (2 * half - 1);
        uint64_t whole = (uint64_t)(halves >> shift) + (rest > half);
        if (half - rest <= (uint128)bits / 2 + UINT16_MAX) {
            return 0;
        }
        if (whole < limit) {
            return whole;
        }
    }
}

char *format_number(char text[static LONGEST_NUMBER], double value, int digits) {
    int power = 0;
    uint64_t whole = round_to_digits(value, digits, &power);
    if (whole == 0) {
        return text + snprintf(text, LONGEST_NUMBER, "%.*g", digits, value);
    }
    bool plain = power >= -4 && power < digits;
    int decimals = digits - 1 - (plain ? power : 0);
    int before_point = plain && power > 0 ? power + 1 : 1;
    for (; decimals > 0 && whole % 10 == 0; decimals--) {
        whole /= 10;
    }
    *text = '-';
    text += value < 0;
    char *point = text + before_point, *end = point + (decimals > 0) + decimals;
    *point = '.';
    for (char *at = end; at-- > text;) {
        if (at != point) {
            *at = (char)('0' + whole % 10);
            whole /= 10;
        }
    }
    if (!plain) {
        *end++ = 'e';
        *end++ = power < 0 ? '-' : '+';
        for (int unit = abs(power) < 100 ? 10 : 100; unit > 0; unit /= 10) {
            *end++ = (char)('0' + abs(power) / unit % 10);
        }
    }
    return end;
}
