/*
 * A thread's constructs that were taken back, added up by their place in the code until they are
 * written as TOTALS. A total lies within one recorded construct, so each open one has a list of its
 * own. The lists form a stack, and only the top one is changed.
 */
#ifndef MPITRACE_SOURCES_OPENMP_TOTALS_H
#define MPITRACE_SOURCES_OPENMP_TOTALS_H

#include "pmpi/record/thread.h"
#include "pmpi/sources/openmp/team.h"
#include "pmpi/sources/openmp/thresholds.h"

enum { TOTALS_MOST = 1024, TOTALS_SUM_WORDS = 1 << 16 };

/* The first four fields of a TOTALS, and what else keeps two of them apart. */
struct total_key {
    uint64_t fields[3];
    uint32_t kind;
    uint32_t team; /* 0, or for a team of two or more a number for its size and members */
};

struct total {
    struct total_key key;
    uint64_t serial; /* tells it from those that have had its place; 0 once it is dropped */
    uint64_t count, ticks, first, last;
    struct share share; /* of a team of one */
    struct openmp_team *team;
    struct share_sums *sums; /* of a larger team */
};

struct total_list {
    uint32_t start, sum_words; /* what the lists below it take */
    uint64_t first, last;      /* the time that its totals cover, if it has any */
};

/* Zeroed at first. */
struct tiny_totals {
    uint32_t count, sum_words;
    uint32_t last_found;
    uint64_t last_serial;
    struct total items[TOTALS_MOST];
    uint8_t data[STREAM_MAX_DATA];
    uint32_t sums[TOTALS_SUM_WORDS];
};

static inline void totals_open_list(const struct tiny_totals *totals, struct total_list *list)
{
    list->start = totals->count;
    list->sum_words = totals->sum_words;
}

static inline bool totals_has_any(const struct tiny_totals *totals, const struct total_list *list)
{
    return totals->count != list->start;
}

static inline void totals_drop(struct tiny_totals *totals, const struct total_list *list)
{
    while (totals->count > list->start)
        totals->items[--totals->count].serial = 0;
    totals->sum_words = list->sum_words;
}

/* Whether they must be written before a construct that begins now can be added. */
static inline bool totals_are_due(const struct tiny_totals *totals, const struct total_list *list,
                                  uint64_t now)
{
    return totals_has_any(totals, list) &&
           unlikely(now > list->first + thresholds.span || now > list->last + thresholds.gap);
}

static inline size_t totals_words_of_team(uint32_t size)
{
    return (sizeof(struct share_sums) + size * sizeof(struct member_sum)) / sizeof(uint32_t);
}

/* Whether one more fits, of a team of that size. */
static inline bool totals_have_room(const struct tiny_totals *totals, uint32_t size)
{
    return totals->count < TOTALS_MOST && size <= TEAM_MOST_MEMBERS &&
           totals->sum_words + totals_words_of_team(size) <= TOTALS_SUM_WORDS;
}

STREAM_INLINE bool total_has_key(const struct total *total, const struct total_key *key)
{
    const struct total_key *own = &total->key;
    return own->fields[1] == key->fields[1] && own->fields[0] == key->fields[0] &&
           own->fields[2] == key->fields[2] && own->kind == key->kind && own->team == key->team;
}

/* The list's total with that key if it is the one at `hint`, or NULL. */
STREAM_INLINE struct total *totals_guess(struct tiny_totals *totals, const struct total_list *list,
                                         uint32_t hint, const struct total_key *key)
{
    struct total *total = &totals->items[hint];
    return likely(hint >= list->start) && likely(hint < totals->count) &&
                   likely(total_has_key(total, key))
               ? total
               : NULL;
}

/* Adds an empty one that begins at `first` if the list has none with that key. It must fit. */
struct total *totals_search(struct tiny_totals *totals, struct total_list *list,
                            const struct total_key *key, uint64_t first);

/* Counts a construct that has ended at `last`, with `ticks` of its own. */
STREAM_INLINE void total_add(struct total *total, struct total_list *list, uint64_t ticks,
                             uint64_t last)
{
    total->count++;
    total->ticks += ticks;
    list->last = total->last = last;
}

/* Gives a new total of a team its sums. */
void totals_start_team(struct tiny_totals *totals, struct total *total, struct openmp_team *team,
                       uint32_t size);

/* Moves the top list's totals, which began after `first` and are no team's, into the list below. */
void totals_move_out(struct tiny_totals *totals, const struct total_list *top,
                     struct total_list *below, uint64_t first);

/* Writes the top list and empties it. Returns about how many bytes that took. */
uint32_t totals_write(struct tiny_totals *totals, const struct total_list *list,
                      struct thread *thread);

#endif
