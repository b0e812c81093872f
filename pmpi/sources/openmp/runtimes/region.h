/* What the threads of a team are handed in place of a parallel region's own data. */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_REGION_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_REGION_H

#include "pmpi/guest/thunk.h"
#include "pmpi/sources/openmp/constructs.h"

/* A cache line that has changed costs the other threads a miss. With GCC's interface they read one.
 */
struct parallel_region {
    _Alignas(64) const struct numbering *numbering;
    uintptr_t argument;    /* GCC's only one, or how many there are with LLVM's interface */
    struct team_fork fork; /* has the body */
    uintptr_t arguments[THUNK_REGISTERS - 2]; /* the runtime adds two in front */
    const uintptr_t *stack_arguments;
};

#endif
