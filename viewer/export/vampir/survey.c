/*
 * Joins a rank's records into operations, and rules on each. One that has partners also takes its
 * place in a strand: the n-th send of a channel meets the n-th receive, and the n-th collective on
 * a communicator everyone's n-th. If any rank's part is outside the cut, all parts are left out.
 */
#include <string.h>

#include "trace/base/order.h"
#include "viewer/export/vampir/passage.h"

struct surveyed_operation {
    const struct mark *open, *close; /* either may be NULL; both are the same for a whole one */
    const struct mark *telling;      /* the one that names its partners, or NULL */
    uint64_t index;
    uint32_t strand;
    uint32_t carrier; /* the location that posts it again, or NONE */
    uint8_t role;
    bool barred;
};

struct survey {
    struct cut *cut;
    const struct mark *marks;
    ARRAY(struct surveyed_operation) operations; /* in order of posting */
    ARRAY(size_t) owners;                        /* each mark's operation */
    struct map open[FAMILIES];
    struct map counts; /* by strand and role */
};

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return a->time != b->time           ? COMPARE(a->time, b->time)
           : a->location != b->location ? COMPARE(a->location, b->location)
                                        : COMPARE(a->position, b->position);
}

/* Accesses share an id until they complete, locally and remotely; a lock is asked for, then got. */
static bool belongs_to(const struct mark *mark, const struct surveyed_operation *operation)
{
    if (mark->stage == STAGE_OPEN)
        return !operation->close && (mark->family == OF_ACCESS || mark->family == OF_LOCK);
    return true;
}

static trace_status join(struct survey *survey, const struct mark *mark)
{
    struct map *open = &survey->open[mark->family];
    uint64_t at = mark->stage == STAGE_WHOLE ? MAP_ABSENT : map_get(open, mark->id);
    if (at == MAP_ABSENT || !belongs_to(mark, &survey->operations.items[at])) {
        at = survey->operations.count;
        bool opens = mark->stage == STAGE_WHOLE || mark->stage == STAGE_OPEN;
        TRACE_TRY(array_push(&survey->operations,
                             (struct surveyed_operation){
                                 .open = opens ? mark : NULL, .strand = NONE, .carrier = NONE}));
        if (mark->stage == STAGE_OPEN)
            TRACE_TRY(map_put(open, mark->id, at));
    }
    struct surveyed_operation *operation = &survey->operations.items[at];
    operation->barred |= mark->barred;
    operation->role = mark->role == ROLE_NONE ? operation->role : mark->role;
    if (mark->strand.comm != NONE)
        operation->telling = mark;
    if (mark->stage == STAGE_CANCEL)
        operation->telling = NULL;
    if (mark->stage != STAGE_OPEN && mark->stage != STAGE_MIDDLE && !operation->close)
        operation->close = mark;
    if (mark->stage >= STAGE_CLOSE && mark->family != OF_ACCESS)
        map_take(open, mark->id);
    return array_push(&survey->owners, at);
}

/* Whether it can be written with all that it needs. */
static bool fits(const struct surveyed_operation *operation)
{
    const struct mark *open = operation->open, *close = operation->close;
    if (operation->barred)
        return false;
    if (operation->role == ROLE_SEND && operation->telling && open)
        return open->inside;
    bool can_be_carried = open && open->family == OF_REQUEST && operation->role != ROLE_SEND;
    return (!close || close->inside) && (!open || open->inside || can_be_carried);
}

static trace_status find_strand(struct cut *cut, const struct strand *strand, uint32_t *number)
{
    uint64_t key = hash_combine((uint64_t)strand->from << 32 | strand->to,
                                (uint64_t)strand->comm << 32 | strand->tag);
    for (uint64_t found; (found = map_get(&cut->strand_numbers, key)) != MAP_ABSENT; key++) {
        *number = found;
        if (memcmp(&cut->strands.items[found].strand, strand, sizeof *strand) == 0)
            return TRACE_OK;
    }
    *number = cut->strands.count;
    TRACE_TRY(array_push(&cut->strands, (struct strand_state){.strand = *strand}));
    return map_put(&cut->strand_numbers, key, *number);
}

static trace_status take_place(struct survey *survey, struct surveyed_operation *operation)
{
    TRACE_TRY(find_strand(survey->cut, &operation->telling->strand, &operation->strand));
    struct strand_state *state = &survey->cut->strands.items[operation->strand];
    uint64_t key = 2 * (uint64_t)operation->strand + (operation->role == ROLE_SEND);
    uint64_t count = map_get(&survey->counts, key);
    operation->index = count == MAP_ABSENT ? 0 : count;
    TRACE_TRY(map_put(&survey->counts, key, operation->index + 1));
    state->sends += operation->role == ROLE_SEND;
    if (fits(operation))
        return TRACE_OK;
    while (state->broken.count <= operation->index / 8)
        TRACE_TRY(array_push(&state->broken, 0));
    state->broken.items[operation->index / 8] |= 1 << operation->index % 8;
    return TRACE_OK;
}

static trace_status take_places(struct survey *survey)
{
    trace_status status = TRACE_OK;
    pthread_mutex_lock(&survey->cut->lock);
    for (size_t i = 0; i < survey->operations.count && status == TRACE_OK; i++)
        if (survey->operations.items[i].telling)
            status = take_place(survey, &survey->operations.items[i]);
    pthread_mutex_unlock(&survey->cut->lock);
    return status;
}

static struct ruling ruling_of(const struct surveyed_operation *operation, uint64_t position)
{
    bool outlasts = operation->close && !operation->close->inside;
    return (struct ruling){position, operation->index, operation->strand,
                           outlasts ? KEEP_AS_BLOCKING : KEEP, operation->role == ROLE_RECEIVE};
}

/* Marks are in order of time, so each location's rulings come out in order of position. */
static trace_status rule(struct survey *survey, const struct mark *mark,
                         struct surveyed_operation *operation)
{
    if (!mark->inside || !fits(operation))
        return TRACE_OK;
    struct ruling ruling = ruling_of(operation, mark->position);
    if (ruling.verdict == KEEP_AS_BLOCKING && mark != operation->open)
        return TRACE_OK;
    if (operation->open && !operation->open->inside && operation->carrier == NONE)
        operation->carrier = mark->location;
    return array_push(&survey->cut->plans[mark->location].rulings, ruling);
}

static trace_status carry(struct survey *survey, const struct surveyed_operation *operation)
{
    struct plan *plan = &survey->cut->plans[operation->carrier];
    return array_push(&plan->carried,
                      (struct carried){operation->open->id, operation->role == ROLE_COLLECTIVE,
                                       ruling_of(operation, 0)});
}

static trace_status survey_marks(struct survey *survey, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(join(survey, &survey->marks[i]));
    TRACE_TRY(take_places(survey));
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(
            rule(survey, &survey->marks[i], &survey->operations.items[survey->owners.items[i]]));
    for (size_t i = 0; i < survey->operations.count; i++)
        if (survey->operations.items[i].carrier != NONE)
            TRACE_TRY(carry(survey, &survey->operations.items[i]));
    return TRACE_OK;
}

trace_status survey_rank(struct cut *cut, mark_array *marks)
{
    size_t count = marks->count;
    if (count && marks->items[0].location != marks->items[count - 1].location)
        array_sort(marks, compare_marks);
    struct survey survey = {cut, .marks = marks->items};
    trace_status status = survey_marks(&survey, count);
    array_free(&survey.operations);
    array_free(&survey.owners);
    map_free(&survey.counts);
    for (int family = 0; family < FAMILIES; family++)
        map_free(&survey.open[family]);
    return status;
}

enum verdict survey_verdict(const struct cut *cut, const struct ruling *ruling)
{
    if (ruling->strand == NONE)
        return ruling->verdict;
    const struct strand_state *state = &cut->strands.items[ruling->strand];
    bool broken = ruling->index / 8 < state->broken.count &&
                  state->broken.items[ruling->index / 8] >> ruling->index % 8 & 1;
    /* ViTE aborts on a receive without a send. A send that nobody received is evidence. */
    return broken || (ruling->is_receive && ruling->index >= state->sends) ? DROP : ruling->verdict;
}
