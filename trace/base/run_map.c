#include "trace/base/run_map.h"

#include <string.h>

/* Adds an unused run, and room for its cell. */
static trace_status add_run(struct run_map *map)
{
    size_t count = map->runs.count + 1;
    TRACE_TRY(array_reserve(&map->runs, count));
    TRACE_TRY(array_reserve(&map->unused, count));
    TRACE_TRY(map_reserve(&map->places, count));
    memset(&map->runs.items[map->runs.count], 0xff, sizeof *map->runs.items);
    map->unused.items[map->unused.count++] = map->runs.count++;
    return TRACE_OK;
}

uint32_t *run_map_value_in_run(struct run_map *map, uint64_t key)
{
    if (map->unused.count == 0 && add_run(map) != TRACE_OK)
        return NULL;
    struct map_cell *cell = map_probe(&map->places, key / RUN_MAP_KEYS);
    if (cell->value == MAP_ABSENT)
        map_fill(&map->places, cell, key / RUN_MAP_KEYS, map->unused.items[--map->unused.count]);
    return &map->runs.items[cell->value].values[key % RUN_MAP_KEYS];
}

void run_map_free(struct run_map *map)
{
    map_free(&map->places);
    array_free(&map->runs);
    array_free(&map->unused);
}
