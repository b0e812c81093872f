/*
 * Kokkos's regions, sections, kernels, copies and fences. kokkos.c has the callbacks, and
 * kokkos_attach.c hands them to Kokkos.
 *
 * No value of Kokkos's variables is harmless. By its version and build it warns about one, ignores
 * the other, aborts if the user names another tool, or drops the callbacks that the program has
 * set. So we set none. We wait until Kokkos::initialize() reads them, and then set our callbacks as
 * a program would. A tool that the user has named is loaded after that, and replaces them.
 */
#ifndef MPITRACE_FRONT_KOKKOS_H
#define MPITRACE_FRONT_KOKKOS_H

#include "pmpi/front/kokkos_abi.h"

extern const struct kokkos_events kokkos_callbacks;

/* Before each of the program's calls of getenv(), with its return address. */
void kokkos_notice_getenv(const char *name, void *caller);

/* In a section, once MPI is called. From now on, says so if a Kokkos cannot be recorded. */
void kokkos_allow_warning(void);

#endif
