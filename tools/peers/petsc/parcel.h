/* PETSc uses several cores only as MPI processes. So its module lays each job into a file that
 * they all map, starts them, and reads their answer from the same file. */
#ifndef EIGENPORT_TOOLS_PETSC_PARCEL_H
#define EIGENPORT_TOOLS_PETSC_PARCEL_H

#include "peers/peer.h"

typedef struct parcel {
    job task; /* its pointers mean nothing here */
    job_times times;
    double numbers[]; /* A's values, B and X, and after them A's starts and columns */
} parcel;

static inline size_t parcel_bytes(const job *task) {
    egp_csr a = task->matrix;
    return sizeof(parcel) + (size_t)(a.entries + 2 * a.rows * task->c.cols) * sizeof(double) +
           (size_t)(a.rows + 1 + a.entries) * sizeof(int32_t);
}

/* The job, on the parcel's arrays. */
static inline job unpack(parcel *p) {
    job task = p->task;
    int64_t block = task.matrix.rows * task.c.cols;
    double *b = p->numbers + task.matrix.entries;
    task.matrix.values = p->numbers;
    task.b.data = b;
    task.c.data = b + block;
    task.matrix.starts = (const int32_t *)(b + 2 * block);
    task.matrix.columns = task.matrix.starts + task.matrix.rows + 1;
    return task;
}

#endif
