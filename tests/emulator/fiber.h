// Stacks that hand control straight to one another, and keep AddressSanitizer informed.
#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <sanitizer/common_interface_defs.h>

namespace emulator {

class Fiber {
  public:
    // Stands for the stack of the host thread that first switches away from it.
    Fiber() = default;

    // `main` never returns. Stack tops are staggered by `serial`, or all would share a cache set.
    Fiber(void (*main)(Fiber &), size_t serial) {
        namespace context = boost::context;
        context::protected_fixedsize_stack allocator(stack_bytes);
        const context::stack_context stack = allocator.allocate();
        char *const top = static_cast<char *>(stack.sp);
        const size_t stagger = serial % 64 * 256;
        bottom = top - stack.size;
        size = stack.size;
        suspended = context::fiber(std::allocator_arg,
                                   context::preallocated(top - stagger, size - stagger, stack),
                                   allocator, [this, main](context::fiber &&previous) {
                                       arrive(std::move(previous));
                                       main(*this);
                                       return context::fiber();
                                   });
    }

    // Call it on the running fiber. It returns when another switches back.
    void switch_to(Fiber &next) {
        departed = this;
#ifdef __SANITIZE_ADDRESS__
        __sanitizer_start_switch_fiber(&fake_stack, next.bottom, next.size);
#endif
        arrive(std::move(next.suspended).resume());
    }

  private:
    // NOLINTNEXTLINE(readability-convert-member-functions-to-static): not under the sanitizer
    void arrive(boost::context::fiber &&previous) {
#ifdef __SANITIZE_ADDRESS__
        __sanitizer_finish_switch_fiber(fake_stack, &departed->bottom, &departed->size);
#endif
        departed->suspended.swap(previous);
    }

    static constexpr size_t stack_bytes = size_t{128} << 10;
    static inline Fiber *departed;

    boost::context::fiber suspended;
    const void *bottom = nullptr;
    size_t size = 0;
#ifdef __SANITIZE_ADDRESS__
    void *fake_stack = nullptr;
#endif
};

} // namespace emulator
