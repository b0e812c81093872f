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
    const struct rank *own = model_rank(study->model, rank);
    uint32_t comm = own->collectives.items[collective].comm;
    const struct agenda *agenda = &study->meetings->agendas[comm];
    uint64_t turn = collective_number(own, collective);
    unsigned sides = sides_of(defs, comm), side = 0;
    if (sides == 2)
        side = (definitions_peers(defs, comm, rank) ==
                &defs->groups.items[defs->comms.items[comm].group]) != taking;
    *key = slot_key(comm, turn, side);
    return &study->meetings->slots[agenda->offset + (turn - agenda->first) * sides + side];
}

static trace_status plan_agendas(const struct study *study)
{
    const struct model *model = study->model;
    struct meetings *meetings = study->meetings;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count; i++) {
            uint32_t comm = rank->collectives.items[i].comm;
            struct agenda *agenda = &meetings->agendas[comm];
            uint64_t turn = collective_number(rank, i);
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

static void fill_slots(const struct study *study, uint32_t number)
{
    const struct model *model = study->model;
    const struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (is_solitary(&model->defs, collective->comm))
            continue;
        struct wait_role role = collective_wait_role(model, number, collective);
        struct arrival arrival = collective_arrival(model, number, collective);
        uint64_t key;
        merge_slot(collective_slot(study, number, i, false, &key),
                   &(struct slot){role.gives ? arrival.time : 0, arrival.location, 1,
                                  role.gives && collective->post != NONE, 0});
        if (role.takes && collective->done != NONE)
            collective_slot(study, number, i, true, &key)->awaits++;
    }
}

struct slot_letter {
    uint64_t key, index; /* in the sender's slots */
    struct slot slot;
};

struct home {
    const struct study *study;
    struct map places;
    ARRAY(struct slot_letter) merged;
    uint64_t partial;
};

static bool is_partial(const struct definitions *defs, uint64_t key, const struct slot *slot)
{
    const struct communicator *comm = &defs->comms.items[key >> (TURN_BITS + 1)];
    return comm->remote_group == NONE && slot->present < defs->groups.items[comm->group].size;
}

static trace_status take_share(void *context, const void *data)
{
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

static trace_status take_question(void *context, const void *data)
{
    const struct home *home = context;
    struct slot_letter letter = *(const struct slot_letter *)data;
    letter.slot = home->merged.items[map_get(&home->places, letter.key)].slot;
    return batch_send(home->study->batch, 0, home->study->batch->sender, &letter, sizeof letter);
}

static trace_status take_answer(void *context, const void *data)
{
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
            TRACE_TRY(batch_send(home->study->batch, 0,
                                 hash_combine(0, letter.key / SLOTS_PER_HOME) % members, &letter,
                                 sizeof letter));
    }
    return TRACE_OK;
}

static trace_status post_slots(struct home *home, batch_handler *handle)
{
    struct round round = study_first_round(home->study, home->study->meetings->slot_count);
    for (uint32_t comm = 0; round.index < round.count; round.index++) {
        TRACE_TRY(team_agree(home->study->team, send_slots(home, round, &comm)));
        TRACE_TRY(batch_deliver(home->study->batch, handle, home));
        if (handle == take_question)
            TRACE_TRY(batch_deliver(home->study->batch, take_answer, home));
    }
    return TRACE_OK;
}

static trace_status merge_slots(const struct study *study)
{
    struct home home = {.study = study};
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

trace_status match_collectives(struct study *study)
{
    struct meetings *meetings = study->meetings;
    if (!(meetings->agendas =
              study_allocate(study, study->model->defs.comms.count, sizeof *meetings->agendas)))
        return TRACE_NO_MEMORY;
    TRACE_TRY(team_agree(study->team, plan_agendas(study)));
    for (uint32_t rank = study->model->first_rank; rank < study->model->end_rank; rank++)
        fill_slots(study, rank);
    TRACE_TRY(merge_slots(study));
    return study_each_rank(study, claim_waits, study);
}
