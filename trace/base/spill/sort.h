/* Sorts an array that may be larger than the memory, in passes that read and write in order. */
#ifndef MPITRACE_BASE_SPILL_SORT_H
#define MPITRACE_BASE_SPILL_SORT_H

#include <stdbool.h>
#include <stddef.h>

typedef int sort_comparison(const void *left, const void *right, void *context);

/*
 * As qsort_r(), which would take a second array from the heap. Equal items keep their order, as
 * they do in glibc's. Returns false, having done nothing, where qsort_r() will do.
 */
bool spill_sort(void *items, size_t count, size_t size, sort_comparison *compare, void *context);

#endif
