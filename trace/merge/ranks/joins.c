#include "trace/merge/ranks/joins.h"

#include <string.h>

/* A round settles the joins whose own communicators the round before has settled. */
enum { MOST_ROUNDS = 16 };

enum { JOIN_COMM, JOIN_LINEAGE, JOIN_LOCAL, JOIN_CHILD, JOIN_PEER, JOIN_LINK };
enum { COMM_NUMBER, COMM_KEY, COMM_KIND, COMM_PARENT, COMM_GROUP, COMM_REMOTE_GROUP };
enum { OBJECT_KEY = 1, OBJECT_COMM }; /* of a window or a file */

/* What a leader tells all ranks. */
struct side_link {
    uint64_t side, link;
};

struct join_resolver {
    struct map *keys;
    struct map links; /* by side, from the last round */
    byte_array found; /* this round's side_links */
    /* Of the rank that is being read. */
    uint32_t rank;
    struct map comm_keys, changes; /* by communicator: its right key, and what was added for that */
    struct map joins;              /* by communicator: its index in `join_records` */
    ARRAY(struct journal_record) join_records;
};

static trace_status change_key(struct join_resolver *resolver, uint64_t key, uint64_t change)
{
    return change ? map_put(resolver->keys, hash_combine(resolver->rank, key), key + change)
                  : TRACE_OK;
}

/* Sets what to add to the communicator's key, if its leader's link is known. */
static trace_status take_join(struct join_resolver *resolver, const uint64_t *join,
                              const uint64_t *comm, uint64_t *change)
{
    uint64_t groups = comm[COMM_GROUP] + comm[COMM_REMOTE_GROUP];
    uint64_t local = map_count(&resolver->comm_keys, join[JOIN_LOCAL]);
    uint64_t peer = map_count(&resolver->comm_keys, join[JOIN_PEER]);
    struct side_link own = {hash_combine(hash_combine(local, join[JOIN_CHILD]), comm[COMM_GROUP]),
                            hash_combine(hash_combine(peer, join[JOIN_LINK]), groups)};
    uint64_t link = map_get(&resolver->links, own.side);
    *change = link == MAP_ABSENT ? 0 : link - join[JOIN_LINEAGE];
    return join[JOIN_LINK] ? bytes_append(&resolver->found, &own, sizeof own) : TRACE_OK;
}

static trace_status take_comm(struct join_resolver *resolver, const uint64_t *comm)
{
    uint64_t change = map_count(&resolver->changes, comm[COMM_PARENT]);
    uint64_t join = map_get(&resolver->joins, comm[COMM_NUMBER]);
    if (join < resolver->join_records.count)
        TRACE_TRY(take_join(resolver, resolver->join_records.items[join].fields, comm, &change));
    TRACE_TRY(map_put(&resolver->changes, comm[COMM_NUMBER], change));
    TRACE_TRY(map_put(&resolver->comm_keys, comm[COMM_NUMBER], comm[COMM_KEY] + change));
    return change_key(resolver, comm[COMM_KEY], change);
}

static trace_status take_definition(struct join_resolver *resolver,
                                    const struct journal_record *record)
{
    const uint64_t *fields = record->fields;
    switch (record->kind) {
    case JOURNAL_COMM_JOIN:
        TRACE_TRY(map_put(&resolver->joins, fields[JOIN_COMM], resolver->join_records.count));
        return array_push(&resolver->join_records, *record);
    case JOURNAL_COMM:
        return take_comm(resolver, fields);
    case JOURNAL_WINDOW:
    case JOURNAL_FILE:
        return change_key(resolver, fields[OBJECT_KEY],
                          map_count(&resolver->changes, fields[OBJECT_COMM]));
    default:
        return TRACE_OK;
    }
}

static trace_status read_joins(struct recorded_rank *rank, void *context)
{
    struct join_resolver *resolver = context;
    struct journal_cursor cursor;
    struct journal_record *record;
    trace_status status = TRACE_OK;
    resolver->rank = rank->number;
    journal_cursor_start(&cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_DEFINITIONS, 0));
    for (enum journal_step step;
         status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD)
            status = take_definition(resolver, record);
    trace_status reading = journal_cursor_finish(&cursor);
    map_free(&resolver->comm_keys);
    map_free(&resolver->changes);
    map_free(&resolver->joins);
    array_free(&resolver->join_records);
    return status == TRACE_OK ? reading : status;
}

/* Collective. Replaces `links` by what all members have found, and says whether that differs. */
static trace_status share_links(struct join_resolver *resolver, const struct team *team,
                                bool *changed)
{
    TRACE_TRY(team_gather_bytes(team, &resolver->found));
    TRACE_TRY(team_broadcast(team, 0, &resolver->found));
    struct map links = {0};
    trace_status status = TRACE_OK;
    struct side_link found;
    for (size_t at = 0; at < resolver->found.count && status == TRACE_OK; at += sizeof found) {
        memcpy(&found, resolver->found.items + at, sizeof found);
        *changed |= map_get(&resolver->links, found.side) != found.link;
        status = map_put(&links, found.side, found.link);
    }
    map_free(&resolver->links);
    resolver->links = links;
    return team_agree(team, status);
}

trace_status joins_correct_keys(struct run_survey *survey, struct map *keys)
{
    struct join_resolver resolver = {.keys = keys};
    trace_status status = TRACE_OK;
    bool changed = true;
    for (int round = 0; changed && round < MOST_ROUNDS && status == TRACE_OK; round++) {
        changed = false;
        map_free(keys);
        resolver.found.count = 0;
        status =
            team_agree(survey->team, survey_for_each_rank(survey, 1, NULL, read_joins, &resolver));
        if (status == TRACE_OK)
            status = share_links(&resolver, survey->team, &changed);
    }
    map_free(&resolver.links);
    array_free(&resolver.found);
    return status;
}
