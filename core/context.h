/* The context, and what algorithms use of it.
 *
 * Failure is sticky: after the first one, operators and transfers do nothing until the outermost
 * call returns it. So an algorithm checks the status only before it reads data on the host.
 * While `sizing`, they also do nothing, and scratch is only counted: running an algorithm that way
 * measures its workspace. */
#ifndef EGP_CONTEXT_H
#define EGP_CONTEXT_H

#include "arena.h"
#include "profile.h"

#include <eigenport/backend.h>

/* Operators on the main and side queues overlap in time, so each has an arena for their scratch. */
enum { EGP_ALGORITHM_ARENA = EGP_COPY_QUEUE, EGP_HOST_ARENA, EGP_ARENA_COUNT };

enum { EGP_MESSAGE_SIZE = 512 };

struct egp_context {
    egp_backend backend;
    egp_backend host; /* runs the steps that are placed on the host */
    bool is_open, portable_kernels;

    egp_operators operators; /* the backend's, with the user's replacements */
    egp_operator_set replaced, on_host;
    void *user_data;

    egp_arena arenas[EGP_ARENA_COUNT];
    size_t memory_limit;
    egp_profile profile;
    egp_context **workers; /* for a batch on the host: one for each thread, made on first use */
    int worker_count;

    int depth, operator_depth;
    egp_queue queue;
    bool sizing;
    int64_t pencils; /* unless 0, an algorithm's scratch is a batch of so many */
    egp_status status;
    char message[EGP_MESSAGE_SIZE];
};

/* Brackets every public call; the outermost pair clears and returns the status. ctx is not null. */
void egp_enter(egp_context *ctx);
egp_status egp_leave(egp_context *ctx);

egp_status egp_open_backends(egp_context *ctx, const egp_context_options *options);

static inline bool egp_running(const egp_context *ctx) {
    return ctx->status == EGP_OK && !ctx->sizing;
}

/* A failure that was set aside. Zeroed, it is none. */
typedef struct egp_failure {
    egp_status status;
    char message[EGP_MESSAGE_SIZE];
} egp_failure;

/* That of the running call, or of the last one. */
egp_failure egp_failure_of(const egp_context *ctx);
/* As egp_fail, with what was set aside. */
egp_status egp_fail_with(egp_context *ctx, const egp_failure *failure);
/* If the call has failed because of the numbers, and not for want of memory or a device, lets it
 * run again and returns true. The failure goes to *kept, unless that is null or holds one. */
bool egp_recover(egp_context *ctx, egp_failure *kept);

/* Later operators go to `queue`. */
void egp_use_queue(egp_context *ctx, egp_queue queue);
/* Later work on `queue` waits for all that `other` holds now. */
void egp_join(egp_context *ctx, egp_queue queue, egp_queue other);
/* Later calls of `op` run on the host if 0 < from <= size. */
void egp_place(egp_context *ctx, egp_operator op, int64_t from, int64_t size);

#endif
