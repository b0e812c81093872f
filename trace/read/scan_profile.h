/*
 * Keeps a location's samples and the readings of its metrics. A rank's resources have a location of
 * their own in the archive, but in the model they are on the timeline of its first thread.
 */
#ifndef MPITRACE_READ_SCAN_PROFILE_H
#define MPITRACE_READ_SCAN_PROFILE_H

#include "trace/read/scan.h"

/* How much there was of each before the resources. */
struct resources_start {
    size_t readings, calls, visits, samples;
};

/* Read the resources' events between these two, after those of the first thread, `location`. */
struct resources_start scan_begin_resources(struct scan *scan, uint32_t location);
trace_status scan_end_resources(struct scan *scan, const struct resources_start *start);

#endif
