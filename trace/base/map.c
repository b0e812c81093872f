#include "trace/base/map.h"

#include <stdlib.h>
#include <string.h>

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const char *bytes = data;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        hash = hash_combine(hash, word);
    }
    return hash_combine(hash, size);
}

trace_status map_reserve(struct map *map, size_t wanted)
{
    if (2 * wanted <= map->capacity)
        return TRACE_OK;
    struct map grown = {.count = map->count, .capacity = 8};
    while (grown.capacity < 2 * wanted)
        grown.capacity *= 2;
    grown.shift = __builtin_clzll(grown.capacity) + 1;
    grown.cells = reallocarray(NULL, grown.capacity, sizeof *grown.cells);
    if (!grown.cells)
        return trace_no_memory();
    memset(grown.cells, 0xff, grown.capacity * sizeof *grown.cells);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->cells[i].value != MAP_ABSENT)
            *map_probe(&grown, map->cells[i].key) = map->cells[i];
    free(map->cells);
    *map = grown;
    return TRACE_OK;
}

trace_status map_put(struct map *map, uint64_t key, uint64_t value)
{
    TRACE_TRY(map_reserve(map, map->count + 1));
    map_fill(map, map_probe(map, key), key, value);
    return TRACE_OK;
}

uint64_t map_take(struct map *map, uint64_t key)
{
    if (map->count == 0)
        return MAP_ABSENT;
    size_t mask = map->capacity - 1, hole = map_probe(map, key) - map->cells;
    uint64_t value = map->cells[hole].value;
    if (value == MAP_ABSENT)
        return value;
    /* Later cells of the run move up, so that no search stops early at the hole. */
    for (size_t i = (hole + 1) & mask; map->cells[i].value != MAP_ABSENT; i = (i + 1) & mask) {
        if (((i - map_home(map, map->cells[i].key)) & mask) >= ((i - hole) & mask)) {
            map->cells[hole] = map->cells[i];
            hole = i;
        }
    }
    map->cells[hole].value = MAP_ABSENT;
    map->count--;
    return value;
}

void map_free(struct map *map)
{
    free(map->cells);
    *map = (struct map){0};
}
