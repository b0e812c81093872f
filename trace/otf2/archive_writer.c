#include "trace/otf2/archive_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/rules/properties.h"

enum { BYTES_PER_LISTED_NUMBER = 6 };

static _Thread_local struct {
    OTF2_ErrorCode code;
    int system_error;
} first_error;

/* Handles that could not be closed are kept here, so that leak checkers do not report them. */
static OTF2_Archive *volatile abandoned[64];
static atomic_size_t abandoned_count;

static OTF2_ErrorCode on_error(void *data, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)data, (void)file, (void)line, (void)function, (void)format, (void)arguments;
    if (first_error.code == OTF2_SUCCESS && code != OTF2_WARNING && code != OTF2_DEPRECATED) {
        first_error.code = code;
        first_error.system_error = code < OTF2_ERROR_INVALID_CALL ? errno : 0;
    }
    return code;
}

trace_status archive_check(OTF2_ErrorCode code)
{
    if (code == OTF2_SUCCESS && first_error.code == OTF2_SUCCESS)
        return TRACE_OK;
    const char *cause = first_error.system_error
                            ? strerror(first_error.system_error)
                            : OTF2_Error_GetDescription(first_error.code ? first_error.code : code);
    first_error.code = OTF2_SUCCESS;
    first_error.system_error = 0;
    return trace_fail("cannot write the trace: %s", cause);
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)data, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

struct only_chunk {
    bool in_use;
    max_align_t bytes[];
};

/* Refusing a second chunk makes OTF2 write out the first. */
static void *give_chunk(void *data, OTF2_FileType type, OTF2_LocationRef location, void **own,
                        uint64_t size)
{
    (void)data, (void)type, (void)location;
    struct only_chunk *chunk = *own;
    if (chunk ? chunk->in_use : !(*own = chunk = malloc(sizeof *chunk + size)))
        return NULL;
    chunk->in_use = true;
    return chunk->bytes;
}

static void take_chunk_back(void *data, OTF2_FileType type, OTF2_LocationRef location, void **own,
                            bool final)
{
    (void)data, (void)type, (void)location;
    if (final) {
        free(*own);
        *own = NULL;
    } else if (*own) {
        ((struct only_chunk *)*own)->in_use = false;
    }
}

/* A part tells OTF2 that it is the second of two writers, so that it makes no folder or anchor. */
static OTF2_CallbackCode part_size(void *data, OTF2_CollectiveContext *context, uint32_t *size)
{
    (void)data, (void)context;
    *size = 2;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode part_rank(void *data, OTF2_CollectiveContext *context, uint32_t *rank)
{
    (void)data, (void)context;
    *rank = 1;
    return OTF2_CALLBACK_SUCCESS;
}

/* The one broadcast is the result of making the folder, which has succeeded by then. */
static OTF2_CallbackCode part_bcast(void *data, OTF2_CollectiveContext *context, void *values,
                                    uint32_t count, OTF2_Type type, uint32_t root)
{
    (void)data, (void)context, (void)root;
    bool is_wide = type == OTF2_TYPE_INT64 || type == OTF2_TYPE_UINT64;
    if (count != 1 || (!is_wide && type != OTF2_TYPE_INT32 && type != OTF2_TYPE_UINT32))
        return OTF2_CALLBACK_ERROR;
    memset(values, OTF2_SUCCESS, is_wide ? sizeof(int64_t) : sizeof(int32_t));
    return OTF2_CALLBACK_SUCCESS;
}

/* OTF2 insists on having the other collectives, but uses none for ordinary files. */
static OTF2_CallbackCode never_called(void)
{
    return OTF2_CALLBACK_ERROR;
}

static OTF2_Archive *open_handle(const char *folder, uint64_t definition_chunk_size,
                                 OTF2_ErrorCode *code)
{
    static const OTF2_FlushCallbacks flush = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {give_chunk, take_chunk_back};
    first_error.code = OTF2_SUCCESS;
    OTF2_Archive *handle =
        OTF2_Archive_Open(folder, ARCHIVE_STEM, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          definition_chunk_size, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    *code = handle ? OTF2_SUCCESS : OTF2_ERROR_MEM_ALLOC_FAILED;
    ARCHIVE_WRITE(*code, OTF2_Archive_SetFlushCallbacks(handle, &flush, NULL));
    ARCHIVE_WRITE(*code, OTF2_Archive_SetMemoryCallbacks(handle, &memory, NULL));
    return handle;
}

OTF2_Archive *archive_begin_part(const struct archive_writer *archive, OTF2_ErrorCode *code)
{
    static const OTF2_CollectiveCallbacks callbacks = {
        .otf2_get_size = part_size,
        .otf2_get_rank = part_rank,
        .otf2_bcast = part_bcast,
        .otf2_barrier = (OTF2_Collectives_Barrier)(void (*)(void))never_called,
        .otf2_gather = (OTF2_Collectives_Gather)(void (*)(void))never_called,
        .otf2_gatherv = (OTF2_Collectives_Gatherv)(void (*)(void))never_called,
        .otf2_scatter = (OTF2_Collectives_Scatter)(void (*)(void))never_called,
        .otf2_scatterv = (OTF2_Collectives_Scatterv)(void (*)(void))never_called,
    };
    OTF2_Archive *part = open_handle(archive->folder, archive->definition_chunk_size, code);
    ARCHIVE_WRITE(*code, OTF2_Archive_SetCollectiveCallbacks(part, &callbacks, NULL, NULL, NULL));
    return part;
}

trace_status archive_end(OTF2_Archive *handle, OTF2_ErrorCode code)
{
    if (code == OTF2_SUCCESS && first_error.code == OTF2_SUCCESS)
        code = OTF2_Archive_Close(handle);
    else
        abandoned[abandoned_count++ % COUNT_OF(abandoned)] = handle;
    return archive_check(code);
}

trace_status archive_create(struct archive_writer *archive, const struct team *team,
                            const char *folder)
{
    *archive = (struct archive_writer){
        .team = team, .folder = folder, .definition_chunk_size = OTF2_CHUNK_SIZE_MIN};
    if (team->member != 0)
        return team_agree(team, TRACE_OK);
    archive->previous_handler = OTF2_Error_RegisterCallback(on_error, NULL);
    OTF2_ErrorCode code;
    leftovers_begin_step(); /* OTF2 would make the folder anew if an interrupt had removed it */
    archive->handle = open_handle(folder, OTF2_UNDEFINED_UINT64, &code);
    ARCHIVE_WRITE(code, OTF2_Archive_SetCreator(archive->handle, PACKAGE_STRING));
    ARCHIVE_WRITE(code, OTF2_Archive_SetSerialCollectiveCallbacks(archive->handle));
    leftovers_end_step();
    return team_agree(team, archive_check(code));
}

trace_status archive_fit_definitions(struct archive_writer *archive, uint64_t longest_list)
{
    team_reduce(archive->team, &longest_list, 1, TEAM_MAX);
    /* A power of two, so that OTF2's own buffer never fills while a file is being closed. */
    uint64_t *size = &archive->definition_chunk_size;
    while (*size < OTF2_CHUNK_SIZE_MAX && *size < BYTES_PER_LISTED_NUMBER * longest_list + 65536)
        *size *= 2;
    return team_agree(archive->team,
                      archive->handle
                          ? archive_check(OTF2_Archive_SetDefChunkSize(archive->handle, *size))
                          : TRACE_OK);
}

trace_status archive_finish(struct archive_writer *archive, trace_status status)
{
    if (archive->handle && status == TRACE_OK)
        status = archive_end(archive->handle, OTF2_SUCCESS);
    else if (archive->handle)
        abandoned[abandoned_count++ % COUNT_OF(abandoned)] = archive->handle;
    archive->handle = NULL;
    if (archive->team->member == 0)
        OTF2_Error_RegisterCallback(archive->previous_handler, NULL);
    return team_agree(archive->team, status);
}

static const char *const origin_states[] = {"incomplete", "complete", "snapshot", "reduced"};

trace_status archive_set_origin(struct archive_writer *archive, const struct archive_origin *origin)
{
    char text[80];
    snprintf(text, sizeof text, "%" PRIu32, origin->start_time);
    if (origin->start_time)
        TRACE_TRY(archive_check(
            OTF2_Archive_SetProperty(archive->handle, ANCHOR_PROPERTY_START_TIME, text, true)));
    snprintf(text, sizeof text, "%016" PRIx64 " %" PRIu64 " %s", origin->run, origin->journal_bytes,
             origin_states[origin->state]);
    return archive_check(
        OTF2_Archive_SetProperty(archive->handle, ANCHOR_PROPERTY_JOURNALS, text, true));
}

trace_status archive_set_missing_modules(struct archive_writer *archive, uint32_t count)
{
    char text[16];
    snprintf(text, sizeof text, "%" PRIu32, count);
    return archive_check(
        OTF2_Archive_SetProperty(archive->handle, ANCHOR_PROPERTY_MISSING_MODULES, text, true));
}

enum { ANCHOR_ROOM = 4096 };

/* An anchor holds a property as two C strings. OTF2's reader would leak on a file that is none. */
static char *find_property(char bytes[ANCHOR_ROOM], const char *name)
{
    char *found = memmem(bytes, ANCHOR_ROOM - 1, name, strlen(name) + 1);
    return found ? found + strlen(name) + 1 : NULL;
}

static char *read_property(const char *anchor, const char *name, char bytes[ANCHOR_ROOM])
{
    memset(bytes, 0, ANCHOR_ROOM);
    int file = open(anchor, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    (void)file_read_at(file, bytes, ANCHOR_ROOM - 1, 0);
    close(file);
    return find_property(bytes, name);
}

uint32_t archive_read_missing_modules(const char *anchor)
{
    char bytes[ANCHOR_ROOM];
    const char *value = read_property(anchor, ANCHOR_PROPERTY_MISSING_MODULES, bytes);
    return value ? strtoul(value, NULL, 10) : 0;
}

bool archive_read_origin(const char *anchor, struct archive_origin *origin)
{
    char bytes[ANCHOR_ROOM];
    char *rest = read_property(anchor, ANCHOR_PROPERTY_JOURNALS, bytes);
    if (!rest)
        return false;
    origin->run = strtoull(rest, &rest, 16);
    origin->journal_bytes = strtoull(rest, &rest, 10);
    origin->state = ORIGIN_INCOMPLETE;
    for (size_t i = 0; i < COUNT_OF(origin_states); i++)
        if (strcmp(rest + (*rest == ' '), origin_states[i]) == 0)
            origin->state = i;
    rest = find_property(bytes, ANCHOR_PROPERTY_START_TIME);
    origin->start_time = rest ? strtoul(rest, NULL, 10) : 0;
    return true;
}
