/* The properties of the job and its ranks: what the tracer recorded, and what the merge found. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/merge/output/globals.h"

enum { LISTED_RANGES = 8 };

static void write_property(struct globals_writer *globals, uint64_t rank, const char *name,
                           OTF2_StringRef text)
{
    OTF2_StringRef full_name = globals_format(globals, PROPERTY_PREFIX "%s", name);
    OTF2_AttributeValue value = {.stringRef = text};
    if (rank == UNIFIED_WHOLE_JOB)
        GLOBALS_WRITE(globals, SystemTreeNodeProperty, GLOBALS_ROOT_NODE, full_name,
                      OTF2_TYPE_STRING, value);
    else
        GLOBALS_WRITE(globals, LocationGroupProperty, rank, full_name, OTF2_TYPE_STRING, value);
}

static void write_number(struct globals_writer *globals, uint64_t rank, const char *name,
                         uint64_t value)
{
    write_property(globals, rank, name, globals_format(globals, "%" PRIu64, value));
}

static const char *property_value(const struct unified_def *entry)
{
    size_t name = strlen(entry->data);
    return entry->data + name + (name < entry->size);
}

/* The job's value is that of the lowest rank. A rank's own value is written where it differs. */
static void write_recorded_properties(struct globals_writer *globals)
{
    struct map of_job = {0};
    uint64_t sample_period = 0;
    for (int pass = 0; pass < 2; pass++)
        GLOBALS_EACH (globals, UNIFIED_PROPERTY, entry, number) {
            if ((entry->fields[0] == UNIFIED_WHOLE_JOB) != (pass == 0))
                continue;
            uint64_t name = hash_bytes(0, entry->data, strlen(entry->data));
            uint64_t job_value = map_get(&of_job, name);
            if (pass == 0 && job_value != MAP_ABSENT)
                continue;
            OTF2_StringRef value = globals_string(globals, property_value(entry));
            if (value != job_value)
                write_property(globals, entry->fields[0], entry->data, value);
            if (pass == 0)
                globals_check(globals, map_put(&of_job, name, value));
            if (!sample_period && strcmp(entry->data, PROPERTY_SAMPLE_PERIOD) == 0)
                sample_period = strtoull(property_value(entry), NULL, 10);
        }
    map_free(&of_job);
    if (globals->output->survey->totals.sample_streams) {
        OTF2_StringRef name = globals_string(globals, "timer");
        GLOBALS_WRITE(globals, InterruptGenerator, 0, name, OTF2_INTERRUPT_GENERATOR_MODE_TIME,
                      OTF2_BASE_DECIMAL, -9, sample_period);
    }
}

static void write_rank_properties(struct globals_writer *globals)
{
    GLOBALS_EACH (globals, UNIFIED_RANK, entry, number) {
        write_property(globals, entry->fields[0], PROPERTY_END,
                       globals_string(globals, rank_end_names[entry->fields[1]]));
        if (entry->fields[1] != RANK_MISSING)
            write_number(globals, entry->fields[0], PROPERTY_LAST_SEEN, entry->fields[2]);
    }
    GLOBALS_EACH (globals, UNIFIED_THROTTLED, entry, number) {
        const struct map_cell *counts = (const void *)entry->data;
        for (size_t i = 0; i < entry->size / sizeof *counts; i++) {
            char name[64];
            uint32_t region = globals_number(globals, counts[i].key, UNIFIED_FUNCTION);
            if (region == OTF2_UNDEFINED_REGION)
                region = globals_number(globals, counts[i].key, UNIFIED_REGION);
            snprintf(name, sizeof name, PROPERTY_UNRECORDED_CALLS "%" PRIu32, region);
            write_number(globals, entry->fields[0], name, counts[i].value);
        }
    }
}

static __attribute__((format(printf, 2, 3))) void add_note(struct globals_writer *globals,
                                                           const char *format, ...)
{
    char text[TRACE_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint32_t number;
    if (!globals_intern(globals, globals->output->notes, text, strlen(text), &number))
        return;
    /* Some readers refuse a second property of the same name. */
    char name[32] = PROPERTY_NOTE;
    if (number > 0)
        snprintf(name, sizeof name, PROPERTY_NOTE "::%" PRIu32, number + 1);
    write_property(globals, UNIFIED_WHOLE_JOB, name, globals_string(globals, text));
}

static const struct unified_def *rank_entry(const struct globals_writer *globals, size_t rank)
{
    return unified_at(globals->unified, globals->by_kind[UNIFIED_RANK].items[rank]);
}

static bool has_end(const struct globals_writer *globals, size_t rank, enum rank_end end,
                    uint64_t code)
{
    return rank < globals->by_kind[UNIFIED_RANK].count &&
           rank_entry(globals, rank)->fields[1] == end &&
           rank_entry(globals, rank)->fields[3] == code;
}

/* Writes "rank 3" or "ranks 0-3, 8", and returns how many there are. */
static size_t list_ranks(const struct globals_writer *globals, enum rank_end end, uint64_t code,
                         char text[TRACE_ERROR_SIZE / 2])
{
    char list[LISTED_RANGES * 24] = "";
    size_t count = 0, listed = 0, ranges = 0, used = 0;
    for (size_t first = 0, last; first < globals->by_kind[UNIFIED_RANK].count; first = last + 1) {
        last = first;
        if (!has_end(globals, first, end, code))
            continue;
        while (has_end(globals, last + 1, end, code))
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

static void note_stopped_ranks(struct globals_writer *globals)
{
    enum { CAUSES = 256 };
    bool noted[CAUSES] = {false};
    char ranks[TRACE_ERROR_SIZE / 2];
    GLOBALS_EACH (globals, UNIFIED_RANK, entry, number) {
        uint64_t cause = entry->fields[3];
        if (entry->fields[1] != RANK_STOPPED || noted[cause % CAUSES])
            continue;
        noted[cause % CAUSES] = true;
        list_ranks(globals, RANK_STOPPED, cause, ranks);
        add_note(globals, "recording stopped early on %s: %s", ranks,
                 cause ? strerror(cause) : "the journal reached MPITRACE_MAX_SIZE");
    }
}

static void write_notes(struct globals_writer *globals)
{
    const struct merge_output *output = globals->output;
    char ranks[TRACE_ERROR_SIZE / 2];
    size_t absent = list_ranks(globals, RANK_MISSING, JOURNAL_ABSENT, ranks);
    if (absent)
        add_note(globals,
                 "the journal%s of %s %s missing; if each node has its own folder, copy them into "
                 "one and merge again",
                 absent == 1 ? "" : "s", ranks, absent == 1 ? "is" : "are");
    note_stopped_ranks(globals);
    GLOBALS_EACH (globals, UNIFIED_NOTE, entry, number)
        add_note(globals, "%s", entry->data);
    if (globals->lines->room.was_short)
        add_note(
            globals,
            "the run has too many call paths, so some lack their inlined functions and those that "
            "ended in tail calls; mpitrace-merge has room for more, while the journals are kept");
    if (output->causality->left_out)
        add_note(globals,
                 "receives and collectives whose other end was not recorded are left out (%" PRIu64
                 ")",
                 output->causality->left_out);
    if (output->clocks->guessed_offsets)
        add_note(globals, "some hosts never synchronised their clocks, and are aligned by the time "
                          "of day");
}

static void write_merge_properties(struct globals_writer *globals)
{
    const struct merge_output *output = globals->output;
    const struct clocks *clocks = output->clocks;
    write_property(globals, UNIFIED_WHOLE_JOB, PROPERTY_COMPLETE,
                   globals_string(globals, survey_is_complete(output->survey) ? "true" : "false"));
    if (output->survey->totals.running)
        write_property(globals, UNIFIED_WHOLE_JOB, PROPERTY_RUNNING,
                       globals_string(globals, "true"));
    write_number(globals, UNIFIED_WHOLE_JOB, PROPERTY_CLOCK_UNCERTAINTY, clocks->uncertainty);
    if (clocks->domains.count > 1)
        write_number(globals, UNIFIED_WHOLE_JOB, PROPERTY_CLOCK_MEAN_UNCERTAINTY,
                     clocks->mean_uncertainty);
    write_number(globals, UNIFIED_WHOLE_JOB, PROPERTY_SHIFTED_EVENTS, output->totals.shifted);
    write_number(globals, UNIFIED_WHOLE_JOB, PROPERTY_LARGEST_SHIFT, output->totals.largest_shift);
}

void globals_write_properties(struct globals_writer *globals)
{
    write_merge_properties(globals);
    write_notes(globals);
    write_recorded_properties(globals);
    write_rank_properties(globals);
}
