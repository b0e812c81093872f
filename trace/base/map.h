/*
 * A hash map from 64-bit keys to 64-bit values, with open addressing. A zeroed map is empty.
 * Every key is allowed; the value MAP_ABSENT is not.
 */
#ifndef MPITRACE_BASE_MAP_H
#define MPITRACE_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/base/status.h"

#define MAP_ABSENT UINT64_MAX

enum { MAP_CACHED_CELLS = 4096, MAP_KEYS_AHEAD = 8 };

struct map_cell {
    uint64_t key, value;
};

/* To visit every entry, walk `capacity` cells and skip those whose value is MAP_ABSENT. */
struct map {
    struct map_cell *cells;
    size_t count, capacity;
    unsigned shift; /* leaves as many bits of a hash as index the cells */
};

/* Folds a value into a hash. Every bit of both reaches every bit of the result. */
static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    uint64_t mixed = (hash ^ 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93 + value;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
    return mixed ^ mixed >> 32;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> map->shift;
}

/* The cell that holds the key, or the free one where it would go. The map must have cells. */
static inline struct map_cell *map_probe(const struct map *map, uint64_t key)
{
    size_t index = map_home(map, key);
    while (
        __builtin_expect(map->cells[index].key != key && map->cells[index].value != MAP_ABSENT, 0))
        index = (index + 1) & (map->capacity - 1);
    return &map->cells[index];
}

static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : MAP_ABSENT;
}

/*
 * Starts to fetch the cell of a key that will soon be wanted, if the map is too big for the cache.
 * Unless it is inlined at once, gcc takes this for a function without effect.
 */
static inline __attribute__((always_inline)) void map_prefetch(const struct map *map, uint64_t key)
{
    if (__builtin_expect(map->capacity > MAP_CACHED_CELLS, 0))
        __builtin_prefetch(&map->cells[map_home(map, key)]);
}

static inline bool map_has_room(const struct map *map)
{
    return 2 * map->count < map->capacity;
}

/* Makes room for `wanted` keys in all. */
trace_status map_reserve(struct map *map, size_t wanted);

/* Sets the cell that map_probe() gave, in a map that has room. */
static inline void map_fill(struct map *map, struct map_cell *cell, uint64_t key, uint64_t value)
{
    map->count += cell->value == MAP_ABSENT;
    *cell = (struct map_cell){key, value};
}

/* Adds the key or replaces its value. */
trace_status map_put(struct map *map, uint64_t key, uint64_t value);

/* The value of a key in a map of counts, where an absent key counts as zero. */
static inline uint64_t map_count(const struct map *map, uint64_t key)
{
    uint64_t count = map_get(map, key);
    return count == MAP_ABSENT ? 0 : count;
}

/* Adds one to a key's count, and gives the count from before. */
static inline trace_status map_increment(struct map *map, uint64_t key, uint64_t *before)
{
    if (!map_has_room(map))
        TRACE_TRY(map_reserve(map, map->count + 1));
    struct map_cell *cell = map_probe(map, key);
    *before = cell->value == MAP_ABSENT ? 0 : cell->value;
    map_fill(map, cell, key, *before + 1);
    return TRACE_OK;
}

/* Removes the key, and returns the value that it had or MAP_ABSENT. */
uint64_t map_take(struct map *map, uint64_t key);

void map_free(struct map *map);

#endif
