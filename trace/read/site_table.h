/*
 * Numbers the call sites, and the segments between them. Each thread numbers those that it meets;
 * afterwards they are renumbered in sorted order, so that no result depends on who read which rank.
 */
#ifndef MPITRACE_READ_SITE_TABLE_H
#define MPITRACE_READ_SITE_TABLE_H

#include "trace/base/keyed_array.h"
#include "trace/model/model.h"
#include "trace/read/global_defs.h"
#include "trace/team/team.h"

/* Programs repeat themselves, so a segment remembers which one followed it last. */
struct known_segment {
    struct segment segment;
    uint64_t next_key;
    uint32_t next;
};

struct site_table {
    KEYED_ARRAY(struct site) sites;
    KEYED_ARRAY(struct known_segment) segments;
    const uint32_t *innermost;              /* see site_table_cut_paths(); NULL keeps whole paths */
    uint32_t *final_sites, *final_segments; /* after site_table_unify() */
};

/* `context` is an id of the archive, or NONE. Without one, `caller` tells sites apart. */
static inline uint64_t site_table_key(uint32_t region, uint32_t context, uint32_t caller)
{
    return (uint64_t)(2 * region + (context == NONE)) << 32 | (context == NONE ? caller : context);
}

/* The segment from the end of `*segment`, which may be NONE, to a site, which may be NONE too. */
trace_status site_table_go_to(struct site_table *table, uint32_t site, uint32_t *segment);

trace_status site_table_learn(struct site_table *table, const struct global_defs *globals,
                              uint64_t key, uint32_t *segment);

/* The same as site_table_go_to(), for the site with that key. */
static inline trace_status site_table_advance(struct site_table *table,
                                              const struct global_defs *globals, uint64_t key,
                                              uint32_t *segment)
{
    if (*segment == NONE || table->segments.items[*segment].next_key != key)
        return site_table_learn(table, globals, key, segment);
    *segment = table->segments.items[*segment].next;
    return TRACE_OK;
}

/* Whether a thread's table or the model's has gone past a limit. Collective. */
bool site_table_overflowed(const struct site_table *each, unsigned threads, const struct team *team,
                           const struct model *model);

/* Maps each context to one for its innermost frame alone, which it adds. Free the map. */
trace_status site_table_cut_paths(struct definitions *defs, uint32_t **innermost);

/* Fills the model's sites and segments from every thread's. Collective, with an agreed status. */
trace_status site_table_unify(struct site_table *each, unsigned threads, const struct team *team,
                              struct model *model);

void site_table_renumber(const struct site_table *table, struct rank *rank, uint32_t timelines);
void site_table_free(struct site_table *table);

#endif
