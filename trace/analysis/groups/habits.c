#include "trace/analysis/groups/habits.h"

#include <string.h>

#include "trace/analysis/uncertainty.h"
#include "trace/base/keyed_array.h"
#include "trace/model/scaling.h"

enum { MAIN_SITE_PARTS = 10 };

/* A rank's operations on one part, or with NONE on the rest, from one site. */
struct use {
    uint32_t part, site;
    uint64_t count;
};

typedef KEYED_ARRAY(struct use) use_table;

static trace_status add_use(use_table *uses, uint32_t part, uint32_t site, uint64_t count)
{
    struct use *use;
    TRY_KEYED_ITEM(use, uses, (uint64_t)part << 32 | site, (struct use){part, site, 0});
    use->count += count;
    return TRACE_OK;
}

/* A call that was kept counts once at least, also while other ranks have only totals. */
static uint64_t copies_of(const struct model *model, const struct call *call)
{
    return later(model_copies(model, call->enter), 1);
}

static inline trace_status count_operation(const struct model *model, use_table *uses,
                                           uint32_t comm, const struct call *call)
{
    const struct definitions *defs = &model->defs;
    return add_use(uses, comm_is_part(defs, comm) ? defs->comms.items[comm].group : NONE,
                   call_site(model, call), copies_of(model, call));
}

static bool has_all_ranks(const struct definitions *defs, uint32_t comm)
{
    const struct communicator *found = &defs->comms.items[comm];
    return found->remote_group == NONE && !found->is_window && !found->is_file &&
           defs->groups.items[found->group].size == defs->ranks.count;
}

/* The program may have renamed it, but it is defined before those that are made from it. */
static uint32_t find_world(const struct definitions *defs)
{
    uint32_t comm = 0;
    while (comm < defs->comms.count && !has_all_ranks(defs, comm))
        comm++;
    return comm;
}

static trace_status count_operations(const struct model *model, uint32_t number, use_table *uses,
                                     struct habits *habits)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t last = NONE, world = find_world(&model->defs);
    for (size_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        const struct channel *channel = &rank->messages.channels.items[end->channel];
        if (end->post == NONE)
            continue;
        uint64_t copies = copies_of(model, &rank->calls.items[end->post]);
        *(channel->sends ? &habits->sends : &habits->receives) += copies;
        *(channel->sends ? &habits->bytes_sent : &habits->bytes_received) += copies * end->bytes;
        if (channel->comm != world && has_all_ranks(&model->defs, channel->comm))
            habits->in_rows += copies;
        if (end->post != last)
            TRACE_TRY(count_operation(model, uses, channel->comm, &rank->calls.items[end->post]));
        last = end->post;
    }
    for (size_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (collective->post == NONE)
            continue;
        const struct call *call = &rank->calls.items[collective->post];
        enum mpi_group group = call_region(model, call)->group;
        habits->fences += group == GROUP_ONE_SIDED ? copies_of(model, call) : 0;
        if (group == GROUP_OTHER || group == GROUP_ONE_SIDED || group == GROUP_INIT ||
            group == GROUP_FINALIZE)
            continue; /* it makes or frees a handle */
        habits->collectives += copies_of(model, call);
        if (collective_root(collective) == number) {
            enum collective_flow flow = collective_flow(collective->operation);
            habits->deals += flow == FLOW_ONE_TO_ALL ? copies_of(model, call) : 0;
            habits->gathers += flow == FLOW_ALL_TO_ONE ? copies_of(model, call) : 0;
        }
        TRACE_TRY(count_operation(model, uses, collective->comm, call));
    }
    return TRACE_OK;
}

/* Libraries often use a communicator of one rank, so any larger one comes first. */
static bool is_better_home(const struct definitions *defs, struct use part, struct use best)
{
    if (best.part == NONE)
        return true;
    uint32_t size = defs->groups.items[part.part].size,
             best_size = defs->groups.items[best.part].size;
    if ((size == 1) != (best_size == 1))
        return size > 1;
    return part.count != best.count ? part.count > best.count : size > best_size;
}

static trace_status find_home(const struct definitions *defs, const use_table *uses,
                              use_table *parts, struct habits *habits)
{
    for (size_t i = 0; i < uses->count; i++) {
        habits->operations += uses->items[i].count;
        if (uses->items[i].part != NONE)
            TRACE_TRY(add_use(parts, uses->items[i].part, 0, uses->items[i].count));
    }
    struct use best = {.part = NONE};
    for (size_t i = 0; i < parts->count; i++) {
        habits->in_parts += parts->items[i].count;
        if (is_better_home(defs, parts->items[i], best))
            best = parts->items[i];
    }
    habits->home = best.part;
    habits->at_home = best.count;
    return TRACE_OK;
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->site, b->site);
}

/* The most used site of each kind counts however small its share. */
static void find_main_sites(use_table *uses, struct habits *habits)
{
    memset(habits->home_sites, 0xff, sizeof habits->home_sites);
    memset(habits->other_sites, 0xff, sizeof habits->other_sites);
    array_sort(uses, compare_uses);
    unsigned found[2] = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const struct use *use = &uses->items[i];
        bool at_home = use->part != NONE && use->part == habits->home;
        if (found[at_home] < MAIN_SITES &&
            (!found[at_home] || use->count * MAIN_SITE_PARTS >= habits->operations))
            (at_home ? habits->home_sites : habits->other_sites)[found[at_home]++] = use->site;
    }
}

/* The messages that one call sends, and those that it completes the receipt of. */
struct exchange {
    uint32_t to, from; /* the last of each, if there is one */
    uint32_t senders;
    bool sends;
    bool is_dealt; /* it completes a collective in which data flows from a root */
    bool fetches;  /* from the window of its hub */
};

static void list_exchanges(const struct rank *rank, uint32_t hub, struct exchange *by_call)
{
    for (size_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        const struct channel *channel = &rank->messages.channels.items[end->channel];
        uint32_t call = channel->sends ? end->post : end->done;
        if (call == NONE)
            continue;
        struct exchange *exchange = &by_call[call];
        if (channel->sends) {
            exchange->sends = true;
            exchange->to = channel->peer;
        } else {
            exchange->senders += !exchange->senders || exchange->from != channel->peer;
            exchange->from = channel->peer;
        }
    }
    for (size_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (collective->done != NONE && collective_flow(collective->operation) == FLOW_ONE_TO_ALL)
            by_call[collective->done].is_dealt = true;
    }
    ARRAY_EACH (access, rank->one_sided)
        if (access->call != NONE && access->target == hub && access->received)
            by_call[access->call].fetches = true;
}

/* Before a call of the thread that stands for the rank, or at `end_call` after its last. */
static uint64_t compute_before(const struct model *model, const struct rank *rank, uint32_t call)
{
    const struct timeline *line = rank_leader(rank);
    return rank_judged(model, rank,
                       call == line->first_call ? rank->begin : rank->calls.items[call - 1].leave,
                       call == line->end_call ? rank->end : rank->calls.items[call].enter);
}

/* The same as it was, and not what it stands for. */
static uint64_t own_compute_before(const struct model *model, const struct rank *rank,
                                   uint32_t call)
{
    uint64_t since =
        call == rank_leader(rank)->first_call ? rank->begin : rank->calls.items[call - 1].leave;
    return rank_recorded(model, rank, since, rank->calls.items[call].enter);
}

/* Returns the call after that of its last message or fetch. */
static uint32_t measure_ending(const struct model *model, const struct rank *rank,
                               const struct exchange *by_call, struct habits *habits)
{
    const struct timeline *line = rank_leader(rank);
    uint32_t end = line->end_call;
    for (;; end--) {
        habits->after_messages += compute_before(model, rank, end);
        if (end == line->first_call || by_call[end - 1].sends || by_call[end - 1].senders ||
            by_call[end - 1].fetches)
            return end;
    }
}

static struct longest_wait wait_of(const struct model *model, uint32_t number,
                                   const struct call *call)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t location = model->defs.ranks.items[number].first_location + rank->leader;
    return (struct longest_wait){{call->enter, call->enter + call_waiting(rank, call), location},
                                 site_of_line(model, call_site(model, call))};
}

static void add_wait(const struct model *model, uint32_t number, uint32_t hub,
                     const struct call *call, struct service_wait *sum)
{
    const struct rank *rank = model_rank(model, number);
    const struct wait_state *wait = &rank->waits.items[call->wait];
    if (model->defs.locations.items[wait->cause].rank != hub)
        return;
    uint64_t end = call->enter + call_waiting(rank, call);
    sum->ticks += call_scale_waiting(model, rank, rank_leader(rank), call).judged;
    sum->uncertain += copies_of(model, call) *
                      uncertain_waiting(model, number, wait->cause, wait->until, call->enter, end);
    longest_wait_offer(&sum->worst, wait_of(model, number, call));
}

/* Tags that number the steps are each a message's own, and say nothing about the last. */
static bool last_message_has_own_tag(const struct traffic *messages)
{
    size_t tags = 0, receives = 0;
    ARRAY_EACH (channel, messages->channels)
        tags += !channel->sends;
    ARRAY_EACH (end, messages->ends)
        receives += !messages->channels.items[end->channel].sends;
    if (2 * tags > receives)
        return false;
    const struct message_end *ends = messages->ends.items;
    for (size_t i = messages->ends.count - 1; i-- > 0;)
        if (ends[i].channel == ends[messages->ends.count - 1].channel)
            return false;
    return true;
}

/*
 * A worker gets one message more than it has tasks: no task comes before the first or after the
 * last. One side of an exchange has a step for each. A tag for stopping excuses a long setup.
 */
static bool is_dismissed(const struct model *model, const struct rank *rank,
                         const struct exchange *by_call, uint32_t end, const struct habits *habits)
{
    uint32_t call = rank_leader(rank)->first_call;
    if (end == call || by_call[end - 1].sends || !by_call[end - 1].senders || !habits->sends)
        return false;
    uint64_t setup = own_compute_before(model, rank, call), tasks = 0;
    while (!by_call[call].senders)
        setup += own_compute_before(model, rank, ++call);
    while (++call < end)
        tasks += compute_before(model, rank, call);
    uint64_t half_task = tasks / habits->sends / 2;
    return (setup < half_task && habits->after_messages < half_task) ||
           last_message_has_own_tag(&rank->messages);
}

/*
 * A client that waits for its last message has nothing left to do: the hub stops it once the others
 * have finished. So only waiting counts after which it sends again.
 */
static void measure_client(const struct model *model, uint32_t number, uint32_t hub,
                           const struct exchange *by_call, struct habits *habits)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t end = measure_ending(model, rank, by_call, habits);
    habits->is_dismissed = is_dismissed(model, rank, by_call, end, habits);
    uint64_t task = 0;
    struct service_wait so_far = {0};
    for (uint32_t i = rank_leader(rank)->first_call; i < end; i++) {
        task += own_compute_before(model, rank, i);
        habits->longest_task = later(habits->longest_task, task);
        habits->fetches += by_call[i].fetches ? copies_of(model, &rank->calls.items[i]) : 0;
        if (by_call[i].senders || by_call[i].is_dealt || by_call[i].fetches ||
            call_is_totalled(model, &rank->calls.items[i]))
            task = 0;
        if (by_call[i].sends || i + 1 == end)
            habits->for_hub = so_far;
        if (rank->calls.items[i].wait != NONE)
            add_wait(model, number, hub, &rank->calls.items[i], &so_far);
    }
    for (uint32_t i = rank_leader(rank)->first_wait; i < rank_leader(rank)->end_wait; i++)
        longest_wait_offer(&habits->longest_wait,
                           wait_of(model, number, &rank->calls.items[rank->waits.items[i].call]));
}

typedef ARRAY(uint64_t) tick_array;

/* Work of its own, once a round, would leave half of the gaps or more nearly empty. */
static bool is_even(const tick_array *gaps)
{
    uint64_t sum = 0;
    ARRAY_EACH (gap, *gaps)
        sum += *gap;
    size_t filled = 0;
    for (size_t i = 0; i < gaps->count; i++)
        filled += gaps->items[i] >= sum / gaps->count / 4;
    return 4 * filled >= 3 * gaps->count;
}

/* A totalled stretch, or a call at its edge that was kept without its messages. */
static bool may_hide_messages(const struct model *model, const struct rank *rank,
                              const struct call *call)
{
    return model->is_totalled && (call_is_totalled(model, call) ||
                                  !call_scale_count(model, rank, rank_leader(rank), call));
}

static trace_status measure_hub(const struct model *model, const struct rank *rank,
                                const struct exchange *by_call, tick_array *gaps,
                                struct habits *habits)
{
    uint32_t end = measure_ending(model, rank, by_call, habits), asker = NONE;
    uint64_t gap = 0, unanswered = 0;
    bool knows_gap = false;
    for (uint32_t i = rank_leader(rank)->first_call; i < end; i++) {
        const struct exchange *exchange = &by_call[i];
        uint64_t copies = copies_of(model, &rank->calls.items[i]);
        /* The work on a request that does not show would pass for work of its own. */
        if (may_hide_messages(model, rank, &rank->calls.items[i])) {
            habits->requests -= asker == NONE ? 0 : unanswered;
            asker = NONE;
            knows_gap = false;
            continue;
        }
        gap += own_compute_before(model, rank, i);
        if (exchange->sends && exchange->to == asker) {
            habits->answers += copies;
            asker = NONE;
            gap = 0;
        }
        /* A request may come in several messages. */
        if (!exchange->senders || (exchange->senders == 1 && exchange->from == asker))
            continue;
        if (knows_gap) {
            TRACE_TRY(array_push(gaps, gap));
            habits->between_requests += copies * gap;
        }
        unanswered = copies * exchange->senders;
        habits->requests += unanswered;
        knows_gap = true;
        asker = exchange->from;
        gap = 0;
    }
    habits->is_even = is_even(gaps);
    return TRACE_OK;
}

static trace_status measure_in_star(const struct model *model, uint32_t number, uint32_t hub,
                                    struct habits *habits)
{
    const struct rank *rank = model_rank(model, number);
    struct exchange *by_call;
    TRACE_TRY(allocate_items(by_call, rank->calls.count));
    list_exchanges(rank, hub, by_call);
    tick_array gaps = {0};
    trace_status status = TRACE_OK;
    if (hub == number)
        status = measure_hub(model, rank, by_call, &gaps, habits);
    else
        measure_client(model, number, hub, by_call, habits);
    array_free(&gaps);
    free(by_call);
    return status;
}

trace_status habits_measure(const struct model *model, uint32_t rank, uint32_t hub,
                            struct habits *habits)
{
    use_table uses = {0}, parts = {0};
    *habits = (struct habits){0};
    trace_status status = count_operations(model, rank, &uses, habits);
    if (status == TRACE_OK)
        status = find_home(&model->defs, &uses, &parts, habits);
    find_main_sites(&uses, habits);
    keyed_free(&uses);
    keyed_free(&parts);
    TRACE_TRY(status);
    return hub == NONE ? TRACE_OK : measure_in_star(model, rank, hub, habits);
}
