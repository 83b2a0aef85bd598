/* libFuzzer's targets. Beyond not crashing, each holds its reader to a second opinion. */
#ifndef EIGENPORT_TESTS_FUZZ_H
#define EIGENPORT_TESTS_FUZZ_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

void fuzz_matrix(const uint8_t *data, size_t size);
void fuzz_number(const uint8_t *data, size_t size);
void fuzz_results(const uint8_t *data, size_t size);

/* The path of a file with that content, until the next call. */
const char *as_file(const uint8_t *data, size_t size, bool gzipped);

#endif
