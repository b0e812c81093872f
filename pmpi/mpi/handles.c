#include "pmpi/mpi/handles.h"

#include <stdlib.h>
#include <string.h>

bool handles_are_shared;

/* Objects lie side by side. Between the MPI's own, each would be on a page to itself. */
enum { ALLOCATED_AT_ONCE = 64 };

struct handles_spare {
    struct handles_spare *next;
};

static void keep_spare(struct handle_table *table, void *memory)
{
    struct handles_spare *spare = memory;
    spare->next = table->spare;
    table->spare = spare;
}

void *handles_add(struct handle_table *table, uint64_t key, const void *object, size_t size)
{
    KEEP_ERRNO;
    handles_lock(table);
    char *batch = table->spare ? NULL : malloc(ALLOCATED_AT_ONCE * size);
    for (size_t i = ALLOCATED_AT_ONCE; batch && i-- > 0;)
        keep_spare(table, batch + i * size);
    void *copy = NULL;
    if (table->spare && map_put(&table->objects, key, (uintptr_t)table->spare) == TRACE_OK) {
        copy = table->spare;
        table->spare = table->spare->next;
        memcpy(copy, object, size);
    }
    handles_unlock(table);
    return copy;
}

void handles_remove(struct handle_table *table, uint64_t key, void *object)
{
    handles_lock(table);
    if (handles_object(map_get(&table->objects, key)) == object)
        map_take(&table->objects, key);
    keep_spare(table, object);
    handles_unlock(table);
}
