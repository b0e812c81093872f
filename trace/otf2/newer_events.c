#include "trace/otf2/newer_events.h"

#include "trace/otf2/local_definitions.h"

void newer_events_set_callback(OTF2_EvtReaderCallbacks *callbacks,
                               OTF2_EvtReaderCallback_Unknown callback)
{
    OTF2_EvtReaderCallbacks_SetUnknownCallback(callbacks, callback);
#if OTF2_VERSION_MAJOR * 100 + OTF2_VERSION_MINOR >= 302
    /* Their callbacks only have further parameters at the end. */
#define SET_CALLBACK(name)                                                                         \
    OTF2_EvtReaderCallbacks_Set##name##Callback(                                                   \
        callbacks, (OTF2_EvtReaderCallback_##name)(void (*)(void))callback)
    SET_CALLBACK(MpiProbe);
    SET_CALLBACK(MpiMrecv);
    SET_CALLBACK(MpiImrecvRequest);
    SET_CALLBACK(MpiImrecv);
#endif
}

static void take_fields(const struct local_definitions *local, struct chunk_cursor *cursor,
                        struct newer_event *event)
{
    switch (event->type) {
    case EVENT_MpiProbe:
        event->sender = chunk_take_number(cursor, 4);
        event->comm = local_definitions_map(local, OTF2_MAPPING_COMM, chunk_take_number(cursor, 4));
        event->tag = chunk_take_number(cursor, 4);
        event->message = chunk_take_number(cursor, 8);
        break;
    case EVENT_MpiMrecv:
        event->message = chunk_take_number(cursor, 8);
        event->bytes = chunk_take_number(cursor, 8);
        break;
    case EVENT_MpiImrecvRequest:
        event->message = chunk_take_number(cursor, 8);
        event->request = chunk_take_number(cursor, 8);
        break;
    case EVENT_MpiImrecv:
        event->request = chunk_take_number(cursor, 8);
        event->bytes = chunk_take_number(cursor, 8);
        break;
    default:
        break;
    }
}

static trace_status take_events(struct local_definitions *local, struct chunk_reader *file,
                                newer_event_array *events)
{
    uint64_t time = 0;
    for (struct chunk_cursor cursor = {file->begin, false};
         !cursor.is_damaged && cursor.at <= file->end;) {
        uint8_t type = *cursor.at++;
        if (type == END_OF_FILE)
            return TRACE_OK;
        if (type == END_OF_CHUNK) {
            TRACE_TRY(chunk_reader_next(file));
            cursor.at = file->begin;
        } else if (type == EVENT_TIME) {
            time = local_definitions_time(local, chunk_take_word(&cursor));
        } else if (event_is_bare(type)) {
            chunk_take_number(&cursor, 8);
        } else {
            const uint8_t *end = chunk_take_length(&cursor, file->end);
            if (event_is_newer(type)) {
                TRACE_TRY(array_push(events, (struct newer_event){time, .type = type}));
                take_fields(local, &cursor, &events->items[events->count - 1]);
            }
            chunk_skip_to(&cursor, end);
        }
    }
    return chunk_reader_damaged(file);
}

static trace_status read_files(const struct archive_reader *archive, uint64_t location,
                               struct local_definitions *local, struct chunk_reader *file,
                               newer_event_array *events)
{
    TRACE_TRY(local_definitions_load(local, file, archive, location));
    archive_location_path(archive, location, ARCHIVE_EVENTS_SUFFIX, file->path);
    trace_status status = chunk_reader_open(file, archive->event_chunk_size);
    if (status == TRACE_OK && !file->is_big_endian)
        status = take_events(local, file, events);
    chunk_reader_close(file);
    return chunk_reader_is_empty(file) ? TRACE_OK : status;
}

trace_status newer_events_read(struct archive_reader *archive, uint64_t location,
                               newer_event_array *events)
{
    if (!archive->reader)
        TRACE_TRY(archive_open(archive));
    if (!archive->has_known_encoding)
        return TRACE_OK;
    struct local_definitions local = {0};
    struct chunk_reader file = {0};
    trace_status status = read_files(archive, location, &local, &file, events);
    local_definitions_free(&local);
    array_free(&file.buffer);
    return status;
}
