/* Keeps the amendments of all own ranks in a paged array, and sorts it for the writer. */
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

enum { SORTED_AT_ONCE = 4096 };

trace_status amendments_add(struct causality_pass *pass, uint32_t rank, struct item_place place,
                            struct amendment amendment)
{
    amendment.place = amendment_place(place.thread_index, place.ordinal);
    amendment.rank_index = survey_index_of(pass->survey, rank);
    *(struct amendment *)paged_append(&pass->result->amendments) = amendment;
    return pass->result->amendments.status;
}

const struct amendment *amendments_read(struct amendment_reader *reader, uint64_t index)
{
    uint64_t page = index / PAGED_PAGE_ITEMS + 1;
    if (page != reader->page && reader->status == TRACE_OK)
        reader->status = paged_copy_page(reader->amendments, index, reader->items);
    reader->page = page;
    return &reader->items[index % PAGED_PAGE_ITEMS];
}

int amendments_compare(const void *first, const void *second)
{
    const struct amendment *a = first, *b = second;
    if (a->rank_index != b->rank_index)
        return a->rank_index < b->rank_index ? -1 : 1;
    return a->place != b->place ? compare_keys(&a->place, &b->place)
                                : compare_keys(&a->request, &b->request);
}

static trace_status sort_runs(struct paged_array *amendments)
{
    struct amendment *run = malloc(SORTED_AT_ONCE * sizeof *run);
    if (!run)
        return trace_no_memory();
    for (uint64_t first = 0; first < amendments->count; first += SORTED_AT_ONCE) {
        size_t count = earlier(SORTED_AT_ONCE, amendments->count - first);
        for (size_t i = 0; i < count; i++)
            run[i] = *(const struct amendment *)paged_read(amendments, first + i);
        qsort(run, count, sizeof *run, amendments_compare);
        for (size_t i = 0; i < count; i++)
            *(struct amendment *)paged_change(amendments, first + i) = run[i];
    }
    free(run);
    return amendments->status;
}

/* Merges each two neighbouring runs of that length. */
static trace_status merge_runs(struct paged_array *from, uint64_t length, struct paged_array *to)
{
    struct amendment_reader left = {.amendments = from}, right = {.amendments = from};
    for (to->count = 0; to->count < from->count;) {
        uint64_t l = to->count, middle = earlier(l + length, from->count);
        uint64_t r = middle, end = earlier(r + length, from->count);
        while (to->count < end) {
            bool takes_left =
                r == end || (l < middle && amendments_compare(amendments_read(&left, l),
                                                              amendments_read(&right, r)) <= 0);
            *(struct amendment *)paged_append(to) =
                takes_left ? *amendments_read(&left, l++) : *amendments_read(&right, r++);
        }
    }
    TRACE_TRY(left.status);
    TRACE_TRY(right.status);
    return to->status;
}

trace_status amendments_sort(struct paged_array *amendments)
{
    struct paged_array spare;
    paged_start(&spare, sizeof(struct amendment), AMENDMENTS_MEMORY, amendments->folder);
    trace_status status = sort_runs(amendments);
    for (uint64_t length = SORTED_AT_ONCE; length < amendments->count && status == TRACE_OK;
         length *= 4) {
        status = merge_runs(amendments, length, &spare);
        if (status == TRACE_OK)
            status = merge_runs(&spare, 2 * length, amendments);
    }
    paged_free(&spare);
    return status;
}
