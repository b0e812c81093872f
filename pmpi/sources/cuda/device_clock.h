/*
 * Turns CUPTI's times, which follow the time of day, into the tracer's ticks: by straight lines
 * between the latest readings of both clocks. For one thread at a time, in a section.
 */
#ifndef MPITRACE_SOURCES_CUDA_DEVICE_CLOCK_H
#define MPITRACE_SOURCES_CUDA_DEVICE_CLOCK_H

#include <stdint.h>

void device_clock_read(void);

/* After a reading. No result is later than the last of those. */
uint64_t device_clock_to_ticks(uint64_t nanoseconds);

#endif
