/*
 * Writes kernels and copies to the journal. Its streams have neither overlaps nor steps back in
 * time, so a stream of CUDA's gets a further lane for work that overlaps other work or is reported
 * late. For one thread at a time, in a section.
 */
#ifndef MPITRACE_SOURCES_CUDA_LANES_H
#define MPITRACE_SOURCES_CUDA_LANES_H

#include <stdbool.h>
#include <stdint.h>

/* A kernel, a copy or a memset. The ids are CUPTI's. */
struct device_work {
    uint64_t start, end; /* on CUPTI's clock */
    uint64_t region, bytes;
    uint32_t device, context, stream, correlation;
    bool is_transfer;
};

/* No work is written as earlier than this call. */
void lanes_start(void);

/* Best in the order of their starts. Returns false if no lane has room for it. */
bool lanes_write(const struct device_work *work);

/* Makes what was written outlast a kill. */
void lanes_save(void);

#endif
