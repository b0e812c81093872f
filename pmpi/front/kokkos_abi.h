/* The part of Kokkos's interface for tools that we use. It has not changed since version 3.4. */
#ifndef MPITRACE_FRONT_KOKKOS_ABI_H
#define MPITRACE_FRONT_KOKKOS_ABI_H

#include <stdbool.h>
#include <stdint.h>

#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define KOKKOS_OLD_VARIABLE "KOKKOS_PROFILE_LIBRARY" /* the only one before version 3.7 */

/* The highest byte of a device's number is its back end. These run a kernel before they return. */
enum {
    KOKKOS_BACK_END_SHIFT = 24,
    KOKKOS_BACK_END_SERIAL = 0,
    KOKKOS_BACK_END_OPENMP = 1,
    KOKKOS_BACK_END_THREADS = 6
};

struct kokkos_space {
    char name[64];
};

struct kokkos_settings {
    bool needs_fences;
};

struct kokkos_kernel_events {
    void (*begin)(const char *label, uint32_t device, uint64_t *id);
    void (*end)(uint64_t id);
};

struct kokkos_events {
    void *unused_start[4];
    struct kokkos_kernel_events parallel_for, parallel_reduce, parallel_scan;
    void (*push_region)(const char *name);
    void (*pop_region)(void);
    void *unused_memory[2];
    void (*create_section)(const char *name, uint32_t *id);
    void (*start_section)(uint32_t id);
    void (*stop_section)(uint32_t id);
    void *unused_destroy_section;
    void (*mark)(const char *name);
    void (*begin_copy)(struct kokkos_space to, const char *to_label, const void *to_data,
                       struct kokkos_space from, const char *from_label, const void *from_data,
                       uint64_t bytes);
    void (*end_copy)(void);
    struct kokkos_kernel_events fence;
    void *unused_metadata[4];
    void (*choose_settings)(uint32_t count, struct kokkos_settings *settings);
    void *unused_end[247];
};

#endif
