/*
 * The annotations that a program already has: NVTX's and Kokkos's. They may come before its first
 * MPI call, so the front offers itself as their tool at its start if the program is linked to an
 * MPI, and else at that call. Both read a variable when they start, so the front watches getenv().
 * The environment stays as it is until that call, which may never come.
 */
#ifndef MPITRACE_FRONT_ANNOTATIONS_H
#define MPITRACE_FRONT_ANNOTATIONS_H

#include "pmpi/front/kokkos_abi.h"
#include "pmpi/front/nvtx_abi.h"

/* What the front exports as `mpitrace_annotations`, for the library in pmpi/annotations. */
struct annotation_tools {
    int (*attach_nvtx)(nvtx_table_getter *get_table);
    const struct kokkos_events *kokkos;
};

/* In a section, once the back end is loaded. */
void annotations_connect(void);

/* In a section. Watches new modules too, without waiting for the dynamic linker. */
void annotations_notice_modules(void);

#endif
