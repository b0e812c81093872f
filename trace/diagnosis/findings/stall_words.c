/* What findings and the verdict say about time outside MPI in which ranks do not compute. */
#include "trace/diagnosis/findings/diagnosis.h"

/* Of the lateness. */
static const double GOOD_PART = 1.0 / 3, MOST = 2.0 / 3;

/* Numbers are turned into text at some tens of megabytes a second. */
static const double LEAST_TEXT_BYTES = 1 << 20, LEAST_TEXT_BYTES_A_SECOND = 4 << 20;

/* "writes 3.91 MiB", "reads 12 B and writes 80 B", or that it does neither. */
static struct words bytes_words(double read, double written, const char *ending)
{
    struct words reads = words_format("read%s %s", ending, words_bytes(read).text),
                 writes = words_format("write%s %s", ending, words_bytes(written).text);
    double slight = fmax((read + written) / SLIGHT_PARTS_OF_RUN, 1);
    if (read < slight && written < slight)
        return words_format("move%s no bytes with read or write", ending);
    return read < slight      ? writes
           : written < slight ? reads
                              : words_format("%s and %s", reads.text, writes.text);
}

struct words stall_words(const struct diagnosis *diagnosis, const struct stall *stall,
                         const char *ending)
{
    struct words blocked = words_format("blocked for %s", words_seconds(stall->blocked).text),
                 system = words_format("in the kernel for %s", words_seconds(stall->system).text);
    double slight = stall_seconds(stall) / 20;
    struct words time = stall->system < slight ? blocked
                        : stall->blocked < slight
                            ? system
                            : words_format("%s and %s", blocked.text, system.text);
    if (!diagnosis->results->off_cpu.has_bytes && stall->bytes_read + stall->bytes_written == 0)
        return time;
    return words_format("%s, and %s", time.text,
                        bytes_words(stall->bytes_read, stall->bytes_written, ending).text);
}

trace_status finding_advise_on_stall(const struct diagnosis *diagnosis, struct finding *finding,
                                     const struct stall *stall, bool is_of_all)
{
    if (diagnosis->results->file_io.is_recorded)
        return finding_say(
            finding, "That is not in the calls on files that were recorded. Look for %s.",
            stall_is_io(stall)
                ? "pipes, sockets, I/O that bypasses the C library, or a program or library that "
                  "takes the address of the function that it calls"
                : "a sleep, a wait for another thread or process, a socket, or a mapped file");
    if (!stall_is_io(stall))
        return finding_say(finding,
                           "Look for a sleep, a wait for another thread or process, a socket, a "
                           "mapped file, or files that are opened or synced: mpitrace --io tells "
                           "if it is those.");
    return finding_say(finding,
                       "%s less, or in larger pieces%s: mpitrace --io names the files and lines.",
                       stall->bytes_read > stall->bytes_written ? "Read" : "Write",
                       is_of_all ? "" : ", or share that among the ranks");
}

static double lateness(const struct diagnosis *diagnosis, const struct finding *finding)
{
    double own = 0, count = finding->ranks.count;
    if (count == 0 || count >= diagnosis->compared_ranks)
        return INFINITY;
    for (size_t i = 0; i < finding->ranks.count; i++)
        own += diagnosis_compute(diagnosis, finding->ranks.items[i]);
    double others = diagnosis->compared_mean * diagnosis->compared_ranks - own;
    double late = own / count - others / (diagnosis->compared_ranks - count);
    return late > 0 ? late : INFINITY;
}

static double part_by_stalls(const struct diagnosis *diagnosis, const struct finding *finding)
{
    struct stall own = stall_mean(diagnosis, finding, true),
                 others = stall_mean(diagnosis, finding, false);
    return (stall_seconds(&own) - stall_seconds(&others)) / lateness(diagnosis, finding);
}

bool finding_is_late_by_stalls(const struct diagnosis *diagnosis, const struct finding *finding)
{
    return part_by_stalls(diagnosis, finding) >= MOST;
}

bool finding_is_late_by_io(const struct diagnosis *diagnosis, const struct finding *finding)
{
    struct stall own = stall_mean(diagnosis, finding, true);
    return finding_is_late_by_stalls(diagnosis, finding) && stall_is_io(&own);
}

static trace_status say_stall(const struct diagnosis *diagnosis, struct finding *finding,
                              const struct stall *stall, bool is_one, bool is_most,
                              struct words where)
{
    TRACE_TRY(finding_say(finding, "%s %s%s%s: %s %s%s.", is_one ? "It is" : "They are",
                          is_most ? "" : "partly ",
                          stall_is_io(stall) ? "doing I/O" : "sleeping or doing I/O",
                          is_most ? ", not computing" : "", is_one ? "it is" : "each is",
                          stall_words(diagnosis, stall, "s").text, where.text));
    return finding_advise_on_stall(diagnosis, finding, stall, false);
}

static const struct off_cpu_row *row_of_delay(const struct results *results,
                                              const struct delay_row *delay)
{
    return delay ? off_cpu_in_segment(results, delay->rank, delay->segment) : NULL;
}

static double seconds_with_cpu(const struct diagnosis *diagnosis, const struct off_cpu_row *row)
{
    return diagnosis_seconds(diagnosis, row->ticks - earlier(row->ticks, row->time.preempted));
}

static bool may_be_text(double bytes, double seconds)
{
    return bytes >= fmax(LEAST_TEXT_BYTES, LEAST_TEXT_BYTES_A_SECOND * seconds);
}

/* Formatting runs in the program's own time, so only its bytes hint at it. */
static trace_status suspect_formatting(const struct diagnosis *diagnosis, struct finding *finding,
                                       const struct delay_row *delay, bool *explained)
{
    const struct off_cpu_row *row = row_of_delay(diagnosis->results, delay);
    if (!row)
        return TRACE_OK;
    struct stall own = stall_mean(diagnosis, finding, true),
                 others = stall_mean(diagnosis, finding, false);
    double more = own.bytes_read + own.bytes_written - others.bytes_read - others.bytes_written;
    if (!may_be_text(fmin(more, off_cpu_bytes(&row->time)), seconds_with_cpu(diagnosis, row)))
        return TRACE_OK;
    struct io_segment_row io = file_io_in_segment(diagnosis->results, row->rank, row->segment);
    if (io.format_ticks > io.ticks / 2)
        return TRACE_OK;
    *explained = true;
    return finding_say(finding,
                       "Rank %u %s there, so that time may %s tells. "
                       "If so, use a binary format; if not, the work is uneven.",
                       row->rank,
                       bytes_words(row->time.bytes_read, row->time.bytes_written, "s").text,
                       diagnosis->results->file_io.is_recorded
                           ? "go into converting text in memory, as with sprintf: mpitrace --sample"
                           : "be formatted I/O: mpitrace --io");
}

/* How much longer one of the finding's ranks is in the kernel than one of the others. */
static double extra_in_kernel(const struct diagnosis *diagnosis, const struct finding *finding)
{
    const struct results *results = diagnosis->results;
    double more = 0, count = finding->ranks.count;
    if (!isfinite(lateness(diagnosis, finding)))
        return 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        /* OpenMP's runtimes wait in the kernel too, and recorded I/O is no part of the lateness. */
        if (!diagnosis_compares(diagnosis, rank) || rank_has_team(results, rank))
            continue;
        double system =
            fdim(diagnosis_seconds(diagnosis, results->off_cpu.ranks.items[rank].judged.system),
                 diagnosis->files.taken ? diagnosis->files.taken[rank] : 0);
        more +=
            system / (finding_blames(finding, rank) ? count : count - diagnosis->compared_ranks);
    }
    return more;
}

bool finding_is_late_outside_own_code(const struct diagnosis *diagnosis,
                                      const struct finding *finding)
{
    double blocked = stall_mean(diagnosis, finding, true).blocked -
                     stall_mean(diagnosis, finding, false).blocked;
    return blocked + extra_in_kernel(diagnosis, finding) >= MOST * lateness(diagnosis, finding);
}

/*
 * Page faults and system calls may be a part of the work, or may be all that there is to mend.
 * `told` is what the finding has already given as I/O.
 */
static trace_status mention_kernel(const struct diagnosis *diagnosis, struct finding *finding,
                                   double told)
{
    double late = lateness(diagnosis, finding), more = extra_in_kernel(diagnosis, finding) - told;
    if (more < GOOD_PART * late)
        return TRACE_OK;
    return finding_say(
        finding,
        "Of the extra time, %s a rank is in the kernel, as for fresh memory or "
        "system calls, and may be avoidable%s.",
        words_seconds(fmin(more, late)).text,
        diagnosis->model->defs.sample_period ? "" : ": mpitrace --sample shows from where");
}

trace_status finding_explain_stalls(const struct diagnosis *diagnosis, struct finding *finding,
                                    const struct delay_row *delay, bool *explained)
{
    double part = part_by_stalls(diagnosis, finding);
    struct stall own = stall_mean(diagnosis, finding, true),
                 others = stall_mean(diagnosis, finding, false);
    bool is_one = finding->ranks.count == 1;
    *explained = part >= MOST;
    if (own.for_workers - others.for_workers >= GOOD_PART * lateness(diagnosis, finding))
        return finding_say(finding,
                           "For %s %s blocked while its other threads run: mpitrace --sample "
                           "shows what they do.",
                           words_seconds(own.for_workers).text, is_one ? "it is" : "each is");
    if (own.for_children - others.for_children >= GOOD_PART * lateness(diagnosis, finding))
        return finding_say(finding, "For %s %s blocked while its child processes use %s of CPU.",
                           words_seconds(own.for_children).text, is_one ? "it is" : "each is",
                           words_seconds(own.of_children).text);
    if (part < GOOD_PART) {
        TRACE_TRY(suspect_formatting(diagnosis, finding, delay, explained));
        return *explained ? TRACE_OK : mention_kernel(diagnosis, finding, 0);
    }
    uint32_t segment;
    struct words where = {""};
    TRACE_TRY(stalls_find_segment(diagnosis, finding, &segment));
    if (segment != NONE && (!delay || delay->segment != segment))
        where = words_format(", above all %s", place_segment_words(diagnosis->model, segment).text);
    TRACE_TRY(say_stall(diagnosis, finding, &own, is_one, *explained, where));
    return *explained ? TRACE_OK : mention_kernel(diagnosis, finding, own.system);
}

trace_status finding_explain_stalled_delay(const struct diagnosis *diagnosis,
                                           struct finding *finding, const struct delay_row *delay,
                                           bool *explained)
{
    const struct off_cpu_row *row = row_of_delay(diagnosis->results, delay);
    *explained = false;
    if (!row)
        return TRACE_OK;
    struct stall stall = stall_of_row(diagnosis, row);
    double seconds = seconds_with_cpu(diagnosis, row);
    *explained = seconds > 0 && stall_seconds(&stall) >= MOST * seconds;
    if (*explained)
        return say_stall(diagnosis, finding, &stall, true, true, (struct words){" there"});
    /* The ranks that wait may move as much, so this says less than it does of an imbalance. */
    if (diagnosis->results->file_io.is_recorded || !may_be_text(off_cpu_bytes(&row->time), seconds))
        return TRACE_OK;
    return finding_say(finding,
                       "Rank %u %s there, so that time may be formatted I/O: mpitrace --io tells. "
                       "If so, try a binary format first.",
                       row->rank,
                       bytes_words(row->time.bytes_read, row->time.bytes_written, "s").text);
}

static struct words verdict_on_formatting(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double seconds = 0, read = 0, written = 0;
    for (size_t i = 0; i < results->off_cpu.segments_by_rank.count; i++) {
        const struct off_cpu_row *row = &results->off_cpu.segments_by_rank.items[i];
        if (!may_be_text(off_cpu_bytes(&row->time), seconds_with_cpu(diagnosis, row)))
            continue;
        seconds += seconds_with_cpu(diagnosis, row) / diagnosis->recorded_ranks;
        read += row->time.bytes_read;
        written += row->time.bytes_written;
    }
    if (results->file_io.is_recorded || !diagnosis_matters(diagnosis, seconds))
        return (struct words){""};
    return words_format("Nothing stands out, but the ranks %s in code that takes %s of their time. "
                        "mpitrace --io tells if that time goes into formatted I/O.",
                        bytes_words(read, written, "").text,
                        words_percent(seconds / diagnosis->run).text);
}

/* The tracer's writing is no stall of the program's, but it is no computation either. */
static struct words verdict_on_running(const struct diagnosis *diagnosis)
{
    double writing = diagnosis_seconds(diagnosis, diagnosis->results->quality.flush_ticks) /
                     diagnosis->recorded_ranks;
    if (!diagnosis_matters(diagnosis, writing))
        return verdict_on_formatting(diagnosis);
    return words_format("Nothing stands out in the program, but the tracer's own writing takes %s "
                        "and passes for computation. Trace again into a faster folder, with --dir.",
                        diagnosis_cost(diagnosis, fmin(writing, diagnosis->run)).text);
}

trace_status finding_explain_stalled_section(const struct diagnosis *diagnosis,
                                             struct finding *finding,
                                             const struct serial_row *section, bool *explained)
{
    struct stall stall = stall_around_section(diagnosis, section);
    double alone = diagnosis_seconds(diagnosis, section->ticks);
    /* Far more than the section can hold is the parallel regions' blocking. */
    *explained =
        !stall_is_io(&stall) && stall.blocked >= MOST * alone && MOST * stall.blocked <= alone;
    if (!*explained)
        return TRACE_OK;
    TRACE_TRY(finding_say(
        finding, "It is blocked for %s there or nearby, which more threads would not shorten.",
        words_seconds(stall.blocked).text));
    return finding_advise_on_stall(diagnosis, finding, &stall, true);
}

struct words stalls_verdict_on_cut(const struct diagnosis *diagnosis)
{
    static const double LEAST_USE = 0.8;
    const struct results *results = diagnosis->results;
    double used = 0, run = 0;
    for (size_t i = 0; i < results->profile.resources.count; i++) {
        const struct resource_row *row = &results->profile.resources.items[i];
        used += row->in_run[RESOURCE_CPU_TIME] / 1e9;
        run += diagnosis_seconds(diagnosis, row->run_ticks);
    }
    if (results->off_cpu.is_known || !(used > 0 && used < LEAST_USE * run) ||
        !definitions_property(&diagnosis->model->defs, NONE, PROPERTY_CUT))
        return (struct words){""};
    return words_format("The ranks run for only about %s of this cut, which has too few readings "
                        "to tell why. Sleep or lost CPU time may pass for work or transfer here. "
                        "Report on the whole trace, with --from and --to.",
                        words_percent(used / run).text);
}

struct words stalls_verdict(const struct diagnosis *diagnosis, double healthy_efficiency)
{
    const struct results *results = diagnosis->results;
    double blocked = 0, system = 0, preempted = 0, for_workers = 0;
    double for_children = 0, of_children = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct stall *stall = &diagnosis->stalls.ranks[rank];
        double all_system =
            diagnosis_seconds(diagnosis, results->off_cpu.ranks.items[rank].judged.system);
        blocked += stall->blocked;
        for_workers += stall->for_workers;
        for_children += stall->for_children;
        of_children += stall->of_children;
        /* OpenMP's runtimes wait in the kernel too. */
        system += rank_has_team(results, rank) ? stall->system : all_system;
        preempted += diagnosis_seconds(diagnosis, lost_cpu_in_computation(results, rank));
    }
    double all = diagnosis->run * diagnosis->recorded_ranks, ranks = diagnosis->recorded_ranks;
    double left = results->efficiency.parallel - (blocked + system + preempted) / all;
    double most = fmax(fmax(blocked, system), preempted);
    if (diagnosis_matters(diagnosis, for_workers / ranks))
        return words_format("Nothing stands out in MPI, but the threads that call it are blocked "
                            "for %s of their time while others run. mpitrace --sample shows what "
                            "those do.",
                            words_percent(for_workers / all).text);
    if (diagnosis_matters(diagnosis, for_children / ranks))
        return words_format("Nothing stands out in MPI, but the ranks are blocked for %s of their "
                            "time while their child processes use %s of CPU. The trace does not "
                            "show what those do.",
                            words_percent(for_children / all).text,
                            words_seconds(of_children).text);
    if (!diagnosis_matters(diagnosis, most / ranks) &&
        (left >= healthy_efficiency || results->efficiency.parallel < healthy_efficiency))
        return left >= healthy_efficiency ? verdict_on_running(diagnosis) : (struct words){""};
    return words_format(
        "No single cause stands out, but the ranks' own code runs for only %s of their time. "
        "Outside MPI they %s for %s of it%s.",
        words_percent(fmax(left, 0)).text,
        most == blocked  ? "are blocked"
        : most == system ? "run in the kernel"
                         : "wait for a CPU",
        words_percent(most / all).text,
        most == blocked
            ? (results->file_io.is_recorded ? "" : ": mpitrace --io tells if that is for files")
        : most == system ? ": mpitrace --sample shows from where"
                         : "");
}
