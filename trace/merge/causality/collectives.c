/*
 * Matches the ranks' parts of collectives. All parts of one collective are sent to one member of
 * the team, which changes every COLLECTIVES_PER_MEMBER collectives to spread the work. In a run
 * with gaps, the n-th part of one rank need not belong to the n-th of another. Then one member gets
 * all of a communicator, and leaves out the parts that time or operation show to have no partner.
 *
 * A collective becomes a short chain of nodes. Each part that others wait for is linked to its
 * start, and each of its nodes to the end of a part that waits.
 */
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

enum { COLLECTIVES_PER_MEMBER = 64 };

/* The next part in one rank's list. */
struct list_head {
    uint64_t index;
    struct endpoint part;
};

typedef ARRAY(struct list_head) head_array;

static uint32_t matching_member(const struct causality_pass *pass, const struct recorded_rank *rank,
                                const struct endpoint *part)
{
    const struct local_comm *comm = &rank->defs.comms.items[part->local_comm];
    const struct unified_def *group = comm->in_first_group ? comm->group : comm->peers;
    uint64_t block = pass->survey->totals.with_gaps ? 0 : part->sequence / COLLECTIVES_PER_MEMBER;
    return team_owner(pass->team, rank->defs.ranks,
                      group_rank_at(group, (part->comm / 2 + block) % group->fields[0]));
}

static trace_status receive_part(void *context, const void *item)
{
    const struct endpoint *part = item;
    return pass_add_arrival(context, hash_combine(part->comm, part->rank), part);
}

static trace_status send_parts(struct causality_pass *pass)
{
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct endpoint), receive_part, pass);
    const struct run_survey *survey = pass->survey;
    for (uint64_t i = 0; i < pass->own.count && pass->own.status == TRACE_OK; i++) {
        struct endpoint part = *(const struct endpoint *)paged_read(&pass->own, i);
        if (!(part.flags & ENDPOINT_COLLECTIVE) || part.comm == COMM_KEY_SELF)
            continue;
        const struct recorded_rank *rank = &survey->own.items[survey_index_of(survey, part.rank)];
        batch_stream_send(&stream, matching_member(pass, rank, &part), &part);
    }
    return batch_stream_finish(&stream, pass->own.status);
}

static void load(struct causality_pass *pass, struct list_head *head, uint64_t index)
{
    head->index = pass->arrivals.status == TRACE_OK ? index : NODE_NONE;
    if (head->index != NODE_NONE)
        head->part = *(const struct endpoint *)paged_read(&pass->arrivals, index);
}

static void leave_out(struct causality_pass *pass, struct list_head *head)
{
    ((struct endpoint *)paged_change(&pass->arrivals, head->index))->flags |= ENDPOINT_UNMATCHED;
    pass->left_out++;
    load(pass, head, head->part.next);
}

static bool has(const struct list_head *head, uint32_t flags)
{
    return (head->part.flags & flags) == flags;
}

static bool is_same_call(const struct endpoint *a, const struct endpoint *b)
{
    return a->operation == b->operation && (a->root == b->root || a->flags & PART_INTER);
}

static struct latest_givers givers_start(const head_array *heads)
{
    struct latest_givers givers = GIVERS_NONE;
    for (size_t i = 0; i < heads->count; i++)
        givers_announce(&givers, i, heads->items[i].part.flags, heads->items[i].part.begin);
    return givers;
}

/* Call it for each head in order. Returns the latest part that this one waits for, if any. */
static const struct endpoint *next_cause(struct latest_givers *givers, const head_array *heads,
                                         size_t index)
{
    const struct endpoint *part = &heads->items[index].part;
    size_t cause = givers_next(givers, index, part->flags, part->begin);
    return cause != NO_PART && part->flags & ENDPOINT_COMPLETE ? &heads->items[cause].part : NULL;
}

static bool ends_before(const struct causality_pass *pass, const struct endpoint *part,
                        const struct endpoint *other, uint64_t time)
{
    return part->flags & ENDPOINT_COMPLETE &&
           part->end + clocks_tolerance(pass->clocks, part->domain, other->domain, time) < time;
}

static bool all_alike(const head_array *heads)
{
    for (size_t i = 1; i < heads->count; i++)
        if (!is_same_call(&heads->items[i].part, &heads->items[0].part))
            return false;
    return true;
}

/*
 * Marks the heads whose partners fell into a gap, and returns whether there were any. First those
 * that ended before another rank resumed recording. Failing that, those that ended before a part
 * that they wait for began or, if the operations differ, those like the one that ended first.
 */
static bool mark_unmatched(const struct causality_pass *pass, head_array *heads)
{
    const struct endpoint *resumed = &heads->items[0].part, *earliest = resumed;
    for (size_t i = 1; i < heads->count; i++) {
        const struct endpoint *part = &heads->items[i].part;
        resumed = part->resumed > resumed->resumed ? part : resumed;
        earliest = part->end < earliest->end ? part : earliest;
    }
    bool alike = all_alike(heads), found = false;
    for (int test = 0; test < 2 && !found; test++) {
        struct latest_givers givers = givers_start(heads);
        for (size_t i = 0; i < heads->count; i++) {
            struct endpoint *part = &heads->items[i].part;
            const struct endpoint *cause = next_cause(&givers, heads, i);
            bool is_unmatched =
                test == 0 ? !part->resumed && ends_before(pass, part, resumed, resumed->resumed)
                : alike   ? cause && ends_before(pass, part, cause, cause->begin)
                          : is_same_call(part, earliest);
            part->flags |= is_unmatched ? ENDPOINT_UNMATCHED : 0;
            found |= is_unmatched;
        }
    }
    return found;
}

/* Readers do not count a part that never completed, as it has no record of its communicator. */
static bool any_is_overtaken(const head_array *heads)
{
    for (size_t i = 0; i < heads->count; i++)
        if (has(&heads->items[i], ENDPOINT_OVERTAKEN))
            return true;
    return false;
}

static uint64_t append_node(struct causality_pass *pass, uint64_t time, uint64_t link)
{
    struct paged_array *nodes = &pass->result->nodes;
    uint64_t index = nodes->count;
    /* The index stands in for the original time, since nodes of equal times move together. */
    *(struct event_node *)paged_append(nodes) = (struct event_node){index, time, link, 0, 0, 0};
    return node_address(pass->team->member, index);
}

/* The heads are the parts of one collective. Each group of an intercommunicator has a chain. */
static trace_status build_chains(struct causality_pass *pass, const head_array *heads)
{
    struct latest_givers givers = givers_start(heads);
    uint64_t starts[2] = {NODE_NONE, NODE_NONE};
    bool scan = has(&heads->items[0], PART_SCAN);
    for (size_t i = 0; i < heads->count; i++) {
        const struct list_head *head = &heads->items[i];
        const struct endpoint *cause = next_cause(&givers, heads, i);
        uint64_t *start = &starts[part_own_group(head->part.flags)];
        if (cause) {
            if (*start == NODE_NONE && start != starts && starts[0] != NODE_NONE)
                nodes_add_sentinel(&pass->result->nodes);
            uint64_t node = append_node(pass, cause->begin, head->part.end_node);
            *start = *start == NODE_NONE ? node : *start;
            TRACE_TRY(pass_add_dependency(pass, cause, &head->part));
        }
        if (scan && has(head, PART_GIVES))
            ((struct endpoint *)paged_change(&pass->arrivals, head->index))->link =
                node_address(pass->team->member, pass->result->nodes.count);
    }
    nodes_add_sentinel(&pass->result->nodes);
    for (size_t i = 0; i < heads->count && !scan; i++) {
        const struct list_head *head = &heads->items[i];
        if (has(head, PART_GIVES))
            ((struct endpoint *)paged_change(&pass->arrivals, head->index))->link =
                starts[part_other_group(head->part.flags)];
    }
    return TRACE_OK;
}

static bool any_has_gaps(const struct causality_pass *pass, const head_array *heads)
{
    for (size_t i = 0; i < heads->count && pass->survey->totals.with_gaps; i++)
        if (pass_rank_has_gaps(pass, heads->items[i].part.rank))
            return true;
    return false;
}

/* The heads are those of one communicator, in its order. */
static trace_status match_comm(struct causality_pass *pass, head_array *heads)
{
    while (heads->count) {
        bool has_unmatched = any_has_gaps(pass, heads) && mark_unmatched(pass, heads);
        bool overtaken = !has_unmatched && any_is_overtaken(heads);
        if (!has_unmatched && !overtaken && all_alike(heads))
            TRACE_TRY(build_chains(pass, heads));
        size_t kept = 0;
        for (struct list_head *head = heads->items; head < heads->items + heads->count; head++) {
            if (has(head, ENDPOINT_UNMATCHED) || (overtaken && has(head, ENDPOINT_COMPLETE)))
                leave_out(pass, head);
            else if (!has_unmatched)
                load(pass, head, head->part.next);
            if (head->index != NODE_NONE && &heads->items[kept++] != head)
                heads->items[kept - 1] = *head;
        }
        heads->count = kept;
    }
    return TRACE_OK;
}

struct list_order {
    uint64_t comm, position, head; /* `position` is the group, then the index in it */
};

static int compare_lists(const void *left, const void *right)
{
    const struct list_order *a = left, *b = right;
    return a->comm != b->comm ? COMPARE(a->comm, b->comm) : COMPARE(a->position, b->position);
}

static trace_status match_all(struct causality_pass *pass)
{
    size_t count = pass->lists.count;
    struct list_order *lists;
    TRACE_TRY(allocate_items(lists, count));
    for (size_t i = 0; i < count; i++) {
        const struct endpoint *part = paged_read(&pass->arrivals, pass->lists.items[i].head);
        lists[i] = (struct list_order){
            part->comm, (uint64_t)(part->flags & PART_SECOND_GROUP) << 32 | part->index_in_group,
            pass->lists.items[i].head};
    }
    qsort(lists, count, sizeof *lists, compare_lists);
    head_array heads = {0};
    trace_status status = pass->arrivals.status;
    for (size_t i = 0; i < count && status == TRACE_OK; i++) {
        struct list_head head;
        load(pass, &head, lists[i].head);
        status = head.index == NODE_NONE ? pass->arrivals.status : array_push(&heads, head);
        if (status == TRACE_OK && (i + 1 == count || lists[i + 1].comm != lists[i].comm))
            status = match_comm(pass, &heads);
    }
    array_free(&heads);
    free(lists);
    return status;
}

/* Marks each part that never completed although a later one on its communicator did. */
static trace_status mark_overtaken(struct causality_pass *pass)
{
    struct map completed = {0};
    trace_status status = TRACE_OK;
    for (uint64_t i = pass->own.count; i-- > 0 && status == TRACE_OK;) {
        const struct endpoint *part = paged_read(&pass->own, i);
        if (!(part->flags & ENDPOINT_COLLECTIVE))
            continue;
        if (part->flags & ENDPOINT_COMPLETE)
            status = map_put(&completed, part->comm, part->rank);
        else if (map_get(&completed, part->comm) == part->rank)
            ((struct endpoint *)paged_change(&pass->own, i))->flags |= ENDPOINT_OVERTAKEN;
    }
    map_free(&completed);
    return status;
}

trace_status collectives_match(struct causality_pass *pass)
{
    bool all_completed = survey_is_complete(pass->survey) && !pass->survey->totals.with_gaps;
    TRACE_TRY(team_agree(pass->team, all_completed ? TRACE_OK : mark_overtaken(pass)));
    TRACE_TRY(send_parts(pass));
    return team_agree(pass->team, match_all(pass));
}
