#include "trace/otf2/decode.h"

#include "trace/otf2/newer_events.h"

enum { NO_SITE = UINT32_MAX };

OTF2_EvtReaderCallbacks *decode_callbacks_for_otf2(const struct event_callbacks *callbacks)
{
    OTF2_EvtReaderCallbacks *made = OTF2_EvtReaderCallbacks_New();
    if (!made)
        return NULL;
#define SET_CALLBACK(name, ...) OTF2_EvtReaderCallbacks_Set##name##Callback(made, callbacks->name);
    DECODED_EVENTS(SET_CALLBACK)
    SET_CALLBACK(Metric)
    newer_events_set_callback(made, callbacks->newer);
    return made;
}

CHUNK_INLINE uint64_t take_reference(const struct decoder *decoder, struct chunk_cursor *cursor,
                                     OTF2_MappingType type)
{
    return local_definitions_map(&decoder->local, type, chunk_take_number(cursor, 4));
}

CHUNK_INLINE uint64_t take_field(const struct decoder *decoder, struct chunk_cursor *cursor,
                                 char shape)
{
    switch (shape) {
    case '1':
        return *cursor->at++;
    case '4':
        return chunk_take_number(cursor, 4);
    case 't':
        return chunk_take_word(cursor);
    case 'r':
        return take_reference(decoder, cursor, OTF2_MAPPING_REGION);
    case 'x':
        return take_reference(decoder, cursor, OTF2_MAPPING_CALLING_CONTEXT);
    case 'c':
        return take_reference(decoder, cursor, OTF2_MAPPING_COMM);
    case 'g':
        return take_reference(decoder, cursor, OTF2_MAPPING_GROUP);
    case 'w':
        return take_reference(decoder, cursor, OTF2_MAPPING_RMA_WIN);
    case 'h':
        return take_reference(decoder, cursor, OTF2_MAPPING_IO_HANDLE);
    case 'p':
        return take_reference(decoder, cursor, OTF2_MAPPING_PARAMETER);
    default:
        return chunk_take_number(cursor, 8);
    }
}

/* Returns whether the record is valid. */
CHUNK_INLINE bool take_fields(struct decoder *decoder, struct chunk_cursor *cursor, uint8_t type,
                              size_t count, uint64_t *fields)
{
    const uint8_t *end = decoder->file.end;
    if (!event_is_bare(type))
        end = chunk_take_length(cursor, end);
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++)
        fields[i] = take_field(decoder, cursor, event_shapes[type][i]);
    chunk_skip_to(cursor, event_is_bare(type) && cursor->at <= end ? cursor->at : end);
    if (type == EVENT_BufferFlush)
        fields[0] = local_definitions_time(&decoder->local, fields[0]);
    return !cursor->is_damaged;
}

CHUNK_INLINE uint64_t take_value(const struct decoder *decoder, struct chunk_cursor *cursor,
                                 OTF2_Type type)
{
    static const uint8_t plain_sizes[OTF2_TYPE_STRING] = {
        [OTF2_TYPE_UINT8] = 1, [OTF2_TYPE_INT8] = 1,  [OTF2_TYPE_UINT16] = 2,
        [OTF2_TYPE_INT16] = 2, [OTF2_TYPE_FLOAT] = 4, [OTF2_TYPE_DOUBLE] = 8};
    /* The types of references are in the order of their mappings. */
    unsigned mapping = type - OTF2_TYPE_STRING;
    if (mapping < OTF2_MAPPING_MAX)
        return local_definitions_map(&decoder->local, mapping,
                                     chunk_take_number(cursor, type == OTF2_TYPE_LOCATION ? 8 : 4));
    if (type >= OTF2_TYPE_STRING || !plain_sizes[type])
        return chunk_take_number(cursor, 8);
    uint64_t value = 0;
    memcpy(&value, cursor->at, plain_sizes[type]);
    cursor->at += plain_sizes[type];
    return value;
}

/* What the records so far say about the next event. */
struct preamble {
    uint64_t time;
    uint32_t site;                  /* if that is the one attribute of an Enter */
    OTF2_AttributeList *attributes; /* or NULL */
};

static __attribute__((noinline)) OTF2_AttributeList *
keep_attribute(struct decoder *decoder, uint32_t id, OTF2_Type type, uint64_t value)
{
    for (int i = 0; i < ATTRIBUTE_COUNT; i++)
        if (decoder->attribute_ids[i] == id)
            OTF2_AttributeList_AddAttribute(decoder->attributes, id, type,
                                            (OTF2_AttributeValue){.uint64 = value});
    return decoder->attributes;
}

CHUNK_INLINE void take_attributes(struct decoder *decoder, struct chunk_cursor *cursor,
                                  struct preamble *preamble)
{
    const uint8_t *end = chunk_take_length(cursor, decoder->file.end);
    uint64_t count = chunk_take_number(cursor, 4);
    for (uint64_t i = 0; i < count && cursor->at < end; i++) {
        uint32_t id = take_reference(decoder, cursor, OTF2_MAPPING_ATTRIBUTE);
        OTF2_Type type = *cursor->at++;
        uint64_t value = take_value(decoder, cursor, type);
        if (count == 1 && id == decoder->attribute_ids[ATTRIBUTE_SITE] && *end == EVENT_Enter)
            preamble->site = value;
        else
            preamble->attributes = keep_attribute(decoder, id, type, value);
    }
    chunk_skip_to(cursor, end);
}

static __attribute__((noinline)) OTF2_CallbackCode
take_metric(struct decoder *decoder, struct chunk_cursor *cursor, uint64_t time, void *context)
{
    OTF2_Type types[UINT8_MAX];
    OTF2_MetricValue values[UINT8_MAX];
    const uint8_t *end = chunk_take_length(cursor, decoder->file.end);
    uint32_t metric = take_reference(decoder, cursor, OTF2_MAPPING_METRIC);
    uint8_t count = *cursor->at++, taken = 0;
    for (; taken < count && cursor->at < end; taken++) {
        types[taken] = *cursor->at++;
        values[taken].unsigned_int = chunk_take_number(cursor, 8);
    }
    cursor->is_damaged |= taken < count;
    chunk_skip_to(cursor, end);
    return cursor->is_damaged ? OTF2_CALLBACK_INTERRUPT
                              : decoder->callbacks->Metric(0, time, 0, context, NULL, metric, count,
                                                           types, values);
}

CHUNK_INLINE OTF2_CallbackCode take_event(struct decoder *decoder, struct chunk_cursor *cursor,
                                          uint8_t type, const struct preamble *preamble,
                                          void *context)
{
    const struct event_callbacks *callbacks = decoder->callbacks;
    uint64_t f[EVENT_MAX_FIELDS];
    if (preamble->site != NO_SITE)
        return take_fields(decoder, cursor, EVENT_Enter, EVENT_FIELDS_Enter, f)
                   ? callbacks->enter_at(context, preamble->time, f[0], preamble->site)
                   : OTF2_CALLBACK_INTERRUPT;
    switch (type) {
#define TAKE_EVENT(name, ...)                                                                      \
    case EVENT_##name:                                                                             \
        if (!take_fields(decoder, cursor, EVENT_##name, EVENT_FIELDS_##name, f))                   \
            return OTF2_CALLBACK_INTERRUPT;                                                        \
        return callbacks->name ? callbacks->name(0, preamble->time, 0, context,                    \
                                                 preamble->attributes, __VA_ARGS__)                \
                               : OTF2_CALLBACK_SUCCESS;
        DECODED_EVENTS(TAKE_EVENT)
    case EVENT_METRIC: {
        struct chunk_cursor copy = *cursor; /* so that the original can stay in registers */
        OTF2_CallbackCode code = take_metric(decoder, &copy, preamble->time, context);
        *cursor = copy;
        return code;
    }
    default:
        if (event_is_bare(type))
            chunk_take_number(cursor, 8);
        else
            chunk_skip_to(cursor, chunk_take_length(cursor, decoder->file.end));
        return event_is_newer(type) && callbacks->newer && !cursor->is_damaged
                   ? callbacks->newer(0, preamble->time, 0, context, preamble->attributes)
                   : OTF2_CALLBACK_SUCCESS;
    }
}

/* Sets `*is_last` if the file ends with this chunk. */
static trace_status take_chunk(struct decoder *decoder, const struct event_sink *sink,
                               bool *is_last)
{
    struct chunk_cursor cursor = {decoder->file.begin, decoder->file.begin[0] > EVENT_TIME};
    struct preamble preamble = {.site = NO_SITE};
    for (uint64_t events = 0; !cursor.is_damaged;) {
        if (*cursor.at == EVENT_TIME) {
            cursor.at++;
            preamble.time = local_definitions_time(&decoder->local, chunk_take_word(&cursor));
        }
        if (*cursor.at == EVENT_ATTRIBUTES) {
            cursor.at++;
            take_attributes(decoder, &cursor, &preamble);
        }
        uint8_t type = *cursor.at++;
        if (__builtin_expect(type <= EVENT_ATTRIBUTES, 0)) {
            *is_last = type == END_OF_FILE && *cursor.at == END_OF_BUFFER;
            /* Attributes are in the same chunk as their event. */
            if (!cursor.is_damaged && !preamble.attributes && (*is_last || type == END_OF_CHUNK))
                return sink->observe(sink->context, events);
            cursor.is_damaged |= type < EVENT_TIME;
            cursor.at--;
            continue;
        }
        events++;
        if (take_event(decoder, &cursor, type, &preamble, sink->context) != OTF2_CALLBACK_SUCCESS)
            break;
        if (preamble.attributes)
            OTF2_AttributeList_RemoveAllAttributes(preamble.attributes);
        preamble.attributes = NULL;
        preamble.site = NO_SITE;
    }
    OTF2_AttributeList_RemoveAllAttributes(decoder->attributes);
    return cursor.is_damaged ? chunk_reader_damaged(&decoder->file) : *sink->stop;
}

static trace_status take_chunks(struct decoder *decoder, const struct event_sink *sink)
{
    for (bool is_last = false;;) {
        TRACE_TRY(take_chunk(decoder, sink, &is_last));
        if (is_last)
            return TRACE_OK;
        TRACE_TRY(chunk_reader_next(&decoder->file));
    }
}

static trace_status take_events(struct decoder *decoder, const struct archive_reader *archive,
                                uint64_t location, uint64_t declared, const struct event_sink *sink)
{
    struct chunk_reader *file = &decoder->file;
    archive_location_path(archive, location, ARCHIVE_EVENTS_SUFFIX, file->path);
    trace_status status = chunk_reader_open(file, archive->event_chunk_size);
    if (status == TRACE_OK && !file->is_big_endian)
        status = take_chunks(decoder, sink);
    chunk_reader_close(file);
    return chunk_reader_is_empty(file) && declared == 0 ? TRACE_OK : status;
}

trace_status decode_events(struct decoder *decoder, struct archive_reader *archive,
                           uint64_t location, uint64_t declared, const struct event_sink *sink)
{
    if (!archive->reader)
        TRACE_TRY(archive_open(archive));
    if (!archive->has_known_encoding)
        return archive_read_events(archive, location, declared, sink);
    if (!decoder->attributes && !(decoder->attributes = OTF2_AttributeList_New()))
        return trace_no_memory();
    TRACE_TRY(local_definitions_load(&decoder->local, &decoder->file, archive, location));
    if (!decoder->file.is_big_endian)
        TRACE_TRY(take_events(decoder, archive, location, declared, sink));
    return decoder->file.is_big_endian ? archive_read_events(archive, location, declared, sink)
                                       : TRACE_OK;
}

void decoder_free(struct decoder *decoder)
{
    array_free(&decoder->file.buffer);
    local_definitions_free(&decoder->local);
    if (decoder->attributes)
        OTF2_AttributeList_Delete(decoder->attributes);
}
