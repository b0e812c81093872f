/*
 * What an OTF2 archive defines, in the form that the analyses use. Whatever numbers the writer
 * chose, definitions here refer to each other by their index in these arrays, or by NONE. Ranks
 * are world ranks. Texts are never NULL, live as long as the definitions, and come from the trace:
 * they can hold any byte. Every member of a team has all the definitions.
 */
#ifndef MPITRACE_MODEL_DEFINITIONS_H
#define MPITRACE_MODEL_DEFINITIONS_H

#include <stdbool.h>

#include "trace/base/pool.h"
#include "trace/rules/functions.h"
#include "trace/rules/properties.h"

#define NONE UINT32_MAX

enum {
    LIMIT_LOCATIONS = 1 << 22,   /* ranks, or their threads together */
    LIMIT_DEFINITIONS = 1 << 26, /* of each kind */
    LIMIT_SITES = 1 << 19,
    LIMIT_SEGMENTS = 1 << 22,
    LIMIT_NESTING = 1 << 16,
    LIMIT_UNBALANCED = 64, /* how far down the stack a Leave looks for its Enter */
};

/* Calls, message ends or collectives of one rank. Their indexes have 32 bits. */
#define LIMIT_RECORDS 4000000000U

enum region_kind {
    REGION_MPI,
    REGION_MARKED,   /* by the user */
    REGION_STEP,     /* marked as a loop's step */
    REGION_FUNCTION, /* instrumented by the compiler */
    REGION_SAMPLED,  /* known from a call site or a sample */
    REGION_PAUSE,    /* made up by the reader: recording was off, or events were totalled */
    REGION_PARALLEL, /* of OpenMP */
    REGION_TASK,
    REGION_THREAD_WAIT, /* a barrier, a taskwait or the like */
    REGION_LOCK_WAIT,   /* for a lock, a critical section or the like */
    REGION_CONSTRUCT,   /* any other of OpenMP's, such as a loop: what runs in it is work */
    REGION_KERNEL,      /* this and the next are visited by a device's streams */
    REGION_COPY,
    REGION_DEVICE_WAIT, /* a thread's call that waits for a device */
    REGION_DEVICE_CALL, /* any other to a device's runtime */
    REGION_FILE,        /* a call of file I/O outside MPI */
    REGION_OTHER,
};

struct region {
    const char *name, *file;
    uint32_t line; /* 0 if unknown */
    uint32_t id;   /* in the archive */
    enum region_kind kind;
    /* Of an MPI function. */
    enum mpi_group group;
    unsigned traits; /* of enum function_trait */
};

/* One frame of a call stack. Following the parents always ends. */
struct context {
    uint32_t region, parent;
    const char *file; /* empty, and the line 0, for code without lines */
    uint32_t line;
    const char *module, *offset, *no_line; /* these four: see docs/otf2.md */
    enum code_kind module_kind;
    /* Whose code it is. Ask context_is_own() and its neighbours in model.h. */
    uint32_t own_frame;
    const char *library;
    bool is_own, is_startup;
    bool is_kept;     /* --keep names its function or file */
    bool may_wrap;    /* it could be a wrapper of the user's, for all that the trace shows */
    bool may_compute; /* its function is the user's, with room for work and no wrapper's name */
    bool is_nameless; /* its region's name is only an address */
    bool is_binding;  /* of MPI itself, or of a library that only offers MPI in another form */
    bool is_glue;     /* of a language's run-time system, through which calls merely pass */
};

struct location {
    uint64_t id; /* in the archive */
    const char *name;
    uint32_t rank;
    bool is_thread; /* not a GPU stream or a source of metrics */
    uint64_t declared_events;
    uint32_t device; /* of which it is a stream, or NONE */
};

/* An accelerator. Several ranks may share one. */
struct device {
    const char *name, *model; /* such as "GPU 0", and the product's name or nothing */
    uint32_t host;
    uint32_t first_rank, last_rank, ranks; /* that use it */
};

/* A rank's locations are adjacent. The first is the thread that initialised MPI. */
struct process {
    uint32_t first_location, locations;
    uint32_t host;
    uint32_t first_property, properties;
    enum rank_end end;
    /* Its readings count as the first thread's. It exists if it declares events. */
    struct location resources;
};

struct group {
    uint32_t *ranks, size;
    uint32_t *sorted; /* the same ranks in ascending order, for intercommunicators only */
    bool is_self;     /* has no ranks: it is whoever uses it */
    bool global;      /* records name its members by their world ranks */
};

/*
 * Each one-sided window has an entry of its own, with the group of its communicator. So has each
 * opening of a file by several ranks, since its collective calls have an order of their own.
 */
struct communicator {
    const char *name;
    uint32_t id;                  /* in the archive */
    uint32_t group, remote_group; /* the second is NONE unless it is an intercommunicator */
    bool is_window, is_file;
};

/* A file as one interface sees it. */
struct file {
    const char *name;
    const char *interface; /* such as "MPI-IO", "POSIX" or "stdio"; may be empty */
    bool is_of_mpi;
};

enum metric_type { METRIC_UNSIGNED, METRIC_SIGNED, METRIC_REAL };

struct metric {
    const char *name, *unit;
    enum metric_type type;
    int64_t exponent; /* a value times (binary ? 2 : 10) to this power is in `unit` */
    bool binary;
    bool accumulated; /* a running total, not a level */
    bool synchronous; /* read at Enter and Leave */
};

/* One of mpitrace's own. Those of other tools are left out. */
struct property {
    uint32_t rank;    /* NONE for the job's */
    const char *name; /* without PROPERTY_PREFIX */
    const char *value;
};

struct definitions {
    uint64_t ticks_per_second;
    uint64_t origin;  /* the tick from which --from, --to and every shown time count */
    uint64_t date_ns; /* of the origin, since 1970; 0 if unknown */
    const char *creator;
    bool has_mpi; /* without it, the processes stand in for ranks */
    bool communication_complete;
    bool is_running;              /* the trace is a snapshot of a job that goes on */
    uint64_t unknown_definitions; /* those of a kind that we do not know, groups included */
    uint64_t sample_period;       /* in ticks; 0 if unknown */
    uint32_t totalled_region;     /* the pause that stands for a totalled stretch, or NONE */
    ARRAY(struct process) ranks;
    ARRAY(struct location) locations;
    ARRAY(const char *) hosts;
    ARRAY(struct device) devices;
    ARRAY(struct region) regions;
    ARRAY(struct context) contexts;
    ARRAY(struct group) groups;
    ARRAY(struct communicator) comms;
    ARRAY(struct file) files;
    ARRAY(struct metric) metrics;
    ARRAY(struct property) properties; /* by rank, the job's last; names can repeat */
    struct pool texts;
};

#define RANK_EACH_LOCATION(location, defs, rank)                                                   \
    for (uint32_t location = (defs)->ranks.items[rank].first_location,                             \
                  end_ = (location) + (defs)->ranks.items[rank].locations;                         \
         (location) < end_; (location)++)

/* The value of a rank's property, or with NONE the job's. NULL if there is none. */
const char *definitions_property(const struct definitions *defs, uint32_t rank, const char *name);

/* The same as a number. Returns whether there is one. */
bool definitions_number(const struct definitions *defs, uint32_t rank, const char *name,
                        uint64_t *value);

/* The group in which `rank` finds its peers: on an intercommunicator, the other side. */
const struct group *definitions_peers(const struct definitions *defs, uint32_t comm, uint32_t rank);

/* The world rank of the member that `rank` names in its group of peers, or NONE. */
static inline uint32_t definitions_world_rank(const struct definitions *defs,
                                              const struct group *peers, uint32_t rank,
                                              uint32_t member)
{
    if (peers->is_self)
        return member == 0 ? rank : NONE;
    if (peers->global)
        return member < defs->ranks.count ? member : NONE;
    return member < peers->size ? peers->ranks[member] : NONE;
}

/* Moves `*path` to its child that is like the frame. `added` knows the contexts that this made. */
trace_status definitions_descend(struct definitions *defs, struct map *added, struct context frame,
                                 uint32_t *path);

static inline bool file_is_of_mpi(const struct definitions *defs, uint32_t file)
{
    return file != NONE && defs->files.items[file].is_of_mpi;
}

/* Without its folder, unless it stands for all files in that. "a file" for NONE. */
const char *file_short_name(const struct definitions *defs, uint32_t file);

void definitions_free(struct definitions *defs);

#endif
