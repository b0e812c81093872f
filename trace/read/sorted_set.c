#include "trace/read/sorted_set.h"

#include <string.h>

static void set_sort(struct sorted_set *set)
{
    uint8_t *items = set->bytes.items;
    size_t size = set->item_size, kept = 0;
    if (items)
        qsort(items, set->bytes.count / size, size, set->compare);
    for (size_t at = 0; items && at < set->bytes.count; at += size) {
        if (kept == 0 || set->compare(items + kept - size, items + at)) {
            memmove(items + kept, items + at, size);
            kept += size;
        }
    }
    set->bytes.count = kept;
}

static trace_status set_pack(void *context, byte_array *packed)
{
    struct sorted_set *set = context;
    set_sort(set);
    return bytes_append(packed, set->bytes.items, set->bytes.count);
}

static trace_status set_absorb(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    return bytes_append(&((struct sorted_set *)context)->bytes, data, size);
}

trace_status sorted_set_share(struct sorted_set *set, const struct team *team, trace_status status)
{
    TRACE_TRY(team_agree(team, status));
    TRACE_TRY(team_gather(team, set_pack, set_absorb, set));
    set_sort(set);
    return team_broadcast(team, 0, &set->bytes);
}

uint32_t sorted_set_find(const struct sorted_set *set, const void *item)
{
    size_t size = set->item_size;
    const uint8_t *found =
        bsearch(item, set->bytes.items, set->bytes.count / size, size, set->compare);
    return (found - set->bytes.items) / size;
}
