/* Opens the host backends: memory, the clock, tuning, and what the machine is. */
#include "host.h"

#include <dlfcn.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- Instruction sets ---- */

kernel_build egp_kernel_build(int64_t vector_bits) {
    const int64_t bits = vector_bits > 0 ? vector_bits : INT64_MAX;
#ifdef __x86_64__
    if (bits >= 512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
        return AVX512_BUILD;
    }
    if (bits >= 256 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return AVX2_BUILD;
    }
#endif
    (void)bits;
    return PORTABLE_BUILD;
}

/* ---- Memory ---- */

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

static void *allocate(void *, egp_memory, size_t bytes) {
    const bool large = bytes / 2 >= HUGE_PAGE;
    void *data = nullptr;
    if (posix_memalign(&data, large ? HUGE_PAGE : ALIGNMENT, bytes) != 0) {
        return nullptr;
    }
    if (large) {
        /* Fewer faults on first touch, and fewer TLB misses along a row. Only advice. */
        madvise(data, bytes, MADV_HUGEPAGE);
    }
    return data;
}

static void release(void *, egp_memory, void *data) {
    free(data);
}

static size_t operator_scratch(void *, egp_queue queue, egp_type type, int64_t n) {
    const int64_t size = egp_type_size(type);
    const int64_t order = unblocked_order(at_most(n, UNBLOCKED_UP_TO));
    const int64_t chase = chase_columns(n) * (CHASE_ROWS * size + CACHE_LINE);
    const double most_work = pow((double)(n + EGP_BANDWIDTH), 3);
    /* An operand of a small problem may be longer than n, and so be shared. */
    const int64_t extent = at_most(at_least(n, 256), EGP_MAX_EXTENT);
    const int64_t threads = (int64_t)threads_for(type, extent, most_work) * thread_bytes(type);
    const int64_t bytes = at_least(at_least(chase, threads), order * order * size);
    return queue == EGP_MAIN_QUEUE ? (size_t)(bytes + ALIGNMENT + ALIGNMENT) : 0;
}

static egp_status transfer(egp_context *, egp_view from, egp_view to, bool) {
    const int64_t size = egp_type_size(from.type);
    enum { RUN = 32768 };       /* rows that a thread takes at a time */
    if (!worth_threads(from)) { /* even an idle region costs more than a small copy */
        for (int64_t j = 0; j < from.cols && from.rows > 0; j++) {
            memmove((char *)to.data + j * to.ld * size,
                    (const char *)from.data + j * from.ld * size, (size_t)(from.rows * size));
        }
        return EGP_OK;
    }
#pragma omp parallel for collapse(2)
    for (int64_t j = 0; j < from.cols; j++) {
        for (int64_t i = 0; i < from.rows; i += RUN) {
            memmove((char *)to.data + (i + j * to.ld) * size,
                    (const char *)from.data + (i + j * from.ld) * size,
                    (size_t)((from.rows - i < RUN ? from.rows - i : RUN) * size));
        }
    }
    return EGP_OK;
}

/* ---- Clock ---- */

typedef struct stamps {
    double *seconds;
    size_t capacity;
} stamps;

static egp_status stamp(egp_context *ctx, size_t slot) {
    stamps *clock = egp_backend_state(ctx);
    if (slot >= clock->capacity) {
        const size_t capacity = 2 * slot + 64;
        double *grown = reallocarray(clock->seconds, capacity, sizeof *grown);
        if (!grown) {
            return egp_fail(ctx, EGP_NO_MEMORY, "no memory for %zu time stamps", capacity);
        }
        *clock = (stamps){grown, capacity};
    }
    clock->seconds[slot] = omp_get_wtime();
    return EGP_OK;
}

static double seconds_between(void *state, size_t start_slot, size_t stop_slot) {
    const stamps *clock = state;
    return clock->seconds[stop_slot] - clock->seconds[start_slot];
}

static void close_host(void *state) {
    stamps *clock = state;
    free(clock->seconds);
    free(clock);
}

/* ---- Description. It takes longer than a small solve, and a batch opens a context a thread. ----
 */

static struct {
    char processor[sizeof((egp_device_info *)0)->device], blas[200];
} machine = {"CPU", ""};

static void name_processor(void) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file) {
        return;
    }
    char line[sizeof machine.processor];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "model name : %[^\n]", machine.processor) == 1) {
            break;
        }
    }
    (void)fclose(file);
}

void dgemm_(void); /* only its address is used */

/* Asks the library that the loader really bound, which need not be the one that was linked. */
static void name_blas(void) {
    Dl_info where = {.dli_fname = "?"};
    dladdr((void *)dgemm_, &where);
    snprintf(machine.blas, sizeof machine.blas, "BLAS from %s", where.dli_fname);
    void *library = dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return;
    }
    typedef char *query(void);
    query *config = (query *)dlsym(library, "openblas_get_config");
    query *kernel = (query *)dlsym(library, "openblas_get_corename");
    if (config && kernel) {
        snprintf(machine.blas, sizeof machine.blas, "%s, kernel %s", config(), kernel());
    }
    dlclose(library);
}

static void describe_machine(void) {
    name_processor();
    name_blas();
}

/* ---- Opening ---- */

static egp_status open_host(egp_context *ctx, const egp_context_options *options,
                            egp_backend *backend) {
    if (options->device != 0) {
        return egp_fail(ctx, EGP_NO_BACKEND, "there is no %s device %d: the only one is 0",
                        backend->info.backend, options->device);
    }
    backend->state = calloc(1, sizeof(stamps));
    if (!backend->state) {
        return egp_fail(ctx, EGP_NO_MEMORY, "no memory for the %s backend", backend->info.backend);
    }
    backend->close = close_host;
    backend->allocate = allocate;
    backend->release = release;
    backend->transfer = transfer;
    backend->operator_scratch = operator_scratch;
    backend->stamp = stamp;
    backend->seconds_between = seconds_between;
    backend->tuning = host_tuning;
    backend->info.memory = EGP_HOST;
    backend->info.memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    backend->info.device_count = 1;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_machine);
    memcpy(backend->info.device, machine.processor, sizeof machine.processor);
    return EGP_OK;
}

egp_status egp_open_cpu(egp_context *ctx, const egp_context_options *options,
                        egp_backend *backend) {
    backend->operators = egp_cpu_operators;
    backend->info = (egp_device_info){.backend = "cpu", .compute_units = omp_get_max_threads()};
    const egp_status status = open_host(ctx, options, backend);
    static const char *const names[] = {"portable", "AVX2", "AVX-512"};
    const kernel_build build = options->portable_kernels ? PORTABLE_BUILD : egp_kernel_build(0);
    snprintf(backend->info.libraries, sizeof backend->info.libraries, "%s vector code; %s",
             names[build], status == EGP_OK ? machine.blas : "");
    backend->solve_small = egp_cpu_solve_small;
    backend->tuning.vector_bits = 128 << build;
    if (build == AVX2_BUILD && backend->info.compute_units <= ONE_STAGE_VECTORS_THREADS) {
        backend->tuning.two_stage_vectors_from = 0;
    }
    /* On any other processor, BLAS is likely to know better. */
    if (build == PORTABLE_BUILD && !options->portable_kernels) {
        backend->tuning.blas_products = 1;
        backend->tuning.two_stage_values_from = BLAS_TWO_STAGE_VALUES_FROM;
        backend->tuning.two_stage_vectors_from = BLAS_TWO_STAGE_VECTORS_FROM;
    }
    return status;
}

egp_status egp_open_reference(egp_context *ctx, const egp_context_options *options,
                              egp_backend *backend) {
    backend->operators = egp_reference_operators;
    backend->operators.tridiagonalize = nullptr;
    backend->operators.band_panel = nullptr;
    backend->operators.tridiagonal_values = nullptr;
    backend->operators.jacobi = nullptr;
    backend->operators.iccg = nullptr;
    backend->info =
        (egp_device_info){.backend = "reference", .libraries = "plain loops", .compute_units = 1};
    return open_host(ctx, options, backend);
}
