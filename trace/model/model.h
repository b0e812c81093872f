/*
 * A trace in memory: compact columns for the ranks that this member of the team owns. Times are
 * the archive's ticks. With a window, only what overlaps it is kept, and intervals are cut to it.
 *
 * A rank's calls are one array, in which each of its locations has a range. Everything else names
 * a call by its index in that array. A location's calls are in order of time and never overlap: a
 * call from inside another (from a callback) cuts the outer one into pieces.
 */
#ifndef MPITRACE_MODEL_MODEL_H
#define MPITRACE_MODEL_MODEL_H

#include "trace/base/order.h"
#include "trace/model/clock_error.h"
#include "trace/model/communication.h"
#include "trace/model/definitions.h"
#include "trace/model/detail.h"
#include "trace/model/file_calls.h"
#include "trace/model/gaps.h"
#include "trace/model/threads.h"
#include "trace/model/totals.h"

/* An MPI function, called along one path. docs/own-lines.md says which frame stands for it. */
struct site {
    uint32_t region;
    uint32_t context; /* NONE in other tools' traces */
    uint32_t caller;  /* a region: the context's, or else the one that was open; or NONE */
    uint32_t own;     /* the user's frame, or else the best there is; NONE only if `context` is */
    uint32_t via;     /* what `own` called on the way; NONE if it called MPI itself */
    uint32_t line;    /* in the model's lines */
    uint32_t is_of_file; /* 1 if the function is one of file I/O outside MPI, and else 0 */
};

/* Two sites, of which one followed the other. NONE is the start or the end of the thread. */
struct site_pair {
    uint32_t from, to;
    uint32_t segment;      /* that the time between them counts for */
    uint32_t call_segment; /* and that for which the call at `to` counts */
};

/* Two contexts, as in a site. */
struct segment_end {
    uint32_t own, via;
};

enum segment_kind {
    SEGMENT_BETWEEN,
    /* With these, both ends are the same call on the same line. */
    SEGMENT_REPEATED,           /* from one such call to the next */
    SEGMENT_INSIDE,             /* within one */
    SEGMENT_INSIDE_OR_REPEATED, /* the trace cannot tell which */
};

/* The code between two of the user's lines: all the pairs that the user cannot tell apart. */
struct segment {
    uint32_t from, to;                   /* the sites of the pair that takes longest */
    struct segment_end from_end, to_end; /* may lie further out than those sites' own lines */
    enum segment_kind kind;
};

/* What sites keep of their paths, if a trace has too many. */
enum paths_cut { PATHS_WHOLE, PATHS_OWN_LINES, PATHS_INNERMOST };

enum pattern {
    PATTERN_NONE,
    PATTERN_LATE_SENDER,
    PATTERN_LATE_RECEIVER,
    PATTERN_WAIT_AT_BARRIER,
    PATTERN_WAIT_AT_NXN,
    PATTERN_LATE_BROADCAST,
    PATTERN_EARLY_REDUCE,
    PATTERN_EARLY_SCAN,
    PATTERN_WAIT_AT_CREATE,
    PATTERN_WAIT_AT_FREE,
    PATTERN_WAIT_AT_FENCE,
    PATTERN_LATE_POST,
    PATTERN_EARLY_WAIT,
    PATTERN_WAIT_AT_ALLTOALLV,
    PATTERN_WAIT_AT_COMM_CREATE,
    PATTERN_WAIT_AT_NEIGHBOURHOOD,
    PATTERN_WAIT_AT_NONBLOCKING,
    PATTERN_WAIT_IN_PROBE,
    PATTERN_WAIT_IN_POLLING,
    PATTERN_WRONG_ORDER, /* in tables only, as a part of late sender: leave it out of sums */
    PATTERN_WAIT_AT_FILE,
    PATTERN_NEVER_RETURNED, /* such a call has no wait state, since it has no cause */
    PATTERN_COUNT,
};

/* Such as "late_sender". */
const char *pattern_name(enum pattern pattern);

/* An MPI call, or time without events (its region is of the kind REGION_PAUSE). */
struct call {
    uint64_t enter, leave;
    uint32_t pair : 22;      /* the site before it and its own; see call_site() */
    uint32_t continued : 1;  /* a later piece of a call that was cut */
    uint32_t unfinished : 1; /* it never returned */
    uint32_t folded : 1;     /* it stands for several; see call_count() */
    uint32_t idle_poll : 1;  /* a test that completed nothing, or a nonblocking probe */
    uint32_t pattern : 5;
    uint32_t wrong_order : 1; /* of a late sender */
    uint32_t wait;            /* in the rank's waits, or NONE; see call_waiting() */
};

struct fold {
    uint32_t call;
    uint64_t count;
};

/* A call waited from its start until its partner came, or until it returned. */
struct wait_state {
    uint64_t until;
    uint32_t call;
    uint32_t cause; /* the partner's location */
};

/* A visit to a region other than MPI's. In order of entry; depth 0 is outermost. */
struct visit {
    uint64_t enter, leave;
    uint32_t region;
    uint32_t depth : 31;
    uint32_t continued : 1; /* it began in a totalled stretch, whose totals count it */
};

/* What a copy moves, or where a thread waits for a device. */
struct device_detail {
    uint64_t bytes;
    uint32_t visit, context; /* the second may be NONE */
};

struct sample {
    uint64_t time;
    uint32_t context;
    bool in_mpi; /* known only for a thread that has totalled stretches */
};

typedef ARRAY(struct sample) sample_array;

struct reading {
    uint64_t time;
    union {
        uint64_t unsigned_value;
        int64_t signed_value;
        double real_value;
    };
    uint32_t metric;
};

typedef ARRAY(struct reading) reading_array;

/* The first four are its own times. The second and third are what can be told of the first. */
enum usage_kind {
    USAGE_OFF_CPU,
    USAGE_BLOCKED,
    USAGE_PREEMPTED,
    USAGE_SYSTEM,
    USAGE_CHILDREN, /* the CPU time of child processes, which counts when they are waited for */
    USAGE_BYTES_READ,
    USAGE_BYTES_WRITTEN,
    USAGE_IO_CALLS,
    USAGE_KINDS,
};

/* What the kernel had counted for a thread, where one of its calls begins or ends. */
struct usage_reading {
    uint64_t time, totals[USAGE_KINDS];
};

enum { LATEST_SAMPLE_SECONDS = 5 };

struct timeline {
    uint32_t first_call, end_call;    /* its range of the rank's calls */
    uint32_t first_wait, end_wait;    /* and of its waits */
    uint32_t last_pair, last_segment; /* after its last call */
    uint32_t early_call;              /* that began before the window, or NONE */
    uint64_t uncut_enter;             /* of that call */
    uint64_t uncut_leave;             /* of its last call in the window */
    ARRAY(struct visit) visits;
    ARRAY(struct device_detail) device_details; /* by visit */
    file_call_array file_calls;                 /* by start */
    gap_array stream_losses; /* of a device's stream; the last may end at UINT64_MAX */
    enum thread_role role;
    bool is_listener;    /* it does little but wait in MPI beside threads that work */
    uint32_t team_index; /* in its first team, or NONE */
    span_array spans;
    ARRAY(struct thread_mix) mixes;
    sample_array samples;
    uint64_t inactive_samples; /* left out of those: it spun in an OpenMP runtime */
    reading_array readings;
    reading_array readings_before, readings_after; /* each metric's nearest outside the window */
    struct map steps_before;                       /* how many ended before the window, by region */
    uint64_t flush_ticks;                          /* that the tracer spent writing */
    ARRAY(struct usage_reading) usage;             /* with the nearest outside the window */
    bool lacks_usage_bytes;
    struct thread_totals totals;
    /* The rest does not depend on the window. */
    /* If its rank did not finish: its samples of at least the last LATEST_SAMPLE_SECONDS. */
    sample_array latest_samples;
    uint64_t events, calls, first_event, last_event;
    uint32_t last_site; /* of its last call, the innermost if unfinished; or NONE */
    uint64_t last_enter, last_leave;
    uint64_t longest_call;     /* in ticks */
    uint64_t unrecorded_until; /* the end of its last gap: 0 if there is none, UINT64_MAX if it
                                  never ends */
    bool unfinished, ends_unrecorded;
    struct thread_stop stop;
    struct file_stop file_stop;
};

struct rank {
    /* By call. The analysis fills them while other threads read the rest, so they stand apart. */
    _Alignas(64) union {
        ARRAY(struct wait_state) waits;
        char cache_line[64];
    };
    struct timeline *timelines; /* one for each of its locations */
    uint64_t begin, end;        /* its part of the run: from its MPI_Init to its MPI_Finalize */
    uint64_t first_event, last_event; /* whatever the window */
    uint32_t leader;      /* the one that stands for the rank; see trace/read/leader.h */
    enum rank_end ending; /* of its process; RANK_STOPPED or RANK_MISSING only if that is unknown */
    bool initialized, finalized; /* the trace has the calls at the ends of its part of the run */
    bool missing;                /* nothing of it was recorded */
    bool ends_unrecorded;        /* on some thread */
    ARRAY(struct call) calls;
    const struct site_pair *pairs; /* the model's, which the calls name */
    ARRAY(struct fold) folds;      /* by call */
    struct traffic messages;
    union far_end *far_ends; /* by end of a message, or NULL; see message.h */
    struct traffic epochs;   /* one-sided synchronisation, as messages with an enum epoch_tag */
    ARRAY(struct collective) collectives; /* in order of posting */
    uint32_t *collective_numbers;         /* within the window; see collective_number() */
    struct map collectives_before;        /* how many precede the window, by communicator */
    struct map collectives_after;         /* when the first after the window is posted, likewise */
    struct map
        collectives_ahead; /* likewise: those without records, after its last that has some */
    ARRAY(struct unreceived_total) unreceived;
    ARRAY(struct one_sided) one_sided;
    uint32_t team_threads;    /* how many it has at one time; 0 without OpenMP */
    uint32_t surplus_threads; /* how many more have spans at any time, all idle outside teams */
    ARRAY(struct fork) forks; /* by start */
    ARRAY(struct construct_total) totals; /* by location, then by start */
    ARRAY(struct totalled_member) totalled_members;
    ARRAY(struct io_operation) io; /* by start */
    struct map io_waits;           /* the calls that complete nonblocking I/O and nothing else */
    ARRAY(struct pending) pending; /* by time; does not depend on the window */
    /* Nor do the handles that it never freed: their site or NONE, by object_kind << 32 | id. */
    struct map open_handles;
};

/* What is wrong with a trace, counted over all ranks. */
enum flaw {
    FLAW_UNBALANCED,      /* an Enter without its Leave, or the reverse */
    FLAW_UNDEFINED,       /* a record that names something undefined, and was skipped */
    FLAW_UNKNOWN_REQUEST, /* completed but never started, or started twice */
    FLAW_UNKNOWN_RECORD,  /* of a kind that we do not know */
    FLAW_TIME_REVERSED,   /* earlier than the record before it */
    FLAW_UNKNOWN_TEAMS,   /* a rank runs OpenMP, and nothing says which threads work together */
    FLAW_PAUSED,          /* recording was switched off */
    FLAW_LOST,            /* records were lost, or recording stopped for good */
    FLAW_COUNT,
};

struct model {
    char *anchor;
    struct definitions defs;
    ARRAY(struct site) sites; /* these five are the same on every member */
    /* Sites with one MPI function, `via` and own line are one line. This is the first of each. */
    ARRAY(uint32_t) lines;
    /* The sites and lines of file I/O follow MPI's in those two arrays, beyond their counts. */
    uint32_t file_sites;
    ARRAY(struct site_pair) pairs;
    ARRAY(struct segment) segments;
    uint32_t first_rank, end_rank; /* that this member owns */
    struct rank *ranks;            /* see model_rank() */
    /* The rest is about all ranks. */
    bool windowed;
    uint64_t from, to;                /* the window, or 0 and UINT64_MAX */
    uint64_t first_event, last_event; /* whatever the window */
    uint64_t begin, end;       /* the run: first end of MPI_Init to last start of MPI_Finalize */
    bool has_collective_sizes; /* some collective moves bytes; not all tools record them */
    enum paths_cut paths_cut;
    bool finished;        /* all ranks are known to have reached the end of MPI */
    bool marks_losses;    /* its writer says where records were lost */
    gap_array unrecorded; /* the parts of the run in which a rank with events was not recorded */
    gap_array gaps;       /* those, and the parts in which a rank has only totals */
    bool is_totalled;     /* some thread has, in the window */
    bool cuts_totals;     /* the window lacks some totalled time, so the rows are estimates too */
    bool cuts_samples;    /* likewise of totalled samples, which have stretches of their own */
    struct run_detail detail;   /* if it is totalled */
    uint64_t *unrecorded_until; /* by rank, as in a timeline; NULL if all was recorded */
    struct clock_error clock_error;
    uint64_t events;
    uint64_t flaws[FLAW_COUNT];
};

static inline bool model_owns(const struct model *model, uint32_t rank)
{
    return rank >= model->first_rank && rank < model->end_rank;
}

static inline struct rank *model_rank(const struct model *model, uint32_t rank)
{
    return &model->ranks[rank - model->first_rank];
}

static inline struct timeline *model_timeline(const struct model *model, uint32_t location)
{
    uint32_t rank = model->defs.locations.items[location].rank;
    uint32_t thread = location - model->defs.ranks.items[rank].first_location;
    return &model_rank(model, rank)->timelines[thread];
}

static inline const struct timeline *rank_leader(const struct rank *rank)
{
    return &rank->timelines[rank->leader];
}

/* Whether it has anything between its first_event and last_event, if only unrecorded time. */
static inline bool timeline_exists(const struct timeline *line)
{
    return line->events || line->ends_unrecorded;
}

static inline double model_seconds(const struct model *model, uint64_t ticks)
{
    return (double)ticks / (double)model->defs.ticks_per_second;
}

/* A moment as users see it: in seconds from the start of the trace. */
static inline double model_moment(const struct model *model, uint64_t time)
{
    return (double)(int64_t)(time - model->defs.origin) / (double)model->defs.ticks_per_second;
}

/* The most by which the times of two ranks can be off against each other. */
static inline uint64_t model_clock_error(const struct model *model, uint32_t a, uint32_t b)
{
    return clock_error_between(&model->clock_error, &model->defs, a, b);
}

/* The ticks between two times in which all ranks were recorded. Only those can be judged. */
static inline uint64_t model_recorded(const struct model *model, uint64_t begin, uint64_t end)
{
    return gaps_outside(&model->unrecorded, begin, end);
}

/*
 * The judged ticks for which the events between two times stand. Without totals those are the same.
 * With them, a sum over the events that were kept is an estimate for the whole run.
 */
static inline uint64_t model_judged(const struct model *model, uint64_t begin, uint64_t end)
{
    if (model->gaps.count && model->is_totalled && end > begin)
        return detail_clock(&model->detail, end) - detail_clock(&model->detail, begin);
    return gaps_outside(&model->gaps, begin, end);
}

/* The same two, within a rank's part of the run. */
static inline uint64_t rank_recorded(const struct model *model, const struct rank *rank,
                                     uint64_t begin, uint64_t end)
{
    return model_recorded(model, later(begin, rank->begin), earlier(end, rank->end));
}

static inline uint64_t rank_judged(const struct model *model, const struct rank *rank,
                                   uint64_t begin, uint64_t end)
{
    return model_judged(model, later(begin, rank->begin), earlier(end, rank->end));
}

/* Whether all that a rank did from `time` on is in the trace. */
static inline bool model_recorded_from(const struct model *model, uint32_t rank, uint64_t time)
{
    return !model->unrecorded_until || model->unrecorded_until[rank] <= time;
}

/* Whether a frame is the user's code: no library's, and not skipped. Wrappers are the user's. */
static inline bool context_is_own(const struct model *model, uint32_t context)
{
    return context != NONE && model->defs.contexts.items[context].is_own;
}

/* Such as "petsc", "boost", "numpy", "mpi" or "libc". NULL for the user's code, also if skipped. */
static inline const char *context_library(const struct model *model, uint32_t context)
{
    return context == NONE ? NULL : model->defs.contexts.items[context].library;
}

/* The innermost frame of a path that is the user's and no wrapper, or NONE. */
static inline uint32_t context_own_frame(const struct model *model, uint32_t context)
{
    return context == NONE ? NONE : model->defs.contexts.items[context].own_frame;
}

/* Whether a frame is the C library's start of the program, or of a thread. */
static inline bool context_is_startup(const struct model *model, uint32_t context)
{
    return context != NONE && model->defs.contexts.items[context].is_startup;
}

/* The site that stands for all those of its line, in tables by line. NONE stays NONE. */
static inline uint32_t site_of_line(const struct model *model, uint32_t site)
{
    return site == NONE ? NONE : model->lines.items[model->sites.items[site].line];
}

static inline uint32_t call_site(const struct model *model, const struct call *call)
{
    return model->pairs.items[call->pair].to;
}

/* The code that leads up to a call. */
static inline uint32_t call_segment(const struct model *model, const struct call *call)
{
    return model->pairs.items[call->pair].segment;
}

static inline const struct region *site_region(const struct model *model, uint32_t site)
{
    return &model->defs.regions.items[model->sites.items[site].region];
}

static inline const struct region *call_region(const struct model *model, const struct call *call)
{
    return site_region(model, call_site(model, call));
}

/* Whether it is no site, but stands for totalled stretches. It may be NONE. */
static inline bool site_is_totalled(const struct model *model, uint32_t site)
{
    return site != NONE && model->sites.items[site].region == model->defs.totalled_region;
}

static inline bool call_is_totalled(const struct model *model, const struct call *call)
{
    return model->is_totalled && site_is_totalled(model, call_site(model, call));
}

/* Whether a stretch ends it. Such computation counts among the totals too. */
static inline bool segment_is_totalled(const struct model *model, uint32_t segment)
{
    return model->is_totalled && site_is_totalled(model, model->segments.items[segment].to);
}

/* Whether its time, less any waiting for a late rank, goes to MPI-IO. */
static inline bool call_is_io(const struct model *model, const struct rank *rank,
                              const struct call *call)
{
    return call_region(model, call)->group == GROUP_FILE ||
           map_get(&rank->io_waits, call - rank->calls.items) != MAP_ABSENT;
}

/* The ticks at the start of a call in which it waited. */
static inline uint64_t call_waiting(const struct rank *rank, const struct call *call)
{
    if (call->wait == NONE)
        return call->pattern == PATTERN_NEVER_RETURNED ? call->leave - call->enter : 0;
    uint64_t until = rank->waits.items[call->wait].until;
    return (until < call->leave ? until : call->leave) - call->enter;
}

/* Its last call if that never returned and counts as waiting, or else NULL. */
static inline const struct call *timeline_blocked_call(const struct rank *rank,
                                                       const struct timeline *line)
{
    if (line->first_call == line->end_call)
        return NULL;
    const struct call *last = &rank->calls.items[line->end_call - 1];
    return last->pattern == PATTERN_NEVER_RETURNED ? last : NULL;
}

/* How many calls of the program it stands for: 0 for a later piece, many for folded polls. */
uint64_t call_count(const struct rank *rank, uint32_t call);

/* In the metric's unit. */
double reading_value(const struct model *model, const struct reading *reading);

/* The location that made one of a rank's calls. */
uint32_t call_location(const struct model *model, uint32_t rank, uint32_t call);

/* A call's bytes count in the window in which it begins, so that windows add up. */
static inline bool call_began_before(const struct model *model, uint32_t rank, uint32_t call)
{
    return model->from &&
           model_timeline(model, call_location(model, rank, call))->early_call == call;
}

/* When a call returned, also if that was after the window. */
static inline uint64_t call_uncut_leave(const struct model *model, uint32_t rank, uint32_t call)
{
    uint64_t leave = model_rank(model, rank)->calls.items[call].leave;
    if (leave < model->to)
        return leave;
    return model_timeline(model, call_location(model, rank, call))->uncut_leave;
}

/* The timeline's first call that ends after `time`, or its end_call. Quick near `hint`. */
static inline uint32_t timeline_find(const struct rank *rank, const struct timeline *timeline,
                                     uint64_t time, uint32_t hint)
{
    if (timeline->first_call == timeline->end_call)
        return timeline->end_call;
    return gallop(&rank->calls.items->leave, sizeof(struct call), timeline->first_call,
                  timeline->end_call, time, hint);
}

/* Which collective of its communicator one of a rank's is, counted from 0 in the whole run. */
static inline uint64_t collective_number(const struct rank *rank, uint32_t index)
{
    return map_count(&rank->collectives_before, rank->collectives.items[index].comm) +
           rank->collective_numbers[index];
}

/* For the reader, once the rank has all its collectives. */
trace_status rank_number_collectives(struct rank *rank);

void rank_free(struct rank *rank, uint32_t timelines);
void model_free(struct model *model);

#endif
