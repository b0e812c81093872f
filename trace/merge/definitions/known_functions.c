#include "trace/merge/definitions/known_functions.h"

#include <string.h>

#include "trace/journal/cursor.h"

static trace_status add(struct known_functions *known, const struct known_function *function)
{
    const struct known_function *first;
    TRY_KEYED_ITEM(first, &known->list, function->number, *function);
    uint64_t name = hash_bytes(0, function->name, strlen(function->name));
    uint64_t number = map_get(&known->numbers, name);
    known->disagree |= strcmp(first->name, function->name) != 0 ||
                       (number != MAP_ABSENT && number != function->number);
    return map_put(&known->numbers, name, function->number);
}

trace_status known_functions_read(struct known_functions *known, const struct journal *journal)
{
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, journal,
                         journal_find_stream(journal, JOURNAL_STREAM_DEFINITIONS, 0));
    trace_status status = TRACE_OK;
    for (enum journal_step step;
         status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
        if (step != JOURNAL_STEP_RECORD || record->kind != JOURNAL_FUNCTION)
            continue;
        struct known_function function = {record->fields[0], record->fields[1], ""};
        size_t size = record->data.end - record->data.at;
        if (size >= sizeof function.name)
            continue;
        memcpy(function.name, record->data.at, size);
        status = add(known, &function);
    }
    trace_status reading = journal_cursor_finish(&cursor);
    return status == TRACE_OK ? reading : status;
}

static trace_status pack(void *context, byte_array *packed)
{
    const struct known_functions *known = context;
    return bytes_append(packed, known->list.items, known->list.count * sizeof *known->list.items);
}

static trace_status absorb(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    const struct known_function *functions = data;
    for (size_t i = 0; i < size / sizeof *functions; i++)
        TRACE_TRY(add(context, &functions[i]));
    return TRACE_OK;
}

trace_status known_functions_share(struct known_functions *known, const struct team *team)
{
    trace_status status = team_share(team, pack, absorb, NULL, known);
    uint64_t disagree = known->disagree;
    team_reduce(team, &disagree, 1, TEAM_MAX);
    known->disagree = disagree;
    return status;
}

const struct known_function *known_functions_find(const struct known_functions *known,
                                                  uint32_t number)
{
    uint64_t index = known->disagree ? MAP_ABSENT : map_get(&known->list.indexes, number);
    return index == MAP_ABSENT ? NULL : &known->list.items[index];
}

void known_functions_free(struct known_functions *known)
{
    keyed_free(&known->list);
    map_free(&known->numbers);
}
