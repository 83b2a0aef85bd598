/* The parts of the reader of Matrix Market (Boisvert, Pozo and Remington, NISTIR 5935). */
#ifndef EIGENPORT_TOOLS_MATRIX_MARKET_H
#define EIGENPORT_TOOLS_MATRIX_MARKET_H

#include "formats/matrix_file.h"

/* ---- mm_text.c. Lines end in LF, CRLF or CR ---- */

/* The fuzzer's small inputs must cross the ends of blocks too. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { LONGEST_LINE = 100 };
#else
enum { LONGEST_LINE = 1 << 20 };
#endif
enum { BLOCK_BYTES = LONGEST_LINE + 2, MOST_WORDS = 5 };

static inline bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static inline const char *skip_blanks(const char *at) {
    while (*at == ' ' || *at == '\t') {
        at++;
    }
    return at;
}

static inline const char *next_line(const char *at) {
    while (!is_line_end(*at)) {
        at++;
    }
    return at + 1 + (at[0] == '\r' && at[1] == '\n');
}

/* An empty block, for free(bytes). */
text_block new_block(void);
/* Fills `next`, which may be `last`, with what follows the lines of `last`. */
bool read_block(matrix_file *file, const text_block *last, text_block *next);
/* Counts bytes of the block as read. Refuses a file that is mostly comments or blanks, and a block
 * that its first line overflows. */
bool count_text(matrix_file *file, const text_block *block, int64_t bytes);

typedef struct words {
    int count; /* may pass MOST_WORDS */
    const char *word[MOST_WORDS];
    bool ascii;
} words;

/* Cuts the line at its blanks, up to any comment. */
bool split_line(matrix_file *file, char *line, words *found);
bool require_ascii(matrix_file *file, words line);

/* ---- mm_header.c ---- */

static inline int values_per_entry(const mm_state *mm) {
    return mm->field == MM_COMPLEX ? 2 : mm->field != MM_PATTERN;
}

static inline int words_per_entry(const mm_state *mm) {
    return (mm->coordinate ? 2 : 0) + values_per_entry(mm);
}

/* The first row that an array stores of a column. */
static inline int64_t top_row(const mm_state *mm, int64_t col) {
    return mm->symmetry == MM_GENERAL ? 0 : col + (mm->symmetry == MM_SKEW);
}

/* ---- mm_entries.c ---- */

/* As stored: not mirrored, and not summed. */
typedef struct mm_entry {
    int32_t row, col; /* from 0 */
    int32_t line;     /* to be added to file->line */
    double parts[2];
} mm_entry;

typedef bool entry_taker(matrix_file *file, const mm_entry *entries, int64_t count, void *matrix);

/* Gives `take` all entries in the file's order, some at a time, from one thread at a time. */
bool mm_read_entries(matrix_file *file, entry_taker *take, void *matrix);

#endif
