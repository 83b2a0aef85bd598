#include "peers/cusparse/calls.h"

#include "peers/cuda_status.h"

#define DISABLE_CUSPARSE_DEPRECATED /* csric02 and csrilu02 have no successor */
#include <cusparse.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { MOST_BLOCKS = 12, ALIGNMENT = 64 /* numbers */ };

typedef struct triangular {
    cusparseSpMatDescr_t matrix;
    cusparseOperation_t op;
    cusparseSpSVDescr_t analysis;
} triangular;

typedef struct job_state {
    char failure[200];
    void *blocks[MOST_BLOCKS];
    int block_count;

    egp_csr a; /* on the device */
    cudaDataType type;
    cusparseSpMatDescr_t matrix;
    char *work;
    int ld;
    void *coefficients;

    cusparseDnVecDescr_t in, out; /* pointed at each call's vectors */
    cusparseDnMatDescr_t block_in, block_out;
    cusparseSpMVAlg_t spmv_algorithm;
    cusparseSpMMAlg_t spmm_algorithm;
    void *product_buffer;

    csric02Info_t ic;
    csrilu02Info_t ilu;
    void *factors, *factor_buffer;
    triangular solves[2];
} job_state;

/* Holds a number as either type. */
typedef union number {
    float f32;
    double f64;
} number;

static const cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;

static cudaStream_t stream;
static cublasHandle_t blas;
static cusparseHandle_t sparse;
static cusparseMatDescr_t general;
static void *pinned_coefficients;
static job_state s;
char library_names[64];

/* ---- Failures ---- */

const char *problem(void) {
    return s.failure[0] ? s.failure : nullptr;
}

void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!problem()) {
        vsnprintf(s.failure, sizeof s.failure, format, arguments);
    }
    va_end(arguments);
}

static const char *sparse_outcome(cusparseStatus_t status) {
    return status ? (cudaGetLastError(), cusparseGetErrorString(status)) : nullptr;
}

static void note(const char *call, const char *outcome) {
    if (outcome) {
        give_up("%s, in %.48s", outcome, call);
    }
}

#define TRY(library, call) note(#call, problem() ? nullptr : library##_outcome(call))

/* ---- Types ---- */

/* Calls the routine for the matrix's type. Arrays and scalars are void *, which suits both. */
#define REAL(library, name, ...)                                                                   \
    (s.a.type == EGP_F32 ? library##S##name(__VA_ARGS__) : library##D##name(__VA_ARGS__))

static size_t bytes_of(int64_t count) {
    return (size_t)(count * egp_type_size(s.a.type));
}

static double get(const void *numbers, int i) {
    return s.a.type == EGP_F32 ? ((const float *)numbers)[i] : ((const double *)numbers)[i];
}

static void *put(void *numbers, int i, double value) {
    if (s.a.type == EGP_F32) {
        ((float *)numbers)[i] = (float)value;
    } else {
        ((double *)numbers)[i] = value;
    }
    return numbers;
}

#define SCALAR(value) put(&(number){}, 0, value)

/* ---- Resources ---- */

const char *open_libraries(int device, int) {
    NAME_LIBRARIES(library_names, "cuSPARSE", cusparseGetProperty);
    TRY(runtime, cudaSetDevice(device));
    TRY(runtime, cudaStreamCreate(&stream));
    TRY(runtime, cudaMallocHost(&pinned_coefficients, GMRES_RESTART * sizeof(double)));
    TRY(blas, cublasCreate(&blas));
    TRY(blas, cublasSetStream(blas, stream));
    TRY(sparse, cusparseCreate(&sparse));
    TRY(sparse, cusparseSetStream(sparse, stream));
    TRY(sparse, cusparseCreateMatDescr(&general));
    return problem();
}

const char *synchronize(void) {
    note("a kernel", runtime_outcome(cudaStreamSynchronize(stream)));
    return problem();
}

#define DESTROY(function, object) ((object) ? (void)function(object) : (void)0)

void close_libraries(void) {
    cusparseDestroyMatDescr(general);
    cusparseDestroy(sparse);
    cublasDestroy(blas);
    cudaFreeHost(pinned_coefficients);
    cudaStreamDestroy(stream);
}

void release(void) {
    for (int i = 0; i < 2; i++) {
        DESTROY(cusparseSpSV_destroyDescr, s.solves[i].analysis);
        DESTROY(cusparseDestroySpMat, s.solves[i].matrix);
    }
    DESTROY(cusparseDestroyCsric02Info, s.ic);
    DESTROY(cusparseDestroyCsrilu02Info, s.ilu);
    DESTROY(cusparseDestroyDnMat, s.block_in);
    DESTROY(cusparseDestroyDnMat, s.block_out);
    DESTROY(cusparseDestroyDnVec, s.in);
    DESTROY(cusparseDestroyDnVec, s.out);
    DESTROY(cusparseDestroySpMat, s.matrix);
    for (int i = 0; i < s.block_count; i++) {
        cudaFree(s.blocks[i]);
    }
    s = (job_state){};
}

static void *allocate(size_t bytes) {
    void **block = &s.blocks[s.block_count++];
    TRY(runtime, cudaMalloc(block, bytes ? bytes : 1));
    return *block;
}

static void move(const void *from, void *to, size_t bytes) {
    TRY(runtime, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

static void *duplicate(const void *from, size_t bytes) {
    void *to = allocate(bytes);
    move(from, to, bytes);
    return to;
}

/* ---- Vectors ---- */

void *work_vector(int index) {
    return s.work + bytes_of((int64_t)index * s.ld);
}

void clear(void *x) {
    TRY(runtime, cudaMemsetAsync(x, 0, bytes_of(s.a.rows), stream));
}

void copy(const void *x, void *y) {
    move(x, y, bytes_of(s.a.rows));
}

void scale(double alpha, void *x) {
    TRY(blas, REAL(cublas, scal, blas, (int)s.a.rows, SCALAR(alpha), x, 1));
}

void axpy(double alpha, const void *x, void *y) {
    TRY(blas, REAL(cublas, axpy, blas, (int)s.a.rows, SCALAR(alpha), x, 1, y, 1));
}

double dot(const void *x, const void *y) {
    void *result = SCALAR(NAN);
    TRY(blas, REAL(cublas, dot, blas, (int)s.a.rows, x, 1, y, 1, result));
    return get(result, 0);
}

void scale_rows(const void *d, const void *x, void *y) {
    int n = (int)s.a.rows;
    TRY(blas, REAL(cublas, dgmm, blas, CUBLAS_SIDE_LEFT, n, 1, x, n, d, 1, y, n));
}

static void gemv(cublasOperation_t op, double alpha, const void *v, int count, const void *x,
                 double beta, void *y) {
    TRY(blas, REAL(cublas, gemv, blas, op, (int)s.a.rows, count, SCALAR(alpha), v, s.ld, x, 1,
                   SCALAR(beta), y, 1));
}

void orthogonalize(const void *v, int count, void *w, double *h) {
    gemv(CUBLAS_OP_T, 1, v, count, w, 0, s.coefficients);
    gemv(CUBLAS_OP_N, -1, v, count, s.coefficients, 1, w);
    move(s.coefficients, pinned_coefficients, bytes_of(count));
    h[count] = sqrt(dot(w, w)); /* which waits for the copy too */
    for (int i = 0; i < count; i++) {
        h[i] = get(pinned_coefficients, i);
    }
}

void combine(const void *v, int count, const double *y, void *w) {
    for (int i = 0; i < count; i++) {
        put(pinned_coefficients, i, y[i]);
    }
    move(pinned_coefficients, s.coefficients, bytes_of(count));
    gemv(CUBLAS_OP_N, 1, v, count, s.coefficients, 0, w);
}

/* ---- Products ---- */

static void describe(cusparseSpMatDescr_t *matrix, const void *values) {
    TRY(sparse, cusparseCreateCsr(matrix, s.a.rows, s.a.cols, s.a.entries, (void *)s.a.starts,
                                  (void *)s.a.columns, (void *)values, CUSPARSE_INDEX_32I,
                                  CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, s.type));
}

void upload_matrix(egp_csr a, int work_vectors) {
    s.a = a;
    s.type = a.type == EGP_F32 ? CUDA_R_32F : CUDA_R_64F;
    s.a.starts = duplicate(a.starts, (size_t)(a.rows + 1) * sizeof *a.starts);
    s.a.columns = duplicate(a.columns, (size_t)a.entries * sizeof *a.columns);
    s.a.values = duplicate(a.values, bytes_of(a.entries));
    describe(&s.matrix, s.a.values);
    if (work_vectors > 0) {
        s.ld = (int)((a.rows + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
        s.work = allocate(bytes_of((int64_t)work_vectors * s.ld + GMRES_RESTART));
        s.coefficients = work_vector(work_vectors);
    }
}

static void point_at(void *in, void *out) {
    if (!s.in) {
        TRY(sparse, cusparseCreateDnVec(&s.in, s.a.cols, in, s.type));
        TRY(sparse, cusparseCreateDnVec(&s.out, s.a.rows, out, s.type));
    }
    TRY(sparse, cusparseDnVecSetValues(s.in, in));
    TRY(sparse, cusparseDnVecSetValues(s.out, out));
}

/* The leading arguments of each family of calls. */
#define SPMV(alpha, beta)                                                                          \
    sparse, plain, SCALAR(alpha), s.matrix, s.in, SCALAR(beta), s.out, s.type, s.spmv_algorithm
#define SPMM                                                                                       \
    sparse, plain, plain, SCALAR(1), s.matrix, s.block_in, SCALAR(0), s.block_out, s.type,         \
        s.spmm_algorithm
#define SPSV(t)                                                                                    \
    sparse, (t)->op, SCALAR(1), (t)->matrix, s.in, s.out, s.type, CUSPARSE_SPSV_ALG_DEFAULT,       \
        (t)->analysis
#define FACTOR sparse, (int)s.a.rows, (int)s.a.entries, general, s.factors, s.a.starts, s.a.columns

void plan_spmv(int algorithm, void *x, void *y) {
    size_t bytes = 0;
    s.spmv_algorithm = algorithm == 0 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2;
    point_at(x, y);
    TRY(sparse, cusparseSpMV_bufferSize(SPMV(1, 0), &bytes));
    s.product_buffer = allocate(bytes);
    TRY(sparse, cusparseSpMV_preprocess(SPMV(1, 0), s.product_buffer));
}

void spmv(double alpha, void *x, double beta, void *y) {
    point_at(x, y);
    TRY(sparse, cusparseSpMV(SPMV(alpha, beta), s.product_buffer));
}

static void describe_block(cusparseDnMatDescr_t *block, egp_view x) {
    TRY(sparse,
        cusparseCreateDnMat(block, x.rows, x.cols, x.ld, x.data, s.type, CUSPARSE_ORDER_COL));
}

void plan_spmm(int algorithm, egp_view x, egp_view y) {
    static const cusparseSpMMAlg_t algorithms[] = {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2,
                                                   CUSPARSE_SPMM_CSR_ALG3};
    size_t bytes = 0;
    s.spmm_algorithm = algorithms[algorithm];
    describe_block(&s.block_in, x);
    describe_block(&s.block_out, y);
    TRY(sparse, cusparseSpMM_bufferSize(SPMM, &bytes));
    s.product_buffer = allocate(bytes);
    TRY(sparse, cusparseSpMM_preprocess(SPMM, s.product_buffer));
}

void spmm(void) {
    TRY(sparse, cusparseSpMM(SPMM, s.product_buffer));
}

/* ---- Triangular solves and factors ---- */

/* SpSV ignores the entries outside the triangle. */
static void analyse(triangular *t, const void *values, egp_triangle triangle, bool unit) {
    cusparseFillMode_t fill =
        triangle == EGP_LOWER ? CUSPARSE_FILL_MODE_LOWER : CUSPARSE_FILL_MODE_UPPER;
    cusparseDiagType_t diagonal = unit ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT;
    size_t bytes = 0;
    describe(&t->matrix, values);
    TRY(sparse, cusparseSpMatSetAttribute(t->matrix, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    TRY(sparse,
        cusparseSpMatSetAttribute(t->matrix, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
    TRY(sparse, cusparseSpSV_createDescr(&t->analysis));
    TRY(sparse, cusparseSpSV_bufferSize(SPSV(t), &bytes));
    void *buffer = allocate(bytes);
    TRY(sparse, cusparseSpSV_analysis(SPSV(t), buffer));
}

static void substitute(const triangular *t, void *b, void *x) {
    point_at(b, x);
    TRY(sparse, cusparseSpSV_solve(SPSV(t)));
}

void plan_spsv(egp_triangle triangle, void *b, void *x) {
    point_at(b, x);
    s.solves[0].op = plain;
    analyse(&s.solves[0], s.a.values, triangle, false);
}

void spsv(void *b, void *x) {
    substitute(&s.solves[0], b, x);
}

static const cusparseSolvePolicy_t by_levels = CUSPARSE_SOLVE_POLICY_USE_LEVEL;

static void factor(void) {
    int row = -1;
    if (s.ic) {
        TRY(sparse, REAL(cusparse, csric02, FACTOR, s.ic, by_levels, s.factor_buffer));
        TRY(sparse, cusparseXcsric02_zeroPivot(sparse, s.ic, &row));
    } else {
        TRY(sparse, REAL(cusparse, csrilu02, FACTOR, s.ilu, by_levels, s.factor_buffer));
        TRY(sparse, cusparseXcsrilu02_zeroPivot(sparse, s.ilu, &row));
    }
    if (row >= 0) {
        snprintf(s.failure, sizeof s.failure, "%s breaks down at row %d",
                 s.ic ? "csric02" : "csrilu02", row);
    }
}

void plan_factors(bool cholesky) {
    int bytes = 0;
    s.factors = duplicate(s.a.values, bytes_of(s.a.entries));
    if (cholesky) {
        TRY(sparse, cusparseCreateCsric02Info(&s.ic));
        TRY(sparse, REAL(cusparse, csric02_bufferSize, FACTOR, s.ic, &bytes));
        s.factor_buffer = allocate((size_t)bytes);
        TRY(sparse, REAL(cusparse, csric02_analysis, FACTOR, s.ic, by_levels, s.factor_buffer));
    } else {
        TRY(sparse, cusparseCreateCsrilu02Info(&s.ilu));
        TRY(sparse, REAL(cusparse, csrilu02_bufferSize, FACTOR, s.ilu, &bytes));
        s.factor_buffer = allocate((size_t)bytes);
        TRY(sparse, REAL(cusparse, csrilu02_analysis, FACTOR, s.ilu, by_levels, s.factor_buffer));
    }
    factor(); /* before SpSV's analysis, which keeps the values that it sees */
    point_at(work_vector(0), work_vector(1));
    s.solves[0].op = plain;
    s.solves[1].op = cholesky ? CUSPARSE_OPERATION_TRANSPOSE : plain;
    analyse(&s.solves[0], s.factors, EGP_LOWER, !cholesky);
    analyse(&s.solves[1], s.factors, cholesky ? EGP_LOWER : EGP_UPPER, false);
}

void set_values(const void *values) {
    move(values, (void *)s.a.values, bytes_of(s.a.entries));
    if (s.factors) {
        move(values, s.factors, bytes_of(s.a.entries));
        factor();
        for (int i = 0; i < 2; i++) {
            TRY(sparse, cusparseSpSV_updateMatrix(sparse, s.solves[i].analysis, s.factors,
                                                  CUSPARSE_SPSV_UPDATE_GENERAL));
        }
    }
}

void *precondition(void *r) {
    if (!s.factors) {
        return r;
    }
    substitute(&s.solves[0], r, work_vector(0));
    substitute(&s.solves[1], work_vector(0), work_vector(1));
    return work_vector(1);
}
