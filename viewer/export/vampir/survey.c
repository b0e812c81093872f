/*
 * Joins a rank's records into operations, and decides which to keep. One that has partners is also
 * numbered in its sequence: the n-th send of a channel matches the n-th receive, and the n-th
 * collective on a communicator everyone's n-th. If any rank's part is outside the cut, all parts
 * are left out.
 */
#include <string.h>

#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

enum { RANKS_PER_BLOCK = 64, LONGEST_CHUNK = 64 };

struct surveyed_operation {
    const struct operation_record *open, *close; /* either may be NULL, or both the same */
    const struct operation_record *envelope;     /* the one that names its partners, or NULL */
    uint64_t index;
    uint32_t sequence;
    uint32_t reposted_on; /* the location that posts it again, or NONE */
    uint8_t role;
    bool excluded;
};

struct operation_survey {
    struct cut *cut;
    const struct operation_record *records;
    ARRAY(struct surveyed_operation) operations; /* in order of posting */
    ARRAY(size_t) owners;                        /* each record's operation */
    struct map open[ID_SPACES];
    struct map counts; /* by sequence and role */
};

static int compare_records(const void *left, const void *right)
{
    const struct operation_record *a = left, *b = right;
    return a->time != b->time           ? COMPARE(a->time, b->time)
           : a->location != b->location ? COMPARE(a->location, b->location)
                                        : COMPARE(a->position, b->position);
}

/* Accesses share an id until they complete, and so do a lock's request and its acquisition. */
static bool belongs_to(const struct operation_record *record,
                       const struct surveyed_operation *operation)
{
    if (record->stage == STAGE_OPEN)
        return !operation->close && (record->space == OF_ACCESS || record->space == OF_LOCK);
    return true;
}

static trace_status join(struct operation_survey *survey, const struct operation_record *record)
{
    struct map *open = &survey->open[record->space];
    uint64_t at = record->stage == STAGE_WHOLE ? MAP_ABSENT : map_get(open, record->id);
    if (at == MAP_ABSENT || !belongs_to(record, &survey->operations.items[at])) {
        at = survey->operations.count;
        bool opens = record->stage == STAGE_WHOLE || record->stage == STAGE_OPEN;
        TRACE_TRY(array_push(&survey->operations,
                             (struct surveyed_operation){.open = opens ? record : NULL,
                                                         .sequence = NONE,
                                                         .reposted_on = NONE}));
        if (record->stage == STAGE_OPEN)
            TRACE_TRY(map_put(open, record->id, at));
    }
    struct surveyed_operation *operation = &survey->operations.items[at];
    operation->excluded |= record->excluded;
    operation->role = record->role == ROLE_NONE ? operation->role : record->role;
    if (record->sequence.comm != NONE)
        operation->envelope = record;
    if (record->stage == STAGE_CANCEL)
        operation->envelope = NULL;
    if (record->stage != STAGE_OPEN && record->stage != STAGE_MIDDLE && !operation->close)
        operation->close = record;
    if (record->stage >= STAGE_CLOSE && record->space != OF_ACCESS)
        map_take(open, record->id);
    return array_push(&survey->owners, at);
}

/* Whether it can be written with all that it needs. */
static bool can_be_kept(const struct surveyed_operation *operation)
{
    const struct operation_record *open = operation->open, *close = operation->close;
    if (operation->excluded)
        return false;
    if (operation->role == ROLE_SEND && operation->envelope && open)
        return open->inside;
    bool can_be_reposted = open && open->space == OF_REQUEST && operation->role != ROLE_SEND;
    return (!close || close->inside) && (!open || open->inside || can_be_reposted);
}

static trace_status add_chunk(struct cut *cut, struct sequence_tile *tile)
{
    tile->next = cut->sequences.count;
    for (size_t left = clamped(tile->numbers.count, 1, LONGEST_CHUNK); left > 0; left--)
        TRACE_TRY(array_push(&cut->sequences, (struct operation_sequence){0}));
    tile->end = cut->sequences.count;
    return TRACE_OK;
}

static trace_status find_sequence(struct cut *cut, const struct sequence_key *sequence,
                                  uint32_t *number)
{
    struct sequence_tile *tile;
    uint64_t blocks =
        (uint64_t)(sequence->from / RANKS_PER_BLOCK) << 32 | sequence->to / RANKS_PER_BLOCK;
    TRY_KEYED_ITEM(tile, &cut->tiles, blocks, (struct sequence_tile){0});
    uint64_t key = hash_combine((uint64_t)sequence->from << 32 | sequence->to,
                                (uint64_t)sequence->comm << 32 | sequence->tag);
    for (uint64_t found; (found = map_get(&tile->numbers, key)) != MAP_ABSENT; key++) {
        *number = found;
        if (memcmp(&cut->sequences.items[found].key, sequence, sizeof *sequence) == 0)
            return TRACE_OK;
    }
    if (tile->next == tile->end)
        TRACE_TRY(add_chunk(cut, tile));
    *number = tile->next++;
    cut->sequences.items[*number].key = *sequence;
    return map_put(&tile->numbers, key, *number);
}

static trace_status number_operation(struct operation_survey *survey,
                                     struct surveyed_operation *operation)
{
    TRACE_TRY(find_sequence(survey->cut, &operation->envelope->sequence, &operation->sequence));
    struct operation_sequence *sequence = &survey->cut->sequences.items[operation->sequence];
    uint64_t key = 2 * (uint64_t)operation->sequence + (operation->role == ROLE_SEND);
    TRACE_TRY(map_increment(&survey->counts, key, &operation->index));
    sequence->sends += operation->role == ROLE_SEND;
    if (can_be_kept(operation))
        return TRACE_OK;
    while (sequence->incomplete.count <= operation->index / 8)
        TRACE_TRY(array_push(&sequence->incomplete, 0));
    sequence->incomplete.items[operation->index / 8] |= 1 << operation->index % 8;
    return TRACE_OK;
}

static trace_status number_operations(struct operation_survey *survey)
{
    trace_status status = TRACE_OK;
    pthread_mutex_lock(&survey->cut->lock);
    for (size_t i = 0; i < survey->operations.count && status == TRACE_OK; i++)
        if (survey->operations.items[i].envelope)
            status = number_operation(survey, &survey->operations.items[i]);
    pthread_mutex_unlock(&survey->cut->lock);
    return status;
}

static struct kept_record kept_record_of(const struct surveyed_operation *operation,
                                         uint64_t position)
{
    bool outlasts = operation->close && !operation->close->inside;
    return (struct kept_record){position, operation->index, operation->sequence,
                                outlasts ? KEEP_AS_BLOCKING : KEEP,
                                operation->role == ROLE_RECEIVE};
}

/* Records are in order of time, so each location's kept ones come out in order of position. */
static trace_status keep_record(struct operation_survey *survey,
                                const struct operation_record *record,
                                struct surveyed_operation *operation)
{
    if (!record->inside || !can_be_kept(operation))
        return TRACE_OK;
    struct kept_record kept = kept_record_of(operation, record->position);
    if (kept.action == KEEP_AS_BLOCKING && record != operation->open)
        return TRACE_OK;
    if (operation->open && !operation->open->inside && operation->reposted_on == NONE)
        operation->reposted_on = record->location;
    return array_push(&survey->cut->plans[record->location].kept, kept);
}

static trace_status add_repost(struct operation_survey *survey,
                               const struct surveyed_operation *operation)
{
    struct location_plan *plan = &survey->cut->plans[operation->reposted_on];
    return array_push(&plan->reposted, (struct reposted_request){operation->open->id,
                                                                 operation->role == ROLE_COLLECTIVE,
                                                                 kept_record_of(operation, 0)});
}

static trace_status survey_records(struct operation_survey *survey, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(join(survey, &survey->records[i]));
    TRACE_TRY(number_operations(survey));
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(keep_record(survey, &survey->records[i],
                              &survey->operations.items[survey->owners.items[i]]));
    for (size_t i = 0; i < survey->operations.count; i++)
        if (survey->operations.items[i].reposted_on != NONE)
            TRACE_TRY(add_repost(survey, &survey->operations.items[i]));
    return TRACE_OK;
}

trace_status survey_rank(struct cut *cut, operation_record_array *records)
{
    size_t count = records->count;
    if (count && records->items[0].location != records->items[count - 1].location)
        array_sort(records, compare_records);
    struct operation_survey survey = {cut, .records = records->items};
    trace_status status = survey_records(&survey, count);
    array_free(&survey.operations);
    array_free(&survey.owners);
    map_free(&survey.counts);
    for (int space = 0; space < ID_SPACES; space++)
        map_free(&survey.open[space]);
    return status;
}

enum record_action survey_action(const struct cut *cut, const struct kept_record *kept)
{
    if (kept->sequence == NONE)
        return kept->action;
    const struct operation_sequence *sequence = &cut->sequences.items[kept->sequence];
    bool incomplete = kept->index / 8 < sequence->incomplete.count &&
                      sequence->incomplete.items[kept->index / 8] >> kept->index % 8 & 1;
    /* ViTE aborts on a receive without a send. A send that nobody received may show a bug. */
    return incomplete || (kept->is_receive && kept->index >= sequence->sends) ? DROP : kept->action;
}
