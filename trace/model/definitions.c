#include "trace/model/definitions.h"

#include <errno.h>
#include <string.h>

#include "trace/base/order.h"

const char *definitions_property(const struct definitions *defs, uint32_t rank, const char *name)
{
    size_t first = 0, end = defs->properties.count;
    if (rank != NONE) {
        first = defs->ranks.items[rank].first_property;
        end = first + defs->ranks.items[rank].properties;
    }
    while (end > first && defs->properties.items[--end].rank == rank)
        if (!strcmp(defs->properties.items[end].name, name))
            return defs->properties.items[end].value;
    return NULL;
}

bool definitions_number(const struct definitions *defs, uint32_t rank, const char *name,
                        uint64_t *value)
{
    const char *text = definitions_property(defs, rank, name);
    if (!text || *text < '0' || *text > '9')
        return false;
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    if (errno)
        return false;
    *value = number;
    return true;
}

const struct group *definitions_peers(const struct definitions *defs, uint32_t comm, uint32_t rank)
{
    const struct communicator *found = &defs->comms.items[comm];
    const struct group *group = &defs->groups.items[found->group];
    if (found->remote_group != NONE &&
        bsearch(&rank, group->sorted, group->size, sizeof rank, compare_indexes))
        return &defs->groups.items[found->remote_group];
    return group;
}

const char *file_short_name(const struct definitions *defs, uint32_t file)
{
    const char *path = file == NONE ? "a file" : defs->files.items[file].name;
    const char *name = basename(path);
    return *name && strcmp(name, "*") != 0 ? name : path;
}

void definitions_free(struct definitions *defs)
{
    for (size_t i = 0; i < defs->groups.count; i++) {
        free(defs->groups.items[i].ranks);
        free(defs->groups.items[i].sorted);
    }
    array_free(&defs->ranks);
    array_free(&defs->locations);
    array_free(&defs->hosts);
    array_free(&defs->devices);
    array_free(&defs->regions);
    array_free(&defs->contexts);
    array_free(&defs->groups);
    array_free(&defs->comms);
    array_free(&defs->files);
    array_free(&defs->metrics);
    array_free(&defs->properties);
    pool_free(&defs->texts);
}

/* Equal texts have equal addresses. */
trace_status definitions_descend(struct definitions *defs, struct map *added, struct context frame,
                                 uint32_t *path)
{
    uint64_t key[] = {*path,
                      frame.region,
                      frame.line,
                      (uintptr_t)frame.file,
                      (uintptr_t)frame.module,
                      (uintptr_t)frame.offset};
    uint64_t hash = hash_bytes(0, key, sizeof key), found = map_get(added, hash);
    frame.parent = *path;
    *path = found == MAP_ABSENT ? defs->contexts.count : found;
    if (found != MAP_ABSENT)
        return TRACE_OK;
    TRACE_TRY(array_push(&defs->contexts, frame));
    return map_put(added, hash, *path);
}
