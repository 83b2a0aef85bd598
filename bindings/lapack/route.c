/* The hidden contexts. A call goes to the GPU, the CPU or the next library, and on to the later of
 * those if it fails with its inputs intact. */
#include "dropin.h"

#include <eigenport/costs.h>
#include <fcntl.h>
#include <fenv.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LEAST_ORDER = 12,          /* below it, a call's fixed cost of some 2 µs shows */
    LEAST_SUBSET_ORDER = 40,   /* below it, bisection and inverse iteration win */
    QUEUE_FOR_GPU_FROM = 1024, /* order; a smaller problem takes the CPU if the GPU is busy */
    NEW_TEAM_FROM = 200,       /* order that repays starting threads */
    CPU_BYTES_KEPT = 64 << 20, /* between calls, by each calling thread */
    GPU_SHARE_KEPT = 16        /* one part in so many of its memory */
};

static struct {
    const char *backend; /* null, unless one is forced */
    int log;
    bool is_child; /* of a fork */
    bool has_key;
    pthread_key_t cpu_context;
} process;

/* The first usable GPU, or any forced backend but the CPU. */
static struct {
    pthread_mutex_t lock;
    egp_context *ctx;
    double gain_missed; /* so far, for want of it */
    bool was_started, is_unusable;
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct job {
    const lapack_driver *driver;
    const lapack_call *call;
    int threads;
    bool is_done, has_bad_input;
} job;

/* ---- The process ---- */

static void destroy_context(void *ctx) {
    egp_destroy(ctx);
}

/* A GPU's runtime does not survive a fork, so the parent's context cannot even be destroyed. */
static void enter_child(void) {
    process.is_child = true;
    pthread_mutex_init(&gpu.lock, nullptr);
    gpu.is_unusable |= gpu.was_started;
    gpu.gain_missed = 0;
}

static void read_environment(void) {
    const char *backend = secure_getenv("EIGENPORT_LAPACK_BACKEND");
    const char *log = secure_getenv("EIGENPORT_LAPACK_LOG");
    process.backend = backend && *backend ? strdup(backend) : nullptr;
    process.log = log && *log ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (log && *log && process.log < 0) {
        fprintf(stderr, "eigenport: EIGENPORT_LAPACK_LOG: cannot open %s: %m\n", log);
    }
    process.has_key = pthread_key_create(&process.cpu_context, destroy_context) == 0;
}

[[gnu::constructor]] static void watch_forks(void) {
    pthread_atfork(nullptr, nullptr, enter_child);
}

static bool is_forced(const char *backend) {
    return process.backend && strcmp(process.backend, backend) == 0;
}

static void note(const job *task, const char *who, const char *failure) {
    if (process.log >= 0) {
        dprintf(process.log, "%s n=%d %s%s%s\n", task->driver->name, *task->call->n, who,
                *failure ? " failed: " : "", failure);
    }
}

/* ---- Backends ---- */

static bool is_subset(const lapack_call *call) {
    return call->range && !is_flag(call->range, 'A');
}

static bool system_is_faster(const lapack_call *call) {
    return *call->n < (is_subset(call) ? LEAST_SUBSET_ORDER : LEAST_ORDER);
}

static egp_status try_on(egp_context *ctx, job *task) {
    const attempt done = solve(ctx, task->driver, task->call);
    note(task, egp_device(ctx)->backend, done.status == EGP_OK ? "" : egp_status_name(done.status));
    task->is_done = done.is_final;
    task->has_bad_input = done.status == EGP_NOT_FINITE || done.status == EGP_NOT_POSITIVE_DEFINITE;
    return done.status;
}

static void try_cpu(job *task) {
    egp_context *ctx = process.has_key ? pthread_getspecific(process.cpu_context) : nullptr;
    if (ctx || egp_create(&ctx, &(egp_context_options){.backend = "cpu"}) == EGP_OK) {
        try_on(ctx, task);
    }
    const bool keeps = egp_device(ctx) && egp_workspace_held(ctx) <= CPU_BYTES_KEPT;
    if (!process.has_key || pthread_setspecific(process.cpu_context, keeps ? ctx : nullptr) != 0 ||
        !keeps) {
        egp_destroy(ctx);
    }
}

static void close_gpu(void) {
    egp_destroy(gpu.ctx);
    gpu.ctx = nullptr;
}

static void open_gpu(void) {
    gpu.was_started = true;
    const bool opened =
        egp_create(&gpu.ctx, &(egp_context_options){.backend = process.backend}) == EGP_OK;
    if (!opened && process.backend) {
        fprintf(stderr, "eigenport: EIGENPORT_LAPACK_BACKEND: %s; using the CPU\n",
                egp_message(gpu.ctx));
    }
    gpu.is_unusable = !opened || strcmp(egp_device(gpu.ctx)->backend, "cpu") == 0;
    if (gpu.is_unusable) {
        close_gpu();
    }
}

/* As in renting skis: it is started once the time that it would have saved, with this call's,
 * equals its price. Whatever follows, that loses at most one start's time. */
static void try_gpu(job *task) {
    const lapack_call *call = task->call;
    const double gain =
        process.backend ? 1
                        : egp_eig_gpu_gain(task->driver->type, *call->n, 1, call->itype != nullptr,
                                           is_flag(call->jobz, 'V') && !is_subset(call));
    const bool waits = process.backend || *call->n >= QUEUE_FOR_GPU_FROM;
    if (gain <= 0 || is_forced("cpu") ||
        (waits ? pthread_mutex_lock : pthread_mutex_trylock)(&gpu.lock) != 0) {
        return;
    }
    gpu.gain_missed += gain;
    if (!gpu.ctx && !gpu.is_unusable && gpu.gain_missed >= 1) {
        open_gpu();
    }
    if (gpu.ctx && !gpu.is_unusable) {
        gpu.is_unusable = try_on(gpu.ctx, task) == EGP_DEVICE_FAILURE;
        if (gpu.is_unusable ||
            egp_workspace_held(gpu.ctx) > egp_device(gpu.ctx)->memory_bytes / GPU_SHARE_KEPT) {
            close_gpu();
        }
    }
    pthread_mutex_unlock(&gpu.lock);
}

/* The kernels may compute Inf or NaN that they then discard, which must not trap or show. */
static void try_backends(job *task) {
    fenv_t callers;
    feholdexcept(&callers);
    *task->call->info = 1;
    try_gpu(task);
    if (!task->is_done && !task->has_bad_input) {
        try_cpu(task);
    }
    fesetenv(&callers);
}

static void *run_thread(void *task) {
    omp_set_num_threads(((job *)task)->threads);
    try_backends(task);
    return nullptr;
}

/* After a fork, GNU OpenMP waits for ever for the parent's team. A new thread gets a new team. */
static void try_in_child(job *task) {
    const int callers = omp_get_max_threads();
    pthread_t thread;
    task->threads = omp_in_parallel() || *task->call->n < NEW_TEAM_FROM ? 1 : callers;
    if (task->threads > 1 && pthread_create(&thread, nullptr, run_thread, task) == 0) {
        pthread_join(thread, nullptr);
    } else {
        task->threads = 1;
        run_thread(task);
        omp_set_num_threads(callers);
    }
}

bool serve(const lapack_driver *driver, const lapack_call *call, bool has_next) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    job task = {.driver = driver, .call = call};
    const bool passes = process.backend ? is_forced("system") : system_is_faster(call);
    if (!passes || !has_next) {
        if (!admit(driver, call)) {
            note(&task, *call->info ? "refused" : "sized", "");
            return true;
        }
        (process.is_child ? try_in_child : try_backends)(&task);
        if (task.is_done || !has_next) {
            write_optimal_sizes(driver, call);
            return true;
        }
    }
    note(&task, "system", "");
    return false;
}
