/* Time, bytes and bandwidth for each file. */
#include <math.h>

#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

/* While one thread goes through a rank, a file's row also holds that rank's share. */
struct file_entry {
    struct file_row row;
    uint32_t rank, location;
    uint64_t busy_ticks, busy_until;
};

static void fold_files(void *into, const void *from)
{
    struct file_row *row = into;
    const struct file_row *other = from;
    row->ranks += other->ranks;
    io_sums_add(&row->sums, &other->sums);
    row->busiest_ticks = later(row->busiest_ticks, other->busiest_ticks);
}

static uint64_t waiting_within(const struct rank *rank, uint32_t index, uint64_t from, uint64_t to)
{
    const struct call *call = index == NONE ? NULL : &rank->calls.items[index];
    return call && call->pattern == PATTERN_WAIT_AT_FILE
               ? overlap(call->enter, call->enter + call_waiting(rank, call), from, to)
               : 0;
}

/* An operation's time from a moment on, less the waiting for a late rank in its calls. */
static uint64_t ticks_since(const struct rank *rank, const struct io_operation *io, uint64_t from)
{
    from = clamped(from, io->begin, io->end);
    return io->end - from - waiting_within(rank, io->done, from, io->end) -
           (io->call == io->done ? 0 : waiting_within(rank, io->call, from, io->end));
}

static void join_rank(struct file_entry *entry, uint32_t rank)
{
    if (entry->row.ranks && entry->rank == rank)
        return;
    entry->row.ranks++;
    entry->rank = rank;
    entry->busy_ticks = entry->busy_until = 0;
}

static void add_transfers(struct file_entry *entry, uint32_t rank, struct transfer_total transfers)
{
    struct io_sums *sums = &entry->row.sums;
    join_rank(entry, rank);
    entry->busy_ticks += transfers.ticks;
    entry->row.busiest_ticks = later(entry->row.busiest_ticks, entry->busy_ticks);
    bool reads = transfers.kind == IO_READ;
    *(reads ? &sums->reads : &sums->writes) += transfers.count;
    *(reads ? &sums->read_bytes : &sums->written_bytes) += transfers.bytes;
    *(reads ? &sums->read_ticks : &sums->write_ticks) += transfers.ticks;
    io_sums_add_size(sums, transfers.bytes, transfers.count);
}

/* Operations come in order of their start. Where they overlap, the time counts once. */
static void add_transfer(struct file_entry *entry, const struct model *model, uint32_t rank,
                         const struct io_operation *io)
{
    join_rank(entry, rank);
    uint64_t ticks = ticks_since(model_rank(model, rank), io, entry->busy_until);
    entry->busy_until = later(entry->busy_until, io->end);
    add_transfers(entry, rank, (struct transfer_total){io->file, io->kind, 1, io->bytes, ticks});
}

/* The totalled operations on all files are taken to wait for the same share of their time. */
static double busy_share(const struct model *model, const struct rank *rank,
                         const struct timeline *line)
{
    double ticks = 1, waiting = 0;
    ARRAY_EACH (total, line->totals.transfers)
        ticks += total->ticks;
    for (uint32_t i = line->first_wait; i < line->end_wait; i++) {
        const struct call *call = &rank->calls.items[rank->waits.items[i].call];
        if (call->pattern == PATTERN_WAIT_AT_FILE)
            waiting +=
                fdim(call_scale_waiting(model, rank, line, call).all, call_waiting(rank, call));
    }
    return fdim(1, waiting / ticks);
}

static trace_status add_totalled_transfers(struct tally *tally, uint32_t location, unsigned worker)
{
    const struct model *model = tally->study->model;
    const struct timeline *line = model_timeline(model, location);
    uint32_t number = model->defs.locations.items[location].rank;
    double busy =
        line->totals.transfers.count ? busy_share(model, model_rank(model, number), line) : 1;
    ARRAY_EACH (total, line->totals.transfers) {
        struct file_entry *entry = tally_row(tally, worker, total->file);
        if (!entry)
            return TRACE_NO_MEMORY;
        entry->row.file = total->file;
        if (total->kind == IO_OTHER)
            entry->row.sums.other_ticks += busy * total->ticks;
        else
            add_transfers(entry, number,
                          (struct transfer_total){total->file, total->kind, total->count,
                                                  total->bytes, busy * total->ticks});
    }
    return TRACE_OK;
}

/* Threads work side by side, so the busiest one gives its rank's time. */
static trace_status add_file_calls(struct tally *tally, uint32_t location, unsigned worker,
                                   const file_call_array *calls)
{
    const struct model *model = tally->study->model;
    for (size_t i = 0; i < calls->count; i++) {
        const struct file_call *call = &calls->items[i];
        struct file_entry *entry = tally_row(tally, worker, call->file);
        if (!entry)
            return TRACE_NO_MEMORY;
        entry->row.file = call->file;
        io_sums_add_call(&entry->row.sums, call);
        if (call->action != FILE_READ && call->action != FILE_WRITE && !call->bytes)
            continue;
        join_rank(entry, model->defs.locations.items[location].rank);
        entry->busy_ticks = (entry->location == location ? entry->busy_ticks : 0) + call->ticks;
        entry->location = location;
        entry->row.busiest_ticks = later(entry->row.busiest_ticks, entry->busy_ticks);
    }
    return TRACE_OK;
}

static trace_status count_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct rank *rank = model_rank(tally->study->model, number);
    for (size_t i = 0; i < rank->io.count; i++) {
        const struct io_operation *io = &rank->io.items[i];
        struct file_entry *entry = tally_row(tally, worker, io->file);
        if (!entry)
            return TRACE_NO_MEMORY;
        entry->row.file = io->file;
        if (io->kind == IO_OTHER)
            entry->row.sums.other_ticks += ticks_since(rank, io, 0);
        else
            add_transfer(entry, tally->study->model, number, io);
    }
    RANK_EACH_LOCATION (location, &tally->study->model->defs, number) {
        const struct timeline *line = model_timeline(tally->study->model, location);
        TRACE_TRY(add_totalled_transfers(tally, location, worker));
        TRACE_TRY(add_file_calls(tally, location, worker, &line->file_calls));
        TRACE_TRY(add_file_calls(tally, location, worker, &line->totals.file_calls));
    }
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    ARRAY(struct file_entry) entries = {0};
    trace_status status = tally_ranks(study, &entries, fold_files, count_rank);
    for (size_t i = 0; i < entries.count && status == TRACE_OK; i++) {
        struct file_row row = entries.items[i].row;
        double seconds = model_seconds(study->model, row.busiest_ticks);
        row.bandwidth = row.busiest_ticks ? (double)io_bytes(&row.sums) / seconds : NAN;
        status = array_push(&study->results->files, row);
    }
    array_free(&entries);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->files);
}

const struct analysis io_analysis = {ANALYSE_SUMMARY, 0, run, release};
