/* What the threads of a team are handed in place of a parallel region's own data. */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_REGION_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_REGION_H

#include "pmpi/guest/thunk.h"
#include "pmpi/sources/openmp/constructs.h"

struct parallel_region {
    uintptr_t reductions; /* GOMP_parallel_reductions() reads the first word of the data */
    const void *body;
    const struct numbering *numbering;
    const uintptr_t *stack_arguments;
    size_t stack_count;
    uintptr_t arguments[THUNK_REGISTERS - 2]; /* but for the two that LLVM's runtime adds */
    struct team_fork fork;
};

#endif
