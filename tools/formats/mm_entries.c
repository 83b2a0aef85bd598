/* Matrix Market's entries. Each thread reads a block of lines, scans it while the others read and
 * scan theirs, and hands over its entries in the file's order. Threads sleep while they wait, since
 * OpenMP's spinning makes them slower than a single one where cores are shared. */
#include "cli.h"
#include "formats/matrix_market.h"
#include "formats/number.h"

#include <inttypes.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* More would only wait for the reading and the handing over. */
enum { MOST_THREADS = 12 };

/* ---- One line. A scanner returns what follows, or null for a fault ---- */

static inline const char *scan_index(const char *at, int64_t size, int32_t *index) {
    int64_t value = 0;
    for (at += *at == '+'; is_digit(*at) && value <= size; at++) {
        value = 10 * value + (*at - '0');
    }
    *index = (int32_t)(value - 1);
    return value >= 1 && value <= size ? at : nullptr;
}

static inline bool ends_words(char c) {
    return is_line_end(c) || c == '%';
}

static inline const char *end_word(const char *at) {
    const char *next = at ? skip_blanks(at) : nullptr;
    return next != at || (at && ends_words(*at)) ? next : nullptr;
}

static inline const char *scan_entry(const matrix_file *file, const char *at, const char *end,
                                     mm_entry *entry) {
    const mm_state *mm = &file->mm;
    if (mm->coordinate) {
        at = end_word(scan_index(at, file->rows, &entry->row));
        at = at ? end_word(scan_index(at, file->cols, &entry->col)) : nullptr;
    }
    for (int i = 0; at && i < values_per_entry(mm); i++) {
        at = end_word(scan_number(at, end, &entry->parts[i]));
    }
    return at && ends_words(*at) ? at : nullptr;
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
        const char *end = scan_index(line.word[i], size, &(int32_t){});
        if (!end || *end) {
            return refuse(file, "the %s is '%.40s', not a whole number from 1 to %" PRId64,
                          i == 0 ? "row" : "column", line.word[i], size);
        }
    }
    for (; i < line.count; i++) {
        if (!parse_number(line.word[i], &(double){})) {
            return refuse(file, "'%.40s' is not a number", line.word[i]);
        }
    }
    return refuse(file, "no memory"); /* for scan_number */
}

/* ---- One block ---- */

typedef struct batch {
    text_block text;
    mm_entry *entries; /* one for every two bytes, which is the least that a line takes */
    int32_t count, lines;
    char *stop; /* the end of the text, or a line with a fault */
} batch;

static void scan_block(const matrix_file *file, batch *b) {
    char *line = b->text.start, *const end = b->text.end;
    int32_t count = 0, lines = 0;
    for (; line < end; lines++) {
        const char *at = skip_blanks(line);
        if (!ends_words(*at)) {
            b->entries[count] = (mm_entry){.line = lines + 1, .parts = {1, 0}};
            at = scan_entry(file, at, end, &b->entries[count]);
            if (!at) {
                break;
            }
            count++;
        }
        line += next_line(at) - line;
    }
    b->count = count;
    b->lines = lines;
    b->stop = line;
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

static bool hand_over(matrix_file *file, const batch *b, entry_taker *take, void *matrix) {
    mm_state *mm = &file->mm;
    int64_t due = mm->entries - mm->entries_read;
    if (b->count > due) {
        file->line += b->entries[due].line;
        return refuse_surplus(file);
    }
    if (!mm->coordinate) {
        place_in_array(file, b->entries, b->count);
    }
    if (!take(file, b->entries, b->count, matrix)) {
        return false;
    }
    mm->entries_read += b->count;
    file->line += b->lines;
    if (b->stop == b->text.end) {
        return count_text(file, &b->text, b->text.end - b->text.start);
    }
    file->line++;
    words line;
    return split_line(file, b->stop, &line) && require_ascii(file, line) &&
           (b->count == due ? refuse_surplus(file) : refuse_entry(file, line));
}

/* ---- The file ---- */

typedef struct relay {
    pthread_mutex_t reading;
    matrix_file source; /* a copy, which takes the stream's faults until their turn comes */
    const text_block *last;
    int64_t blocks_read;
    atomic_bool stopped;

    pthread_mutex_t handing;
    pthread_cond_t handed;
    int64_t blocks_handed;
    bool sound;
    matrix_file *file;
    entry_taker *take;
    void *matrix;
} relay;

/* Returns the block's place in the file, or −1 if there is no more to read. */
static int64_t read_next(relay *r, text_block *text, bool *readable) {
    int64_t place = -1;
    pthread_mutex_lock(&r->reading);
    if (!r->stopped) {
        place = r->blocks_read++;
        *readable = read_block(&r->source, r->last, text);
        r->last = text;
        if (!*readable || text->ends_file || text->overflows) {
            r->stopped = true;
        }
    }
    pthread_mutex_unlock(&r->reading);
    return place;
}

static void run_leg(relay *r, batch *b) {
    bool readable = true;
    for (int64_t place; (place = read_next(r, &b->text, &readable)) >= 0;) {
        if (readable) {
            scan_block(&r->source, b);
        }
        pthread_mutex_lock(&r->handing);
        while (r->blocks_handed < place) {
            pthread_cond_wait(&r->handed, &r->handing);
        }
        if (r->sound && !readable) {
            memcpy(r->file->message, r->source.message, sizeof r->source.message);
        }
        r->sound = r->sound && readable && hand_over(r->file, b, r->take, r->matrix);
        if (!r->sound) {
            r->stopped = true;
        }
        r->blocks_handed++;
        pthread_cond_broadcast(&r->handed);
        pthread_mutex_unlock(&r->handing);
    }
}

bool mm_read_entries(matrix_file *file, entry_taker *take, void *matrix) {
    mm_state *mm = &file->mm;
    mm->block.end = mm->block.start; /* so that the lines after the header are carried over */
    relay r = {PTHREAD_MUTEX_INITIALIZER,
               *file,
               &mm->block,
               .handing = PTHREAD_MUTEX_INITIALIZER,
               .handed = PTHREAD_COND_INITIALIZER,
               .sound = true,
               .file = file,
               .take = take,
               .matrix = matrix};
    batch batches[MOST_THREADS];
    int threads = mm->block.ends_file ? 1 : (int)smaller(omp_get_max_threads(), MOST_THREADS);
    for (int i = 0; i < threads; i++) {
        batches[i] = (batch){new_block(), .entries = new_array(BLOCK_BYTES / 2, sizeof(mm_entry))};
    }
#pragma omp parallel for num_threads(threads)
    for (int i = 0; i < threads; i++) {
        run_leg(&r, &batches[i]);
    }
    for (int i = 0; i < threads; i++) {
        free(batches[i].text.bytes);
        free(batches[i].entries);
    }
    if (r.sound && mm->entries_read < mm->entries) {
        return refuse(file, "the file ends after %" PRId64 " of its %" PRId64 " entries",
                      mm->entries_read, mm->entries);
    }
    file->line = 0;
    return r.sound;
}
