/*
 * Reads a location's local definitions, and applies them to its events: mapping tables turn its
 * numbers into global ones, and clock offsets correct its times.
 */
#ifndef MPITRACE_OTF2_LOCAL_DEFINITIONS_H
#define MPITRACE_OTF2_LOCAL_DEFINITIONS_H

#include <otf2/otf2.h>

#include "trace/base/map.h"
#include "trace/otf2/archive_reader.h"
#include "trace/otf2/chunk_reader.h"

struct mapping {
    ARRAY(uint64_t) dense;
    struct map sparse;
};

struct clock_offset {
    uint64_t time;
    int64_t offset;
};

struct local_definitions {
    struct mapping mappings[OTF2_MAPPING_MAX];
    ARRAY(struct clock_offset) offsets;
    size_t interval; /* the last time was nearest to this offset and the next */
};

/* Reads an open file into definitions that are empty. */
trace_status local_definitions_read(struct local_definitions *local, struct chunk_reader *file);

/* Replaces them by a location's, which need not exist. It reads none from a big-endian `file`. */
trace_status local_definitions_load(struct local_definitions *local, struct chunk_reader *file,
                                    const struct archive_reader *archive, uint64_t location);

/* Leaves them empty. */
void local_definitions_free(struct local_definitions *local);

/* A number that has no mapping stands for itself. */
static inline uint64_t local_definitions_map(const struct local_definitions *local,
                                             OTF2_MappingType type, uint64_t number)
{
    const struct mapping *mapping = &local->mappings[type];
    if (number < mapping->dense.count)
        return mapping->dense.items[number];
    uint64_t found = map_get(&mapping->sparse, number);
    return found == MAP_ABSENT ? number : found;
}

uint64_t local_definitions_interpolate(struct local_definitions *local, uint64_t time);

/* Times must be given in their order. Like OTF2, this ignores a single offset. */
static inline uint64_t local_definitions_time(struct local_definitions *local, uint64_t time)
{
    return local->offsets.count < 2 ? time : local_definitions_interpolate(local, time);
}

#endif
