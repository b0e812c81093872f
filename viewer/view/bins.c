/*
 * The picture in a summary: for each lane and bin, the share of every state. A state that has any
 * time in a bin keeps at least the smallest share. Adjacent bins with the same share are one run.
 *
 * The picture "mpi" has a lane's activities beside its calls. Where it has only a lane for each
 * rank, that shows the rank's team; otherwise the teams are a picture of their own.
 */
#include <math.h>
#include <string.h>

#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

enum { FULL_SHARE = 255 };

struct bin_cell {
    double amount; /* in bins */
    uint32_t state;
    uint32_t next; /* in its bin, by rising state; or NONE */
};

struct bin_run {
    uint32_t state;
    uint16_t bin, bins, share;
};

struct binning {
    struct time_span span;
    double bins_per_tick;
    uint32_t heads[SUMMARY_BINS];
    ARRAY(struct bin_cell) cells;
    ARRAY(struct bin_run) runs;
    uint32_t *latest; /* by state, its last run; stale unless that has this state */
};

static trace_status add_to_bin(struct binning *binning, unsigned bin, uint32_t state, double amount)
{
    TRACE_TRY(array_reserve(&binning->cells, binning->cells.count + 1));
    struct bin_cell *cells = binning->cells.items;
    uint32_t *link = &binning->heads[bin];
    while (*link != NONE && cells[*link].state < state)
        link = &cells[*link].next;
    if (*link == NONE || cells[*link].state != state) {
        cells[binning->cells.count] = (struct bin_cell){.state = state, .next = *link};
        *link = binning->cells.count++;
    }
    cells[*link].amount += amount;
    return TRACE_OK;
}

static inline trace_status spread_share(struct binning *binning, uint64_t begin, uint64_t end,
                                        uint32_t state, double share)
{
    struct time_span span = binning->span;
    if (!overlap(begin, end, span.from, span.to))
        return TRACE_OK;
    double left = (later(begin, span.from) - span.from) * binning->bins_per_tick;
    double right = (earlier(end, span.to) - span.from) * binning->bins_per_tick;
    for (unsigned bin = left; bin < right && bin < SUMMARY_BINS; left = ++bin)
        TRACE_TRY(
            add_to_bin(binning, bin, state, share * ((right < bin + 1 ? right : bin + 1) - left)));
    return TRACE_OK;
}

static trace_status spread(struct binning *binning, uint64_t begin, uint64_t end, uint32_t state)
{
    return spread_share(binning, begin, end, state, 1);
}

static trace_status spread_activities(struct binning *binning, const struct lanes *lanes,
                                      const struct view_lane *lane, enum track track)
{
    struct index_range range = lanes_intervals(lane, track, binning->span);
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *piece = &lane->tracks[track].items[i];
        uint64_t length = piece->end - piece->begin, rest = length - piece->work - piece->waiting;
        if (piece->waiting)
            TRACE_TRY(spread_share(binning, piece->begin, piece->end,
                                   lanes_state(lanes, STATE_THREAD_WAIT),
                                   (double)piece->waiting / length));
        if (rest)
            TRACE_TRY(spread_share(binning, piece->begin, piece->end, piece->state,
                                   (double)rest / length));
    }
    return TRACE_OK;
}

static trace_status spread_intervals(struct binning *binning, const struct lanes *lanes,
                                     const struct view_lane *lane, enum track track)
{
    struct index_range range = lanes_intervals(lane, track, binning->span);
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *interval = &lane->tracks[track].items[i];
        if (track == TRACK_MPI && site_is_totalled(lanes->model, interval->what))
            continue;
        uint32_t state = track == TRACK_MPI       ? lanes_call_state(lanes, interval->what)
                         : track == TRACK_REGIONS ? 1 + interval->what
                                                  : 1;
        uint64_t wait_end = interval->begin + interval->wait;
        TRACE_TRY(spread(binning, interval->begin, wait_end, state + 1));
        TRACE_TRY(spread(binning, wait_end, interval->end, state));
    }
    return TRACE_OK;
}

static trace_status spread_totalled(struct binning *binning, const struct lanes *lanes,
                                    const struct view_lane *lane, enum track picture)
{
    struct index_range range = lanes_intervals(lane, TRACK_TOTALLED, binning->span);
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *part = &lane->tracks[TRACK_TOTALLED].items[i];
        double mpi = picture == TRACK_REGIONS ? 0 : (double)part->mpi / (part->end - part->begin);
        uint32_t rest = part->what                 ? STATE_ABSENT
                        : picture == TRACK_REGIONS ? 1 + lanes->names.regions.nodes.count
                                                   : lanes_state(lanes, STATE_TOTALLED);
        if (mpi > 0)
            TRACE_TRY(spread_share(binning, part->begin, part->end,
                                   lanes_state(lanes, STATE_TOTALLED_MPI), mpi));
        if (mpi < 1)
            TRACE_TRY(spread_share(binning, part->begin, part->end, rest, 1 - mpi));
    }
    return TRACE_OK;
}

static trace_status spread_lane(struct binning *binning, const struct lanes *lanes,
                                const struct view_lane *lane, enum track track)
{
    if (track == TRACK_TEAM) {
        TRACE_TRY(spread_activities(binning, lanes, lane, TRACK_TEAM));
    } else {
        TRACE_TRY(spread_intervals(binning, lanes, lane, track));
        if (track == TRACK_MPI)
            TRACE_TRY(spread_activities(binning, lanes, lane, TRACK_ACTIVITIES));
    }
    if (track == TRACK_PATH)
        return TRACE_OK;
    TRACE_TRY(spread_totalled(binning, lanes, lane, track));
    TRACE_TRY(spread(binning, 0, lane->first_event, STATE_ABSENT));
    return spread(binning, lane->last_event, UINT64_MAX, STATE_ABSENT);
}

static trace_status add_run(struct binning *binning, struct bin_run run)
{
    uint32_t index = binning->latest[run.state];
    if (index < binning->runs.count) {
        struct bin_run *last = &binning->runs.items[index];
        if (last->state == run.state && last->share == run.share &&
            last->bin + last->bins == run.bin) {
            last->bins++;
            return TRACE_OK;
        }
    }
    binning->latest[run.state] = binning->runs.count;
    return array_push(&binning->runs, run);
}

/* Writes the mean of the `members` lanes that were spread, and starts afresh. */
static trace_status put_lane(struct binning *binning, uint32_t members, struct tile_table *table)
{
    for (unsigned bin = 0; bin < SUMMARY_BINS; bin++) {
        for (uint32_t i = binning->heads[bin]; i != NONE; i = binning->cells.items[i].next) {
            const struct bin_cell *cell = &binning->cells.items[i];
            uint16_t share = later(1, lrint(cell->amount * FULL_SHARE / members));
            TRACE_TRY(add_run(binning, (struct bin_run){cell->state, bin, 1, share}));
        }
        binning->heads[bin] = NONE;
    }
    for (size_t i = 0; i < binning->runs.count; i++) {
        const struct bin_run *run = &binning->runs.items[i];
        table_row(table, run->bin, run->bins, run->state, run->share);
    }
    binning->cells.count = binning->runs.count = 0;
    return TRACE_OK;
}

static trace_status put_track(struct binning *binning, const struct lanes *lanes,
                              const struct tile *tile, enum track track, struct tile_table *table,
                              struct tile_table *offsets)
{
    uint32_t first = tile->threads ? lanes_first(lanes, tile->first_rank) : tile->first_rank;
    uint32_t end = tile->threads ? lanes_first(lanes, tile->end_rank) : tile->end_rank;
    table_row(offsets, 0);
    for (uint32_t members; first < end; first += members) {
        members = earlier(tile->group, end - first);
        for (uint32_t i = first; i < first + members; i++) {
            uint32_t rank = tile->threads ? lanes_rank(lanes, i) : i;
            uint32_t lane = tile->threads ? i : lanes_first(lanes, rank);
            bool has_team = lane == lanes_first(lanes, rank) && lanes_has_team(lanes, rank);
            bool folded = has_team && track == TRACK_MPI && !tile->threads;
            if (has_team || track != TRACK_TEAM)
                TRACE_TRY(
                    spread_lane(binning, lanes, &lanes->items[lane], folded ? TRACK_TEAM : track));
        }
        TRACE_TRY(put_lane(binning, members, table));
        table_row(offsets, table->rows);
    }
    return TRACE_OK;
}

trace_status summary_bins(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    const struct page_names *names = &lanes->names;
    size_t states = later(lanes_state(lanes, ACTIVITY_STATES), 2 + names->regions.nodes.count);
    struct binning binning = {.span = tile->span,
                              .bins_per_tick =
                                  (double)SUMMARY_BINS / (tile->span.to - tile->span.from),
                              .latest = calloc(states, sizeof *binning.latest)};
    memset(binning.heads, 0xff, sizeof binning.heads);
    trace_status status = binning.latest ? TRACE_OK : trace_no_memory();
    if (status == TRACE_OK)
        status = array_reserve(&binning.cells, SUMMARY_BINS);
    for (enum track track = 0; track < TRACK_COUNT && status == TRACE_OK; track++) {
        if (track > TRACK_PATH && !(track == TRACK_TEAM && lanes->has_teams && tile->threads))
            continue;
        struct tile_table offsets =
            TILE_TABLE(track_names[track], {"offset", CODING_32 + CODING_DELTA});
        struct tile_table table =
            TILE_TABLE(track_names[track], {"bin", CODING_16 + CODING_DELTA}, {"bins", CODING_16},
                       {"state", CODING_32}, {"share", CODING_16});
        status = put_track(&binning, lanes, tile, track, &table, &offsets);
        status = table_close(&offsets, table_close(&table, status, out), out);
    }
    array_free(&binning.cells);
    array_free(&binning.runs);
    free(binning.latest);
    return status;
}
