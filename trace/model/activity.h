/*
 * What a thread or a device's stream does outside its calls, in the terms of the page and the
 * exports: a thread's spans with its waits for devices and its file I/O laid over them, or a
 * stream's kernels and copies with the idleness between them.
 */
#ifndef MPITRACE_MODEL_ACTIVITY_H
#define MPITRACE_MODEL_ACTIVITY_H

#include "trace/model/model.h"

enum activity_kind {
    ACTIVITY_WORK,
    ACTIVITY_WAIT, /* in OpenMP, but not for a lock */
    ACTIVITY_LOCK_WAIT,
    ACTIVITY_IDLE,
    ACTIVITY_TOTALLED, /* work, waiting and idleness in an unknown order */
    ACTIVITY_DEVICE_WAIT,
    ACTIVITY_KERNEL,
    ACTIVITY_COPY,
    ACTIVITY_UNRECORDED, /* a stream's records are lost, or its rank was not recorded */
    ACTIVITY_FILE_IO,    /* work, of which a part or all is file I/O outside MPI */
    ACTIVITY_STRETCH, /* totalled on a stream, or on a worker's primary; a thread's own is a call */
    ACTIVITY_KINDS,
};

struct activity {
    uint64_t begin, end;
    enum activity_kind kind;
    /* As in a span; or else a device's region, or the costliest of those that were totalled. */
    uint32_t region, context, fork;
    uint32_t detail;               /* in the timeline's device details, or NONE */
    uint64_t ticks[THREAD_STATES]; /* add up to its length; a wait for a device counts as work */
    uint32_t file_call;            /* of file I/O: in the timeline's, and the part of its ticks */
    uint64_t file_ticks;
};

/* Moves through a location's time, and only forward. */
struct activity_cursor {
    const struct model *model;
    const struct rank *rank;
    const struct timeline *line;
    uint32_t location, primary; /* the second forks the rank's teams */
    uint32_t span, visit, pause, loss, stretch;
    uint32_t own_total, team_total; /* in the rank's totals: its own, and the primary's */
    struct file_cursor files;
};

static inline bool location_is_stream(const struct model *model, uint32_t location)
{
    return model->defs.locations.items[location].device != NONE;
}

/* Whether it is a source of metrics and no more, and so does nothing at all. */
bool location_has_only_metrics(const struct model *model, uint32_t location);

/* Whether it does anything but work outside its calls. */
bool location_has_activities(const struct model *model, uint32_t location);

/*
 * When a location exists, at least within the window. A worker does while it has spans, and a
 * stream as long as its rank. Returns false if it never does.
 */
bool location_life(const struct model *model, uint32_t location, uint64_t *begin, uint64_t *end);

/* Where its totals begin among its rank's. */
uint32_t location_first_total(const struct rank *rank, uint32_t location);

/* The device detail of one of a timeline's visits, or NULL. */
const struct device_detail *visit_detail(const struct timeline *line, const struct visit *visit);

static inline struct activity activity_of_work(uint64_t begin, uint64_t end)
{
    return (struct activity){begin, end,  ACTIVITY_WORK, NONE,
                             NONE,  NONE, NONE,          .ticks = {end - begin}};
}

static inline bool activity_is_work(enum activity_kind kind)
{
    return kind == ACTIVITY_WORK || kind == ACTIVITY_FILE_IO;
}

struct activity_cursor activity_cursor(const struct model *model, uint32_t location);

/* The activity from `now` until it changes, or until `limit`, which must be later than `now`. */
struct activity activity_at(struct activity_cursor *cursor, uint64_t now, uint64_t limit);

#endif
