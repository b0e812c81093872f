/*
 * Coupled programs take different times, because the ranks are shared out badly among them. At
 * stake is what the best sharing would save, if each one's computation divides evenly over its
 * ranks and its time in transfer stays.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/group_names.h"

enum { BISECTIONS = 60, SHARES_NAMED = 6 };

/* A single rank with less than this of the slowest's load is a coupler or the like, and needed. */
static const double LEAST_LOAD = 0.1;

struct share {
    const struct role *role;
    double work;  /* its longest time outside MPI, times its ranks */
    double fixed; /* that rank's time in transfer */
    double ranks; /* that it would get */
};

struct sharing {
    ARRAY(struct share) shares;
    uint32_t ranks;
    double in_turn; /* the part of the faster ones' time that does not overlap the slowest's */
};

#define EACH_SHARE(share, sharing)                                                                 \
    for (struct share * (share) = (sharing)->shares.items;                                         \
         (share) < (sharing)->shares.items + (sharing)->shares.count; (share)++)

static double time_of(const struct share *share)
{
    return share->fixed + share->work / share->ranks;
}

static double run_time(const struct sharing *sharing)
{
    double longest = 0, sum = 0;
    EACH_SHARE (share, sharing) {
        longest = fmax(longest, time_of(share));
        sum += time_of(share);
    }
    return longest + sharing->in_turn * (sum - longest);
}

static void share_as_now(const struct sharing *sharing)
{
    EACH_SHARE (share, sharing)
        share->ranks = share->role->ranks;
}

enum rule {
    RULE_SIDE_BY_SIDE, /* all take equally long */
    RULE_IN_TURN,      /* the sum of their times is least: ranks go by the root of the work */
    RULE_FRACTIONS,    /* as the first, if ranks could be split */
};

/* Gives each the ranks that it needs for a level, and returns their sum. */
static double share_at(const struct diagnosis *diagnosis, const struct sharing *sharing,
                       enum rule rule, double level)
{
    double sum = 0;
    EACH_SHARE (share, sharing) {
        double need = rule == RULE_IN_TURN   ? sqrt(share->work * diagnosis->run) / level
                      : level > share->fixed ? share->work / (level - share->fixed)
                                             : INFINITY;
        bool splits = rule == RULE_FRACTIONS && !group_serves(share->role->first) &&
                      share->role->most_with_io >= LEAST_LOAD * diagnosis->most_compute;
        share->ranks = splits ? need : fmax(ceil(need), share->role->groups);
        sum += share->ranks;
    }
    return sum;
}

/* Returns the run time. Ranks that nobody needs stay where they are. */
static double share_by(const struct diagnosis *diagnosis, const struct sharing *sharing,
                       enum rule rule)
{
    double low = 0, high = 2 * diagnosis->run * sharing->ranks;
    for (int i = 0; i < BISECTIONS; i++) {
        double level = (low + high) / 2;
        *(share_at(diagnosis, sharing, rule, level) > sharing->ranks ? &low : &high) = level;
    }
    double left = fdim(sharing->ranks, share_at(diagnosis, sharing, rule, high));
    EACH_SHARE (share, sharing) {
        double back = fmin(left, fdim(share->role->ranks, share->ranks));
        share->ranks += back;
        left -= back;
    }
    return run_time(sharing);
}

static trace_status list_shares(const struct diagnosis *diagnosis, struct sharing *sharing)
{
    const struct results *results = diagnosis->results;
    for (size_t i = 0; i < results->groups.rows.count; i++) {
        const struct role *role = &diagnosis->roles.by_group[i];
        if (!role_works(role))
            continue;
        const struct rank_row *row = &results->ranks.items[role->most_rank];
        uint64_t idle =
            row->judged.wait + results->off_cpu.ranks.items[role->most_rank].preempted_in_transfer;
        double fixed =
            diagnosis_seconds(diagnosis, row->judged.mpi - earlier(row->judged.mpi, idle));
        TRACE_TRY(
            array_push(&sharing->shares,
                       (struct share){role, role->most_with_io * role->ranks, fixed, role->ranks}));
        sharing->ranks += role->ranks;
    }
    double side_by_side = run_time(sharing);
    sharing->in_turn = 1;
    double rest = run_time(sharing) - side_by_side;
    sharing->in_turn = rest > 0 ? fmin(diagnosis->serialization.value / rest, 1) : 0;
    return TRACE_OK;
}

static double change_of(const struct share *share)
{
    return share->ranks - share->role->ranks;
}

static trace_status say_move(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct sharing *sharing, const struct share *giver,
                             const struct share *taker)
{
    const struct results *results = diagnosis->results;
    struct words list = {""};
    size_t changed = 0;
    double moved = 0;
    EACH_SHARE (share, sharing) {
        moved += fmax(change_of(share), 0);
        if (change_of(share) != 0 && changed++ < SHARES_NAMED)
            list = words_format("%s%s%.24s%s on %.0f", list.text, changed > 1 ? ", " : "",
                                group_name(results, share->role->first).text,
                                share->role->groups > 1 ? " and its like" : "", share->ranks);
    }
    if (changed > 2)
        return finding_say(finding, "Move %s: run %s%s.", words_counted(moved, "rank").text,
                           list.text, changed > SHARES_NAMED ? ", and so on" : "");
    return finding_say(finding, "Move %s from %s to %s: run %s.", words_counted(moved, "rank").text,
                       group_name(results, giver->role->first).text,
                       group_name(results, taker->role->first).text, list.text);
}

static trace_status describe(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct sharing *sharing, bool moves)
{
    const struct share *giver = sharing->shares.items, *taker = giver;
    EACH_SHARE (share, sharing) {
        giver = change_of(share) < change_of(giver) ? share : giver;
        taker = change_of(share) > change_of(taker) ? share : taker;
    }
    struct costliest_delay delay;
    struct words where = {""};
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, NONE, &delay));
    if (delay.row) {
        finding_locate(finding, diagnosis->model, delay.row->wait_site, delay.row->worst);
        where = words_format(", and the others wait in %s",
                             place_call_words(diagnosis->model, finding->site).text);
    }
    TRACE_TRY(finding_say(
        finding,
        "Imbalance between groups of ranks costs %s. Outside MPI, %s takes %s and %s only %s%s.",
        diagnosis_cost(diagnosis, finding->seconds).text, role_words(diagnosis, taker->role).text,
        words_seconds(taker->role->most_with_io).text, role_words(diagnosis, giver->role).text,
        words_seconds(giver->role->most_with_io).text, where.text));
    struct words name = group_name(diagnosis->results, taker->role->first);
    if (moves)
        TRACE_TRY(say_move(diagnosis, finding, sharing, giver, taker));
    else
        TRACE_TRY(finding_say(
            finding,
            "There are too few ranks to move one with much gain. Run %s on %.0f, or in a larger "
            "job "
            "move ranks to it until it has %.1f for each of %s.",
            name.text, ceil(taker->ranks / giver->ranks * giver->role->ranks - 0.1),
            taker->ranks / giver->ranks, group_name(diagnosis->results, giver->role->first).text));
    return finding_say(finding, "This assumes that each one's work divides evenly over its ranks.");
}

static trace_status judge(struct diagnosis *diagnosis, struct sharing *sharing)
{
    TRACE_TRY(list_shares(diagnosis, sharing));
    if (sharing->shares.count < 2)
        return TRACE_OK;
    share_as_now(sharing);
    double now = run_time(sharing), in_turn = share_by(diagnosis, sharing, RULE_IN_TURN);
    enum rule rule = in_turn < share_by(diagnosis, sharing, RULE_SIDE_BY_SIDE) ? RULE_IN_TURN
                                                                               : RULE_SIDE_BY_SIDE;
    double saving = now - share_by(diagnosis, sharing, rule);
    bool moves = diagnosis_matters(diagnosis, saving);
    if (!moves)
        saving = now - share_by(diagnosis, sharing, RULE_FRACTIONS);
    double error = diagnosis->cut_error + diagnosis->most_displaced;
    if (!(saving > 0) ||
        !diagnosis_weigh(diagnosis, "group_imbalance", estimate_around(saving, error, error),
                         words_format("too few ranks for %s",
                                      role_words(diagnosis, diagnosis->roles.slowest).text)))
        return TRACE_OK;
    const struct group_results *groups = &diagnosis->results->groups;
    bool *gains;
    TRACE_TRY(allocate_items(gains, groups->rows.count));
    EACH_SHARE (share, sharing)
        gains[share->role - diagnosis->roles.by_group] = change_of(share) > 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = gains[groups->rows.items[groups->of_rank[rank]].like];
    free(gains);
    struct finding *finding = diagnosis_add_finding(diagnosis, "group_imbalance", saving);
    return finding ? describe(diagnosis, finding, sharing, moves) : TRACE_NO_MEMORY;
}

trace_status find_group_imbalance(struct diagnosis *diagnosis)
{
    /* A missing rank has work of unknown size, in an unknown group. */
    if (!diagnosis->roles.slowest || results_lack_ranks(diagnosis->results))
        return TRACE_OK;
    struct sharing sharing = {0};
    trace_status status = judge(diagnosis, &sharing);
    array_free(&sharing.shares);
    return status;
}
