/* A program that knows only LAPACK. Usage: program [N]
 * A = tridiag(-1, 2, -1) and B = tridiag(1, 4, 1) have λ = (1 - cos t) / (2 + cos t). */
#include <lapacke.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    const int n = count > 1 ? (int)strtol(words[1], nullptr, 10) : 100;
    const size_t square = (size_t)n * n;
    double *a = calloc(2 * square + n, sizeof *a);
    if (!a) {
        return 1;
    }
    double *b = a + square, *w = b + square;
    for (size_t k = 0; k < square; k += n + 1) {
        a[k] = 2, b[k] = 4;
        if (k + 1 < square) {
            a[k + 1] = -1, b[k + 1] = 1;
        }
    }
    int wrong = LAPACKE_dsygvd(LAPACK_COL_MAJOR, 1, 'V', 'L', n, a, n, b, n, w) != 0;
    for (int k = 0; k < n; k++) {
        const double c = cos((k + 1) * acos(-1) / (n + 1));
        wrong += !(fabs(w[k] - (1 - c) / (2 + c)) < 1e-13);
    }
    puts(wrong ? "wrong" : "right");
    free(a);
    return wrong != 0;
}
