#include "viewer/export/selection.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "trace/model/definitions.h"

static bool read_number(const char **at, uint64_t *number)
{
    char *end;
    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, &end, 10);
    *at = end + strspn(end, " ");
    return true;
}

/* Reads "4" or "4-7", and the comma after it. */
static bool read_range(const char **at, uint64_t *first, uint64_t *last)
{
    if (!read_number(at, first))
        return false;
    *last = *first;
    if (**at == '-' && (++*at, !read_number(at, last)))
        return false;
    *at += **at == ',';
    return *first <= *last;
}

bool rank_list_is_valid(const char *list)
{
    const char *at = list;
    uint64_t first, last;
    while (read_range(&at, &first, &last))
        if (!*at)
            return true;
    return false;
}

trace_status selection_make(const char *list, uint32_t ranks, struct selection *selection)
{
    *selection = (struct selection){0};
    TRACE_TRY(allocate_items(selection->ranks, ranks));
    TRACE_TRY(allocate_items(selection->number, ranks));
    uint32_t *number = selection->number;
    uint64_t first, last;
    for (const char *at = list; at && read_range(&at, &first, &last);) {
        if (last >= ranks)
            return trace_fail("--ranks names rank %" PRIu64 ", but the trace has ranks 0 to %d",
                              last, (int)ranks - 1);
        while (first <= last)
            number[first++] = true;
    }
    for (uint32_t rank = 0; rank < ranks; rank++) {
        number[rank] = number[rank] || !list ? selection->count : NONE;
        if (number[rank] != NONE)
            selection->ranks[selection->count++] = rank;
    }
    return TRACE_OK;
}

void selection_free(struct selection *selection)
{
    free(selection->ranks);
    free(selection->number);
    *selection = (struct selection){0};
}
