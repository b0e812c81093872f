/*
 * Finds the last arrival at each collective. Each member fills a slot from its own ranks; slots
 * that lack some ranks are merged on a member chosen by their key, and fetched back.
 */
#include "trace/analysis/uncertainty.h"
#include "trace/base/keyed_array.h"

enum { NUMBER_BITS = 36, SLOTS_PER_BLOCK = 1024 };

static unsigned sides_of(const struct definitions *defs, uint32_t comm)
{
    return defs->comms.items[comm].remote_group == NONE ? 1 : 2;
}

static uint64_t slot_key(uint32_t comm, uint64_t number, unsigned side)
{
    return ((uint64_t)comm << NUMBER_BITS | number) << 1 | side;
}

struct slot *collective_slot(const struct study *study, uint32_t rank, uint32_t collective,
                             bool taking, uint64_t *key)
{
    const struct definitions *defs = &study->model->defs;
    const struct rank *own = model_rank(study->model, rank);
    uint32_t comm = own->collectives.items[collective].comm;
    const struct comm_slots *range = &study->matches->comms[comm];
    uint64_t number = collective_number(own, collective);
    unsigned sides = sides_of(defs, comm), side = 0;
    if (sides == 2)
        side = (definitions_peers(defs, comm, rank) ==
                &defs->groups.items[defs->comms.items[comm].group]) != taking;
    *key = slot_key(comm, number, side);
    return &study->matches->slots[range->offset + (number - range->first) * sides + side];
}

static trace_status allocate_slots(const struct study *study)
{
    const struct model *model = study->model;
    struct matches *matches = study->matches;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count; i++) {
            uint32_t comm = rank->collectives.items[i].comm;
            struct comm_slots *range = &matches->comms[comm];
            uint64_t nth = collective_number(rank, i);
            range->first = range->end ? earlier(range->first, nth) : nth;
            range->end = later(range->end, nth + 1);
        }
    }
    for (uint32_t comm = 0; comm < model->defs.comms.count; comm++) {
        struct comm_slots *range = &matches->comms[comm];
        if (is_solitary(&model->defs, comm))
            range->end = range->first;
        range->offset = matches->slot_count;
        matches->slot_count += (range->end - range->first) * sides_of(&model->defs, comm);
    }
    return allocate_items(matches->slots, matches->slot_count);
}

static void keep_later(uint64_t *time, uint32_t *location, struct arrival other)
{
    if (other.time > *time || (other.time == *time && other.location < *location)) {
        *time = other.time;
        *location = other.location;
    }
}

static void merge_slot(struct slot *slot, const struct slot *other)
{
    keep_later(&slot->latest, &slot->location, (struct arrival){other->latest, other->location});
    keep_later(&slot->latest_with_data, &slot->location_with_data,
               (struct arrival){other->latest_with_data, other->location_with_data});
    slot->posts += other->posts;
    slot->awaits += other->awaits;
    slot->present += other->present;
}

static trace_status fill_slots(const struct study *study, uint32_t number)
{
    const struct model *model = study->model;
    const struct rank *rank = model_rank(model, number);
    struct rank_matches *own = matches_of(study, number);
    TRACE_TRY(allocate_items(own->roles, rank->collectives.count));
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (is_solitary(&model->defs, collective->comm))
            continue;
        struct wait_role role = own->roles[i] = collective_wait_role(model, number, collective);
        struct arrival arrival = collective_arrival(model, number, collective);
        uint64_t key;
        merge_slot(
            collective_slot(study, number, i, false, &key),
            &(struct slot){.latest = role.gives ? arrival.time : 0,
                           .latest_with_data = role.gives && !role.is_empty ? arrival.time : 0,
                           .location = arrival.location,
                           .location_with_data = arrival.location,
                           .present = 1,
                           .posts = role.gives && collective->post != NONE});
        if (role.takes && collective->done != NONE)
            collective_slot(study, number, i, true, &key)->awaits++;
    }
    return TRACE_OK;
}

struct slot_item {
    uint64_t key, index; /* in the sender's slots */
    struct slot slot;
};

struct slot_merge {
    const struct study *study;
    KEYED_ARRAY(struct slot_item) merged;
    uint64_t partial;
};

static bool is_partial(const struct definitions *defs, uint64_t key, const struct slot *slot)
{
    const struct communicator *comm = &defs->comms.items[key >> (NUMBER_BITS + 1)];
    return comm->remote_group == NONE && slot->present < defs->groups.items[comm->group].size;
}

/* Other tools may give each rank a handle of its own, so a file's collective need not be whole. */
static bool is_flawed(const struct definitions *defs, const struct slot_item *item)
{
    return is_partial(defs, item->key, &item->slot) &&
           !defs->comms.items[item->key >> (NUMBER_BITS + 1)].is_file;
}

static trace_status take_partial_slot(void *context, const void *data)
{
    struct slot_merge *merge = context;
    const struct slot_item *item = data;
    size_t known = merge->merged.count;
    struct slot_item *merged;
    TRY_KEYED_ITEM(merged, &merge->merged, item->key, *item);
    if (merge->merged.count == known)
        merge_slot(&merged->slot, &item->slot);
    return TRACE_OK;
}

static trace_status reply_with_merged_slot(void *context, const void *data)
{
    const struct slot_merge *merge = context;
    struct slot_item item = *(const struct slot_item *)data;
    item.slot = merge->merged.items[map_get(&merge->merged.indexes, item.key)].slot;
    return batch_send(merge->study->batch, 0, merge->study->batch->sender, &item, sizeof item);
}

static trace_status take_merged_slot(void *context, const void *data)
{
    const struct slot_item *item = data;
    ((struct slot_merge *)context)->study->matches->slots[item->index] = item->slot;
    return TRACE_OK;
}

/* Sends a round's incomplete slots to be merged. A team of one only counts them. */
static trace_status send_slots(struct slot_merge *merge, struct round round, uint32_t *comm)
{
    const struct matches *matches = merge->study->matches;
    const struct definitions *defs = &merge->study->model->defs;
    uint32_t members = merge->study->team->size;
    size_t end = round_end(round, matches->slot_count);
    for (size_t i = round_first(round, matches->slot_count); i < end; i++) {
        while (*comm + 1 < defs->comms.count && matches->comms[*comm + 1].offset <= i)
            ++*comm;
        const struct comm_slots *range = &matches->comms[*comm];
        size_t at = i - range->offset, two_sided = sides_of(defs, *comm) - 1;
        struct slot_item item = {slot_key(*comm, range->first + (at >> two_sided), at & two_sided),
                                 i, matches->slots[i]};
        if (members == 1)
            merge->partial += is_flawed(defs, &item);
        else if (two_sided || is_partial(defs, item.key, &item.slot))
            TRACE_TRY(batch_send(merge->study->batch, 0,
                                 hash_combine(0, item.key / SLOTS_PER_BLOCK) % members, &item,
                                 sizeof item));
    }
    return TRACE_OK;
}

static trace_status exchange_slots(struct slot_merge *merge, batch_handler *handle)
{
    struct round round = study_first_round(merge->study, merge->study->matches->slot_count);
    for (uint32_t comm = 0; round.index < round.count; round.index++) {
        TRACE_TRY(team_agree(merge->study->team, send_slots(merge, round, &comm)));
        TRACE_TRY(batch_deliver(merge->study->batch, handle, merge));
        if (handle == reply_with_merged_slot)
            TRACE_TRY(batch_deliver(merge->study->batch, take_merged_slot, merge));
    }
    return TRACE_OK;
}

static trace_status merge_slots(const struct study *study)
{
    struct slot_merge merge = {.study = study};
    trace_status status = exchange_slots(&merge, take_partial_slot);
    if (status == TRACE_OK && study->team->size > 1)
        status = exchange_slots(&merge, reply_with_merged_slot);
    for (size_t i = 0; i < merge.merged.count; i++)
        merge.partial += is_flawed(&study->model->defs, &merge.merged.items[i]);
    keyed_free(&merge.merged);
    team_reduce(study->team, &merge.partial, 1, TEAM_SUM);
    study->results->quality.partial_collectives = study->model->windowed ? 0 : merge.partial;
    return status;
}

static void note_uncertainty(const struct study *study, uint32_t number, uint32_t index,
                             const struct slot *slot, struct arrival awaited)
{
    const struct model *model = study->model;
    const struct rank *rank = model_rank(model, number);
    const struct collective *collective = &rank->collectives.items[index];
    const struct call *call = &rank->calls.items[collective->done];
    uint64_t error =
        slot->posts == 1
            ? model_clock_error(model, number, model->defs.locations.items[slot->location].rank)
            : collective_clock_error(study, number, collective);
    if (!error || !slot->latest)
        return;
    uint64_t latest = earlier(slot->latest, model->to), came = earlier(awaited.time, model->to);
    uncertainty_note(study, number, collective->done,
                     (struct partner){latest, error, .replayed = latest <= call->leave});
    if (came && came != latest)
        uncertainty_note(study, number, collective->done,
                         (struct partner){came, error, .replayed = true});
    struct wait_role *role = &matches_of(study, number)->roles[index];
    role->doubtful = !role->strict && may_have_passed(call->enter, call->leave, latest, error);
}

static trace_status propose_waits(void *context, uint32_t number, unsigned worker)
{
    (void)worker;
    const struct study *study = context;
    const struct rank *rank = model_rank(study->model, number);
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        struct wait_role role = matches_of(study, number)->roles[i];
        if (!role.takes || collective->done == NONE)
            continue;
        uint64_t key;
        const struct slot *slot = collective_slot(study, number, i, true, &key);
        /* A rank with an empty part that came after this one had left was not waited for. */
        struct arrival awaited =
            slot->latest <= call_uncut_leave(study->model, number, collective->done)
                ? (struct arrival){slot->latest, slot->location}
                : (struct arrival){slot->latest_with_data, slot->location_with_data};
        if (study->model->clock_error.most)
            note_uncertainty(study, number, i, slot, awaited);
        if (awaited.time)
            TRACE_TRY(collective_propose_wait(study->model, number, collective, role, awaited));
    }
    return TRACE_OK;
}

trace_status match_collectives(struct study *study)
{
    struct matches *matches = study->matches;
    if (!(matches->comms =
              study_allocate(study, study->model->defs.comms.count, sizeof *matches->comms)))
        return TRACE_NO_MEMORY;
    trace_status status = allocate_slots(study);
    for (uint32_t rank = study->model->first_rank;
         rank < study->model->end_rank && status == TRACE_OK; rank++)
        status = fill_slots(study, rank);
    TRACE_TRY(team_agree(study->team, status));
    TRACE_TRY(merge_slots(study));
    return study_each_rank(study, propose_waits, study);
}
