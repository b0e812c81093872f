/*
 * Keeps a rank's journal within its budget, however long the run. Up to nearly that size, blocks
 * are appended and only noted here. From then on their space is reused. What stays is the start,
 * the detail windows (grid.h) and each stream's latest blocks. The rest is added to totals
 * (sweep.h), heartbeats are thinned, and definitions that nothing uses are dropped (thin.h).
 *
 * This folder allocates only with mmap(), and reaches the file through its host. Unless they say
 * otherwise, its functions are for one thread at a time. That thread may be abandoned anywhere.
 */
#ifndef MPITRACE_BUDGET_BUDGET_H
#define MPITRACE_BUDGET_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

#include "trace/journal/format.h"

enum {
    BUDGET_LEAST = 128 << 10, /* a smaller one has no room for totals */
    BUDGET_EXHAUSTED = -1,    /* in place of an errno: not even they fit */
};

/* `write` and `read` return an errno, or 0. They set and check the checksum. */
struct budget_host {
    int (*write)(uint64_t offset, const struct journal_block *head, const void *records);
    int (*read)(uint64_t offset, struct journal_block *head, void *records, uint32_t size);
    void (*erase)(uint64_t offset, uint64_t size);
    /* Copies each block that is being filled into `copy`, and calls `visit`. May fail. */
    bool (*each_slot)(struct journal_block *copy, void (*visit)(void));
};

struct budget_block {
    const struct journal_block *head;
    const void *records;
    uint64_t time; /* none of its records is later */
    bool ends_between_calls;
};

/* Returns the size up to which blocks may simply be appended. */
uint64_t budget_open(uint64_t size, const struct budget_host *host);

/* The most that a stream's slot should grow to. For any thread. */
uint32_t budget_slot_size(uint64_t size);

/* For a block that was simply appended. For any thread. Returns false without memory. */
bool budget_note(const struct budget_block *block, uint64_t offset);

/* Once, when simple appending ends, with the size that the file has or is about to have. */
void budget_reuse(uint64_t file_size);

/* False while only a start and a stop decide what is kept. */
bool budget_is_reached(void);

/* After that. Returns an errno, BUDGET_EXHAUSTED or 0. After a failure it stores nothing more. */
int budget_store(const struct budget_block *block);

/* After the last block: totals what lies outside the start and stop, and completes the manifests.
 */
int budget_finish(void);

#endif
