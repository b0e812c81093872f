#include "trace/model/totals.h"

#include "trace/model/threads.h"

static uint64_t mpi_until(const struct totalled_part *part, uint64_t time)
{
    return ticks_share(part->mpi, clamped(time, part->begin, part->end) - part->begin,
                       part->end - part->begin);
}

struct stretch_time thread_totals_between(const struct thread_totals *totals, uint64_t begin,
                                          uint64_t end)
{
    const struct totalled_part *parts = totals->parts.items;
    struct stretch_time time = {0};
    if (!parts || end <= begin)
        return time;
    for (size_t i = gallop(&parts->end, sizeof *parts, 0, totals->parts.count, begin, 0);
         i < totals->parts.count && parts[i].begin < end; i++) {
        uint64_t mpi = mpi_until(&parts[i], end) - mpi_until(&parts[i], begin);
        time.mpi += mpi;
        *(parts[i].is_unrecorded ? &time.unrecorded : &time.compute) +=
            overlap(parts[i].begin, parts[i].end, begin, end) - mpi;
    }
    return time;
}

struct stretch_time thread_totals_outside(const struct thread_totals *totals, const gap_array *gaps,
                                          uint64_t begin, uint64_t end)
{
    struct stretch_time sum = {0};
    for (uint64_t from, to; totals->parts.count && end > begin &&
                            gaps_take_last_part(gaps, begin, &end, &from, &to);) {
        struct stretch_time time = thread_totals_between(totals, from, to);
        sum = (struct stretch_time){sum.compute + time.compute, sum.mpi + time.mpi,
                                    sum.unrecorded + time.unrecorded};
    }
    return sum;
}

struct site_total *thread_totals_of_site(const struct thread_totals *totals, uint32_t site)
{
    /* This runs several times for each call, so it spares the calls that bsearch() makes. */
    struct site_total *found = totals->sites.items;
    size_t count = totals->sites.count;
    for (; count > 1; count -= count / 2)
        found += found[count / 2].site <= site ? count / 2 : 0;
    return count && found->site == site ? found : NULL;
}

static void add_site(struct site_total *sum, const struct site_total *more)
{
    sum->calls += more->calls;
    sum->ticks += more->ticks;
    sum->bytes += more->bytes;
    sum->tiny_messages += more->tiny_messages;
    sum->polling += more->polling;
    sum->io_wait += more->io_wait;
    sum->unmatched += more->unmatched;
    uint64_t longest = sum->longest_end - sum->longest_begin,
             other = more->longest_end - more->longest_begin;
    if (other > longest || (other == longest && more->longest_begin < sum->longest_begin)) {
        sum->longest_begin = more->longest_begin;
        sum->longest_end = more->longest_end;
    }
}

void thread_totals_join_sites(struct thread_totals *totals)
{
    struct site_total *sites = totals->sites.items;
    size_t kept = 0;
    array_sort(&totals->sites, compare_indexes);
    for (size_t i = 0; i < totals->sites.count; i++)
        if (kept && sites[kept - 1].site == sites[i].site)
            add_site(&sites[kept - 1], &sites[i]);
        else
            sites[kept++] = sites[i];
    totals->sites.count = kept;
}

void thread_totals_clear_rows(struct thread_totals *totals)
{
    array_free(&totals->sites);
    array_free(&totals->pairs);
    array_free(&totals->usage);
    array_free(&totals->peers);
    array_free(&totals->sizes);
    array_free(&totals->collectives);
    array_free(&totals->accesses);
    array_free(&totals->transfers);
    array_free(&totals->handles);
    array_free(&totals->file_calls);
    array_free(&totals->visits);
    array_free(&totals->teams);
    array_free(&totals->counters);
}

void thread_totals_free(struct thread_totals *totals)
{
    thread_totals_clear_rows(totals);
    array_free(&totals->stretches);
    array_free(&totals->samples);
    array_free(&totals->parts);
    array_free(&totals->steps);
    array_free(&totals->unmatched);
}
