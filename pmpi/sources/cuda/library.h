/* Finds the CUDA driver in the process, and loads a CUPTI that fits it. For sections. */
#ifndef MPITRACE_SOURCES_CUDA_LIBRARY_H
#define MPITRACE_SOURCES_CUDA_LIBRARY_H

#include <stdbool.h>

#include "pmpi/sources/cuda/cupti.h"

#define CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__);
struct cuda_functions {
    CUPTI_FUNCTIONS(CUDA_MEMBER)
    CUDA_DRIVER_FUNCTIONS(CUDA_MEMBER)
};
#undef CUDA_MEMBER

extern __attribute__((visibility("hidden"))) struct cuda_functions cuda;

bool cuda_is_driver(const char *path);

/* The path of the driver that the process has loaded since the last call, or NULL. */
const char *cuda_find_driver(void);

/*
 * Fills in `cuda`, or else says why the kernels are not recorded.
 * `named` is the user's choice of a file or a folder, or NULL.
 */
bool cuda_load(const char *driver_path, const char *named);

/* Adds a reason to PROPERTY_GPU_UNRECORDED, or replaces the one that has this format. */
void cuda_set_unrecorded(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
