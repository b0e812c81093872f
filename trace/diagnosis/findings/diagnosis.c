#include "trace/diagnosis/findings/diagnosis.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static const double LEAST_SHARE = 0.10, LEAST_SECONDS = 0.001;

bool diagnosis_matters(const struct diagnosis *diagnosis, double seconds)
{
    return seconds >= LEAST_SHARE * diagnosis->run && seconds >= LEAST_SECONDS;
}

struct words diagnosis_cost(const struct diagnosis *diagnosis, double seconds)
{
    return words_format("%s (%s of the %s)", words_seconds(seconds).text,
                        words_percent(seconds / diagnosis->run).text,
                        diagnosis->model->gaps.count ? "recorded time" : "run");
}

double diagnosis_attribute(double seconds, double *first, double *second)
{
    double from_first = fmin(seconds, *first), from_second = fmin(seconds - from_first, *second);
    *first -= from_first;
    *second -= from_second;
    return from_first + from_second;
}

struct finding *diagnosis_add_finding(struct diagnosis *diagnosis, const char *kind, double seconds)
{
    struct finding blank = {.kind = kind, .seconds = seconds, .site = NONE, .rank = NONE};
    if (array_push(&diagnosis->findings->list, blank) != TRACE_OK)
        return NULL;
    struct finding *finding = &diagnosis->findings->list.items[diagnosis->findings->list.count - 1];
    double most = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        most = fmax(most, diagnosis->blame[rank]);
    for (uint32_t rank = 0; rank < diagnosis->ranks && most > 0; rank++)
        if (diagnosis->blame[rank] >= most / 2 && array_push(&finding->ranks, rank) != TRACE_OK)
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
    return TRACE_OK;
}

void finding_locate(struct finding *finding, const struct model *model, uint32_t site,
                    struct instance worst)
{
    finding->site = site;
    if (worst.end <= worst.begin)
        return;
    finding->begin = worst.begin;
    finding->end = worst.end;
    finding->rank = model->defs.locations.items[worst.location].rank;
}

static uint64_t busy_ticks(const struct model *model, const struct call_row *row, unsigned groups)
{
    const struct region *region = site_region(model, row->site);
    bool counts = region->kind == REGION_MPI && (GROUP_BIT(region->group) & groups);
    return counts ? call_row_judged(row) - call_row_judged_wait(row) : 0;
}

double diagnosis_busy_time(const struct diagnosis *diagnosis, unsigned groups)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < diagnosis->results->sites.count; i++)
        ticks += busy_ticks(diagnosis->model, &diagnosis->results->sites.items[i], groups);
    return diagnosis_seconds(diagnosis, ticks);
}

const struct call_row *diagnosis_busiest_site(const struct diagnosis *diagnosis, unsigned groups)
{
    const struct call_row *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < diagnosis->results->sites.count; i++) {
        const struct call_row *row = &diagnosis->results->sites.items[i];
        uint64_t ticks = busy_ticks(diagnosis->model, row, groups);
        if (ticks > most) {
            most = ticks;
            busiest = row;
        }
    }
    return busiest;
}

struct segment_delay {
    const struct delay_row *worst;
    uint64_t cost, own_ticks;
    uint32_t ranks;
};

static uint64_t delay_cost(const struct delay_row *row)
{
    return row->direct + row->indirect;
}

/* The rows and the finding's ranks both ascend by rank. */
static void sum_delays(const struct results *results, const struct finding *finding,
                       uint32_t wait_site, struct segment_delay *sums)
{
    for (size_t i = 0, at = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        while (at < finding->ranks.count && finding->ranks.items[at] < row->rank)
            at++;
        if (at == finding->ranks.count || finding->ranks.items[at] != row->rank || row->in_call ||
            row->segment == NONE || (wait_site != NONE && row->wait_site != wait_site))
            continue;
        struct segment_delay *sum = &sums[row->segment];
        if (!sum->worst || delay_cost(row) > delay_cost(sum->worst))
            sum->worst = row;
        sum->cost += delay_cost(row);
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
    sum_delays(diagnosis->results, finding, wait_site, sums);
    for (size_t i = 0; i < segments; i++)
        if (sums[i].cost > top.cost)
            top = sums[i];
    free(sums);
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
