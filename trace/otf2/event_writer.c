#include "trace/otf2/event_writer.h"

trace_status event_file_open(struct event_file *file, const char *folder, uint64_t location)
{
    *file = (struct event_file){.time = UINT64_MAX};
    return chunk_file_open(&file->chunks, folder, location, ARCHIVE_EVENTS_SUFFIX,
                           OTF2_CHUNK_SIZE_MIN);
}

void event_add_attribute(struct event_file *file, enum attribute attribute, uint64_t value)
{
    file->attribute_count++;
    file->attribute_size =
        event_put_attribute(file->attributes + file->attribute_size, attribute, value) -
        file->attributes;
}

static uint8_t *put_attributes(struct event_file *file, uint8_t *at)
{
    uint8_t *list = chunk_begin_record(at, EVENT_ATTRIBUTES, 0);
    at = mempcpy(chunk_put_32(list, file->attribute_count), file->attributes, file->attribute_size);
    file->attribute_count = file->attribute_size = 0;
    return chunk_end_record(list, at, 0);
}

uint8_t *event_begin(struct event_file *file, uint64_t time, size_t more)
{
    bool is_first = chunk_file_reserve(&file->chunks, more);
    uint8_t *at = file->chunks.at;
    if (is_first || time != file->time)
        at = event_put_time(at, time);
    file->time = time;
    file->chunks.events++;
    return file->attribute_count ? put_attributes(file, at) : at;
}

void event_write_metric(struct event_file *file, uint64_t time, uint32_t metric, uint8_t count,
                        const uint64_t *values)
{
    size_t most = 1 + sizeof metric + 1 + count * (size_t)(1 + CHUNK_NUMBER_ROOM);
    uint8_t *fields = chunk_begin_record(event_begin(file, time, most), EVENT_METRIC, most);
    uint8_t *at = chunk_put_32(fields, metric);
    *at++ = count;
    for (unsigned i = 0; i < count; i++) {
        *at++ = OTF2_TYPE_UINT64;
        at = chunk_put_64(at, values[i]);
    }
    file->chunks.at = chunk_end_record(fields, at, most);
}
