#include "trace/merge/alignment/alignment.h"

#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/alignment/pass.h"

/* A short run gets USUAL_PIECES, and a longer one pieces of 17 ms until it has the most. */
enum { SHORTEST_PIECE_BITS = 16, USUAL_PIECES = 256, USUAL_PIECE_BITS = 24, MOST_PIECES = 1 << 14 };
/* A leader may have a link to every domain, so many domains get fewer. */
enum { MOST_SLACKS = 1 << 19, LEAST_PIECES = 8 };
enum { MOST_CORRECTIONS = 8 };

static struct clock_pieces choose_pieces(const struct run_survey *survey,
                                         const struct clocks *clocks)
{
    struct clock_pieces pieces = {.origin = survey->last_time, .bits = SHORTEST_PIECE_BITS};
    for (size_t i = 0; i < clocks->domains.count; i++) {
        const struct clock_domain *domain = &clocks->domains.items[i];
        if (domain->measured.has_records)
            pieces.origin = earlier(pieces.origin,
                                    clock_to_ns(&domain->conversion, domain->measured.first.ticks));
    }
    uint64_t most = clamped(MOST_SLACKS / clocks->domains.count, LEAST_PIECES, MOST_PIECES);
    uint64_t length = survey->last_time - pieces.origin;
    while (length >> pieces.bits >= most ||
           (length >> pieces.bits >= USUAL_PIECES && pieces.bits < USUAL_PIECE_BITS))
        pieces.bits++;
    pieces.count = 1 + (length >> pieces.bits);
    return pieces;
}

static trace_status find_domains(struct alignment_pass *pass)
{
    const struct run_survey *survey = pass->survey;
    uint64_t *domains = calloc(survey->ranks, sizeof *domains); /* plus one */
    pass->domain_of = calloc(survey->ranks, sizeof *pass->domain_of);
    pass->leader_of = calloc(pass->clocks->domains.count, sizeof *pass->leader_of);
    bool has_memory = domains && pass->domain_of && pass->leader_of;
    trace_status status = team_agree(pass->team, has_memory ? TRACE_OK : trace_no_memory());
    if (status == TRACE_OK && has_memory) {
        for (size_t i = 0; i < survey->own.count; i++)
            if (survey->own.items[i].end != RANK_MISSING)
                domains[survey->own.items[i].number] = survey->own.items[i].domain + 1;
        team_reduce(pass->team, domains, survey->ranks, TEAM_SUM);
        for (uint32_t rank = survey->ranks; rank-- > 0;) {
            pass->domain_of[rank] = domains[rank] - 1;
            if (domains[rank])
                pass->leader_of[domains[rank] - 1] = team_owner(pass->team, survey->ranks, rank);
        }
        status = team_agree(pass->team, TRACE_OK);
    }
    free(domains);
    return status;
}

static trace_status start_leading(struct alignment_pass *pass, struct recorded_rank *rank)
{
    struct led_domain *domain;
    size_t values = ROWS * pass->knots;
    TRY_KEYED_ITEM(domain, &pass->led, rank->domain, (struct led_domain){.number = rank->domain});
    if (!(domain->bounds = malloc(sizeof *domain->bounds + values * sizeof(float))))
        return trace_no_memory();
    domain->bounds->domain = rank->domain;
    TRACE_TRY(allocate_items(domain->offered, values));
    TRACE_TRY(allocate_items(domain->own, values));
    TRACE_TRY(allocate_items(domain->doubt, pass->knots));
    TRACE_TRY(allocate_items(domain->uncorrected, pass->knots));
    trace_status status = journal_open_files(&rank->journal);
    if (status == TRACE_OK)
        status = heartbeats_follow(pass, domain, rank);
    journal_close_files(&rank->journal);
    memcpy(domain->uncorrected, pass_offsets(pass, rank->domain), pass->knots * sizeof(int64_t));
    return status;
}

static trace_status start_domains(struct alignment_pass *pass)
{
    TRACE_TRY(allocate_items(pass->call_counts, pass->clocks->domains.count));
    for (size_t i = 0; i < pass->survey->own.count; i++) {
        struct recorded_rank *rank = &pass->survey->own.items[i];
        if (rank->end == RANK_MISSING || pass->call_counts[rank->domain])
            continue;
        TRACE_TRY(allocate_items(pass->call_counts[rank->domain], pass->knots));
        TRACE_TRY(allocate_items(pass->clocks->domains.items[rank->domain].offsets, pass->knots));
        if (pass->leader_of[rank->domain] == pass->team->member)
            TRACE_TRY(start_leading(pass, rank));
    }
    return TRACE_OK;
}

static trace_status match_logs(struct alignment_pass *pass)
{
    TRACE_TRY(messages_match_logs(pass));
    return collectives_match_logs(pass);
}

/* Finds the slacks under the clocks as they are, and agrees on the worst. */
static trace_status measure_slack(struct alignment_pass *pass, const char *scratch_folder)
{
    for (size_t i = 0; i < pass->clocks->domains.count; i++)
        if (pass->call_counts[i])
            memset(pass->call_counts[i], 0, pass->knots * sizeof **pass->call_counts);
    links_start(pass);
    trace_status status = logs_start(&pass->logs, pass->team, pass->survey->ranks, scratch_folder);
    if (status == TRACE_OK)
        status = logs_finish(&pass->logs, scan_ranks(pass));
    if (status == TRACE_OK)
        status = links_finish(pass, match_logs(pass));
    logs_free(&pass->logs);
    uint64_t results[] = {pass->worst, pass->is_inexact, pass->has_resumed, pass->is_implausible};
    team_reduce(pass->team, results, COUNT_OF(results), TEAM_MAX);
    pass->worst = results[0];
    pass->is_inexact = results[1];
    pass->has_resumed = results[2];
    pass->is_implausible = results[3];
    return status;
}

static trace_status undo_corrections(struct alignment_pass *pass)
{
    for (size_t i = 0; i < pass->led.count; i++)
        memcpy(pass_offsets(pass, pass->led.items[i].number), pass->led.items[i].uncorrected,
               pass->knots * sizeof(int64_t));
    links_free(pass);
    return pass_share_offsets(pass, TRACE_OK);
}

/* Where corrections hardly help, the records contradict each other, and say nothing of the clocks.
 */
static trace_status align(struct alignment_pass *pass, const char *scratch_folder)
{
    TRACE_TRY(find_domains(pass));
    TRACE_TRY(pass_share_offsets(pass, start_domains(pass)));
    TRACE_TRY(measure_slack(pass, scratch_folder));
    if (pass->has_resumed && pass->is_implausible) {
        pass->trusts_pauses = false;
        links_free(pass);
        TRACE_TRY(measure_slack(pass, scratch_folder));
    }
    uint64_t uncorrected = pass->broken;
    for (int corrections = 0; pass->worst && corrections < MOST_CORRECTIONS; corrections++) {
        TRACE_TRY(correction_apply(pass, corrections == 0));
        TRACE_TRY(measure_slack(pass, scratch_folder));
    }
    if (pass->worst && pass->broken > uncorrected / 2) {
        TRACE_TRY(undo_corrections(pass));
        TRACE_TRY(measure_slack(pass, scratch_folder));
    }
    pass->clocks->may_break_order = pass->worst || pass->is_inexact;
    survey_update_totals(pass->survey);
    return uncertainty_estimate(pass);
}

static void free_pass(struct alignment_pass *pass)
{
    for (size_t i = 0; i < pass->led.count; i++) {
        struct led_domain *domain = &pass->led.items[i];
        free(domain->bounds);
        free(domain->offered);
        free(domain->own);
        free(domain->doubt);
        free(domain->uncorrected);
    }
    for (size_t i = 0; pass->call_counts && i < pass->clocks->domains.count; i++)
        free(pass->call_counts[i]);
    free(pass->call_counts);
    free(pass->domain_of);
    free(pass->leader_of);
    keyed_free(&pass->led);
    links_free(pass);
}

trace_status alignment_run(struct run_survey *survey, struct clocks *clocks,
                           const char *scratch_folder)
{
    if (clocks->domains.count < 2)
        return TRACE_OK;
    struct alignment_pass pass = {.team = survey->team,
                                  .survey = survey,
                                  .clocks = clocks,
                                  .trusts_pauses = true,
                                  .pieces = choose_pieces(survey, clocks)};
    pass.knots = pass.pieces.count + 1;
    trace_status status = align(&pass, scratch_folder);
    free_pass(&pass);
    return status;
}
