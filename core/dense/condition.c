/* B's condition number, from random vectors G and a step of the power method each way:
 * λmax ≈ ‖B² G‖ / ‖B G‖, and 1 / λmin ≈ ‖Z‖² / ‖Y‖², with Y = L⁻¹ G and Z = L⁻ᴴ Y. Both are from
 * below, and sharp where an extreme eigenvalue stands far from the bulk, which is when it matters.
 * Batches use these steps too, so none of them reads on the host. */
#include "dense.h"

#include "scalar/scalar.h"

enum { B_G, B_B_G, Y, Z, PROBES };

/* One vector alone may happen to miss B's null vector. */
enum { WIDTH = 2 };

/* Rounding leaves a singular matrix a least eigenvalue of up to about 3 ε ‖B‖. */
constexpr double least_share_of_epsilon = 8;

/* Each probe is one column of `vectors`, so that one product gives all the norms. */
static egp_view probe(const egp_probes *probes, int which) {
    return egp_reshape(egp_columns(probes->vectors, which, 1), probes->start.rows, WIDTH);
}

egp_probes egp_new_probes(egp_context *ctx, egp_view b) {
    const egp_view start = egp_scratch(ctx, b.type, b.rows, WIDTH);
    const egp_view g = egp_host_scratch(ctx, b.type, b.rows, WIDTH), parts = egp_parts(g);
    uint64_t state = 1;
    for (int64_t i = 0; g.data && i < parts.rows * WIDTH; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        egp_set_number(parts, i, 0, (double)(int64_t)state * 0x1p-63);
    }
    egp_queue_transfer(ctx, g, egp_member(start, 0));
    const egp_view vectors = egp_scratch(ctx, b.type, b.rows * WIDTH, PROBES);
    return (egp_probes){egp_batch(start, start.batch, 0), vectors,
                        egp_scratch(ctx, b.type, PROBES, PROBES)};
}

void egp_probe_matrix(egp_context *ctx, egp_view b, const egp_probes *probes) {
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, b, probes->start, 0, probe(probes, B_G));
    egp_gemm(ctx, EGP_PLAIN, EGP_PLAIN, 1, b, probe(probes, B_G), 0, probe(probes, B_B_G));
}

void egp_probe_factor(egp_context *ctx, egp_view l, const egp_probes *probes) {
    const egp_view y = probe(probes, Y), z = probe(probes, Z);
    egp_axpby(ctx, 1, probes->start, 0, y);
    egp_trsm(ctx, EGP_LEFT, EGP_PLAIN, l, y);
    egp_axpby(ctx, 1, y, 0, z);
    egp_trsm(ctx, EGP_LEFT, EGP_ADJOINT, l, z);
    egp_gemm(ctx, EGP_ADJOINT, EGP_PLAIN, 1, probes->vectors, probes->vectors, 0, probes->gram);
}

double egp_condition_of(egp_type type, const void *gram, int64_t member) {
    double squares[PROBES];
    for (int64_t k = 0; k < PROBES; k++) {
        const int64_t entry = (member * PROBES + k) * PROBES + k;
        squares[k] =
            egp_number(gram, egp_real_type(type), egp_is_complex(type) ? 2 * entry : entry);
    }
    const double condition = sqrt(squares[B_B_G] / squares[B_G]) * (squares[Z] / squares[Y]);
    return isnan(condition) ? INFINITY : fmax(condition, 1);
}

double egp_singular_condition(egp_type type) {
    return 1 / (least_share_of_epsilon * egp_epsilon(type));
}

bool egp_is_singular(egp_type type, double condition) {
    return condition >= egp_singular_condition(type);
}
