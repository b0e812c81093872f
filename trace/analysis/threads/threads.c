/* The time of each thread, the hybrid efficiencies, and where in the program threads are idle. */
#include <math.h>

#include "trace/analysis/over_time.h"
#include "trace/analysis/threads/account.h"

void thread_time_add(struct thread_time *sum, const struct thread_time *other)
{
    sum->useful += other->useful;
    sum->mpi += other->mpi;
    sum->mpi_idle += other->mpi_idle;
    sum->serial += other->serial;
    sum->imbalance += other->imbalance;
    sum->scheduling += other->scheduling;
    sum->waiting += other->waiting;
    sum->lock_waiting += other->lock_waiting;
    sum->lock_loss += other->lock_loss;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

struct hybrid_efficiency hybrid_efficiency_of(const struct thread_time *time)
{
    uint64_t all = thread_time_all(time), in_teams = all - time->serial;
    uint64_t balanced = in_teams - time->imbalance, left = balanced - time->scheduling;
    return (struct hybrid_efficiency){ratio(time->useful, all), ratio(left, all),
                                      ratio(in_teams, all), ratio(balanced, in_teams),
                                      ratio(left, balanced)};
}

struct thread_tallies {
    const struct model *model;
    uint64_t bin_count;
    struct tally ranks, threads, regions, waits, serial, bins;
};

static trace_status add_constructs(struct thread_tallies *tallies, unsigned worker,
                                   const struct account *account)
{
    const struct construct_rows *rows = &account->constructs;
    for (size_t i = 0; i < rows->regions.count; i++)
        if (rows->regions.items[i].most_size)
            TRACE_TRY(tally_add(&tallies->regions, worker, tally_key(account->number, i),
                                &rows->regions.items[i]));
    for (size_t i = 0; i < rows->waits.count; i++)
        if (rows->waits.items[i].ticks)
            TRACE_TRY(tally_add(&tallies->waits, worker, tally_key(account->number, i),
                                &rows->waits.items[i]));
    for (size_t i = 0; i < rows->serial.count; i++)
        if (rows->serial.items[i].idle)
            TRACE_TRY(tally_add(&tallies->serial, worker, tally_key(account->number, i),
                                &rows->serial.items[i]));
    return TRACE_OK;
}

static trace_status add_rows(struct thread_tallies *tallies, unsigned worker,
                             const struct account *account, const struct thread_bin *bins)
{
    const struct model *model = tallies->model;
    struct rank_threads_row rank = {
        account->threads, {.mpi_idle = account_outside(account, model->begin, model->end)}};
    for (uint32_t i = 0; i < account->timelines; i++) {
        const struct thread_row *row = &account->rows[i];
        if (row->counts)
            thread_time_add(&rank.time, &row->time);
        if (model->defs.locations.items[row->location].is_thread)
            TRACE_TRY(tally_add(&tallies->threads, worker, row->location, row));
    }
    for (uint64_t i = 0; i < tallies->bin_count; i++)
        TRACE_TRY(tally_add(&tallies->bins, worker, i, &bins[i]));
    TRACE_TRY(add_constructs(tallies, worker, account));
    return tally_add(&tallies->ranks, worker, account->number, &rank);
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct thread_tallies *tallies = context;
    struct account account;
    struct thread_bin *bins;
    if (model_rank(tallies->model, number)->missing)
        return tally_add(&tallies->ranks, worker, number, &(struct rank_threads_row){0});
    TRACE_TRY(allocate_items(bins, tallies->bin_count));
    trace_status status = account_rank(&account, tallies->model, number, bins, tallies->bin_count);
    if (status == TRACE_OK)
        status = add_rows(tallies, worker, &account, bins);
    account_free(&account);
    free(bins);
    return status;
}

static void fold_bins(void *into, const void *from)
{
    thread_time_add(&((struct thread_bin *)into)->time, &((const struct thread_bin *)from)->time);
}

static bool find_openmp(const struct study *study)
{
    uint64_t found = 0;
    for (uint32_t rank = study->model->first_rank; rank < study->model->end_rank; rank++)
        found |= model_rank(study->model, rank)->team_threads > 0;
    team_reduce(study->team, &found, 1, TEAM_MAX);
    return found && !study->model->flaws[FLAW_UNKNOWN_TEAMS];
}

static bool has_several_threads(const struct definitions *defs)
{
    for (size_t i = 0; i < defs->ranks.count; i++) {
        const struct process *process = &defs->ranks.items[i];
        if (process->locations > 1 && defs->locations.items[process->first_location + 1].is_thread)
            return true;
    }
    return false;
}

static trace_status run(struct study *study)
{
    struct thread_results *found = &study->results->threads;
    found->efficiency = hybrid_efficiency_of(&found->all);
    found->has_openmp = find_openmp(study);
    if (!found->has_openmp && !has_several_threads(&study->model->defs))
        return TRACE_OK;
    bool wants_bins = found->has_openmp && study->results->analysed & ANALYSE_OVER_TIME;
    struct thread_tallies tallies = {study->model,
                                     wants_bins ? over_time_bins(study) : 0,
                                     TALLY(&found->ranks, NULL),
                                     TALLY(&found->threads, NULL),
                                     TALLY(&found->regions_by_rank, NULL),
                                     TALLY(&found->waits_by_rank, NULL),
                                     TALLY(&found->serial_by_rank, NULL),
                                     TALLY(&found->over_time, fold_bins)};
    TRACE_TRY(tally_fill(study, measure_rank, &tallies, &tallies.ranks, &tallies.threads,
                         &tallies.regions, &tallies.waits, &tallies.serial, &tallies.bins));
    for (size_t i = 0; i < found->ranks.count; i++) {
        thread_time_add(&found->all, &found->ranks.items[i].time);
        found->most_threads = later(found->most_threads, found->ranks.items[i].threads);
    }
    if (found->has_openmp && study->results->coverage.level <= COVERAGE_PARTIAL)
        found->efficiency = hybrid_efficiency_of(&found->all);
    return construct_rows_sum(study->model, found);
}

static void release(struct results *results)
{
    struct thread_results *found = &results->threads;
    array_free(&found->ranks);
    array_free(&found->threads);
    array_free(&found->regions);
    array_free(&found->regions_by_rank);
    array_free(&found->serial);
    array_free(&found->serial_by_rank);
    array_free(&found->waits);
    array_free(&found->waits_by_rank);
    array_free(&found->over_time);
}

const struct analysis threads_analysis = {ANALYSE_THREADS, ANALYSE_SUMMARY, run, release};
