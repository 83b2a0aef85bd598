/* Fails each allocation of each workload in turn. The call must say so; made again on the same
 * context, plan or factor, it must give the usual bits; and nothing may be left. */
#include "interpose.h"
#include "workloads.h"

#include <inttypes.h>
#include <stdio.h>

enum { ORDER = 40 };

static void demand(bool holds, int workload, int64_t attempt, const char *fault) {
    REQUIRE(holds, "%s: failing allocation %" PRId64 " %s", workload_name(workload), attempt,
            fault);
}

/* On a new context, whose own allocations are the workload "context create". Returns the bits. */
static uint64_t run_failing(int workload, fixture *f, int64_t attempt) {
    const int64_t live = read_ledger().live;
    REQUIRE(fseek(stderr, 0, SEEK_SET) == 0, "the temporary file cannot be rewound");
    fail_allocation(0);
    egp_context *ctx = open_tested();
    fail_allocation(attempt);
    const outcome result = run_workload(workload, ctx, f);
    egp_destroy(ctx);
    const ledger books = read_ledger();
    demand(result.shortages == (attempt > 0), workload, attempt, "is not reported once");
    demand(books.live == live, workload, attempt, "leaks");
    demand(ftell(stderr) == 0 || books.failed == METIS, workload, attempt, "prints");
    demand(!books.metis_made_peak || attempt > 0, workload, attempt, "leaves METIS short of room");
    return result.bits;
}

int main(int, char **argv) {
    const int count = select_workloads(argv + 1);
    const int64_t step = environment_number("EIGENPORT_TEST_ONE_IN", 1);
    egp_destroy(open_tested());
    stderr = tmpfile(); /* the sanitizers still have the descriptor */
    REQUIRE(stderr, "no temporary file");
    watch_allocations();
    fixture *f = new_fixture(ORDER);
    for (int i = 0; i < count; i++) {
        const uint64_t expected = run_failing(i, f, 0);
        const int64_t attempts = read_ledger().attempts;
        REQUIRE(attempts > 0, "%s: no allocation was seen", workload_name(i));
        int64_t failed = 0;
        for (int64_t attempt = 1 + i % step; attempt <= attempts; attempt += step, failed++) {
            demand(run_failing(i, f, attempt) == expected, i, attempt, "changes the bits");
        }
        printf("%s: failed %" PRId64 " of %" PRId64 " allocations\n", workload_name(i), failed,
               attempts);
        (void)fflush(stdout);
    }
    free_fixture(f);
}
