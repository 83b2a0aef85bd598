/* cuSOLVER and cuBLAS, in their default modes, as a peer. */
#include "peers/cuda_status.h"
#include "peers/peer.h"

#include <cusolverDn.h>
#include <stdio.h>

/* Calls the routine for the type. Arrays and scalars are void *, which suits all four. */
#define CALL(type, library, real, hermitian, ...)                                                  \
    ((type) == EGP_F32   ? library##S##real(__VA_ARGS__)                                           \
     : (type) == EGP_F64 ? library##D##real(__VA_ARGS__)                                           \
     : (type) == EGP_C32 ? library##C##hermitian(__VA_ARGS__)                                      \
                         : library##Z##hermitian(__VA_ARGS__))

static const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

static cudaStream_t stream;
static cublasHandle_t blas;
static cusolverDnHandle_t solver;
static cusolverDnParams_t parameters;
static void *device_info, *work, *host_work;
static int *host_info;
static size_t work_bytes, host_work_bytes;
static int lwork, found;
static char name[64], message[64];

static const char *solver_outcome(cusolverStatus_t status) {
    if (status == CUSOLVER_STATUS_SUCCESS) {
        return nullptr;
    }
    cudaGetLastError();
    snprintf(message, sizeof message, "cuSOLVER returned status %d", (int)status);
    return message;
}

static const char *open_cuda(int device, int) {
    NAME_LIBRARIES(name, "cuSOLVER", cusolverGetProperty);
    const char *problem = runtime_outcome(cudaSetDevice(device));
    problem = problem ? problem : runtime_outcome(cudaStreamCreate(&stream));
    problem = problem ? problem : blas_outcome(cublasCreate(&blas));
    problem = problem ? problem : blas_outcome(cublasSetStream(blas, stream));
    problem = problem ? problem : solver_outcome(cusolverDnCreate(&solver));
    problem = problem ? problem : solver_outcome(cusolverDnCreateParams(&parameters));
    return problem ? problem : solver_outcome(cusolverDnSetStream(solver, stream));
}

static void close_cuda(void) {
    cusolverDnDestroyParams(parameters);
    cusolverDnDestroy(solver);
    cublasDestroy(blas);
    cudaStreamDestroy(stream);
}

/* Each driver has a twin that takes the same leading arguments, and sizes the workspace. */
#define DRIVER(real, hermitian, ...)                                                               \
    (sizing ? CALL(type, cusolverDn, real##_bufferSize, hermitian##_bufferSize, solver,            \
                   __VA_ARGS__, &lwork)                                                            \
            : CALL(type, cusolverDn, real, hermitian, solver, __VA_ARGS__, work, lwork, info))

static egp_type matrix_type(const job *task) {
    return task->routine == ROUTINE_EIG ? task->a.type : task->c.type;
}

static cusolverEigMode_t mode_of(const job *task) {
    return task->vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

static cublasFillMode_t triangle_of(const job *task) {
    return task->eig.triangle == EGP_UPPER ? CUBLAS_FILL_MODE_UPPER : lower;
}

static cusolverStatus_t drive(const job *task, bool sizing, int *info) {
    egp_type type = matrix_type(task);
    cusolverEigType_t itype = (cusolverEigType_t)(CUSOLVER_EIG_TYPE_1 + task->eig.problem);
    cusolverEigMode_t jobz = mode_of(task);
    int n = (int)task->c.rows;
    cublasFillMode_t uplo = triangle_of(task);
    void *a = task->a.data;
    void *b = task->b.data;
    void *c = task->c.data;
    if (task->routine == ROUTINE_POTRF) {
        return DRIVER(potrf, potrf, lower, n, c, n);
    }
    if (task->eig.range == EGP_ALL) {
        return b ? DRIVER(sygvd, hegvd, itype, jobz, uplo, n, a, n, b, n, c)
                 : DRIVER(syevd, heevd, jobz, uplo, n, a, n, c);
    }
    cusolverEigRange_t range =
        task->eig.range == EGP_INDEX ? CUSOLVER_EIG_RANGE_I : CUSOLVER_EIG_RANGE_V;
    double low = task->eig.low;
    double high = task->eig.high;
    int first = (int)task->eig.first + 1;
    int last = (int)task->eig.last + 1;
    // NOLINTBEGIN(bugprone-narrowing-conversions): the ends are numbers of the matrix's precision
    return b ? DRIVER(sygvdx, hegvdx, itype, jobz, range, uplo, n, a, n, b, n, low, high, first,
                      last, &found, c)
             : DRIVER(syevdx, heevdx, jobz, range, uplo, n, a, n, low, high, first, last, &found,
                      c);
    // NOLINTEND(bugprone-narrowing-conversions)
}

static cusolverStatus_t drive_standard_batch(const job *task, bool sizing) {
    static const cudaDataType types[] = {[EGP_F32] = CUDA_R_32F,
                                         [EGP_F64] = CUDA_R_64F,
                                         [EGP_C32] = CUDA_C_32F,
                                         [EGP_C64] = CUDA_C_64F};
    cudaDataType type = types[task->a.type];
    cudaDataType real = types[task->c.type];
    int64_t n = task->a.rows;
    return sizing ? cusolverDnXsyevBatched_bufferSize(
                        solver, parameters, mode_of(task), triangle_of(task), n, type, task->a.data,
                        n, real, task->c.data, type, &work_bytes, &host_work_bytes, task->members)
                  : cusolverDnXsyevBatched(solver, parameters, mode_of(task), triangle_of(task), n,
                                           type, task->a.data, n, real, task->c.data, type, work,
                                           work_bytes, host_work, host_work_bytes, device_info,
                                           task->members);
}

/* cuSOLVER has no batched driver with B. The loop over pencils does not wait between them. */
static cusolverStatus_t drive_all(const job *task, bool sizing) {
    if (task->members > 0 && !task->b.data) {
        return drive_standard_batch(task, sizing);
    }
    cusolverStatus_t status = drive(task, sizing, device_info);
    for (int64_t k = 1; !sizing && status == CUSOLVER_STATUS_SUCCESS && k < task->members; k++) {
        job one = some_members(*task, k, 1);
        status = drive(&one, false, (int *)device_info + k);
    }
    return status;
}

static size_t info_count(const job *task) {
    return task->members > 0 ? (size_t)task->members : 1;
}

static bool uses_solver(const job *task) {
    return task->routine == ROUTINE_EIG || task->routine == ROUTINE_POTRF;
}

static const char *prepare(const job *task) {
    if (!uses_solver(task)) {
        return nullptr;
    }
    lwork = 0;
    work_bytes = host_work_bytes = 0;
    const char *problem = solver_outcome(drive_all(task, true));
    if (problem || lwork < 0) {
        return problem ? problem : "its workspace is past the range of cuSOLVER's integers";
    }
    size_t bytes = ((size_t)lwork + 1) * (size_t)egp_type_size(matrix_type(task));
    host_work = malloc(host_work_bytes + 1);
    host_info = calloc(info_count(task), sizeof(int));
    problem = host_work && host_info ? nullptr : "no memory for cuSOLVER's workspace";
    problem = problem ? problem : runtime_outcome(cudaMalloc(&work, bytes + work_bytes));
    return problem ? problem
                   : runtime_outcome(cudaMalloc(&device_info, info_count(task) * sizeof(int)));
}

static void release(void) {
    cudaFree(work);
    cudaFree(device_info);
    free(host_work);
    free(host_info);
    work = device_info = host_work = host_info = nullptr;
}

static const char *synchronize(void) {
    return runtime_outcome(cudaStreamSynchronize(stream));
}

/* Waits for the verdict, as egp_eig and egp_cholesky do. */
static const char *solve(const job *task) {
    const char *problem = solver_outcome(drive_all(task, false));
    if (problem) {
        return problem;
    }
    problem = runtime_outcome(cudaMemcpyAsync(
        host_info, device_info, info_count(task) * sizeof(int), cudaMemcpyDeviceToHost, stream));
    problem = problem ? problem : synchronize();
    if (!problem && task->eig.range != EGP_ALL && found != task->count) {
        return "cuSOLVER found another number of eigenvalues";
    }
    for (size_t k = 0; !problem && k < info_count(task); k++) {
        if (host_info[k] != 0) {
            snprintf(message, sizeof message, "cuSOLVER returned info = %d", host_info[k]);
            problem = message;
        }
    }
    return problem;
}

/* A complex number starts with its real part, so these serve the real types too. */
static const void *scalar(egp_type type, int value) {
    static const cuComplex singles[] = {{-1, 0}, {0, 0}, {1, 0}};
    static const cuDoubleComplex doubles[] = {{-1, 0}, {0, 0}, {1, 0}};
    return egp_real_type(type) == EGP_F32 ? (const void *)&singles[value + 1] : &doubles[value + 1];
}

static cublasStatus_t multiply(const job *task) {
    egp_view a = task->a;
    egp_view b = task->b;
    egp_view c = task->c;
    const void *one = scalar(c.type, 1);
    const void *zero = scalar(c.type, 0);
    int m = (int)c.rows;
    cublasOperation_t adjoint = egp_is_complex(c.type) ? CUBLAS_OP_C : CUBLAS_OP_T;
    cublasOperation_t trans = task->trans == EGP_PLAIN ? CUBLAS_OP_N : adjoint;
    switch (task->routine) {
    case ROUTINE_SYMV:
        return CALL(c.type, cublas, symv, hemv, blas, lower, m, one, a.data, m, b.data, 1, zero,
                    c.data, 1);
    case ROUTINE_GEMV:
        return CALL(c.type, cublas, gemv, gemv, blas, trans, (int)a.rows, (int)a.cols, one, a.data,
                    (int)a.ld, b.data, 1, zero, c.data, 1);
    case ROUTINE_GEMM:
        return CALL(c.type, cublas, gemm, gemm, blas, trans, CUBLAS_OP_N, m, (int)c.cols,
                    (int)b.rows, one, a.data, (int)a.ld, b.data, (int)b.ld, zero, c.data, m);
    case ROUTINE_SYMM:
        return CALL(c.type, cublas, symm, hemm, blas, CUBLAS_SIDE_LEFT, lower, m, (int)c.cols, one,
                    a.data, m, b.data, m, zero, c.data, m);
    case ROUTINE_SYR2K:
        return CALL(c.type, cublas, syr2k, her2k, blas, lower, CUBLAS_OP_N, m, (int)a.cols,
                    scalar(c.type, -1), a.data, m, b.data, m, one, c.data, m);
    default:
        return CALL(c.type, cublas, trsm, trsm, blas, CUBLAS_SIDE_LEFT, lower, trans,
                    CUBLAS_DIAG_NON_UNIT, m, (int)c.cols, one, a.data, m, c.data, m);
    }
}

static const char *run(const job *task, int64_t *iterations) {
    *iterations = 0;
    if (task->routine == ROUTINE_COPY) {
        size_t bytes = (size_t)(task->a.rows * task->a.cols * egp_type_size(task->a.type));
        return runtime_outcome(
            cudaMemcpyAsync(task->c.data, task->a.data, bytes, cudaMemcpyDeviceToDevice, stream));
    }
    return uses_solver(task) ? solve(task) : blas_outcome(multiply(task));
}

const peer eigenport_peer = {.name = name,
                             .memory = EGP_DEVICE,
                             .loops = true,
                             .open = open_cuda,
                             .close = close_cuda,
                             .prepare = prepare,
                             .run = run,
                             .synchronize = synchronize,
                             .release = release};
