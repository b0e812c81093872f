#include "pmpi/budget/shares.h"

#include "pmpi/budget/grid.h"
#include "trace/base/order.h"

enum { MB = 1 << 20, FEWEST_WINDOWS = 4, LEAST_TOTALS = 2048, MOST_TIGHTENINGS = 16 };

struct rank_shares shares;

/* For all streams together. */
static uint64_t start, window, latest;
static uint32_t windows, tightenings, slot_size;
static uint64_t appended, streams;

void shares_open(uint64_t budget)
{
    shares = (struct rank_shares){.batch = earlier(budget / 16, MB),
                                  .totals = earlier(budget / 8, SHARES_MOST_TOTALS),
                                  .edge = earlier(budget / 64, SHARES_MOST_EDGE),
                                  .definitions = budget / 16,
                                  .heartbeats = earlier(budget / 64, MB),
                                  .keeps_all = true};
    shares.reserve = shares.totals + shares.batch;
    slot_size = budget_slot_size(budget);
    start = earlier(budget / 16, 16 * (uint64_t)MB);
    latest = earlier(budget / 16, 4 * (uint64_t)MB);
    /* A window should hold several iterations of a program. A small budget has fewer for that. */
    windows = budget < MB / 2 ? 16 : budget < 8 * (uint64_t)MB ? 32 : GRID_MOST_POINTS;
    grid_limit_points(windows);
    /* A third of the rest is for totals, edges and definitions. */
    window =
        (budget - shares.reserve - shares.batch - slot_size - start - latest) / 3 * 2 / windows;
}

/* By turns the windows get shorter, and fewer. */
bool shares_tighten(void)
{
    if (tightenings == MOST_TIGHTENINGS)
        return false;
    if (shares.keeps_all) {
        shares.keeps_all = false;
    } else if (++tightenings % 2 == 0 && windows > FEWEST_WINDOWS) {
        windows /= 2;
    } else {
        start /= 2;
        window /= 2;
        latest /= 2;
    }
    /* Totals can name so many files that the definitions of those fill the budget. */
    if (tightenings > MOST_TIGHTENINGS / 2)
        shares.totals /= 2;
    grid_limit_points(windows);
    return true;
}

void shares_count_streams(void)
{
    appended = streams = 0;
    for (const struct ledger *ledger = catalog.ledgers; ledger; ledger = ledger->next) {
        streams += ledger_is_of_thread(ledger);
        appended += ledger_is_of_thread(ledger) ? ledger->appended : 0;
    }
}

struct stream_shares shares_of(const struct ledger *ledger)
{
    /* A quarter is divided evenly, so that a quiet stream is not cut up for the sake of a few
     * bytes. */
    double part =
        0.75 * (double)ledger->appended / (double)later(appended, 1) + 0.25 / (double)streams;
    bool is_main = ledger->kind == JOURNAL_STREAM_CALLS && ledger->thread == 0;
    struct stream_shares own = {.start = 1 + part * (double)start,
                                .window = 1 + part * (double)window,
                                .latest = 1 + part * (double)latest,
                                .totals =
                                    later(shares.totals / (is_main ? 1 : streams), LEAST_TOTALS)};
    /* Many threads cannot each keep a whole block. What their slots hold is kept anyway. */
    if (!is_main && own.latest < slot_size / 4 && (tightenings || streams * slot_size > 4 * latest))
        own.latest = 0;
    own.is_exceeded =
        grid.is_limited || ledger->appended > own.start + windows / 2 * own.window + own.latest;
    return own;
}
