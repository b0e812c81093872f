/*
 * Compares each waiter with its cause, and charges the waiting to the cause's activities. Where
 * another member owns the cause, the waiter's side of the comparison goes there in a letter.
 */
#include "trace/analysis/delays.h"

#include "trace/analysis/tally.h"

enum { WAITS_SEARCHED = 64, SITE_BITS = 19, ACTIVITY_BITS = 23 };
_Static_assert(LIMIT_SITES <= 1 << SITE_BITS && 2 * LIMIT_SEGMENTS <= 1 << ACTIVITY_BITS,
               "a key holds both");

enum stage {
    STAGE_ALIGN,  /* the cause may know of a later moment at which the two were in step */
    STAGE_WEIGH,  /* how much there is to explain the wait */
    STAGE_CHARGE, /* once the costs have been handed on */
};

/* In a letter, the waiter's activities follow. */
struct inquiry {
    struct instance wait;
    uint64_t until;
    struct blame blame;
    uint32_t index, call; /* of the blame, and of the call that waits */
    uint32_t cause, site;
    enum pattern pattern;
};

struct spent {
    int64_t ticks;
    uint32_t activity;
};

/*
 * Where a thread last looked in a cause's calls and waits, less the waiter's own index: ranks tend
 * to advance alike, so the difference predicts the next place.
 */
struct bookmark {
    uint32_t call, wait;
};

struct trial {
    struct study *study;
    struct tally charges;
    struct location_blames *each;
    struct activities *activities;
    struct bookmark *bookmarks;
    enum stage stage;
    struct round round;
};

static struct location_blames *blames_at(const struct trial *trial, uint32_t location)
{
    return &trial->each[location - trial->study->first_location];
}

/* Each thread's are padded by a cache line. */
static size_t bookmarks_per_thread(const struct study *study)
{
    return study->locations + 64 / sizeof(struct bookmark);
}

static struct bookmark *bookmark_at(const struct trial *trial, unsigned worker, uint32_t location)
{
    return &trial->bookmarks[worker * bookmarks_per_thread(trial->study) + location -
                             trial->study->first_location];
}

/* Returns whether the cause waited in the span. */
static inline bool align(const struct trial *trial, unsigned worker, struct inquiry *inquiry)
{
    const struct model *model = trial->study->model;
    const struct timeline *line = model_timeline(model, inquiry->cause);
    const struct wait_state *waits = study_rank_at(trial->study, inquiry->cause)->waits.items;
    uint32_t waiter = model->defs.locations.items[inquiry->wait.location].rank;
    uint32_t *offset = &bookmark_at(trial, worker, inquiry->cause)->wait;
    if (line->first_wait == line->end_wait)
        return false;
    uint32_t end = gallop(&waits->until, sizeof *waits, line->first_wait, line->end_wait,
                          inquiry->until - 1, inquiry->index + *offset);
    *offset = end - inquiry->index;
    uint32_t first = end - earlier(end - line->first_wait, WAITS_SEARCHED), at = end;
    for (; at > first && waits[at - 1].until > inquiry->blame.since; at--) {
        if (model->defs.locations.items[waits[at - 1].cause].rank == waiter) {
            inquiry->blame.since = waits[at - 1].until;
            break;
        }
    }
    return at < end;
}

static void fold_charges(void *into, const void *from)
{
    struct delay_row *row = into;
    const struct delay_row *other = from;
    row->direct += other->direct;
    row->indirect += other->indirect;
    if (instance_offer(&row->worst, other->worst))
        row->pattern = other->pattern;
}

static inline trace_status charge(struct trial *trial, unsigned worker,
                                  const struct inquiry *inquiry, uint32_t activity, double share)
{
    uint32_t rank = trial->study->model->defs.locations.items[inquiry->cause].rank;
    struct delay_row *row =
        tally_row(&trial->charges, worker,
                  ((uint64_t)rank << ACTIVITY_BITS | activity) << SITE_BITS | inquiry->site);
    if (!row)
        return TRACE_NO_MEMORY;
    row->rank = rank;
    row->segment = activity / 2;
    row->in_call = activity % 2;
    row->wait_site = inquiry->site;
    fold_charges(
        row, &(struct delay_row){
                 .direct = delay_round(share * (double)(inquiry->wait.end - inquiry->wait.begin)),
                 .indirect = delay_round(share * (double)inquiry->blame.carried),
                 .pattern = inquiry->pattern,
                 .worst = inquiry->wait});
    return TRACE_OK;
}

/* With nothing to explain a wait, the code that the cause was in at its end is charged. */
static uint32_t last_activity(const struct trial *trial, const struct inquiry *inquiry,
                              uint32_t hint)
{
    struct walk walk = walk_start(study_rank_at(trial->study, inquiry->cause),
                                  model_timeline(trial->study->model, inquiry->cause),
                                  inquiry->until - 1, inquiry->until, hint);
    struct stretch stretch = {0};
    walk_next(&walk, &stretch);
    return activity_of(stretch.segment, stretch.compute == 0);
}

/* The cause's side. The thread's activities hold the waiter's, negated. */
static inline trace_status compare(struct trial *trial, unsigned worker, struct inquiry *inquiry)
{
    struct activities *excess = &trial->activities[worker];
    uint32_t *offset = &bookmark_at(trial, worker, inquiry->cause)->call,
             hint = inquiry->call + *offset;
    uint64_t waiting =
        delay_measure(trial->study, inquiry->cause, blames_at(trial, inquiry->cause)->totals,
                      inquiry->blame.since, inquiry->until, 1, &hint, excess);
    *offset = hint - inquiry->call;
    uint64_t explained = waiting;
    for (uint32_t i = 0; i < excess->count; i++)
        explained += excess->ticks[excess->touched[i]] > 0 ? excess->ticks[excess->touched[i]] : 0;
    if (trial->stage == STAGE_WEIGH)
        inquiry->blame.explained = waiting ? explained : 0;
    else if (explained == 0)
        TRACE_TRY(charge(trial, worker, inquiry, last_activity(trial, inquiry, hint), 1));
    for (uint32_t i = 0; trial->stage == STAGE_CHARGE && i < excess->count; i++) {
        int64_t ticks = excess->ticks[excess->touched[i]];
        if (ticks > 0)
            TRACE_TRY(charge(trial, worker, inquiry, excess->touched[i],
                             (double)ticks / (double)explained));
    }
    activities_clear(excess);
    return TRACE_OK;
}

static trace_status take_inquiry(void *context, const void *letter)
{
    struct trial *trial = context;
    struct batch *batch = trial->study->batch;
    struct inquiry inquiry = *(const struct inquiry *)letter;
    const struct spent *spent = (const void *)((const struct inquiry *)letter + 1);
    for (size_t i = 0; i < (batch->item_size - sizeof inquiry) / sizeof *spent; i++)
        activities_add(trial->activities, spent[i].activity, spent[i].ticks);
    if (trial->stage == STAGE_ALIGN)
        align(trial, 0, &inquiry);
    else
        TRACE_TRY(compare(trial, 0, &inquiry));
    return trial->stage == STAGE_CHARGE
               ? TRACE_OK
               : batch_send(batch, 0, batch->sender, &inquiry, sizeof inquiry);
}

static trace_status take_reply(void *context, const void *letter)
{
    const struct inquiry *inquiry = letter;
    blames_at(context, inquiry->wait.location)->blames[inquiry->index] = inquiry->blame;
    return TRACE_OK;
}

static trace_status send_inquiry(struct trial *trial, unsigned worker,
                                 const struct inquiry *inquiry, uint32_t rank)
{
    struct activities *own = &trial->activities[worker];
    struct inquiry *letter =
        batch_write(trial->study->batch, worker, study_owner(trial->study, rank),
                    sizeof *inquiry + own->count * sizeof(struct spent));
    if (!letter)
        return TRACE_NO_MEMORY;
    *letter = *inquiry;
    struct spent *spent = (void *)(letter + 1);
    for (uint32_t i = 0; i < own->count; i++)
        spent[i] = (struct spent){own->ticks[own->touched[i]], own->touched[i]};
    activities_clear(own);
    return TRACE_OK;
}

/* The waiter's side. With a cause on this member, aligning is part of weighing. */
static inline trace_status inquire(struct trial *trial, unsigned worker, struct inquiry *inquiry)
{
    uint32_t cause = trial->study->model->defs.locations.items[inquiry->cause].rank,
             waiter = inquiry->wait.location;
    bool here = model_owns(trial->study->model, cause);
    if (trial->stage == STAGE_ALIGN)
        return here ? TRACE_OK : send_inquiry(trial, worker, inquiry, cause);
    if (here && trial->stage == STAGE_WEIGH && !align(trial, worker, inquiry))
        return TRACE_OK;
    uint32_t call = inquiry->call;
    delay_measure(trial->study, waiter, blames_at(trial, waiter)->totals, inquiry->blame.since,
                  inquiry->wait.begin, -1, &call, &trial->activities[worker]);
    return here ? compare(trial, worker, inquiry) : send_inquiry(trial, worker, inquiry, cause);
}

static trace_status inquire_location(struct trial *trial, unsigned worker, uint32_t location)
{
    const struct model *model = trial->study->model;
    const struct rank *rank = study_rank_at(trial->study, location);
    const struct timeline *line = model_timeline(model, location);
    struct blame *blames = blames_at(trial, location)->blames;
    size_t count = line->end_wait - line->first_wait, end = round_end(trial->round, count);
    for (size_t i = round_first(trial->round, count); i < end; i++) {
        const struct wait_state *wait = &rank->waits.items[line->first_wait + i];
        const struct call *call = &rank->calls.items[wait->call];
        struct inquiry inquiry = {{call->enter, earlier(wait->until, call->leave), location},
                                  wait->until,
                                  blames[i],
                                  i,
                                  wait->call,
                                  wait->cause,
                                  call_site(model, call),
                                  call->pattern};
        TRACE_TRY(inquire(trial, worker, &inquiry));
        blames[i] = inquiry.blame;
    }
    return TRACE_OK;
}

static trace_status inquire_rank(void *context, uint32_t rank, unsigned worker)
{
    struct trial *trial = context;
    const struct process *process = &trial->study->model->defs.ranks.items[rank];
    for (uint32_t i = 0; i < process->locations; i++)
        TRACE_TRY(inquire_location(trial, worker, process->first_location + i));
    return TRACE_OK;
}

static trace_status hold_stage(struct trial *trial, enum stage stage)
{
    const struct model *model = trial->study->model;
    uint64_t waits = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        waits += model_rank(model, rank)->waits.count;
    trial->stage = stage;
    struct round *round = &trial->round;
    for (*round = study_first_round(trial->study, waits); round->index < round->count;
         round->index++) {
        TRACE_TRY(study_each_rank(trial->study, inquire_rank, trial));
        TRACE_TRY(batch_deliver(trial->study->batch, take_inquiry, trial));
        TRACE_TRY(batch_deliver(trial->study->batch, take_reply, trial));
    }
    return TRACE_OK;
}

static trace_status prepare_rank(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct trial *trial = context;
    const struct process *process = &trial->study->model->defs.ranks.items[rank];
    for (uint32_t at = process->first_location; at < process->first_location + process->locations;
         at++)
        TRACE_TRY(delay_prepare(trial->study, at, blames_at(trial, at)));
    return TRACE_OK;
}

static trace_status hold_trial(struct trial *trial)
{
    struct study *study = trial->study;
    trial->each = study_allocate(study, study->locations, sizeof *trial->each);
    trial->bookmarks = study_allocate(study, study->threads * bookmarks_per_thread(study),
                                      sizeof *trial->bookmarks);
    trial->activities = activities_create(study);
    if (!trial->each || !trial->bookmarks || !trial->activities)
        return TRACE_NO_MEMORY;
    TRACE_TRY(tally_open(&trial->charges, study, sizeof(struct delay_row), fold_charges));
    TRACE_TRY(study_each_rank(study, prepare_rank, trial));
    if (study->team->size > 1)
        TRACE_TRY(hold_stage(trial, STAGE_ALIGN));
    TRACE_TRY(hold_stage(trial, STAGE_WEIGH));
    TRACE_TRY(delay_spread(study, trial->each));
    TRACE_TRY(hold_stage(trial, STAGE_CHARGE));
    TRACE_TRY(tally_gather(&trial->charges, &study->results->delays));
    return delay_finish_table(study, trial->each, trial->activities);
}

static trace_status run(struct study *study)
{
    struct trial trial = {.study = study};
    trace_status status = hold_trial(&trial);
    for (uint32_t i = 0; trial.each && i < study->locations; i++) {
        free(trial.each[i].blames);
        free(trial.each[i].totals);
    }
    free(trial.each);
    free(trial.bookmarks);
    activities_destroy(study, trial.activities);
    tally_close(&trial.charges);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->delays);
}

const struct analysis delays_analysis = {ANALYSE_DELAYS, ANALYSE_SUMMARY | ANALYSE_WAITS, run,
                                         release};
