// The emulator gives right kernels right answers, and exposes wrong ones.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <check.h>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace {

using Values = std::vector<double>;

// Each loop test runs with _i = 0 and 1.
void set_order(int reverse) {
    setenv("EIGENPORT_EMULATOR_ORDER", reverse != 0 ? "reverse" : "forward", 1);
}

int thread() {
    return static_cast<int>(threadIdx.x);
}

// Gives each thread of one block a number to write.
template <typename Kernel>
Values run_block(int threads, Kernel kernel, size_t shared_bytes = 0) {
    Values out(threads);
    hipLaunchKernelGGL([&](double *x) { x[thread()] = kernel(); }, 1, threads, shared_bytes,
                       nullptr, out.data());
    return out;
}

template <typename Expected>
void assert_values(const Values &values, Expected expected) {
    ck_assert_int_eq(hipGetLastError(), hipSuccess);
    for (int i = 0; i < static_cast<int>(values.size()); i++) {
        ck_assert_double_eq(values[i], expected(i));
    }
}

template <typename Kernel>
void assert_stuck(Kernel kernel) {
    run_block(2 * warpSize, kernel);
    const hipError_t error = hipGetLastError();
    ck_assert_int_eq(error, hipErrorLaunchFailure);
    ck_assert_ptr_nonnull(std::strstr(hipGetErrorString(error), "waits at test_emulator.cpp:"));
    // The device is usable afterwards.
    assert_values(run_block(256, [] { return __shfl_xor(thread(), 1); }),
                  [](int t) { return t ^ 1; });
}

START_TEST(every_thread_runs_once) {
    set_order(_i);
    Values visits(size_t{3} * 4 * 5 * 70);
    const auto visit = [](double *x) {
        const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        x[block * blockDim.x + threadIdx.x] += 1;
    };
    hipLaunchKernelGGL(visit, dim3(3, 4, 5), 70, 0, nullptr, visits.data());
    assert_values(visits, [](int) { return 1; });
}
END_TEST

START_TEST(wave_operations) {
    set_order(_i);
    for (int width = 2; width <= warpSize; width *= 2) {
        assert_values(run_block(1024, [&] { return __shfl(thread() + 0.5, width + 1, width); }),
                      [&](int t) { return t - t % width + 1.5; });
        assert_values(run_block(1024, [&] { return __shfl_down(thread(), 1, width); }),
                      [&](int t) { return t % width == width - 1 ? t : t + 1; });
    }
    const auto wave_sum = [] {
        float sum = 1;
        for (int mask = 1; mask < warpSize; mask *= 2) {
            sum += __shfl_xor(sum, mask);
        }
        return sum;
    };
    assert_values(run_block(256, wave_sum), [](int) { return warpSize; });
    const auto votes = [] {
        const unsigned odd = __popcll(__ballot(thread() % 2));
        const unsigned first = __ffsll(__ballot(thread() % warpSize >= 3));
        return 100 * odd + 10 * first + __popcll(__ballot(0));
    };
    assert_values(run_block(warpSize + 6, votes),
                  [](int t) { return (t < warpSize ? warpSize / 2 : 3) * 100 + 40; });
}
END_TEST

double read_neighbour(int step, bool barrier) {
    HIP_DYNAMIC_SHARED(double, shared)
    shared[thread()] = thread();
    if (barrier) {
        __syncthreads();
    }
    return shared[std::clamp(thread() + step, 0, 255)];
}

START_TEST(a_missing_barrier_shows_in_one_order) {
    set_order(_i);
    for (const int step : {-1, 1}) {
        const size_t bytes = 256 * sizeof(double);
        assert_values(run_block(
                          256, [&] { return read_neighbour(step, true); }, bytes),
                      [&](int t) { return std::clamp(t + step, 0, 255); });
        const Values racy = run_block(256, [&] { return read_neighbour(step, false); }, bytes);
        ck_assert(std::isnan(racy[100]) == ((step == 1) == (_i == 0)));
    }
}
END_TEST

START_TEST(returned_threads_are_not_awaited) {
    set_order(_i);
    const auto kernel = [] {
        if (thread() % 2 == 1) {
            return 1.0;
        }
        __syncthreads();
        return std::isnan(__shfl_xor(0.0, 1)) ? 1.0 : 0.0;
    };
    assert_values(run_block(256, kernel), [](int) { return 1; });
}
END_TEST

START_TEST(divergence_and_deadlock_are_errors) {
    set_order(_i);
    assert_stuck([] {
        if (thread() < warpSize) {
            __syncthreads();
            return 0;
        }
        __syncthreads();
        return 1;
    });
    assert_stuck([] {
        const int value = thread() < 8 ? __shfl(thread(), 0) : 0;
        __syncthreads();
        return value;
    });
    assert_stuck([] {
        if (thread() % 2 == 0) {
            return __shfl(thread(), 0);
        }
        return __shfl(thread(), 1);
    });
    const volatile int never_set = 0;
    assert_stuck([&] {
        while (thread() == 0 && never_set == 0) {
            __builtin_amdgcn_s_sleep(1);
        }
        return 0;
    });
}
END_TEST

// Every block adds up the numbers that all of them post.
__global__ void all_gather(int *posted, double scale, double *sums) {
    __shared__ int own;
    own = static_cast<int>(blockIdx.x) + 1;
    __hip_atomic_store(&posted[blockIdx.x], own, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    while (threadIdx.x < gridDim.x &&
           __hip_atomic_load(&posted[thread()], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == 0) {
        __builtin_amdgcn_s_sleep(1);
    }
    __syncthreads();
    sums[blockIdx.x] = scale * std::accumulate(posted, posted + gridDim.x, 0) + own;
}

START_TEST(cooperative_blocks_are_resident_together) {
    set_order(_i);
    setenv("EIGENPORT_EMULATOR_UNITS", "5", 1);
    int flags[5] = {};
    Values out(5);
    int *posted = flags;
    double scale = 100;
    double *sums = out.data();
    void *arguments[] = {&posted, &scale, &sums};
    ck_assert_int_eq(hipLaunchCooperativeKernel(all_gather, 5, 128, arguments, 0, nullptr), 0);
    assert_values(out, [](int block) { return 1501 + block; });
    ck_assert_int_eq(hipLaunchCooperativeKernel(all_gather, 6, 128, arguments, 0, nullptr),
                     hipErrorCooperativeLaunchTooLarge);

    std::fill_n(flags, 5, 0);
    hipLaunchKernelGGL(all_gather, 5, 128, 0, nullptr, posted, scale, sums);
    ck_assert_int_eq(hipGetLastError(), hipErrorLaunchFailure);
}
END_TEST

START_TEST(impossible_launches_are_refused) {
    const auto refused = [](dim3 grid, int threads, size_t shared_bytes) {
        bool ran = false;
        hipLaunchKernelGGL([](bool *flag) { *flag = true; }, grid, threads, shared_bytes, nullptr,
                           &ran);
        return hipGetLastError() != hipSuccess && !ran;
    };
    ck_assert(!refused(1, 1024, 65536));
    ck_assert(!refused(dim3(1, 65535), 1, 0));
    ck_assert(refused(0, 64, 0));
    ck_assert(refused(dim3(1, 65536), 64, 0));
    ck_assert(refused(dim3(1, 1, 65536), 64, 0));
    ck_assert(refused(1, 1025, 0));
    ck_assert(refused(1, 64, 65537));
}
END_TEST

START_TEST(device_memory_is_poisoned_and_bounded) {
    void *device = nullptr;
    double host[3] = {};
    const size_t bytes = 2 * sizeof *host;
    ck_assert_int_eq(hipMalloc(&device, SIZE_MAX), hipErrorOutOfMemory);
    ck_assert_int_eq(hipMalloc(&device, bytes), hipSuccess);
    ck_assert_int_eq(hipMemcpyAsync(host, device, bytes, hipMemcpyDeviceToHost, nullptr), 0);
    ck_assert_double_nan(host[1]);
    ck_assert_int_ne(hipMemcpyAsync(host, device, bytes + 1, hipMemcpyDefault, nullptr), 0);
    ck_assert_int_ne(hipMemcpyAsync(host, device, bytes, hipMemcpyHostToDevice, nullptr), 0);

    hipPointerAttribute_t attributes;
    ck_assert_int_ne(hipPointerGetAttributes(&attributes, host), hipSuccess);
    ck_assert_int_eq(hipPointerGetAttributes(&attributes, device), hipSuccess);
    ck_assert_int_eq(attributes.memoryType, hipMemoryTypeDevice);
    ck_assert_int_ne(hipHostFree(device), hipSuccess);
    ck_assert_int_eq(hipFree(device), hipSuccess);
}
END_TEST

} // namespace

int main() {
    TCase *cases = tcase_create("emulator");
    tcase_set_timeout(cases, 60);
    for (const TTest *test :
         {every_thread_runs_once, wave_operations, a_missing_barrier_shows_in_one_order,
          returned_threads_are_not_awaited, divergence_and_deadlock_are_errors,
          cooperative_blocks_are_resident_together}) {
        tcase_add_loop_test(cases, test, 0, 2);
    }
    tcase_add_test(cases, impossible_launches_are_refused);
    tcase_add_test(cases, device_memory_is_poisoned_and_bounded);

    Suite *suite = suite_create("emulator");
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
