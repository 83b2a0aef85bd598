/* What a backend gives the core. A backend module exports egp_open_backend. */
#ifndef EIGENPORT_BACKEND_H
#define EIGENPORT_BACKEND_H

#include <eigenport/operators.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EGP_OPERATOR_ID(name) EGP_OP_##name,
typedef enum egp_operator { EGP_OPERATORS(EGP_OPERATOR_ID) EGP_OPERATOR_COUNT } egp_operator;
#undef EGP_OPERATOR_ID

typedef uint64_t egp_operator_set;
#define EGP_OPERATOR_BIT(name) (UINT64_C(1) << EGP_OP_##name)

/* Block sizes and placement. Each field is a setting of the same name. */
typedef struct egp_tuning {
    int64_t cholesky_block;       /* panel width */
    int64_t cholesky_leaf;        /* largest order handed to potrf */
    int64_t standard_form_leaf;   /* largest order reduced by two whole triangular operations */
    int64_t tridiagonal_block;    /* panel width */
    int64_t leaf_width;           /* largest leaf of divide and conquer */
    int64_t back_transform_block; /* reflectors applied at once */
    int64_t small_eig_up_to;      /* largest order that is offered to small_eig or solve_small */
    /* Largest order at which the pencils of a batch are solved side by side: on the host by a
     * thread each, and on a device by operators on the whole batch. */
    int64_t batch_up_to;
    int64_t batch_block; /* on a device, in place of back_transform_block */
    /* The automatic choice is two stages from this order up, or half as much again for complex
     * types; 0 is never. */
    int64_t two_stage_values_from; /* for no vectors, or at most a quarter of them */
    int64_t two_stage_vectors_from;
    int64_t band_look_ahead_from; /* rows left, from which the next panel overlaps the update */
    int64_t
        most_resident_blocks; /* of a kernel whose blocks wait on each other; 0 is all that fit */
    int64_t in_place_from;    /* least order at which a solve uses leave to overwrite */
    /* The step runs on the host from this size up; 0 is never. */
    int64_t host_potrf_from;   /* order of the whole matrix */
    int64_t host_leaves_from;  /* order of the whole matrix */
    int64_t host_deflate_from; /* order of the merged pair */
    /* On the CPU. */
    int64_t vector_bits;   /* the widest vectors to use; 0 is the processor's */
    int64_t blas_products; /* 1 leaves the matrix products, trsm and potrf to BLAS and LAPACK */
} egp_tuning;

/* Work on one queue runs in order, and queues overlap. The side queue has priority, and the copy
 * queue takes no operators. */
typedef enum egp_queue {
    EGP_MAIN_QUEUE,
    EGP_SIDE_QUEUE,
    EGP_COPY_QUEUE,
    EGP_QUEUE_COUNT
} egp_queue;

enum { EGP_MOST_MEMBERS = 65535 }; /* the depth of a GPU's grid */

/* Batches, as for egp_eig_batch, in the backend's memory; a device gets one pencil. Without b, l is
 * its Cholesky factor, or absent too. Without a, the one b is only factored, into the lower
 * triangle of l, which may be b. */
typedef struct egp_small_pencils {
    egp_view a, b, l, w, x;
    const egp_eig_options *options;
    double most_condition; /* of B, by an estimate that is low by less than the order */
} egp_small_pencils;

typedef struct egp_backend {
    void *state;
    egp_device_info info;
    egp_tuning tuning;
    egp_operators operators;
    egp_operator_set batched; /* get up to EGP_MOST_MEMBERS at a time; the others get one */

    /* Aligned to 256 bytes; NULL if there is none. Host memory is for fast transfers. */
    void *(*allocate)(void *state, egp_memory memory, size_t bytes);
    void (*release)(void *state, egp_memory memory, void *data);
    /* One member. With `waits`, on return a host source may be reused and a host destination read.
     * Without, the host side is memory from `allocate`, and that holds after synchronize. */
    egp_status (*transfer)(egp_context *ctx, egp_view from, egp_view to, bool waits);

    /* A backend that leaves one of the rest NULL has no use for it. */

    void (*close)(void *state);
    /* The most that one operator takes from egp_scratch while solving a problem of order n. */
    size_t (*operator_scratch)(void *state, egp_queue queue, egp_type type, int64_t n);
    /* Solves whole those pencils that it can, and sets their results' status, first, count, rank
     * and condition. It writes nothing of the others. Any replacement switches it off. */
    void (*solve_small)(egp_context *ctx, const egp_small_pencils *job, egp_eig_result *results);
    /* Around each outermost call: make the device current, and put the caller's back. */
    void (*enter)(void *state);
    void (*leave)(void *state);
    /* Whether data can be used as memory of that kind. */
    bool (*can_reach)(void *state, egp_memory memory, const void *data);

    void (*set_stream)(void *state, void *stream);
    void *(*stream)(void *state, egp_queue queue);
    /* Later work on `queue` waits for all that `other` holds now. */
    egp_status (*join)(egp_context *ctx, egp_queue queue, egp_queue other);
    egp_status (*synchronize)(egp_context *ctx); /* every queue */

    /* Notes when the current queue gets here. Slots count up from 0, and are reused. */
    egp_status (*stamp)(egp_context *ctx, size_t slot);
    double (*seconds_between)(void *state, size_t start_slot, size_t stop_slot);
    void (*push_range)(const char *name); /* NVTX or ROCTX */
    void (*pop_range)(void);

    /* Shape the sparse formats: the lanes of a wavefront, and those that the device runs at once.
     * A CPU leaves both 0, and then no row is shared among lanes. */
    int wave_lanes;
    int64_t device_lanes;
} egp_backend;

/* Fills in the zeroed *backend. close is called after a failure too, if it was set. */
typedef egp_status egp_backend_opener(egp_context *ctx, const egp_context_options *options,
                                      egp_backend *backend);
EGP_API egp_backend_opener egp_open_backend;

EGP_API void *egp_backend_state(const egp_context *ctx);
/* With the user's settings. */
EGP_API const egp_tuning *egp_current_tuning(const egp_context *ctx);
/* Whether the members of a view are the user's pencils. Then a member's bits must not depend on how
 * many there are. */
EGP_API bool egp_in_batch(const egp_context *ctx);
/* The running call's status: EGP_OK until its first failure. */
EGP_API egp_status egp_call_status(const egp_context *ctx);

#ifdef __cplusplus
}
#endif
#endif
