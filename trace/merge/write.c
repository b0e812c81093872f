/* Takes a surveyed run through the steps that make its archive. */
#include <inttypes.h>
#include <string.h>

#include "trace/merge/globals.h"
#include "trace/merge/location.h"

struct writing {
    struct run *run;
    struct archive_writer archive;
    pthread_mutex_t lock;
    struct location_totals totals;
};

static trace_status collect_samples(struct run *run, struct rank *rank, void *context)
{
    (void)run, (void)context;
    return sites_collect(rank, true);
}

static trace_status number_by_depth(void *context)
{
    struct run *run = context;
    return places_measure_depths(&run->places, &run->catalog);
}

/* A sample's record holds the depth of its path, which inlined functions add to. */
static trace_status measure_sampled_paths(struct run *run)
{
    const struct team *team = run->driver.team;
    if (run->totals.sample_streams == 0)
        return TRACE_OK;
    TRACE_TRY(team_agree(team, run_for_each_rank(run, NULL, collect_samples, NULL)));
    return catalog_unify(&run->catalog, team, number_by_depth, run);
}

static trace_status write_rank_events(struct run *run, struct rank *rank, void *context)
{
    struct writing *writing = context;
    struct location_totals totals = {0};
    for (size_t i = 0; i < rank->threads.count; i++)
        TRACE_TRY(location_write(run, rank, i, writing->archive.folder, &totals));
    pthread_mutex_lock(&writing->lock);
    location_totals_add(&writing->totals, &totals);
    pthread_mutex_unlock(&writing->lock);
    return TRACE_OK;
}

static trace_status write_events(struct writing *writing)
{
    struct run *run = writing->run;
    const struct team *team = run->driver.team;
    writing->totals = (struct location_totals){0};
    TRACE_TRY(team_agree(team, run_for_each_rank(run, "merging", write_rank_events, writing)));
    run_total(run);
    return TRACE_OK;
}

static trace_status note_losses(struct rank *rank)
{
    const struct journal *journal = &rank->journal;
    uint64_t blocks = rank_lost_blocks(rank);
    if (rank->foreign)
        return rank_note(rank, "the journal of rank %u belongs to another run, and was left out",
                         rank->number);
    if (journal->state == JOURNAL_UNREADABLE)
        return rank_note(rank, "the journal of rank %u has a damaged header, and was left out",
                         rank->number);
    if (blocks)
        TRACE_TRY(rank_note(rank, "rank %u lost %" PRIu64 " damaged block%s of its journal",
                            rank->number, blocks, blocks == 1 ? "" : "s"));
    else if (journal->damaged_bytes)
        TRACE_TRY(rank_note(rank,
                            "rank %u lost the end of its journal: %" PRIu64 " bytes are damaged",
                            rank->number, journal->damaged_bytes));
    if (rank->malformed)
        TRACE_TRY(rank_note(rank, "rank %u lost records that are damaged or lack a definition",
                            rank->number));
    return TRACE_OK;
}

static trace_status describe_rank(struct rank *rank)
{
    bool missing = rank->end == RANK_MISSING;
    const char *host = missing ? "" : rank->journal.header.host;
    struct catalog_entry head = {CATALOG_RANK,
                                 strlen(host),
                                 {rank->number, rank->end,
                                  missing ? 0 : clock_to_ns(&rank->line, rank->last_tick),
                                  missing ? rank->journal.state : rank->end_code}};
    TRACE_TRY(rank_define(rank, &head, host, NULL));
    for (size_t i = 0; i < rank->threads.count; i++) {
        head = (struct catalog_entry){CATALOG_LOCATION,
                                      0,
                                      {rank_location(rank, i), rank->number, rank->threads.items[i],
                                       rank->event_counts.items[i]}};
        TRACE_TRY(rank_define(rank, &head, NULL, NULL));
    }
    return note_losses(rank);
}

static void write_mapping(struct chunk_file *file, enum rank_table table, const struct rank *rank)
{
    static const OTF2_MappingType types[RANK_TABLES] = {
        OTF2_MAPPING_REGION,    OTF2_MAPPING_CALLING_CONTEXT, OTF2_MAPPING_GROUP,
        OTF2_MAPPING_COMM,      OTF2_MAPPING_RMA_WIN,         OTF2_MAPPING_IO_FILE,
        OTF2_MAPPING_IO_HANDLE, OTF2_MAPPING_METRIC};
    const number_array *entries = &rank->tables[table], *numbers = &rank->catalog->numbers;
    bool identity = true;
    for (size_t i = 0; i < entries->count; i++)
        identity &= entries->items[i] == CATALOG_NONE || numbers->items[entries->items[i]] == i;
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
            at, entries->items[i] == CATALOG_NONE ? 0 : numbers->items[entries->items[i]]);
    file->at = chunk_end_record(fields, at, most);
}

static trace_status write_local_definitions(struct run *run, struct rank *rank, void *context)
{
    (void)run;
    const struct archive_writer *archive = context;
    for (size_t i = 0; i < rank->threads.count; i++) {
        struct chunk_file file;
        TRACE_TRY(chunk_file_open(&file, archive->folder, rank_location(rank, i), "def",
                                  archive->definition_chunk_size));
        for (int table = 0; table < RANK_TABLES; table++)
            write_mapping(&file, table, rank);
        TRACE_TRY(chunk_file_close(&file));
    }
    return TRACE_OK;
}

static trace_status write_global_definitions(void *context)
{
    struct writing *writing = context;
    return globals_write(writing->run, &writing->archive, &writing->totals);
}

static trace_status write_definitions(struct writing *writing)
{
    struct run *run = writing->run;
    const struct team *team = run->driver.team;
    trace_status status = TRACE_OK;
    /* OTF2 wants ten bytes of a chunk for each location. */
    uint64_t longest_list = 2 * (run->ranks + run->totals.further_threads);
    for (size_t i = 0; i < run->own.count && status == TRACE_OK; i++) {
        status = describe_rank(&run->own.items[i]);
        for (int table = 0; table < RANK_TABLES; table++)
            if (run->own.items[i].tables[table].count > longest_list)
                longest_list = run->own.items[i].tables[table].count;
    }
    TRACE_TRY(team_agree(team, status));
    team_reduce(team, &writing->totals.shifted, 1, TEAM_SUM);
    team_reduce(team, writing->totals.maxima, COUNT_OF(writing->totals.maxima), TEAM_MAX);
    TRACE_TRY(archive_fit_definitions(&writing->archive, longest_list));
    TRACE_TRY(catalog_unify(&run->catalog, team, write_global_definitions, writing));
    return team_agree(team,
                      run_for_each_rank(run, NULL, write_local_definitions, &writing->archive));
}

/* With one clock and everything recorded, the events are consistent as they are. */
static bool needs_causality(const struct run *run)
{
    return run->clocks.domains.count > 1 || run->totals.with_holes ||
           run->totals.finalized < run->ranks;
}

static trace_status write_all(struct writing *writing)
{
    struct run *run = writing->run;
    TRACE_TRY(measure_sampled_paths(run));
    if (!needs_causality(run)) {
        TRACE_TRY(write_events(writing));
        /* Only the events themselves show a pause, or records that make no sense. */
        if (!needs_causality(run))
            return write_definitions(writing);
    }
    TRACE_TRY(run_restore_causality(run, writing->archive.folder));
    TRACE_TRY(write_events(writing));
    store_free(&run->nodes);
    return write_definitions(writing);
}

trace_status run_write_archive(struct run *run, const char *folder)
{
    struct writing writing = {.run = run, .lock = PTHREAD_MUTEX_INITIALIZER};
    trace_status status = archive_create(&writing.archive, run->driver.team, folder);
    if (status == TRACE_OK)
        status = write_all(&writing);
    return archive_finish(&writing.archive, status);
}
