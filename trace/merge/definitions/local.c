#include "trace/merge/definitions/local.h"

#include <otf2/otf2.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "trace/rules/functions.h"

/* Kinds for local_find() that no journal has. */
enum { SYNCHRONOUS_CLASS = 1000, ASYNCHRONOUS_CLASS };

trace_status local_define(struct local_defs *defs, const struct unified_def *head, const void *data,
                          struct unified_reference *added)
{
    return unified_add(defs->unified, (uint64_t)defs->rank << 32 | defs->additions++, head, data,
                       added);
}

trace_status local_add_note(struct local_defs *defs, const char *format, ...)
{
    char text[TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return local_define(defs, &(struct unified_def){.kind = UNIFIED_NOTE, .size = strlen(text)},
                        text, NULL);
}

trace_status local_list(struct local_defs *defs, enum local_table table, uint32_t index,
                        uint32_t *local)
{
    /* No tracer's journal gets here, since all that can grow asks local_has_room() first. */
    if (defs->tables[table].count == BUDGET_MOST_PER_RANK + BUDGET_RESERVE)
        return trace_fail("rank %u has more definitions of one kind than OTF2 can map", defs->rank);
    *local = defs->tables[table].count;
    return array_push(&defs->tables[table], index);
}

trace_status local_set_number(struct local_defs *defs, unsigned kind, uint64_t number,
                              uint32_t local)
{
    return map_put(&defs->numbers, (uint64_t)kind << 32 | (uint32_t)number, local);
}

trace_status local_add(struct local_defs *defs, unsigned kind, uint64_t number,
                       enum local_table table, const struct unified_def *head, const void *data)
{
    struct unified_reference added;
    uint32_t local;
    TRACE_TRY(local_define(defs, head, data, &added));
    TRACE_TRY(local_list(defs, table, added.index, &local));
    return local_set_number(defs, kind, number, local);
}

trace_status local_find_or_add(struct local_defs *defs, enum local_table table,
                               const struct unified_def *head, const void *data, uint64_t *hash,
                               uint32_t *local)
{
    /* Without data the hash is at hand, which spares the lock of the unified definitions. */
    *hash = hash_bytes(0, head, sizeof *head);
    if (!head->size && (*local = map_get(&defs->added, *hash)) != LOCAL_UNDEFINED)
        return TRACE_OK;
    struct unified_reference added;
    TRACE_TRY(local_define(defs, head, data, &added));
    *hash = added.hash;
    if ((*local = map_get(&defs->added, *hash)) != LOCAL_UNDEFINED)
        return TRACE_OK;
    TRACE_TRY(local_list(defs, table, added.index, local));
    return map_put(&defs->added, *hash, *local);
}

trace_status local_find_region(struct local_defs *defs, enum journal_kind kind, uint32_t number,
                               uint32_t *region)
{
    if ((*region = local_find(defs, kind, number)) != LOCAL_UNDEFINED)
        return TRACE_OK;
    bool is_call = kind == JOURNAL_FUNCTION;
    const struct known_function *known =
        is_call ? known_functions_find(defs->known_functions, number) : NULL;
    const char *name = known ? known->name : is_call ? FUNCTION_PREFIX "(unknown)" : "(unknown)";
    struct unified_def head = {UNIFIED_REGION,
                               strlen(name),
                               {is_call ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_USER,
                                known ? known->role : OTF2_REGION_ROLE_FUNCTION}};
    *(known ? &defs->has_borrowed : &defs->malformed) = true;
    *region = defs->tables[TABLE_REGIONS].count;
    return local_add(defs, kind, number, TABLE_REGIONS, &head, name);
}

trace_status local_find_metric_class(struct local_defs *defs, uint32_t set, bool asynchronous,
                                     uint32_t *class)
{
    unsigned kind = asynchronous ? ASYNCHRONOUS_CLASS : SYNCHRONOUS_CLASS;
    if ((*class = local_find(defs, kind, set)) != LOCAL_UNDEFINED)
        return TRACE_OK;
    const byte_array *metrics = &defs->metric_sets.items[set];
    struct unified_def head = {
        UNIFIED_METRICS, metrics->count - 1, {asynchronous, metrics->items[0]}};
    *class = defs->tables[TABLE_METRICS].count;
    return local_add(defs, kind, set, TABLE_METRICS, &head, metrics->items + 1);
}

void local_free(struct local_defs *defs)
{
    for (int i = 0; i < LOCAL_TABLES; i++)
        array_free(&defs->tables[i]);
    for (size_t i = 0; i < defs->metric_sets.count; i++)
        array_free(&defs->metric_sets.items[i]);
    array_free(&defs->metric_sets);
    map_free(&defs->numbers);
    map_free(&defs->groups);
    map_free(&defs->added);
    array_free(&defs->comms);
    array_free(&defs->window_comms);
    array_free(&defs->modules);
}

void local_clear(struct local_defs *defs)
{
    local_free(defs);
    *defs = (struct local_defs){.rank = defs->rank,
                                .ranks = defs->ranks,
                                .unified = defs->unified,
                                .known_functions = defs->known_functions,
                                .budget = defs->budget,
                                .corrected_keys = defs->corrected_keys,
                                .objects = defs->objects};
}
