/* eigenport compare */
#include "compare/compare.h"

#include <stdlib.h>

static const char help[] =
    "Usage: eigenport compare RESULTS... [--html FILE]\n\n"
    "Lines up the cases in files from 'eigenport bench --json'. Prints their times, each\n"
    "machine's speed beside the first's, and the share reached of the machine's bandwidth or\n"
    "gemm rate. Results made with --profile are also compared by stage and operator.\n\n"
    "Each device in each file is a machine, up to 8. A file may have 16 MiB.\n\n"
    "  --html FILE   also write one self-contained page with plots\n";

int compare_command(int argc, char **argv) {
    static const struct option options[] = {
        {"html", required_argument, nullptr, 'H'}, {"help", no_argument, nullptr, 'h'}, {}};
    const char *page_path = nullptr;
    while (next_option(argc, argv, options, help) != -1) {
        page_path = optarg;
    }
    if (optind == argc) {
        fail(EXIT_BAD_INPUT, "name the files to compare; see 'eigenport compare --help'");
    }
    /* In `--html a.json b.json`, the page's name was forgotten. */
    if (page_path && (has_suffix(page_path, ".json") || has_suffix(page_path, ".jsonl"))) {
        fail(EXIT_BAD_INPUT, "--html takes the name of the page to write, not '%s'", page_path);
    }
    output *page = page_path ? begin_output(page_path) : nullptr;
    static comparison c;
    for (int i = optind; i < argc; i++) {
        protect_input(argv[i]);
        add_file(&c, argv[i]);
    }
    match_cases(&c);
    if (page) {
        write_page(page, &c);
        commit_outputs(); /* first, so that a pager that quits early costs nothing */
    }
    print_comparison(&c);
    return EXIT_SUCCESS;
}
