/*
 * Matches the parts of the collectives on one communicator, window or file by their numbers. A
 * collective keeps its records only if every rank has them.
 *
 * The exception is one that a rank waits in at the end, which the others may never have reached.
 * From there on readers cannot count on all ranks lacking the same records, so each rank is told
 * how many it lacks.
 */
#include "trace/merge/causality/edges/pairing.h"

struct part_list {
    struct endpoint part; /* the next; its `count` is what remains */
    struct endpoint_reader reader;
    uint64_t busy_until; /* as for messages */
    uint64_t ahead;
    bool has_waited;
};

struct series_matcher {
    struct edge_pairing *pairing;
    ARRAY(struct part_list) lists; /* those with parts left come first */
    size_t live;
    bool is_awaited;  /* some rank waits in this collective or an earlier one */
    bool is_uneven;   /* that, or some rank lacks one */
    bool is_broken;   /* no later one can be paired */
    bool is_in_doubt; /* the numbers themselves are */
};

static bool read_part(struct series_matcher *matcher, struct part_list *list)
{
    struct endpoint *part = &list->part;
    if (!endpoint_read(&list->reader, part))
        return false;
    if (part->begin < list->busy_until && !(part->flags & OPERATION_AWAITED))
        pairing_leave_out(matcher->pairing, part);
    list->busy_until = later(list->busy_until, part->end);
    return true;
}

/* Returns how many collectives are like the next, and sets whether it keeps its records. */
static uint64_t judge_next(struct series_matcher *matcher, bool *is_kept)
{
    const struct endpoint *first = &matcher->lists.items[0].part;
    uint64_t count = first->count;
    uint32_t flags = 0;
    bool differ_in_pauses = false;
    for (size_t i = 0; i < matcher->live; i++) {
        const struct endpoint *part = &matcher->lists.items[i].part;
        count = earlier(count, part->count);
        flags |= part->flags & OPERATION_AWAITED ? part->flags & ~OPERATION_COUNTED : part->flags;
        differ_in_pauses |= part->pauses != first->pauses;
    }
    bool is_whole = matcher->live >= first->peer;
    matcher->is_in_doubt |=
        flags & OPERATION_UNCOUNTED_BEFORE || (differ_in_pauses && !(flags & OPERATION_COUNTED));
    matcher->is_awaited |= (flags & OPERATION_AWAITED) != 0;
    matcher->is_uneven |= matcher->is_awaited || !is_whole;
    *is_kept = !matcher->is_broken && !matcher->is_in_doubt && !(flags & OPERATION_COUNTED) &&
               (is_whole || matcher->is_awaited);
    matcher->is_broken |= !*is_kept && matcher->is_uneven;
    return count;
}

static void match_next(struct series_matcher *matcher)
{
    bool is_kept;
    uint64_t count = judge_next(matcher, &is_kept);
    for (size_t i = matcher->live; i-- > 0;) {
        struct part_list *list = &matcher->lists.items[i];
        if (list->part.flags & OPERATION_AWAITED) {
            list->has_waited = true;
        } else if (!is_kept) {
            pairing_leave_out(matcher->pairing, &list->part);
            list->ahead += matcher->is_uneven && !list->has_waited ? count : 0;
        }
        if ((list->part.count -= count) || read_part(matcher, list))
            continue;
        struct part_list ended = *list;
        *list = matcher->lists.items[--matcher->live];
        matcher->lists.items[matcher->live] = ended;
    }
}

static trace_status match_series(struct series_matcher *matcher, const struct endpoint_group *group)
{
    for (size_t i = 0; i < group->pieces.count; i++) {
        if (!group_starts_list(group, i))
            continue;
        TRACE_TRY(array_push(
            &matcher->lists,
            (struct part_list){.reader = group_read_list(group, group->pieces.items[i].list)}));
        matcher->lists.count -=
            !read_part(matcher, &matcher->lists.items[matcher->lists.count - 1]);
    }
    for (matcher->live = matcher->lists.count; matcher->live;)
        match_next(matcher);
    for (size_t i = 0; i < matcher->lists.count; i++) {
        const struct part_list *list = &matcher->lists.items[i];
        if (list->ahead && matcher->is_awaited && !matcher->is_in_doubt &&
            list->part.flags & OPERATION_OF_COMM)
            pairing_report(matcher->pairing, list->part.rank,
                           (struct edge_finding){FINDING_AHEAD, .comm = list->part.local_comm,
                                                 .count = list->ahead});
    }
    return group->store->status;
}

trace_status pair_collectives(struct edge_pairing *pairing)
{
    const struct map *groups = &pairing->store.groups;
    struct endpoint_group group = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < groups->capacity && status == TRACE_OK; i++) {
        if (groups->cells[i].value == MAP_ABSENT || !(groups->cells[i].key & GROUP_OF_COLLECTIVES))
            continue;
        struct series_matcher matcher = {.pairing = pairing};
        if ((status = group_open(&group, &pairing->store, groups->cells[i].key)) == TRACE_OK)
            status = match_series(&matcher, &group);
        for (size_t list = 0; list < matcher.lists.count; list++)
            endpoint_reader_free(&matcher.lists.items[list].reader);
        array_free(&matcher.lists);
    }
    group_close(&group);
    return status;
}
