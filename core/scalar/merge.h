/* One merge of divide and conquer: the eigensystem of D + rho z zᵀ.
 *
 * A row with negligible z keeps its value and unit vector. The others form groups whose D round to
 * the same number in the vectors' precision, and so count as equal. Rotating a group leaves one
 * pole of the secular equation, whose root belongs to the group's first row, and splits off one
 * eigenpair for each later row. The product of these rotations has a closed form, so none is
 * stored. */
#ifndef EGP_MERGE_H
#define EGP_MERGE_H

#include "scalar.h"

/* One pair's part of the EGP_MERGE_COLUMNS columns of the `merge` view, in their order. */
typedef struct egp_merge {
    int64_t start, size, cut; /* first row, rows, and rows of the left node */

    /* By row. */
    double *z;
    double *before, *after; /* Σ z² over the row's group, without and with the row */
    double *value;          /* the eigenvalue that belongs to the row */
    double *numerator;      /* a root's vector has numerator / (row_pole − root) in this row */
    double *row_pole;
    int64_t *group;    /* -1 if z is negligible */
    int64_t *position; /* in ascending order of D */

    /* By group. */
    double *pole, *weight;
    double *origin, *offset; /* root = origin + offset, where origin is the nearer pole */

    int64_t *order; /* rows by ascending D, and after `secular` by ascending eigenvalue */
    int64_t *groups;
    double *rho;
} egp_merge;

/* The pair that holds `row`, among n rows. */
EGP_SCALAR egp_merge egp_merge_at(double *data, int64_t ld, int64_t n, int64_t width, int64_t row) {
    egp_merge m;
    m.start = row / (2 * width) * (2 * width);
    m.size = n - m.start < 2 * width ? n - m.start : 2 * width;
    m.cut = m.size < width ? m.size : width;
    data += m.start;
    m.z = data;
    m.before = data + ld;
    m.after = data + 2 * ld;
    m.value = data + 3 * ld;
    m.numerator = data + 4 * ld;
    m.row_pole = data + 5 * ld;
    m.group = (int64_t *)(data + 6 * ld);
    m.position = (int64_t *)(data + 7 * ld);
    m.pole = data + 8 * ld;
    m.weight = data + 9 * ld;
    m.origin = data + 10 * ld;
    m.offset = data + 11 * ld;
    m.order = (int64_t *)(data + 12 * ld);
    m.groups = (int64_t *)(data + 13 * ld);
    m.rho = data + 14 * ld;
    return m;
}

/* ---- Deflation ---- */

/* The off-diagonal entry between the pair's two nodes. */
EGP_SCALAR double egp_merge_coupling(const egp_merge *m, const double *e) {
    return m->cut < m->size ? e[m->start + m->cut - 1] : 0;
}

/* Records a row's z and its place in the sorted order. `edge` is its entry of the left node's last
 * row, or the right node's first. False if that cannot be part of a unit vector. */
EGP_SCALAR bool egp_merge_sort_row(const egp_merge *m, const double *d, double coupling,
                                   int64_t row, double edge) {
    const bool left = row < m->cut;
    const double *own = d + m->start;
    const double *other = left ? own + m->cut : own;
    int64_t low = 0;
    int64_t high = left ? m->size - m->cut : m->cut;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (left ? other[middle] < own[row] : other[middle] <= own[row]) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const int64_t position = low + (left ? row : row - m->cut);
    const bool valid = fabs(edge) <= 2;
    m->position[row] = position;
    m->order[position] = row;
    m->z[row] = !valid ? 0 : left || coupling >= 0 ? edge : -edge;
    return valid;
}

/* What is negligible beside a row's own value is ε times that; and this, for a value near 0. With
 * ε times the norm instead, a graded matrix would lose its small eigenvalues, and the pencil of an
 * ill-conditioned B its small residuals. */
EGP_SCALAR double egp_merge_floor(const egp_merge *m, const double *own, double rho,
                                  double epsilon) {
    const double left = fmax(fabs(own[0]), fabs(own[m->cut - 1]));
    const double right = m->cut < m->size ? fmax(fabs(own[m->cut]), fabs(own[m->size - 1])) : 0;
    return fmax(epsilon * epsilon * fmax(fmax(left, right), rho), EGP_NEGLIGIBLE);
}

/* Equal for values that count as equal, when they are given in units of the floor. */
EGP_SCALAR double egp_merge_bin(double value, double epsilon) {
    return epsilon > DBL_EPSILON ? (float)rint(value) : rint(value);
}

/* Deflates the sorted rows of every bin that starts at a position from `begin` to before `end`.
 * Returns `groups` plus the number of groups among them. Counts only, unless `store` is set. */
EGP_SCALAR int64_t egp_merge_deflate(const egp_merge *m, const double *d, double rho,
                                     double epsilon, int64_t begin, int64_t end, int64_t groups,
                                     bool store) {
    const double *own = d + m->start;
    const double least = egp_merge_floor(m, own, rho, epsilon), inverse = 1 / least;
    double bin = begin > 0 && begin < end
                     ? egp_merge_bin(own[m->order[begin - 1]] * inverse, epsilon)
                     : HUGE_VAL;
    bool is_ours = false;
    double weight = 0;
    for (int64_t position = begin; position < (is_ours ? m->size : end); position++) {
        const int64_t row = m->order[position];
        const double z = m->z[row];
        const double row_bin = egp_merge_bin(own[row] * inverse, epsilon);
        if (row_bin != bin) {
            if (position >= end) {
                break;
            }
            bin = row_bin;
            is_ours = true;
            weight = 0;
        }
        if (!is_ours) {
            continue;
        }
        const bool joins = rho * fabs(z) > 2 * epsilon * fabs(own[row]) + least;
        const double before = weight;
        weight += joins ? z * z : 0;
        groups += joins && before == 0;
        if (store) {
            m->value[row] = own[row];
            m->before[row] = before;
            m->after[row] = weight;
            m->group[row] = joins ? groups - 1 : -1;
        }
        if (store && joins) {
            m->weight[groups - 1] = weight;
            if (before == 0) {
                m->pole[groups - 1] = own[row];
            }
        }
    }
    return groups;
}

/* ---- Eigenvectors ---- */

/* The computed roots are exact for the weights Π over j of these, up to a common factor. */
EGP_SCALAR double egp_loewner_factor(const egp_merge *m, int64_t group, int64_t j) {
    const double distance = (m->origin[j] - m->pole[group]) + m->offset[j];
    return distance / (m->pole[j] - m->pole[group] + (j == group ? 1.0 : 0.0));
}

EGP_SCALAR bool egp_merge_owns_root(const egp_merge *m, int64_t row) {
    return m->group[row] >= 0 && m->before[row] == 0;
}

/* `product` is that of the Löwner factors of the row's group. */
EGP_SCALAR void egp_merge_finish_row(const egp_merge *m, int64_t row, double product) {
    const int64_t group = m->group[row];
    m->numerator[row] = group < 0 ? 0 : m->z[row] * sqrt(fabs(product) / m->weight[group]);
    m->row_pole[row] = group < 0 ? 1 / EGP_NEGLIGIBLE : m->pole[group];
    if (egp_merge_owns_root(m, row)) {
        m->value[row] = m->origin[group] + m->offset[group];
    }
}

/* Not normalized. */
EGP_SCALAR double egp_root_vector_entry(const egp_merge *m, double origin, double offset,
                                        int64_t row) {
    return m->numerator[row] / ((m->row_pole[row] - origin) - offset);
}

/* The unit eigenvector of an `owner` row that has no root. */
EGP_SCALAR double egp_deflated_vector_entry(const egp_merge *m, int64_t owner, int64_t row) {
    const int64_t group = m->group[owner];
    if (row == owner) {
        return group < 0 ? 1 : -sqrt(m->before[owner] / m->after[owner]);
    }
    if (group < 0 || m->group[row] != group || m->position[row] > m->position[owner]) {
        return 0;
    }
    return m->z[row] * m->z[owner] / sqrt(m->before[owner] * m->after[owner]);
}

#endif
