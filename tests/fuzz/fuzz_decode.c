/*
 * A libFuzzer target for our decoder of OTF2. An input is a chunk size of two bytes, a location's
 * definitions, FILE_BREAK and its events. This file stands in for archive_reader.c, so no damaged
 * byte reaches the OTF2 library. It prints each kind of event when it is first decoded.
 */
#include "tests/fuzz/fuzz.h"
#include "trace/otf2/decode.h"
#include "trace/otf2/newer_events.h"

/* What the callbacks saw of one location. */
struct seen {
    uint64_t digest, events, counted;
};

static struct decoder decoder;

static OTF2_ErrorCode keep_quiet(void *context, const char *file, uint64_t line,
                                 const char *function, OTF2_ErrorCode code, const char *format,
                                 va_list arguments)
{
    (void)context, (void)file, (void)line, (void)function, (void)format, (void)arguments;
    return code;
}

trace_status archive_open(struct archive_reader *archive)
{
    OTF2_Error_RegisterCallback(keep_quiet, NULL);
    archive->has_known_encoding = true;
    return TRACE_OK;
}

/* The file then gets a buffer of just the size that it asks for, whose end ASan guards. */
void archive_location_path(const struct archive_reader *archive, uint64_t location,
                           const char *suffix, char path[PATH_MAX])
{
    (void)archive, (void)location;
    array_free(&decoder.file.buffer);
    file_join(path, ".", suffix);
}

trace_status archive_read_events(struct archive_reader *archive, uint64_t location,
                                 uint64_t declared, const struct event_sink *sink)
{
    (void)archive, (void)location, (void)declared, (void)sink;
    return trace_fail("left to the library");
}

static OTF2_CallbackCode see(struct seen *seen, uint64_t value, const char *kind, bool *is_printed)
{
    if (!*is_printed)
        fprintf(stderr, "decoded %s\n", kind);
    *is_printed = true;
    seen->digest = hash_combine(seen->digest, value);
    seen->events++;
    return OTF2_CALLBACK_SUCCESS;
}

/* These take only the parameters with which all of OTF2's callbacks begin. */
#define DEFINE_CALLBACK(name, ...)                                                                 \
    static OTF2_CallbackCode see_##name(OTF2_LocationRef location, uint64_t time,                  \
                                        uint64_t position, void *seen, OTF2_AttributeList *list)   \
    {                                                                                              \
        static bool is_printed;                                                                    \
        (void)location, (void)position;                                                            \
        uint32_t attributes = list ? OTF2_AttributeList_GetNumberOfElements(list) : 0;             \
        return see(seen, hash_combine(time, attributes), #name, &is_printed);                      \
    }
DECODED_EVENTS(DEFINE_CALLBACK)

static OTF2_CallbackCode see_metric(OTF2_LocationRef location, uint64_t time, uint64_t position,
                                    void *seen, OTF2_AttributeList *list, OTF2_MetricRef metric,
                                    uint8_t count, const OTF2_Type *types,
                                    const OTF2_MetricValue *values)
{
    static bool is_printed;
    (void)location, (void)position, (void)list;
    uint64_t digest = hash_bytes(hash_combine(time, metric), types, count);
    return see(seen, hash_bytes(digest, values, count * sizeof *values), "Metric", &is_printed);
}

static OTF2_CallbackCode see_enter_at(void *seen, uint64_t time, uint32_t region, uint32_t site)
{
    static bool is_printed;
    return see(seen, hash_combine(hash_combine(time, region), site), "EnterAt", &is_printed);
}

static trace_status count_events(void *seen, uint64_t events)
{
    ((struct seen *)seen)->counted += events;
    return TRACE_OK;
}

/* A refusal has a message, and a success has counted at least the events that it passed on. */
static struct seen decode(uint16_t chunk_size)
{
    struct archive_reader archive = {.event_chunk_size = chunk_size,
                                     .definition_chunk_size = chunk_size};
    struct seen seen = {0};
    const trace_status stop = TRACE_OK;
    const struct event_sink sink = {.observe = count_events, .context = &seen, .stop = &stop};
    trace_set_error("%s", "");
    trace_status status = decode_events(&decoder, &archive, 0, 1, &sink);
    if (status == TRACE_OK ? seen.counted < seen.events : !*trace_error())
        abort();
    seen.digest = hash_combine(seen.digest, status);
    newer_event_array newer = {0};
    status = newer_events_read(&archive, 0, &newer);
    seen.digest = hash_combine(hash_combine(seen.digest, status), newer.count);
    array_free(&newer);
    return seen;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#define SET_CALLBACK(name, ...) .name = (OTF2_EvtReaderCallback_##name)(void (*)(void))see_##name,
    static const struct event_callbacks callbacks = {
        .Metric = see_metric, .enter_at = see_enter_at, DECODED_EVENTS(SET_CALLBACK)};
    static const uint32_t attribute_ids[ATTRIBUTE_COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, UINT32_MAX};
    uint16_t chunk_size;
    if (size < sizeof chunk_size)
        return 0;
    memcpy(&chunk_size, data, sizeof chunk_size);
    const uint8_t *at = data + sizeof chunk_size, *end = data + size;
    size_t length = fuzz_file_length(at, end);
    fuzz_write_file(ARCHIVE_DEFINITIONS_SUFFIX, at, length);
    at = fuzz_next_file(at, end);
    fuzz_write_file(ARCHIVE_EVENTS_SUFFIX, at, end - at);

    /* One decoder reads many locations, so nothing of one may show in the next. */
    decoder = (struct decoder){.callbacks = &callbacks, .attribute_ids = attribute_ids};
    struct seen first = decode(chunk_size), second = decode(chunk_size);
    if (memcmp(&first, &second, sizeof first) != 0)
        abort();
    decoder_free(&decoder);
    return 0;
}
