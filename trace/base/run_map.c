#include "trace/base/run_map.h"

#include <string.h>

trace_status run_map_reserve(struct run_map *map)
{
    size_t count = map->runs.count + 1;
    TRACE_TRY(array_reserve(&map->runs, count));
    TRACE_TRY(array_reserve(&map->unused, count));
    TRACE_TRY(map_reserve(&map->places, count));
    memset(&map->runs.items[map->runs.count], 0xff, sizeof *map->runs.items);
    map->unused.items[map->unused.count++] = map->runs.count++;
    return TRACE_OK;
}

void run_map_free(struct run_map *map)
{
    map_free(&map->places);
    array_free(&map->runs);
    array_free(&map->unused);
}
