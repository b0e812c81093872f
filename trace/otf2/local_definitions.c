#include "trace/otf2/local_definitions.h"

#include <math.h>

static trace_status take_mapping(struct local_definitions *local, struct chunk_cursor *cursor,
                                 const uint8_t *end)
{
    OTF2_MappingType type = *cursor->at++;
    uint64_t count = chunk_take_number(cursor, 8);
    OTF2_IdMapMode mode = *cursor->at++;
    if (type >= OTF2_MAPPING_MAX)
        return TRACE_OK;
    struct mapping *mapping = &local->mappings[type];
    for (; count && cursor->at < end; count--) {
        uint64_t first = chunk_take_number(cursor, 8);
        if (mode == OTF2_ID_MAP_DENSE) {
            TRACE_TRY(array_push(&mapping->dense, first));
            continue;
        }
        /* All that events name have 32 bits, so "undefined" loses nothing here. */
        TRACE_TRY(map_put(&mapping->sparse, first, (uint32_t)chunk_take_number(cursor, 8)));
    }
    cursor->is_damaged |= count != 0;
    return TRACE_OK;
}

static trace_status take_offset(struct local_definitions *local, struct chunk_cursor *cursor)
{
    struct clock_offset offset = {.time = chunk_take_word(cursor)};
    offset.offset = (int64_t)chunk_take_number(cursor, 8);
    size_t count = local->offsets.count;
    cursor->is_damaged |= count && local->offsets.items[count - 1].time >= offset.time;
    return array_push(&local->offsets, offset);
}

trace_status local_definitions_read(struct local_definitions *local, struct chunk_reader *file)
{
    for (struct chunk_cursor cursor = {file->begin, false}; !cursor.is_damaged;) {
        uint8_t type = *cursor.at++;
        if (type == END_OF_FILE)
            return *cursor.at == END_OF_BUFFER ? TRACE_OK : chunk_reader_damaged(file);
        if (type == END_OF_CHUNK) {
            TRACE_TRY(chunk_reader_next(file));
            cursor.at = file->begin;
            continue;
        }
        const uint8_t *end = chunk_take_length(&cursor, file->end);
        if (type == DEFINITION_MAPPING_TABLE)
            TRACE_TRY(take_mapping(local, &cursor, end));
        else if (type == DEFINITION_CLOCK_OFFSET)
            TRACE_TRY(take_offset(local, &cursor));
        chunk_skip_to(&cursor, end);
    }
    return chunk_reader_damaged(file);
}

trace_status local_definitions_load(struct local_definitions *local, struct chunk_reader *file,
                                    const struct archive_reader *archive, uint64_t location)
{
    local_definitions_free(local);
    archive_location_path(archive, location, ARCHIVE_DEFINITIONS_SUFFIX, file->path);
    trace_status status = chunk_reader_open(file, archive->definition_chunk_size);
    if (status == TRACE_OK && !file->is_big_endian)
        status = local_definitions_read(local, file);
    chunk_reader_close(file);
    return file->opened.is_absent ? TRACE_OK : status;
}

void local_definitions_free(struct local_definitions *local)
{
    for (int type = 0; type < OTF2_MAPPING_MAX; type++) {
        array_free(&local->mappings[type].dense);
        map_free(&local->mappings[type].sparse);
    }
    array_free(&local->offsets);
    local->interval = 0;
}

/* The first interval also covers the time before it, and the last the time after it. */
uint64_t local_definitions_interpolate(struct local_definitions *local, uint64_t time)
{
    const struct clock_offset *first = &local->offsets.items[local->interval];
    for (; local->interval + 2 < local->offsets.count && time > first[1].time; first++)
        local->interval++;
    double slope = (double)(int64_t)((uint64_t)first[1].offset - first->offset) /
                   (double)(first[1].time - first->time);
    double elapsed =
        time >= first->time ? (double)(time - first->time) : -(double)(first->time - time);
    return time + first->offset + llrint(slope * elapsed);
}
