/* Tables from the handles of the MPI that this back end is compiled for to the tracer's objects. */
#ifndef MPITRACE_MPI_HANDLES_H
#define MPITRACE_MPI_HANDLES_H

#include <mpi.h>

#include "pmpi/guest/guest.h"
#include "trace/base/map.h"

/* A handle is an int in one ABI and a pointer in another. */
#define HANDLE_KEY(handle) ((uint64_t)(uintptr_t)(handle))

/* Whether several threads may be in MPI at once. Only then are the tables locked. */
extern __attribute__((visibility("hidden"))) bool handles_are_shared;

struct handle_table {
    struct map objects;
    pthread_mutex_t lock;
    struct handles_spare *spare; /* memory for objects */
};

#define HANDLE_TABLE_EMPTY                                                                         \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

static inline void handles_lock(struct handle_table *table)
{
    if (unlikely(handles_are_shared))
        pthread_mutex_lock(&table->lock);
}

static inline void handles_unlock(struct handle_table *table)
{
    if (unlikely(handles_are_shared))
        pthread_mutex_unlock(&table->lock);
}

/* A value of `objects` as a pointer, or NULL. */
static inline void *handles_object(uint64_t value)
{
    return value == MAP_ABSENT ? NULL : (void *)(uintptr_t)value;
}

static inline void *handles_find(struct handle_table *table, uint64_t key)
{
    handles_lock(table);
    uint64_t value = map_get(&table->objects, key);
    handles_unlock(table);
    return handles_object(value);
}

/* Enters a copy of an object and returns it, or NULL without memory. A table has one `size`. */
void *handles_add(struct handle_table *table, uint64_t key, const void *object, size_t size);

/* Frees an object after its handle. Another thread may have been given that handle by now. */
void handles_remove(struct handle_table *table, uint64_t key, void *object)
    __attribute__((nonnull));

/* What a handle stood for before an inner call freed it. `object` may be NULL. */
struct handle_entry {
    struct handle_table *table;
    uint64_t key;
    void *object;
};

/* `handle` points to one, or is NULL. */
#define HANDLE_ENTRY(table, handle)                                                                \
    ((handle) ? (struct handle_entry){table, HANDLE_KEY(*(handle)),                                \
                                      handles_find(table, HANDLE_KEY(*(handle)))}                  \
              : (struct handle_entry){0})

/* The object is not freed: the inner call may serve one of the program's, which still uses it. */
void handles_unlink(struct handle_entry entry);

#endif
