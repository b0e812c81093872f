#include "trace/merge/output/globals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/otf2/attributes.h"
#include "trace/otf2/conventions.h"
#include "trace/otf2/totals.h"

enum { LONGEST_STRING = 60000 };

bool globals_check(struct globals_writer *globals, trace_status status)
{
    if (globals->status == TRACE_OK)
        globals->status = status;
    return globals->status == TRACE_OK;
}

bool globals_intern(struct globals_writer *globals, struct pool *pool, const void *key, size_t size,
                    uint32_t *number)
{
    size_t before = pool->list.count;
    *number = 0;
    return globals_check(globals, pool_intern(pool, key, size, number)) && *number == before;
}

OTF2_StringRef globals_string(struct globals_writer *globals, const char *text)
{
    uint32_t number;
    if (globals_intern(globals, &globals->strings, text, strnlen(text, LONGEST_STRING), &number))
        GLOBALS_WRITE(globals, String, number, pool_text(&globals->strings, number));
    return number;
}

OTF2_StringRef globals_format(struct globals_writer *globals, const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return globals_string(globals, text);
}

uint32_t globals_number(const struct globals_writer *globals, uint64_t hash, enum unified_kind kind)
{
    uint32_t index = unified_find(globals->unified, hash, kind);
    return index == UNIFIED_NONE ? OTF2_UNDEFINED_UINT32 : globals->unified->numbers.items[index];
}

static void write_preamble(struct globals_writer *globals)
{
    const struct event_totals *totals = &globals->output->totals;
    uint64_t earliest = totals->inverse_earliest ? ~totals->inverse_earliest : totals->latest;
    int64_t offset = globals->output->clocks->realtime_offset;
    GLOBALS_WRITE(globals, ClockProperties, 1000000000, earliest, totals->latest - earliest,
                  offset ? earliest + offset : OTF2_UNDEFINED_TIMESTAMP);
    globals_string(globals, ""); /* the first, and so GLOBALS_EMPTY_STRING */
    OTF2_StringRef mpi = globals_string(globals, "MPI");
    GLOBALS_WRITE(globals, Paradigm, OTF2_PARADIGM_MPI, mpi, OTF2_PARADIGM_CLASS_PROCESS);
    for (size_t i = 0; i < (totals->has_stretches ? ATTRIBUTE_COUNT : ATTRIBUTE_TOTALLED); i++) {
        OTF2_StringRef name = globals_string(globals, attribute_definitions[i].name);
        OTF2_StringRef description = globals_string(globals, attribute_definitions[i].description);
        GLOBALS_WRITE(globals, Attribute, i, name, description, attribute_definitions[i].type);
    }
    if (globals->output->survey->totals.sample_streams) {
        OTF2_StringRef name = globals_string(globals, SAMPLE_PARAMETER_NAME);
        GLOBALS_WRITE(globals, Parameter, GLOBALS_SAMPLE_PARAMETER, name,
                      OTF2_PARAMETER_TYPE_STRING);
    }
}

static void write_totals_parameters(struct globals_writer *globals)
{
    bool has_stretches = globals->output->totals.has_stretches;
    uint32_t first = globals_totalled_parameter(globals->output->survey);
    if (has_stretches && !globals_have_openmp(globals)) {
        OTF2_StringRef name = globals_string(globals, TOTALLED_PARAMETER_NAME);
        GLOBALS_WRITE(globals, Parameter, first, name, OTF2_PARAMETER_TYPE_UINT64);
    }
    for (uint32_t i = 0; has_stretches && i < TOTALS_PARAMETERS; i++) {
        OTF2_StringRef name =
            globals_format(globals, TOTALS_PARAMETER_PREFIX "%s", totals_parameter_names[i]);
        GLOBALS_WRITE(globals, Parameter, first + 1 + i, name, OTF2_PARAMETER_TYPE_UINT64);
    }
}

static void write_processes(struct globals_writer *globals)
{
    OTF2_StringRef machine = globals_string(globals, "machine");
    OTF2_StringRef node = globals_string(globals, "node");
    GLOBALS_WRITE(globals, SystemTreeNode, GLOBALS_ROOT_NODE, machine, machine,
                  OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    GLOBALS_WRITE(globals, SystemTreeNodeDomain, GLOBALS_ROOT_NODE,
                  OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    struct pool hosts = {0};
    GLOBALS_EACH (globals, UNIFIED_RANK, entry, host) {
        const char *text = entry->size ? entry->data : "unknown";
        bool is_new = globals_intern(globals, &hosts, text, strlen(text), host);
        ++*host;
        if (is_new) {
            OTF2_StringRef name = globals_string(globals, text);
            GLOBALS_WRITE(globals, SystemTreeNode, *host, name, node, GLOBALS_ROOT_NODE);
            GLOBALS_WRITE(globals, SystemTreeNodeDomain, *host,
                          OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
        }
    }
    pool_free(&hosts);
    GLOBALS_EACH (globals, UNIFIED_RANK, entry, host) {
        OTF2_StringRef name = globals_format(globals, "MPI Rank %" PRIu64, entry->fields[0]);
        GLOBALS_WRITE(globals, LocationGroup, entry->fields[0], name,
                      OTF2_LOCATION_GROUP_TYPE_PROCESS, *host, OTF2_UNDEFINED_LOCATION_GROUP);
    }
}

/* In the order of their ids. */
enum location_kind { FIRST_THREADS, FURTHER_THREADS, RESOURCES, LOCATION_KINDS };

static void write_locations(struct globals_writer *globals, enum location_kind kind)
{
    GLOBALS_EACH (globals, UNIFIED_LOCATION, entry, number) {
        const uint64_t *fields = entry->fields;
        if (kind != (fields[2] == 0                   ? FIRST_THREADS
                     : fields[2] == GLOBALS_RESOURCES ? RESOURCES
                                                      : FURTHER_THREADS))
            continue;
        OTF2_StringRef name =
            kind == FURTHER_THREADS
                ? globals_format(globals, "Thread %" PRIu64, fields[2])
                : globals_string(globals, kind == RESOURCES ? "Resources" : "Master thread");
        GLOBALS_WRITE(globals, Location, fields[0], name,
                      kind == RESOURCES ? OTF2_LOCATION_TYPE_METRIC : OTF2_LOCATION_TYPE_CPU_THREAD,
                      fields[3], fields[1]);
    }
}

static trace_status write_anchor_properties(struct merge_output *output)
{
    const struct run_survey *survey = output->survey;
    struct archive_writer *archive = &output->archive;
    bool complete = survey_is_complete(survey);
    OTF2_ErrorCode code = OTF2_Archive_SetBoolProperty(
        archive->handle, ANCHOR_PROPERTY_COMMUNICATION_COMPLETE,
        complete && !survey->totals.with_gaps && !output->causality->left_out, true);
    ARCHIVE_WRITE(code, OTF2_Archive_SetBoolProperty(archive->handle,
                                                     "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
                                                     !output->totals.lacks_forks, true));
    ARCHIVE_WRITE(code,
                  OTF2_Archive_SetBoolProperty(archive->handle, "OTF2::THREAD_LOCK_EVENT_COMPLETE",
                                               !output->totals.lacks_locks, true));
    char version[12];
    snprintf(version, sizeof version, "%d", CONVENTIONS_VERSION);
    ARCHIVE_WRITE(code, OTF2_Archive_SetProperty(archive->handle, ANCHOR_PROPERTY_CONVENTIONS,
                                                 version, true));
    return archive_check(code);
}

trace_status globals_write(void *context)
{
    struct merge_output *output = context;
    struct archive_writer *archive = &output->archive;
    TRACE_TRY(source_lines_resolve(output->lines, output->unified, &output->survey->budget));
    struct globals_writer globals = {.output = output,
                                     .unified = output->unified,
                                     .lines = output->lines,
                                     .writer = OTF2_Archive_GetGlobalDefWriter(archive->handle)};
    if (!globals.writer)
        globals.code = OTF2_ERROR_MEM_ALLOC_FAILED;
    if (globals_check(&globals, unified_sort(globals.unified, globals.by_kind))) {
        write_preamble(&globals);
        globals_write_openmp(&globals);
        write_totals_parameters(&globals);
        write_processes(&globals);
        for (enum location_kind kind = 0; kind < LOCATION_KINDS; kind++)
            write_locations(&globals, kind);
        globals_write_code(&globals);
        globals_write_objects(&globals);
        globals_write_properties(&globals);
    }
    ARCHIVE_WRITE(globals.code, OTF2_Archive_CloseGlobalDefWriter(archive->handle, globals.writer));
    for (int kind = 0; kind < UNIFIED_KINDS; kind++)
        array_free(&globals.by_kind[kind]);
    pool_free(&globals.strings);
    pool_free(&globals.regions);
    pool_free(&globals.code_locations);
    map_free(&globals.contexts);
    TRACE_TRY(archive_check(globals.code));
    TRACE_TRY(globals.status);
    return write_anchor_properties(output);
}
