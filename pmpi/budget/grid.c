#include "pmpi/budget/grid.h"

#include "trace/base/order.h"

enum { SHORTEST_PERIOD_NS = 1 << 14 };

struct grid grid = {GRID_NEVER, GRID_NEVER, GRID_NEVER, GRID_NEVER, false, 0};

static struct moment {
    uint64_t ticks, ns;
} last, points[GRID_MOST_POINTS];
static uint32_t count, most_points = GRID_MOST_POINTS;
static uint64_t period = SHORTEST_PERIOD_NS, start_ns, stop_ns;

void grid_open(uint64_t ticks, int64_t now_ns, uint64_t start, uint64_t stop)
{
    last = (struct moment){ticks, now_ns > 0 ? now_ns : 0};
    start_ns = start;
    stop_ns = stop;
    grid.init = ticks;
    grid.start = start ? GRID_NEVER : 0;
    grid.is_limited = start || stop != GRID_NEVER;
}

static uint64_t ticks_at(uint64_t ns, struct moment now)
{
    if (ns <= last.ns)
        return last.ticks + 1;
    double part = (double)(ns - last.ns) / (double)(now.ns - last.ns);
    return last.ticks + 1 + (uint64_t)(part * (double)(now.ticks - last.ticks - 1));
}

/* Doubles the period until the points in (start, end] are few enough. */
static void fit_period(uint64_t end_ns)
{
    uint64_t before = period;
    while (end_ns > start_ns && end_ns / period - start_ns / period > most_points)
        period *= 2;
    if (period == before)
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (points[i].ns % period == 0)
            points[kept++] = points[i];
    count = kept;
    grid.edition++;
}

void grid_advance(uint64_t ticks, int64_t now_ns)
{
    struct moment now = {ticks, now_ns};
    if (grid.init == GRID_NEVER || now_ns <= (int64_t)last.ns || ticks <= last.ticks)
        return;
    if (grid.start == GRID_NEVER && start_ns <= now.ns)
        grid.start = ticks_at(start_ns, now);
    if (grid.stop == GRID_NEVER && stop_ns <= now.ns)
        grid.stop = ticks_at(stop_ns, now);
    uint64_t end_ns = earlier(now.ns, stop_ns);
    fit_period(end_ns);
    if (start_ns < end_ns)
        for (uint64_t ns = (later(last.ns, start_ns) / period + 1) * period;
             ns <= end_ns && count < GRID_MOST_POINTS; ns += period)
            points[count++] = (struct moment){ticks_at(ns, now), ns};
    last = now;
}

void grid_start_now(void)
{
    if (start_ns != GRID_NEVER)
        return;
    start_ns = last.ns;
    grid.start = last.ticks;
}

void grid_limit_points(uint32_t most)
{
    most_points = earlier(most, GRID_MOST_POINTS);
    fit_period(earlier(last.ns, stop_ns));
    grid.edition++;
}

uint64_t grid_next(uint64_t after)
{
    for (uint32_t i = 0; i < count; i++)
        if (points[i].ticks > after)
            return points[i].ticks;
    return GRID_NEVER;
}
