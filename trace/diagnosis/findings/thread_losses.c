#include <math.h>
#include <string.h>

#include "trace/base/keyed_array.h"
#include "trace/diagnosis/findings/diagnosis.h"

/*
 * Of a thread's work from one fork, barrier or task to the next, in seconds. Waking a team takes
 * some microseconds if it spins and some tens if it sleeps. In the least work, a thread that is
 * woken late also finds its share taken, so that even a difference in work is overhead.
 */
static const double TINY_WORK = 100e-6, LEAST_WORK = 10e-6;

/* For each thread. With fewer, the idleness is more likely that of making the threads. */
static const double FEWEST_PIECES = 20;

/* For about so long the kernel leaves a thread waiting for its turn on a CPU. */
static const double TIME_SLICE = 3e-3;

/* Over many such turns, it gives one thread no more than so many times the CPU time of another. */
static const double MOST_UNFAIRNESS = 2;

/* The waits inside one parallel region on one rank. */
struct region_waits {
    const struct thread_wait_row *lock, *barrier; /* the longest of each, or NULL */
    ARRAY(const struct thread_wait_row *) locks;
    double lock_ticks, barrier_ticks, barriers;
    double long_barrier_ticks; /* at those where a wait is longer than any meeting takes */
    double team_ticks; /* of the region, which in a library has a row for each line that calls it */
};

typedef KEYED_ARRAY(struct region_waits) waits_table;

static uint64_t region_key(uint32_t region, uint32_t rank)
{
    return (uint64_t)region << 32 | rank;
}

static double ticks_of(const struct diagnosis *diagnosis, double seconds)
{
    return seconds * diagnosis->model->defs.ticks_per_second;
}

static trace_status note_lock(struct region_waits *waits, const struct thread_wait_row *row)
{
    if (!waits->lock || row->loss > waits->lock->loss)
        waits->lock = row;
    waits->lock_ticks += row->loss;
    return array_push(&waits->locks, row);
}

static void note_barrier(const struct diagnosis *diagnosis, struct region_waits *waits,
                         const struct thread_wait_row *row)
{
    if (!waits->barrier || row->loss > waits->barrier->loss)
        waits->barrier = row;
    waits->barrier_ticks += row->loss;
    waits->barriers += row->count;
    if (row->loss > row->count * ticks_of(diagnosis, LONGEST_MEETING))
        waits->long_barrier_ticks += row->loss;
}

static trace_status sum_waits(const struct diagnosis *diagnosis, waits_table *table)
{
    const struct thread_results *found = &diagnosis->results->threads;
    struct region_waits *waits;
    for (size_t i = 0; i < found->regions_by_rank.count; i++) {
        const struct parallel_row *row = &found->regions_by_rank.items[i];
        TRY_KEYED_ITEM(waits, table, region_key(row->region, row->rank), (struct region_waits){0});
        waits->team_ticks += row->team_ticks;
    }
    for (size_t i = 0; i < found->waits_by_rank.count; i++) {
        const struct thread_wait_row *row = &found->waits_by_rank.items[i];
        if (row->is_closing || row->parallel_region == NONE)
            continue;
        TRY_KEYED_ITEM(waits, table, region_key(row->parallel_region, row->rank),
                       (struct region_waits){0});
        if (row->is_lock)
            TRACE_TRY(note_lock(waits, row));
        else
            note_barrier(diagnosis, waits, row);
    }
    return TRACE_OK;
}

/* The ticks by which a team's threads work less than its busiest. */
static double uneven_work(const struct parallel_row *row)
{
    return fdim(parallel_row_size(row) * row->most_useful, row->time.useful);
}

/*
 * Long waits at a barrier, beyond what uneven sums of work explain, as when now this thread and now
 * that runs a single block. At most all the work is done by one thread at a time.
 */
static double waiting_by_turns(const struct parallel_row *row, const struct region_waits *waits)
{
    return fdim(fmin(waits->long_barrier_ticks, (parallel_row_size(row) - 1) * row->time.useful),
                uneven_work(row));
}

/*
 * Divides a region's idle ticks among the causes. Threads that take turns at a lock wait as long
 * again at the barrier after it. Idleness that fits no cause, as when the system delays a thread,
 * is left out.
 */
static void explain_idleness(const struct diagnosis *diagnosis, const struct parallel_row *row,
                             const struct region_waits *waits, double ticks[THREAD_CAUSES])
{
    double idle = (double)row->time.imbalance + row->time.scheduling;
    double locked = waits->lock ? (double)row->time.lock_loss : 0;
    double uneven = uneven_work(row);
    ticks[CAUSE_LOCK] = fmin(idle, locked + fmin(locked, fdim(idle, locked + uneven)));
    idle -= ticks[CAUSE_LOCK];
    double pieces = (double)row->executions * row->most_size + waits->barriers + row->tasks;
    double work = (double)row->time.useful / fmax(pieces, 1);
    bool is_frequent =
        row->most_size > 1 && row->executions && pieces >= FEWEST_PIECES * row->most_size;
    /* In a large team, the mean is small even if one thread has much to do. */
    double most_work =
        row->most_useful / fmax((pieces - row->tasks) / row->most_size + row->tasks, 1);
    bool is_slight = is_frequent && work < ticks_of(diagnosis, LEAST_WORK) &&
                     most_work < ticks_of(diagnosis, TINY_WORK);
    bool preempted = diagnosis->placements[row->rank].preempted;
    ticks[CAUSE_UNEVEN] = is_slight ? 0 : fmin(idle, uneven);
    idle -= ticks[CAUSE_UNEVEN];
    /* Threads that lose their CPUs meet far later than a fork or a barrier alone makes them. */
    double most_overhead = preempted ? pieces * ticks_of(diagnosis, TINY_WORK) : idle;
    if (is_frequent && work < ticks_of(diagnosis, TINY_WORK)) {
        double by_turns = preempted ? 0 : fmin(idle, waiting_by_turns(row, waits));
        ticks[CAUSE_UNEVEN] += by_turns;
        ticks[CAUSE_TINY_REGIONS] = fmin(idle - by_turns, most_overhead);
    } else {
        ticks[CAUSE_UNEVEN] += row->tasks ? idle : fmin(idle, waits->barrier_ticks);
    }
}

/* Among equal shares, the thread that gets a CPU first ends sooner by the crowd's size at most. */
static bool is_uneven_in_any_crowd(const struct diagnosis *diagnosis,
                                   const struct parallel_row *row, double threads_per_cpu)
{
    const double margin = 1.25, many_slices = 4;
    double longer = fdim(row->most_useful, row->least_useful) / fmax(row->executions, 1);
    double slices = longer / ticks_of(diagnosis, TIME_SLICE);
    if (slices > many_slices * threads_per_cpu)
        return row->most_useful >
               margin * fmin(threads_per_cpu, MOST_UNFAIRNESS) * row->least_useful;
    /* A short loop that is dealt out on demand goes to whichever thread has the CPU. */
    return slices > 1 && row->busiest_index != NONE &&
           row->most_useful > margin * threads_per_cpu * row->least_useful;
}

/*
 * Other processes take the CPU from now this thread and now that, or more from one than from the
 * others. Only a larger difference in their work than that makes is the code's.
 */
static void allow_for_preemption(const struct diagnosis *diagnosis, const struct parallel_row *row,
                                 double ticks[THREAD_CAUSES])
{
    /* A larger one is more likely that of threads that also sleep in their work. */
    const double most_stretch = 4;
    double stretch = fmin(diagnosis->placements[row->rank].stretch, most_stretch);
    double most_ratio =
        row->busiest_index == NONE ? fmax(stretch, MOST_UNFAIRNESS) : MOST_UNFAIRNESS;
    bool is_real = row->most_useful > most_ratio * row->least_useful;
    ticks[CAUSE_UNEVEN] = is_real ? fmin(ticks[CAUSE_UNEVEN], uneven_work(row)) : 0;
}

/*
 * Threads without a CPU start late, are slow to meet, and are preempted while they hold a lock.
 * What that can explain is moved to the crowding, which also stretches the work itself.
 */
static void explain_by_crowding(const struct diagnosis *diagnosis, const struct parallel_row *row,
                                const struct region_waits *waits, double ticks[THREAD_CAUSES])
{
    double per_cpu = diagnosis->placements[row->rank].threads_per_cpu;
    double whole = row->team_ticks;
    double idle = (double)row->time.imbalance + row->time.scheduling;
    ticks[CAUSE_TINY_REGIONS] = 0;
    if (!is_uneven_in_any_crowd(diagnosis, row, per_cpu))
        ticks[CAUSE_UNEVEN] = 0;
    if (waits->lock &&
        waits->lock->ticks < waits->lock->count * (per_cpu - 1) * ticks_of(diagnosis, TIME_SLICE))
        ticks[CAUSE_LOCK] = 0;
    double stretched = fdim(row->time.useful, whole / per_cpu);
    ticks[CAUSE_CROWDING] = fmin(stretched + fdim(idle, ticks[CAUSE_UNEVEN] + ticks[CAUSE_LOCK]),
                                 whole * (1 - 1 / per_cpu));
}

static trace_status add_loss(struct diagnosis *diagnosis, struct thread_loss loss, double ticks)
{
    if (!(ticks > 0))
        return TRACE_OK;
    const struct rank_placement *placement = &diagnosis->placements[loss.rank];
    struct rank_losses *sums = &diagnosis->threads.ranks[loss.rank];
    loss.seconds = ticks / ticks_of(diagnosis, sums->threads);
    loss.latent = loss.cause != CAUSE_CROWDING && placement->on_one_cpu && placement->cpus == 1;
    if (!loss.latent) {
        sums->seconds[loss.cause] += loss.seconds;
        sums->all += loss.seconds;
    }
    return array_push(&diagnosis->threads.list, loss);
}

/*
 * Each lock has its part of the loss. A library's region has a row for each line that calls it, and
 * so have its locks: there the longest stands for all.
 */
static trace_status add_locks(struct diagnosis *diagnosis, const struct parallel_row *row,
                              const struct region_waits *waits, double ticks)
{
    bool has_other_rows = row->team_ticks < waits->team_ticks;
    for (size_t i = 0; ticks > 0 && i < (has_other_rows ? 1 : waits->locks.count); i++) {
        const struct thread_wait_row *lock = has_other_rows ? waits->lock : waits->locks.items[i];
        double part = has_other_rows ? 1 : lock->loss / fmax(waits->lock_ticks, 1);
        struct thread_loss loss = {CAUSE_LOCK, row->rank, .region = row, .wait = lock,
                                   .wait_ticks = part * row->time.lock_loss};
        TRACE_TRY(add_loss(diagnosis, loss, part * ticks));
    }
    return TRACE_OK;
}

static trace_status add_region(struct diagnosis *diagnosis, const struct parallel_row *row,
                               const struct region_waits *waits)
{
    double ticks[THREAD_CAUSES] = {0};
    explain_idleness(diagnosis, row, waits, ticks);
    if (diagnosis->placements[row->rank].threads_per_cpu > 1)
        explain_by_crowding(diagnosis, row, waits, ticks);
    else if (diagnosis->placements[row->rank].stretch > 0)
        allow_for_preemption(diagnosis, row, ticks);
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++) {
        if (cause == CAUSE_LOCK)
            continue;
        struct thread_loss loss = {cause, row->rank, .region = row, .barriers = waits->barriers};
        bool at_barrier = cause == CAUSE_UNEVEN
                              ? waits->barrier_ticks > ticks[cause] / 2
                              : waits->barriers > 2.0 * row->executions * row->most_size;
        if (at_barrier) {
            loss.wait = waits->barrier;
            loss.wait_ticks = loss.wait->loss * (row->team_ticks / fmax(waits->team_ticks, 1));
        }
        TRACE_TRY(add_loss(diagnosis, loss, ticks[cause]));
    }
    return add_locks(diagnosis, row, waits, ticks[CAUSE_LOCK]);
}

static trace_status add_regions(struct diagnosis *diagnosis, waits_table *table)
{
    const struct thread_results *found = &diagnosis->results->threads;
    TRACE_TRY(sum_waits(diagnosis, table));
    for (size_t i = 0; i < found->regions_by_rank.count; i++) {
        const struct parallel_row *row = &found->regions_by_rank.items[i];
        if (row->most_size > diagnosis->threads.ranks[row->rank].threads)
            continue;
        struct region_waits waits =
            table->items[map_get(&table->indexes, region_key(row->region, row->rank))];
        double part = row->team_ticks / fmax(waits.team_ticks, 1);
        waits.barriers *= part;
        waits.barrier_ticks *= part;
        waits.long_barrier_ticks *= part;
        TRACE_TRY(add_region(diagnosis, row, &waits));
    }
    return TRACE_OK;
}

/*
 * Threads that run only for a moment could share the rest of the work too, if the user's own code
 * starts them and there are CPUs for them.
 */
static void count_threads(struct diagnosis *diagnosis)
{
    const struct thread_results *found = &diagnosis->results->threads;
    struct rank_losses *ranks = diagnosis->threads.ranks;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        ranks[rank].threads = later(diagnosis->placements[rank].threads, 1);
    for (size_t i = 0; i < found->regions_by_rank.count; i++) {
        const struct parallel_row *row = &found->regions_by_rank.items[i];
        uint32_t share = diagnosis->placements[row->rank].share;
        ranks[row->rank].forks = true;
        if (!context_library(diagnosis->model, row->context))
            ranks[row->rank].threads =
                later(ranks[row->rank].threads, earlier(row->most_size, share ? share : NONE));
    }
}

double serial_working_threads(const struct diagnosis *diagnosis, const struct serial_row *row)
{
    uint32_t all = diagnosis->results->threads.ranks.items[row->rank].threads;
    return fmax(all - (double)row->idle / later(row->ticks, 1), 1);
}

static trace_status add_serial_sections(struct diagnosis *diagnosis)
{
    const struct thread_results *found = &diagnosis->results->threads;
    for (size_t i = 0; i < found->serial_by_rank.count; i++) {
        const struct serial_row *row = &found->serial_by_rank.items[i];
        /* A parallel region that was not recorded would pass for one. */
        if (definitions_property(&diagnosis->model->defs, row->rank, PROPERTY_OPENMP_UNRECORDED))
            continue;
        const struct rank_placement *placement = &diagnosis->placements[row->rank];
        double threads = diagnosis->threads.ranks[row->rank].threads, usable = threads;
        if (placement->threads_per_cpu > 1 && placement->cpus > 1)
            usable = fmin(usable, placement->cpus);
        double unused = fdim(1, serial_working_threads(diagnosis, row) / usable);
        struct thread_loss loss = {row->is_inside ? CAUSE_UNEVEN : CAUSE_SERIAL, row->rank,
                                   .serial = row};
        TRACE_TRY(add_loss(diagnosis, loss,
                           threads * row->ticks * unused * file_losses_spare(diagnosis, row)));
    }
    return TRACE_OK;
}

double thread_losses_blame(const struct thread_losses *losses, uint32_t rank,
                           enum thread_cause cause)
{
    const struct rank_losses *own = &losses->ranks[rank];
    return own->all > 0 ? own->saved * own->seconds[cause] / own->all : 0;
}

/* Causes on different ranks hide each other, so the saving from all of them is shared out. */
static void find_savings(struct diagnosis *diagnosis)
{
    struct thread_losses *losses = &diagnosis->threads;
    double longest = 0, all = 0, parts[THREAD_CAUSES] = {0};
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        longest = fmax(longest, diagnosis_compute(diagnosis, rank) - losses->ranks[rank].all);
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        losses->ranks[rank].saved = fdim(diagnosis_compute(diagnosis, rank), longest);
        all += losses->ranks[rank].saved;
        for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++) {
            parts[cause] += thread_losses_blame(losses, rank, cause);
            losses->mean[cause] += losses->ranks[rank].seconds[cause] / diagnosis->recorded_ranks;
        }
    }
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES && all > 0; cause++)
        losses->saving[cause] = fdim(diagnosis->most_compute, longest) * parts[cause] / all;
}

trace_status thread_losses_measure(struct diagnosis *diagnosis)
{
    TRACE_TRY(allocate_items(diagnosis->threads.ranks, diagnosis->ranks));
    count_threads(diagnosis);
    waits_table table = {0};
    trace_status status = add_regions(diagnosis, &table);
    for (size_t i = 0; i < table.count; i++)
        array_free(&table.items[i].locks);
    keyed_free(&table);
    TRACE_TRY(status);
    TRACE_TRY(add_serial_sections(diagnosis));
    find_savings(diagnosis);
    return TRACE_OK;
}

void thread_losses_free(struct thread_losses *losses)
{
    array_free(&losses->list);
    free(losses->ranks);
}

/* A finding about the ranks' imbalance has counted what lies above the mean computation. */
double thread_losses_stake(const struct diagnosis *diagnosis, enum thread_cause cause)
{
    const struct thread_losses *losses = &diagnosis->threads;
    return diagnosis->imbalance_counted ? fmin(losses->saving[cause], losses->mean[cause])
                                        : losses->saving[cause];
}

bool loss_is_chosen(const struct thread_loss *loss, const struct loss_choice *choice)
{
    uint32_t segment = loss->serial ? loss->serial->segment : loss->region->segment;
    return loss->cause == choice->cause && loss->latent == choice->latent &&
           (choice->segment == NONE || choice->segment == segment) && choice->rank_count &&
           bsearch(&loss->rank, choice->ranks, choice->rank_count, sizeof loss->rank,
                   compare_indexes);
}

/* Equal for the paths that end at one line. */
static uint64_t construct_key(const struct model *model, uint32_t region, uint32_t context)
{
    struct place place = place_of_context(model, construct_frame(model, context));
    uint64_t parts[] = {region, (uintptr_t)place.file, place.line, (uintptr_t)place.offset};
    return hash_bytes(0, parts, sizeof parts);
}

static uint64_t place_key(const struct model *model, const struct thread_loss *loss)
{
    const struct serial_row *serial = loss->serial;
    if (serial)
        return hash_combine(construct_key(model, serial->from.region, serial->from.context),
                            construct_key(model, serial->to.region, serial->to.context));
    return loss->cause == CAUSE_LOCK
               ? construct_key(model, loss->wait->region, loss->wait->context)
               : construct_key(model, loss->region->region, loss->region->context);
}

typedef KEYED_ARRAY(struct thread_place) place_table;

static trace_status sum_places(const struct diagnosis *diagnosis, const struct loss_choice *choice,
                               place_table *table, double *all)
{
    for (size_t i = 0; i < diagnosis->threads.list.count; i++) {
        const struct thread_loss *loss = &diagnosis->threads.list.items[i];
        if (!loss_is_chosen(loss, choice))
            continue;
        struct thread_place *place;
        TRY_KEYED_ITEM(place, table, place_key(diagnosis->model, loss),
                       (struct thread_place){.worst = loss});
        if (loss->seconds > place->worst->seconds)
            place->worst = loss;
        place->share += loss->seconds;
        *all += loss->seconds;
    }
    return TRACE_OK;
}

static int costliest_first(const void *left, const void *right)
{
    const struct thread_place *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->worst, b->worst);
}

trace_status thread_losses_places(const struct diagnosis *diagnosis,
                                  const struct loss_choice *choice,
                                  struct thread_place places[THREAD_PLACES])
{
    place_table table = {0};
    double all = 0;
    trace_status status = sum_places(diagnosis, choice, &table, &all);
    array_sort(&table, costliest_first);
    for (size_t i = 0; i < THREAD_PLACES; i++)
        places[i] = i < table.count
                        ? (struct thread_place){table.items[i].worst, table.items[i].share / all}
                        : (struct thread_place){0};
    keyed_free(&table);
    return status;
}
