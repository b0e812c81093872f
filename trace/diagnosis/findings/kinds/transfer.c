/* Time that MPI takes once both partners are there. At stake is what an ideal network would save.
 * A single rank has no network, so there it is MPI's overhead.
 */
#include <math.h>
#include <string.h>

#include "trace/diagnosis/findings/diagnosis.h"

enum { SMALL_CALL = 4 << 10 };

/* A wait has no bytes of its own, so all the messages stand for those that it completes. */
static bool moves_small_messages(const struct results *results, const struct call_row *site,
                                 enum mpi_group group)
{
    if (group == GROUP_POINT_TO_POINT)
        return site->bytes > 0 && site->bytes < SMALL_CALL * site->calls;
    return group == GROUP_WAIT && results->messages.messages >= site->calls &&
           results->messages.bytes < SMALL_CALL * results->messages.messages;
}

static enum problem problem_of_call(const struct diagnosis *diagnosis, const struct call_row *site)
{
    const struct results *results = diagnosis->results;
    enum mpi_group group = site_region(diagnosis->model, site->site)->group;
    bool collective = group == GROUP_COLLECTIVE || group == GROUP_NEIGHBOURHOOD ||
                      site_serves_collective(diagnosis->model, site->site);
    if (group == GROUP_OTHER || group == GROUP_INIT || group == GROUP_FINALIZE)
        return PROBLEM_FREQUENT_CALL;
    if (group == GROUP_TEST || group == GROUP_IPROBE)
        return PROBLEM_POLLING;
    if (collective && site->bytes / diagnosis->ranks < SMALL_CALL * site->calls)
        return PROBLEM_SMALL_COLLECTIVES;
    bool is_own = !site_is_chosen_by_library(diagnosis->model, site->site);
    if (is_own && moves_small_messages(results, site, group))
        return PROBLEM_SMALL_MESSAGES;
    if (is_own && group == GROUP_ONE_SIDED &&
        !(site_region(diagnosis->model, site->site)->traits & TRAIT_ACCESSES_WINDOW))
        return PROBLEM_WINDOW_SYNCHRONISATION;
    if (!collective && results->between_hosts.bytes > results->within_hosts.bytes)
        return PROBLEM_BYTES_BETWEEN_NODES;
    return site_completes_requests(diagnosis->model, site->site) ? PROBLEM_BYTES_OF_REQUEST
                                                                 : PROBLEM_BYTES;
}

/* A call that each rank makes once cannot be made less often. */
static enum problem problem_of(const struct diagnosis *diagnosis, const struct call_row *site)
{
    enum problem problem = problem_of_call(diagnosis, site);
    if (diagnosis->model->windowed || site->calls > site->spread.ranks)
        return diagnosis->ranks == 1 ? PROBLEM_ON_ONE_RANK : problem;
    if (site_region(diagnosis->model, site->site)->traits & TRAIT_HIDDEN_PARTNER)
        return PROBLEM_HIDDEN_PARTNER;
    bool moves_data = problem == PROBLEM_BYTES || problem == PROBLEM_BYTES_OF_REQUEST ||
                      problem == PROBLEM_BYTES_BETWEEN_NODES;
    if (moves_data && diagnosis->ranks > 1 &&
        !site_is_chosen_by_library(diagnosis->model, site->site))
        return problem;
    return moves_data ? PROBLEM_BYTES_ONCE : PROBLEM_SINGLE_CALL;
}

/* Whether a site keeps a good part of its lead, whatever waiting the clocks hide or make up. */
static bool surely_stands_out(const struct diagnosis *diagnosis, const struct call_row *site)
{
    const struct results *results = diagnosis->results;
    double rival = 0, all_others = 0;
    for (size_t i = 0; i < results->lines.count && results->uncertainty.noticeable; i++) {
        const struct call_row *row = &results->lines.items[i];
        if (row == site || call_row_group(diagnosis->model, row) == GROUP_FILE)
            continue;
        double most = diagnosis_site_busy_time(diagnosis, row).most;
        rival = fmax(rival, most);
        all_others += most;
    }
    return fmax(diagnosis_site_busy_time(diagnosis, site).least,
                diagnosis->transfer.least - all_others) >= rival / 2;
}

/* The line with the most time in transfer, without what a finding on one slow call has there. */
static const struct call_row *busiest_line(const struct diagnosis *diagnosis)
{
    const struct findings *findings = diagnosis->findings;
    const struct finding *slow = NULL;
    for (size_t i = 0; i < findings->list.count; i++)
        slow = strcmp(findings->list.items[i].kind, "slow_call") ? slow : &findings->list.items[i];
    if (!slow)
        return diagnosis_busiest_site(diagnosis, ~GROUP_BIT(GROUP_FILE));
    const struct call_row *busiest = NULL;
    double most = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *line = &diagnosis->results->lines.items[i];
        double seconds = diagnosis_site_busy_time(diagnosis, line).value -
                         (line->site == slow->site ? slow->seconds * line->spread.ranks : 0);
        if (seconds > most && call_row_group(diagnosis->model, line) != GROUP_FILE) {
            most = seconds;
            busiest = line;
        }
    }
    return busiest;
}

trace_status find_transfer(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    const struct call_row *site = busiest_line(diagnosis);
    if (!diagnosis_knows_transfer(diagnosis) ||
        !diagnosis_weigh(diagnosis, "transfer", diagnosis->transfer,
                         diagnosis_at_site(diagnosis, "slow transfer", site ? site->site : NONE)) ||
        !site)
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_row *row = &results->ranks.items[rank];
        uint64_t busy =
            row->judged.mpi - earlier(row->judged.mpi, row->judged.wait + row->judged.io);
        diagnosis_blame(diagnosis, rank, busy, results_rank_uncertainty(results, rank).hidden);
    }
    bool alone = diagnosis->ranks == 1;
    struct finding *finding = diagnosis_add_finding(diagnosis, alone ? "mpi_overhead" : "transfer",
                                                    diagnosis->transfer.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    TRACE_TRY(finding_say(finding,
                          alone ? "MPI's own work costs %s, though the job has only one rank."
                                : "Time in transfer costs %s, which an ideal network would save.",
                          diagnosis_cost(diagnosis, finding->seconds).text));
    if (!surely_stands_out(diagnosis, site))
        return finding_say(finding, "The clocks do not tell in which calls. Communicate less%s.",
                           site_is_chosen_by_library(diagnosis->model, site->site)
                               ? ""
                               : ", or overlap it with computation");
    finding_locate(finding, diagnosis->model, site->site, site->longest);
    struct words bytes = words_format(" for %s", words_bytes(site->bytes).text);
    struct place place = place_of_site(diagnosis->model, site->site);
    TRACE_TRY(finding_say(finding, "The largest part is %s, with %s%s%s%s.",
                          place_call_words(diagnosis->model, site->site).text,
                          words_counted(site->calls, "call").text, place.via ? " of " : "",
                          place.via ? place.function : "", site->bytes ? bytes.text : ""));
    return finding_advise(diagnosis, finding, site->site, problem_of(diagnosis, site));
}
