/*
 * The location that most functions of LLVM's interface take first. Intel's compilers give their
 * calls of the runtime no line in the debug information, or that of some code nearby, so only the
 * location tells where a wait's directive is.
 */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_LOCATION_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_LOCATION_H

#include <stdbool.h>
#include <stdint.h>

/* The runtime's ident_t. */
struct kmp_location {
    uint32_t reserved, flags, more_reserved[2];
    const char *source; /* ";file;function;line;..." */
};

/* Clang and flang leave OpenMP's version out. */
enum { KMP_IMPLICIT_BARRIER_FLAGS = 0x1c0, KMP_VERSION_SHIFT = 24 };

static inline bool location_is_implicit_barrier(const struct kmp_location *location)
{
    return location && location->flags & KMP_IMPLICIT_BARRIER_FLAGS;
}

static inline bool location_is_intels(const struct kmp_location *location)
{
    return location && location->flags >> KMP_VERSION_SHIFT;
}

/* Writes the DIRECTIVE of a call, unless that is done. The call's module must be defined. */
void location_define(const struct kmp_location *location, uintptr_t return_address);

#endif
