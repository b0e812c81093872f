/*
 * Matches the parts of collectives. The members of a communicator take turns as its judge, so that
 * none gets more than its share. After a hole the parts cannot be told apart by counting, so then
 * one judge sees them all, and drops those that time or their operation show to have no partner.
 *
 * A collective becomes a short chain of nodes. Each part that others wait for is linked to its
 * start, and each of its nodes to the end of a part that waits.
 */
#include <otf2/otf2.h>

#include "trace/merge/causality.h"
#include "trace/rules/collectives.h"

enum { TURN_LENGTH = 64 };

/* The next part of one rank. */
struct head {
    uint64_t index;
    struct endpoint part;
};

typedef ARRAY(struct head) head_array;

static uint32_t judge_of(const struct causality *pass, const struct rank *rank,
                         const struct endpoint *part)
{
    const struct rank_comm *comm = &rank->comms.items[part->local_comm];
    const struct catalog_entry *group = comm->in_first_group ? comm->group : comm->peers;
    uint64_t turn = pass->run->totals.with_holes ? 0 : part->sequence / TURN_LENGTH;
    return team_owner(pass->team, rank->ranks,
                      group_rank_at(group, (part->comm / 2 + turn) % group->fields[0]));
}

static trace_status receive_part(void *context, const void *item)
{
    const struct endpoint *part = item;
    return causality_file(context, hash_combine(part->comm, part->rank), part);
}

static trace_status send_parts(struct causality *pass)
{
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct endpoint), receive_part, pass);
    const struct run *run = pass->run;
    for (uint64_t i = 0; i < pass->own.count && pass->own.status == TRACE_OK; i++) {
        struct endpoint part = *(const struct endpoint *)store_read(&pass->own, i);
        if (!(part.flags & ENDPOINT_COLLECTIVE) || part.comm == COMM_KEY_SELF)
            continue;
        const struct rank *rank = &run->own.items[part.rank - run->own.items[0].number];
        batch_stream_send(&stream, judge_of(pass, rank, &part), &part);
    }
    return batch_stream_finish(&stream, pass->own.status);
}

static void load(struct causality *pass, struct head *head, uint64_t index)
{
    head->index = pass->arrivals.status == TRACE_OK ? index : NODE_NONE;
    if (head->index != NODE_NONE)
        head->part = *(const struct endpoint *)store_read(&pass->arrivals, index);
}

static void drop(struct causality *pass, struct head *head)
{
    ((struct endpoint *)store_change(&pass->arrivals, head->index))->flags |= ENDPOINT_UNMATCHED;
    pass->left_out++;
    load(pass, head, head->part.next);
}

static bool has(const struct head *head, uint32_t flags)
{
    return (head->part.flags & flags) == flags;
}

static bool is_same_call(const struct endpoint *a, const struct endpoint *b)
{
    return a->operation == b->operation && (a->root == b->root || a->flags & ENDPOINT_INTER);
}

static bool is_scan(const struct endpoint *part)
{
    return collective_flow(part->operation) == FLOW_PREFIX;
}

/* Whom a part waits for: all, the other group of an intercommunicator, or lower ranks in a scan. */
struct causes {
    const struct endpoint *latest[2];
};

static void causes_add(struct causes *causes, const struct head *head)
{
    const struct endpoint **latest = &causes->latest[has(head, ENDPOINT_SECOND_GROUP)];
    if (has(head, ENDPOINT_GIVES) && (!*latest || head->part.begin > (*latest)->begin))
        *latest = &head->part;
}

static struct causes causes_start(const head_array *heads)
{
    struct causes causes = {{NULL, NULL}};
    for (size_t i = 0; i < heads->count && !is_scan(&heads->items[0].part); i++)
        causes_add(&causes, &heads->items[i]);
    return causes;
}

/* Call it for each head in order. Returns the latest part that this one waits for, if any. */
static const struct endpoint *causes_next(struct causes *causes, const struct head *head)
{
    const struct endpoint *latest =
        causes->latest[has(head, ENDPOINT_INTER) && !has(head, ENDPOINT_SECOND_GROUP)];
    if (is_scan(&head->part))
        causes_add(causes, head);
    return has(head, ENDPOINT_TAKES | ENDPOINT_COMPLETE) ? latest : NULL;
}

static bool ends_before(const struct causality *pass, const struct endpoint *part,
                        const struct endpoint *other, uint64_t time)
{
    return part->flags & ENDPOINT_COMPLETE &&
           part->end + clocks_tolerance(&pass->run->clocks, part->domain, other->domain, time) <
               time;
}

static bool all_alike(const head_array *heads)
{
    for (size_t i = 1; i < heads->count; i++)
        if (!is_same_call(&heads->items[i].part, &heads->items[0].part))
            return false;
    return true;
}

/* Marks the heads whose partners fell into a hole. Returns whether there were any. */
static bool mark_strays(const struct causality *pass, head_array *heads)
{
    const struct endpoint *resumed = &heads->items[0].part, *earliest = resumed;
    for (size_t i = 1; i < heads->count; i++) {
        const struct endpoint *part = &heads->items[i].part;
        resumed = part->resumed > resumed->resumed ? part : resumed;
        earliest = part->end < earliest->end ? part : earliest;
    }
    bool alike = all_alike(heads), found = false;
    for (int test = 0; test < 2 && !found; test++) {
        struct causes causes = causes_start(heads);
        for (size_t i = 0; i < heads->count; i++) {
            struct endpoint *part = &heads->items[i].part;
            const struct endpoint *cause = causes_next(&causes, &heads->items[i]);
            bool stray = test == 0
                             ? !part->resumed && ends_before(pass, part, resumed, resumed->resumed)
                         : alike ? cause && ends_before(pass, part, cause, cause->begin)
                                 : is_same_call(part, earliest);
            part->flags |= stray ? ENDPOINT_UNMATCHED : 0;
            found |= stray;
        }
    }
    return found;
}

/* A part that never completed has no record of its communicator, so readers do not count it. */
static bool hides_a_collective(const head_array *heads)
{
    for (size_t i = 0; i < heads->count; i++)
        if (has(&heads->items[i], ENDPOINT_OVERTAKEN))
            return true;
    return false;
}

static uint64_t append_node(struct causality *pass, uint64_t time, uint64_t link)
{
    struct store *nodes = &pass->run->nodes;
    uint64_t index = nodes->count;
    /* No two have the same original time, which would tie them together. */
    *(struct node *)store_append(nodes) =
        (struct node){time == NODE_FENCE ? NODE_FENCE : index, time, link, 0, 0, 0};
    return node_address(pass->team->member, index);
}

static trace_status build_chains(struct causality *pass, const head_array *heads)
{
    struct causes causes = causes_start(heads);
    uint64_t starts[2] = {NODE_NONE, NODE_NONE};
    bool scan = is_scan(&heads->items[0].part);
    for (size_t i = 0; i < heads->count; i++) {
        const struct head *head = &heads->items[i];
        const struct endpoint *cause = causes_next(&causes, head);
        uint64_t *start = &starts[has(head, ENDPOINT_SECOND_GROUP)];
        if (cause) {
            if (*start == NODE_NONE && start != starts && starts[0] != NODE_NONE)
                append_node(pass, NODE_FENCE, NODE_NONE);
            uint64_t node = append_node(pass, cause->begin, head->part.end_node);
            *start = *start == NODE_NONE ? node : *start;
            TRACE_TRY(causality_order(pass, cause, &head->part));
        }
        if (scan && has(head, ENDPOINT_GIVES))
            ((struct endpoint *)store_change(&pass->arrivals, head->index))->link =
                node_address(pass->team->member, pass->run->nodes.count);
    }
    append_node(pass, NODE_FENCE, NODE_NONE);
    for (size_t i = 0; i < heads->count && !scan; i++) {
        const struct head *head = &heads->items[i];
        if (has(head, ENDPOINT_GIVES))
            ((struct endpoint *)store_change(&pass->arrivals, head->index))->link =
                starts[has(head, ENDPOINT_INTER) && !has(head, ENDPOINT_SECOND_GROUP)];
    }
    return TRACE_OK;
}

static bool any_is_holed(const struct causality *pass, const head_array *heads)
{
    for (size_t i = 0; i < heads->count && pass->run->totals.with_holes; i++)
        if (causality_is_holed(pass, heads->items[i].part.rank))
            return true;
    return false;
}

/* The heads are those of one communicator, in its order. */
static trace_status judge_comm(struct causality *pass, head_array *heads)
{
    while (heads->count) {
        bool strays = any_is_holed(pass, heads) && mark_strays(pass, heads);
        bool hidden = !strays && hides_a_collective(heads);
        if (!strays && !hidden && all_alike(heads))
            TRACE_TRY(build_chains(pass, heads));
        size_t kept = 0;
        for (struct head *head = heads->items; head < heads->items + heads->count; head++) {
            if (has(head, ENDPOINT_UNMATCHED) || (hidden && has(head, ENDPOINT_COMPLETE)))
                drop(pass, head);
            else if (!strays)
                load(pass, head, head->part.next);
            if (head->index != NODE_NONE && &heads->items[kept++] != head)
                heads->items[kept - 1] = *head;
        }
        heads->count = kept;
    }
    return TRACE_OK;
}

struct list_order {
    uint64_t comm, place, head;
};

static int compare_lists(const void *left, const void *right)
{
    const struct list_order *a = left, *b = right;
    if (a->comm != b->comm)
        return a->comm < b->comm ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static trace_status judge_all(struct causality *pass)
{
    size_t count = pass->lists.count;
    struct list_order *lists = calloc(count + 1, sizeof *lists);
    if (!lists)
        return trace_no_memory();
    for (size_t i = 0; i < count; i++) {
        const struct endpoint *part = store_read(&pass->arrivals, pass->lists.items[i].head);
        lists[i] = (struct list_order){
            part->comm, (uint64_t)(part->flags & ENDPOINT_SECOND_GROUP) << 32 | part->place,
            pass->lists.items[i].head};
    }
    qsort(lists, count, sizeof *lists, compare_lists);
    head_array heads = {0};
    trace_status status = pass->arrivals.status;
    for (size_t i = 0; i < count && status == TRACE_OK; i++) {
        struct head head;
        load(pass, &head, lists[i].head);
        status = head.index == NODE_NONE ? pass->arrivals.status : array_push(&heads, head);
        if (status == TRACE_OK && (i + 1 == count || lists[i + 1].comm != lists[i].comm))
            status = judge_comm(pass, &heads);
    }
    array_free(&heads);
    free(lists);
    return status;
}

/* Marks each part that never completed although a later one on its communicator did. */
static trace_status mark_overtaken(struct causality *pass)
{
    struct map completed = {0};
    trace_status status = TRACE_OK;
    for (uint64_t i = pass->own.count; i-- > 0 && status == TRACE_OK;) {
        const struct endpoint *part = store_read(&pass->own, i);
        if (!(part->flags & ENDPOINT_COLLECTIVE))
            continue;
        if (part->flags & ENDPOINT_COMPLETE)
            status = map_put(&completed, part->comm, part->rank);
        else if (map_get(&completed, part->comm) == part->rank)
            ((struct endpoint *)store_change(&pass->own, i))->flags |= ENDPOINT_OVERTAKEN;
    }
    map_free(&completed);
    return status;
}

trace_status collectives_match(struct causality *pass)
{
    bool all_completed = run_is_complete(pass->run) && !pass->run->totals.with_holes;
    TRACE_TRY(team_agree(pass->team, all_completed ? TRACE_OK : mark_overtaken(pass)));
    TRACE_TRY(send_parts(pass));
    return team_agree(pass->team, judge_all(pass));
}
