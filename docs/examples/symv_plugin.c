/* A plug-in for the CPU: symv in double precision, reading each element of A once. */
#include <eigenport/plugin.h>

static egp_status my_symv(egp_context *, double alpha, egp_view a, egp_view x, double beta,
                          egp_view y) {
    if (a.type != EGP_F64) {
        return EGP_DECLINED; /* the built-in operator takes the call */
    }
    const double *in = x.data;
    double *out = y.data;
    for (int64_t i = 0; i < a.rows; i++) {
        out[i] = beta == 0 ? 0 : beta * out[i];
    }
    for (int64_t j = 0; j < a.cols; j++) {
        const double *column = (const double *)a.data + j * a.ld;
        double sum = column[j] * in[j];
        for (int64_t i = j + 1; i < a.rows; i++) {
            out[i] += alpha * in[j] * column[i];
            sum += column[i] * in[i];
        }
        out[j] += alpha * sum;
    }
    return EGP_OK;
}

EGP_PLUGIN(symv, my_symv)
