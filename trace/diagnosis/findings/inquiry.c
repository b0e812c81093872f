#include "trace/diagnosis/findings/inquiry.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static const double LEAST_SHARE = 0.10, LEAST_SECONDS = 0.001;

bool inquiry_matters(const struct inquiry *inquiry, double seconds)
{
    return seconds >= LEAST_SHARE * inquiry->run && seconds >= LEAST_SECONDS;
}

struct words inquiry_cost(const struct inquiry *inquiry, double seconds)
{
    return words_format("%s (%s of the run)", words_seconds(seconds).text,
                        words_percent(seconds / inquiry->run).text);
}

double inquiry_claim(double seconds, double *first, double *second)
{
    double from_first = fmin(seconds, *first), from_second = fmin(seconds - from_first, *second);
    *first -= from_first;
    *second -= from_second;
    return from_first + from_second;
}

struct finding *inquiry_open(struct inquiry *inquiry, const char *kind, double seconds)
{
    struct finding blank = {.kind = kind, .seconds = seconds, .site = NONE, .rank = NONE};
    if (array_push(&inquiry->findings->list, blank) != TRACE_OK)
        return NULL;
    struct finding *finding = &inquiry->findings->list.items[inquiry->findings->list.count - 1];
    double most = 0;
    for (uint32_t rank = 0; rank < inquiry->ranks; rank++)
        most = fmax(most, inquiry->blame[rank]);
    for (uint32_t rank = 0; rank < inquiry->ranks && most > 0; rank++)
        if (inquiry->blame[rank] >= most / 2 && array_push(&finding->ranks, rank) != TRACE_OK)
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
    return counts && row->ticks > row->wait ? row->ticks - row->wait : 0;
}

double inquiry_busy_time(const struct inquiry *inquiry, unsigned groups)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < inquiry->results->sites.count; i++)
        ticks += busy_ticks(inquiry->model, &inquiry->results->sites.items[i], groups);
    return inquiry_seconds(inquiry, ticks);
}

const struct call_row *inquiry_busiest_site(const struct inquiry *inquiry, unsigned groups)
{
    const struct call_row *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < inquiry->results->sites.count; i++) {
        const struct call_row *row = &inquiry->results->sites.items[i];
        uint64_t ticks = busy_ticks(inquiry->model, row, groups);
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

trace_status inquiry_costliest_delay(const struct inquiry *inquiry, const struct finding *finding,
                                     uint32_t wait_site, struct costliest_delay *delay)
{
    size_t segments = inquiry->model->segments.count;
    struct segment_delay *sums = calloc(segments + 1, sizeof *sums), top = {0};
    if (!sums)
        return trace_no_memory();
    sum_delays(inquiry->results, finding, wait_site, sums);
    for (size_t i = 0; i < segments; i++)
        if (sums[i].cost > top.cost)
            top = sums[i];
    free(sums);
    *delay = (struct costliest_delay){.row = top.worst, .ranks = top.ranks};
    if (!top.worst)
        return TRACE_OK;
    double of_all =
        inquiry_seconds(inquiry, top.worst->own_ticks) +
        inquiry_seconds(inquiry, top.worst->others_ticks) * (inquiry->recorded_ranks - 1);
    double own = inquiry_seconds(inquiry, top.own_ticks);
    delay->own = own / top.ranks;
    if (top.ranks < inquiry->recorded_ranks)
        delay->others = fdim(of_all, own) / (inquiry->recorded_ranks - top.ranks);
    return TRACE_OK;
}
