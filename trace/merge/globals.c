#include "trace/merge/globals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ROOT_NODE = 0, LONGEST_STRING = 60000, LISTED_RANGES = 8 };

bool globals_note(struct globals *globals, trace_status status)
{
    if (globals->status == TRACE_OK)
        globals->status = status;
    return globals->status == TRACE_OK;
}

bool globals_intern(struct globals *globals, struct pool *pool, const void *key, size_t size,
                    uint32_t *number)
{
    size_t before = pool->list.count;
    *number = 0;
    return globals_note(globals, pool_intern(pool, key, size, number)) && *number == before;
}

OTF2_StringRef globals_string(struct globals *globals, const char *text)
{
    uint32_t number;
    if (globals_intern(globals, &globals->strings, text, strnlen(text, LONGEST_STRING), &number))
        GLOBALS_WRITE(globals, String, number, pool_text(&globals->strings, number));
    return number;
}

OTF2_StringRef globals_format(struct globals *globals, const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return globals_string(globals, text);
}

uint32_t globals_number(const struct globals *globals, uint64_t hash, enum catalog_kind kind)
{
    uint32_t index = catalog_find(globals->catalog, hash, kind);
    return index == CATALOG_NONE ? OTF2_UNDEFINED_UINT32 : globals->catalog->numbers.items[index];
}

static void write_preamble(struct globals *globals, const struct location_totals *totals)
{
    uint64_t earliest = totals->inverse_earliest ? ~totals->inverse_earliest : totals->latest;
    int64_t lead = globals->run->clocks.realtime_lead;
    GLOBALS_WRITE(globals, ClockProperties, 1000000000, earliest, totals->latest - earliest,
                  lead ? earliest + lead : OTF2_UNDEFINED_TIMESTAMP);
    globals_string(globals, "");
    OTF2_StringRef mpi = globals_string(globals, "MPI");
    GLOBALS_WRITE(globals, Paradigm, OTF2_PARADIGM_MPI, mpi, OTF2_PARADIGM_CLASS_PROCESS);
    for (size_t i = 0; i < ATTRIBUTE_COUNT; i++) {
        OTF2_StringRef name = globals_string(globals, attribute_definitions[i].name);
        OTF2_StringRef description = globals_string(globals, attribute_definitions[i].description);
        GLOBALS_WRITE(globals, Attribute, i, name, description, attribute_definitions[i].type);
    }
}

static void write_processes(struct globals *globals)
{
    OTF2_StringRef machine = globals_string(globals, "machine");
    OTF2_StringRef node = globals_string(globals, "node");
    GLOBALS_WRITE(globals, SystemTreeNode, ROOT_NODE, machine, machine,
                  OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    GLOBALS_WRITE(globals, SystemTreeNodeDomain, ROOT_NODE, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    struct pool hosts = {0};
    GLOBALS_EACH(globals, CATALOG_RANK, entry, host)
    {
        const char *text = entry->size ? entry->data : "unknown";
        bool is_new = globals_intern(globals, &hosts, text, strlen(text), host);
        ++*host;
        if (is_new) {
            OTF2_StringRef name = globals_string(globals, text);
            GLOBALS_WRITE(globals, SystemTreeNode, *host, name, node, ROOT_NODE);
            GLOBALS_WRITE(globals, SystemTreeNodeDomain, *host,
                          OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
        }
    }
    pool_free(&hosts);
    GLOBALS_EACH(globals, CATALOG_RANK, entry, host)
    {
        OTF2_StringRef name = globals_format(globals, "MPI Rank %" PRIu64, entry->fields[0]);
        GLOBALS_WRITE(globals, LocationGroup, entry->fields[0], name,
                      OTF2_LOCATION_GROUP_TYPE_PROCESS, *host, OTF2_UNDEFINED_LOCATION_GROUP);
    }
}

static void write_locations(struct globals *globals, bool first_threads)
{
    GLOBALS_EACH(globals, CATALOG_LOCATION, entry, number)
    {
        const uint64_t *fields = entry->fields;
        if ((fields[2] == 0) != first_threads)
            continue;
        OTF2_StringRef name = first_threads ? globals_string(globals, "Master thread")
                                            : globals_format(globals, "Thread %" PRIu64, fields[2]);
        GLOBALS_WRITE(globals, Location, fields[0], name, OTF2_LOCATION_TYPE_CPU_THREAD, fields[3],
                      fields[1]);
    }
}

static void write_property(struct globals *globals, uint64_t rank, const char *name,
                           OTF2_StringRef text)
{
    OTF2_StringRef full_name = globals_format(globals, PROPERTY_PREFIX "%s", name);
    OTF2_AttributeValue value = {.stringRef = text};
    if (rank == CATALOG_WHOLE_JOB)
        GLOBALS_WRITE(globals, SystemTreeNodeProperty, ROOT_NODE, full_name, OTF2_TYPE_STRING,
                      value);
    else
        GLOBALS_WRITE(globals, LocationGroupProperty, rank, full_name, OTF2_TYPE_STRING, value);
}

static void write_number(struct globals *globals, uint64_t rank, const char *name, uint64_t value)
{
    write_property(globals, rank, name, globals_format(globals, "%" PRIu64, value));
}

static const char *property_value(const struct catalog_entry *entry)
{
    size_t name = strlen(entry->data);
    return entry->data + name + (name < entry->size);
}

/* The lowest rank speaks for the job. A rank's own value is written where it differs. */
static void write_recorded_properties(struct globals *globals)
{
    struct map of_job = {0};
    uint64_t sample_period = 0;
    for (int pass = 0; pass < 2; pass++)
        GLOBALS_EACH(globals, CATALOG_PROPERTY, entry, number)
        {
            if ((entry->fields[0] == CATALOG_WHOLE_JOB) != (pass == 0))
                continue;
            uint64_t name = hash_bytes(0, entry->data, strlen(entry->data));
            uint64_t job_value = map_get(&of_job, name);
            if (pass == 0 && job_value != MAP_ABSENT)
                continue;
            OTF2_StringRef value = globals_string(globals, property_value(entry));
            if (value != job_value)
                write_property(globals, entry->fields[0], entry->data, value);
            if (pass == 0)
                globals_note(globals, map_put(&of_job, name, value));
            if (!sample_period && strcmp(entry->data, PROPERTY_SAMPLE_PERIOD) == 0)
                sample_period = strtoull(property_value(entry), NULL, 10);
        }
    map_free(&of_job);
    if (globals->run->totals.sample_streams) {
        OTF2_StringRef name = globals_string(globals, "timer");
        GLOBALS_WRITE(globals, InterruptGenerator, 0, name, OTF2_INTERRUPT_GENERATOR_MODE_TIME,
                      OTF2_BASE_DECIMAL, -9, sample_period);
    }
}

static void write_rank_properties(struct globals *globals)
{
    GLOBALS_EACH(globals, CATALOG_RANK, entry, number)
    {
        write_property(globals, entry->fields[0], PROPERTY_END,
                       globals_string(globals, rank_end_names[entry->fields[1]]));
        if (entry->fields[1] != RANK_MISSING)
            write_number(globals, entry->fields[0], PROPERTY_LAST_SEEN, entry->fields[2]);
    }
    GLOBALS_EACH(globals, CATALOG_THROTTLED, entry, number)
    {
        char name[64];
        snprintf(name, sizeof name, PROPERTY_UNRECORDED_CALLS "%" PRIu32,
                 globals_number(globals, entry->fields[1], CATALOG_FUNCTION));
        write_number(globals, entry->fields[0], name, entry->fields[2]);
    }
}

static __attribute__((format(printf, 2, 3))) void add_note(struct globals *globals,
                                                           const char *format, ...)
{
    char text[TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint32_t number;
    if (!globals_intern(globals, &globals->run->notes, text, strlen(text), &number))
        return;
    /* Some readers refuse a second property of the same name. */
    char name[32] = PROPERTY_NOTE;
    if (number > 0)
        snprintf(name, sizeof name, PROPERTY_NOTE "::%" PRIu32, number + 1);
    write_property(globals, CATALOG_WHOLE_JOB, name, globals_string(globals, text));
}

static const struct catalog_entry *rank_entry(const struct globals *globals, size_t rank)
{
    return catalog_entry(globals->catalog, globals->by_kind[CATALOG_RANK].items[rank]);
}

static bool ended_so(const struct globals *globals, size_t rank, enum rank_end end, uint64_t code)
{
    return rank < globals->by_kind[CATALOG_RANK].count &&
           rank_entry(globals, rank)->fields[1] == end &&
           rank_entry(globals, rank)->fields[3] == code;
}

/* Writes "rank 3" or "ranks 0-3, 8", and returns how many there are. */
static size_t list_ranks(const struct globals *globals, enum rank_end end, uint64_t code,
                         char text[TRACE_ERROR_SIZE / 2])
{
    char list[LISTED_RANGES * 24] = "";
    size_t count = 0, listed = 0, ranges = 0, used = 0;
    for (size_t first = 0, last; first < globals->by_kind[CATALOG_RANK].count; first = last + 1) {
        last = first;
        if (!ended_so(globals, first, end, code))
            continue;
        while (ended_so(globals, last + 1, end, code))
            last++;
        count += last - first + 1;
        if (ranges++ >= LISTED_RANGES)
            continue;
        listed = count;
        used += sprintf(list + used, "%s%zu", used ? ", " : "", first);
        if (last > first)
            used += sprintf(list + used, "-%zu", last);
    }
    used = sprintf(text, "rank%s %s", count == 1 ? "" : "s", list);
    if (listed < count)
        sprintf(text + used, " and %zu more", count - listed);
    return count;
}

static void note_stopped_ranks(struct globals *globals)
{
    enum { CAUSES = 256 };
    bool noted[CAUSES] = {false};
    char ranks[TRACE_ERROR_SIZE / 2];
    GLOBALS_EACH(globals, CATALOG_RANK, entry, number)
    {
        uint64_t cause = entry->fields[3];
        if (entry->fields[1] != RANK_STOPPED || noted[cause % CAUSES])
            continue;
        noted[cause % CAUSES] = true;
        list_ranks(globals, RANK_STOPPED, cause, ranks);
        add_note(globals, "recording stopped early on %s: %s", ranks,
                 cause ? strerror(cause) : "the journal reached MPITRACE_MAX_SIZE");
    }
}

static void write_notes(struct globals *globals)
{
    const struct run *run = globals->run;
    char ranks[TRACE_ERROR_SIZE / 2];
    size_t absent = list_ranks(globals, RANK_MISSING, JOURNAL_ABSENT, ranks);
    if (absent)
        add_note(globals,
                 "the journal%s of %s %s missing; if each node has its own folder, copy them into "
                 "one and merge again",
                 absent == 1 ? "" : "s", ranks, absent == 1 ? "is" : "are");
    note_stopped_ranks(globals);
    GLOBALS_EACH(globals, CATALOG_NOTE, entry, number)
    add_note(globals, "%s", entry->data);
    if (run->left_out)
        add_note(globals,
                 "receives and collectives whose other end was not recorded are left out (%" PRIu64
                 ")",
                 run->left_out);
    if (run->clocks.guessed_offsets)
        add_note(globals, "some hosts never synchronised their clocks, and are aligned by the time "
                          "of day");
}

static void write_verdicts(struct globals *globals, const struct location_totals *totals)
{
    const struct run *run = globals->run;
    write_property(globals, CATALOG_WHOLE_JOB, PROPERTY_COMPLETE,
                   globals_string(globals, run_is_complete(run) ? "true" : "false"));
    if (run->totals.running)
        write_property(globals, CATALOG_WHOLE_JOB, PROPERTY_RUNNING,
                       globals_string(globals, "true"));
    write_number(globals, CATALOG_WHOLE_JOB, PROPERTY_CLOCK_UNCERTAINTY,
                 run->clocks.domains.count > 1 ? run->clocks.uncertainty : 0);
    write_number(globals, CATALOG_WHOLE_JOB, PROPERTY_SHIFTED_EVENTS, totals->shifted);
    write_number(globals, CATALOG_WHOLE_JOB, PROPERTY_LARGEST_SHIFT, totals->largest_shift);
}

static trace_status write_anchor_properties(const struct run *run, struct archive_writer *archive)
{
    static const char *const always_true[] = {"OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
                                              "OTF2::THREAD_LOCK_EVENT_COMPLETE"};
    bool complete = run_is_complete(run);
    OTF2_ErrorCode code =
        OTF2_Archive_SetBoolProperty(archive->handle, ANCHOR_PROPERTY_COMMUNICATION_COMPLETE,
                                     complete && !run->totals.with_holes && !run->left_out, true);
    for (size_t i = 0; i < COUNT_OF(always_true); i++)
        ARCHIVE_WRITE(code,
                      OTF2_Archive_SetBoolProperty(archive->handle, always_true[i], true, true));
    TRACE_TRY(archive_check(code));
    return archive_stamp(archive,
                         &(struct archive_stamp){run->id, run->totals.journal_bytes,
                                                 complete              ? STAMP_COMPLETE
                                                 : run->totals.running ? STAMP_SNAPSHOT
                                                                       : STAMP_INCOMPLETE});
}

trace_status globals_write(struct run *run, struct archive_writer *archive,
                           const struct location_totals *totals)
{
    TRACE_TRY(places_resolve(&run->places, &run->catalog));
    struct globals globals = {.run = run,
                              .catalog = &run->catalog,
                              .writer = OTF2_Archive_GetGlobalDefWriter(archive->handle)};
    if (!globals.writer)
        globals.code = OTF2_ERROR_MEM_ALLOC_FAILED;
    if (globals_note(&globals, catalog_sort(&run->catalog, globals.by_kind))) {
        write_preamble(&globals, totals);
        write_processes(&globals);
        write_locations(&globals, true);
        write_locations(&globals, false);
        globals_write_code(&globals);
        globals_write_objects(&globals);
        write_verdicts(&globals, totals);
        write_notes(&globals);
        write_recorded_properties(&globals);
        write_rank_properties(&globals);
    }
    ARCHIVE_WRITE(globals.code, OTF2_Archive_CloseGlobalDefWriter(archive->handle, globals.writer));
    for (int kind = 0; kind < CATALOG_KINDS; kind++)
        array_free(&globals.by_kind[kind]);
    pool_free(&globals.strings);
    pool_free(&globals.regions);
    pool_free(&globals.lines);
    pool_free(&globals.contexts);
    TRACE_TRY(archive_check(globals.code));
    TRACE_TRY(globals.status);
    return write_anchor_properties(run, archive);
}
