/* Records the ranges of NVTX and Kokkos, which the front passes on, as regions. */
#ifndef MPITRACE_SOURCES_REGIONS_RANGES_H
#define MPITRACE_SOURCES_REGIONS_RANGES_H

#include "pmpi/front/backend.h"

/* Both in a section, and in this order. */
void ranges_connect(const struct front_services *front);
void ranges_prepare(void);

/* The front lets no second mark in while a thread is in one of these. */
void ranges_begin(const struct mark_range *range);
void ranges_end(uint64_t key);

#endif
