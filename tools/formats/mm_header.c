/* Matrix Market's banner and size line. */
#include "formats/matrix_market.h"
#include "formats/number.h"

#include <inttypes.h>
#include <string.h>

static const char banner_word[] = "MatrixMarket";

/* Duplicates are welcome, as from finite elements that were not assembled, but not without end. */
enum { ENTRIES_PER_ELEMENT = 256, SPARE_ENTRIES = 1 << 24 };

/* Where the line's words start: after a byte-order mark, and after the banner's percent signs. */
static size_t find_start(const matrix_file *file, const char *line, bool banner_due) {
    const char *at = line + (file->line == 1 && strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    const char *word = skip_blanks(at);
    while (*word == '%') {
        word++;
    }
    bool banner = banner_due && strncasecmp(word, banner_word, strlen(banner_word)) == 0;
    return (size_t)((banner ? word : at) - line);
}

/* The next line that holds a word; none at the end of the file. */
static bool read_words(matrix_file *file, bool banner_due, words *found) {
    text_block *block = &file->mm.block;
    for (*found = (words){.ascii = true}; found->count == 0;) {
        if (block->start == block->end &&
            !(read_block(file, block, block) && count_text(file, block, 0))) {
            return false;
        }
        if (block->start == block->end) {
            break;
        }
        char *line = block->start;
        block->start += next_line(line) - line;
        file->line++;
        if (!count_text(file, block, block->start - line) ||
            !split_line(file, line + find_start(file, line, banner_due), found)) {
            return false;
        }
    }
    return true;
}

static bool parse_count(const char *word, int64_t *value) {
    *value = 0;
    word += word[0] == '+' && word[1];
    for (; is_digit(*word) && *value < INT64_MAX / 10; word++) {
        *value = 10 * *value + (*word - '0');
    }
    return !*word;
}

static int find_word(const char *word, const char *const *names) {
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            return i;
        }
    }
    return -1;
}

static bool read_banner(matrix_file *file) {
    static const char *const layouts[] = {"array", "coordinate", nullptr};
    static const char *const fields[] = {"real",    "double",  "integer",
                                         "complex", "pattern", nullptr};
    static const char *const symmetries[] = {"general", "symmetric", "hermitian", "skew-symmetric",
                                             nullptr};
    words banner;
    if (!read_words(file, true, &banner)) {
        return false;
    }
    if (banner.count == 0 || strncasecmp(banner.word[0], banner_word, strlen(banner_word)) != 0) {
        return refuse(file, "neither a .npy file nor Matrix Market, which starts with a line such "
                            "as '%%%%MatrixMarket matrix coordinate real symmetric'");
    }
    if (!require_ascii(file, banner)) {
        return false;
    }
    if (banner.count != MOST_WORDS || strcasecmp(banner.word[0], banner_word) != 0 ||
        strcasecmp(banner.word[1], "matrix") != 0) {
        return refuse(file, "the banner must read '%%%%MatrixMarket matrix LAYOUT FIELD SYMMETRY'");
    }
    int layout = find_word(banner.word[2], layouts);
    int field = find_word(banner.word[3], fields);
    int symmetry = find_word(banner.word[4], symmetries);
    if (layout < 0) {
        return refuse(file, "the layout is '%.40s', not array or coordinate", banner.word[2]);
    }
    if (field < 0) {
        return refuse(file, "the field is '%.40s', not real, integer, complex or pattern",
                      banner.word[3]);
    }
    if (symmetry < 0) {
        return refuse(
            file, "the symmetry is '%.40s', not general, symmetric, hermitian or skew-symmetric",
            banner.word[4]);
    }
    file->mm.coordinate = layout == 1;
    file->mm.field = (mm_field)field;
    file->mm.symmetry = (mm_symmetry)symmetry;
    file->type = field == MM_COMPLEX ? EGP_C64 : EGP_F64;
    return file->mm.coordinate || field != MM_PATTERN ||
           refuse(file, "a pattern needs the coordinate layout");
}

static bool read_sizes(matrix_file *file) {
    mm_state *mm = &file->mm;
    words sizes;
    if (!read_words(file, false, &sizes) || !require_ascii(file, sizes)) {
        return false;
    }
    if (sizes.count != (mm->coordinate ? 3 : 2) || !parse_count(sizes.word[0], &file->rows) ||
        !parse_count(sizes.word[1], &file->cols) ||
        (mm->coordinate && !parse_count(sizes.word[2], &mm->entries))) {
        return refuse(file, "expected the size line, 'ROWS COLUMNS%s' in whole numbers",
                      mm->coordinate ? " ENTRIES" : "");
    }
    int64_t rows = file->rows;
    if (rows > INT32_MAX || file->cols > INT32_MAX) {
        return refuse(file, "the matrix has more than %d rows or columns", INT32_MAX);
    }
    if (mm->symmetry != MM_GENERAL && rows != file->cols) {
        return refuse(file,
                      "the banner's symmetry needs a square matrix, not %" PRId64 " x %" PRId64,
                      rows, file->cols);
    }
    if (!mm->coordinate) {
        mm->row = top_row(mm, 0);
        mm->entries =
            mm->symmetry == MM_GENERAL ? rows * file->cols : rows * (rows + 1) / 2 - rows * mm->row;
    }
    return true;
}

static bool judge_entry_count(matrix_file *file) {
    const mm_state *mm = &file->mm;
    /* A word takes a digit and a separator at least. */
    if (2.0 * words_per_entry(mm) * (double)mm->entries > file->most_bytes) {
        return refuse(file, "declares %" PRId64 " entries, more than the file can hold",
                      mm->entries);
    }
    return (mm->entries - SPARE_ENTRIES) / ENTRIES_PER_ELEMENT <= file->rows * file->cols ||
           refuse(file, "declares %" PRId64 " entries, more than %d for each element", mm->entries,
                  ENTRIES_PER_ELEMENT);
}

bool mm_read_header(matrix_file *file) {
    file->mm.block = new_block();
    return read_banner(file) && read_sizes(file) && judge_entry_count(file);
}
