/* The module of the PETSc peer, which runs worker.c's program alone, and on a process for each
 * thread. */
#include "peers/petsc/parcel.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SERIAL, PARALLEL }; /* variants */

static char name[64], worker[PATH_MAX];
static int cores;

static const char *open_petsc(int, int threads) {
    cores = threads;
    snprintf(name, sizeof name, "PETSc %s", PEER_VERSION);
    Dl_info module;
    char path[PATH_MAX];
    if (!dladdr(name, &module) || !realpath(module.dli_fname, path)) {
        return "its module cannot find itself";
    }
    snprintf(worker, sizeof worker, "%s/eigenport-petsc-worker", dirname(path));
    return access(worker, X_OK) == 0 ? nullptr : "eigenport-petsc-worker is not beside its module";
}

static void close_petsc(void) {}

static const char *variant(const job *task) {
    bool offered = task->routine == ROUTINE_SPMV || task->routine == ROUTINE_JACOBI ||
                   task->routine == ROUTINE_ICCG || task->routine == ROUTINE_ILU_GMRES;
    if (!offered || task->matrix.type != EGP_F64) {
        return nullptr;
    }
    return task->variant == SERIAL                  ? "serial"
           : task->variant == PARALLEL && cores > 1 ? "MPI"
                                                    : nullptr;
}

/* What the processes print goes to standard error, and so stays out of the results. */
static void run_workers(int file, int ranks) {
    char count[16];
    char path[64];
    snprintf(count, sizeof count, "%d", ranks);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), file);
    char *alone[] = {"env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", worker, path, nullptr};
    /* OpenMP counts hardware threads as processors, so Open MPI is to do the same. */
    char *several[] = {alone[0],  alone[1], alone[2], "OMPI_MCA_hwloc_base_use_hwthreads_as_cpus=1",
                       "mpiexec", "-n",     count,    worker,
                       path,      nullptr};
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", 0, 0);
    posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    if (posix_spawnp(&child, "env", &streams, nullptr, ranks == 1 ? alone : several, environ) ==
        0) {
        waitpid(child, nullptr, 0);
    }
    posix_spawn_file_actions_destroy(&streams);
}

static job_times exchange(const job *task, parcel *p, int file) {
    *p = (parcel){*task,
                  {.failure = "its processes did not start or did not finish; see standard error"}};
    job shared = unpack(p);
    egp_csr a = task->matrix;
    size_t block_bytes = (size_t)(a.rows * task->c.cols) * sizeof(double);
    memcpy((void *)shared.matrix.starts, a.starts, (size_t)(a.rows + 1) * sizeof *a.starts);
    memcpy((void *)shared.matrix.columns, a.columns, (size_t)a.entries * sizeof *a.columns);
    memcpy((void *)shared.matrix.values, a.values, (size_t)a.entries * sizeof(double));
    memcpy(shared.b.data, task->b.data, block_bytes);
    run_workers(file, task->variant == SERIAL ? 1 : cores);
    memcpy(task->c.data, shared.c.data, block_bytes);
    return p->times;
}

static job_times time_in_workers(const job *task) {
    job_times times = {.failure = ""};
    size_t bytes = parcel_bytes(task);
    int file = memfd_create("eigenport-petsc", MFD_CLOEXEC);
    parcel *p = file >= 0 && ftruncate(file, (off_t)bytes) == 0
                    ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
    if (p == MAP_FAILED) {
        snprintf(times.failure, sizeof times.failure, "no shared memory: %s", strerror(errno));
    } else {
        times = exchange(task, p, file);
        munmap(p, bytes);
    }
    close(file);
    return times;
}

const peer eigenport_peer = {name,
                             EGP_HOST,
                             .open = open_petsc,
                             .close = close_petsc,
                             .variant = variant,
                             .time = time_in_workers};
