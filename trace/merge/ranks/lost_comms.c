#include "trace/merge/ranks/lost_comms.h"

#include <otf2/otf2.h>
#include <string.h>

/* A communicator's ancestry is a hash of the constructors that lead to it from the world. */
struct made_comm {
    uint64_t number, ancestry; /* the ancestry is zero where it is not certain */
    uint64_t children;
};

struct family_tree {
    KEYED_ARRAY(struct made_comm) comms; /* by number, in the order in which they were made */
    ARRAY(uint64_t) open_calls;          /* the ancestry of what each makes, or zero */
    uint64_t function;                   /* of the last call */
};

/* A communicator as its members know it. The definition of its group follows. */
struct comm_offer {
    uint64_t ancestry;
    uint64_t fields[4]; /* of its UNIFIED_COMM */
};

struct recovery {
    uint64_t *needy; /* a bit for each rank that may have lost definitions */
    struct pool offers;
};

static struct made_comm *find_made(const struct family_tree *tree, uint64_t number)
{
    uint64_t index = map_get(&tree->comms.indexes, number);
    return index == MAP_ABSENT ? NULL : &tree->comms.items[index];
}

static trace_status add_made(struct family_tree *tree, uint64_t number, uint64_t ancestry)
{
    return keyed_item(&tree->comms, number, (struct made_comm){number, ancestry, 0})
               ? TRACE_OK
               : TRACE_NO_MEMORY;
}

static trace_status follow_record(struct family_tree *tree, const struct journal_record *record)
{
    const uint64_t *fields = record->fields;
    if (record->kind >= JOURNAL_ENTER && record->kind <= JOURNAL_FUNCTION_ENTER) {
        tree->function = fields[0];
        return array_push(&tree->open_calls, 0);
    }
    if (tree->open_calls.count == 0)
        return TRACE_OK;
    uint64_t *making = &tree->open_calls.items[tree->open_calls.count - 1];
    if (record->kind == JOURNAL_COLLECTIVE && fields[0] == OTF2_COLLECTIVE_OP_CREATE_HANDLE) {
        struct made_comm *parent = find_made(tree, fields[1]);
        if (parent && parent->ancestry)
            *making =
                hash_combine(hash_combine(parent->ancestry, ++parent->children), tree->function);
    } else if (record->kind == JOURNAL_COMM_CREATE && fields[0] > JOURNAL_COMM_SELF) {
        return add_made(tree, fields[0], *making);
    } else if (record->kind == JOURNAL_COLLECTIVE_ON && find_made(tree, fields[0])) {
        find_made(tree, fields[0])->ancestry = 0;
    }
    return TRACE_OK;
}

static trace_status read_tree(const struct recorded_rank *rank, struct family_tree *tree)
{
    const struct journal *journal = &rank->journal;
    for (size_t i = 0; i < journal->streams.count; i++)
        if (journal->streams.items[i].kind == JOURNAL_STREAM_CALLS &&
            journal->streams.items[i].thread)
            return TRACE_OK;
    TRACE_TRY(add_made(tree, JOURNAL_COMM_WORLD, COMM_KEY_WORLD));
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, journal, journal_find_stream(journal, JOURNAL_STREAM_CALLS, 0));
    trace_status status = TRACE_OK;
    while (status == TRACE_OK) {
        enum journal_step step = journal_next(&cursor, &record);
        if (step == JOURNAL_STEP_LEAVE)
            tree->open_calls.count -= tree->open_calls.count > 0;
        else if (step == JOURNAL_STEP_RECORD && record->kind != JOURNAL_PAUSE)
            status = follow_record(tree, record);
        else
            break;
    }
    trace_status reading = journal_cursor_finish(&cursor);
    return status == TRACE_OK ? reading : status;
}

static void free_tree(struct family_tree *tree)
{
    keyed_free(&tree->comms);
    array_free(&tree->open_calls);
}

static bool is_needy(const struct recovery *recovery, uint32_t rank)
{
    return recovery->needy[rank / 64] >> rank % 64 & 1;
}

static trace_status offer_comm(struct recovery *recovery, const struct local_defs *defs,
                               const struct made_comm *made)
{
    uint32_t local = local_find(defs, JOURNAL_COMM, made->number);
    if (!made->ancestry || local <= JOURNAL_COMM_SELF || local >= defs->comms.count)
        return TRACE_OK;
    const struct local_comm *comm = &defs->comms.items[local];
    bool is_wanted = false;
    for (uint32_t i = 0; i < comm->group->fields[0] && !is_wanted; i++)
        is_wanted = is_needy(recovery, group_rank_at(comm->group, i));
    if (!is_wanted || comm->peers != comm->group)
        return TRACE_OK;
    struct comm_offer offer = {.ancestry = made->ancestry};
    memcpy(offer.fields, unified_at(defs->unified, defs->tables[TABLE_COMMS].items[local])->fields,
           sizeof offer.fields);
    byte_array bytes = {0};
    uint32_t number;
    trace_status status = bytes_append(&bytes, &offer, sizeof offer);
    if (status == TRACE_OK)
        status = bytes_append(&bytes, comm->group, sizeof *comm->group + comm->group->size);
    if (status == TRACE_OK)
        status = pool_intern(&recovery->offers, bytes.items, bytes.count, &number);
    array_free(&bytes);
    return status;
}

static trace_status offer_comms(struct recorded_rank *rank, void *recovery)
{
    struct family_tree tree = {0};
    trace_status status =
        rank->defs.comms.count > JOURNAL_COMM_SELF + 1 ? read_tree(rank, &tree) : TRACE_OK;
    for (size_t i = 0; i < tree.comms.count && status == TRACE_OK; i++)
        status = offer_comm(recovery, &rank->defs, &tree.comms.items[i]);
    free_tree(&tree);
    return status;
}

static trace_status pack_offers(void *context, byte_array *packed)
{
    const struct pool *offers = context;
    for (size_t i = 0; i < offers->list.count; i++)
        TRACE_TRY(bytes_append(packed, offers->list.items[i].data, offers->list.items[i].size));
    return TRACE_OK;
}

static trace_status absorb_offers(void *offers, uint32_t from, const void *data, size_t size)
{
    (void)from;
    for (size_t at = 0, length; at < size; at += length) {
        const char *offer = (const char *)data + at;
        struct unified_def group;
        uint32_t number;
        memcpy(&group, offer + sizeof(struct comm_offer), sizeof group);
        length = sizeof(struct comm_offer) + sizeof group + group.size;
        TRACE_TRY(pool_intern(offers, offer, length, &number));
    }
    return TRACE_OK;
}

static void clear_offers(void *offers)
{
    pool_free(offers);
}

static trace_status accept_offer(struct local_defs *defs, uint64_t number,
                                 const struct comm_offer *offer)
{
    const struct unified_def *group = (const void *)(offer + 1);
    uint32_t own = 0;
    while (own < group->fields[0] && group_rank_at(group, own) != defs->rank)
        own++;
    if (own == group->fields[0] || local_find(defs, JOURNAL_COMM, number) != LOCAL_UNDEFINED ||
        defs->comms.count >= defs->budget->per_rank)
        return TRACE_OK;
    struct unified_reference added;
    struct unified_def head = {.kind = UNIFIED_COMM};
    memcpy(head.fields, offer->fields, sizeof head.fields);
    TRACE_TRY(local_define(defs, group, group->data, &added));
    TRACE_TRY(array_push(&defs->comms, (struct local_comm){.key = head.fields[0],
                                                           .group = added.entry,
                                                           .peers = added.entry,
                                                           .own = own,
                                                           .sources = LOCAL_UNDEFINED,
                                                           .in_first_group = true}));
    defs->has_borrowed = true;
    return local_add(defs, JOURNAL_COMM, number, TABLE_COMMS, &head, NULL);
}

static trace_status accept_offers(struct recorded_rank *rank, void *context)
{
    const struct recovery *recovery = context;
    if (!is_needy(recovery, rank->number) || recovery->offers.list.count == 0)
        return TRACE_OK;
    struct family_tree tree = {0};
    struct map numbers = {0}; /* by ancestry */
    trace_status status = read_tree(rank, &tree);
    for (size_t i = 0; i < tree.comms.count && status == TRACE_OK; i++)
        status =
            map_put(&numbers, tree.comms.items[i].ancestry, (uint32_t)tree.comms.items[i].number);
    for (size_t i = 0; i < recovery->offers.list.count && status == TRACE_OK; i++) {
        const struct comm_offer *offer = recovery->offers.list.items[i].data;
        uint64_t number = map_get(&numbers, offer->ancestry);
        if (number != MAP_ABSENT)
            status = accept_offer(&rank->defs, number, offer);
    }
    map_free(&numbers);
    free_tree(&tree);
    return status;
}

static trace_status exchange_offers(struct run_survey *survey, struct recovery *recovery)
{
    const struct team *team = survey->team;
    TRACE_TRY(team_agree(team, survey_for_each_rank(survey, 1, NULL, offer_comms, recovery)));
    /* Every member gets them in the same order, which is that of the ranks. */
    TRACE_TRY(team_share(team, pack_offers, absorb_offers, clear_offers, &recovery->offers));
    return team_agree(team, survey_for_each_rank(survey, 1, NULL, accept_offers, recovery));
}

trace_status lost_comms_recover(struct run_survey *survey)
{
    struct recovery recovery = {0};
    size_t words = survey->ranks / 64 + 1;
    trace_status status = team_agree(survey->team, allocate_items(recovery.needy, words));
    if (status == TRACE_OK && recovery.needy) {
        for (size_t i = 0; i < survey->own.count; i++) {
            const struct recorded_rank *rank = &survey->own.items[i];
            recovery.needy[rank->number / 64] |= (uint64_t)rank_lost_definitions(rank)
                                                 << rank->number % 64;
        }
        team_reduce(survey->team, recovery.needy, words, TEAM_SUM);
        status = exchange_offers(survey, &recovery);
    }
    free(recovery.needy);
    pool_free(&recovery.offers);
    return status;
}
