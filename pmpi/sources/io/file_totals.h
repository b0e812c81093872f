/*
 * A thread's sums of short operations. They are kept by site, which here is a function, a call path
 * and a file, and within that by the highest bit of the size and by whether they were buffered.
 */
#ifndef MPITRACE_SOURCES_IO_FILE_TOTALS_H
#define MPITRACE_SOURCES_IO_FILE_TOTALS_H

#include "pmpi/record/thread.h"
#include "pmpi/sources/io/wrapped.h"

enum { FILE_SITE_BITS = 9, FILE_SIZE_CLASSES = 18 };

/* Larger operations are never folded. */
enum { FILE_MOST_FOLDED_BYTES = (1 << (FILE_SIZE_CLASSES - 1)) - 1 };

struct file_site_key {
    struct file_function *function; /* NULL in a free cell */
    uintptr_t address;
    uint32_t callers, file;
};

struct file_total {
    uint64_t count, bytes, ticks, format_ticks, first, last;
};

struct file_site {
    struct file_site_key key;
    uint64_t generation; /* of the stream, for which `call` holds */
    struct stream_reference call;
    uint32_t flags; /* those that all of its totals have */
    uint64_t used;  /* a bit for each of `totals` */
    struct file_total *totals;
    struct file_site *next_used;
};

/* Zeroed, it is empty. */
struct file_totals {
    struct file_site *used;
    uint64_t since; /* when the first of them began */
    size_t site_count;
    struct file_site sites[1 << FILE_SITE_BITS];
    struct file_total storage[1 << (FILE_SITE_BITS - 1)][2 * FILE_SIZE_CLASSES];
};

STREAM_INLINE bool file_site_has_key(const struct file_site *site, struct file_site_key key)
{
    return likely(site->key.function == key.function && site->key.address == key.address &&
                  site->key.callers == key.callers && site->key.file == key.file);
}

/* The key's cell, which is free if the site is new. */
STREAM_INLINE struct file_site *file_totals_probe(struct file_totals *totals,
                                                  struct file_site_key key)
{
    uint64_t hash = path_key(key.address, (uint64_t)key.callers << 32 | key.file);
    for (size_t cell = hash >> (64 - FILE_SITE_BITS);; cell++) {
        struct file_site *site = &totals->sites[cell % (1 << FILE_SITE_BITS)];
        if (file_site_has_key(site, key) || !site->key.function)
            return site;
    }
}

/* It makes room for a new site by writing and dropping all others. */
struct file_site *file_totals_find_site(struct file_totals *totals, struct thread *thread,
                                        struct file_site_key key);

/* `one` has a count of 1. */
STREAM_INLINE void file_totals_add(struct file_totals *totals, struct file_site *site,
                                   bool is_buffered, struct file_total one)
{
    unsigned index = 2 * (63 - __builtin_clzll(2 * one.bytes + 1)) + is_buffered;
    struct file_total *total = &site->totals[index];
    if (unlikely(!(site->used >> index & 1))) {
        if (!totals->used)
            totals->since = one.first;
        if (!site->used) {
            site->next_used = totals->used;
            totals->used = site;
        }
        site->used |= UINT64_C(1) << index;
        *total = one;
        return;
    }
    total->count++;
    total->bytes += one.bytes;
    total->ticks += one.ticks;
    total->format_ticks += one.format_ticks;
    total->last = one.last;
}

/* The journal_file_flags of an operation at that site: those given, and whether it synced. */
uint64_t file_site_flags(const struct file_site_key *key, unsigned flags);

void file_total_write(struct thread *thread, const struct file_site_key *key, unsigned flags,
                      const struct file_total *total);

/* Writes and empties them. */
void file_totals_write(struct file_totals *totals, struct thread *thread);

#endif
