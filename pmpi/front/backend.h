/*
 * The interface between the front, which is preloaded, and the back end that it loads for the
 * program's MPI. They are always installed together.
 */
#ifndef MPITRACE_FRONT_BACKEND_H
#define MPITRACE_FRONT_BACKEND_H

#include "pmpi/guest/section.h"

/*
 * A mark is a marker of mpitrace.h, whose subject is a region's name, or a hook of
 * -finstrument-functions, whose subject is a function's address.
 */
enum mark_kind { MARK_REGION, MARK_STEP, MARK_FUNCTION, MARK_REGION_END, MARK_FUNCTION_END };
enum { MARK_LONGEST_NAME = 255 };

struct front_services {
    /* The MPI library's own function, by its PMPI_ name. */
    void *(*find_real)(const char *name);
    const char *folder; /* of the back end */
    struct guest_offsets offsets;
    /* Passes on the marks that the calling thread has open from before the back end was loaded. */
    void (*replay_marks)(void);
};

/* What a back end exports, under the name `mpitrace_backend`. */
struct backend {
    /* In a section, as is `bind`. Returns NULL, or why nothing can be traced. */
    const char *(*attach)(const struct front_services *front);
    /* The wrapper for an MPI_ name, or NULL. It passes the program's calls on to `next`. */
    void *(*bind)(const char *name, void *real, void *next);
    void (*mark)(enum mark_kind kind, const void *subject);
};

#endif
