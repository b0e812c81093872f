/*
 * Numbers the call sites, and the pairs of successive ones. Each thread numbers those that it
 * meets; afterwards they are renumbered in sorted order, so that no result depends on who read
 * which rank.
 */
#ifndef MPITRACE_READ_SITE_TABLE_H
#define MPITRACE_READ_SITE_TABLE_H

#include "trace/base/keyed_array.h"
#include "trace/model/model.h"
#include "trace/read/global_defs.h"
#include "trace/read/own_lines.h"
#include "trace/read/team_paths.h"
#include "trace/team/team.h"

/* Programs repeat themselves, so a pair remembers which one followed it last. */
struct known_pair {
    uint32_t from, to;
    uint64_t next_key;
    uint32_t next;
    struct pair_use use;
};

struct site_table {
    KEYED_ARRAY(struct site) sites;
    KEYED_ARRAY(struct known_pair) pairs;
    struct team_paths team_paths;
    const uint32_t *shortened;           /* see short_paths_add(); NULL keeps whole paths */
    uint32_t *final_sites, *final_pairs; /* after site_table_unify() */
};

/* `context` is an id of the archive, or NONE. Without one, `caller` tells sites apart. */
static inline uint64_t site_table_key(uint32_t region, uint32_t context, uint32_t caller)
{
    return (uint64_t)(2 * region + (context == NONE)) << 32 | (context == NONE ? caller : context);
}

/* Marks a key whose context is the number of one of the table's team paths. */
#define SITE_KEY_IN_TEAM (UINT64_C(1) << 63)

/* Turns a key into that of the same call by a thread in `part`, which may be NULL. */
trace_status site_table_key_in_team(struct site_table *table, const struct global_defs *globals,
                                    const struct team_part *part, uint64_t *key);

/* The pair from the end of `*pair`, which may be NONE, to a site, which may be NONE too. */
trace_status site_table_go_to(struct site_table *table, uint32_t site, uint32_t *pair);

trace_status site_table_find_pair(struct site_table *table, uint32_t from, uint32_t to,
                                  uint32_t *pair);

/* The site with that key, which joins no pair. */
trace_status site_table_find(struct site_table *table, const struct global_defs *globals,
                             uint64_t key, uint32_t *site);

trace_status site_table_learn(struct site_table *table, const struct global_defs *globals,
                              uint64_t key, uint32_t *pair);

/* The same as site_table_go_to(), for the site with that key. */
static inline trace_status site_table_advance(struct site_table *table,
                                              const struct global_defs *globals, uint64_t key,
                                              uint32_t *pair)
{
    if (*pair == NONE || table->pairs.items[*pair].next_key != key)
        return site_table_learn(table, globals, key, pair);
    *pair = table->pairs.items[*pair].next;
    return TRACE_OK;
}

/* Whether a thread's table or the model's has gone past a limit. Collective. */
bool site_table_overflowed(const struct site_table *each, unsigned threads, const struct team *team,
                           const struct model *model);

/* Fills the model's sites and pairs from every thread's, and gives the pairs' uses, to be freed.
 * Collective, with an agreed status. */
trace_status site_table_unify(struct site_table *each, unsigned threads, const struct team *team,
                              struct model *model, struct pair_use **uses);

/* Once the model has its segments. */
void site_table_renumber(const struct site_table *table, const struct model *model,
                         struct rank *rank, uint32_t timelines);
void site_table_free(struct site_table *table);

#endif
