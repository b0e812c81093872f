/*
 * The OpenMP runtimes of the process. There can be several, such as a Python package's own copy of
 * libgomp beside the system's, and each knows only its own threads.
 */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_RUNTIME_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_RUNTIME_H

#include "pmpi/guest/rebind.h"

/* How a thread learns its place in a team, or its team's place in a league. */
struct numbering {
    int (*index)(void);
    int (*size)(void);
};

struct runtime {
    struct numbering threads;
    struct numbering teams; /* NULL in libgomp, which runs one team after the other */
    int (*in_parallel)(void);
    int (*count_all_threads)(void *location); /* NULL in libgomp */
    /* Their addresses stand for the locks that have no name. */
    char critical_lock, atomic_lock;
};

/* Notes an object that is a runtime. Returns whether its calls are the program's own. */
bool runtime_admit(const struct elf_object *object);

/* The runtime behind an import, or NULL once it has been noted why that cannot be wrapped. */
const struct runtime *runtime_find(const struct import *import);

/* Whether the calling thread is in a parallel region of one that has been found. */
bool runtime_any_is_in_parallel(void);

#endif
