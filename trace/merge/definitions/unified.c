#include "trace/merge/definitions/unified.h"

#include <stdlib.h>
#include <string.h>

#include "trace/base/order.h"

enum { MAX_CHILDREN = 32 };

struct unification {
    struct unified_defs *unified;
    const struct team *team;
    number_array children[MAX_CHILDREN]; /* for each step up the tree: our index of its entries */
};

uint32_t group_rank_at(const struct unified_def *group, uint32_t index)
{
    const struct group_run *runs = (const void *)group->data;
    size_t low = 0, high = group->size / sizeof *runs;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(runs[middle].index <= index ? &low : &high) = middle;
    }
    return runs[low].first + (index - runs[low].index) * (uint32_t)runs[low].stride;
}

void unified_start(struct unified_defs *unified)
{
    *unified = (struct unified_defs){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void unified_free(struct unified_defs *unified)
{
    pool_free(&unified->entries);
    array_free(&unified->origins);
    array_free(&unified->numbers);
}

static trace_status intern(struct unified_defs *unified, uint64_t origin, const void *entry,
                           size_t size, uint32_t *index)
{
    TRACE_TRY(array_reserve(&unified->origins, unified->origins.count + 1));
    TRACE_TRY(pool_intern(&unified->entries, entry, size, index));
    if (*index == unified->origins.count) {
        unified->origins.items[unified->origins.count++] = origin;
        unified->cost += unified_cost(unified_at(unified, *index));
    } else if (origin < unified->origins.items[*index]) {
        unified->origins.items[*index] = origin;
    }
    return TRACE_OK;
}

trace_status unified_add(struct unified_defs *unified, uint64_t origin,
                         const struct unified_def *head, const void *data,
                         struct unified_reference *added)
{
    size_t size = sizeof *head + head->size;
    struct unified_def *whole = malloc(size);
    if (!whole)
        return trace_no_memory();
    *whole = *head;
    if (head->size)
        memcpy(whole->data, data, head->size);
    uint32_t index;
    pthread_mutex_lock(&unified->lock);
    trace_status status = intern(unified, origin, whole, size, &index);
    if (status == TRACE_OK && added)
        *added = (struct unified_reference){index, hash_bytes(0, whole, size),
                                            unified_at(unified, index)};
    pthread_mutex_unlock(&unified->lock);
    free(whole);
    return status;
}

uint32_t unified_find(const struct unified_defs *unified, uint64_t hash, enum unified_kind kind)
{
    uint64_t index = map_get(&unified->entries.by_hash, hash);
    return index != MAP_ABSENT && unified_at(unified, index)->kind == kind ? index : UNIFIED_NONE;
}

static int compare_origins(const void *left, const void *right, void *origins)
{
    uint64_t a = ((const uint64_t *)origins)[*(const uint32_t *)left];
    uint64_t b = ((const uint64_t *)origins)[*(const uint32_t *)right];
    return COMPARE(a, b);
}

const char *unified_property(const struct unified_defs *unified, const char *name, bool of_job)
{
    for (uint32_t i = 0; i < unified->origins.count; i++) {
        const struct unified_def *entry = unified_at(unified, i);
        if (entry->kind == UNIFIED_PROPERTY && (entry->fields[0] == UNIFIED_WHOLE_JOB) == of_job &&
            strcmp(entry->data, name) == 0)
            return entry->data + earlier(strlen(name) + 1, entry->size);
    }
    return NULL;
}

uint32_t unified_start_time(const struct unified_defs *unified)
{
    const char *text = unified_property(unified, PROPERTY_START_TIME, true);
    return text ? strtoul(text, NULL, 10) : 0;
}

trace_status unified_sort(const struct unified_defs *unified, number_array by_kind[UNIFIED_KINDS])
{
    for (uint32_t i = 0; i < unified->origins.count; i++)
        TRACE_TRY(array_push(&by_kind[unified_at(unified, i)->kind], i));
    for (int kind = 0; kind < UNIFIED_KINDS; kind++)
        if (by_kind[kind].count)
            qsort_r(by_kind[kind].items, by_kind[kind].count, sizeof(uint32_t), compare_origins,
                    unified->origins.items);
    return TRACE_OK;
}

static trace_status pack_entries(void *context, byte_array *packed)
{
    const struct unified_defs *unified = ((struct unification *)context)->unified;
    for (size_t i = 0; i < unified->origins.count; i++) {
        const struct pool_item *item = &unified->entries.list.items[i];
        TRACE_TRY(bytes_append(packed, &unified->origins.items[i], sizeof(uint64_t)));
        TRACE_TRY(bytes_append(packed, item->data, item->size));
    }
    return TRACE_OK;
}

static trace_status absorb_entries(void *context, uint32_t from, const void *data, size_t size)
{
    struct unification *state = context;
    number_array *child = &state->children[__builtin_ctz(from - state->team->member)];
    for (const char *at = data, *end = at + size; at < end;) {
        uint64_t origin;
        struct unified_def head;
        uint32_t index;
        memcpy(&origin, at, sizeof origin);
        at += sizeof origin;
        memcpy(&head, at, sizeof head);
        TRACE_TRY(intern(state->unified, origin, at, sizeof head + head.size, &index));
        TRACE_TRY(array_push(child, index));
        at += sizeof head + head.size;
    }
    return TRACE_OK;
}

static trace_status take_numbers(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct unified_defs *unified = context;
    if (size)
        memcpy(unified->numbers.items, data, size);
    return TRACE_OK;
}

/* Retraces team_gather()'s tree from the root down. */
static trace_status scatter_numbers(struct unification *state)
{
    const struct team *team = state->team;
    for (int level = MAX_CHILDREN - 1; level >= 0; level--) {
        uint64_t step = UINT64_C(1) << level;
        if (step >= team->size)
            continue;
        number_array *child = &state->children[level];
        for (size_t i = 0; i < child->count; i++)
            child->items[i] = state->unified->numbers.items[child->items[i]];
        struct team_packet packet = {team->member + step, child->items,
                                     child->count * sizeof(uint32_t)};
        TRACE_TRY(
            team_exchange(team, TRACE_OK, &packet, child->count > 0, take_numbers, state->unified));
    }
    return TRACE_OK;
}

static trace_status clear_numbers(struct unified_defs *unified)
{
    TRACE_TRY(array_reserve(&unified->numbers, unified->origins.count + 1));
    unified->numbers.count = unified->origins.count;
    memset(unified->numbers.items, 0xff, unified->numbers.count * sizeof(uint32_t));
    return TRACE_OK;
}

trace_status unified_number(struct unified_defs *unified, const struct team *team,
                            unified_numberer *number, void *context)
{
    struct unification state = {.unified = unified, .team = team};
    trace_status status = team_gather(team, pack_entries, absorb_entries, &state);
    if (status == TRACE_OK) {
        status = clear_numbers(unified);
        if (status == TRACE_OK && team->member == 0)
            status = number(context);
        status = team_agree(team, status);
    }
    if (status == TRACE_OK)
        status = scatter_numbers(&state);
    for (int i = 0; i < MAX_CHILDREN; i++)
        array_free(&state.children[i]);
    return status;
}
