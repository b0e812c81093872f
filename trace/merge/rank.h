/*
 * What the merger knows of one rank: its journal, its definitions and how it ended. Events name
 * definitions by the rank's own dense numbers. Tables map those to catalog entries, and in the end
 * become OTF2's mapping tables, so events can be written before ranks have exchanged anything.
 */
#ifndef MPITRACE_MERGE_RANK_H
#define MPITRACE_MERGE_RANK_H

#include "trace/journal/cursor.h"
#include "trace/merge/catalog.h"
#include "trace/merge/clocks.h"
#include "trace/rules/properties.h"

/* A mapping table must fit into OTF2's largest chunk. */
enum { RANK_MAX_DEFINITIONS = 1 << 21 };

#define RANK_UNDEFINED UINT32_MAX

enum { COMM_KEY_WORLD = 1, COMM_KEY_SELF = 2 };

enum rank_table {
    TABLE_REGIONS,
    TABLE_SITES,
    TABLE_GROUPS,
    TABLE_COMMS,
    TABLE_WINDOWS,
    TABLE_PATHS,
    TABLE_FILES,
    TABLE_METRICS,
    RANK_TABLES,
};

/* Members from `index` up to the next run's are first, first + stride, and so on. */
struct group_run {
    uint32_t index, first;
    int32_t stride;
};

struct rank_comm {
    uint64_t key;
    const struct catalog_entry *group, *peers; /* the same, but for an intercommunicator */
    uint32_t own;                              /* this rank's place in `group` */
    uint32_t sources;                          /* the local number of its neighbours' group */
    bool in_first_group;
};

struct rank_module {
    uint64_t bias, start, end, time, flags, hash;
};

/* A request that was open, and waited for, when the rank was last seen. */
struct rank_wait {
    uint64_t request;
    uint32_t kind, comm; /* JOURNAL_ISEND, JOURNAL_IRECV or JOURNAL_ICOLLECTIVE */
    uint32_t peer, tag;  /* or the root and the operation */
};

struct rank {
    uint32_t number, ranks;
    struct journal journal;
    struct catalog *catalog;
    uint32_t additions; /* to the catalog */

    enum rank_end end;
    uint64_t end_code;
    uint64_t last_tick; /* when it was last seen */
    bool foreign;       /* the journal is another run's */
    bool malformed;     /* some record was senseless, and was skipped */
    bool paused;
    bool alive; /* its process is, even if it has stopped recording */

    struct clock_evidence clock;
    uint32_t domain;
    struct clock_line line;

    number_array tables[RANK_TABLES];
    struct map locals; /* journal_kind << 32 | the journal's number, to the local number */
    struct map groups, sites, functions;
    ARRAY(struct rank_comm) comms;
    number_array window_comms;
    ARRAY(struct rank_module) modules;
    bool modules_overlap;
    ARRAY(byte_array) metric_sets;

    number_array threads;
    uint64_t second_location;     /* the id of the location of threads.items[1] */
    ARRAY(uint64_t) event_counts; /* of each thread */
    ARRAY(struct rank_wait) waits;
    uint64_t first_node; /* of its skeleton; see skeleton.h */
};

/* Adds a definition to the catalog, and a catalog entry to a table. */
trace_status rank_define(struct rank *rank, const struct catalog_entry *head, const void *data,
                         struct catalog_reference *added);
trace_status rank_list(struct rank *rank, enum rank_table table, uint32_t index, uint32_t *local);

trace_status rank_note(struct rank *rank, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The local number of what the journal defined with a record of that kind, or RANK_UNDEFINED. */
static inline uint32_t rank_local(const struct rank *rank, enum journal_kind kind, uint64_t number)
{
    uint64_t key = (uint64_t)kind << 32 | number;
    map_prefetch(&rank->locals, key + MAP_KEYS_AHEAD);
    return number > UINT32_MAX ? RANK_UNDEFINED : (uint32_t)map_get(&rank->locals, key);
}

/* A communicator that reaches outside the world has this local number. */
#define RANK_FOREIGN_COMM (UINT32_MAX - 1)

static inline uint64_t rank_location(const struct rank *rank, size_t thread_index)
{
    return thread_index ? rank->second_location + thread_index - 1 : rank->number;
}

uint64_t rank_lost_blocks(const struct rank *rank);

/* Whether calls are missing from the middle of its streams. */
bool rank_has_holes(const struct rank *rank);

uint32_t group_rank_at(const struct catalog_entry *group, uint32_t index);

/* Reads the definitions of an open journal. One that is not sound gets the predefined ones. */
trace_status rank_read_definitions(struct rank *rank);

void rank_release(struct rank *rank);

#endif
