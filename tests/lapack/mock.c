/* Preloaded, it records xerbla's calls, passes the CPU off as a GPU, and makes
 * operators fail. */
#include <eigenport/operators.h>

#include <dlfcn.h>
#include <stdio.h>

char complaint[16];
int gpu_starts;
/* The failure comes at that many operator calls from now, and at all later ones. 0 is never. */
int gpu_fails_in, cpu_fails_in;
int failure;

void xerbla_(const char *routine, const int *position, size_t length) {
    snprintf(complaint, sizeof complaint, "%.*s %d", (int)length, routine, *position);
}

static bool fails(egp_context *ctx) {
    int *countdown = egp_user_data(ctx);
    if (*countdown > 1) {
        --*countdown;
        return false;
    }
    return *countdown == 1 && egp_fail(ctx, (egp_status)failure, "as arranged");
}

static egp_status axpby(egp_context *ctx, double alpha, egp_view a, double beta, egp_view b) {
    return fails(ctx) ? (egp_status)failure
                      : egp_builtin_operators(ctx)->axpby(ctx, alpha, a, beta, b);
}

static egp_status trsm(egp_context *ctx, egp_side side, egp_trans trans, egp_view l, egp_view b) {
    return fails(ctx) ? (egp_status)failure
                      : egp_builtin_operators(ctx)->trsm(ctx, side, trans, l, b);
}

egp_status egp_create(egp_context **ctx, const egp_context_options *options) {
    typeof(egp_create) *create = dlsym(RTLD_NEXT, "egp_create");
    const bool is_gpu = !options->backend;
    gpu_starts += is_gpu;
    const egp_status status =
        create(ctx, is_gpu ? &(egp_context_options){.backend = "cpu"} : options);
    if (status == EGP_OK && is_gpu) {
        ((egp_device_info *)egp_device(*ctx))->backend = "gpu";
    }
    if (status == EGP_OK && failure) {
        egp_replace_operators(*ctx, &(egp_operators){.axpby = axpby, .trsm = trsm},
                              is_gpu ? &gpu_fails_in : &cpu_fails_in);
    }
    return status;
}
