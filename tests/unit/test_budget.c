/*
 * Stores random streams within a budget, and reads the file wherever a kill could leave it: before
 * a write, in its midst and after it. What is kept must be what was written, and the totals the
 * rest.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "pmpi/budget/budget.h"
#include "pmpi/budget/grid.h"
#include "pmpi/budget/held.h"
#include "pmpi/guest/guest.h"
#include "tests/unit/unit.h"
#include "trace/base/order.h"
#include "trace/journal/cursor.h"
#include "trace/journal/totals/state.h"

enum { MOST_THREADS = 3, FIELDS = 5, RANKS = 7, ORIGIN = 1000000, KB = 1024, LEAVE = 0 };
enum { SEND_CALL, POST_CALL, WAIT_CALL, HANDLE_CALL };

struct scenario {
    uint64_t budget, times_over;
    unsigned threads, most_requests;
    bool makes_comms, is_abandoned, leaks_requests;
    uint64_t start_ns, stop_ns;
    unsigned old_requests; /* are posted early, and never completed */
};

struct sums {
    uint64_t calls, bytes_by_peer; /* each byte weighs its world rank plus 1 */
};

struct written {
    uint8_t kind;
    uint32_t fields[FIELDS]; /* a completion has its request's number */
    uint64_t time;
    struct sums before;
};

struct writer {
    struct {
        struct journal_block head;
        uint8_t records[JOURNAL_SLOT_SIZE];
    } block;
    struct map literals;
    uint64_t time, requests, completed, literal_count;
    uint32_t depth;
    ARRAY(struct written) all;
    struct sums sums;
    size_t stored, being_stored;
};

static struct scenario scenario;
static struct writer threads[MOST_THREADS], definitions, monitor;
static uint64_t seed, now, file_size, append_limit, appended, checks, abandonments,
    abandoned_before;
static uint32_t comm, comm_count;
static char folder[] = "budget-XXXXXX";
static int file;
static jmp_buf abandoned;
static bool is_reusing, is_always_abandoned;

void *guest_map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The world, backwards, or in an order that takes several runs. */
static uint32_t world_rank(uint32_t in_comm, uint32_t peer)
{
    return !in_comm ? peer : in_comm % 2 ? RANKS - 1 - peer : (peer + 3) % RANKS;
}

static void add_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                    const uint64_t *values)
{
    struct sums *sums = context;
    (void)keys;
    sums->calls += kind == TOTALS_CALLS ? values[TOTALS_CALLS_COUNT] : 0;
    sums->bytes_by_peer += kind == TOTALS_PEER && !key[0] ? key[1] * values[1] : 0;
}

static struct sums sums_before(const struct writer *writer, size_t index)
{
    return index < writer->all.count ? writer->all.items[index].before : writer->sums;
}

static int compare_time(const void *written, const void *time)
{
    return COMPARE(((const struct written *)written)->time, *(const uint64_t *)time);
}

/* Returns the index of the first record after it. */
static size_t skip_stretch(const struct writer *writer, size_t index,
                           const struct journal_stretch *stretch, struct sums *skipped)
{
    const struct written *all = writer->all.items;
    size_t end = lower_bound(&(uint64_t){stretch->end + 1}, all, writer->all.count, sizeof *all,
                             compare_time);
    assert_int_equal(stretch->begin, all[index - 1].time);
    assert_int_equal(stretch->end, all[end - 1].time);
    for (size_t i = 0; i < 2; i++) {
        size_t edge = i ? end : index;
        assert_true(edge == writer->all.count || all[edge].kind == JOURNAL_ENTER ||
                    all[edge].kind == JOURNAL_REGION_ENTER);
    }
    skipped->calls += sums_before(writer, end).calls - all[index].before.calls;
    skipped->bytes_by_peer +=
        sums_before(writer, end).bytes_by_peer - all[index].before.bytes_by_peer;
    return end;
}

static void check_thread(const struct journal *journal, uint32_t thread, const struct map *defined)
{
    const struct writer *writer = &threads[thread];
    const struct journal_stream *stream =
        journal_find_stream(journal, JOURNAL_STREAM_CALLS, thread);
    struct journal_cursor cursor;
    struct journal_record none = {0}, *record = &none;
    struct sums skipped = {0}, totalled = {0};
    size_t index = 0;
    journal_cursor_start(&cursor, journal, stream);
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
        assert_int_not_equal(step, JOURNAL_STEP_GAP);
        if (step == JOURNAL_STEP_TOTALLED) {
            index = skip_stretch(writer, index, journal_cursor_stretch(&cursor), &skipped);
            continue;
        }
        const struct written *expected = &writer->all.items[index++];
        assert_int_equal(cursor.position.time, expected->time);
        assert_int_equal(step == JOURNAL_STEP_LEAVE ? LEAVE : record->kind, expected->kind);
        if (expected->kind == JOURNAL_ISEND_DONE)
            assert_int_equal(cursor.position.completed[0],
                             (uint64_t)thread << JOURNAL_REQUEST_BITS | expected->fields[0]);
        else if (expected->kind != LEAVE)
            for (size_t i = 0; i < 4; i++)
                assert_int_equal(record->fields[i], expected->fields[i]);
        if (expected->kind == JOURNAL_ISEND)
            assert_int_equal(cursor.position.requests, expected->fields[4]);
        if (expected->kind == JOURNAL_SEND && expected->fields[0])
            assert_true(map_get(defined, expected->fields[0]) != MAP_ABSENT);
    }
    assert_int_equal(journal_cursor_finish(&cursor), TRACE_OK);
    assert_true(index == writer->stored || index == writer->being_stored);
    byte_array bytes = {0};
    if (stream)
        assert_int_equal(journal_read_bytes(journal, stream, stream->totals, &bytes), TRACE_OK);
    assert_true(totals_read(&(struct totals_reader){&totalled, add_row, NULL, 0}, span_of(&bytes)));
    assert_int_equal(totalled.calls, skipped.calls);
    assert_int_equal(totalled.bytes_by_peer, skipped.bytes_by_peer);
    array_free(&bytes);
}

/* Whatever it names is defined before it. */
static void check_definition(const struct journal_record *record, struct map *defined)
{
    const uint64_t *fields = record->fields, of_group = UINT64_C(1) << 32;
    if (record->kind != JOURNAL_GROUP)
        assert_true(map_get(defined, record->kind == JOURNAL_COMM ? of_group + fields[4]
                                                                  : fields[0]) != MAP_ABSENT);
    assert_int_equal(map_put(defined, fields[0] + (record->kind == JOURNAL_GROUP) * of_group, 1),
                     TRACE_OK);
}

static void check_file(void)
{
    struct journal journal;
    struct journal_cursor cursor;
    struct journal_record *record;
    struct map defined = {0};
    assert_int_equal(journal_scan(folder, 0, &journal), TRACE_OK);
    assert_true(journal.file_size <= scenario.budget);
    assert_int_equal(journal.damaged_bytes, 0);
    journal_cursor_start(&cursor, &journal,
                         journal_find_stream(&journal, JOURNAL_STREAM_DEFINITIONS, 0));
    while (journal_next(&cursor, &record) == JOURNAL_STEP_RECORD)
        check_definition(record, &defined);
    assert_int_equal(journal_cursor_finish(&cursor), TRACE_OK);
    for (uint32_t thread = 0; thread < scenario.threads; thread++)
        check_thread(&journal, thread, &defined);
    map_free(&defined);
    journal_close_files(&journal);
    journal_free(&journal);
    checks++;
}

static uint32_t checksum_of(const struct journal_block *head, const void *records)
{
    size_t skipped = offsetof(struct journal_block, size);
    return crc32(crc32(0, (const uint8_t *)head + skipped, sizeof *head - skipped), records,
                 head->size);
}

/* As a signal handler does that never returns. */
static void abandon_at_times(void)
{
    if (is_always_abandoned ||
        (scenario.is_abandoned && is_reusing && abandonments < abandoned_before + 4 &&
         random_below(&seed, 60) == 0)) {
        abandonments++;
        longjmp(abandoned, 1);
    }
}

static int write_block(uint64_t offset, const struct journal_block *head, const void *records)
{
    struct journal_block sealed = *head;
    sealed.checksum = checksum_of(head, records);
    bool is_checked = is_reusing && random_below(&seed, scenario.times_over) == 0;
    assert_int_equal(pwrite(file, &sealed, sizeof sealed, offset), sizeof sealed);
    if (is_checked && checks)
        check_file();
    assert_int_equal(pwrite(file, records, head->size, offset + sizeof sealed), head->size);
    if (is_checked)
        check_file();
    abandon_at_times();
    return 0;
}

static int read_block(uint64_t offset, struct journal_block *head, void *records, uint32_t size)
{
    abandon_at_times();
    assert_int_equal(pread(file, head, sizeof *head, offset), sizeof *head);
    assert_int_equal(pread(file, records, size, offset + sizeof *head), size);
    assert_int_equal(head->checksum, checksum_of(head, records));
    return 0;
}

static void erase(uint64_t offset, uint64_t size)
{
    void *zeros = calloc(1, size);
    assert_int_equal(pwrite(file, zeros, size, offset), size);
    free(zeros);
}

static bool each_slot(struct journal_block *copy, void (*visit)(void))
{
    for (unsigned i = 0; i <= scenario.threads; i++) {
        const struct writer *writer = i < scenario.threads ? &threads[i] : &definitions;
        memcpy(copy, &writer->block, sizeof *copy + writer->block.head.size);
        visit();
    }
    return true;
}

static void save(struct writer *writer, bool is_between_calls)
{
    const struct budget_block block = {&writer->block.head, writer->block.records, now,
                                       is_between_calls};
    uint64_t size = sizeof *block.head + block.head->size;
    writer->being_stored = writer->all.count;
    appended += size;
    if (!is_reusing && file_size + size <= append_limit) {
        write_block(file_size, block.head, block.records);
        assert_true(budget_note(&block, file_size));
        file_size += size;
    } else {
        if (!is_reusing)
            budget_reuse(file_size);
        is_reusing = true;
        grid_advance(now, (now - ORIGIN) / 2);
        abandoned_before = abandonments;
        setjmp(abandoned);
        assert_int_equal(budget_store(&block), is_always_abandoned ? EINTR : 0);
    }
    writer->stored = writer->all.count;
}

static void make_room(struct writer *writer, uint32_t size, bool is_between_calls)
{
    struct journal_block *head = &writer->block.head;
    bool is_of_calls = head->stream_kind == JOURNAL_STREAM_CALLS;
    if (head->size + size + sizeof(struct journal_slot) <= budget_slot_size(scenario.budget))
        return;
    if (is_of_calls && definitions.stored < definitions.all.count)
        save(&definitions, true);
    save(writer, is_between_calls);
    head->sequence++;
    head->size = writer->literal_count = writer->completed = 0;
    head->time = writer->time;
    head->requests = writer->requests;
    head->depth = writer->depth;
    map_free(&writer->literals);
}

static void put_with(struct writer *writer, struct written record, const char *data, size_t size)
{
    make_room(writer, 64, false);
    uint8_t *at = writer->block.records + writer->block.head.size, kind = record.kind;
    uint64_t fields[FIELDS] = {0}, hash = kind;
    for (size_t i = 0; i < FIELDS - (kind == JOURNAL_ISEND); i++)
        fields[i] = record.fields[i];
    if (kind == JOURNAL_ISEND_DONE) {
        kind = JOURNAL_NEXT_ISEND_DONE;
        uint64_t request = (uint64_t)writer->block.head.thread << JOURNAL_REQUEST_BITS | fields[0];
        fields[0] = zigzag_encode(request - writer->completed);
        writer->completed = request;
    }
    hash = hash_bytes(hash, fields, sizeof fields);
    if (kind != LEAVE && !data && map_get(&writer->literals, hash) != MAP_ABSENT) {
        at = varint_put(at, 2 * map_get(&writer->literals, hash));
    } else if (kind != LEAVE) {
        assert_int_equal(map_put(&writer->literals, hash, ++writer->literal_count), TRACE_OK);
        at = mempcpy(at, (uint8_t[]){0, kind, 2 * FIELDS + (data != NULL)}, 3);
        for (size_t i = 0; i < FIELDS; i++)
            at = varint_put(at, fields[i]);
        at = data ? mempcpy(varint_put(at, size), data, size) : at;
    }
    if (kind < JOURNAL_FIRST_UNTIMED) {
        now += 1 + random_below(&seed, random_below(&seed, 1000) ? 300 : 100000);
        at = varint_put(at, kind == LEAVE ? 2 * (now - writer->time) + 1 : now - writer->time);
        writer->time = now;
    }
    writer->block.head.size = at - writer->block.records;
    writer->depth += kind == LEAVE ? -1 : journal_opens_frame(kind);
    writer->requests += kind == JOURNAL_ISEND;
    record.time = writer->time;
    record.before = writer->sums;
    assert_int_equal(array_push(&writer->all, record), TRACE_OK);
    writer->sums.calls += kind == JOURNAL_ENTER;
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND)
        writer->sums.bytes_by_peer += (world_rank(fields[0], fields[1]) + 1) * fields[3];
}

#define PUT(writer, record_kind, ...)                                                              \
    put_with(writer, (struct written){.kind = record_kind, .fields = {__VA_ARGS__}}, NULL, 0)

static void enter(struct writer *writer, uint32_t function)
{
    make_room(writer, 256, true);
    PUT(writer, JOURNAL_ENTER, function, 0x401000 + random_below(&seed, 8));
}

/* Each has a key of its own, though there are only the two orders of world_rank(). */
static void define_group(uint32_t key)
{
    held_use_group(key);
    put_with(&definitions, (struct written){JOURNAL_GROUP, .fields = {key, RANKS}},
             key % 2 ? "\6\7\1" : "\3\4\2", 3);
    if (key % 2 == 0)
        put_with(&definitions, (struct written){JOURNAL_GROUP, .fields = {key, RANKS, 4}}, "\0\3\2",
                 3);
}

static void replace_comm(struct writer *writer)
{
    enter(writer, HANDLE_CALL);
    if (comm)
        held_remove(JOURNAL_COMM, comm);
    held_add(JOURNAL_COMM, comm = ++comm_count);
    define_group(100 + comm);
    PUT(&definitions, JOURNAL_COMM, comm, hash_combine(0, comm), JOURNAL_COMM_INTRA, 0, 100 + comm);
    put_with(&definitions, (struct written){JOURNAL_COMM_NAME, .fields = {comm}}, "a name", 6);
    PUT(writer, JOURNAL_COMM_CREATE, comm);
    PUT(writer, LEAVE, 0);
}

static void post(struct writer *writer, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        enter(writer, POST_CALL);
        PUT(writer, JOURNAL_ISEND, 0, i % RANKS, 0, 64, writer->requests + 1);
        PUT(writer, LEAVE, 0);
    }
}

/* With many requests, the call that completes them takes several blocks. */
static void exchange(struct writer *writer)
{
    uint32_t count = 1 + random_below(&seed, scenario.most_requests), first = writer->requests + 1;
    post(writer, count);
    if (scenario.leaks_requests && writer != threads)
        return;
    enter(writer, WAIT_CALL);
    for (uint32_t i = 0; i < count; i++)
        PUT(writer, JOURNAL_ISEND_DONE, i % 2 ? first + i / 2 : first + count - 1 - i / 2);
    PUT(writer, LEAVE, 0);
}

static void take_step(struct writer *writer)
{
    uint64_t choice = random_below(&seed, 100);
    if (choice < 5 && writer->depth < 4) {
        PUT(writer, JOURNAL_REGION_ENTER, random_below(&seed, 3));
    } else if (choice < 10 && writer->depth) {
        PUT(writer, LEAVE, 0);
    } else if (choice < 20 && scenario.makes_comms) {
        replace_comm(writer);
    } else if (choice < 22) {
        PUT(&monitor, JOURNAL_READING, 0, now);
        PUT(&monitor, JOURNAL_CLOCK, now / 2);
        grid_advance(now, (now - ORIGIN) / 2);
    } else if (random_below(&seed, scenario.most_requests) < 2) {
        exchange(writer);
    } else {
        enter(writer, SEND_CALL);
        PUT(writer, JOURNAL_SEND, comm, random_below(&seed, RANKS), 0, 8 << random_below(&seed, 3));
        PUT(writer, LEAVE, 0);
    }
}

static void start_writer(struct writer *writer, uint32_t kind, uint32_t thread)
{
    writer->block.head = (struct journal_block){.magic = JOURNAL_BLOCK_MAGIC,
                                                .stream_kind = kind,
                                                .thread = thread,
                                                .time = writer->time = now};
}

static void start_file(void)
{
    static const struct budget_host host = {write_block, read_block, erase, each_slot};
    struct journal_header header = {JOURNAL_MAGIC, JOURNAL_VERSION, .ranks = RANKS};
    size_t skipped = offsetof(struct journal_header, run);
    header.checksum = crc32(0, (uint8_t *)&header + skipped, sizeof header - skipped);
    char path[PATH_MAX];
    assert_non_null(mkdtemp(folder));
    journal_path(path, folder, 0, JOURNAL_SUFFIX);
    file = open(path, O_RDWR | O_CREAT, 0600);
    assert_int_equal(file_size = write(file, &header, sizeof header), sizeof header);
    append_limit = budget_open(scenario.budget, &host);
    now = ORIGIN - 100000;
    start_writer(&definitions, JOURNAL_STREAM_DEFINITIONS, 0);
    start_writer(&monitor, JOURNAL_STREAM_MONITOR, 0);
    for (uint32_t thread = 0; thread < scenario.threads; thread++)
        start_writer(&threads[thread], JOURNAL_STREAM_CALLS, thread);
    comm_count = JOURNAL_COMM_SELF;
    now = ORIGIN;
    grid_open(now, 0, scenario.start_ns, scenario.stop_ns ? scenario.stop_ns : GRID_NEVER);
    append_limit = grid.is_limited ? 0 : append_limit;
}

static bool is_kept(const struct journal_stream *stream, uint64_t ns)
{
    for (size_t i = 0; i < stream->stretches.count; i++)
        if (ORIGIN + 2 * ns > stream->stretches.items[i].begin + 2 &&
            ORIGIN + 2 * ns + 2 < stream->stretches.items[i].end)
            return false;
    return true;
}

/* What a window has not used of its bytes must not begin another, off the grid. */
static void check_window_lengths(const struct journal_stream *stream)
{
    for (size_t i = 1; i + 1 < stream->blocks.count; i++) {
        const struct journal_extent *extent = &stream->blocks.items[i];
        if (extent[-1].is_stretch && extent[1].is_stretch && !extent->is_stretch)
            assert_true(extent->size > 100);
    }
}

static void check_old_requests(const struct journal *journal, const struct journal_stream *stream)
{
    static struct totals_state state;
    byte_array bytes = {0};
    assert_int_equal(journal_read_bytes(journal, stream,
                                        stream->stretches.items[stream->stretches.count - 1].edge,
                                        &bytes),
                     TRACE_OK);
    assert_true(totals_state_decode(&state, span_of(&bytes)));
    assert_true(state.request_count >= scenario.old_requests);
    for (unsigned i = 0; i < scenario.old_requests; i++) {
        const struct written *call = &threads[0].all.items[3 * i];
        assert_int_equal(state.requests[i].number, i + 1);
        assert_int_equal(state.requests[i].posted, call->time);
        assert_int_equal(state.requests[i].site.address, call->fields[1]);
        assert_int_equal(state.requests[i].fields[1], call[1].fields[1]);
    }
    array_free(&bytes);
}

/* Every thread has detail at the same two to four moments at least, and none outside the limits. */
static void check_detail(void)
{
    uint64_t end = scenario.stop_ns ? scenario.stop_ns : (now - ORIGIN) / 2, period = 1;
    while ((end - scenario.start_ns) / period > 3)
        period *= 2;
    struct journal journal;
    assert_int_equal(journal_scan(folder, 0, &journal), TRACE_OK);
    for (uint32_t thread = 0; thread < scenario.threads; thread++) {
        const struct journal_stream *stream =
            journal_find_stream(&journal, JOURNAL_STREAM_CALLS, thread);
        for (uint64_t ns = (scenario.start_ns / period + 1) * period; ns < end; ns += period)
            assert_true(is_kept(stream, ns));
        assert_true(is_kept(stream, scenario.start_ns));
        check_window_lengths(stream);
        assert_true(!scenario.start_ns || !is_kept(stream, scenario.start_ns / 2));
        assert_true(!scenario.stop_ns || !is_kept(stream, (end + (now - ORIGIN) / 2) / 2));
        assert_true(stream->stretches.count >=
                    (budget_is_reached() ? 4U - scenario.leaks_requests : 1));
        if (scenario.old_requests)
            check_old_requests(&journal, stream);
        assert_true(scenario.stop_ns ||
                    !stream->blocks.items[stream->blocks.count - 1].is_stretch || thread);
    }
    journal_close_files(&journal);
    journal_free(&journal);
}

static void play(void)
{
    start_file();
    post(&threads[0], scenario.old_requests);
    while (appended < scenario.times_over * scenario.budget)
        take_step(&threads[random_below(&seed, 4) ? 0 : random_below(&seed, scenario.threads)]);
    assert_true(checks > 20 && (abandonments > 5) == scenario.is_abandoned);
    scenario.is_abandoned = false;
    grid.last_call = threads[0].time;
    save(&definitions, true);
    for (uint32_t thread = 0; thread < scenario.threads; thread++)
        save(&threads[thread], true);
    assert_int_equal(budget_finish(), 0);
    check_file();
    check_detail();
    is_always_abandoned = true; /* the budget gives up, so that the program can go on */
    save(&definitions, true);
}

/* A process has one budget. */
static void test_scenario(void **state)
{
    scenario = *(const struct scenario *)*state;
    const char *chosen = getenv("SEED");
    seed = (chosen ? strtoull(chosen, NULL, 10) : 1) << 32;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        play();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define SCENARIO(name, ...)                                                                        \
    {                                                                                              \
        name, test_scenario, NULL, NULL, &(struct scenario)                                        \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENARIO("one thread", 128 * KB, 10, 1, .most_requests = 4),
        SCENARIO("three threads", 256 * KB, 6, 3, .most_requests = 300),
        SCENARIO("calls longer than a block", 256 * KB, 8, 1, .most_requests = 3000),
        SCENARIO("new communicators", 256 * KB, 10, 2, 4, .makes_comms = true),
        SCENARIO("abandoned", 128 * KB, 8, 2, 20, .makes_comms = true, .is_abandoned = true),
        SCENARIO("stretches that use up the reserve", 128 * KB, 4, 2, 20, .makes_comms = true,
                 .leaks_requests = true),
        SCENARIO("old requests", 128 * KB, 5, 1, 4, .old_requests = 350),
        SCENARIO("a short part", 256 * KB, 3, 2, 4, .start_ns = 5000000, .stop_ns = 7000000),
        SCENARIO("a long part", 128 * KB, 10, 1, 4, .start_ns = 5000000, .stop_ns = 25000000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
