/*
 * The trace as the page draws it: a lane for each location, with tracks of intervals that never
 * overlap, and each rank's messages in order of time. Any span of any of them is found by
 * bisection. Times count from the trace's origin. Lanes are numbered like the model's locations,
 * except that the thread which stands for a rank changes places with the rank's first.
 */
#ifndef MPITRACE_VIEW_LANES_H
#define MPITRACE_VIEW_LANES_H

#include "trace/analysis/results.h"
#include "trace/model/activity.h"
#include "viewer/view/names.h"

enum track {
    TRACK_MPI,      /* `what` is a site */
    TRACK_REGIONS,  /* the innermost region, as a node of names.regions */
    TRACK_PATH,     /* the critical path, and the lane that it comes from */
    TRACK_SAMPLES,  /* a frame; the interval is empty */
    TRACK_TOTALLED, /* the parts of totalled stretches; `what` is 1 if it was not recorded */
    /* The rest are in the page only if some lane has activities. */
    TRACK_ACTIVITIES, /* between the calls: a construct of names.constructs, or NONE */
    TRACK_TEAM,       /* on a rank's first lane, the mean of its OpenMP threads */
    TRACK_COUNT,
};

extern const char *const track_names[TRACK_COUNT];

/*
 * A state is what gets a colour. 0 is a thread that has not begun or has ended. A call's state is
 * 1 + 2 * its function, and 1 more while it waits. Those of activities follow the last function's.
 * What no state covers is compute. In the track of regions, a state is 1 + a node, and the one
 * after the last is a totalled stretch.
 */
enum { STATE_ABSENT = 0 };
enum activity_state {
    STATE_THREAD_WAIT,
    STATE_IDLE,
    STATE_DEVICE_WAIT,
    STATE_KERNEL,
    STATE_COPY,
    STATE_FILE_IO,
    STATE_TOTALLED_MPI, /* in a totalled stretch, like the next */
    STATE_TOTALLED,
    ACTIVITY_STATES,
};

/* A call, a sample, or a piece of a visit, of an activity or of the critical path. */
struct track_interval {
    uint64_t begin, end;
    uint32_t what;
    uint32_t source; /* the model's call, visit or fork; on a stream, its device detail; of file
                        I/O, that call */
    union {
        struct {
            uint64_t calls; /* how many begin with it */
            uint64_t wait, bytes;
        };
        uint64_t mpi; /* of a totalled part: ticks that are spread over it */
        /* Of activities and teams: ticks of work and of OpenMP's waiting, and the rest's state. */
        struct {
            uint64_t work, waiting;
            uint32_t state;
            enum activity_kind kind;
        };
    };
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

enum lane_role {
    LANE_THREAD,
    LANE_MEMBER, /* a thread that counts in its rank's team */
    LANE_STREAM,
    LANE_METRICS, /* gets no row */
};

struct view_lane {
    enum lane_role role;
    uint32_t location;                /* the model's */
    uint64_t first_event, last_event; /* "born" and "died" in the page's data */
    ARRAY(struct track_interval) tracks[TRACK_COUNT];
    KEYED_ARRAY(struct series) series; /* by counter */
};

/* 1 more than the functions that post and complete one end of a message; 0 if unknown. */
struct end_functions {
    uint16_t post, done;
};

/* Their columns in a table of messages, from anything that has a `send` and a `receive`. */
#define END_FUNCTION_FIELDS                                                                        \
    {"sendPost", CODING_16}, {"sendDone", CODING_16}, {"receivePost", CODING_16},                  \
    {                                                                                              \
        "receiveDone", CODING_16                                                                   \
    }
#define END_FUNCTION_VALUES(of)                                                                    \
    (of)->send.post, (of)->send.done, (of)->receive.post, (of)->receive.done

/* A message between two lanes. */
struct lane_message {
    uint64_t sent;
    uint64_t flight; /* 1 more than the time until it is received; 0 if it never is */
    uint64_t size, wait;
    uint32_t from, to; /* lanes */
    uint32_t comm, tag;
    struct end_functions send, receive;
    /*
     * How many of its rank's calls after it was posted each end completed. This wraps round for
     * an end that another thread completes, or none, and so still tells the posting calls apart.
     */
    uint32_t send_calls, receive_calls;
};

struct receive_time {
    uint64_t time;
    uint32_t end; /* among the rank's message ends */
};

struct rank_communication {
    ARRAY(struct lane_message) sent; /* both by time */
    ARRAY(struct receive_time) received;
    struct call_collective *collectives; /* by call */
    /*
     * A message's times name the calls that post its send and complete its receive. These lists
     * hold the ends of the other two, such as MPI_Irecv: 1 more than their numbers, and then 0.
     */
    uint32_t *first_request; /* by call */
    uint32_t *next_request;  /* by end */
};

struct lanes {
    const struct model *model;
    const struct results *results;
    struct page_names names;
    struct view_lane *items;
    struct rank_communication *communication; /* by rank */
    bool has_activities, has_teams;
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

/* Two more such steps. The second needs the first for all the rank's lanes. */
trace_status activities_build(const struct lanes *lanes, struct view_lane *lane);
trace_status teams_build(const struct lanes *lanes, uint32_t rank);

/* Ticks of the mean thread that are no work. Those of MPI include those of its waiting. */
struct team_load {
    double mpi, wait, paused, waiting, idle;
};

struct team_load teams_load(const struct lanes *lanes, uint32_t rank, struct time_span span);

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

static inline uint32_t lanes_call_state(const struct lanes *lanes, uint32_t site)
{
    return 1 + 2 * lanes_function(lanes, site);
}

static inline uint32_t lanes_state(const struct lanes *lanes, enum activity_state state)
{
    return 1 + 2 * lanes->names.functions.defined.count + state;
}

static inline bool lanes_has_team(const struct lanes *lanes, uint32_t rank)
{
    return lanes->items[lanes_first(lanes, rank)].role == LANE_MEMBER;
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
