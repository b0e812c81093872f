#include "trace/merge/places.h"

#include <string.h>

enum { FRAME_NUMBERS = sizeof(struct symbol_frame) / sizeof(uint32_t) };

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

const struct place *places_find(const struct places *places, const struct catalog_entry *entry)
{
    uint64_t index = map_get(&places->by_address, hash_combine(entry->fields[0], entry->fields[1]));
    return index == MAP_ABSENT ? NULL : &places->list.items[index];
}

/* Adds a place whose frames are those from `place.first_frame` on. */
static trace_status add_place(struct places *places, struct place place)
{
    if (places->frames.count == place.first_frame)
        TRACE_TRY(array_push(&places->frames, SYMBOL_UNKNOWN_FRAME));
    place.frames = places->frames.count - place.first_frame;
    TRACE_TRY(array_push(&places->list, place));
    return map_put(&places->by_address, hash_combine(place.module, place.offset),
                   places->list.count - 1);
}

static trace_status add_symbol(struct places *places, struct place place,
                               const struct symbol *symbol)
{
    place.first_frame = places->frames.count;
    for (size_t i = 0; i < symbol->frames.count; i++)
        TRACE_TRY(array_push(&places->frames, symbol->frames.items[i]));
    return add_place(places, place);
}

/* The places are of one module, and in order. */
static trace_status resolve_module(struct places *places, const struct catalog *catalog,
                                   const struct place *wanted, size_t count)
{
    struct symbol *symbols = calloc(count, sizeof *symbols);
    if (!symbols)
        return trace_no_memory();
    for (size_t i = 0; i < count; i++)
        symbols[i].address = wanted[i].offset;
    struct place place = {.module = wanted->module, .state = SYMBOL_FILE_MISSING};
    trace_status status = TRACE_OK;
    uint32_t index = catalog_find(catalog, place.module, CATALOG_MODULE);
    if (index != CATALOG_NONE && !places->closed) {
        const struct catalog_entry *module = catalog_entry(catalog, index);
        struct symbol_query query = {.path = module->data + module->fields[0],
                                     .build_id = (const uint8_t *)module->data,
                                     .build_id_size = module->fields[0],
                                     .symbols = symbols,
                                     .count = count,
                                     .texts = &places->texts};
        status = symbols_resolve(&query, &place.state);
    }
    for (size_t i = 0; i < count; i++) {
        place.offset = wanted[i].offset;
        if (status == TRACE_OK)
            status = add_symbol(places, place, &symbols[i]);
        array_free(&symbols[i].frames);
    }
    free(symbols);
    return status;
}

trace_status places_resolve(struct places *places, const struct catalog *catalog)
{
    ARRAY(struct place) wanted = {0};
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < catalog->origins.count && status == TRACE_OK; i++) {
        const struct catalog_entry *entry = catalog_entry(catalog, i);
        if ((entry->kind == CATALOG_SITE || entry->kind == CATALOG_FUNCTION) &&
            !places_find(places, entry))
            status = array_push(
                &wanted, (struct place){.module = entry->fields[0], .offset = entry->fields[1]});
    }
    if (wanted.count)
        qsort(wanted.items, wanted.count, sizeof *wanted.items, compare_places);
    size_t distinct = 0;
    for (size_t i = 0; i < wanted.count; i++)
        if (i == 0 || compare_places(&wanted.items[i], &wanted.items[distinct - 1]) != 0)
            wanted.items[distinct++] = wanted.items[i];
    for (size_t first = 0, end = 0; first < distinct && status == TRACE_OK; first = end) {
        while (end < distinct && wanted.items[end].module == wanted.items[first].module)
            end++;
        status = resolve_module(places, catalog, &wanted.items[first], end - first);
    }
    array_free(&wanted);
    return status;
}

trace_status places_measure_depths(struct places *places, struct catalog *catalog)
{
    TRACE_TRY(places_resolve(places, catalog));
    /* A caller's site enters a catalog before its callee's does. */
    for (uint32_t i = 0; i < catalog->origins.count; i++) {
        const struct catalog_entry *entry = catalog_entry(catalog, i);
        if (entry->kind != CATALOG_SITE)
            continue;
        uint32_t caller = catalog_find(catalog, entry->fields[2], CATALOG_SITE);
        catalog->numbers.items[i] =
            places_find(places, entry)->frames + (caller < i ? catalog->numbers.items[caller] : 0);
    }
    return TRACE_OK;
}

trace_status places_save(const struct places *places, byte_array *bytes)
{
    TRACE_TRY(varint_append(bytes, places->texts.list.count));
    for (size_t i = 0; i < places->texts.list.count; i++) {
        const struct pool_item *text = &places->texts.list.items[i];
        TRACE_TRY(bytes_append(bytes, text->data, text->size + 1));
    }
    for (size_t i = 0; i < places->list.count; i++) {
        const struct place *place = &places->list.items[i];
        const uint64_t head[] = {place->module, place->offset, place->state, place->frames};
        for (size_t field = 0; field < COUNT_OF(head); field++)
            TRACE_TRY(varint_append(bytes, head[field]));
        const uint32_t *numbers = (const uint32_t *)&places->frames.items[place->first_frame];
        for (size_t field = 0; field < (size_t)place->frames * FRAME_NUMBERS; field++)
            TRACE_TRY(varint_append(bytes, (uint32_t)(numbers[field] + 1)));
    }
    return TRACE_OK;
}

static trace_status damaged(void)
{
    return trace_fail("the table of source lines is damaged");
}

static trace_status load_frame(struct places *places, struct span *bytes)
{
    uint64_t numbers[FRAME_NUMBERS];
    for (size_t i = 0; i < FRAME_NUMBERS; i++) {
        bool is_line = i == 3 || i == 5;
        if (!varint_read(bytes, &numbers[i]) || (!is_line && numbers[i] > places->texts.list.count))
            return damaged();
        numbers[i]--;
    }
    return array_push(&places->frames, (struct symbol_frame){numbers[0], numbers[1], numbers[2],
                                                             numbers[3], numbers[4], numbers[5]});
}

trace_status places_load(struct places *places, struct span bytes)
{
    uint64_t texts, state, frames;
    places->closed = true;
    if (!varint_read(&bytes, &texts))
        return damaged();
    for (uint32_t number; texts > 0; texts--) {
        const uint8_t *end = memchr(bytes.at, 0, bytes.end - bytes.at);
        if (!end)
            return damaged();
        TRACE_TRY(pool_intern(&places->texts, bytes.at, end - bytes.at, &number));
        bytes.at = end + 1;
    }
    while (bytes.at < bytes.end) {
        struct place place = {.first_frame = places->frames.count};
        if (!varint_read(&bytes, &place.module) || !varint_read(&bytes, &place.offset) ||
            !varint_read(&bytes, &state) || !varint_read(&bytes, &frames) ||
            state > SYMBOL_FILE_MISSING)
            return damaged();
        place.state = state;
        while (frames--)
            TRACE_TRY(load_frame(places, &bytes));
        TRACE_TRY(add_place(places, place));
    }
    return TRACE_OK;
}

void places_release(struct places *places)
{
    array_free(&places->list);
    map_free(&places->by_address);
    array_free(&places->frames);
    pool_free(&places->texts);
}
