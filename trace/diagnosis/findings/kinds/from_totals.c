/*
 * Losses that only the totals show, since no window of detail fell into them. Waiting gets the kind
 * that uneven_steps.c would give it, as far as the totals tell. A loss of no known kind is still
 * named, so that a smaller one does not pass for the run's main cause.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/unsampled.h"

/* By how much a bin's busiest rank computes longer than the mean of the others. */
static double lateness(const struct fine_bin *bin)
{
    return fdim(bin->compute.most,
                (double)(bin->compute.sum - bin->compute.most) / later(bin->compute.ranks - 1, 1));
}

/* The rank that the others spend most of a bin waiting for, or NONE. */
static uint32_t late_rank(const struct fine_bin *bin)
{
    return lateness(bin) > (double)(bin->end - bin->begin) / 2 ? bin->compute.most_rank : NONE;
}

/* The mean time for which one rank stays late, and at least a bin. */
static uint64_t length_of_lateness(const struct calibration *found)
{
    const struct fine_bin *bins = found->bins.items;
    uint64_t ticks = 0, times = 0;
    for (size_t i = 0; i < found->bins.count; i++) {
        if (late_rank(&bins[i]) == NONE)
            continue;
        ticks += bins[i].end - bins[i].begin;
        times += !i || late_rank(&bins[i - 1]) != late_rank(&bins[i]);
    }
    return times ? ticks / times : bins->end - bins->begin;
}

/* The rank that becomes late at a bin and stays so for `least` ticks, or NONE. */
static uint32_t stalling_rank(const struct calibration *found, size_t bin, uint64_t least)
{
    const struct fine_bin *bins = found->bins.items;
    uint32_t rank = late_rank(&bins[bin]);
    if (bin && late_rank(&bins[bin - 1]) == rank)
        return NONE;
    for (size_t at = bin; at < found->bins.count && late_rank(&bins[at]) == rank; at++)
        if (bins[at].end - bins[bin].begin >= least)
            return rank;
    return NONE;
}

/*
 * Whether most stalls follow their rank's last as that did its own. Far shorter lateness is left
 * out: a rank that always has more work is late in every few bins.
 */
static bool stalls_are_regular(const struct calibration *found, uint64_t longest)
{
    enum { BLUR = 4, SHORTER = 4 }; /* the first is in bins */
    size_t regular = 0, irregular = 0;
    for (size_t i = 0; i < found->bins.count; i++) {
        uint32_t rank = stalling_rank(found, i, longest / SHORTER);
        size_t starts[3], count = 0;
        if (rank == NONE)
            continue;
        for (size_t at = i; at < found->bins.count && count < COUNT_OF(starts); at++)
            if (stalling_rank(found, at, longest / SHORTER) == rank)
                starts[count++] = at;
        if (count == COUNT_OF(starts))
            ++*(llabs((int64_t)(starts[0] + starts[2] - 2 * starts[1])) <= BLUR ? &regular
                                                                                : &irregular);
    }
    return regular > 2 * irregular;
}

/* Whether code that the detail lacks fills the waiting, and little more of it runs meanwhile. */
static bool is_one_at_a_time(const struct diagnosis *diagnosis)
{
    static const double LITTLE_MORE = 1.25;
    const struct results *results = diagnosis->results;
    double work = 0, waiting = diagnosis->serialization.value;
    ARRAY_EACH (row, results->segments)
        if (!results->calibration.segments[row->segment].usual)
            work += diagnosis_seconds(diagnosis, row->ticks.sum);
    return work > waiting / 2 && work < LITTLE_MORE * (waiting + work / diagnosis->recorded_ranks);
}

static enum problem problem_of(const struct diagnosis *diagnosis, const struct call_row *line,
                               const struct segment_row *code)
{
    const struct calibration *found = &diagnosis->results->calibration;
    uint64_t usual = code ? found->segments[code->segment].usual : 0,
             longest = later(line->longest.end - line->longest.begin, 1);
    if (!usual)
        return is_one_at_a_time(diagnosis) ? PROBLEM_ONE_AT_A_TIME : PROBLEM_UNEVEN_STEPS;
    if (longest < length_of_lateness(found) / 2) /* so it takes many steps, and is no stall */
        return PROBLEM_UNEVEN_STEPS;
    if (!stalls_are_regular(found, longest))
        return PROBLEM_NOISE;
    return usual < ONE_AT_A_TIME_SHARE * longest ? PROBLEM_ONE_AT_A_TIME : PROBLEM_UNEVEN_STEPS;
}

/* Those options count from the end of MPI_Init, and the report's moments from the trace's start. */
static trace_status say_how_to_trace(const struct diagnosis *diagnosis, struct finding *finding,
                                     const struct call_row *line)
{
    const struct model *model = diagnosis->model;
    if (!line || line->longest.begin < model->begin || model->windowed)
        return finding_say(finding, "A larger MPITRACE_MAX_SIZE keeps more.");
    return finding_say(
        finding,
        "The longest of those calls takes %s, %s into the run: mpitrace --start and --stop "
        "keep the events around such a time.",
        words_seconds(diagnosis_seconds(diagnosis, line->longest.end - line->longest.begin)).text,
        words_seconds(diagnosis_seconds(diagnosis, line->longest.begin - model->begin)).text);
}

trace_status find_unsampled_waiting(struct diagnosis *diagnosis)
{
    static const struct {
        const char *kind, *name, *evidence;
    } KINDS[] = {[PROBLEM_UNEVEN_STEPS] = {"moving_imbalance", "Moving imbalance",
                                           "different ranks take longest at different times"},
                 [PROBLEM_NOISE] = {"noise", "Noise", "now and then a rank is held up for long"},
                 [PROBLEM_ONE_AT_A_TIME] = {"serialization", "Serialization",
                                            "at times one rank works alone"}};
    const struct model *model = diagnosis->model;
    const struct results *results = diagnosis->results;
    const struct call_row *line = unsampled_line(model, results);
    double unsampled = fdim(diagnosis_seconds(diagnosis, results->calibration.serialization),
                            diagnosis->files.in_turns);
    if (!line || results_lack_ranks(results) || unsampled <= diagnosis->serialization.value / 2)
        return TRACE_OK;
    const struct segment_row *code = unsampled_segment(results);
    enum problem problem = problem_of(diagnosis, line, code);
    diagnosis->serialization_explained = true;
    if (!diagnosis_weigh(diagnosis, KINDS[problem].kind, diagnosis->serialization,
                         diagnosis_at_site(diagnosis, "waiting for late ranks", line->site)))
        return TRACE_OK;
    ARRAY_EACH (bin, results->calibration.bins)
        diagnosis->blame[bin->compute.most_rank] += lateness(bin);
    struct finding *finding =
        diagnosis_add_finding(diagnosis, KINDS[problem].kind, diagnosis->serialization.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, model, line->site, line->longest);
    TRACE_TRY(finding_say(
        finding,
        "%s costs %s. The events that were kept lack it, but the totals show that %s%s%s, "
        "and that the others wait in %s.",
        KINDS[problem].name, diagnosis_cost(diagnosis, finding->seconds).text,
        KINDS[problem].evidence, code ? " " : "",
        code ? place_segment_words(model, code->segment).text : "",
        place_call_words(model, line->site).text));
    TRACE_TRY(say_how_to_trace(diagnosis, finding, line));
    bool explained = false;
    if (code)
        TRACE_TRY(finding_explain_stalled_delay(
            diagnosis, finding,
            &(struct delay_row){.rank = code->ticks.most_rank, .segment = code->segment},
            &explained));
    return explained ? TRACE_OK : finding_advise(diagnosis, finding, line->site, problem);
}

/*
 * The line whose time the detail lacks. Failing that, where even the rank with the least time
 * spends most: the others' may be load imbalance.
 */
static const struct call_row *costliest_line(const struct diagnosis *diagnosis)
{
    const struct call_row *found = unsampled_line(diagnosis->model, diagnosis->results);
    double most = 0;
    if (found &&
        diagnosis_seconds(diagnosis, diagnosis->results->calibration.lines[found->site].ticks) >
            diagnosis->untold * diagnosis->recorded_ranks / 4)
        return found;
    found = NULL;
    ARRAY_EACH (row, diagnosis->results->lines) {
        double seconds =
            diagnosis_seconds(diagnosis, call_row_judged(row)) / diagnosis->recorded_ranks;
        if (row->spread.ranks == diagnosis->recorded_ranks)
            seconds = fmin(seconds, diagnosis_seconds(diagnosis, row->spread.least));
        if (seconds > most && call_row_group(diagnosis->model, row) != GROUP_FILE) {
            most = seconds;
            found = row;
        }
    }
    return found;
}

trace_status find_communication(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    if (!results->coverage.lacks_sample || results_lack_ranks(results))
        return TRACE_OK;
    double untold = diagnosis->transfer.value;
    if (diagnosis->model->detail.ticks)
        untold = fmin(untold, diagnosis_seconds(diagnosis, results->calibration.untold));
    struct estimate stake = estimate_exact(untold);
    diagnosis_attribute(diagnosis, stake, &diagnosis->transfer, &diagnosis->serialization);
    diagnosis->untold = untold;
    const struct call_row *line = costliest_line(diagnosis);
    if (!diagnosis_matters(diagnosis, untold))
        return TRACE_OK;
    diagnosis->estimates &= diagnosis->model->detail.ticks > 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = results->ranks.items[rank].judged.mpi;
    struct finding *finding = diagnosis_add_finding(diagnosis, "communication", stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    if (line)
        finding_locate(finding, diagnosis->model, line->site, line->longest);
    TRACE_TRY(finding_say(
        finding,
        "Communication costs %s%s%s. The events that were kept do not tell whether that "
        "is waiting or transfer.",
        diagnosis_cost(diagnosis, stake.value).text, line ? ", above all in " : "",
        line ? place_call_words(diagnosis->model, line->site).text : ""));
    return say_how_to_trace(diagnosis, finding, line);
}
