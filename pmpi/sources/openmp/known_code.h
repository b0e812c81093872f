/*
 * The code in which a thread has met constructs. The merger needs the definition of its module, and
 * finding that takes a section, so each thread remembers the last few.
 */
#ifndef MPITRACE_SOURCES_OPENMP_KNOWN_CODE_H
#define MPITRACE_SOURCES_OPENMP_KNOWN_CODE_H

#include "pmpi/guest/guest.h"
#include "pmpi/record/modules.h"

enum { KNOWN_CODE_MOST = 16 };

/* Zeroed at first. */
struct known_code {
    unsigned unloaded; /* modules_unloaded, when they were found */
    uint32_t found;
    struct address_range segments[KNOWN_CODE_MOST];
};

void known_code_search(struct known_code *code, uintptr_t address);

/* Defines the module that holds the address, unless that is done. */
static inline void known_code_define(struct known_code *code, uintptr_t address)
{
    if (unlikely(address < code->segments[0].start || address >= code->segments[0].end) ||
        unlikely(code->unloaded != atomic_load_explicit(&modules_unloaded, memory_order_relaxed)))
        known_code_search(code, address);
}

#endif
