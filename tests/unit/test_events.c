/* The merger's own writer of event files, against the OTF2 library's writer and reader. */
#include "tests/unit/unit.h"

#include <otf2/otf2.h>
#include <stdio.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/publishing.h"
#include "trace/otf2/archive_writer.h"
#include "trace/otf2/event_writer.h"

enum { OURS, THEIRS };

struct pair {
    char folder[PATH_MAX];
    struct archive_writer archive;
    struct event_file ours;
    OTF2_EvtWriter *theirs;
    OTF2_AttributeList *attributes;
    uint64_t seed, time;
};

static int open_pair(void **state)
{
    static struct pair pair;
    pair = (struct pair){.attributes = OTF2_AttributeList_New(), .time = 1};
    assert_int_equal(folder_make_temporary(NULL, pair.folder), TRACE_OK);
    assert_int_equal(archive_create(&pair.archive, &team_alone, pair.folder), TRACE_OK);
    assert_int_equal(archive_fit_definitions(&pair.archive, 0), TRACE_OK);
    assert_int_equal(OTF2_Archive_OpenEvtFiles(pair.archive.handle), OTF2_SUCCESS);
    pair.theirs = OTF2_Archive_GetEvtWriter(pair.archive.handle, THEIRS);
    assert_int_equal(event_file_open(&pair.ours, pair.folder, OURS), TRACE_OK);
    *state = &pair;
    return 0;
}

static void close_files(struct pair *pair)
{
    assert_int_equal(chunk_file_close(&pair->ours.chunks), TRACE_OK);
    assert_int_equal(archive_finish(&pair->archive, TRACE_OK), TRACE_OK);
}

static int remove_pair(void **state)
{
    struct pair *pair = *state;
    OTF2_AttributeList_Delete(pair->attributes);
    file_remove_tree(pair->folder);
    return 0;
}

/* Every size of number, with those on both sides of each edge. */
static uint64_t any_number(struct pair *pair)
{
    uint64_t edge = UINT64_C(1) << 8 * random_below(&pair->seed, 8);
    const uint64_t choices[] = {edge - 1, edge, UINT64_MAX, UINT32_MAX,
                                hash_combine(1, pair->seed) >> random_below(&pair->seed, 64)};
    return choices[random_below(&pair->seed, COUNT_OF(choices))];
}

static void prepare_event(struct pair *pair)
{
    pair->time += random_below(&pair->seed, 2);
    for (int attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
        if (random_below(&pair->seed, ATTRIBUTE_COUNT / 2))
            continue;
        OTF2_AttributeValue value = {.uint64 = any_number(pair)};
        event_add_attribute(&pair->ours, attribute, value.uint64);
        OTF2_AttributeList_AddAttribute(pair->attributes, attribute,
                                        attribute_definitions[attribute].type, value);
    }
}

#define BOTH(name, ...)                                                                            \
    (prepare_event(pair),                                                                          \
     pair->ours.chunks.at = EVENT_PUT(event_begin(&pair->ours, pair->time, 0), name, __VA_ARGS__), \
     OTF2_EvtWriter_##name(pair->theirs, pair->attributes, pair->time, ##__VA_ARGS__))

static void write_one_of_each(struct pair *pair)
{
    uint64_t a = any_number(pair), b = any_number(pair), c = any_number(pair);
    uint64_t d = any_number(pair), e = any_number(pair), f = any_number(pair);
    BOTH(BufferFlush, a);
    BOTH(MeasurementOnOff, a);
    BOTH(Enter, a);
    BOTH(Leave, a);
    BOTH(MpiSend, a, b, c, d);
    BOTH(MpiIsend, a, b, c, d, e);
    BOTH(MpiIsendComplete, a);
    BOTH(MpiIrecvRequest, a);
    BOTH(MpiRecv, a, b, c, d);
    BOTH(MpiIrecv, a, b, c, d, e);
    BOTH(MpiRequestTest, a);
    BOTH(MpiRequestCancelled, a);
    BOTH(MpiCollectiveBegin);
    BOTH(MpiCollectiveEnd, a, b, c, d, e);
    BOTH(ParameterString, a, b);
    BOTH(ParameterUnsignedInt, a, b);
    BOTH(ThreadFork, a, b);
    BOTH(ThreadJoin, a);
    BOTH(ThreadTeamBegin, a);
    BOTH(ThreadTeamEnd, a);
    BOTH(ThreadAcquireLock, a, b, c);
    BOTH(ThreadReleaseLock, a, b, c);
    BOTH(RmaWinCreate, a);
    BOTH(RmaWinDestroy, a);
    BOTH(RmaCollectiveBegin);
    BOTH(RmaCollectiveEnd, a, b, c, d, e, f);
    BOTH(RmaGroupSync, a, b, c);
    BOTH(RmaRequestLock, a, b, c, d);
    BOTH(RmaReleaseLock, a, b, c);
    BOTH(RmaSync, a, b, c);
    BOTH(RmaPut, a, b, c, d);
    BOTH(RmaGet, a, b, c, d);
    BOTH(RmaAtomic, a, b, c, d, e, f);
    BOTH(RmaOpCompleteNonBlocking, a, b);
    BOTH(RmaOpCompleteRemote, a, b);
    BOTH(CallingContextSample, a, b, c);
    BOTH(IoCreateHandle, a, b, c, d);
    BOTH(IoDestroyHandle, a);
    BOTH(IoSeek, a, b, c, d);
    BOTH(IoDeleteFile, a, b);
    BOTH(IoOperationBegin, a, b, c, d, e);
    BOTH(IoOperationIssued, a, b);
    BOTH(IoOperationComplete, a, b, c);
    BOTH(IoOperationCancelled, a, b);
    BOTH(NonBlockingCollectiveRequest, a);
    BOTH(NonBlockingCollectiveComplete, a, b, c, d, e, f);
    BOTH(CommCreate, a);
    BOTH(CommDestroy, a);
}

static void write_metric(struct pair *pair, uint8_t count)
{
    OTF2_Type types[UINT8_MAX];
    OTF2_MetricValue values[UINT8_MAX];
    uint64_t numbers[UINT8_MAX], metric = any_number(pair);
    for (unsigned i = 0; i < count; i++) {
        types[i] = OTF2_TYPE_UINT64;
        values[i].unsigned_int = numbers[i] = any_number(pair);
    }
    prepare_event(pair);
    event_write_metric(&pair->ours, pair->time, metric, count, numbers);
    OTF2_EvtWriter_Metric(pair->theirs, pair->attributes, pair->time, metric, count, types, values);
}

static void every_record_has_the_bytes_that_otf2_writes(void **state)
{
    struct pair *pair = *state;
#define ONE(name, type, fields) 1,
    const char records[] = {EVENT_RECORDS(ONE)};
    enum { ROUNDS = 150 };
    for (int round = 0; round < ROUNDS; round++) {
        write_one_of_each(pair);
        write_metric(pair, round == 0 ? UINT8_MAX : 1 + round % 30);
    }
    assert_int_equal(pair->ours.chunks.events, ROUNDS * (COUNT_OF(records) + 1));
    assert_int_equal(pair->ours.chunks.offset, 0);
    close_files(pair);
    char path[PATH_MAX];
    byte_array ours = {0}, theirs = {0};
    assert_int_equal(file_read_whole(file_join(path, pair->folder, "trace/0.evt"), &ours), 0);
    assert_int_equal(file_read_whole(file_join(path, pair->folder, "trace/1.evt"), &theirs), 0);
    assert_int_equal(ours.count, theirs.count);
    assert_memory_equal(ours.items, theirs.items, theirs.count);
    array_free(&ours);
    array_free(&theirs);
}

static OTF2_CallbackCode check_metric(OTF2_LocationRef location, OTF2_TimeStamp time,
                                      uint64_t position, void *last, OTF2_AttributeList *attributes,
                                      OTF2_MetricRef metric, uint8_t count, const OTF2_Type *types,
                                      const OTF2_MetricValue *values)
{
    (void)location, (void)attributes, (void)types;
    assert_int_equal(metric, position);
    assert_int_equal(time, position / 1000);
    assert_int_equal(count, position % UINT8_MAX + 1);
    assert_int_equal(values[count - 1].unsigned_int, ~(uint64_t)(count - 1));
    *(uint64_t *)last = position;
    return OTF2_CALLBACK_SUCCESS;
}

/* Returns the number of the last event read. OTF2 3.0 corrupts a reader that seeks twice. */
static uint64_t read_events(OTF2_Reader *archive, uint64_t first, uint64_t count)
{
    uint64_t read, last = 0;
    OTF2_EvtReader *reader = OTF2_Reader_GetEvtReader(archive, OURS);
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks, check_metric);
    OTF2_EvtReader_SetCallbacks(reader, callbacks, &last);
    assert_int_equal(OTF2_EvtReader_Seek(reader, first), OTF2_SUCCESS);
    assert_int_equal(OTF2_EvtReader_ReadEvents(reader, count, &read), OTF2_SUCCESS);
    OTF2_EvtReaderCallbacks_Delete(callbacks);
    OTF2_Reader_CloseEvtReader(archive, reader);
    return last;
}

/* A reader seeks by the numbers in the chunks' headers, and needs a time at the start of each. */
static void otf2_reads_and_seeks_across_chunks(void **state)
{
    struct pair *pair = *state;
    enum { EVENTS = 3000 };
    uint64_t values[UINT8_MAX];
    for (uint64_t i = 0; i < UINT8_MAX; i++)
        values[i] = ~i;
    for (uint64_t position = 1; position <= EVENTS; position++)
        event_write_metric(&pair->ours, position / 1000, position, position % UINT8_MAX + 1,
                           values);
    assert_true(pair->ours.chunks.offset > 10 * OTF2_CHUNK_SIZE_MIN);
    close_files(pair);
    char path[PATH_MAX];
    OTF2_Reader *archive = OTF2_Reader_Open(file_join(path, pair->folder, "trace.otf2"));
    OTF2_Reader_SetSerialCollectiveCallbacks(archive);
    OTF2_Reader_SelectLocation(archive, OURS);
    OTF2_Reader_OpenEvtFiles(archive);
    assert_int_equal(read_events(archive, 1, UINT64_MAX), EVENTS);
    for (int i = 0; i < 200; i++) {
        uint64_t position = 1 + random_below(&pair->seed, EVENTS);
        assert_int_equal(read_events(archive, position, 1), position);
    }
    OTF2_Reader_Close(archive);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_record_has_the_bytes_that_otf2_writes, open_pair,
                                        remove_pair),
        cmocka_unit_test_setup_teardown(otf2_reads_and_seeks_across_chunks, open_pair, remove_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
