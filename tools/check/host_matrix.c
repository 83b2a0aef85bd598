/* Elements of host matrices, poison, and random numbers. */
#include "check/case.h"

double column_norm(egp_view a, int64_t j) {
    long double sum = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        const long double re = creal(get(a, i, j));
        const long double im = cimag(get(a, i, j));
        sum += re * re + im * im;
    }
    return (double)sqrtl(sum);
}

void scale_matrix(egp_view a, double factor) {
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            put(a, i, j, factor * get(a, i, j));
        }
    }
}

static size_t column_bytes(egp_view a) {
    return (size_t)(a.rows * egp_type_size(a.type));
}

egp_view zeros(egp_type type, int64_t rows, int64_t cols) {
    const egp_view a = case_matrix(cpu, type, rows, cols);
    for (int64_t j = 0; rows > 0 && j < cols; j++) {
        memset(address(a, 0, j), 0, column_bytes(a));
    }
    return a;
}

bool same_bits(egp_view a, egp_view b) {
    for (int64_t j = 0; a.rows > 0 && j < a.cols; j++) {
        if (memcmp(address(a, 0, j), address(b, 0, j), column_bytes(a)) != 0) {
            return false;
        }
    }
    return true;
}

egp_view parts(egp_view a) {
    const int64_t count = egp_is_complex(a.type) ? 2 : 1;
    return egp_host_matrix(egp_real_type(a.type), count * a.rows, a.cols, a.data, count * a.ld);
}

static inline void fill_bytes(char *data, size_t bytes, const void *pattern, size_t size) {
    for (size_t done = 0; done < bytes; done += size) {
        memcpy(data + done, pattern, size);
    }
}

void poison(egp_view a) {
    static const uint32_t narrow = 0x7FA0DEAD;
    static const uint64_t wide = 0x7FF40000DEADDEAD;
    a = parts(a);
    for (int64_t j = 0; j < a.cols; j++) {
        if (a.type == EGP_F64) {
            fill_bytes(address(a, 0, j), column_bytes(a), &wide, sizeof wide);
        } else {
            fill_bytes(address(a, 0, j), column_bytes(a), &narrow, sizeof narrow);
        }
    }
}

void poison_unread(egp_view a, egp_triangle triangle) {
    for (int64_t j = 0; j < a.cols; j++) {
        poison(triangle == EGP_LOWER ? egp_block(a, 0, j, j, 1)
                                     : egp_block(a, j + 1, j, a.rows - j - 1, 1));
        if (egp_is_complex(a.type)) {
            poison(egp_block(parts(a), 2 * j + 1, j, 1, 1));
        }
    }
}

/* SplitMix64: a counter through a mixing function, so that columns can be filled in parallel. */
static thread_local uint64_t counter;

static uint64_t mix(uint64_t x) {
    x *= 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

static double uniform_at(uint64_t position) {
    return ((double)(mix(position) >> 12) + 0.5) * 0x1p-51 - 1;
}

uint64_t hash_name(const char *name) {
    uint64_t hash = 0;
    for (; *name; name++) {
        hash = mix(hash + (unsigned char)*name);
    }
    return hash;
}

void seed_random(uint64_t seed) {
    counter = seed;
}

double uniform(void) {
    return uniform_at(counter++);
}

int64_t pick(int64_t count) {
    return (int64_t)(mix(counter++) % (uint64_t)count);
}

void fill_random(egp_view a, double scale) {
    const uint64_t start = counter;
    a = parts(a);
#pragma omp parallel for if (a.rows * a.cols > PARALLEL_FROM)
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            put(a, i, j, scale * uniform_at(start + (uint64_t)(i + j * a.rows)));
        }
    }
    counter += (uint64_t)(a.rows * a.cols);
}
