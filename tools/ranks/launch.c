/* Notices an MPI launcher, without linking or starting MPI. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

int launched_ranks(void) {
    /* Of Open MPI, of MPICH and its kin, and of srun. */
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    const char *wanted = getenv("EIGENPORT_MPI");
    for (int i = 0; i < COUNT_OF(variables) && !(wanted && strcmp(wanted, "0") == 0); i++) {
        const char *text = getenv(variables[i]);
        int count = text ? (int)strtol(text, nullptr, 10) : 0;
        if (count > 0) {
            return count;
        }
    }
    return 1;
}

int run_on_ranks(int argc, char **argv) {
    if (strcmp(argv[0], "eigenport eig") != 0) {
        fail(EXIT_BAD_INPUT, "started on %d ranks, but only eig can share its work; " OWN_JOB_HINT,
             launched_ranks());
    }
    int (*eig)(int, char **) = (int (*)(int, char **))load_module("ranks", "eig_on_ranks");
    if (!eig) {
        fail(EXIT_UNAVAILABLE, "started on %d ranks, but this build has no MPI; " OWN_JOB_HINT,
             launched_ranks());
    }
    return eig(argc, argv);
}
