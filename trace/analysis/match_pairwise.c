/*
 * Scans and neighbourhood collectives, where each rank waits for different partners. All the
 * participants of one are sent to one member, which finds the last arrival that each waited for.
 */
#include "trace/analysis/uncertainty.h"

struct participant {
    uint64_t key;
    struct arrival arrival;
    uint32_t rank, collective, post;
    uint32_t group; /* whose ranks it waits for, or NONE */
    bool is_scan;
};

struct pairwise_dependency {
    struct participant waiter, awaited;
};

struct link_item {
    uint32_t rank;
    struct pairwise_link link;
};

struct pairwise_matching {
    struct study *study;
    ARRAY(struct participant) participants;
};

static trace_status send_participants(void *context, uint32_t number, unsigned worker)
{
    const struct pairwise_matching *matching = context;
    const struct model *model = matching->study->model;
    const struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (!matches_of(matching->study, number)->roles[i].pairwise)
            continue;
        struct participant participant = {0,
                                          collective_arrival(model, number, collective),
                                          number,
                                          i,
                                          collective->post,
                                          model->defs.comms.items[collective->comm].group,
                                          !collective->neighbourhood};
        if (collective->neighbourhood)
            participant.group =
                collective->root < model->defs.groups.count ? collective->root : NONE;
        collective_slot(matching->study, number, i, false, &participant.key);
        TRACE_TRY(batch_send(matching->study->batch, worker,
                             hash_combine(0, participant.key) % matching->study->team->size,
                             &participant, sizeof participant));
    }
    return TRACE_OK;
}

static trace_status take_participant(void *context, const void *item)
{
    return array_push(&((struct pairwise_matching *)context)->participants,
                      *(const struct participant *)item);
}

static int compare_participants(const void *left, const void *right)
{
    const struct participant *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->rank, b->rank);
}

static const struct participant *find_participant(const struct participant *all, size_t count,
                                                  uint32_t rank)
{
    struct participant wanted = {.key = all->key, .rank = rank};
    return bsearch(&wanted, all, count, sizeof wanted, compare_participants);
}

static const struct participant *last_of(const struct participant *a, const struct participant *b)
{
    return !a || (b && b->arrival.time > a->arrival.time) ? b : a;
}

static trace_status send_dependency(const struct pairwise_matching *matching,
                                    const struct participant *waiter,
                                    const struct participant *awaited)
{
    if (!waiter || !awaited)
        return TRACE_OK;
    struct pairwise_dependency dependency = {*waiter, *awaited};
    return study_send(matching->study, 0, waiter->rank, &dependency, sizeof dependency);
}

static trace_status match_scan(const struct pairwise_matching *matching,
                               const struct participant *all, size_t count)
{
    const struct group *group = &matching->study->model->defs.groups.items[all->group];
    const struct participant *last = NULL;
    for (uint32_t i = 0; i < group->size; i++) {
        const struct participant *participant = find_participant(all, count, group->ranks[i]);
        TRACE_TRY(send_dependency(matching, participant, last));
        last = last_of(last, participant);
    }
    return TRACE_OK;
}

static trace_status match_neighbourhood(const struct pairwise_matching *matching,
                                        const struct participant *all, size_t count)
{
    for (const struct participant *participant = all; participant < all + count; participant++) {
        if (participant->group == NONE)
            continue;
        const struct group *sources =
            &matching->study->model->defs.groups.items[participant->group];
        const struct participant *last = NULL;
        for (uint32_t i = 0; i < sources->size; i++)
            if (sources->ranks[i] != participant->rank)
                last = last_of(last, find_participant(all, count, sources->ranks[i]));
        TRACE_TRY(send_dependency(matching, participant, last));
    }
    return TRACE_OK;
}

/* Matches the collectives that start before `limit`. */
static trace_status match_next(const struct pairwise_matching *matching, size_t *next, size_t limit)
{
    while (*next < limit) {
        const struct participant *all = &matching->participants.items[*next];
        size_t count = 1;
        while (*next + count < matching->participants.count && all[count].key == all->key)
            count++;
        TRACE_TRY((all->is_scan ? match_scan : match_neighbourhood)(matching, all, count));
        *next += count;
    }
    return TRACE_OK;
}

static trace_status take_dependency(void *context, const void *item)
{
    const struct pairwise_matching *matching = context;
    const struct model *model = matching->study->model;
    const struct participant *waiter = &((const struct pairwise_dependency *)item)->waiter;
    const struct participant *awaited = &((const struct pairwise_dependency *)item)->awaited;
    const struct rank *rank = model_rank(model, waiter->rank);
    const struct collective *collective = &rank->collectives.items[waiter->collective];
    if (collective->done == NONE)
        return TRACE_OK;
    struct wait_role role = matches_of(matching->study, waiter->rank)->roles[waiter->collective];
    TRACE_TRY(collective_propose_wait(model, waiter->rank, collective, role, awaited->arrival));
    if (awaited->post == NONE)
        return TRACE_OK;
    const struct call *call = &rank->calls.items[collective->done];
    uint64_t came = awaited->arrival.time,
             error = collective_clock_error(matching->study, waiter->rank, collective);
    if (error)
        uncertainty_note(
            matching->study, waiter->rank, collective->done,
            (struct partner){came, error, .replayed = came <= call->leave, .has_rivals = true});
    if (came > call->leave)
        return TRACE_OK;
    bool doubtful = !role.strict && may_have_passed(call->enter, call->leave, came, error);
    uint64_t key = (uint64_t)waiter->rank << 32 | waiter->collective;
    struct link_item source = {awaited->rank, {key, awaited->post, false, false, 0}};
    TRACE_TRY(array_push(&matches_of(matching->study, waiter->rank)->links,
                         (struct pairwise_link){key, collective->done, true, doubtful, 0}));
    return study_send(matching->study, 0, awaited->rank, &source, sizeof source);
}

static trace_status take_link(void *context, const void *data)
{
    const struct link_item *item = data;
    return array_push(&matches_of(((struct pairwise_matching *)context)->study, item->rank)->links,
                      item->link);
}

static trace_status match_all(struct pairwise_matching *matching)
{
    TRACE_TRY(study_each_rank(matching->study, send_participants, matching));
    TRACE_TRY(batch_deliver(matching->study->batch, take_participant, matching));
    array_sort(&matching->participants, compare_participants);
    size_t next = 0;
    for (struct round round = study_first_round(matching->study, matching->participants.count);
         round.index < round.count; round.index++) {
        TRACE_TRY(team_agree(
            matching->study->team,
            match_next(matching, &next, round_end(round, matching->participants.count))));
        TRACE_TRY(batch_deliver(matching->study->batch, take_dependency, matching));
        TRACE_TRY(batch_deliver(matching->study->batch, take_link, matching));
    }
    return TRACE_OK;
}

trace_status match_pairwise(struct study *study)
{
    struct pairwise_matching matching = {.study = study};
    trace_status status = match_all(&matching);
    array_free(&matching.participants);
    return status;
}
