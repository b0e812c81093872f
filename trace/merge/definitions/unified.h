/*
 * The unified definitions hold each distinct definition of a run once, whichever ranks made it.
 * They refer to each other by the hash of their content, so threads and members can add them in any
 * order. Sorted by where each first appeared, they get the same numbers whatever the team.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_UNIFIED_H
#define MPITRACE_MERGE_DEFINITIONS_UNIFIED_H

#include <pthread.h>

#include "trace/base/pool.h"
#include "trace/rules/properties.h"
#include "trace/team/team.h"

#define UNIFIED_NONE UINT32_MAX
#define UNIFIED_WHOLE_JOB UINT64_MAX

enum { UNIFIED_MAX_METRICS = 255 }; /* in a class */
enum { COMM_KEY_WORLD = 1, COMM_KEY_SELF = 2 };

/*
 * With their fields and, after a semicolon, their data. A hash or key of zero stands for none.
 * Packs name a module by its hash, so its kind and fields must stay as they are.
 */
enum unified_kind {
    UNIFIED_RANK,      /* rank, rank_end, last seen, end code or journal_state; host */
    UNIFIED_LOCATION,  /* id, rank, thread, events */
    UNIFIED_REGION,    /* paradigm, role; name */
    UNIFIED_MODULE,    /* size of build id; build id, path */
    UNIFIED_FUNCTION,  /* module hash, offset: an instrumented function */
    UNIFIED_SITE,      /* module hash, offset, hash of the caller's site, code_kind. In a script the
                          first two are its function's hash and the line */
    UNIFIED_GROUP,     /* size, OTF2's group type; group_runs */
    UNIFIED_COMM,      /* key, parent key, group hash, other's hash; a byte if it is a series */
    UNIFIED_COMM_NAME, /* comm key; name */
    UNIFIED_CARTESIAN, /* comm key, its size; as in the journal */
    UNIFIED_WINDOW,    /* key, comm key */
    UNIFIED_WINDOW_NAME,     /* window hash; name */
    UNIFIED_PATH,            /* ; path */
    UNIFIED_FILE,            /* key, comm key, path hash, journal_interface */
    UNIFIED_METRICS,         /* 1 if asynchronous, count; for each a mode byte and three strings */
    UNIFIED_PROPERTY,        /* rank or UNIFIED_WHOLE_JOB; name, a zero byte, value */
    UNIFIED_THROTTLED,       /* rank; a map_cell of hash and calls for each function */
    UNIFIED_NOTE,            /* ; text */
    UNIFIED_SCRIPT_FUNCTION, /* first line; name, a zero byte, file */
    UNIFIED_CONSTRUCT, /* module hash, offset of its body or call, enum merged_construct, a site's
                          role */
    UNIFIED_TEAM,      /* hash of the team around it; its members' locations, of 32 bits each */
    UNIFIED_DIRECTIVE, /* module hash, offset of its call, line; file, a zero byte, function */
    UNIFIED_KINDS,
};

struct unified_def {
    uint32_t kind, size;
    uint64_t fields[4];
    char data[]; /* followed by a zero byte */
};

/*
 * The roles, added to the code_kind of a site that is the innermost of a call or a sample, or the
 * start of a construct's body. The caller of a parallel region's body is the site of its fork.
 */
enum { SITE_CALLS_MPI = 256, SITE_IS_SAMPLED = 512, SITE_CALLS_OPENMP = 1024, SITE_IS_BODY = 2048 };

/* Of OpenMP. */
enum merged_construct {
    CONSTRUCT_PARALLEL,
    CONSTRUCT_CLOSING_BARRIER,
    CONSTRUCT_TASK,
    CONSTRUCT_FIRST_WAIT, /* plus a journal_wait */
};

static inline enum code_kind site_kind(const struct unified_def *site)
{
    return site->fields[3] % SITE_CALLS_MPI;
}

/* A group's members from `index` up to the next run's are first, first + stride, and so on. */
struct group_run {
    uint32_t index, first;
    int32_t stride;
};

/* The world rank of a group's member. */
uint32_t group_rank_at(const struct unified_def *group, uint32_t index);

typedef ARRAY(uint32_t) number_array;

/* What a definition takes at most on member 0, in all the tables of a merge together. */
enum { UNIFIED_ENTRY_COST = 400, UNIFIED_DATA_COPIES = 3 };

/* A call with a caller takes less, since most share their address, and so its lines, with others.
 */
enum { UNIFIED_SITE_COST = 200 };

/* A rank has only so many properties and throttled functions, and they are not counted. */
static inline uint64_t unified_cost(const struct unified_def *entry)
{
    if (entry->kind == UNIFIED_SITE && entry->fields[2] && !(entry->fields[3] & SITE_IS_SAMPLED))
        return UNIFIED_SITE_COST;
    return entry->kind == UNIFIED_PROPERTY || entry->kind == UNIFIED_THROTTLED
               ? 0
               : UNIFIED_ENTRY_COST + UNIFIED_DATA_COPIES * (uint64_t)entry->size;
}

struct unified_defs {
    pthread_mutex_t lock;
    struct pool entries;
    ARRAY(uint64_t) origins; /* of each entry: the least of rank << 32 | its count of additions */
    number_array numbers;    /* of each entry, from unified_number() */
    uint64_t cost;           /* of all entries */
};

struct unified_reference {
    uint32_t index;
    uint64_t hash;
    const struct unified_def *entry;
};

void unified_start(struct unified_defs *unified);
void unified_free(struct unified_defs *unified);

/* Adds `head`, followed by head->size bytes of data. For any thread. `added` may be NULL. */
trace_status unified_add(struct unified_defs *unified, uint64_t origin,
                         const struct unified_def *head, const void *data,
                         struct unified_reference *added);

/* The rest is for one thread, while none adds. */
static inline const struct unified_def *unified_at(const struct unified_defs *unified,
                                                   uint32_t index)
{
    return unified->entries.list.items[index].data;
}

/* Returns the index of the entry with that hash and kind, or UNIFIED_NONE. */
uint32_t unified_find(const struct unified_defs *unified, uint64_t hash, enum unified_kind kind);

/* Returns the value of one that the whole job has, or that some rank has for itself; or NULL. */
const char *unified_property(const struct unified_defs *unified, const char *name, bool of_job);

/* In seconds since 1970, or 0. Member 0 knows it. */
uint32_t unified_start_time(const struct unified_defs *unified);

/* Lists the indexes of each kind's entries in the order of their origins. */
trace_status unified_sort(const struct unified_defs *unified, number_array by_kind[UNIFIED_KINDS]);

typedef trace_status unified_numberer(void *context);

/*
 * Collective. Gathers all entries on member 0, where `number` sets `numbers`, and gives each member
 * the numbers of its own entries. No member but 0 holds more than its subtree's entries.
 */
trace_status unified_number(struct unified_defs *unified, const struct team *team,
                            unified_numberer *number, void *context);

#endif
