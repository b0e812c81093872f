/* Reads the keys that the tracer gave a rank's communicators, windows and files. */
#include "trace/merge/causality/edges/pairing.h"

enum { KEYS_MEMORY = 256 << 10, OBJECTS_PER_NUMBER = EDGE_ON_FILE - EDGE_ON_COMM + 1 };

typedef trace_status object_visitor(void *context, enum edge_kind kind, uint32_t number,
                                    struct object_key object);

static trace_status visit_objects(const struct recorded_rank *rank, object_visitor *visit,
                                  void *context)
{
    struct journal_cursor cursor;
    journal_cursor_start(&cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_DEFINITIONS, 0));
    trace_status status = TRACE_OK;
    struct journal_record *record;
    for (enum journal_step step;
         status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
        if (step != JOURNAL_STEP_RECORD || record->fields[0] > UINT32_MAX)
            continue;
        const uint64_t *fields = record->fields;
        uint64_t key = local_correct_key(&rank->defs, fields[1]);
        if (record->kind == JOURNAL_COMM && fields[0] > JOURNAL_COMM_SELF)
            status = visit(context, EDGE_ON_COMM, fields[0], (struct object_key){key, fields[0]});
        else if (record->kind == JOURNAL_WINDOW || record->kind == JOURNAL_FILE)
            status = visit(context, record->kind == JOURNAL_FILE ? EDGE_ON_FILE : EDGE_ON_WINDOW,
                           fields[0], (struct object_key){key, fields[2]});
    }
    trace_status reading = journal_cursor_finish(&cursor);
    return status == TRACE_OK ? reading : status;
}

static uint64_t index_of(enum edge_kind kind, uint64_t number)
{
    return number * OBJECTS_PER_NUMBER + (kind - EDGE_ON_COMM);
}

static trace_status keep_key(void *context, enum edge_kind kind, uint32_t number,
                             struct object_key object)
{
    struct paged_array *objects = context;
    *(struct object_key *)paged_change(objects, index_of(kind, number)) = object;
    return objects->status;
}

trace_status object_keys_read(struct object_keys *keys, const struct recorded_rank *rank,
                              const char *folder)
{
    paged_start(&keys->objects, sizeof(struct object_key), KEYS_MEMORY, folder);
    return visit_objects(rank, keep_key, &keys->objects);
}

void object_keys_free(struct object_keys *keys)
{
    paged_free(&keys->objects);
}

struct object_key object_keys_find(struct object_keys *keys, enum edge_kind kind, uint64_t number)
{
    if (kind == EDGE_ON_COMM && number <= JOURNAL_COMM_SELF)
        return (struct object_key){hash_combine(0, number), number};
    return number > UINT32_MAX
               ? (struct object_key){0}
               : *(const struct object_key *)paged_read(&keys->objects, index_of(kind, number));
}

static trace_status note_number(void *context, enum edge_kind kind, uint32_t number,
                                struct object_key object)
{
    struct map *numbers = context;
    return kind == EDGE_ON_COMM && map_get(numbers, object.key) != MAP_ABSENT
               ? map_put(numbers, object.key, number)
               : TRACE_OK;
}

static trace_status resolve_findings(struct recorded_rank *rank, struct map *numbers)
{
    struct edge_finding *first = rank->edges.findings.items,
                        *end = first + rank->edges.findings.count;
    for (const struct edge_finding *finding = first; finding < end; finding++)
        TRACE_TRY(map_put(numbers, finding->comm,
                          finding->comm <= JOURNAL_COMM_SELF ? finding->comm : JOURNAL_ANY));
    TRACE_TRY(visit_objects(rank, note_number, numbers));
    for (struct edge_finding *finding = first; finding < end; finding++)
        if (finding->kind == FINDING_UNRECEIVED)
            finding->comm = map_get(numbers, finding->comm);
    return TRACE_OK;
}

trace_status object_keys_resolve(struct recorded_rank *rank)
{
    struct map numbers = {0};
    trace_status status = rank->edges.findings.count ? resolve_findings(rank, &numbers) : TRACE_OK;
    map_free(&numbers);
    return status;
}
