#include "trace/merge/output/output.h"

#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/output/globals.h"
#include "trace/merge/output/location.h"

/* A rank's first thread is the location of the same number. The further threads follow all those,
 * and then come the ranks' resources. */
static trace_status number_locations(struct run_survey *survey)
{
    const struct team *team = survey->team;
    uint64_t next = survey->ranks, *further = NULL; /* by member */
    if (survey->totals.further_threads) {
        trace_status status = team_agree(team, allocate_items(further, team->size));
        if (status != TRACE_OK || !further) {
            free(further);
            return status;
        }
        for (size_t i = 0; i < survey->own.count; i++)
            further[team->member] += survey->own.items[i].threads.count - 1;
        team_reduce(team, further, team->size, TEAM_SUM);
        for (uint32_t member = 0; member < team->member; member++)
            next += further[member];
        free(further);
    }
    for (size_t i = 0; i < survey->own.count; i++) {
        struct recorded_rank *rank = &survey->own.items[i];
        for (size_t thread = 0; thread < rank->threads.count; thread++)
            rank->threads.items[thread].location = thread ? next++ : rank->number;
        rank->resources.number = GLOBALS_RESOURCES;
        rank->resources.location = survey->ranks + survey->totals.further_threads + rank->number;
    }
    return TRACE_OK;
}

trace_status merge_output_start(struct merge_output *output, const char *folder)
{
    TRACE_TRY(archive_create(&output->archive, output->survey->team, folder));
    return number_locations(output->survey);
}

static void add_totals(struct event_totals *sum, const struct event_totals *part)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    sum->shifted += part->shifted;
    for (size_t which = 0; which < COUNT_OF(part->maxima); which++)
        sum->maxima[which] = later(sum->maxima[which], part->maxima[which]);
    pthread_mutex_unlock(&lock);
}

static trace_status write_threads(struct merge_output *output, struct recorded_rank *rank,
                                  struct rank_teams *teams)
{
    struct event_totals totals;
    for (size_t i = 0; i < rank->threads.count; i++) {
        TRACE_TRY(location_write(output, teams, i, &totals));
        add_totals(&output->totals, &totals);
    }
    return TRACE_OK;
}

/* The resources come last, so that the counters get the first metric class. Pipit reads only that.
 */
static trace_status write_rank_events(struct recorded_rank *rank, void *context)
{
    struct merge_output *output = context;
    struct site_finder sites;
    sites_start(&sites, &rank->defs, &rank->journal);
    struct rank_teams teams = {.rank = rank,
                               .sites = &sites,
                               .job_end = output->survey->last_time,
                               .scratch_folder = output->archive.folder};
    trace_status status = write_threads(output, rank, &teams);
    teams_free(&teams);
    sites_finish(&sites);
    TRACE_TRY(status);
    struct event_totals totals;
    TRACE_TRY(location_write_resources(output, rank, &totals));
    add_totals(&output->totals, &totals);
    return TRACE_OK;
}

trace_status merge_output_write_events(struct merge_output *output)
{
    struct run_survey *survey = output->survey;
    output->totals = (struct event_totals){0};
    TRACE_TRY(team_agree(survey->team, survey_for_each_rank(survey, survey->threads, "merging",
                                                            write_rank_events, output)));
    survey_update_totals(survey);
    return TRACE_OK;
}

static trace_status describe_location(struct recorded_rank *rank,
                                      const struct recorded_thread *thread)
{
    const struct unified_def head = {
        UNIFIED_LOCATION, 0, {thread->location, rank->number, thread->number, thread->events}};
    return local_define(&rank->defs, &head, NULL, NULL);
}

/* Member 0 learns of other members' ranks through the unified definitions. */
static trace_status describe_rank(struct recorded_rank *rank)
{
    bool missing = rank->end == RANK_MISSING;
    const char *host = missing ? "" : rank->journal.header.host;
    struct unified_def head = {UNIFIED_RANK,
                               strlen(host),
                               {rank->number, rank->end,
                                missing ? 0 : clock_to_ns(&rank->clock, rank->last_tick),
                                missing ? rank->journal.state : rank->end_code}};
    TRACE_TRY(local_define(&rank->defs, &head, host, NULL));
    for (size_t i = 0; i < rank->threads.count; i++)
        TRACE_TRY(describe_location(rank, &rank->threads.items[i]));
    if (rank->resources.events)
        TRACE_TRY(describe_location(rank, &rank->resources));
    return rank_note_losses(rank);
}

static void write_mapping(struct chunk_file *file, enum local_table table,
                          const struct local_defs *defs)
{
    static const OTF2_MappingType types[LOCAL_TABLES] = {
        OTF2_MAPPING_REGION,    OTF2_MAPPING_CALLING_CONTEXT, OTF2_MAPPING_GROUP,
        OTF2_MAPPING_COMM,      OTF2_MAPPING_RMA_WIN,         OTF2_MAPPING_IO_FILE,
        OTF2_MAPPING_IO_HANDLE, OTF2_MAPPING_METRIC};
    const number_array *entries = &defs->tables[table], *numbers = &defs->unified->numbers;
    bool identity = true;
    for (size_t i = 0; i < entries->count; i++)
        identity &= entries->items[i] == UNIFIED_NONE || numbers->items[entries->items[i]] == i;
    if (identity)
        return;
    size_t most = 2 + CHUNK_NUMBER_ROOM + entries->count * (1 + sizeof *entries->items);
    chunk_file_reserve(file, most);
    uint8_t *fields = chunk_begin_record(file->at, DEFINITION_MAPPING_TABLE, most), *at = fields;
    *at++ = types[table];
    at = chunk_put_64(at, entries->count);
    *at++ = OTF2_ID_MAP_DENSE;
    for (size_t i = 0; i < entries->count; i++)
        at = chunk_put_64(
            at, entries->items[i] == UNIFIED_NONE ? 0 : numbers->items[entries->items[i]]);
    file->at = chunk_end_record(fields, at, most);
}

static trace_status write_tables(const struct archive_writer *archive, uint64_t location,
                                 const struct local_defs *defs, int first_table, int end_table)
{
    struct chunk_file file;
    TRACE_TRY(chunk_file_open(&file, archive->folder, location, ARCHIVE_DEFINITIONS_SUFFIX,
                              archive->definition_chunk_size));
    for (int table = first_table; table < end_table; table++)
        write_mapping(&file, table, defs);
    return chunk_file_close(&file);
}

static trace_status write_mappings(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct merge_output *output = context;
    const struct archive_writer *archive = &output->archive;
    const struct recorded_rank *rank = &output->survey->own.items[index];
    for (size_t i = 0; i < rank->threads.count; i++)
        TRACE_TRY(
            write_tables(archive, rank->threads.items[i].location, &rank->defs, 0, LOCAL_TABLES));
    if (rank->resources.events == 0)
        return TRACE_OK;
    return write_tables(archive, rank->resources.location, &rank->defs, TABLE_METRICS,
                        TABLE_METRICS + 1);
}

trace_status merge_output_write_definitions(struct merge_output *output)
{
    struct run_survey *survey = output->survey;
    const struct team *team = survey->team;
    trace_status status = TRACE_OK;
    /* OTF2 wants ten bytes of a chunk for each location. */
    uint64_t longest_list = 2 * (2 * (uint64_t)survey->ranks + survey->totals.further_threads);
    for (size_t i = 0; i < survey->own.count && status == TRACE_OK; i++) {
        status = describe_rank(&survey->own.items[i]);
        for (int table = 0; table < LOCAL_TABLES; table++)
            longest_list = later(longest_list, survey->own.items[i].defs.tables[table].count);
    }
    TRACE_TRY(team_agree(team, status));
    team_reduce(team, &output->totals.shifted, 1, TEAM_SUM);
    team_reduce(team, output->totals.maxima, COUNT_OF(output->totals.maxima), TEAM_MAX);
    TRACE_TRY(archive_fit_definitions(&output->archive, longest_list));
    TRACE_TRY(unified_number(output->unified, team, globals_write, output));
    return team_agree(team,
                      workers_run(survey->threads, survey->own.count, write_mappings, output));
}
