/*
 * Hangs the call paths of a team's threads under the line that forked it. A worker's own path
 * starts in the runtime, and that of the thread that forks passes through it: both become the
 * fork's path, followed by the frames from the region's body inward.
 *
 * Each thread that reads notes the paths that it meets, under numbers past the last context. They
 * become contexts once all ranks have been read, so that those are the same on every member.
 */
#ifndef MPITRACE_READ_TEAM_PATHS_H
#define MPITRACE_READ_TEAM_PATHS_H

#include <string.h>

#include "trace/read/scan_teams.h"
#include "trace/team/team.h"

struct team_path {
    uint32_t fork, context; /* both are contexts */
    uint32_t forks;         /* whether the thread forked that team */
    uint32_t nests;         /* whether `context` is that of a nested fork */
};

struct team_paths {
    KEYED_ARRAY(struct team_path) noted;
    uint32_t first;     /* the number of the first */
    uint32_t *contexts; /* what each has become */
};

static inline bool frame_is_openmp(const struct context *frame)
{
    return frame->library && strcmp(frame->library, "openmp") == 0;
}

/* Sets the path's number, unless one of its contexts is NONE. */
trace_status team_paths_add(struct team_paths *paths, struct team_path path, uint32_t *number);

/* Replaces the context of a thread in `part` by the number of its path. */
trace_status team_paths_note(struct team_paths *paths, const struct team_part *part,
                             uint32_t *context);

trace_status team_paths_note_nesting(struct team_paths *paths, const struct team_part *outer,
                                     uint32_t context);

/* Adds the contexts. Collective, with an agreed status. */
trace_status team_paths_unify(struct team_paths *const *each, unsigned threads,
                              const struct team *team, struct definitions *defs);

/* The context for what may be the number of a path. */
static inline uint32_t team_paths_context(const struct team_paths *paths, uint32_t number)
{
    return number == NONE || number < paths->first ? number
                                                   : paths->contexts[number - paths->first];
}

void team_paths_renumber_samples(const struct team_paths *paths, struct rank *rank,
                                 uint32_t timelines);
void team_paths_free(struct team_paths *paths);

#endif
