#include "block.h"

#include <algorithm>
#include <deque>
#include <vector>

namespace emulator {
namespace {

// Thrown through the threads of a block that cannot finish, to get their fibers back.
struct Abandoned {};

// Fibers last as long as the process: destroying one would unwind it behind the sanitizer's back.
struct FiberPool {
    std::deque<Fiber> all;
    std::vector<Fiber *> idle;
};

FiberPool &pool() {
    static auto *const instance = new FiberPool;
    return *instance;
}

Block *current;

uint64_t own_bit() {
    return uint64_t{1} << lane();
}

} // namespace

Block::Block(const Launch &launch, Kernel kernel, bool reverse)
    : kernel(kernel), reverse(reverse), thread_count(static_cast<int>(launch.block.x)),
      wave_count((thread_count + lanes - 1) / lanes), shared(launch.shared_bytes) {}

std::string Block::run(dim3 index, const std::function<bool()> &yield) {
    std::fill(shared.begin(), shared.end(), static_cast<char>(poison_byte));
    for (int w = 0; w < wave_count; w++) {
        const int width = std::min(lanes, thread_count - w * lanes);
        waves[w].live = waves[w].ready = ~Lanes{0} >> (64 - width);
    }
    live = thread_count;

    std::string failure;
    for (;;) {
        current = this;
        blockIdx = index;
        wave_turn = 0;
        host.switch_to(fiber_of(next_thread()));
        if (live == 0) {
            return failure;
        }

        const bool polling = std::any_of(waves.begin(), waves.end(),
                                         [](const Wave &wave) { return wave.sleeping != 0; });
        abandoned = !polling || !yield();
        if (abandoned) {
            failure = describe_deadlock();
        }
        for (Wave &wave : waves) {
            wave.ready = abandoned ? wave.live : wave.sleeping;
            wave.sleeping = 0;
        }
    }
}

// A fiber goes on to any thread that has not started, so kernels that never wait never switch.
void Block::serve(Fiber &self) {
    for (;;) {
        Block &block = *current;
        try {
            block.kernel.call(block.kernel.closure);
        } catch (const Abandoned &) { // only unwinds the fiber
        }
        block.retire();
        pool().idle.push_back(&self);
        Fiber &next = block.fiber_of(block.next_thread());
        if (&next != &self) {
            self.switch_to(next);
        }
    }
}

int Block::next_thread() {
    for (; wave_turn < wave_count; wave_turn++) {
        const int w = reverse ? wave_count - 1 - wave_turn : wave_turn;
        Lanes &ready = waves[w].ready;
        if (ready != 0) {
            const int first = reverse ? 63 - __builtin_clzll(ready) : __builtin_ctzll(ready);
            ready &= ~(Lanes{1} << first);
            return w * lanes + first;
        }
    }
    return nobody;
}

// Makes `thread` the running one, and returns where it runs.
Fiber &Block::fiber_of(int thread) {
    if (thread == nobody) {
        return host;
    }
    threadIdx = dim3(thread, 0, 0);
    Fiber *&fiber = threads[thread].fiber;
    if (!fiber) {
        FiberPool &fibers = pool();
        if (fibers.idle.empty()) {
            fibers.idle.push_back(&fibers.all.emplace_back(serve, fibers.all.size()));
        }
        fiber = fibers.idle.back();
        fibers.idle.pop_back();
    }
    return *fiber;
}

inline void Block::wait(Site site) {
    Thread &self = threads[threadIdx.x];
    self.site = site;
    Fiber &next = fiber_of(next_thread());
    if (&next != self.fiber) {
        self.fiber->switch_to(next);
    }
    if (abandoned) {
        throw Abandoned();
    }
}

// As on the hardware, nobody waits for a thread that has returned.
void Block::retire() {
    Wave &wave = own_wave();
    threads[threadIdx.x].fiber = nullptr;
    wave.live &= ~own_bit();
    live--;
    note_progress();
    if (!abandoned) {
        open_if_complete(wave);
        open_barrier_if_complete();
    }
}

inline void Block::open_if_complete(Wave &wave) {
    if (wave.arrived != wave.live) {
        return;
    }
    wave.ready = wave.present[wave.buffer] = wave.live;
    wave.arrived = 0;
    wave.buffer ^= 1;
    wave.votes[wave.buffer] = 0;
}

inline void Block::open_barrier_if_complete() {
    if (arrived != live) {
        return;
    }
    for (int w = 0; w < wave_count; w++) {
        waves[w].ready = waves[w].live;
    }
    arrived = 0;
    wave_turn = 0;
}

// A thread that comes to a different operation is not counted, so divergence ends in deadlock.
inline void Block::meet_wave(Wave &wave, Site site) {
    if (wave.arrived == 0) {
        wave.line = site.line;
    }
    if (wave.line == site.line) {
        wave.arrived |= own_bit();
    }
    open_if_complete(wave);
    wait(site);
}

std::string Block::describe_deadlock() const {
    std::string text = "deadlock or divergence:";
    std::vector<int> lines;
    for (int t = 0; t < thread_count; t++) {
        const Site &site = threads[t].site;
        if (threads[t].fiber && std::count(lines.begin(), lines.end(), site.line) == 0) {
            const std::string file = site.file;
            text += (lines.empty() ? " thread " : ", thread ") + std::to_string(t) + " waits at " +
                    file.substr(file.rfind('/') + 1) + ":" + std::to_string(site.line);
            lines.push_back(site.line);
        }
    }
    return text;
}

void *dynamic_shared() {
    return current->shared.data();
}

void block_barrier(Site site) {
    Block &block = *current;
    if (block.arrived == 0) {
        block.line = site.line;
    }
    if (block.line == site.line) {
        block.arrived++;
    }
    block.open_barrier_if_complete();
    block.wait(site);
}

uint64_t wave_vote(bool vote, Site site) {
    Block &block = *current;
    Block::Wave &wave = block.own_wave();
    const int buffer = wave.buffer;
    if (vote) {
        wave.votes[buffer] |= own_bit();
    }
    block.meet_wave(wave, site);
    return wave.votes[buffer];
}

uint64_t wave_exchange(uint64_t bits, int source_lane, Site site) {
    Block &block = *current;
    Block::Wave &wave = block.own_wave();
    const int buffer = wave.buffer;
    wave.values[buffer][lane()] = bits;
    block.meet_wave(wave, site);
    const bool present = (wave.present[buffer] >> source_lane & 1) != 0;
    return present ? wave.values[buffer][source_lane] : ~uint64_t{0};
}

void sleep(Site site) {
    Block &block = *current;
    block.own_wave().sleeping |= own_bit();
    block.wait(site);
}

} // namespace emulator
