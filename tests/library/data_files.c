/* The reference matrices and their spectra. */
#include "harness.h"

#include "check/sparse_support.h"
#include "formats/matrix_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *data_directory(void) {
    const char *directory = getenv("EIGENPORT_TEST_DATA");
    return directory && *directory ? directory : nullptr;
}

const char *missing_data(void) {
    return data_directory() ? nullptr : "all matrix files, without EIGENPORT_TEST_DATA";
}

static const char *find_file(const char *stem, const char *ending) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", data_directory(), stem, ending);
    return access(path, F_OK) == 0 ? path : nullptr;
}

const char *find_matrix(const char *stem) {
    const char *path = data_directory() ? find_file(stem, ".mtx") : nullptr;
    return path || !data_directory() ? path : find_file(stem, ".mtx.gz");
}

egp_csr data_csr(const char *stem, egp_type type) {
    const char *path = find_matrix(stem);
    EXPECT(path, "there is no matrix %s", stem);
    matrix_file file;
    egp_csr a = {};
    const bool sound = open_matrix_file(&file, path) && read_csr(&file, &a);
    close_matrix_file(&file);
    EXPECT(sound, "%s", file.message);
    return case_csr(a, type);
}

egp_view data_spectrum(const char *stem, int64_t n) {
    const egp_view spectrum = zeros(EGP_F64, n, 1);
    const char *path = find_file(stem, ".eig");
    FILE *file = path ? fopen(path, "re") : nullptr;
    EXPECT(file, "cannot open %s.eig", stem);
    char line[64];
    int64_t count = 0;
    while (count < n && fgets(line, sizeof line, file)) {
        put(spectrum, count++, 0, strtod(line, nullptr));
    }
    (void)fclose(file);
    EXPECT(count == n, "%s.eig is too short", stem);
    return spectrum;
}
