/* All of compare, which ends a run where it refuses a file, and keeps its memory to the end. */
#include "compare/compare.h"
#include "fuzz.h"

#include <setjmp.h>
#include <string.h>

static jmp_buf refusal;

static void take_refusal(int exit_status, const char *message) {
    assert(exit_status == EXIT_BAD_INPUT && strstr(message, "/proc/self/fd/"));
    longjmp(refusal, 1);
}

void fuzz_results(const uint8_t *data, size_t size) {
    fail_instead = take_refusal;
    if (setjmp(refusal) == 0) {
        comparison c = {};
        add_file(&c, as_file(data, size, size % 8 == 0));
        match_cases(&c);
        print_comparison(&c);
        write_page(begin_output("page.html"), &c);
        commit_outputs();
    }
}
