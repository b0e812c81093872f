/*
 * otf2_coding FOLDER: writes the same events with our encoder and with the OTF2 library, and reads
 * both files with our decoder and with the library. Prints the nanoseconds an event of each step,
 * and fails unless all four readings give what was written.
 */
#include <stdio.h>

#include "tests/bench/bench.h"
#include "trace/otf2/archive_writer.h"
#include "trace/otf2/decode.h"
#include "trace/otf2/event_writer.h"

enum { OURS, LIBRARY }; /* also the locations that they write */
enum { CALLS = 1000000, EVENTS = 3 * CALLS };

/* A call of MPI_Send. */
struct send {
    uint64_t enter, leave, bytes;
    uint32_t region, site, peer, comm, tag;
};

static struct send nth_send(uint64_t n)
{
    return (struct send){1000 * n, 1000 * n + 300, 8 << n % 16, n % 5, n % 40, n % 1024, n % 2, 7};
}

static void require(trace_status status)
{
    if (status != TRACE_OK) {
        fprintf(stderr, "otf2_coding: %s\n", trace_error());
        exit(1);
    }
}

static void write_ours(const char *folder)
{
    struct event_file file;
    require(event_file_open(&file, folder, OURS));
    for (uint64_t n = 0; n < CALLS; n++) {
        struct send s = nth_send(n);
        event_add_attribute(&file, ATTRIBUTE_SITE, s.site);
        file.chunks.at = EVENT_PUT(event_begin(&file, s.enter, 0), Enter, s.region);
        file.chunks.at =
            EVENT_PUT(event_begin(&file, s.enter, 0), MpiSend, s.peer, s.comm, s.tag, s.bytes);
        file.chunks.at = EVENT_PUT(event_begin(&file, s.leave, 0), Leave, s.region);
    }
    require(chunk_file_close(&file.chunks));
}

static void write_with_library(OTF2_Archive *archive)
{
    OTF2_AttributeList *attributes = OTF2_AttributeList_New();
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, LIBRARY);
    for (uint64_t n = 0; n < CALLS; n++) {
        struct send s = nth_send(n);
        OTF2_AttributeList_AddCallingContextRef(attributes, ATTRIBUTE_SITE, s.site);
        OTF2_EvtWriter_Enter(writer, attributes, s.enter, s.region);
        OTF2_EvtWriter_MpiSend(writer, NULL, s.enter, s.peer, s.comm, s.tag, s.bytes);
        OTF2_EvtWriter_Leave(writer, NULL, s.leave, s.region);
    }
    require(archive_check(OTF2_Archive_CloseEvtWriter(archive, writer)));
    OTF2_AttributeList_Delete(attributes);
}

/* Cheap beside the decoding, and it depends on the order. */
static OTF2_CallbackCode fold(uint64_t *digest, uint64_t time, uint64_t fields)
{
    *digest = *digest * 31 + time + 3 * fields;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_enter_at(void *digest, uint64_t time, uint32_t region, uint32_t site)
{
    return fold(digest, time, (uint64_t)site << 32 | region);
}

static OTF2_CallbackCode on_enter(OTF2_LocationRef location, uint64_t time, uint64_t position,
                                  void *digest, OTF2_AttributeList *attributes, uint32_t region)
{
    (void)location, (void)position;
    uint32_t site = UINT32_MAX;
    OTF2_AttributeList_GetCallingContextRef(attributes, ATTRIBUTE_SITE, &site);
    return on_enter_at(digest, time, region, site);
}

static OTF2_CallbackCode on_send(OTF2_LocationRef location, uint64_t time, uint64_t position,
                                 void *digest, OTF2_AttributeList *attributes, uint32_t peer,
                                 uint32_t comm, uint32_t tag, uint64_t bytes)
{
    (void)location, (void)position, (void)attributes;
    return fold(digest, time, bytes << 32 | peer << 16 | comm << 8 | tag);
}

static OTF2_CallbackCode on_leave(OTF2_LocationRef location, uint64_t time, uint64_t position,
                                  void *digest, OTF2_AttributeList *attributes, uint32_t region)
{
    (void)location, (void)position, (void)attributes;
    return fold(digest, time, region);
}

static trace_status ignore_progress(void *digest, uint64_t events)
{
    (void)digest, (void)events;
    return TRACE_OK;
}

static uint64_t digest_of_written(void)
{
    uint64_t digest = 0;
    for (uint64_t n = 0; n < CALLS; n++) {
        struct send s = nth_send(n);
        on_enter_at(&digest, s.enter, s.region, s.site);
        on_send(0, s.enter, 0, &digest, NULL, s.peer, s.comm, s.tag, s.bytes);
        on_leave(0, s.leave, 0, &digest, NULL, s.region);
    }
    return digest;
}

static uint64_t digest_of_read(const char *anchor, int reader, uint64_t location)
{
    static const struct event_callbacks callbacks = {
        .Enter = on_enter, .enter_at = on_enter_at, .MpiSend = on_send, .Leave = on_leave};
    static const uint32_t attribute_ids[ATTRIBUTE_COUNT] = {ATTRIBUTE_SITE};
    const trace_status stop = TRACE_OK;
    uint64_t digest = 0;
    OTF2_EvtReaderCallbacks *for_library = decode_callbacks_for_otf2(&callbacks);
    const struct event_sink sink = {for_library, ignore_progress, &digest, &stop};
    struct archive_reader archive = {.anchor = anchor};
    struct decoder decoder = {.callbacks = &callbacks, .attribute_ids = attribute_ids};
    require(reader == OURS ? decode_events(&decoder, &archive, location, EVENTS, &sink)
                           : archive_read_events(&archive, location, EVENTS, &sink));
    decoder_free(&decoder);
    archive_close(&archive);
    OTF2_EvtReaderCallbacks_Delete(for_library);
    return digest;
}

static void print_time(const char *step, double began, int events)
{
    printf("%s %.2f\n", step, 1e9 * (seconds() - began) / events);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct archive_writer archive;
    require(archive_create(&archive, &team_alone, argv[1]));
    require(archive_fit_definitions(&archive, 0));
    double began = seconds();
    write_ours(argv[1]);
    print_time("write ours", began, EVENTS);
    began = seconds();
    write_with_library(archive.handle);
    print_time("write library", began, EVENTS);
    require(archive_finish(&archive, TRACE_OK));

    char anchor[PATH_MAX];
    file_join(anchor, argv[1], "trace.otf2");
    uint64_t written = digest_of_written();
    for (int reader = OURS; reader <= LIBRARY; reader++) {
        began = seconds();
        for (int location = OURS; location <= LIBRARY; location++)
            if (digest_of_read(anchor, reader, location) != written)
                require(trace_fail("other events were read than were written"));
        print_time(reader == OURS ? "read ours" : "read library", began, 2 * EVENTS);
    }
    return 0;
}
