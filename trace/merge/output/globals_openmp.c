/* The definitions of OpenMP's paradigm and teams, as Score-P writes them. */
#include <inttypes.h>

#include "trace/merge/output/globals.h"
#include "trace/otf2/conventions.h"

void globals_write_openmp(struct globals_writer *globals)
{
    if (!globals_have_openmp(globals))
        return;
    OTF2_StringRef name = globals_string(globals, "OpenMP");
    GLOBALS_WRITE(globals, Paradigm, OTF2_PARADIGM_OPENMP, name,
                  OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN);
    name = globals_string(globals, TOTALLED_PARAMETER_NAME);
    GLOBALS_WRITE(globals, Parameter, globals_totalled_parameter(globals->output->survey), name,
                  OTF2_PARAMETER_TYPE_UINT64);
}

/* The threads have the lowest ids, so each is its own index in the group of all. */
void globals_write_teams(struct globals_writer *globals, uint32_t next_group, uint32_t next_comm)
{
    const struct run_survey *survey = globals->output->survey;
    uint64_t threads = survey->ranks + survey->totals.further_threads, *members = NULL;
    if (globals_have_openmp(globals))
        globals_check(globals, allocate_items(members, threads));
    if (!members)
        return;
    for (uint64_t i = 0; i < threads; i++)
        members[i] = i;
    OTF2_StringRef name = globals_string(globals, "OpenMP");
    GLOBALS_WRITE(globals, Group, next_group, name, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                  OTF2_PARADIGM_OPENMP, OTF2_GROUP_FLAG_NONE, threads, members);
    uint32_t count = 0;
    GLOBALS_EACH (globals, UNIFIED_TEAM, entry, number) {
        const uint32_t *locations = (const void *)entry->data;
        uint32_t size = entry->size / sizeof *locations, group = ++next_group;
        for (uint32_t i = 0; i < size; i++)
            members[i] = locations[i];
        GLOBALS_WRITE(globals, Group, group, GLOBALS_EMPTY_STRING, OTF2_GROUP_TYPE_COMM_GROUP,
                      OTF2_PARADIGM_OPENMP, OTF2_GROUP_FLAG_NONE, size, members);
        *number = next_comm + count;
        name = globals_format(globals, "Thread team %" PRIu32, count++);
        GLOBALS_WRITE(globals, Comm, *number, name, group,
                      globals_number(globals, entry->fields[0], UNIFIED_TEAM), OTF2_COMM_FLAG_NONE);
    }
    free(members);
}
