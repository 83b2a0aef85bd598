// How blocks that run together trade values.
//
// A message is its own flag: each 64-bit word carries 32 bits of the value and a tag, the number
// of the step. So no fence is needed, and no data, NaN included, can look like "not yet".
#pragma once

#include "together.h"

#include <cstring>

namespace gpu {

inline int64_t mailbox_bytes(egp_type type, int64_t slots) {
    return ceil_div(egp_type_size(type), 8) * int64_t{sizeof(Packet)} * slots;
}

template <class T>
class Mailbox {
  public:
    Mailbox() = default;

    // Empty, in the operator's scratch.
    Mailbox(egp_context *ctx, int64_t count) : slots(static_cast<int>(count)) {
        packets = static_cast<Packet *>(egp_scratch(ctx, EGP_C64, count, PACKETS).data);
        clear(ctx);
    }

    void clear(egp_context *ctx) const {
        set_bytes(ctx, egp_device_matrix(EGP_C64, slots, PACKETS, packets, slots), 0);
    }

    // Tags start at 1. A slot may be written again only once its readers are known to be done.
    EGP_INLINE void send(int slot, T value, int tag) const {
        const uint64_t stamp = static_cast<uint64_t>(tag) << 32;
        uint32_t halves[PACKETS][2] = {};
        memcpy(halves, &value, sizeof value);
#pragma unroll
        for (int k = 0; k < PACKETS; k++) {
            store_packet(&packets[k * slots + slot],
                         {{stamp | halves[k][0], stamp | halves[k][1]}});
        }
    }

    // Waits for slot_of(0 ... COUNT−1) with all loads in flight. A negative slot gives zero.
    template <int COUNT, class SlotOf>
    EGP_INLINE void receive(T (&values)[COUNT], int tag, SlotOf slot_of) const {
        const uint64_t stamp = static_cast<uint64_t>(tag) << 32;
        const auto has_arrived = [=](const Packet &packet) {
            return static_cast<int>(packet.words[0] >> 32) == tag &&
                   static_cast<int>(packet.words[1] >> 32) == tag;
        };
        Packet seen[COUNT * PACKETS];
#pragma unroll
        for (int i = 0; i < COUNT * PACKETS; i++) {
            seen[i] = slot_of(i / PACKETS) < 0 ? Packet{{stamp, stamp}} : Packet{};
        }
        for (;;) {
#pragma unroll
            for (int i = 0; i < COUNT * PACKETS; i++) {
                if (!has_arrived(seen[i])) {
                    seen[i] = load_packet(&packets[i % PACKETS * slots + slot_of(i / PACKETS)]);
                }
            }
            bool complete = true;
#pragma unroll
            for (const Packet &packet : seen) {
                complete &= has_arrived(packet);
            }
            if (complete) {
                break;
            }
            pause_polling();
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            uint32_t halves[2 * PACKETS];
#pragma unroll
            for (int k = 0; k < 2 * PACKETS; k++) {
                halves[k] = static_cast<uint32_t>(seen[i * PACKETS + k / 2].words[k % 2]);
            }
            memcpy(&values[i], halves, sizeof(T));
        }
    }

    EGP_INLINE T receive(int slot, int tag) const {
        T value[1];
        receive(value, tag, [=](int) { return slot; });
        return value[0];
    }

  private:
    static constexpr int PACKETS = (sizeof(T) + 7) / 8;
    Packet *packets;
    int slots;
};

} // namespace gpu
