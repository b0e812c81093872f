/*
 * One rank's definitions. Its events name them by dense local numbers. Tables map those to unified
 * definitions, and in the end become OTF2's mapping tables, so events can be written before the
 * ranks have exchanged anything. local_reader.c fills the tables from a journal, and sites.h adds
 * to them as events need.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_LOCAL_H
#define MPITRACE_MERGE_DEFINITIONS_LOCAL_H

#include "trace/journal/cursor.h"
#include "trace/merge/definitions/budget.h"
#include "trace/merge/definitions/known_functions.h"

#define LOCAL_UNDEFINED UINT32_MAX
#define LOCAL_FOREIGN_COMM (UINT32_MAX - 1) /* a communicator that reaches outside the world */

enum local_table {
    TABLE_REGIONS,
    TABLE_SITES,
    TABLE_GROUPS,
    TABLE_COMMS,
    TABLE_WINDOWS,
    TABLE_PATHS,
    TABLE_FILES,
    TABLE_METRICS,
    LOCAL_TABLES,
};

struct local_comm {
    uint64_t key;
    const struct unified_def *group, *peers; /* differ in an intercommunicator; NULL for self */
    uint32_t own;                            /* this rank's index in `group` */
    uint32_t sources;                        /* the local number of its neighbours' group */
    bool in_first_group;
    bool is_shared;   /* it stands for several; see reuse.h */
    uint8_t depth;    /* how many ancestors it has, up to a few */
    uint64_t lineage; /* the key of itself or an ancestor, which sets its children's family */
};

/* An executable or library in the rank's address space. */
struct loaded_module {
    uint64_t bias, start, end, time, flags, hash;
    uint32_t order;       /* in the journal */
    uint32_t next_start;  /* once sorted, the first of those with one start has: the next such, */
    uint64_t highest_end; /* and how far they reach */
    bool is_reused;       /* another may have had some of its addresses at another time */
};

#define OBJECT_KINDS (DETAIL_FILES + 1)

/* Where a rank's communicators, windows and files are in an index, once there is one. */
struct indexed_objects {
    struct object_index *index;
    struct object_range {
        uint64_t first, count;
    } ranges[OBJECT_KINDS];
};

/* The owner sets the first group of members, and zeroes the rest. */
struct local_defs {
    uint32_t rank, ranks;
    struct unified_defs *unified;
    const struct known_functions *known_functions;
    const struct budget *budget;
    const struct map *corrected_keys; /* see joins.h; may be NULL */

    struct indexed_objects objects;
    uint64_t numbered[OBJECT_KINDS]; /* how many of each are in `numbers` */
    unsigned overflows;              /* a bit for each detail of which it has too many */
    uint8_t levels_used[DETAILS];    /* see local_give_up() */
    bool has_unmatchable;            /* objects whose definition no other rank uses */
    uint32_t additions;              /* to `unified` */
    bool has_borrowed;               /* definitions that it lost, from other ranks */
    bool malformed;                  /* some definition is damaged or missing */

    number_array tables[LOCAL_TABLES]; /* by local number: the index in `unified` */
    struct map numbers;                /* see local_find() */
    struct map groups;                 /* the journal's key, to the local number */
    struct map added;                  /* by local_find_or_add(): the hash, to the local number */
    ARRAY(struct local_comm) comms;
    number_array window_comms;
    ARRAY(struct loaded_module) modules;
    bool modules_overlap;
    ARRAY(byte_array) metric_sets; /* a count, and for each metric its mode and three strings */
};

/* Takes a record from the stream of definitions that defines nothing, such as a CLOCK. */
typedef void other_record_handler(void *context, const struct journal_record *record,
                                  uint64_t tick);

/*
 * Reads the definitions of an open journal. One that is not valid gets the predefined ones. Sets
 * `last_tick` to the stream's last time.
 */
trace_status local_read(struct local_defs *defs, const struct journal *journal,
                        other_record_handler *handle, void *context, uint64_t *last_tick);

void local_free(struct local_defs *defs);

/* Empties them, for local_read() to fill again. */
void local_clear(struct local_defs *defs);

/* The key of a communicator, window or file, given the one in the rank's journal. */
static inline uint64_t local_correct_key(const struct local_defs *defs, uint64_t key)
{
    uint64_t right = defs->corrected_keys
                         ? map_get(defs->corrected_keys, hash_combine(defs->rank, key))
                         : MAP_ABSENT;
    return right == MAP_ABSENT ? key : right;
}

static inline bool local_is_out_of_memory(const struct local_defs *defs)
{
    return budget_is_full(defs->budget, defs->unified);
}

/*
 * Whether a rank that has `count` definitions of a kind may have another. If not, leave it out:
 * budget_judge() will learn of that.
 */
static inline bool local_has_room(struct local_defs *defs, enum detail detail, uint64_t count)
{
    defs->overflows |= (unsigned)(count >= defs->budget->per_rank) << detail;
    return count < defs->budget->per_rank && !local_is_out_of_memory(defs);
}

/* Records that a level has changed a definition. One that changes none is no loss. */
static inline void local_give_up(struct local_defs *defs, enum detail detail, unsigned level)
{
    if (level > defs->levels_used[detail])
        defs->levels_used[detail] = level;
}

/* Adds a note to the trace. Equal notes of several ranks become one. */
trace_status local_add_note(struct local_defs *defs, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds to the unified definitions in this rank's name. `added` may be NULL. */
trace_status local_define(struct local_defs *defs, const struct unified_def *head, const void *data,
                          struct unified_reference *added);

/* Gives a unified definition the next local number of a table. */
trace_status local_list(struct local_defs *defs, enum local_table table, uint32_t index,
                        uint32_t *local);

/* Makes local_find() return `local`. */
trace_status local_set_number(struct local_defs *defs, unsigned kind, uint64_t number,
                              uint32_t local);

/* local_define(), local_list() and local_set_number() in one. */
trace_status local_add(struct local_defs *defs, unsigned kind, uint64_t number,
                       enum local_table table, const struct unified_def *head, const void *data);

/* For what events define as they need it: local_define() and local_list(), unless they are done. */
trace_status local_find_or_add(struct local_defs *defs, enum local_table table,
                               const struct unified_def *head, const void *data, uint64_t *hash,
                               uint32_t *local);

/* The slow path of local_find(), in reuse.c. */
uint32_t local_find_indexed(const struct local_defs *defs, unsigned record, uint64_t number);

/* The local number of what the journal defined with a record of that kind, or LOCAL_UNDEFINED. */
static inline uint32_t local_find(const struct local_defs *defs, unsigned kind, uint64_t number)
{
    uint64_t key = (uint64_t)kind << 32 | number;
    map_prefetch(&defs->numbers, key + MAP_KEYS_AHEAD);
    uint32_t local = number > UINT32_MAX ? LOCAL_UNDEFINED : (uint32_t)map_get(&defs->numbers, key);
    return local == LOCAL_UNDEFINED && defs->objects.index ? local_find_indexed(defs, kind, number)
                                                           : local;
}

/*
 * For a JOURNAL_FUNCTION or JOURNAL_REGION. One whose definition was lost gets that of other ranks,
 * or else a placeholder.
 */
trace_status local_find_region(struct local_defs *defs, enum journal_kind kind, uint32_t number,
                               uint32_t *region);

/* The metric class of one of `metric_sets`, which is made at its first use. */
trace_status local_find_metric_class(struct local_defs *defs, uint32_t set, bool asynchronous,
                                     uint32_t *class);

#endif
