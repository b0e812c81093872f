/*
 * What a thread remembers of a parallel region that it has forked from one call path. The next
 * execution finds its records, its total and what its threads are handed there, whatever has run in
 * between.
 */
#ifndef MPITRACE_SOURCES_OPENMP_KNOWN_FORK_H
#define MPITRACE_SOURCES_OPENMP_KNOWN_FORK_H

#include "pmpi/guest/thunk.h"
#include "pmpi/sources/openmp/constructs.h"

#define NO_SERIAL UINT64_MAX

enum { KNOWN_FORKS = 1024 }; /* on each thread; then the oldest makes room */

/* What the threads of a team are told of its fork. */
struct team_fork {
    const void *body;
    uint64_t time;             /* or that of an earlier fork: see team.h */
    uint64_t place;            /* of the forking thread; 0 if the fork is passed over */
    struct openmp_team *level; /* of the forks at this depth, or NULL */
    struct thread *thread;     /* the forking one */
    uint32_t streak;
    uint16_t number; /* among that thread's known forks */
    bool is_tentative, is_paused;
    struct open_construct open;
};

/*
 * What they are handed in place of the region's own data. A cache line that has changed costs each
 * of them a miss, so only what differs is written. With GCC's interface they read one line.
 */
struct parallel_region {
    const struct numbering *numbering;
    uintptr_t argument; /* GCC's only one, or how many there are with LLVM's interface */
    struct team_fork fork;
    uintptr_t arguments[THUNK_REGISTERS - 2]; /* the runtime adds two in front */
    uintptr_t stack_arguments;                /* their address */
};

/* It holds for one place on the nesting stack, that of `region.fork.open`. */
struct known_fork {
    _Alignas(64) struct parallel_region region;
    _Alignas(64) const struct known_path *path; /* has the FORK. Only compared: it may be gone */
    uint32_t size;                              /* of its last team, for which the rest holds */
    struct stream_reference team_begin;         /* of the thread's own part */
    uint64_t generation;                        /* of the stream, for that */
    struct total *total;                        /* counts only while it has that serial */
    uint64_t total_serial;
    uint32_t membership; /* of the team, for that total */
    uint32_t outer_forks;
    uint8_t kept, outright; /* see note_kept() */
    uint32_t callers;
    uintptr_t site;
};

/* A worker's part in a region, found by the number of the fork. */
struct known_part {
    const void *body;
    uint64_t place, generation; /* of the thread in the team and of its stream */
    struct stream_reference team_begin;
};

#endif
