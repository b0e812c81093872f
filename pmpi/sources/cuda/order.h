/*
 * When the host launched work, and when it saw work finished. CUPTI's conversion of a device's
 * clock is a few microseconds off, and these bounds keep causes before their effects. Any thread
 * may add to the logs, without a lock. They hold the latest entries only.
 */
#ifndef MPITRACE_SOURCES_CUDA_ORDER_H
#define MPITRACE_SOURCES_CUDA_ORDER_H

#include <stdbool.h>
#include <stdint.h>

#define ORDER_ANY_STREAM UINT32_MAX

/* Times are in ticks; the ids are CUPTI's. */
struct launch {
    uint64_t entered, returned; /* the second is UINT64_MAX until then */
    uint32_t correlation;
    uint32_t stream; /* of a graph, whose parts run on others; or else ORDER_ANY_STREAM */
    bool is_paused;
};

/* All work on a stream whose launch had returned by `since` was over when `returned`. */
struct synchronisation {
    uint64_t since, returned;
    uint32_t context, stream;
    uint32_t correlation; /* of the call, since a blocking copy waits for its own work too */
};

/* Returns false without memory. */
bool order_open(void);

/* The place of the launch with this id, which may hold an older one. */
struct launch *order_launch(uint32_t correlation);

void order_add_synchronisation(struct synchronisation added);

/* An event stands for a synchronisation but for its `returned`, until it is recorded again. */
void order_set_event(const void *event, struct synchronisation recorded);
bool order_find_event(const void *event, struct synchronisation *recorded);

/*
 * The earliest moment, from `earliest` to `end`, at which the host had seen the launch's work on
 * that stream finished. Otherwise `end`.
 */
uint64_t order_latest_end(const struct launch *launch, uint32_t context, uint32_t stream,
                          uint64_t earliest, uint64_t end);

#endif
