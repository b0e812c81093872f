/* The time up to the end of MPI_Init and from the start of MPI_Finalize outweighs the run. */
#include "trace/diagnosis/findings/diagnosis.h"

/* In seconds. A job that runs longer is no trial, and a start-up that rivals it is not normal. */
static const double LONG_RUN = 60;

/* Every short test run has some start-up, which must not push the program's own faults aside. */
static bool dominates(const struct diagnosis *diagnosis, double seconds, double run, bool alone)
{
    double share = seconds / (seconds + run);
    if (!diagnosis_matters(diagnosis, seconds))
        return false;
    if (seconds >= 2)
        return share >= 0.25;
    return share >= 0.8 && (seconds >= 1 || alone);
}

/* Each of the two lies between times of any hosts, but is as long as on the quickest rank. */
static double least_stake(const struct diagnosis *diagnosis, double before, double after,
                          double error)
{
    uint64_t startup = UINT64_MAX, shutdown = UINT64_MAX;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        startup = earlier(startup, diagnosis->results->ranks.items[rank].startup);
        shutdown = earlier(shutdown, diagnosis->results->ranks.items[rank].shutdown);
    }
    return fmax(before - error, fmin(before, diagnosis_seconds(diagnosis, startup))) +
           fmax(after - error, fmin(after, diagnosis_seconds(diagnosis, shutdown)));
}

static const struct call_row *longest_site(const struct diagnosis *diagnosis, enum mpi_group group)
{
    const struct call_row *longest = NULL;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (site_region(diagnosis->model, row->site)->group == group &&
            row->ticks > (longest ? longest->ticks : 0))
            longest = row;
    }
    return longest;
}

/* " (in PetscInitialize at pet.c:9)", " (at halo.c:12)" or nothing. */
static struct words where_words(const struct model *model, const struct call_row *line)
{
    uint32_t site = line ? line->site : NONE;
    struct place place = place_of_site(model, site);
    if (place.via)
        return words_format(" (in %s)", place_call_words(model, site).text);
    return place.line ? words_format(" (at %s)", place_words(place).text) : (struct words){""};
}

/*
 * The others wait in MPI_Init for a rank that calls it late, so that rank's own call is short.
 * Blames such ranks, and returns by how much the last is late, if that is most of the stake.
 */
static double blame_late_starters(struct diagnosis *diagnosis, double before, double stake)
{
    const struct rank_row *rows = diagnosis->results->ranks.items;
    double longest = 0, latest = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        longest = fmax(longest, fmin(before, diagnosis_seconds(diagnosis, rows[rank].startup)));
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double own = diagnosis_seconds(diagnosis, rows[rank].startup);
        diagnosis->blame[rank] = own > 0 ? fdim(longest, own) : 0;
        latest = fmax(latest, diagnosis->blame[rank]);
    }
    return latest > stake / 2 ? latest : 0;
}

static trace_status advise(struct finding *finding, double late, double run)
{
    if (late > 0)
        return finding_say(finding,
                           "%s call%s MPI_Init up to %s after the first. Move any work before that "
                           "call behind it and share it out; if there is none, the launch or the "
                           "loading of the program is slow there.",
                           words_capital(finding_ranks(finding)).text, finding_verb_ending(finding),
                           words_seconds(late).text);
    if (run < LONG_RUN)
        return finding_say(
            finding, "Give each job more to do, and trace a longer case to judge the program.");
    return finding_say(finding, "Time a program that only starts and ends MPI on the same nodes. "
                                "If that is as slow, tell your administrators.");
}

trace_status find_startup(struct diagnosis *diagnosis)
{
    const struct model *model = diagnosis->model;
    if (model->windowed || !diagnosis->results->quality.complete ||
        model->begin < model->first_event || model->last_event < model->end)
        return TRACE_OK;
    double before = diagnosis_seconds(diagnosis, model->begin - model->first_event);
    double after = diagnosis_seconds(diagnosis, model->last_event - model->end);
    double run = diagnosis_seconds(diagnosis, diagnosis->results->run_ticks);
    double stake = before + after, share = stake / (stake + run);
    bool alone = true;
    for (size_t i = 0; i < diagnosis->findings->list.count; i++)
        alone &= diagnosis->findings->list.items[i].seconds == 0;
    if (!dominates(diagnosis, stake, run, alone))
        return TRACE_OK;
    double error = diagnosis_seconds(diagnosis, clock_error_of_spans(&model->clock_error, 1));
    double least = least_stake(diagnosis, before, after, error);
    alone &= diagnosis->findings->withheld.count == 0 && diagnosis->hidden == 0;
    if (!dominates(diagnosis, least, run + error, alone)) {
        diagnosis_withhold(diagnosis, "startup", (struct estimate){stake, least, stake},
                           words_format("slow start-up and shutdown"));
        return TRACE_OK;
    }
    diagnosis->uncertain = stake - least;
    double late = blame_late_starters(diagnosis, before, stake);
    for (uint32_t rank = 0; rank < diagnosis->ranks && late == 0; rank++) {
        const struct rank_row *row = &diagnosis->results->ranks.items[rank];
        diagnosis->blame[rank] = before >= after ? row->startup : row->shutdown;
    }
    struct finding *finding = diagnosis_add_finding(diagnosis, "startup", stake);
    if (!finding)
        return TRACE_NO_MEMORY;
    const struct call_row *init = longest_site(diagnosis, GROUP_INIT),
                          *finalize = longest_site(diagnosis, GROUP_FINALIZE);
    const struct call_row *site = before >= after ? init : finalize;
    if (site)
        finding_locate(finding, model, site->site, site->longest);
    TRACE_TRY(finding_say(
        finding,
        "Start-up and shutdown take %s (%s of the job): %s until MPI_Init returns%s "
        "and %s from MPI_Finalize on%s, around a run of %s.",
        words_seconds(stake).text, words_percent(share).text, words_seconds(before).text,
        where_words(model, init).text, words_seconds(after).text, where_words(model, finalize).text,
        words_seconds(run).text));
    return advise(finding, late, run);
}
