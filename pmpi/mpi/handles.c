#include "pmpi/mpi/handles.h"

#include <stdlib.h>
#include <string.h>

bool handles_are_shared;

void *handles_add(struct handle_table *table, uint64_t key, const void *object, size_t size)
{
    KEEP_ERRNO;
    void *copy = malloc(size);
    if (!copy)
        return NULL;
    memcpy(copy, object, size);
    handles_lock(table);
    trace_status status = map_put(&table->objects, key, (uintptr_t)copy);
    handles_unlock(table);
    if (status == TRACE_OK)
        return copy;
    free(copy);
    return NULL;
}

void handles_remove(struct handle_table *table, uint64_t key, void *object)
{
    handles_lock(table);
    if (handles_object(map_get(&table->objects, key)) == object)
        map_take(&table->objects, key);
    handles_unlock(table);
    free(object);
}
