/*
 * Puts trace/base/spill under the C library's functions, for the code that is linked into a
 * command: see LINK_SPILLING in cli.am. Shared libraries, such as an MPI, keep the real ones.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/order.h"
#include "trace/base/spill/sort.h"
#include "trace/base/spill/spill.h"

enum { TRANSFER_BYTES = 1 << 16 };

/* The linker's names for a function and its wrapper are reserved ones in C. */
#define WRAPPED_AS(name, symbol)                                                                   \
    extern __typeof__(name) real_##name __asm__("__real_" #symbol);                                \
    extern __typeof__(name) wrap_##name __asm__("__wrap_" #symbol)
#define WRAPPED(name) WRAPPED_AS(name, name)

WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(reallocarray);
WRAPPED(free);
WRAPPED(qsort);
WRAPPED(qsort_r);
WRAPPED(write);

/* With this, glibc's headers send the calls to other symbols. */
#if _FILE_OFFSET_BITS == 64
WRAPPED_AS(pread, pread64);
WRAPPED_AS(pwrite, pwrite64);
#else
WRAPPED(pread);
WRAPPED(pwrite);
#endif

void *wrap_calloc(size_t count, size_t size)
{
    if (!spill_is_due(count, size, 0))
        return real_calloc(count, size);
    void *block = spill_allocate(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *wrap_realloc(void *items, size_t size)
{
    return pager_holds(items) ? pager_resize(items, size) : real_realloc(items, size);
}

void *wrap_reallocarray(void *items, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    if (pager_holds(items))
        return pager_resize(items, bytes);
    size_t held = malloc_usable_size(items);
    if (!spill_is_due(count, size, held))
        return real_realloc(items, bytes);
    void *block = spill_allocate(bytes);
    if (block && items) {
        memcpy(block, items, held);
        real_free(items);
    }
    return block;
}

void wrap_free(void *block)
{
    if (pager_holds(block))
        pager_free(block);
    else
        real_free(block);
}

static int compare_plainly(const void *left, const void *right, void *compare)
{
    return (*(comparison_fn_t *)compare)(left, right);
}

void wrap_qsort(void *items, size_t count, size_t size, comparison_fn_t compare)
{
    if (!spill_sort(items, count, size, compare_plainly, &compare))
        real_qsort(items, count, size, compare);
}

void wrap_qsort_r(void *items, size_t count, size_t size, sort_comparison *compare, void *context)
{
    if (!spill_sort(items, count, size, compare, context))
        real_qsort_r(items, count, size, compare, context);
}

/* These three may do less than they are asked to, so one piece is enough. */
ssize_t wrap_pread(int file, void *data, size_t size, off_t offset)
{
    if (!pager_holds(data))
        return real_pread(file, data, size, offset);
    char piece[earlier(size, TRANSFER_BYTES) + 1];
    ssize_t done = real_pread(file, piece, sizeof piece - 1, offset);
    memcpy(data, piece, done > 0 ? done : 0);
    return done;
}

ssize_t wrap_pwrite(int file, const void *data, size_t size, off_t offset)
{
    if (!pager_holds(data))
        return real_pwrite(file, data, size, offset);
    char piece[earlier(size, TRANSFER_BYTES) + 1];
    return real_pwrite(file, memcpy(piece, data, sizeof piece - 1), sizeof piece - 1, offset);
}

ssize_t wrap_write(int file, const void *data, size_t size)
{
    if (!pager_holds(data))
        return real_write(file, data, size);
    char piece[earlier(size, TRANSFER_BYTES) + 1];
    return real_write(file, memcpy(piece, data, sizeof piece - 1), sizeof piece - 1);
}
