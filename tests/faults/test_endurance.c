/* 10,000 workloads on one context: the bits stay the same, and memory stays flat. */
#include "interpose.h"
#include "workloads.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

enum { ORDER = 25, RUNS = 10000, WARM_ROUNDS = 2, HEAP_SLACK = 256 << 10 };

/* With what OpenMP, BLAS and a GPU's driver hold. */
static size_t heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int, char **argv) {
    const int count = select_workloads(argv + 1);
    const int64_t rounds =
        WARM_ROUNDS + 1 + RUNS / environment_number("EIGENPORT_TEST_ONE_IN", 1) / count;
    egp_context *ctx = open_tested();
    watch_allocations();
    fixture *f = new_fixture(ORDER);
    uint64_t expected[MOST_WORKLOADS];
    ledger warm = {};
    size_t warm_heap = 0;
    for (int64_t round = 0; round < rounds; round++) {
        if (round == WARM_ROUNDS) {
            warm = read_ledger();
            warm_heap = heap_bytes();
        }
        for (int i = 0; i < count; i++) {
            const outcome result = run_workload(i, ctx, f);
            expected[i] = round == 0 ? result.bits : expected[i];
            REQUIRE(result.bits == expected[i] && result.shortages == 0,
                    "%s: round %" PRId64 " differs from the first", workload_name(i), round);
        }
    }
    const ledger end = read_ledger();
    const size_t heap = heap_bytes();
    printf("%" PRId64 " runs: %zu bytes in %" PRId64 " blocks, then %zu in %" PRId64
           "; the whole heap %zu, then %zu\n",
           rounds * count, warm.bytes, warm.live, end.bytes, end.live, warm_heap, heap);
    REQUIRE(warm.live > 0 && end.live == warm.live && end.bytes == warm.bytes &&
                heap <= warm_heap + HEAP_SLACK,
            "memory grew");
    egp_destroy(ctx);
    free_fixture(f);
}
