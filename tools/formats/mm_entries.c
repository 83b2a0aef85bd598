/* Matrix Market's entries. Two blocks take turns: while threads scan the pieces of one, a single
 * thread hands over the entries of the other, in order, and refills it from the file. */
#include "formats/matrix_market.h"
#include "formats/number.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PIECES = 32 };

/* Whole lines, for one thread. */
typedef struct piece {
    char *start, *end; /* scanning moves `start` to the end, or to a line with a fault */
    mm_entry *entries;
    int32_t count, lines;
} piece;

typedef struct batch {
    text_block text;
    mm_entry *entries; /* one for every two bytes, which is the least that a line takes */
    piece pieces[PIECES];
} batch;

/* ---- One line. A scanner returns what follows, or NULL for a fault ---- */

static inline const char *scan_index(const char *at, int64_t size, int32_t *index) {
    int64_t value = 0;
    for (at += *at == '+'; is_digit(*at) && value <= size; at++) {
        value = 10 * value + (*at - '0');
    }
    *index = (int32_t)(value - 1);
    return value >= 1 && value <= size ? at : NULL;
}

static inline bool ends_words(char c) {
    return is_line_end(c) || c == '%';
}

static inline const char *end_word(const char *at) {
    const char *next = at ? skip_blanks(at) : NULL;
    return next != at || (at && ends_words(*at)) ? next : NULL;
}

static inline const char *scan_entry(const matrix_file *file, const char *at, const char *end,
                                     mm_entry *entry) {
    const mm_state *mm = &file->mm;
    if (mm->coordinate) {
        at = end_word(scan_index(at, file->rows, &entry->row));
        at = at ? end_word(scan_index(at, file->cols, &entry->col)) : NULL;
    }
    for (int i = 0; at && i < values_per_entry(mm); i++) {
        at = end_word(scan_number(at, end, &entry->parts[i]));
    }
    return at && ends_words(*at) ? at : NULL;
}

/* Says what scan_entry disliked. */
static bool refuse_entry(matrix_file *file, words line) {
    const mm_state *mm = &file->mm;
    if (line.count != words_per_entry(mm)) {
        return refuse(file, "by the banner an entry has %d number(s), but this line has %d",
                      words_per_entry(mm), line.count);
    }
    int i = 0;
    for (; mm->coordinate && i < 2; i++) {
        int64_t size = i == 0 ? file->rows : file->cols;
        const char *end = scan_index(line.word[i], size, &(int32_t){0});
        if (!end || *end) {
            return refuse(file, "the %s is '%.40s', not a whole number from 1 to %" PRId64,
                          i == 0 ? "row" : "column", line.word[i], size);
        }
    }
    for (; i < line.count; i++) {
        if (!parse_number(line.word[i], &(double){0})) {
            return refuse(file, "'%.40s' is not a number", line.word[i]);
        }
    }
    return refuse(file, "no memory"); /* for scan_number */
}

/* ---- Pieces ---- */

static void cut_into_pieces(batch *b) {
    char *const start = b->text.start;
    char *at = start;
    for (int i = 0; i < PIECES; i++) {
        char *goal = start + (b->text.end - start) * (i + 1) / PIECES;
        char *end = goal > at ? at + (next_line(goal - 1) - at) : at;
        b->pieces[i] = (piece){at, end, .entries = b->entries + (at - start) / 2};
        at = end;
    }
}

static void scan_piece(const matrix_file *file, piece *shared) {
    piece p = *shared; /* away from the cache lines of other threads */
    for (; p.start < p.end; p.lines++) {
        const char *at = skip_blanks(p.start);
        if (!ends_words(*at)) {
            mm_entry *entry = &p.entries[p.count];
            *entry = (mm_entry){.line = p.lines + 1, .parts = {1, 0}};
            if (!(at = scan_entry(file, at, p.end, entry))) {
                break;
            }
            p.count++;
        }
        p.start += next_line(at) - p.start;
    }
    *shared = p;
}

static void place_in_array(matrix_file *file, mm_entry *entries, int64_t count) {
    mm_state *mm = &file->mm;
    int64_t row = mm->row, col = mm->col;
    for (int64_t k = 0; k < count; k++) {
        entries[k].row = (int32_t)row++;
        entries[k].col = (int32_t)col;
        if (row == file->rows) {
            row = top_row(mm, ++col);
        }
    }
    mm->row = row;
    mm->col = col;
}

static bool refuse_surplus(matrix_file *file) {
    return refuse(file, "more entries than the %" PRId64 " declared", file->mm.entries);
}

static bool hand_over_piece(matrix_file *file, piece p, entry_taker *take, void *matrix) {
    mm_state *mm = &file->mm;
    int64_t due = mm->entries - mm->entries_read;
    if (p.count > due) {
        file->line += p.entries[due].line;
        return refuse_surplus(file);
    }
    if (!mm->coordinate) {
        place_in_array(file, p.entries, p.count);
    }
    if (!take(file, p.entries, p.count, matrix)) {
        return false;
    }
    mm->entries_read += p.count;
    file->line += p.lines;
    if (p.start == p.end) {
        return true;
    }
    file->line++;
    words line;
    return split_line(file, p.start, &line) && require_ascii(file, line) &&
           (p.count == due ? refuse_surplus(file) : refuse_entry(file, line));
}

static bool hand_over(matrix_file *file, const batch *b, entry_taker *take, void *matrix) {
    for (int i = 0; i < PIECES; i++) {
        if (!hand_over_piece(file, b->pieces[i], take, matrix)) {
            return false;
        }
    }
    return count_text(file, b->text.end - b->text.start);
}

/* ---- The file ---- */

static bool read_batches(matrix_file *file, batch batches[2], entry_taker *take, void *matrix) {
    const matrix_file header = *file; /* which the scanners can read while `file` changes */
    for (int turn = 0;; turn ^= 1) {
        batch *now = &batches[turn], *other = &batches[!turn];
        bool sound = true;
        cut_into_pieces(now);
#pragma omp parallel for schedule(dynamic) if (now->text.end - now->text.start > PARALLEL_FROM)
        for (int i = -1; i < PIECES; i++) {
            if (i < 0) {
                sound = hand_over(file, other, take, matrix) &&
                        read_block(file, &now->text, &other->text);
            } else {
                scan_piece(&header, &now->pieces[i]);
            }
        }
        if (!sound || is_final(&now->text)) {
            return sound && check_final(file, &now->text);
        }
    }
}

bool mm_read_entries(matrix_file *file, entry_taker *take, void *matrix) {
    const mm_state *mm = &file->mm;
    mm_entry *entries = malloc(BLOCK_BYTES * sizeof *entries);
    if (!entries) {
        return refuse(file, "no memory");
    }
    batch batches[2] = {{mm->block, .entries = entries}, {.entries = entries + BLOCK_BYTES / 2}};
    bool sound = new_block(file, &batches[1].text) && read_batches(file, batches, take, matrix);
    free(batches[1].text.bytes);
    free(entries);
    if (sound && mm->entries_read < mm->entries) {
        return refuse(file, "the file ends after %" PRId64 " of its %" PRId64 " entries",
                      mm->entries_read, mm->entries);
    }
    file->line = 0;
    return sound;
}
