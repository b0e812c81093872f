#include "pmpi/record/cost.h"

#include "pmpi/record/clock.h"
#include "pmpi/record/stream.h"

enum { ROUNDS = 8, CALLS = 100, LONGEST_CALL = 64 };

unsigned cost_estimate_call(void)
{
    static struct stream stream = {.generation = 256};
    static _Alignas(struct journal_slot) uint8_t memory[sizeof *stream.slot + CALLS * LONGEST_CALL];
    stream.slot = (struct journal_slot *)memory;
    stream.limit = memory + sizeof memory;
    uint64_t quickest = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        stream.cursor = stream.slot->records;
        uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC);
        for (int i = 0; i < CALLS; i++) {
            stream_put_at(&stream, JOURNAL_ENTER, clock_now(), FIELDS(0, 0));
            stream_put(&stream, JOURNAL_SEND, FIELDS(0, 0, 0, 0));
            stream_leave(&stream, clock_now());
        }
        uint64_t took = clock_nanoseconds(CLOCK_MONOTONIC) - began;
        quickest = took < quickest ? took : quickest;
    }
    return (quickest + CALLS - 1) / CALLS;
}
