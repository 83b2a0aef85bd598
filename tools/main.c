#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"eig", eig_command, "solve A x = lambda B x for matrices in files"},
    {"solve", solve_command, "solve a sparse A x = b"},
    {"modes", modes_command, "find the lowest modes of a sparse K x = lambda M x"},
    {"gen", gen_command, "write a test problem"},
    {"bench", bench_command, "time solves and operators, beside LAPACK or cuSOLVER"},
    {"check", check_command, "test the operators of a backend or a plug-in"},
    {"compare", compare_command, "line up the results of bench from several machines"},
    {"info", info_command, "list backends, devices, libraries and settings"},
};

static void print_usage(FILE *stream) {
    fputs("Usage: eigenport COMMAND [ARGUMENT...]\n\n", stream);
    for (int i = 0; i < COUNT_OF(commands); i++) {
        fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n'eigenport COMMAND --help' lists its options; --version prints the version.\n"
          "Exit status: 0 success, 1 numerical failure, 2 bad usage or input,\n"
          "3 backend or memory unavailable.\n",
          stream);
}

static int run(int argc, char **argv) {
    const char *word = argv[0];
    if (strcmp(word, "--version") == 0) {
        printf("eigenport %s\n", egp_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "help") == 0 && argc > 1 && strcmp(argv[1], "help") != 0) {
        return run(2, (char *[]){argv[1], "--help", nullptr});
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i].name) == 0) {
            static char title[32]; /* getopt starts its messages with argv[0] */
            snprintf(title, sizeof title, "eigenport %s", word);
            argv[0] = title;
            bool alone = launched_ranks() == 1 || commands[i].run == info_command;
            return (alone ? commands[i].run : run_on_ranks)(argc, argv);
        }
    }
    fail(EXIT_BAD_INPUT, "'%s' is not a command; see 'eigenport --help'", word);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    int status = run(argc - 1, argv + 1);
    flush_output();
    return status;
}
