/*
 * Finds the last arrival at each collective. Each member fills a slot from its own ranks; slots
 * that lack some ranks are merged on a member chosen by their key, and fetched back.
 */
#include "trace/analysis/meetings.h"

enum { TURN_BITS = 36, SLOTS_PER_HOME = 1024 };

static unsigned sides_of(const struct definitions *defs, uint32_t comm)
{
    return defs->comms.items[comm].remote_group == NONE ? 1 : 2;
}

static uint64_t slot_key(uint32_t comm, uint64_t turn, unsigned side)
{
    return ((uint64_t)comm << TURN_BITS | turn) << 1 | side;
}

struct slot *collective_slot(const struct study *study, uint32_t rank, uint32_t collective,
                             bool taking, uint64_t *key)
{
    const struct definitions *defs = &study->model->defs;
    uint32_t comm = model_rank(study->model, rank)->collectives.items[collective].comm;
    const struct agenda *agenda = &study->meetings->agendas[comm];
    uint64_t turn = meetings_of(study, rank)->turns[collective];
    unsigned sides = sides_of(defs, comm), side = 0;
    if (sides == 2)
        side = (definitions_peers(defs, comm, rank) ==
                &defs->groups.items[defs->comms.items[comm].group]) != taking;
    *key = slot_key(comm, agenda->first + turn, side);
    return &study->meetings->slots[agenda->offset + turn * sides + side];
}

/* How far one rank has come on a communicator. */
struct counter {
    uint32_t owner; /* that rank, plus 1 */
    uint64_t next;
};

static uint64_t next_turn(struct counter *counter, const struct rank *rank, uint32_t number,
                          uint32_t comm)
{
    if (counter->owner != number + 1) {
        uint64_t before = map_get(&rank->collectives_before, comm);
        *counter = (struct counter){number + 1, before == MAP_ABSENT ? 0 : before};
    }
    return counter->next++;
}

static trace_status plan_agendas(const struct study *study, struct counter *counters)
{
    const struct model *model = study->model;
    struct meetings *meetings = study->meetings;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count; i++) {
            uint32_t comm = rank->collectives.items[i].comm;
            struct agenda *agenda = &meetings->agendas[comm];
            uint64_t turn = next_turn(&counters[comm], rank, number, comm);
            agenda->first = agenda->end ? earlier(agenda->first, turn) : turn;
            agenda->end = later(agenda->end, turn + 1);
        }
    }
    for (uint32_t comm = 0; comm < model->defs.comms.count; comm++) {
        struct agenda *agenda = &meetings->agendas[comm];
        if (is_solitary(&model->defs, comm))
            agenda->end = agenda->first;
        agenda->offset = meetings->slot_count;
        meetings->slot_count += (agenda->end - agenda->first) * sides_of(&model->defs, comm);
        counters[comm].owner = 0;
    }
    meetings->slots = calloc(meetings->slot_count + 1, sizeof *meetings->slots);
    return meetings->slots ? TRACE_OK : trace_no_memory();
}

static void merge_slot(struct slot *slot, const struct slot *other)
{
    if (other->latest > slot->latest ||
        (other->latest == slot->latest && other->location < slot->location)) {
        slot->latest = other->latest;
        slot->location = other->location;
    }
    slot->posts += other->posts;
    slot->awaits += other->awaits;
    slot->present += other->present;
}

static trace_status fill_slots(const struct study *study, struct counter *counters, uint32_t number)
{
    const struct model *model = study->model;
    const struct rank *rank = model_rank(model, number);
    uint32_t *turns = meetings_of(study, number)->turns =
        calloc(rank->collectives.count + 1, sizeof *turns);
    if (!turns)
        return trace_no_memory();
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        uint32_t comm = collective->comm;
        if (is_solitary(&model->defs, comm))
            continue;
        turns[i] =
            next_turn(&counters[comm], rank, number, comm) - study->meetings->agendas[comm].first;
        struct wait_role role = collective_wait_role(model, number, collective);
        struct arrival arrival = collective_arrival(model, number, collective);
        uint64_t key;
        merge_slot(collective_slot(study, number, i, false, &key),
                   &(struct slot){role.gives ? arrival.time : 0, arrival.location, 1,
                                  role.gives && collective->post != NONE, 0});
        if (role.takes && collective->done != NONE)
            collective_slot(study, number, i, true, &key)->awaits++;
    }
    return TRACE_OK;
}

static trace_status fill_all_slots(const struct study *study)
{
    const struct model *model = study->model;
    struct counter *counters = calloc(model->defs.comms.count + 1, sizeof *counters);
    trace_status status = counters ? plan_agendas(study, counters) : trace_no_memory();
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        status = fill_slots(study, counters, rank);
    free(counters);
    return status;
}

struct slot_letter {
    uint64_t key, index; /* in the sender's slots */
    struct slot slot;
};

struct home {
    const struct study *study;
    struct mail *mail;
    struct map places;
    ARRAY(struct slot_letter) merged;
    uint64_t partial;
};

static bool is_partial(const struct definitions *defs, uint64_t key, const struct slot *slot)
{
    const struct communicator *comm = &defs->comms.items[key >> (TURN_BITS + 1)];
    return comm->remote_group == NONE && slot->present < defs->groups.items[comm->group].size;
}

static trace_status take_share(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from, (void)size;
    struct home *home = context;
    const struct slot_letter *letter = data;
    uint64_t place = map_get(&home->places, letter->key);
    if (place != MAP_ABSENT) {
        merge_slot(&home->merged.items[place].slot, &letter->slot);
        return TRACE_OK;
    }
    TRACE_TRY(map_put(&home->places, letter->key, home->merged.count));
    return array_push(&home->merged, *letter);
}

static trace_status take_question(void *context, uint32_t from, const void *data, size_t size)
{
    const struct home *home = context;
    struct slot_letter letter = *(const struct slot_letter *)data;
    letter.slot = home->merged.items[map_get(&home->places, letter.key)].slot;
    return mail_send(home->mail, 0, from, &letter, size);
}

static trace_status take_answer(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from, (void)size;
    const struct slot_letter *letter = data;
    ((struct home *)context)->study->meetings->slots[letter->index] = letter->slot;
    return TRACE_OK;
}

/* Sends a round's slots home, but those that hold every rank. Alone, it only counts the partial. */
static trace_status send_slots(struct home *home, struct round round, uint32_t *comm)
{
    const struct meetings *meetings = home->study->meetings;
    const struct definitions *defs = &home->study->model->defs;
    uint32_t members = home->study->team->size;
    size_t end = round_end(round, meetings->slot_count);
    for (size_t i = round_first(round, meetings->slot_count); i < end; i++) {
        while (*comm + 1 < defs->comms.count && meetings->agendas[*comm + 1].offset <= i)
            ++*comm;
        const struct agenda *agenda = &meetings->agendas[*comm];
        size_t at = i - agenda->offset, two_sided = sides_of(defs, *comm) - 1;
        struct slot_letter letter = {
            slot_key(*comm, agenda->first + (at >> two_sided), at & two_sided), i,
            meetings->slots[i]};
        bool partial = is_partial(defs, letter.key, &letter.slot);
        if (members == 1)
            home->partial += partial;
        else if (partial || two_sided)
            TRACE_TRY(mail_send(home->mail, 0,
                                hash_combine(0, letter.key / SLOTS_PER_HOME) % members, &letter,
                                sizeof letter));
    }
    return TRACE_OK;
}

static trace_status post_slots(struct home *home, mail_handler *handle)
{
    struct round round = mail_first_round(home->mail, home->study->meetings->slot_count);
    for (uint32_t comm = 0; round.index < round.count; round.index++) {
        TRACE_TRY(team_agree(home->study->team, send_slots(home, round, &comm)));
        TRACE_TRY(mail_deliver(home->mail, handle, home));
        if (handle == take_question)
            TRACE_TRY(mail_deliver(home->mail, take_answer, home));
    }
    return TRACE_OK;
}

static trace_status merge_slots(const struct study *study, struct mail *mail)
{
    struct home home = {.study = study, .mail = mail};
    trace_status status = post_slots(&home, take_share);
    if (status == TRACE_OK && study->team->size > 1)
        status = post_slots(&home, take_question);
    for (size_t i = 0; i < home.merged.count; i++)
        home.partial +=
            is_partial(&study->model->defs, home.merged.items[i].key, &home.merged.items[i].slot);
    map_free(&home.places);
    array_free(&home.merged);
    team_reduce(study->team, &home.partial, 1, TEAM_SUM);
    study->results->quality.partial_collectives = study->model->windowed ? 0 : home.partial;
    return status;
}

static trace_status claim_waits(void *context, uint32_t number, unsigned worker)
{
    (void)worker;
    const struct study *study = context;
    const struct rank *rank = model_rank(study->model, number);
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        struct wait_role role = collective_wait_role(study->model, number, collective);
        if (!role.takes || collective->done == NONE)
            continue;
        uint64_t key;
        const struct slot *slot = collective_slot(study, number, i, true, &key);
        if (slot->latest)
            TRACE_TRY(collective_claim(study->model, number, collective, role,
                                       (struct arrival){slot->latest, slot->location}));
    }
    return TRACE_OK;
}

trace_status match_collectives(struct study *study, struct mail *mail)
{
    struct meetings *meetings = study->meetings;
    if (!(meetings->agendas =
              study_allocate(study, study->model->defs.comms.count, sizeof *meetings->agendas)))
        return TRACE_NO_MEMORY;
    TRACE_TRY(team_agree(study->team, fill_all_slots(study)));
    TRACE_TRY(merge_slots(study, mail));
    return study_each_rank(study, claim_waits, study);
}
