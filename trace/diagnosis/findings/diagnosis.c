#include "trace/diagnosis/findings/diagnosis.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "trace/diagnosis/offsets.h"

/* A cost is judged by the run that lost CPU time leaves. A small share would not show why. */
struct words diagnosis_cost(const struct diagnosis *diagnosis, double seconds)
{
    double left = diagnosis->run - diagnosis->lost_cpu;
    struct words of_rest = {""};
    if (diagnosis_matters(diagnosis, diagnosis->lost_cpu) && seconds != diagnosis->lost_cpu &&
        seconds < diagnosis->run / 10 && seconds <= left && left > 0)
        of_rest =
            words_format(", and %s without the lost CPU time", words_percent(seconds / left).text);
    return words_format("%s%s (%s of the %s%s)", diagnosis->estimates ? "an estimated " : "",
                        words_seconds(seconds).text, words_percent(seconds / diagnosis->run).text,
                        diagnosis->model->unrecorded.count ? "recorded time"
                                                           : diagnosis_extent(diagnosis->model),
                        of_rest.text);
}

struct words diagnosis_at_site(const struct diagnosis *diagnosis, const char *what, uint32_t site)
{
    return site == NONE
               ? words_format("%s", what)
               : words_format("%s in %s", what, place_call_words(diagnosis->model, site).text);
}

/* The measured blame, unless the clocks could explain nearly all of it. */
static double standing_blame(const struct diagnosis *diagnosis, uint32_t rank)
{
    static const double NEARLY_ALL = 0.9;
    double blame = diagnosis->blame[rank];
    return diagnosis->uncertain_blame[rank] > NEARLY_ALL * blame ? 0 : blame;
}

struct finding *diagnosis_add_finding(struct diagnosis *diagnosis, const char *kind, double seconds)
{
    struct finding blank = {.kind = kind,
                            .seconds = seconds,
                            .uncertain = diagnosis->uncertain,
                            .is_estimate = diagnosis->estimates,
                            .site = NONE,
                            .rank = NONE};
    if (array_push(&diagnosis->findings->list, blank) != TRACE_OK)
        return NULL;
    struct finding *finding = &diagnosis->findings->list.items[diagnosis->findings->list.count - 1];
    double most = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        most = fmax(most, standing_blame(diagnosis, rank));
    for (uint32_t rank = 0; rank < diagnosis->ranks && most > 0; rank++)
        if (standing_blame(diagnosis, rank) >= most / 2 &&
            array_push(&finding->ranks, rank) != TRACE_OK)
            return NULL;
    return finding;
}

trace_status finding_say(struct finding *finding, const char *format, ...)
{
    char *sentence, *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&sentence, format, arguments);
    va_end(arguments);
    if (length < 0)
        return trace_no_memory();
    length = asprintf(&text, "%s%s%s", finding->text ? finding->text : "", finding->text ? " " : "",
                      sentence);
    free(sentence);
    if (length < 0)
        return trace_no_memory();
    free(finding->text);
    finding->text = text;
    return offsets_drop(&text, 1, 1);
}

/* The paths of one line may go through different wrappers. */
static uint32_t costliest_site_of_line(const struct diagnosis *diagnosis, uint32_t site)
{
    uint32_t line = site_of_line(diagnosis->model, site);
    uint64_t most = 0;
    for (size_t i = 0; i < diagnosis->results->sites.count; i++) {
        const struct call_row *row = &diagnosis->results->sites.items[i];
        if (site_of_line(diagnosis->model, row->site) == line && row->ticks > most) {
            most = row->ticks;
            site = row->site;
        }
    }
    return site;
}

trace_status finding_advise(const struct diagnosis *diagnosis, struct finding *finding,
                            uint32_t site, enum problem problem)
{
    const struct model *model = diagnosis->model;
    site = costliest_site_of_line(diagnosis, site);
    return finding_say(finding, "%s%s", remedy_for(model, site, problem),
                       remedy_place_words(model, site).text);
}

trace_status finding_mention_devices(const struct diagnosis *diagnosis, struct finding *finding)
{
    const struct device_results *devices = &diagnosis->results->devices;
    if (devices->ranks.count == 0)
        return TRACE_OK;
    return finding_say(finding, "What counts as work includes any waiting for a GPU%s.",
                       devices->operations.count ? "; --section kernels shows its work" : "");
}

void finding_locate(struct finding *finding, const struct model *model, uint32_t site,
                    struct instance worst)
{
    finding->site = site;
    finding->place = place_of_site(model, site);
    if (worst.end <= worst.begin)
        return;
    finding->begin = worst.begin;
    finding->end = worst.end;
    finding->rank = model->defs.locations.items[worst.location].rank;
}

/* Time that the detail lacks is taken for waiting, unless the totals show it to be transfer. */
static uint64_t busy_ticks(const struct diagnosis *diagnosis, const struct call_row *row,
                           unsigned groups)
{
    const struct calibration *lacking = &diagnosis->results->calibration;
    enum mpi_group group = call_row_group(diagnosis->model, row);
    if (site_region(diagnosis->model, row->site)->kind != REGION_MPI ||
        !(GROUP_BIT(group) & groups))
        return 0;
    uint64_t ticks = call_row_judged(row), busy = ticks - call_row_judged_wait(row);
    if (!lacking->lines || group == GROUP_FILE)
        return busy;
    uint64_t unsampled = lacking->lines[row->site].ticks;
    bool is_transfer =
        lacking->transfer > lacking->serialization &&
        diagnosis_notices(diagnosis, diagnosis_seconds(diagnosis, lacking->transfer));
    return ticks_share(busy, ticks - unsampled, ticks) + (is_transfer ? unsampled : 0);
}

struct estimate diagnosis_site_busy_time(const struct diagnosis *diagnosis,
                                         const struct call_row *site)
{
    struct uncertainty_row doubt = results_site_uncertainty(diagnosis->results, site->site);
    return estimate_around(diagnosis_seconds(diagnosis, busy_ticks(diagnosis, site, ALL_GROUPS)),
                           diagnosis_seconds(diagnosis, doubt.hidden),
                           diagnosis_seconds(diagnosis, doubt.uncertain));
}

struct estimate diagnosis_busy_time(const struct diagnosis *diagnosis, unsigned groups)
{
    struct estimate sum = {0};
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (GROUP_BIT(site_region(diagnosis->model, row->site)->group) & groups)
            sum = estimate_sum(sum, diagnosis_site_busy_time(diagnosis, row));
    }
    return sum;
}

const struct call_row *diagnosis_busiest_site(const struct diagnosis *diagnosis, unsigned groups)
{
    const struct call_row *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        uint64_t ticks = busy_ticks(diagnosis, row, groups);
        if (ticks > most) {
            most = ticks;
            busiest = row;
        }
    }
    return busiest;
}

struct segment_delay {
    const struct delay_row *worst;
    uint64_t cost, measured_cost, own_ticks;
    uint32_t ranks;
};

/* The rows and the finding's ranks both ascend by rank. */
static void sum_delays(const struct diagnosis *diagnosis, const struct finding *finding,
                       uint32_t wait_site, struct segment_delay *sums)
{
    const struct results *results = diagnosis->results;
    for (size_t i = 0, at = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        while (at < finding->ranks.count && finding->ranks.items[at] < row->rank)
            at++;
        if (at == finding->ranks.count || finding->ranks.items[at] != row->rank || row->in_call ||
            row->segment == NONE || (wait_site != NONE && row->wait_site != wait_site))
            continue;
        if (diagnosis->files.taken && file_io_causes_delay(results, row))
            continue;
        struct segment_delay *sum = &sums[row->segment];
        if (!sum->worst ||
            diagnosis_delay_cost(diagnosis, row) > diagnosis_delay_cost(diagnosis, sum->worst))
            sum->worst = row;
        sum->cost += diagnosis_delay_cost(diagnosis, row);
        sum->measured_cost += row->direct + row->indirect;
        sum->own_ticks += row->own_ticks;
        sum->ranks++;
    }
}

trace_status diagnosis_costliest_delay(const struct diagnosis *diagnosis,
                                       const struct finding *finding, uint32_t wait_site,
                                       struct costliest_delay *delay)
{
    size_t segments = diagnosis->model->segments.count;
    struct segment_delay *sums, top = {0};
    TRACE_TRY(allocate_items(sums, segments));
    sum_delays(diagnosis, finding, wait_site, sums);
    uint64_t most_measured = 0;
    for (size_t i = 0; i < segments; i++) {
        most_measured = later(most_measured, sums[i].measured_cost);
        if (sums[i].cost > top.cost)
            top = sums[i];
    }
    free(sums);
    /* The little that is certain need not be where most of the waiting comes from. */
    if (top.cost < most_measured / 2)
        top = (struct segment_delay){0};
    *delay = (struct costliest_delay){.row = top.worst, .ranks = top.ranks};
    if (!top.worst)
        return TRACE_OK;
    double of_all =
        diagnosis_seconds(diagnosis, top.worst->own_ticks) +
        diagnosis_seconds(diagnosis, top.worst->others_ticks) * (diagnosis->recorded_ranks - 1);
    double own = diagnosis_seconds(diagnosis, top.own_ticks);
    delay->own = own / top.ranks;
    if (top.ranks < diagnosis->recorded_ranks)
        delay->others = fdim(of_all, own) / (diagnosis->recorded_ranks - top.ranks);
    return TRACE_OK;
}
