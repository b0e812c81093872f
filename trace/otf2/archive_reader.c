#include "trace/otf2/archive_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/otf2/format.h"

/* A reader searches a list of all locations that it has seen, so it is replaced now and then. */
enum { LOCATIONS_PER_READER = 256, EVENTS_PER_BATCH = 1 << 19 };

struct checked_file {
    char path[PATH_MAX];
    uint64_t size;
    bool absent;
};

static OTF2_ErrorCode keep_quiet(void *context, const char *file, uint64_t line,
                                 const char *function, OTF2_ErrorCode code, const char *format,
                                 va_list arguments)
{
    (void)context, (void)file, (void)line, (void)function, (void)format, (void)arguments;
    return code;
}

void archive_silence_otf2(void)
{
    OTF2_Error_RegisterCallback(keep_quiet, NULL);
}

/* Reads the first or the last bytes of a regular file. They stay zero if it is too short. */
static trace_status file_peek(struct checked_file *file, bool at_end, uint8_t *bytes, size_t count)
{
    struct opened_file opened;
    trace_status status = file_open_regular(file->path, &opened);
    file->absent = opened.is_absent;
    TRACE_TRY(status);
    file->size = opened.size;
    if (file->size >= count &&
        file_read_at(opened.descriptor, bytes, count, at_end ? file->size - count : 0) < 0)
        status = trace_fail("cannot read %s: %s", file->path, strerror(errno));
    close(opened.descriptor);
    return status;
}

/* After the end mark an anchor has a zero, and some files have gained a newline. */
static trace_status file_check_end(struct checked_file *file)
{
    uint8_t last[4] = {0}, *end = last + sizeof last;
    TRACE_TRY(file_peek(file, true, last, sizeof last));
    end -= end[-1] == '\n';
    end -= end[-1] == 0;
    return end[-2] == END_OF_FILE && end[-1] == END_OF_BUFFER
               ? TRACE_OK
               : trace_fail("%s is truncated", file->path);
}

static int stem_length(const struct archive_reader *archive)
{
    return (int)(strlen(archive->anchor) - strlen(ARCHIVE_ANCHOR_SUFFIX));
}

/* Other substrates, such as SION, do not keep a file for each location. */
static bool has_plain_files(const struct archive_reader *archive)
{
    OTF2_FileSubstrate substrate = OTF2_SUBSTRATE_POSIX;
    OTF2_Reader_GetFileSubstrate(archive->reader, &substrate);
    return substrate == OTF2_SUBSTRATE_POSIX;
}

void archive_location_path(const struct archive_reader *archive, uint64_t location,
                           const char *suffix, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.*s/%" PRIu64 "%s", stem_length(archive), archive->anchor, location,
             suffix);
}

static trace_status check_location_file(const struct archive_reader *archive, uint64_t location,
                                        const char *suffix, struct checked_file *file)
{
    archive_location_path(archive, location, suffix, file->path);
    file->absent = false;
    file->size = UINT64_MAX;
    return has_plain_files(archive) ? file_check_end(file) : TRACE_OK;
}

static trace_status check_anchor(const struct archive_reader *archive)
{
    struct checked_file file;
    uint8_t start[7] = {0};
    snprintf(file.path, sizeof file.path, "%s", archive->anchor);
    TRACE_TRY(file_peek(&file, false, start, sizeof start));
    if (memcmp(start + 2, "OTF2", sizeof "OTF2") != 0)
        return trace_fail("%s is not an OTF2 anchor file", file.path);
    if (stem_length(archive) < 0 ||
        strcmp(file.path + stem_length(archive), ARCHIVE_ANCHOR_SUFFIX) != 0)
        return trace_fail("the name of %s must end in %s for OTF2 to read it", file.path,
                          ARCHIVE_ANCHOR_SUFFIX);
    return file_check_end(&file);
}

static void note_encoding(struct archive_reader *archive)
{
    uint8_t major = 0, minor, bugfix;
    OTF2_Reader_GetVersion(archive->reader, &major, &minor, &bugfix);
    OTF2_Reader_GetChunkSize(archive->reader, &archive->event_chunk_size,
                             &archive->definition_chunk_size);
    archive->has_known_encoding = (major == 2 || major == 3) && has_plain_files(archive);
}

trace_status archive_open(struct archive_reader *archive)
{
    TRACE_TRY(check_anchor(archive));
    archive->locations_read = 0;
    archive->reader = OTF2_Reader_Open(archive->anchor);
    if (archive->reader &&
        OTF2_Reader_SetSerialCollectiveCallbacks(archive->reader) == OTF2_SUCCESS) {
        note_encoding(archive);
        return TRACE_OK;
    }
    archive_close(archive);
    return trace_fail("%s is damaged, or needs a newer OTF2 than " OTF2_VERSION, archive->anchor);
}

void archive_close(struct archive_reader *archive)
{
    if (archive->reader)
        OTF2_Reader_Close(archive->reader);
    archive->reader = NULL;
}

static trace_status outcome(OTF2_ErrorCode code, const struct checked_file *file, trace_status stop)
{
    if (stop != TRACE_OK || code == OTF2_SUCCESS)
        return stop;
    if (code == OTF2_ERROR_MEM_ALLOC_FAILED || code == OTF2_ERROR_MEM_FAULT)
        return trace_no_memory();
    return trace_fail("%s is damaged: %s", file->path, OTF2_Error_GetDescription(code));
}

/* OTF2 gives no reason for a reader that it could not make, but errno may. */
static OTF2_ErrorCode why_no_reader(void)
{
    return errno == ENOMEM ? OTF2_ERROR_MEM_ALLOC_FAILED : OTF2_ERROR_INVALID_DATA;
}

trace_status archive_read_definitions(struct archive_reader *archive, definition_chooser *choose,
                                      void *context, const trace_status *stop)
{
    struct checked_file file;
    uint64_t declared = 0, read = 0;
    snprintf(file.path, sizeof file.path, "%.*s" ARCHIVE_DEFINITIONS_SUFFIX, stem_length(archive),
             archive->anchor);
    TRACE_TRY(file_check_end(&file));
    errno = 0;
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(archive->reader);
    if (!reader)
        return outcome(why_no_reader(), &file, TRACE_OK);
    OTF2_Reader_GetNumberOfGlobalDefinitions(archive->reader, &declared);
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    if (!callbacks)
        return trace_no_memory();
    choose(callbacks);
    OTF2_GlobalDefReader_SetCallbacks(reader, callbacks, context); /* which copies them */
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    OTF2_ErrorCode code = OTF2_GlobalDefReader_ReadDefinitions(reader, file.size, &read);
    OTF2_Reader_CloseGlobalDefReader(archive->reader, reader);
    if (code == OTF2_SUCCESS && read < declared)
        code = OTF2_ERROR_INTEGRITY_FAULT;
    return outcome(code, &file, *stop);
}

/* They hold the location's clock offsets and its own numbering, which OTF2 then applies. */
static trace_status read_local_definitions(struct archive_reader *archive, uint64_t location)
{
    struct checked_file file;
    uint64_t read;
    trace_status status = check_location_file(archive, location, ARCHIVE_DEFINITIONS_SUFFIX, &file);
    if (status != TRACE_OK)
        return file.absent ? TRACE_OK : status;
    errno = 0;
    OTF2_DefReader *reader = OTF2_Reader_GetDefReader(archive->reader, location);
    if (!reader)
        return outcome(why_no_reader(), &file, TRACE_OK);
    OTF2_ErrorCode code = OTF2_DefReader_ReadDefinitions(reader, file.size, &read);
    OTF2_Reader_CloseDefReader(archive->reader, reader);
    return outcome(code, &file, TRACE_OK);
}

static trace_status select_location(struct archive_reader *archive, uint64_t location)
{
    if (archive->reader &&
        (archive->locations_read == LOCATIONS_PER_READER || !has_plain_files(archive)))
        archive_close(archive);
    if (!archive->reader)
        TRACE_TRY(archive_open(archive));
    if (OTF2_Reader_SelectLocation(archive->reader, location) != OTF2_SUCCESS ||
        (archive->locations_read++ == 0 &&
         (OTF2_Reader_OpenDefFiles(archive->reader) != OTF2_SUCCESS ||
          OTF2_Reader_OpenEvtFiles(archive->reader) != OTF2_SUCCESS)))
        return trace_fail("cannot open location %" PRIu64 " of %s", location, archive->anchor);
    return TRACE_OK;
}

static trace_status read_batches(OTF2_EvtReader *reader, const struct checked_file *file,
                                 const struct event_sink *sink)
{
    OTF2_EvtReader_SetCallbacks(reader, sink->callbacks, sink->context);
    for (uint64_t read = EVENTS_PER_BATCH, total = 0; read == EVENTS_PER_BATCH; total += read) {
        /* More events than bytes: a damaged chunk has made OTF2 loop. */
        OTF2_ErrorCode code = total > file->size
                                  ? OTF2_ERROR_INTEGRITY_FAULT
                                  : OTF2_EvtReader_ReadEvents(reader, EVENTS_PER_BATCH, &read);
        TRACE_TRY(outcome(code, file, *sink->stop));
        TRACE_TRY(sink->observe(sink->context, read));
    }
    return TRACE_OK;
}

trace_status archive_read_events(struct archive_reader *archive, uint64_t location,
                                 uint64_t declared, const struct event_sink *sink)
{
    struct checked_file file;
    TRACE_TRY(select_location(archive, location));
    trace_status status = check_location_file(archive, location, ARCHIVE_EVENTS_SUFFIX, &file);
    if (status != TRACE_OK)
        return declared == 0 && (file.absent || file.size == 0) ? TRACE_OK : status;
    errno = 0;
    OTF2_EvtReader *reader = OTF2_Reader_GetEvtReader(archive->reader, location);
    if (!reader)
        return outcome(why_no_reader(), &file, TRACE_OK);
    status = read_local_definitions(archive, location);
    if (status == TRACE_OK)
        status = read_batches(reader, &file, sink);
    OTF2_Reader_CloseEvtReader(archive->reader, reader);
    return status;
}
