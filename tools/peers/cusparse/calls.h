/* The calls of cuSPARSE and cuBLAS that the peer's iterations are made of. After a failure they do
 * nothing, until `release`. A vector is a device pointer to n numbers of the matrix's type. */
#ifndef EIGENPORT_TOOLS_CUSPARSE_CALLS_H
#define EIGENPORT_TOOLS_CUSPARSE_CALLS_H

#include "peers/peer.h"

/* null, or the first failure. */
const char *problem(void);
[[gnu::format(printf, 1, 2)]]
void give_up(const char *format, ...);

const char *open_libraries(int device, int threads);
void close_libraries(void);
extern char library_names[64];
const char *synchronize(void);
void release(void);

/* ---- Set-up ---- */

/* Comes first. */
void upload_matrix(egp_csr a, int work_vectors);
void *work_vector(int index);
/* `algorithm` counts cuSPARSE's for CSR from 0. */
void plan_spmv(int algorithm, void *x, void *y);
void plan_spmm(int algorithm, egp_view x, egp_view y);
void plan_spsv(egp_triangle triangle, void *b, void *x);
/* IC(0) or else ILU(0), with its two solves. It takes work vectors 0 and 1 for its own. */
void plan_factors(bool cholesky);
/* Gives A new values from the device, and factors it again if it has factors. */
void set_values(const void *values);

/* ---- Work ---- */

void spmv(double alpha, void *x, double beta, void *y);
void spmm(void);
void spsv(void *b, void *x);
/* M⁻¹ r, in work vector 1; or r itself, without factors. */
void *precondition(void *r);

void clear(void *x);
void copy(const void *x, void *y); /* x may be on the host */
void scale(double alpha, void *x);
void axpy(double alpha, const void *x, void *y);
/* Waits for its result. NaN after a failure. */
double dot(const void *x, const void *y);
/* y = diag(d) x */
void scale_rows(const void *d, const void *x, void *y);
/* With V the `count` work vectors from v on: h = Vᵀ w, w −= V h, and h(count) = ‖w‖. */
void orthogonalize(const void *v, int count, void *w, double *h);
/* w = V y */
void combine(const void *v, int count, const double *y, void *w);

#endif
