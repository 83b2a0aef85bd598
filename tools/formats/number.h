/* Doubles to and from decimal text, with the C library's results at several times its speed. */
#ifndef EIGENPORT_TOOLS_NUMBER_H
#define EIGENPORT_TOOLS_NUMBER_H

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Reads a number as strtod would, or with a Fortran exponent: 1.5D+3, 1.5Q+3 or 1.5+300. Returns
 * what follows it, or null if there is none. A line end or a NUL must come before `end`. */
const char *scan_number(const char *text, const char *end, double *value);
/* The same, for all of `word`. */
bool parse_number(const char *word, double *value);

enum { LONGEST_NUMBER = 25 };

/* Writes what %.*g would, for 1 to 17 digits, and returns its end. */
char *format_number(char text[static LONGEST_NUMBER], double value, int digits);

#endif
