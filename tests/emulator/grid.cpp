// Launches. Blocks run one after another or, in a cooperative launch, take turns.
#include "block.h"

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

namespace emulator {
namespace {

// Polling is a deadlock once blocks have yielded this often with no atomic store and no return.
constexpr int patience = 10000;
int idle_yields;

// Held by whichever host thread is launching.
std::mutex device;

bool reverse_order() {
    const char *order = std::getenv("EIGENPORT_EMULATOR_ORDER");
    return order && std::strcmp(order, "reverse") == 0;
}

size_t volume(dim3 shape) {
    return size_t{shape.x} * shape.y * shape.z;
}

class Grid {
  public:
    Grid(const Launch &launch, Kernel kernel) : launch(launch), kernel(kernel) {}

    // Returns why the grid could not finish, or nothing.
    std::string run() {
        gridDim = launch.grid;
        blockDim = launch.block;
        note_progress();
        if (launch.cooperative) {
            run_together();
        } else {
            run_in_sequence();
        }
        return failure;
    }

  private:
    void run_block(Block &block, size_t rank, const std::function<void()> &yield) {
        const size_t linear = reverse ? blocks - 1 - rank : rank;
        const dim3 index(linear % gridDim.x, linear / gridDim.x % gridDim.y,
                         linear / gridDim.x / gridDim.y);
        const std::string reason = block.run(index, [&] {
            yield();
            return failure.empty() && ++idle_yields < patience;
        });
        if (failure.empty() && !reason.empty()) {
            failure = "block " + std::to_string(linear) + ": " + reason;
        }
    }

    void run_in_sequence() {
        Block block(launch, kernel, reverse);
        for (size_t rank = 0; rank < blocks && failure.empty(); rank++) {
            run_block(block, rank, [] {});
        }
    }

    // A host thread for each block gives it its own __shared__ variables.
    void run_together() {
        seats = std::vector<Seat>(blocks);
        std::vector<std::thread> others;
        for (size_t rank = 1; rank < blocks; rank++) {
            others.emplace_back(&Grid::take_turns, this, rank);
        }
        take_turns(0);
        for (std::thread &other : others) {
            other.join();
        }
    }

    void take_turns(size_t rank) {
        std::unique_lock<std::mutex> lock(turn_mutex);
        const auto await_turn = [&] { seats[rank].call.wait(lock, [&] { return turn == rank; }); };
        await_turn();
        Block block(launch, kernel, reverse);
        run_block(block, rank, [&] {
            pass_turn();
            await_turn();
        });
        seats[rank].finished = true;
        pass_turn();
    }

    void pass_turn() {
        for (size_t tried = 0; tried < blocks; tried++) {
            turn = (turn + 1) % blocks;
            if (!seats[turn].finished) {
                break;
            }
        }
        seats[turn].call.notify_one();
    }

    struct Seat {
        std::condition_variable call;
        bool finished = false;
    };

    Launch launch;
    Kernel kernel;
    size_t blocks = volume(launch.grid);
    bool reverse = reverse_order();
    std::string failure;

    std::mutex turn_mutex;
    std::vector<Seat> seats;
    size_t turn = 0;
};

} // namespace

int compute_units() {
    const char *units = std::getenv("EIGENPORT_EMULATOR_UNITS");
    return units ? static_cast<int>(std::strtol(units, nullptr, 10)) : 4;
}

void note_progress() {
    idle_yields = 0;
}

hipError_t run_grid(const Launch &launch, Kernel kernel) {
    const dim3 grid = launch.grid;
    const dim3 block = launch.block;
    // HIP counts a grid's threads along each axis in 32 bits; the other limits are CUDA's.
    if (volume(grid) == 0 || size_t{grid.x} * block.x > UINT32_MAX || grid.x > INT32_MAX ||
        grid.y > UINT16_MAX || grid.z > UINT16_MAX) {
        return fail(hipErrorInvalidConfiguration, "the grid is empty or too large");
    }
    if (block.x == 0 || block.x > max_threads || block.y != 1 || block.z != 1) {
        return fail(hipErrorInvalidConfiguration, "a block is one row of 1 to 1024 threads");
    }
    if (launch.shared_bytes > max_shared_bytes) {
        return fail(hipErrorInvalidValue, "a block has at most 64 KB of shared memory");
    }
    if (launch.cooperative && volume(grid) > static_cast<size_t>(compute_units())) {
        return fail(hipErrorCooperativeLaunchTooLarge, "the blocks cannot all be resident");
    }

    const std::lock_guard<std::mutex> lock(device);
    const std::string failure = Grid(launch, kernel).run();
    return failure.empty() ? hipSuccess : fail(hipErrorLaunchFailure, failure);
}

} // namespace emulator
