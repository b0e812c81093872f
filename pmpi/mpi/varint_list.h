/* A list of varints for one record of a definition. It is small enough for any thread's stack. */
#ifndef MPITRACE_MPI_VARINT_LIST_H
#define MPITRACE_MPI_VARINT_LIST_H

#include <stdbool.h>
#include <stddef.h>

#include "trace/base/varint.h"

struct varint_list {
    size_t size;
    uint8_t bytes[248];
};

static inline void varint_list_add(struct varint_list *list, uint64_t number)
{
    list->size = varint_put(list->bytes + list->size, number) - list->bytes;
}

/* Whether fewer than three more numbers are sure to fit. */
static inline bool varint_list_is_full(const struct varint_list *list)
{
    return list->size + 3 * (size_t)VARINT_MAX_SIZE > sizeof list->bytes;
}

#endif
