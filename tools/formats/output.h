/* Files that appear whole or not at all. Each is written without a name, or else under a temporary
 * one that a failure or a signal removes. Every function ends the program if it fails. */
#ifndef EIGENPORT_TOOLS_OUTPUT_H
#define EIGENPORT_TOOLS_OUTPUT_H

#include <stddef.h>

typedef struct output output;

bool has_suffix(const char *path, const char *suffix);
/* Call it before the work, so that a bad path costs nothing. A name in .gz is compressed.
 * A run has at most three outputs. */
output *begin_output(const char *path);
/* The same, for a name that must end in .npy, .mtx or .mtx.gz. */
output *begin_matrix_output(const char *path);
bool is_npy_output(const output *out);
/* Gives it a name by which other processes can write to it, until it is committed. */
const char *temporary_path(output *out);
/* Fails if an output that was begun would replace that file. */
void protect_input(const char *path);
void write_output(output *out, const void *data, size_t bytes);
/* One short line at most. */
[[gnu::format(printf, 2, 3)]]
void print_output(output *out, const char *format, ...);
/* Gives up an output, and leaves any old file as it was. */
void discard_output(output *out);
/* Gives every output that was begun its name, once all of them are complete. */
void commit_outputs(void);

#endif
