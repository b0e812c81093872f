#include "trace/diagnosis/findings/diagnosis.h"

/* A line of progress now and then explains no waiting. Small writes that are synced do. */
static const double LEAST_BYTES = 4 << 10, LEAST_BYTES_A_SECOND = 32 << 10;

/* The kernel is seldom slower. More of its time is something else, such as page faults. */
static const double KERNEL_SECONDS_A_CALL = 50e-6, KERNEL_BYTES_A_SECOND = 50e6;

/* What computes for a rank may itself have only this part of a core. */
static const double LEAST_PART_OF_CORE = 1.0 / 8;

/* The process's CPU time is read only so often, in parts of the run so far and in seconds. */
static const double READING_PART = 0.1, SHORTEST_READING = 0.02, LONGEST_READING = 0.9;

static bool has_device(const struct results *results, uint32_t rank)
{
    return results->devices.ranks.count &&
           bsearch(&rank, results->devices.ranks.items, results->devices.ranks.count, sizeof rank,
                   compare_indexes);
}

/* Whether the process used enough CPU time beside this thread's to account for its blocking. */
static bool has_workers(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct model *model = diagnosis->model;
    const struct results *results = diagnosis->results;
    const struct profile *profile = &results->profile;
    const struct resource_row *used =
        profile->resources.count && !rank_has_team(results, rank)
            ? bsearch(&rank, profile->resources.items, profile->resources.count, sizeof *used,
                      compare_indexes)
            : NULL;
    if (!used)
        return false;
    const struct off_cpu_rank *own = &results->off_cpu.ranks.items[rank];
    double between_readings =
        fmin(SHORTEST_READING + READING_PART * model_moment(model, model->end), LONGEST_READING);
    double others = used->in_run[RESOURCE_CPU_TIME] / 1e9 -
                    diagnosis_seconds(diagnosis, own->running) -
                    (model->windowed ? 2 : 0.5) * between_readings;
    return others > LEAST_PART_OF_CORE * diagnosis_seconds(diagnosis, own->all.blocked);
}

static double system_time_in_io(const struct diagnosis *diagnosis, const struct off_cpu_time *time)
{
    return fmin(diagnosis_seconds(diagnosis, time->system),
                KERNEL_SECONDS_A_CALL * time->io_calls +
                    off_cpu_bytes(time) / KERNEL_BYTES_A_SECOND);
}

static int compare_rows(const void *left, const void *right)
{
    const struct off_cpu_row *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->segment, b->segment);
}

const struct off_cpu_row *off_cpu_in_segment(const struct results *results, uint32_t rank,
                                             uint32_t segment)
{
    const struct off_cpu_row key = {.rank = rank, .segment = segment};
    return results->off_cpu.segments_by_rank.count
               ? bsearch(&key, results->off_cpu.segments_by_rank.items,
                         results->off_cpu.segments_by_rank.count, sizeof key, compare_rows)
               : NULL;
}

struct stall stall_of_row(const struct diagnosis *diagnosis, const struct off_cpu_row *row)
{
    const struct off_cpu_time *time = &row->time;
    double blocked = diagnosis_seconds(diagnosis, time->blocked - time->for_threads),
           system = system_time_in_io(diagnosis, time);
    /* What the records of file I/O explain has its own finding. */
    struct io_segment_row io = file_io_in_segment(diagnosis->results, row->rank, row->segment);
    double in_files = diagnosis_seconds(diagnosis, io.ticks - io.format_ticks);
    bool has_all_bytes = io.bytes_read + io.bytes_written >= off_cpu_bytes(time) / 2;
    system = fdim(system, fdim(in_files, blocked));
    blocked = fdim(blocked, in_files);
    /* A short command beside a long sleep explains none of it. */
    double children = diagnosis_seconds(diagnosis, time->children);
    struct stall stall = {.bytes_read = time->bytes_read, .bytes_written = time->bytes_written};
    if (children > LEAST_PART_OF_CORE * blocked) {
        stall.for_children = blocked;
        stall.of_children = children;
        blocked = 0;
    }
    stall.blocked = blocked;
    if (!has_all_bytes &&
        off_cpu_bytes(time) >= fmax(LEAST_BYTES, LEAST_BYTES_A_SECOND * (blocked + system))) {
        stall.system = system;
        stall.in_io = blocked + system;
        return stall;
    }
    if (stall.for_children > 0)
        return stall;
    if (has_device(diagnosis->results, row->rank))
        return (struct stall){0};
    return has_workers(diagnosis, row->rank) ? (struct stall){.for_workers = blocked} : stall;
}

static void stall_add(struct stall *sum, const struct stall *more, double weight)
{
    sum->blocked += weight * more->blocked;
    sum->system += weight * more->system;
    sum->in_io += weight * more->in_io;
    sum->bytes_read += weight * more->bytes_read;
    sum->bytes_written += weight * more->bytes_written;
    sum->for_workers += weight * more->for_workers;
    sum->for_children += weight * more->for_children;
    sum->of_children += weight * more->of_children;
}

/* A loop's first pass comes from another call, so one section lies in segments with one end. */
struct stall stall_around_section(const struct diagnosis *diagnosis,
                                  const struct serial_row *section)
{
    const struct off_cpu_results *found = &diagnosis->results->off_cpu;
    const struct segment *segments = diagnosis->model->segments.items;
    const struct off_cpu_row *row =
        off_cpu_in_segment(diagnosis->results, section->rank, section->segment);
    if (!row)
        return (struct stall){0};
    struct stall sum = stall_of_row(diagnosis, row);
    /* Most sections have none to speak of, and are spared the search. */
    if (stall_seconds(&sum) <
        diagnosis_seconds(diagnosis, section->longest.end - section->longest.begin) / 10)
        return sum;
    const struct off_cpu_row *first = found->segments_by_rank.items,
                             *end = first + found->segments_by_rank.count, *other = row;
    while (other > first && other[-1].rank == section->rank)
        other--;
    for (; other < end && other->rank == section->rank; other++)
        if (other != row && segments[other->segment].to == segments[row->segment].to) {
            struct stall stall = stall_of_row(diagnosis, other);
            stall_add(&sum, &stall, 1);
        }
    return sum;
}

trace_status stalls_measure(struct diagnosis *diagnosis)
{
    const struct off_cpu_results *found = &diagnosis->results->off_cpu;
    TRACE_TRY(allocate_items(diagnosis->stalls.ranks, diagnosis->ranks));
    for (size_t i = 0; i < found->segments_by_rank.count; i++) {
        const struct off_cpu_row *row = &found->segments_by_rank.items[i];
        struct stall stall = stall_of_row(diagnosis, row);
        stall_add(&diagnosis->stalls.ranks[row->rank], &stall, 1);
    }
    return TRACE_OK;
}

struct stall stall_mean(const struct diagnosis *diagnosis, const struct finding *finding,
                        bool blamed)
{
    double count = blamed ? finding->ranks.count : diagnosis->compared_ranks - finding->ranks.count;
    struct stall mean = {0};
    for (uint32_t rank = 0; rank < diagnosis->ranks && count > 0; rank++)
        if (finding_blames(finding, rank) == blamed &&
            (blamed || diagnosis_compares(diagnosis, rank)))
            stall_add(&mean, &diagnosis->stalls.ranks[rank], 1 / count);
    return mean;
}

trace_status stalls_find_segment(const struct diagnosis *diagnosis, const struct finding *finding,
                                 uint32_t *segment)
{
    const struct off_cpu_results *found = &diagnosis->results->off_cpu;
    double *sums, most = 0;
    TRACE_TRY(allocate_items(sums, diagnosis->model->segments.count));
    *segment = NONE;
    for (size_t i = 0; i < found->segments_by_rank.count; i++) {
        const struct off_cpu_row *row = &found->segments_by_rank.items[i];
        if (!finding_blames(finding, row->rank))
            continue;
        struct stall stall = stall_of_row(diagnosis, row);
        if ((sums[row->segment] += stall_seconds(&stall)) > most) {
            most = sums[row->segment];
            *segment = row->segment;
        }
    }
    free(sums);
    return TRACE_OK;
}
