/* Some ranks compute longer than the rest. At stake is what the longest has over the mean. */
#include <string.h>

#include "trace/diagnosis/findings/thread_words.h"

/* Beyond this the others hardly run the code at all, and a ratio says little. */
enum { LARGEST_RATIO = 100 };

/* The mean computation of a finding's ranks, and of the rest. */
struct means {
    double own, others;
};

static bool has_ratio(struct means means)
{
    return means.own < LARGEST_RATIO * means.others;
}

static struct words excess_words(struct means means, bool computes)
{
    if (has_ratio(means))
        return words_format("%.*fx longer than the others", means.own < 1.15 * means.others ? 2 : 1,
                            means.own / means.others);
    return words_format("%s%s more than the others", computes ? "for " : "",
                        words_seconds(means.own - means.others).text);
}

/*
 * The others may do the same work in another segment: a pause, or a call that only they make, cuts
 * it in two. The excess in a segment then overstates the real one. It also holds lost CPU time and
 * file I/O.
 */
static bool stands_for_all(const struct diagnosis *diagnosis, struct means part, struct means all)
{
    return !diagnosis->model->unrecorded.count && !diagnosis->roles.slowest &&
           !diagnosis_matters(diagnosis, diagnosis->files.stake.value) &&
           !diagnosis_matters(diagnosis, diagnosis->lost_cpu) && part.own > part.others &&
           (has_ratio(part) || part.own - part.others <= 1.05 * (all.own - all.others));
}

static struct means overall_means(const struct diagnosis *diagnosis, const struct finding *finding)
{
    double own = 0, all = diagnosis->compared_mean * diagnosis->compared_ranks;
    size_t count = finding->ranks.count;
    for (size_t i = 0; i < count; i++)
        own += diagnosis_compute(diagnosis, finding->ranks.items[i]);
    return (struct means){own / count, (all - own) / (diagnosis->compared_ranks - count)};
}

static bool ends_the_run(const struct model *model, uint32_t segment)
{
    uint32_t site = model->segments.items[segment].to;
    return place_after_segment(model, segment).at_exit ||
           (site != NONE && site_region(model, site)->group == GROUP_FINALIZE);
}

static double excess_of(const struct diagnosis *diagnosis, const struct segment_row *row)
{
    return diagnosis_seconds(diagnosis,
                             row->ticks.most - row->ticks.sum / diagnosis->recorded_ranks);
}

/* The segments' times also hold file I/O, and compare ranks whatever their roles. */
static bool totals_tell_the_code(const struct diagnosis *diagnosis)
{
    return diagnosis->model->is_totalled && !diagnosis->roles.slowest &&
           !diagnosis_matters(diagnosis, diagnosis->files.stake.value);
}

/* Delays come from the detail, which may lack the uneven code altogether. Totals show that. */
static bool totals_refute(const struct diagnosis *diagnosis, const struct finding *finding,
                          const struct delay_row *delay)
{
    static const double OF_LARGEST = 1.0 / 3, OF_COST = 0.1;
    if (!delay || !diagnosis->model->is_totalled || diagnosis->model->unrecorded.count)
        return false;
    double own = 0, largest = 0;
    ARRAY_EACH (row, diagnosis->results->segments) {
        if (row->segment == delay->segment)
            own = excess_of(diagnosis, row);
        if (finding_blames(finding, row->ticks.most_rank))
            largest = fmax(largest, excess_of(diagnosis, row));
    }
    return own < fmin(largest, finding->seconds) *
                     (totals_tell_the_code(diagnosis) ? OF_LARGEST : OF_COST);
}

/*
 * Where the clocks blur the waiting, only totals have it, or the program ends with nothing to wait
 * in, the code can still be told by how long it takes. Only the row's rank and segment are set; the
 * second may be NONE.
 */
static struct delay_row longest_excess(const struct diagnosis *diagnosis,
                                       const struct finding *finding)
{
    const struct results *results = diagnosis->results;
    struct delay_row longest = {.segment = NONE};
    double most = finding->seconds / 2;
    for (size_t i = 0; i < results->segments.count && !diagnosis->model->unrecorded.count; i++) {
        const struct segment_row *row = &results->segments.items[i];
        double excess = excess_of(diagnosis, row);
        if (excess > most && finding_blames(finding, row->ticks.most_rank) &&
            (results->uncertainty.noticeable || totals_tell_the_code(diagnosis) ||
             ends_the_run(diagnosis->model, row->segment))) {
            most = excess;
            longest = (struct delay_row){.rank = row->ticks.most_rank, .segment = row->segment};
        }
    }
    return longest;
}

static trace_status say_evidence(const struct diagnosis *diagnosis, struct finding *finding,
                                 struct costliest_delay delay, uint32_t longest)
{
    /* The table of ranks has all that each recorded, and so may show another ratio. */
    struct words who = diagnosis->model->unrecorded.count
                           ? words_format("While all are recorded, %s", finding_ranks(finding).text)
                           : words_capital(finding_ranks(finding));
    struct means all = overall_means(diagnosis, finding), part = {delay.own, delay.others};
    bool computes = !finding_is_late_by_stalls(diagnosis, finding);
    const char *ending = finding_verb_ending(finding), *verb = computes ? "compute" : "take";
    if (!delay.row)
        return finding_say(finding, "%s %s%s %s%s%s.", who.text, verb, ending,
                           excess_words(all, computes).text, longest == NONE ? "" : ", above all ",
                           longest == NONE ? ""
                                           : place_segment_words(diagnosis->model, longest).text);
    finding_locate(finding, diagnosis->model, delay.row->wait_site, delay.row->worst);
    /* The excess in that code alone is known only if each of the ranks causes waiting there. */
    struct words excess =
        delay.ranks == finding->ranks.count && stands_for_all(diagnosis, part, all)
            ? excess_words(part, computes)
            : words_format("%s, above all", excess_words(all, computes).text);
    const struct model *model = diagnosis->model;
    struct words waiting = place_call_words(model, delay.row->wait_site);
    bool there =
        place_segment_is_inside(model, delay.row->segment) &&
        strcmp(waiting.text,
               place_call_words(model, model->segments.items[delay.row->segment].to).text) == 0;
    return finding_say(finding, "%s %s%s %s %s, and %s %s%s.", who.text, verb, ending, excess.text,
                       place_segment_words(model, delay.row->segment).text,
                       *ending ? "they wait for it" : "the others wait", there ? "there" : "in ",
                       there ? "" : waiting.text);
}

/* Its name, if a segment's end lies in a function that was taken for a wrapper but may be none. */
static const char *doubtful_wrapper(const struct model *model, struct segment_end end)
{
    return end.via != NONE && model->defs.contexts.items[end.via].may_compute
               ? place_of_context(model, end.via).caller
               : NULL;
}

static trace_status say_doubt(const struct model *model, struct finding *finding,
                              const struct delay_row *delay)
{
    const struct segment *code = delay ? &model->segments.items[delay->segment] : NULL;
    if (!code || code->kind != SEGMENT_BETWEEN)
        return TRACE_OK;
    const char *first = doubtful_wrapper(model, code->from_end),
               *second = doubtful_wrapper(model, code->to_end);
    if (first && second && strcmp(first, second) != 0)
        return finding_say(finding, "That includes any work in %s and %s.", first, second);
    return first || second
               ? finding_say(finding, "That includes any work in %s.", first ? first : second)
               : TRACE_OK;
}

/*
 * Only samples show that the extra work is a library's own. Between two of its MPI calls it may
 * also have called the user's code back, or have returned and been called again.
 */
static trace_status say_remedy(const struct diagnosis *diagnosis, struct finding *finding,
                               const struct delay_row *delay, uint32_t sampled)
{
    if (finding_is_late_outside_own_code(diagnosis, finding))
        return finding_say(finding, "Share that among the ranks only if it cannot be avoided.");
    const struct model *model = diagnosis->model;
    const struct segment *code = delay ? &model->segments.items[delay->segment] : NULL;
    uint32_t site = code ? code->to : NONE;
    const char *called = library_call_of_site(model, site).library,
               *computes = context_library(model, sampled);
    bool is_library = called && computes && strcmp(computes, called) == 0;
    bool may_be_library =
        code && called && sampled == NONE && site_is_chosen_by_library(model, site) &&
        (code->kind == SEGMENT_INSIDE || code->kind == SEGMENT_INSIDE_OR_REPEATED);
    struct words hint = remedy_lines_words(model, is_library || may_be_library ? site : NONE);
    if (!may_be_library)
        return finding_say(finding, "%s%s",
                           remedy_for(model, is_library ? site : NONE, PROBLEM_UNEVEN_WORK),
                           hint.text);
    return finding_say(
        finding,
        "That time is the library's own, or in your code that it calls back or that runs between "
        "its calls: %s. %s%s",
        diagnosis->results->profile.sample_shares.count ? "the samples do not tell which"
                                                        : "mpitrace --sample tells which",
        remedy_for(model, site, PROBLEM_UNEVEN_WORK_PERHAPS), hint.text);
}

/* A rank that has a node to itself cannot be told from a slow node. */
static const char *host_of_its_own(const struct diagnosis *diagnosis, const struct finding *finding)
{
    const struct definitions *defs = &diagnosis->model->defs;
    uint32_t host = defs->ranks.items[finding->ranks.items[0]].host;
    bool alone = finding->ranks.count == 1 && host < diagnosis->results->hosts.count &&
                 diagnosis->results->hosts.items[host].ranks == 1;
    return alone ? defs->hosts.items[host] : NULL;
}

static uint32_t busiest_rank(const struct diagnosis *diagnosis)
{
    if (diagnosis->roles.slowest)
        return diagnosis->roles.slowest->most_rank;
    uint32_t busiest = 0;
    for (uint32_t rank = 1; rank < diagnosis->ranks; rank++)
        if (diagnosis_compute(diagnosis, rank) > diagnosis_compute(diagnosis, busiest))
            busiest = rank;
    return busiest;
}

trace_status find_load_imbalance(struct diagnosis *diagnosis)
{
    if (diagnosis->imbalance_explained ||
        !diagnosis_weigh(
            diagnosis, "load_imbalance", diagnosis->imbalance,
            words_format("load imbalance with the most work on rank %u", busiest_rank(diagnosis))))
        return TRACE_OK;
    double mean = diagnosis->compared_mean +
                  (diagnosis->results->uncertainty.noticeable ? diagnosis->mean_displaced : 0);
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        if (diagnosis_compares(diagnosis, rank))
            diagnosis->blame[rank] = diagnosis_compute(diagnosis, rank) - mean;
    struct finding *finding =
        diagnosis_add_finding(diagnosis, "load_imbalance", diagnosis->imbalance.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    diagnosis->imbalance_counted = true;
    TRACE_TRY(finding_say(finding, "Load imbalance costs %s.",
                          diagnosis_cost(diagnosis, finding->seconds).text));
    struct costliest_delay delay;
    uint32_t sampled;
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, NONE, &delay));
    if (totals_refute(diagnosis, finding, delay.row))
        delay = (struct costliest_delay){0};
    struct delay_row longest = longest_excess(diagnosis, finding);
    if (!delay.row && longest.segment != NONE && totals_tell_the_code(diagnosis))
        finding_locate(finding, diagnosis->model,
                       diagnosis->model->segments.items[longest.segment].to, (struct instance){0});
    const struct delay_row *code = delay.row || longest.segment == NONE ? delay.row : &longest;
    struct delay_row placed;
    delay.row = roles_place_delay(diagnosis, delay.row, &placed);
    TRACE_TRY(say_evidence(diagnosis, finding, delay, longest.segment));
    TRACE_TRY(say_doubt(diagnosis->model, finding, delay.row));
    TRACE_TRY(finding_name_excess(diagnosis, finding, &sampled));
    TRACE_TRY(finding_mention_devices(diagnosis, finding));
    bool of_role, of_stalls, of_threads;
    TRACE_TRY(finding_explain_by_role(diagnosis, finding, &of_role));
    if (of_role)
        return TRACE_OK;
    TRACE_TRY(finding_explain_stalls(diagnosis, finding, code, &of_stalls));
    if (finding_is_late_by_io(diagnosis, finding))
        return TRACE_OK;
    TRACE_TRY(finding_explain_lateness(diagnosis, finding, &of_threads));
    if (of_stalls || of_threads)
        return TRACE_OK;
    TRACE_TRY(say_remedy(diagnosis, finding, delay.row, sampled));
    const char *host = host_of_its_own(diagnosis, finding);
    TRACE_TRY(host ? finding_say(finding, "If it is even, suspect the node %s.", host) : TRACE_OK);
    return finding_add_thread_loss(diagnosis, finding);
}
