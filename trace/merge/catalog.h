/*
 * The catalog holds each distinct definition of a run once. Entries refer to each other by the hash
 * of their content, so threads and members can add them in any order. Sorted by where each first
 * appeared, they get the same numbers whatever the team.
 */
#ifndef MPITRACE_MERGE_CATALOG_H
#define MPITRACE_MERGE_CATALOG_H

#include <pthread.h>

#include "trace/base/pool.h"
#include "trace/team/team.h"

#define CATALOG_NONE UINT32_MAX
#define CATALOG_WHOLE_JOB UINT64_MAX

/* With their fields and, after a semicolon, their data. A hash or key of zero stands for none. */
enum catalog_kind {
    CATALOG_RANK,        /* rank, rank_end, last seen; host */
    CATALOG_LOCATION,    /* id, rank, thread, events */
    CATALOG_REGION,      /* paradigm, role; name */
    CATALOG_MODULE,      /* size of build id; build id, path */
    CATALOG_FUNCTION,    /* module hash, offset: an instrumented function */
    CATALOG_SITE,        /* module hash, offset, hash of the caller's site */
    CATALOG_GROUP,       /* size, OTF2's group type; group_runs */
    CATALOG_COMM,        /* key, parent key, group hash, other group's hash */
    CATALOG_COMM_NAME,   /* comm key; name */
    CATALOG_CARTESIAN,   /* comm key, its size; as in the journal */
    CATALOG_WINDOW,      /* key, comm key */
    CATALOG_WINDOW_NAME, /* window hash; name */
    CATALOG_PATH,        /* ; path */
    CATALOG_FILE,        /* key, comm key, path hash */
    CATALOG_METRICS,     /* 1 if asynchronous, count; for each a mode byte and three strings */
    CATALOG_PROPERTY,    /* rank or CATALOG_WHOLE_JOB; name, a zero byte, value */
    CATALOG_THROTTLED,   /* rank, function hash, calls */
    CATALOG_NOTE,        /* ; text */
    CATALOG_KINDS,
};

struct catalog_entry {
    uint32_t kind, size;
    uint64_t fields[4];
    char data[]; /* followed by a zero byte */
};

typedef ARRAY(uint32_t) number_array;

struct catalog {
    pthread_mutex_t lock;
    struct pool entries;
    ARRAY(uint64_t) origins; /* of each entry: the least of rank << 32 | its count of additions */
    number_array numbers;    /* what member 0 made of each entry; see catalog_unify() */
};

struct catalog_reference {
    uint32_t index;
    uint64_t hash;
    const struct catalog_entry *entry;
};

void catalog_start(struct catalog *catalog);
void catalog_release(struct catalog *catalog);

/* Adds `head`, followed by head->size bytes of data. For any thread. `added` may be NULL. */
trace_status catalog_add(struct catalog *catalog, uint64_t origin, const struct catalog_entry *head,
                         const void *data, struct catalog_reference *added);

/* The rest is for one thread, while none adds. */
static inline const struct catalog_entry *catalog_entry(const struct catalog *catalog,
                                                        uint32_t index)
{
    return catalog->entries.list.items[index].data;
}

/* Returns the index of the entry with that hash and kind, or CATALOG_NONE. */
uint32_t catalog_find(const struct catalog *catalog, uint64_t hash, enum catalog_kind kind);

/* Lists the indexes of each kind's entries in the order of their origins. */
trace_status catalog_sort(const struct catalog *catalog, number_array by_kind[CATALOG_KINDS]);

typedef trace_status catalog_numberer(void *context);

/*
 * Collective. Gathers all entries on member 0, where `number` sets `numbers`, and gives each member
 * the numbers of its own entries. No member but 0 holds more than its subtree's entries.
 */
trace_status catalog_unify(struct catalog *catalog, const struct team *team,
                           catalog_numberer *number, void *context);

#endif
