#include "trace/model/operation.h"

static int compare_operations(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    return a->call != b->call   ? COMPARE(a->call, b->call)
           : a->kind != b->kind ? COMPARE(a->kind, b->kind)
                                : COMPARE(a->index, b->index);
}

static inline trace_status append(void *context, const struct rank *rank,
                                  struct operation operation)
{
    (void)rank;
    return array_push((operation_array *)context, operation);
}

trace_status rank_list_operations(const struct rank *rank, operation_array *operations)
{
    operations->count = 0;
    TRACE_TRY(rank_visit_operations(rank, append, operations));
    array_sort(operations, compare_operations);
    return TRACE_OK;
}
