/* test-concurrency threads|processes [PATTERN...]
 *
 * Several contexts on one device at once must give the bits that one gives alone. */
#include "workloads.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDER = 150, RIVALS = 2, LONG_REPEATS = 5 };

/* In memory that the processes share. */
typedef struct contest {
    uint64_t expected[MOST_WORKLOADS];
    pthread_barrier_t start;
    int count;
} contest;

static void *run_alone(void *shared) {
    contest *c = shared;
    egp_context *ctx = open_tested();
    fixture *f = new_fixture(ORDER);
    for (int i = 0; i < c->count; i++) {
        c->expected[i] = run_workload(i, ctx, f).bits;
    }
    free_fixture(f);
    egp_destroy(ctx);
    return nullptr;
}

/* Rivals start each workload together, so that they meet in the same code and the same kernels. */
static void *run_as_rival(void *shared) {
    contest *c = shared;
    egp_context *ctx = open_tested();
    fixture *f = new_fixture(ORDER);
    for (int i = 0; i < c->count; i++) {
        pthread_barrier_wait(&c->start);
        for (int k = getenv("EIGENPORT_TEST_LONG") ? LONG_REPEATS : 1; k > 0; k--) {
            const outcome result = run_workload(i, ctx, f);
            REQUIRE(result.bits == c->expected[i] && result.shortages == 0,
                    "%s: differs from a run alone", workload_name(i));
        }
    }
    free_fixture(f);
    egp_destroy(ctx);
    return nullptr;
}

typedef void *runner(void *shared);

static void on_threads(runner *run, contest *c) {
    pthread_t threads[RIVALS];
    for (int i = 0; i < RIVALS; i++) {
        REQUIRE(pthread_create(&threads[i], nullptr, run, c) == 0, "no thread");
    }
    for (int i = 0; i < RIVALS; i++) {
        pthread_join(threads[i], nullptr);
    }
}

static void in_processes(int count, runner *run, contest *c) {
    for (int i = 0; i < count; i++) {
        const pid_t child = fork();
        REQUIRE(child >= 0, "no process");
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL); /* or it would wait for a rival that has failed */
            run(c);
            exit(EXIT_SUCCESS);
        }
    }
    for (int status; wait(&status) > 0;) {
        if (status != 0) {
            exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
        }
    }
}

int main(int argc, char **argv) {
    const bool threads = argc > 1 && strcmp(argv[1], "threads") == 0;
    REQUIRE(threads || (argc > 1 && strcmp(argv[1], "processes") == 0), "threads or processes?");
    contest *c =
        mmap(nullptr, sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(c != MAP_FAILED, "no shared memory");
    c->count = select_workloads(argv + 2);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&c->start, &shared, RIVALS);

    if (threads) {
        run_alone(c);
        on_threads(run_as_rival, c);
    } else {
        in_processes(1, run_alone, c); /* neither a GPU context nor OpenMP survives a fork */
        in_processes(RIVALS, run_as_rival, c);
    }
    printf("%d workloads in %d %s gave the bits of a run alone\n", c->count, RIVALS, argv[1]);
}
