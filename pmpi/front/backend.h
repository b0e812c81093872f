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
#define MARK_OTHER_NAMES "(other regions)"

enum range_kind {
    RANGE_NVTX,
    RANGE_KOKKOS_REGION,
    RANGE_KOKKOS_KERNEL,
    RANGE_KOKKOS_LAUNCH, /* of a kernel that may still run afterwards */
    RANGE_KOKKOS_COPY,
    RANGE_KOKKOS_FENCE,
};

/*
 * A range is a region of NVTX's or Kokkos's. Its end names only a key, and is that of the thread's
 * innermost range with it. So ranges that are pushed and popped have their stack's key: one of
 * these, or the address of an NVTX domain's name.
 */
enum { RANGE_KEY_NVTX = 1, RANGE_KEY_KOKKOS_REGION, RANGE_KEY_KOKKOS_WORK, RANGE_KEY_INSTANT };

/* Added to the id of a range that may overlap others, and that any thread may end. */
#define RANGE_KEY_STARTED (UINT64_C(1) << 63)
#define RANGE_KEY_SECTION (UINT64_C(3) << 62)

struct mark_range {
    uint64_t key;
    enum range_kind kind;
    const char *domain; /* NULL for none. It is never freed */
    const char *name;
};

struct front_services {
    /* The MPI library's own function, by its PMPI_ name. */
    void *(*find_real)(const char *name);
    const char *folder; /* of the back end */
    struct guest_offsets offsets;
    /* Passes on the marks that the calling thread has open from before the back end was loaded. */
    void (*replay_marks)(void);
    /* In a section, after modules were loaded: one may hold a Kokkos. It never waits. */
    void (*notice_modules)(void);
};

/* What a back end exports, under the name `mpitrace_backend`. */
struct backend {
    /* In a section, as is `bind`. Returns NULL, or why nothing can be traced. */
    const char *(*attach)(const struct front_services *front);
    /* The wrapper for an MPI_ name, or NULL. It passes the program's calls on to `next`. */
    void *(*bind)(const char *name, void *real, void *next);
    void (*mark)(enum mark_kind kind, const void *subject);
    void (*begin_range)(const struct mark_range *range);
    void (*end_range)(uint64_t key);
};

#endif
