/* The MPI functions that a back end wraps. The table is generated, and sorted by name. */
#ifndef MPITRACE_RECORD_FUNCTIONS_H
#define MPITRACE_RECORD_FUNCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct function {
    void *next; /* where the program's calls go: another tool's wrapper, or `real` */
    void *real;
    void *wrapper;
    const char *name, *group;
    uint8_t role;             /* OTF2_RegionRole */
    bool is_poll;             /* its failed calls can be folded */
    bool is_used_by_bindings; /* Fortran bindings also call it for their own purposes */
    bool is_abort;            /* it may be called by a signal handler, and does not return */
    bool is_excluded;
    _Atomic bool is_defined;
};

extern __attribute__((visibility("hidden"))) struct function functions[];
extern const size_t function_count;

struct function *functions_find(const char *name);

/* Marks the functions that MPITRACE_EXCLUDE names. */
void functions_apply_exclusions(void);

#endif
