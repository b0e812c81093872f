/*
 * Scans and neighbourhood collectives, where each rank waits for different partners. Every
 * participant writes to one member, which finds the last arrival that each had to wait for.
 */
#include "trace/analysis/meetings.h"

struct entrant {
    uint64_t key;
    struct arrival arrival;
    uint32_t rank, collective, post;
    uint32_t group; /* whose ranks it waits for, or NONE */
    bool is_scan;
};

struct verdict {
    struct entrant waiter, awaited;
};

struct link_letter {
    uint32_t rank;
    struct link link;
};

struct contest {
    struct study *study;
    ARRAY(struct entrant) entrants;
};

static trace_status send_entrants(void *context, uint32_t number, unsigned worker)
{
    const struct contest *contest = context;
    const struct model *model = contest->study->model;
    const struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (!collective_wait_role(model, number, collective).pairwise)
            continue;
        struct entrant entrant = {0,
                                  collective_arrival(model, number, collective),
                                  number,
                                  i,
                                  collective->post,
                                  model->defs.comms.items[collective->comm].group,
                                  !collective->neighbourhood};
        if (collective->neighbourhood)
            entrant.group = collective->root < model->defs.groups.count ? collective->root : NONE;
        collective_slot(contest->study, number, i, false, &entrant.key);
        TRACE_TRY(batch_send(contest->study->batch, worker,
                             hash_combine(0, entrant.key) % contest->study->team->size, &entrant,
                             sizeof entrant));
    }
    return TRACE_OK;
}

static trace_status take_entrant(void *context, const void *letter)
{
    return array_push(&((struct contest *)context)->entrants, *(const struct entrant *)letter);
}

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->rank, b->rank);
}

static const struct entrant *find_entrant(const struct entrant *field, size_t count, uint32_t rank)
{
    struct entrant wanted = {.key = field->key, .rank = rank};
    return bsearch(&wanted, field, count, sizeof wanted, compare_entrants);
}

static const struct entrant *last_of(const struct entrant *a, const struct entrant *b)
{
    return !a || (b && b->arrival.time > a->arrival.time) ? b : a;
}

static trace_status send_verdict(const struct contest *contest, const struct entrant *waiter,
                                 const struct entrant *awaited)
{
    if (!waiter || !awaited)
        return TRACE_OK;
    struct verdict verdict = {*waiter, *awaited};
    return study_send(contest->study, 0, waiter->rank, &verdict, sizeof verdict);
}

static trace_status judge_scan(const struct contest *contest, const struct entrant *field,
                               size_t count)
{
    const struct group *group = &contest->study->model->defs.groups.items[field->group];
    const struct entrant *last = NULL;
    for (uint32_t i = 0; i < group->size; i++) {
        const struct entrant *entrant = find_entrant(field, count, group->ranks[i]);
        TRACE_TRY(send_verdict(contest, entrant, last));
        last = last_of(last, entrant);
    }
    return TRACE_OK;
}

static trace_status judge_neighbourhood(const struct contest *contest, const struct entrant *field,
                                        size_t count)
{
    for (const struct entrant *entrant = field; entrant < field + count; entrant++) {
        if (entrant->group == NONE)
            continue;
        const struct group *sources = &contest->study->model->defs.groups.items[entrant->group];
        const struct entrant *last = NULL;
        for (uint32_t i = 0; i < sources->size; i++)
            if (sources->ranks[i] != entrant->rank)
                last = last_of(last, find_entrant(field, count, sources->ranks[i]));
        TRACE_TRY(send_verdict(contest, entrant, last));
    }
    return TRACE_OK;
}

/* Judges the collectives that start before `limit`. */
static trace_status judge(const struct contest *contest, size_t *next, size_t limit)
{
    while (*next < limit) {
        const struct entrant *field = &contest->entrants.items[*next];
        size_t count = 1;
        while (*next + count < contest->entrants.count && field[count].key == field->key)
            count++;
        TRACE_TRY((field->is_scan ? judge_scan : judge_neighbourhood)(contest, field, count));
        *next += count;
    }
    return TRACE_OK;
}

static trace_status take_verdict(void *context, const void *letter)
{
    const struct contest *contest = context;
    const struct model *model = contest->study->model;
    const struct entrant *waiter = &((const struct verdict *)letter)->waiter;
    const struct entrant *awaited = &((const struct verdict *)letter)->awaited;
    const struct rank *rank = model_rank(model, waiter->rank);
    const struct collective *collective = &rank->collectives.items[waiter->collective];
    if (collective->done == NONE)
        return TRACE_OK;
    TRACE_TRY(collective_claim(model, waiter->rank, collective,
                               collective_wait_role(model, waiter->rank, collective),
                               awaited->arrival));
    if (awaited->post == NONE || awaited->arrival.time > rank->calls.items[collective->done].leave)
        return TRACE_OK;
    uint64_t key = (uint64_t)waiter->rank << 32 | waiter->collective;
    struct link_letter source = {awaited->rank, {key, awaited->post, false}};
    TRACE_TRY(array_push(&meetings_of(contest->study, waiter->rank)->links,
                         (struct link){key, collective->done, true}));
    return study_send(contest->study, 0, awaited->rank, &source, sizeof source);
}

static trace_status take_link(void *context, const void *data)
{
    const struct link_letter *letter = data;
    return array_push(&meetings_of(((struct contest *)context)->study, letter->rank)->links,
                      letter->link);
}

static trace_status hold_contest(struct contest *contest)
{
    TRACE_TRY(study_each_rank(contest->study, send_entrants, contest));
    TRACE_TRY(batch_deliver(contest->study->batch, take_entrant, contest));
    array_sort(&contest->entrants, compare_entrants);
    size_t next = 0;
    for (struct round round = study_first_round(contest->study, contest->entrants.count);
         round.index < round.count; round.index++) {
        TRACE_TRY(team_agree(contest->study->team,
                             judge(contest, &next, round_end(round, contest->entrants.count))));
        TRACE_TRY(batch_deliver(contest->study->batch, take_verdict, contest));
        TRACE_TRY(batch_deliver(contest->study->batch, take_link, contest));
    }
    return TRACE_OK;
}

trace_status match_pairwise(struct study *study)
{
    struct contest contest = {.study = study};
    trace_status status = hold_contest(&contest);
    array_free(&contest.entrants);
    return status;
}
