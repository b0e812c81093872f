/*
 * Matches the ranks' parts of collectives. All parts of one collective are sent to one member of
 * the team, which changes every COLLECTIVES_PER_MEMBER collectives to spread the work. In a run
 * with gaps, the n-th part of one rank need not belong to the n-th of another. Then one member gets
 * all of a communicator, and leaves out the parts that time or operation show to have no partner.
 *
 * With nodes, a collective becomes a short chain. Each part that others wait for is linked to its
 * start, and each of its nodes to the end of a part that waits.
 */
#include "trace/rules/collectives.h"
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

enum { COLLECTIVES_PER_MEMBER = 16 };

/* The next part in one rank's list. */
struct list_head {
    struct endpoint part;
    struct endpoint_reader reader;
};

typedef ARRAY(struct list_head) head_array;

/* Sends the parts of one own rank after another. */
struct part_sender {
    struct causality_pass *pass;
    struct endpoint_store *gathered; /* a group for each communicator, with a list for each rank */
    struct endpoint_group parts;
    struct map counts;         /* by local communicator */
    struct map last_completed; /* by communicator: its index among the rank's parts */
};

typedef trace_status part_visitor(struct part_sender *sender, struct endpoint *part,
                                  uint64_t index);

static trace_status visit_parts(struct part_sender *sender, part_visitor *visit)
{
    struct endpoint_reader reader = group_read_all(&sender->parts);
    trace_status status = TRACE_OK;
    struct endpoint part;
    for (uint64_t index = 0, held;
         status == TRACE_OK && pass_read_own(sender->pass, &reader, &part, &held); index++)
        if (part.comm != COMM_KEY_SELF)
            status = visit(sender, &part, index);
    endpoint_reader_free(&reader);
    return status;
}

static trace_status note_completed(struct part_sender *sender, struct endpoint *part,
                                   uint64_t index)
{
    return part->flags & ENDPOINT_COMPLETE ? map_put(&sender->last_completed, part->comm, index)
                                           : TRACE_OK;
}

static uint32_t matching_member(const struct causality_pass *pass, const struct endpoint *part,
                                uint64_t number)
{
    const struct local_comm *comm =
        &pass_rank(pass, part->rank)->defs.comms.items[part->local_comm];
    const struct unified_def *group = comm->in_first_group ? comm->group : comm->peers;
    uint64_t block = pass->survey->totals.with_gaps ? 0 : number / COLLECTIVES_PER_MEMBER;
    return team_owner(pass->team, pass->survey->ranks,
                      group_rank_at(group, (part->comm / 2 + block) % group->fields[0]));
}

static trace_status send_part(struct part_sender *sender, struct endpoint *part, uint64_t index)
{
    uint64_t number;
    TRACE_TRY(collective_take_number(&sender->counts, part->local_comm, &number));
    if (!(part->flags & ENDPOINT_COMPLETE) &&
        map_count(&sender->last_completed, part->comm) > index)
        part->flags |= ENDPOINT_OVERTAKEN;
    store_add(sender->gathered, matching_member(sender->pass, part, number), part->comm, part->rank,
              part);
    return sender->gathered->status;
}

static trace_status send_rank(struct part_sender *sender, uint32_t rank)
{
    struct causality_pass *pass = sender->pass;
    TRACE_TRY(group_open(&sender->parts, &pass->store, rank_group_key(GROUP_PARTS, rank)));
    if (!survey_is_complete(pass->survey) || pass->survey->totals.with_gaps)
        TRACE_TRY(visit_parts(sender, note_completed));
    TRACE_TRY(visit_parts(sender, send_part));
    TRACE_TRY(pass_status(pass));
    return store_flush(sender->gathered);
}

static trace_status send_parts(struct causality_pass *pass, struct endpoint_store *gathered)
{
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < pass->survey->own.count && status == TRACE_OK; i++) {
        struct part_sender sender = {.pass = pass, .gathered = gathered};
        status = send_rank(&sender, pass->survey->own.items[i].number);
        group_close(&sender.parts);
        map_free(&sender.counts);
        map_free(&sender.last_completed);
    }
    return store_deliver(gathered, status);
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
    *(struct event_node *)paged_append(nodes) = (struct event_node){index, time, link, 0};
    return node_address(pass->team->member, index);
}

static void link_giver(struct causality_pass *pass, const struct list_head *head, uint64_t node)
{
    if (has(head, PART_GIVES) && node != NODE_NONE)
        updates_send(pass, UPDATE_LINK, head->part.rank, head->part.begin_item, node);
}

/* Each group of an intercommunicator has a chain. */
static void build_chains(struct causality_pass *pass, const head_array *heads)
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
            uint64_t node = append_node(pass, cause->begin, head->part.end_item);
            *start = *start == NODE_NONE ? node : *start;
        }
        if (scan)
            link_giver(pass, head, node_address(pass->team->member, pass->result->nodes.count));
    }
    nodes_add_sentinel(&pass->result->nodes);
    for (const struct list_head *head = heads->items; head < heads->items + heads->count && !scan;
         head++)
        link_giver(pass, head, starts[part_other_group(head->part.flags)]);
}

/* The heads are the parts of one collective. */
static void add_dependencies(struct causality_pass *pass, const head_array *heads)
{
    struct latest_givers givers = givers_start(heads);
    for (size_t i = 0; i < heads->count; i++) {
        const struct endpoint *cause = next_cause(&givers, heads, i);
        if (cause)
            pass_add_dependency(pass, cause, &heads->items[i].part);
    }
    if (pass->has_nodes)
        build_chains(pass, heads);
}

static bool any_has_gaps(const struct causality_pass *pass, const head_array *heads)
{
    for (size_t i = 0; i < heads->count && pass->survey->totals.with_gaps; i++)
        if (pass_rank_has_gaps(pass, heads->items[i].part.rank))
            return true;
    return false;
}

/* The heads are those of one communicator, in its order. */
static void match_heads(struct causality_pass *pass, head_array *heads)
{
    while (heads->count) {
        bool has_unmatched = any_has_gaps(pass, heads) && mark_unmatched(pass, heads);
        bool overtaken = !has_unmatched && any_is_overtaken(heads);
        if (!has_unmatched && !overtaken && all_alike(heads))
            add_dependencies(pass, heads);
        size_t kept = 0;
        for (struct list_head *head = heads->items; head < heads->items + heads->count; head++) {
            bool is_left_out =
                has(head, ENDPOINT_UNMATCHED) || (overtaken && has(head, ENDPOINT_COMPLETE));
            if (is_left_out) {
                updates_send_unmatched(pass, &head->part);
                pass->left_out++;
            }
            bool stays = has_unmatched && !is_left_out;
            if ((stays || endpoint_read(&head->reader, &head->part)) &&
                &heads->items[kept++] != head)
                heads->items[kept - 1] = *head;
        }
        heads->count = kept;
    }
}

static int compare_heads(const void *left, const void *right)
{
    const struct endpoint *a = &((const struct list_head *)left)->part;
    const struct endpoint *b = &((const struct list_head *)right)->part;
    return part_own_group(a->flags) != part_own_group(b->flags)
               ? COMPARE(part_own_group(a->flags), part_own_group(b->flags))
               : COMPARE(a->index_in_group, b->index_in_group);
}

static trace_status match_comm(struct causality_pass *pass, const struct endpoint_group *group,
                               head_array *heads)
{
    size_t lists = 0;
    for (size_t i = 0; i < group->pieces.count; i++)
        lists += group_starts_list(group, i);
    TRACE_TRY(array_reserve(heads, lists));
    for (size_t i = 0; i < group->pieces.count; i++) {
        if (!group_starts_list(group, i))
            continue;
        struct list_head *head = &heads->items[heads->count];
        head->reader = group_read_list(group, group->pieces.items[i].list);
        heads->count += endpoint_read(&head->reader, &head->part);
    }
    array_sort(heads, compare_heads);
    match_heads(pass, heads);
    TRACE_TRY(group->store->status);
    return pass_status(pass);
}

static trace_status match_all(struct causality_pass *pass, struct endpoint_store *gathered)
{
    struct endpoint_group group = {0};
    head_array heads = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < gathered->groups.capacity && status == TRACE_OK; i++)
        if (gathered->groups.cells[i].value != MAP_ABSENT &&
            (status = group_open(&group, gathered, gathered->groups.cells[i].key)) == TRACE_OK)
            status = match_comm(pass, &group, &heads);
    array_free(&heads);
    group_close(&group);
    return batch_stream_finish(&pass->updates, status);
}

trace_status collectives_match(struct causality_pass *pass)
{
    struct endpoint_store gathered;
    store_start(&gathered, pass->team, pass->survey->ranks, pass->folder);
    trace_status status = send_parts(pass, &gathered);
    if (status == TRACE_OK)
        status = match_all(pass, &gathered);
    store_free(&gathered);
    return status;
}
