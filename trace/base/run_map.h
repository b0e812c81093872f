/*
 * A map from 64-bit keys to 32-bit indexes, for keys that come in runs of neighbours. Those share a
 * cache line and one cell of a hash map, so it is smaller than that alone, and touched less widely.
 * A zeroed one is empty.
 */
#ifndef MPITRACE_BASE_RUN_MAP_H
#define MPITRACE_BASE_RUN_MAP_H

#include "trace/base/array.h"
#include "trace/base/map.h"

#define RUN_MAP_ABSENT UINT32_MAX

enum { RUN_MAP_KEYS = 16 };

struct key_run {
    uint32_t values[RUN_MAP_KEYS];
};

struct run_map {
    struct map places; /* in `runs`; it has room for all */
    ARRAY(struct key_run) runs;
    ARRAY(uint32_t) unused; /* runs without a key; it has room for all */
};

/* Makes sure that there is an unused run, and a cell for it. */
trace_status run_map_reserve(struct run_map *map);

/* Where the key's value is, or is to be stored if that is RUN_MAP_ABSENT. NULL without memory. */
static inline uint32_t *run_map_value(struct run_map *map, uint64_t key)
{
    if (map->unused.count == 0 && run_map_reserve(map) != TRACE_OK)
        return NULL;
    struct map_cell *cell = map_probe(&map->places, key / RUN_MAP_KEYS);
    if (cell->value == MAP_ABSENT)
        map_fill(&map->places, cell, key / RUN_MAP_KEYS, map->unused.items[--map->unused.count]);
    return &map->runs.items[cell->value].values[key % RUN_MAP_KEYS];
}

/* The value of a key that is present. */
static inline uint32_t run_map_get(const struct run_map *map, uint64_t key)
{
    return map->runs.items[map_get(&map->places, key / RUN_MAP_KEYS)].values[key % RUN_MAP_KEYS];
}

/* Removes a key, given where run_map_value() has just found its value. */
static inline void run_map_remove(struct run_map *map, uint64_t key, uint32_t *value)
{
    const struct key_run *run = (const void *)(value - key % RUN_MAP_KEYS);
    uint32_t common = *value = RUN_MAP_ABSENT;
    for (int i = 0; i < RUN_MAP_KEYS; i++)
        common &= run->values[i];
    if (common == RUN_MAP_ABSENT)
        map->unused.items[map->unused.count++] = map_take(&map->places, key / RUN_MAP_KEYS);
}

void run_map_free(struct run_map *map);

#endif
