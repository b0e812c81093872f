/* Time in MPI-IO. At stake is the most that one rank spends there, as far as it holds up the run.
 */
#include <math.h>

#include "trace/diagnosis/findings/diagnosis.h"

enum { SMALL_OPERATION = 64 << 10 };

/* Of the line that is longest in reading or writing. Opening a file is always collective. */
static bool transfers_collectively(const struct diagnosis *diagnosis)
{
    const struct call_row *longest = NULL;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (site_region(diagnosis->model, row->site)->group == GROUP_FILE && row->bytes &&
            (!longest || row->ticks > longest->ticks))
            longest = row;
    }
    return longest && site_region(diagnosis->model, longest->site)->traits & TRAIT_FILE_COLLECTIVE;
}

/* Whether most of the time is at lines that each rank calls once, and so cannot call less often. */
static bool is_in_single_calls(const struct diagnosis *diagnosis)
{
    double seconds = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (call_row_group(diagnosis->model, row) == GROUP_FILE && row->calls <= row->spread.ranks)
            seconds += diagnosis_site_busy_time(diagnosis, row).value;
    }
    return !diagnosis->model->windowed &&
           seconds > diagnosis_busy_time(diagnosis, GROUP_BIT(GROUP_FILE)).value / 2;
}

static enum problem problem_of(const struct diagnosis *diagnosis, const struct finding *finding,
                               const struct file_row *file)
{
    bool once = is_in_single_calls(diagnosis);
    if (file && file->sums.other_ticks > io_ticks(&file->sums) / 2)
        return once ? PROBLEM_IO_SLOW_CALL : PROBLEM_IO_OVERHEAD;
    if (!file || io_bytes(&file->sums) < SMALL_OPERATION * (file->sums.reads + file->sums.writes))
        return once                                ? PROBLEM_IO_SLOW_CALL
               : transfers_collectively(diagnosis) ? PROBLEM_IO_SMALL_COLLECTIVE
                                                   : PROBLEM_IO_SMALL_INDEPENDENT;
    /* A file for each rank also has one rank. */
    return file->ranks == 1 && finding->ranks.count == 1 && diagnosis->ranks > 1
               ? PROBLEM_IO_ON_ONE_RANK
               : PROBLEM_IO_BYTES;
}

static trace_status say_file(const struct diagnosis *diagnosis, struct finding *finding)
{
    const struct file_row *file = NULL;
    for (size_t i = 0; i < diagnosis->results->files.count; i++) {
        const struct file_row *row = &diagnosis->results->files.items[i];
        if (file_is_of_mpi(&diagnosis->model->defs, row->file) &&
            (!file || io_ticks(&row->sums) > io_ticks(&file->sums)))
            file = row;
    }
    if (!file)
        return finding_advise(diagnosis, finding, finding->site,
                              problem_of(diagnosis, finding, NULL));
    struct words rate = words_format(", at %s/s", words_bytes(file->bandwidth).text);
    TRACE_TRY(finding_say(finding, "The job moves %s of %s in %s%s.",
                          words_bytes(io_bytes(&file->sums)).text,
                          diagnosis->model->defs.files.items[file->file].name,
                          words_counted(file->sums.reads + file->sums.writes, "operation").text,
                          isfinite(file->bandwidth) ? rate.text : ""));
    return finding_advise(diagnosis, finding, finding->site, problem_of(diagnosis, finding, file));
}

trace_status find_slow_io(struct diagnosis *diagnosis)
{
    double longest = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        diagnosis->blame[rank] =
            diagnosis_seconds(diagnosis, diagnosis->results->ranks.items[rank].judged.io);
        longest = fmax(longest, diagnosis->blame[rank]);
    }
    if (diagnosis->excludes_lost_cpu)
        longest = lost_cpu_longest_io(diagnosis);
    /* The clocks may hide waiting in collective calls, or make some up. */
    struct estimate all = diagnosis_busy_time(diagnosis, GROUP_BIT(GROUP_FILE));
    struct estimate stake =
        estimate_min(estimate_around(longest, all.value - all.least, all.most - all.value),
                     diagnosis->communication);
    const struct call_row *site = diagnosis_busiest_site(diagnosis, GROUP_BIT(GROUP_FILE));
    if (!site)
        return TRACE_OK;
    diagnosis_attribute(diagnosis, diagnosis_claim(diagnosis, stake), &diagnosis->serialization,
                        &diagnosis->transfer);
    if (!diagnosis_weigh(diagnosis, "slow_io", stake,
                         diagnosis_at_site(diagnosis, "slow I/O", site->site)))
        return TRACE_OK;
    struct finding *finding = diagnosis_add_finding(diagnosis, "slow_io", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->longest);
    TRACE_TRY(finding_say(finding, "Slow I/O costs %s, on %s and above all in %s.",
                          diagnosis_cost(diagnosis, stake.value).text, finding_ranks(finding).text,
                          place_call_words(diagnosis->model, site->site).text));
    return say_file(diagnosis, finding);
}
