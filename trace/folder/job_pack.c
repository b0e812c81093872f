/*
 * The part of merge.h by which the ranks of a job write its pack together. In each round every rank
 * compresses one piece, learns where that goes, and writes it.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/digest.h"
#include "trace/folder/merge.h"
#include "trace/folder/pack.h"
#include "trace/merge/definitions/sites.h"
#include "trace/merge/merger.h"

/* The other ranks wait while rank 0 looks up source lines. This takes some 30 ms and 8 MB. */
enum { MOST_EFFORT_FOR_LINES = 6 << 20 };

struct job_pack {
    struct merger merger;
    struct pack_writer writer; /* which only collects this round's bytes */
    int file;                  /* -1 on a node that has a folder of its own */
    uint64_t *offsets;         /* of each member's bytes in this round, and then of the end */
    /* What this member packs next. */
    size_t rank;
    bool is_live;
    uint64_t offset;
};

static trace_status collect_sites(struct recorded_rank *rank, void *unused)
{
    (void)unused;
    return sites_collect(&rank->defs, &rank->journal, false);
}

/* Communicators and the like differ from rank to rank, and member 0 has no use for them. */
static trace_status copy_code(const struct unified_defs *all, struct unified_defs *code)
{
    for (uint32_t i = 0; i < all->origins.count; i++) {
        const struct unified_def *entry = unified_at(all, i);
        if (source_lines_need(entry))
            TRACE_TRY(unified_add(code, all->origins.items[i], entry, entry->data, NULL));
    }
    return TRACE_OK;
}

struct resolution {
    struct merger *merger;
    struct unified_defs code;
};

static trace_status resolve(void *context)
{
    struct resolution *resolution = context;
    struct merger *merger = resolution->merger;
    merger->lines.effort = &(struct symbol_effort){.left = MOST_EFFORT_FOR_LINES};
    trace_status status =
        source_lines_resolve(&merger->lines, &resolution->code, &merger->survey.budget);
    merger->lines.effort = NULL;
    return status;
}

/* Fails if they would be incomplete. */
static trace_status find_source_lines(struct merger *merger)
{
    struct run_survey *survey = &merger->survey;
    struct resolution resolution = {.merger = merger};
    unified_start(&resolution.code);
    trace_status status = survey_for_each_rank(survey, 1, NULL, collect_sites, NULL);
    for (size_t i = 0; i < survey->own.count; i++)
        if (survey->own.items[i].defs.overflows >> DETAIL_CALL_PATHS & 1)
            status = trace_no_memory();
    if (budget_is_full(&survey->budget, &merger->unified))
        status = trace_no_memory();
    if (status == TRACE_OK)
        status = copy_code(&merger->unified, &resolution.code);
    status = team_agree(survey->team, status);
    if (status == TRACE_OK)
        status = unified_number(&resolution.code, survey->team, resolve, &resolution);
    unified_free(&resolution.code);
    return merger->lines.room.was_short ? trace_no_memory() : status;
}

/* A pack without source lines is whole: its reader then looks for the program's files. */
static trace_status add_source_lines(struct job_pack *pack)
{
    if (find_source_lines(&pack->merger) != TRACE_OK || pack->merger.survey.team->member != 0)
        return TRACE_OK;
    return pack_add_source_lines(&pack->writer, &pack->merger.lines);
}

static trace_status add_next_piece(struct job_pack *pack)
{
    const struct run_survey *survey = &pack->merger.survey;
    if (pack->rank == survey->own.count)
        return TRACE_OK;
    struct recorded_rank *rank = &survey->own.items[pack->rank];
    struct journal *journal = &rank->journal;
    if (journal->state != JOURNAL_VALID)
        return trace_fail("the journal of rank %u cannot be read", rank->number);
    bool is_last = false;
    trace_status status = journal_open_files(journal);
    if (status == TRACE_OK)
        status =
            pack_add_journal_piece(&pack->writer, journal, pack->is_live, &pack->offset, &is_last);
    journal_close_files(journal);
    if (is_last) {
        pack->offset = 0;
        pack->is_live = !pack->is_live && journal->has_live_file;
        pack->rank += !pack->is_live;
    }
    return status;
}

static trace_status cannot_write(const struct job_pack *pack)
{
    return trace_fail("cannot write %s: %s", pack->writer.path, strerror(errno));
}

/* Without a lock, NFS may write whole pages, and so zeros over another host's bytes. */
static trace_status write_bytes(void *context, uint32_t member, const void *bytes, size_t size)
{
    const struct job_pack *pack = context;
    struct flock lock = {.l_type = F_WRLCK, .l_start = pack->offsets[member], .l_len = size};
    fcntl(pack->file, F_OFD_SETLK, &lock);
    return file_write_at(pack->file, bytes, size, lock.l_start) ? TRACE_OK : cannot_write(pack);
}

/* Collective, and the status is agreed. */
static trace_status write_round(struct job_pack *pack, trace_status status)
{
    const struct team *team = pack->merger.survey.team;
    byte_array *bytes = &pack->writer.collected;
    uint64_t *offsets = pack->offsets, end = offsets[team->size];
    memset(offsets, 0, (team->size + 1) * sizeof *offsets);
    offsets[team->member + 1] = bytes->count;
    team_reduce(team, offsets + 1, team->size, TEAM_SUM);
    offsets[0] = end;
    for (uint32_t member = 0; member < team->size; member++)
        offsets[member + 1] += offsets[member];
    if (status == TRACE_OK && bytes->count && pack->file >= 0)
        status = write_bytes(pack, team->member, bytes->items, bytes->count);
    status = team_exchange(team, status, &(struct team_packet){0, bytes->items, bytes->count},
                           bytes->count && pack->file < 0, write_bytes, pack);
    bytes->count = 0;
    return status;
}

static trace_status write_pack(struct job_pack *pack, const char *path)
{
    const struct run_survey *survey = &pack->merger.survey;
    const struct team *team = survey->team;
    pack_start_collecting(&pack->writer, path);
    pack->file = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    trace_status status = allocate_items(pack->offsets, team->size);
    struct pack_origin origin = {survey->id, unified_start_time(&pack->merger.unified)};
    if (status == TRACE_OK && team->member == 0)
        status = pack->file < 0 ? cannot_write(pack) : pack_add_header(&pack->writer, origin);
    TRACE_TRY(team_agree(team, status));
    struct digest digest;
    bool has_digest = digest_make(&pack->merger, &digest);
    status = add_source_lines(pack);
    struct {
        uint64_t ranks_left, pieces;
    } sums;
    do {
        TRACE_TRY(write_round(pack, status == TRACE_OK ? add_next_piece(pack) : status));
        sums = (__typeof__(sums)){survey->own.count - pack->rank, pack->writer.pieces};
        team_reduce(team, (uint64_t *)&sums, sizeof sums / sizeof(uint64_t), TEAM_SUM);
    } while (sums.ranks_left);
    if (team->member != 0)
        return TRACE_OK;
    pack->writer.pieces = sums.pieces;
    TRACE_TRY(pack_finish(&pack->writer));
    byte_array *bytes = &pack->writer.collected;
    if (has_digest)
        TRACE_TRY(
            digest_encode(&digest, survey->id, pack->offsets[team->size] + bytes->count, bytes));
    return write_bytes(pack, team->size, bytes->items, bytes->count);
}

trace_status merge_pack_in_job(const struct team *job, const char *directory, uint32_t node,
                               const char *path)
{
    struct job_pack pack = {.file = -1};
    journal_file_expect_node(node);
    trace_status status = merger_open(&pack.merger, directory, JOURNALS_OF_THIS_JOB,
                                      &(struct merge_driver){.team = job, .threads = 1});
    if (status == TRACE_OK)
        status = write_pack(&pack, path);
    if (pack.file >= 0 && close(pack.file) != 0 && status == TRACE_OK)
        status = cannot_write(&pack);
    array_free(&pack.writer.collected);
    free(pack.offsets);
    merger_close(&pack.merger);
    return team_agree(job, status);
}
