#include "trace/merge/catalog.h"

#include <string.h>

enum { MAX_CHILDREN = 32 };

struct unification {
    struct catalog *catalog;
    const struct team *team;
    number_array children[MAX_CHILDREN]; /* for each step up the tree: our index of its entries */
};

void catalog_start(struct catalog *catalog)
{
    *catalog = (struct catalog){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void catalog_release(struct catalog *catalog)
{
    pool_free(&catalog->entries);
    array_free(&catalog->origins);
    array_free(&catalog->numbers);
}

static trace_status intern(struct catalog *catalog, uint64_t origin, const void *entry, size_t size,
                           uint32_t *index)
{
    TRACE_TRY(array_reserve(&catalog->origins, catalog->origins.count + 1));
    TRACE_TRY(pool_intern(&catalog->entries, entry, size, index));
    if (*index == catalog->origins.count)
        catalog->origins.items[catalog->origins.count++] = origin;
    else if (origin < catalog->origins.items[*index])
        catalog->origins.items[*index] = origin;
    return TRACE_OK;
}

trace_status catalog_add(struct catalog *catalog, uint64_t origin, const struct catalog_entry *head,
                         const void *data, struct catalog_reference *added)
{
    size_t size = sizeof *head + head->size;
    struct catalog_entry *whole = malloc(size);
    if (!whole)
        return trace_no_memory();
    *whole = *head;
    if (head->size)
        memcpy(whole->data, data, head->size);
    uint32_t index;
    pthread_mutex_lock(&catalog->lock);
    trace_status status = intern(catalog, origin, whole, size, &index);
    if (status == TRACE_OK && added)
        *added = (struct catalog_reference){index, hash_bytes(0, whole, size),
                                            catalog_entry(catalog, index)};
    pthread_mutex_unlock(&catalog->lock);
    free(whole);
    return status;
}

uint32_t catalog_find(const struct catalog *catalog, uint64_t hash, enum catalog_kind kind)
{
    uint64_t index = map_get(&catalog->entries.by_hash, hash);
    return index != MAP_ABSENT && catalog_entry(catalog, index)->kind == kind ? index
                                                                              : CATALOG_NONE;
}

static int compare_origins(const void *left, const void *right, void *origins)
{
    uint64_t a = ((const uint64_t *)origins)[*(const uint32_t *)left];
    uint64_t b = ((const uint64_t *)origins)[*(const uint32_t *)right];
    return (a > b) - (a < b);
}

trace_status catalog_sort(const struct catalog *catalog, number_array by_kind[CATALOG_KINDS])
{
    for (uint32_t i = 0; i < catalog->origins.count; i++)
        TRACE_TRY(array_push(&by_kind[catalog_entry(catalog, i)->kind], i));
    for (int kind = 0; kind < CATALOG_KINDS; kind++)
        if (by_kind[kind].count)
            qsort_r(by_kind[kind].items, by_kind[kind].count, sizeof(uint32_t), compare_origins,
                    catalog->origins.items);
    return TRACE_OK;
}

static trace_status pack_entries(void *context, byte_array *packed)
{
    const struct catalog *catalog = ((struct unification *)context)->catalog;
    for (size_t i = 0; i < catalog->origins.count; i++) {
        const struct pool_item *item = &catalog->entries.list.items[i];
        TRACE_TRY(bytes_append(packed, &catalog->origins.items[i], sizeof(uint64_t)));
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
        struct catalog_entry head;
        uint32_t index;
        memcpy(&origin, at, sizeof origin);
        at += sizeof origin;
        memcpy(&head, at, sizeof head);
        TRACE_TRY(intern(state->catalog, origin, at, sizeof head + head.size, &index));
        TRACE_TRY(array_push(child, index));
        at += sizeof head + head.size;
    }
    return TRACE_OK;
}

static trace_status take_numbers(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct catalog *catalog = context;
    if (size)
        memcpy(catalog->numbers.items, data, size);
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
            child->items[i] = state->catalog->numbers.items[child->items[i]];
        struct team_parcel parcel = {team->member + step, child->items,
                                     child->count * sizeof(uint32_t)};
        TRACE_TRY(
            team_exchange(team, TRACE_OK, &parcel, child->count > 0, take_numbers, state->catalog));
    }
    return TRACE_OK;
}

static trace_status clear_numbers(struct catalog *catalog)
{
    TRACE_TRY(array_reserve(&catalog->numbers, catalog->origins.count + 1));
    catalog->numbers.count = catalog->origins.count;
    memset(catalog->numbers.items, 0xff, catalog->numbers.count * sizeof(uint32_t));
    return TRACE_OK;
}

trace_status catalog_unify(struct catalog *catalog, const struct team *team,
                           catalog_numberer *number, void *context)
{
    struct unification state = {.catalog = catalog, .team = team};
    trace_status status = team_gather(team, pack_entries, absorb_entries, &state);
    if (status == TRACE_OK) {
        status = clear_numbers(catalog);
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
