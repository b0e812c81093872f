/* Runs the steps that pairing.h lists, and takes their results to the ranks that they concern. */
#include "trace/merge/causality/edges/pairing.h"

enum { MARKS_MEMORY = 1 << 20, HELD_MEMORY = 256 << 10 };

/* A mark to set or, without one, a finding. */
struct edge_update {
    uint64_t mark;
    uint32_t rank;
    struct edge_finding finding;
};

static trace_status receive_update(void *context, const void *item)
{
    struct edge_pairing *pairing = context;
    const struct edge_update *update = item;
    struct run_survey *survey = pairing->survey;
    if (!update->mark)
        return array_push(&survey->own.items[survey_index_of(survey, update->rank)].edges.findings,
                          update->finding);
    marks_set(pairing->marks, update->mark);
    return pairing->marks->status;
}

static void send_update(struct edge_pairing *pairing, struct edge_update update)
{
    batch_stream_send(&pairing->updates,
                      team_owner(pairing->team, pairing->survey->ranks, update.rank), &update);
}

void pairing_leave_out(struct edge_pairing *pairing, struct endpoint *operation)
{
    const uint64_t marks[] = {operation->begin_item, operation->end_item, operation->created_item};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (marks[i])
            send_update(pairing, (struct edge_update){marks[i], .rank = operation->rank});
    operation->begin_item = operation->end_item = operation->created_item = 0;
    operation->flags |= OPERATION_COUNTED;
}

void pairing_report(struct edge_pairing *pairing, uint32_t rank, struct edge_finding finding)
{
    send_update(pairing, (struct edge_update){0, rank, finding});
}

static void place_marks(struct run_survey *survey)
{
    uint64_t next = 0;
    for (size_t i = 0; i < survey->own.count; i++) {
        struct recorded_rank *rank = &survey->own.items[i];
        for (size_t thread = 0; thread < rank->threads.count; thread++) {
            rank->threads.items[thread].first_mark = next;
            next += marks_needed(journal_find_stream(&rank->journal, JOURNAL_STREAM_CALLS,
                                                     rank->threads.items[thread].number));
        }
    }
}

/* It marks only the rank's own records, so it sends no updates while the store's stream is open. */
static trace_status take_rank(struct recorded_rank *rank, void *context)
{
    struct edge_pairing *pairing = context;
    struct rank_operations *operations = calloc(1, sizeof *operations);
    if (!operations)
        return trace_no_memory();
    struct causality_pass *queued = &operations->queued;
    queued->team = pairing->team;
    queued->survey = pairing->survey;
    store_start(&queued->store, pairing->team, 0, pairing->folder);
    paged_start(&queued->held, sizeof(struct endpoint), HELD_MEMORY, pairing->folder);
    trace_status status = operations_list(pairing, rank, operations);
    if (status == TRACE_OK)
        status = operations_distribute(pairing, rank, operations);
    paged_free(&queued->held);
    store_free(&queued->store);
    array_free(&operations->stretches);
    free(operations);
    return status;
}

static int compare_findings(const void *left, const void *right)
{
    const struct edge_finding *a = left, *b = right;
    return a->kind != b->kind           ? COMPARE(a->kind, b->kind)
           : a->comm != b->comm         ? COMPARE(a->comm, b->comm)
           : a->receiver != b->receiver ? COMPARE(a->receiver, b->receiver)
           : a->tag != b->tag           ? COMPARE(a->tag, b->tag)
                                        : COMPARE(a->count, b->count);
}

/* Findings come in no order. */
static trace_status settle_findings(struct recorded_rank *rank, void *context)
{
    (void)context;
    TRACE_TRY(object_keys_resolve(rank));
    array_sort(&rank->edges.findings, compare_findings);
    return TRACE_OK;
}

/* The paged arrays and the stores are for one thread. */
static trace_status run_steps(struct edge_pairing *pairing)
{
    struct run_survey *survey = pairing->survey;
    trace_status status = allocate_items(pairing->lacks_receives, survey->own.count);
    if (status == TRACE_OK)
        status = survey_for_each_rank(survey, 1, "numbering the messages", take_rank, pairing);
    TRACE_TRY(store_deliver(&pairing->store, status));
    for (size_t i = 0; i < survey->own.count && status == TRACE_OK; i++)
        status = pair_messages(pairing, &survey->own.items[i]);
    if (status == TRACE_OK)
        status = pair_collectives(pairing);
    TRACE_TRY(batch_stream_finish(&pairing->updates, status));
    uint64_t has_epochs = pairing->has_epochs;
    team_reduce(pairing->team, &has_epochs, 1, TEAM_MAX);
    for (size_t i = 0; i < survey->own.count; i++) {
        struct rank_edges *edges = &survey->own.items[i].edges;
        edges->marks = pairing->marks;
        edges->leaves_out_epochs = has_epochs;
    }
    status = survey_for_each_rank(survey, 1, NULL, settle_findings, NULL);
    return team_agree(pairing->team, status == TRACE_OK ? pairing->marks->status : status);
}

trace_status causality_pair_edges(struct run_survey *survey, struct paged_array *marks,
                                  const char *scratch_folder)
{
    if (!survey->totals.stretches)
        return TRACE_OK;
    struct edge_pairing pairing = {
        .survey = survey, .team = survey->team, .folder = scratch_folder, .marks = marks};
    paged_start(marks, sizeof(uint64_t), MARKS_MEMORY, scratch_folder);
    place_marks(survey);
    store_start(&pairing.store, survey->team, 2 * (size_t)survey->ranks, scratch_folder);
    pairing.store.piece_size = STORE_PIECE_SIZE / 2; /* since each peer has two lists */
    pairing.updates =
        batch_stream_start(survey->team, sizeof(struct edge_update), receive_update, &pairing);
    trace_status status = run_steps(&pairing);
    store_free(&pairing.store);
    free(pairing.lacks_receives);
    survey_update_totals(survey);
    return status;
}
