// One block's threads. Each wave runs as far as it can before the next starts, and so does each
// lane within it: the order in which a missing barrier does most harm.
#pragma once

#include "device.h"
#include "fiber.h"

#include <array>
#include <functional>
#include <vector>

namespace emulator {

class Block {
  public:
    Block(const Launch &launch, Kernel kernel, bool reverse);

    // `yield` lets the other resident blocks run, and returns false once polling is hopeless.
    // Returns why the block could not finish, or nothing.
    std::string run(dim3 index, const std::function<bool()> &yield);

  private:
    using Lanes = uint64_t;

    struct Wave {
        Lanes live, ready, sleeping;
        Lanes arrived; // at the wave operation on `line`
        int line;
        // Operations alternate between two buffers, as a lane can be one operation ahead.
        int buffer;
        Lanes present[2], votes[2];
        uint64_t values[2][lanes];
    };

    struct Thread {
        Fiber *fiber; // null unless it has started and not returned
        Site site;
    };

    static constexpr int nobody = -1;

    static void serve(Fiber &self);
    static void open_if_complete(Wave &wave);
    void open_barrier_if_complete();
    int next_thread();
    Fiber &fiber_of(int thread);
    void wait(Site site);
    void meet_wave(Wave &wave, Site site);
    void retire();
    [[nodiscard]] std::string describe_deadlock() const;
    Wave &own_wave() { return waves[threadIdx.x / lanes]; }

    friend void *dynamic_shared();
    friend void block_barrier(Site site);
    friend uint64_t wave_vote(bool vote, Site site);
    friend uint64_t wave_exchange(uint64_t bits, int source_lane, Site site);
    friend void sleep(Site site);

    Kernel kernel;
    bool reverse;
    int thread_count, wave_count;
    std::vector<char> shared;

    Fiber host;
    bool abandoned = false;
    int live = 0;
    int arrived = 0; // at the barrier on `line`
    int line = 0;
    int wave_turn = 0; // no earlier wave is ready
    std::array<Wave, max_threads / lanes> waves{};
    std::array<Thread, max_threads> threads{};
};

} // namespace emulator
