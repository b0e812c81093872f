/* File I/O outside MPI by the user's line, and what each rank's time in it goes into. */
#include <math.h>
#include <string.h>

#include "trace/analysis/tally.h"
#include "trace/base/keyed_array.h"

/* Below this size a call costs more than its bytes do. */
enum { TINY_BYTES = 4 << 10, FLUSH_BYTES = 64 << 10 };

/* No library's buffer is larger by default. Less than the second is a look at /proc or the like. */
enum { MOST_READ_AHEAD = 128 << 10, LEAST_UNSEEN_BYTES = 64 << 10, UNSEEN_PARTS = 100 };

struct file_tallies {
    struct tally lines, ranks, costs, segments;
};

/* One rank's rows, until they go to the tallies. */
struct rank_files {
    const struct model *model;
    const struct rank *rank;
    uint32_t number, call_hint;
    struct io_rank_row all;
    KEYED_ARRAY(struct file_line_row) lines;
    KEYED_ARRAY(struct io_cost_row) costs;
    KEYED_ARRAY(struct io_segment_row) segments;
    KEYED_ARRAY(uint64_t) times; /* by line and file */
    struct map segment_of_site;  /* where its last call in detail lay */
};

static void offer_file(struct main_file *main, uint32_t file, uint64_t ticks)
{
    if (ticks > main->ticks || (ticks == main->ticks && file < main->file)) {
        main->ticks = ticks;
        main->file = file;
    }
}

static trace_status add_to_line(struct rank_files *files, const struct file_call *call)
{
    uint32_t site = site_of_line(files->model, call->site);
    struct file_line_row *row;
    TRY_KEYED_ITEM(row, &files->lines, site, (struct file_line_row){site, .main.file = NONE});
    io_sums_add_call(&row->sums, call);
    uint64_t *ticks;
    size_t known = files->times.count;
    TRY_KEYED_ITEM(ticks, &files->times, tally_key(site, call->file), 0);
    row->main.among += files->times.count - known;
    offer_file(&row->main, call->file, *ticks += call->ticks);
    return TRACE_OK;
}

/* Of the time that is not formatting. */
static enum io_cost cost_of(const struct file_call *call)
{
    uint64_t size = call->bytes / later(call->count, 1);
    if (call->syncs)
        return IO_SYNC;
    if (call->action == FILE_OPEN || call->action == FILE_CLOSE)
        return IO_OPEN;
    if (call->action == FILE_FLUSH)
        return size < FLUSH_BYTES ? IO_FLUSH : IO_TRANSFER;
    return size < TINY_BYTES && (call->count || call->is_total) ? IO_TINY : IO_TRANSFER;
}

static uint64_t cost_key(uint32_t site, enum io_cost cost)
{
    return (uint64_t)site * IO_COSTS + cost;
}

static trace_status add_cost(struct rank_files *files, const struct file_call *call,
                             enum io_cost cost, uint64_t ticks, double judged)
{
    uint32_t site = site_of_line(files->model, call->site);
    struct io_cost_row *row;
    if (!ticks)
        return TRACE_OK;
    TRY_KEYED_ITEM(row, &files->costs, cost_key(site, cost),
                   (struct io_cost_row){files->number, site, .cost = cost});
    row->ticks += ticks;
    row->calls += llround(judged * call->count);
    uint32_t location =
        files->model->defs.ranks.items[files->number].first_location + files->rank->leader;
    instance_offer(&row->longest, (struct instance){call->begin, call->end, location});
    return TRACE_OK;
}

static uint32_t segment_at(struct rank_files *files, uint64_t time)
{
    const struct timeline *line = rank_leader(files->rank);
    files->call_hint = timeline_find(files->rank, line, time, files->call_hint);
    return files->call_hint == line->end_call
               ? line->last_segment
               : call_segment(files->model, &files->rank->calls.items[files->call_hint]);
}

/* `judged` of `length` is the share that counts. */
static trace_status add_judged(struct rank_files *files, const struct file_call *call,
                               uint32_t segment, uint64_t judged, uint64_t length)
{
    if (!judged)
        return TRACE_OK;
    uint64_t ticks = ticks_share(call->ticks, judged, length),
             format_ticks = ticks_share(call->format_ticks, judged, length);
    files->all.judged_ticks += ticks;
    struct io_segment_row *row;
    TRY_KEYED_ITEM(row, &files->segments, segment,
                   (struct io_segment_row){files->number, .segment = segment});
    row->ticks += ticks;
    row->format_ticks += format_ticks;
    *(call->reads ? &row->bytes_read : &row->bytes_written) +=
        ticks_share(call->bytes, judged, length);
    TRACE_TRY(add_cost(files, call, IO_FORMAT, format_ticks, (double)judged / length));
    return add_cost(files, call, cost_of(call), ticks - format_ticks, (double)judged / length);
}

static void add_bytes(struct rank_files *files, const struct file_call *call)
{
    *(call->reads ? &files->all.bytes_read : &files->all.bytes_written) += call->bytes;
    const char *interface =
        call->file == NONE ? NULL : files->model->defs.files.items[call->file].interface;
    if (!call->is_buffered && (call->action == FILE_READ || call->action == FILE_OTHER) &&
        !(interface && strcmp(interface, "POSIX") == 0))
        files->all.refills += call->count;
}

static trace_status add_to_rank(struct rank_files *files, const struct file_call *call)
{
    add_bytes(files, call);
    const struct rank *rank = files->rank;
    uint64_t length = call->end - call->begin;
    if (!length)
        return TRACE_OK;
    files->all.ticks +=
        ticks_share(call->ticks, overlap(call->begin, call->end, rank->begin, rank->end), length);
    uint32_t segment = segment_at(files, call->begin);
    if (files->model->is_totalled && !segment_is_totalled(files->model, segment))
        TRACE_TRY(map_put(&files->segment_of_site, call->site, segment));
    return add_judged(files, call, segment,
                      rank_recorded(files->model, rank, call->begin, call->end), length);
}

/* A site without a call in detail is put down to the segment that takes longest. */
static trace_status add_totals_to_rank(struct rank_files *files, const struct timeline *line)
{
    uint64_t most = 0;
    uint32_t longest = line->last_segment;
    ARRAY_EACH (pair, line->totals.pairs) {
        longest = pair->ticks > most ? files->rank->pairs[pair->pair].segment : longest;
        most = later(most, pair->ticks);
    }
    ARRAY_EACH (call, line->totals.file_calls) {
        uint64_t segment = map_get(&files->segment_of_site, call->site);
        files->all.ticks += call->ticks;
        add_bytes(files, call);
        TRACE_TRY(add_judged(files, call, segment == MAP_ABSENT ? longest : segment,
                             thread_totals_judged(&line->totals, call->ticks), call->ticks));
    }
    return TRACE_OK;
}

static trace_status add_calls(struct rank_files *files)
{
    RANK_EACH_LOCATION (location, &files->model->defs, files->number) {
        const struct timeline *line = model_timeline(files->model, location);
        for (size_t i = 0; i < line->file_calls.count; i++) {
            TRACE_TRY(add_to_line(files, &line->file_calls.items[i]));
            if (line == rank_leader(files->rank))
                TRACE_TRY(add_to_rank(files, &line->file_calls.items[i]));
        }
        ARRAY_EACH (call, line->totals.file_calls)
            TRACE_TRY(add_to_line(files, call));
    }
    return add_totals_to_rank(files, rank_leader(files->rank));
}

static trace_status hand_over(struct file_tallies *tallies, struct rank_files *files,
                              unsigned worker)
{
    for (size_t i = 0; i < files->lines.count; i++) {
        struct file_line_row *row = &files->lines.items[i];
        row->spread = spread_of(files->number, io_ticks(&row->sums));
        TRACE_TRY(tally_add(&tallies->lines, worker, row->site, row));
    }
    for (size_t i = 0; i < files->costs.count; i++) {
        const struct io_cost_row *row = &files->costs.items[i];
        TRACE_TRY(tally_add(&tallies->costs, worker,
                            tally_key(row->rank, cost_key(row->site, row->cost)), row));
    }
    for (size_t i = 0; i < files->segments.count; i++) {
        const struct io_segment_row *row = &files->segments.items[i];
        TRACE_TRY(tally_add(&tallies->segments, worker, tally_key(row->rank, row->segment), row));
    }
    return tally_add(&tallies->ranks, worker, files->number, &files->all);
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct file_tallies *tallies = context;
    const struct model *model = tallies->lines.study->model;
    const struct rank *rank = model_rank(model, number);
    struct rank_files files = {model, rank, number, .call_hint = rank_leader(rank)->first_call};
    trace_status status = add_calls(&files);
    if (status == TRACE_OK)
        status = hand_over(tallies, &files, worker);
    keyed_free(&files.lines);
    keyed_free(&files.costs);
    keyed_free(&files.segments);
    keyed_free(&files.times);
    map_free(&files.segment_of_site);
    return status;
}

static void fold_lines(void *into, const void *from)
{
    struct file_line_row *row = into;
    const struct file_line_row *other = from;
    if (row->spread.ranks == 0) {
        *row = *other;
        return;
    }
    io_sums_add(&row->sums, &other->sums);
    spread_fold(&row->spread, other->spread);
    /* Ranks that have a file each have several together. */
    row->main.among =
        later(later(row->main.among, other->main.among), 1 + (row->main.file != other->main.file));
    offer_file(&row->main, other->main.file, other->main.ticks);
}

static uint64_t count_unseen(uint64_t by_kernel, uint64_t recorded, double margin)
{
    margin += fmax(LEAST_UNSEEN_BYTES, (double)recorded / UNSEEN_PARTS);
    return by_kernel > recorded + margin ? by_kernel - recorded : 0;
}

static void find_unseen_bytes(struct results *results)
{
    struct file_io_results *found = &results->file_io;
    for (size_t i = 0; i < earlier(found->ranks.count, results->off_cpu.ranks.count); i++) {
        const struct io_rank_row *own = &found->ranks.items[i];
        const struct off_cpu_rank *kernel = &results->off_cpu.ranks.items[i];
        uint64_t read =
                     count_unseen(kernel->all.bytes_read, own->bytes_read,
                                  kernel->doubtful_read + (double)own->refills * MOST_READ_AHEAD),
                 written = count_unseen(kernel->all.bytes_written, own->bytes_written,
                                        kernel->doubtful_written);
        found->unseen_read += read;
        found->unseen_written += written;
    }
}

static trace_status warn_of_unseen(struct results *results, uint64_t bytes, const char *verb)
{
    return bytes ? texts_append(&results->quality.warnings,
                                "The kernel counts about %.2f MiB more %s outside MPI than the "
                                "tables of files have. Those bytes went through pipes or sockets, "
                                "or through calls that --io cannot see, such as by a pointer to "
                                "the function. The tables lack their time too.",
                                (double)bytes / (1 << 20), verb)
                 : TRACE_OK;
}

static trace_status run(struct study *study)
{
    const struct model *model = study->model;
    struct file_io_results *found = &study->results->file_io;
    found->is_recorded = model->file_sites || definitions_property(&model->defs, NONE, PROPERTY_IO);
    if (!found->is_recorded)
        return TRACE_OK;
    struct file_tallies tallies = {TALLY(&found->lines, fold_lines), TALLY(&found->ranks, NULL),
                                   TALLY(&found->costs, NULL), TALLY(&found->segments, NULL)};
    TRACE_TRY(tally_fill(study, summarise_rank, &tallies, &tallies.lines, &tallies.ranks,
                         &tallies.costs, &tallies.segments));
    find_unseen_bytes(study->results);
    TRACE_TRY(warn_of_unseen(study->results, found->unseen_written, "written"));
    return warn_of_unseen(study->results, found->unseen_read, "read");
}

static void release(struct results *results)
{
    array_free(&results->file_io.lines);
    array_free(&results->file_io.ranks);
    array_free(&results->file_io.costs);
    array_free(&results->file_io.segments);
}

const struct analysis file_io_analysis = {ANALYSE_SUMMARY, 0, run, release};
