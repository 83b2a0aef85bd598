/* Matrix Market as text: blocks of whole lines, and their words. */
#include "cli.h"
#include "formats/matrix_market.h"

#include <string.h>

/* The format itself allows a line 1024 characters. */
enum { BYTES_PER_ENTRY = 1024, SPARE_MIB = 16 };

text_block new_block(void) {
    char *bytes = new_array(BLOCK_BYTES, 1);
    return (text_block){bytes, bytes, bytes, .filled = bytes};
}

bool read_block(matrix_file *file, const text_block *last, text_block *next) {
    char *bytes = next->bytes;
    size_t kept = (size_t)(last->filled - last->end), added = 0;
    memmove(bytes, last->end, kept);
    if (!last->ends_file && !read_bytes(file, bytes + kept, BLOCK_BYTES - kept, &added)) {
        return false;
    }
    char *filled = bytes + kept + added;
    bool ends_file = filled < bytes + BLOCK_BYTES;
    if (ends_file && filled > bytes && filled[-1] != '\n') {
        *filled++ = '\n';
    }
    /* A last CR may be half of a CRLF. */
    char *end = filled - (filled > bytes && filled[-1] == '\r');
    while (end > bytes && !is_line_end(end[-1])) {
        end--;
    }
    *next = (text_block){bytes, bytes, end, filled, ends_file, !ends_file && end == bytes};
    return true;
}

bool count_text(matrix_file *file, const text_block *block, int64_t bytes) {
    if (block->overflows) {
        file->line++;
        return refuse(file, "the line is longer than 1 MiB");
    }
    mm_state *mm = &file->mm;
    mm->bytes_read += bytes;
    return (mm->bytes_read - (SPARE_MIB << 20)) / BYTES_PER_ENTRY <= mm->entries_read ||
           refuse(file, "too many comments or blanks: a file may have %d MiB, and 1 KiB an entry",
                  SPARE_MIB);
}

bool split_line(matrix_file *file, char *line, words *found) {
    *found = (words){.ascii = true};
    if (memchr(line, '\0', (size_t)(next_line(line) - line))) {
        return refuse(file, "holds a NUL byte, so this is neither a .npy file nor plain text; "
                            "unpack an archive such as .npz or .tar.gz, and save UTF-16 as UTF-8");
    }
    char *at = line;
    for (bool in_word = false; !is_line_end(*at) && *at != '%'; at++) {
        found->ascii &= (unsigned char)*at < 0x80;
        if (*at == ' ' || *at == '\t') {
            *at = '\0';
        } else if (!in_word && found->count++ < MOST_WORDS) {
            found->word[found->count - 1] = at;
        }
        in_word = *at;
    }
    *at = '\0';
    return true;
}

bool require_ascii(matrix_file *file, words line) {
    return line.ascii || refuse(file, "holds a character that is not ASCII, such as a no-break "
                                      "space or a typographic minus");
}
