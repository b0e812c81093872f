/* Finds the MPI library among the loaded objects, and tells which ABI it has. */
#ifndef MPITRACE_FRONT_LIBRARY_H
#define MPITRACE_FRONT_LIBRARY_H

#include <stdbool.h>

struct mpi_library {
    void *handle;
    const char *path;
    const char *abi; /* the name of its back end, or NULL if it is unknown */
};

/* A definition other than the front's, also in a library loaded with RTLD_LOCAL; or NULL. */
void *library_find_symbol(const char *name);

bool library_find_mpi(struct mpi_library *mpi);

#endif
