#include "pmpi/mpi/handles.h"

#include <stdlib.h>
#include <string.h>

bool handles_are_shared;

/* Objects are allocated in batches. One by one, they would be scattered among the MPI's own. */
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

static bool find_spare(struct handle_table *table, size_t size)
{
    char *batch = table->spare ? NULL : malloc(ALLOCATED_AT_ONCE * size);
    if (!batch)
        return table->spare != NULL;
    for (size_t i = ALLOCATED_AT_ONCE; i-- > 0;)
        keep_spare(table, batch + i * size);
    return true;
}

void *handles_add(struct handle_table *table, uint64_t key, const void *object, size_t size)
{
    KEEP_ERRNO;
    handles_lock(table);
    struct handles_spare *copy = find_spare(table, size) ? table->spare : NULL;
    bool is_entered = copy && map_put(&table->objects, key, (uintptr_t)copy) == TRACE_OK;
    if (is_entered) {
        table->spare = copy->next;
        memcpy(copy, object, size);
    }
    handles_unlock(table);
    return is_entered ? copy : NULL;
}

static void take_if_current(struct handle_table *table, uint64_t key, const void *object)
{
    if (handles_object(map_get(&table->objects, key)) == object)
        map_take(&table->objects, key);
}

void handles_remove(struct handle_table *table, uint64_t key, void *object)
{
    handles_lock(table);
    take_if_current(table, key, object);
    keep_spare(table, object);
    handles_unlock(table);
}

void handles_unlink(struct handle_entry entry)
{
    if (!entry.object)
        return;
    handles_lock(entry.table);
    take_if_current(entry.table, entry.key, entry.object);
    handles_unlock(entry.table);
}
