/*
 * The trace as the page draws it: a lane for each location, with tracks of intervals that never
 * overlap, and each rank's messages in order of time. Any span of any of them is found by
 * bisection. Times count from the trace's origin. Lanes are numbered like the model's locations,
 * except that the thread which stands for a rank changes places with the rank's first.
 */
#ifndef MPITRACE_VIEW_LANES_H
#define MPITRACE_VIEW_LANES_H

#include "trace/analysis/results.h"
#include "viewer/view/names.h"

enum track {
    TRACK_MPI,     /* `what` is a site */
    TRACK_REGIONS, /* the innermost region, as a node of names.regions */
    TRACK_PATH,    /* the critical path, and the lane that it comes from */
    TRACK_SAMPLES, /* a frame; the interval is empty */
    TRACK_COUNT,
};

extern const char *const track_names[TRACK_COUNT];

/* A call, a piece of a visit or of the critical path, or a sample. */
struct track_interval {
    uint64_t begin, end;
    uint32_t what;
    uint32_t source; /* the model's call or visit */
    uint64_t calls;  /* how many begin with it */
    uint64_t wait, bytes;
};

/* A call's part in a collective. */
struct call_collective {
    uint32_t collective; /* among the rank's */
    uint32_t instance;   /* from 1 on each communicator; 0 if the call completes none */
};

struct series_point {
    uint64_t time;
    double value;
};

struct series {
    uint32_t counter;
    ARRAY(struct series_point) points;
};

struct view_lane {
    uint32_t location;                /* the model's */
    uint64_t first_event, last_event; /* "born" and "died" in the page's data */
    ARRAY(struct track_interval) tracks[TRACK_COUNT];
    KEYED_ARRAY(struct series) series; /* by counter */
};

/* A message between two lanes. */
struct lane_message {
    uint64_t sent;
    uint64_t flight; /* 1 more than the time until it is received; 0 if it never is */
    uint64_t size, wait;
    uint32_t from, to; /* lanes */
    uint32_t comm, tag;
    uint32_t sender, receiver; /* 1 more than the functions at its ends; 0 if unknown */
};

struct receive_time {
    uint64_t time;
    uint32_t end; /* among the rank's message ends */
};

struct rank_communication {
    ARRAY(struct lane_message) sent; /* both by time */
    ARRAY(struct receive_time) received;
    struct call_collective *collectives; /* by call */
};

struct lanes {
    const struct model *model;
    struct page_names names;
    struct view_lane *items;
    struct rank_communication *communication; /* by rank */
};

/* The half-open span of time [from, to). */
struct time_span {
    uint64_t from, to;
};

struct index_range {
    size_t first, end;
};

/* Call lanes_free() whatever the status. */
trace_status lanes_build(const struct model *model, const struct results *results, unsigned threads,
                         struct lanes *lanes);
void lanes_free(struct lanes *lanes);

/* The step of lanes_build() that follows once a rank's lanes have their calls. */
trace_status communication_build(const struct lanes *lanes, uint32_t rank);

/* The message of one of a rank's ends. Returns whether its send is in the trace. */
bool communication_message(const struct lanes *lanes, uint32_t rank, uint32_t end,
                           struct lane_message *message);

/* A time of the model's, as the page counts it. */
static inline uint64_t lanes_time(const struct lanes *lanes, uint64_t time)
{
    return time > lanes->model->defs.origin ? time - lanes->model->defs.origin : 0;
}

/* A rank's first lane. One past the last rank gives the number of lanes. */
static inline uint32_t lanes_first(const struct lanes *lanes, uint32_t rank)
{
    const struct definitions *defs = &lanes->model->defs;
    return rank < defs->ranks.count ? defs->ranks.items[rank].first_location
                                    : defs->locations.count;
}

static inline uint32_t lanes_rank(const struct lanes *lanes, uint32_t lane)
{
    return lanes->model->defs.locations.items[lane].rank;
}

static inline uint32_t lanes_function(const struct lanes *lanes, uint32_t site)
{
    return lanes->names.functions.number_of[lanes->model->sites.items[site].region];
}

/* The lane of one of the model's locations, and the reverse. */
uint32_t lanes_swap(const struct lanes *lanes, uint32_t location);

/* The intervals of a track that begin or end in a span, or cover it. */
struct index_range lanes_intervals(const struct view_lane *lane, enum track track,
                                   struct time_span span);

/* The items of an ARRAY that lie in a span. They begin with their time, and are sorted by it. */
#define lanes_timed(array, span)                                                                   \
    lanes_find_timed((array)->items, (array)->count, sizeof *(array)->items, span)
struct index_range lanes_find_timed(const void *items, size_t count, size_t size,
                                    struct time_span span);

#endif
