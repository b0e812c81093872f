/*
 * A map from 64-bit keys to 32-bit indexes, for keys that come in runs of neighbours. Those share a
 * cache line and one cell of a hash map, so it is smaller than that alone, and touched less widely.
 * Before them is a small table with one place for each key, which is quicker while keys are few. A
 * zeroed map is empty.
 */
#ifndef MPITRACE_BASE_RUN_MAP_H
#define MPITRACE_BASE_RUN_MAP_H

#include "trace/base/array.h"
#include "trace/base/map.h"

#define RUN_MAP_ABSENT UINT32_MAX

enum { RUN_MAP_KEYS = 16, RUN_MAP_FRONT_BITS = 10 };

struct key_run {
    uint32_t values[RUN_MAP_KEYS];
};

struct front_cell {
    uint32_t value;
    bool is_used;
    uint64_t key;
};

struct run_map {
    struct front_cell front[1 << RUN_MAP_FRONT_BITS];
    struct map places; /* in `runs`; it has room for all */
    ARRAY(struct key_run) runs;
    ARRAY(uint32_t) unused; /* runs without a key; it has room for all */
};

/* run_map_value() for a key that is not at the front. */
uint32_t *run_map_value_in_run(struct run_map *map, uint64_t key);

static inline struct front_cell *run_map_front(struct run_map *map, uint64_t key)
{
    return &map->front[key * 0x9e3779b97f4a7c15 >> (64 - RUN_MAP_FRONT_BITS)];
}

/* Where the key's value is, or is to be stored if that is RUN_MAP_ABSENT. NULL without memory. */
static inline __attribute__((always_inline)) uint32_t *run_map_value(struct run_map *map,
                                                                     uint64_t key)
{
    struct front_cell *front = run_map_front(map, key);
    if (front->is_used && front->key == key)
        return &front->value;
    if (!front->is_used && map_get(&map->places, key / RUN_MAP_KEYS) == MAP_ABSENT) {
        *front = (struct front_cell){RUN_MAP_ABSENT, true, key};
        return &front->value;
    }
    return run_map_value_in_run(map, key);
}

/* The value of a key, or RUN_MAP_ABSENT. */
static inline uint32_t run_map_get(struct run_map *map, uint64_t key)
{
    const struct front_cell *front = run_map_front(map, key);
    if (front->is_used && front->key == key)
        return front->value;
    uint64_t run = map_get(&map->places, key / RUN_MAP_KEYS);
    return run == MAP_ABSENT ? RUN_MAP_ABSENT : map->runs.items[run].values[key % RUN_MAP_KEYS];
}

/* Removes a key, given where run_map_value() has just found its value. */
static inline void run_map_remove(struct run_map *map, uint64_t key, uint32_t *value)
{
    struct front_cell *front = run_map_front(map, key);
    if (value == &front->value) {
        front->is_used = false;
        return;
    }
    const struct key_run *run = (const void *)(value - key % RUN_MAP_KEYS);
    uint32_t common = *value = RUN_MAP_ABSENT;
    for (int i = 0; i < RUN_MAP_KEYS; i++)
        common &= run->values[i];
    if (common == RUN_MAP_ABSENT)
        map->unused.items[map->unused.count++] = map_take(&map->places, key / RUN_MAP_KEYS);
}

void run_map_free(struct run_map *map);

#endif
