/* Finds the marked or annotated region that a parallel region or serial section lies in. */
#include "trace/analysis/threads/account.h"

/* What holds over half of an instance holds its middle. */
struct marked_query {
    uint64_t middle;
    const struct instance *instance;
    uint32_t *answer;
};

typedef ARRAY(struct marked_query) query_array;

static trace_status ask(query_array *queries, const struct instance *instance, uint32_t *answer)
{
    *answer = NONE;
    uint64_t middle = instance->begin + (instance->end - instance->begin) / 2;
    return array_push(queries, (struct marked_query){middle, instance, answer});
}

static int compare_middles(const void *left, const void *right)
{
    const struct marked_query *a = left, *b = right;
    return COMPARE(a->middle, b->middle);
}

/* Inner visits come later, and so have the last word. One around the whole run says nothing. */
static void answer_on_thread(const struct account *account, const query_array *queries,
                             uint32_t location)
{
    const struct timeline *line = model_timeline(account->model, location);
    const struct marked_query *first = queries->items, *end = first + queries->count;
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (account->model->defs.regions.items[visit->region].kind != REGION_MARKED ||
            (visit->enter <= account->rank->begin && visit->leave >= account->rank->end))
            continue;
        while (first < end && first->middle < visit->enter)
            first++;
        for (const struct marked_query *at = first; at < end && at->middle < visit->leave; at++) {
            const struct instance *whole = at->instance;
            if (whole->location == location &&
                overlap(whole->begin, whole->end, visit->enter, visit->leave) >
                    (whole->end - whole->begin) / 2)
                *at->answer = visit->region;
        }
    }
}

static trace_status find_regions(struct account *account, query_array *queries)
{
    struct construct_rows *rows = &account->constructs;
    for (size_t i = 0; i < rows->regions.count; i++)
        TRACE_TRY(ask(queries, &rows->regions.items[i].longest, &rows->regions.items[i].marked));
    for (size_t i = 0; i < rows->serial.count; i++)
        TRACE_TRY(ask(queries, &rows->serial.items[i].longest, &rows->serial.items[i].marked));
    array_sort(queries, compare_middles);
    for (uint32_t i = 0; queries->count && i < account->timelines; i++)
        answer_on_thread(account, queries, account->first_location + i);
    return TRACE_OK;
}

trace_status marked_find_regions(struct account *account)
{
    query_array queries = {0};
    trace_status status = find_regions(account, &queries);
    array_free(&queries);
    return status;
}
