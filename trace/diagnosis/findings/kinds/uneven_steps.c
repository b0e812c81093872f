/*
 * The ranks work at the same time, but a different one is late from step to step: because the
 * imbalance moves, or through noise. At stake is the waiting that even an ideal network leaves.
 * Where the ranks really take turns, that is left to find_serialization().
 */
#include "trace/diagnosis/findings/thread_words.h"

/* Delays are rare if fewer steps than this have one. */
static const double RARE_SHARE = 0.25;

/* One of so many parts of another rank's waiting, or of the waiting that it causes. */
enum { HARDLY_PARTS = 10 };

struct segment_cost {
    const struct delay_row *worst;
    double waiting; /* that it causes, in ticks */
    double lasting; /* the part of it that the ranks' totals explain: that is load imbalance */
};

static void sum_costs(const struct diagnosis *diagnosis, struct segment_cost *costs)
{
    const struct results *results = diagnosis->results;
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        if (row->in_call || row->segment == NONE)
            continue;
        struct segment_cost *cost = &costs[row->segment];
        cost->waiting += row->direct + row->indirect;
        if (!cost->worst ||
            diagnosis_delay_cost(diagnosis, row) > diagnosis_delay_cost(diagnosis, cost->worst))
            cost->worst = row;
    }
    for (size_t i = 0; i < results->segments.count; i++) {
        const struct segment_row *row = &results->segments.items[i];
        costs[row->segment].lasting = (double)row->ticks.most * row->ticks.ranks - row->ticks.sum;
    }
}

/* The code whose variation causes the most waiting. Both pointers are NULL if there is none. */
struct uneven_code {
    const struct variation_row *row;
    const struct delay_row *delay;
};

static struct uneven_code costliest_code(const struct variation *variation,
                                         const struct segment_cost *costs, bool without_lasting,
                                         double least)
{
    struct uneven_code code = {0};
    for (size_t i = 0; i < variation->segments.count; i++) {
        const struct variation_row *row = &variation->segments.items[i];
        const struct segment_cost *cost = &costs[row->segment];
        double waiting = cost->waiting - (without_lasting ? cost->lasting : 0);
        if (row->slow_visits && waiting > least) {
            least = waiting;
            code = (struct uneven_code){row, cost->worst};
        }
    }
    return code;
}

static trace_status find_code(const struct diagnosis *diagnosis, struct uneven_code *code)
{
    const struct variation *variation = &diagnosis->results->variation;
    struct segment_cost *costs;
    TRACE_TRY(allocate_items(costs, diagnosis->model->segments.count));
    sum_costs(diagnosis, costs);
    double waiting = diagnosis->serialization.value * diagnosis->recorded_ranks *
                     diagnosis->model->defs.ticks_per_second;
    *code = costliest_code(variation, costs, true, waiting / 8);
    /* Each phase of a step may have a late rank of its own, and always the same one. */
    if (!code->row)
        *code = costliest_code(variation, costs, false, 0);
    free(costs);
    return TRACE_OK;
}

static double slow_mean(const struct variation_row *row)
{
    return (double)row->slow_ticks / row->slow_visits;
}

/* There is always a visit that is not slow. */
static double usual_mean(const struct variation_row *row)
{
    return (double)(row->ticks - row->slow_ticks) / later(row->visits - row->slow_visits, 1);
}

static bool is_noise(const struct diagnosis *diagnosis, const struct variation_row *row)
{
    bool is_regular = row->regular_excess > 2 * row->irregular_excess,
         is_short = row->long_excess < row->excess / 2,
         is_rare = (double)row->slow_visits * diagnosis->recorded_ranks < RARE_SHARE * row->visits;
    /* Windows of detail may hold too few steps to show any order. */
    bool shows_order = !diagnosis->model->is_totalled ||
                       row->regular_excess + row->irregular_excess > row->excess / HARDLY_PARTS;
    return !is_regular && ((is_short && shows_order) || is_rare);
}

/*
 * A loop over the ranks gives each its turn once in a round, and always at the same place. A hot
 * spot stays on a rank for a while, or comes back to it at any time.
 */
static bool is_one_at_a_time(const struct variation_row *row)
{
    bool is_hot_spot =
        2 * row->slow_visits <= row->visits &&
        (row->repeated_excess >= row->excess / 3 || row->irregular_excess > row->regular_excess);
    return usual_mean(row) < ONE_AT_A_TIME_SHARE * slow_mean(row) && !is_hot_spot;
}

/* Whether computation varies enough to explain the waiting, and no chain explains most of it. */
static bool is_due_to_variation(const struct diagnosis *diagnosis)
{
    const struct variation *variation = &diagnosis->results->variation;
    uint64_t excess = 0;
    for (size_t i = 0; i < variation->segments.count; i++)
        excess += variation->segments.items[i].excess;
    double half = diagnosis->serialization.value / 2;
    return diagnosis_seconds(diagnosis, excess) > half &&
           diagnosis_seconds(diagnosis, variation->chain_ticks) < half;
}

static const struct call_row *line_of(const struct diagnosis *diagnosis, uint32_t site)
{
    for (size_t i = 0; i < diagnosis->results->lines.count; i++)
        if (diagnosis->results->lines.items[i].site == site_of_line(diagnosis->model, site))
            return &diagnosis->results->lines.items[i];
    return NULL;
}

/*
 * Whether it is always the same ranks that are late at a call: some rank hardly waits there, and at
 * most half of them cause the waiting. The rows ascend by rank.
 */
static bool has_same_late_ranks(const struct diagnosis *diagnosis, const struct delay_row *worst)
{
    const struct results *results = diagnosis->results;
    const struct call_row *line = line_of(diagnosis, worst->wait_site);
    if (!line || line->spread.ranks < diagnosis->recorded_ranks ||
        line->spread.least > line->spread.most / HARDLY_PARTS)
        return false;
    uint32_t late = 0, last = NONE;
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        if (row->wait_site == worst->wait_site && row->rank != last &&
            row->direct > worst->direct / HARDLY_PARTS) {
            late++;
            last = row->rank;
        }
    }
    return 2 * late <= diagnosis->recorded_ranks;
}

/* The lengths of single visits would mislead: a rank is also late if it makes more of them. */
static trace_status say_phase(const struct diagnosis *diagnosis, struct finding *finding,
                              const struct delay_row *delay)
{
    struct words own = words_seconds(diagnosis_seconds(diagnosis, delay->own_ticks)),
                 others = words_seconds(diagnosis_seconds(diagnosis, delay->others_ticks));
    TRACE_TRY(finding_say(finding,
                          "Moving imbalance costs %s. Different phases have different late ranks, "
                          "so their totals hide it. %s, and always for the same, such as rank %u.",
                          diagnosis_cost(diagnosis, finding->seconds).text,
                          diagnosis_at_site(diagnosis, "The others wait", finding->site).text,
                          delay->rank));
    struct words where = place_segment_words(diagnosis->model, delay->segment);
    return delay->own_ticks > delay->others_ticks
               ? finding_say(finding, "In all it takes %s %s, against their %s.", own.text,
                             where.text, others.text)
               : finding_say(finding, "It is late above all %s.", where.text);
}

static trace_status say_evidence(const struct diagnosis *diagnosis, struct finding *finding,
                                 struct uneven_code code, bool noise)
{
    if (!noise && finding->site != NONE && has_same_late_ranks(diagnosis, code.delay))
        return say_phase(diagnosis, finding, code.delay);
    struct words cost = diagnosis_cost(diagnosis, finding->seconds),
                 where = place_segment_words(diagnosis->model, code.row->segment),
                 slow = words_seconds(diagnosis_seconds(diagnosis, slow_mean(code.row))),
                 usual = words_seconds(diagnosis_seconds(diagnosis, usual_mean(code.row)));
    struct words waiting = diagnosis_at_site(diagnosis, "The ranks wait", finding->site);
    if (noise)
        return finding_say(finding,
                           "Noise costs %s. %s for delays that strike at random: %s of %s times, a "
                           "rank such as rank %u takes %s %s, against %s.",
                           cost.text, waiting.text, words_count(code.row->slow_visits).text,
                           words_count(code.row->visits).text, code.delay->rank, slow.text,
                           where.text, usual.text);
    return finding_say(finding,
                       "Moving imbalance costs %s. %s, but not always for the same one, so their "
                       "totals hide it. A late one, such as rank %u, takes %s %s, against %s.",
                       cost.text, waiting.text, code.delay->rank, slow.text, where.text,
                       usual.text);
}

static trace_status report(struct diagnosis *diagnosis, const char *kind, struct uneven_code code,
                           bool noise)
{
    const struct results *results = diagnosis->results;
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        diagnosis_blame(diagnosis, row->rank, row->direct + row->indirect, row->uncertain);
    }
    struct finding *finding =
        diagnosis_add_finding(diagnosis, kind, diagnosis->serialization.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    if (diagnosis_delay_cost(diagnosis, code.delay))
        finding_locate(finding, diagnosis->model, code.delay->wait_site, code.delay->worst);
    TRACE_TRY(say_evidence(diagnosis, finding, code, noise));
    bool explained;
    TRACE_TRY(finding_explain_stalled_delay(diagnosis, finding, code.delay, &explained));
    if (!explained)
        TRACE_TRY(finding_explain_delay(diagnosis, finding, code.delay, &explained));
    if (!explained)
        TRACE_TRY(finding_advise(diagnosis, finding, code.delay->wait_site,
                                 noise ? PROBLEM_NOISE : PROBLEM_UNEVEN_STEPS));
    /* Even steps would also even out the totals, whose loss may be too small for a finding. */
    if (!noise && !diagnosis->imbalance_counted &&
        diagnosis_matters(diagnosis, 2 * diagnosis->imbalance.least))
        TRACE_TRY(finding_say(finding, "That would also save the %s that uneven totals cost.",
                              diagnosis_cost(diagnosis, diagnosis->imbalance.value).text));
    double chain = diagnosis_seconds(diagnosis, results->variation.chain_ticks);
    return diagnosis_matters(diagnosis, chain)
               ? finding_say(finding,
                             "With even steps %s would remain, in which the ranks take turns.",
                             words_seconds(chain).text)
               : TRACE_OK;
}

trace_status find_uneven_steps(struct diagnosis *diagnosis)
{
    if (results_lack_ranks(diagnosis->results) || diagnosis->serialization_explained ||
        !is_due_to_variation(diagnosis))
        return TRACE_OK;
    struct uneven_code code;
    TRACE_TRY(find_code(diagnosis, &code));
    if (!code.row || !code.delay)
        return TRACE_OK;
    bool noise = is_noise(diagnosis, code.row);
    if (!noise && is_one_at_a_time(code.row))
        return TRACE_OK;
    diagnosis->serialization_explained = true;
    const char *kind = noise ? "noise" : "moving_imbalance";
    return diagnosis_weigh(diagnosis, kind, diagnosis->serialization,
                           diagnosis_at_site(diagnosis,
                                             noise ? "waiting for random delays"
                                                   : "waiting for a moving imbalance",
                                             code.delay->wait_site))
               ? report(diagnosis, kind, code, noise)
               : TRACE_OK;
}
