/* What the wait graph means, in plain words. */
#include <inttypes.h>
#include <stdio.h>

#include "trace/diagnosis/hang/graph.h"
#include "trace/diagnosis/offsets.h"
#include "trace/diagnosis/place.h"
#include "trace/diagnosis/remedies.h"

/* In seconds. A job that is ended from outside is often in a shorter call. */
static const double LONG_FILE_CALL = 1;

/* In seconds. The signal that ends a job reaches its ranks at different times. */
static const double SIGNAL_SPREAD = 1;

enum { STEPS_SHOWN = 4, CAUSES_SHOWN = 3 };

#define ENDED_FROM_OUTSIDE "the job was ended from outside, as by a time limit, or a rank crashed."

#define say(hang, ...) texts_append(&(hang)->explanation, __VA_ARGS__)

static struct words comm_words(const struct model *model, uint32_t comm)
{
    const struct communicator *named = &model->defs.comms.items[comm];
    return *named->name ? words_format("%s", named->name)
                        : words_format("communicator %" PRIu32, named->id);
}

/* "VecNorm at pet.c:17 (MPI_Allreduce)", where it matters which MPI function that line reached. */
static struct words operation_words(const struct model *model, uint32_t site)
{
    struct words call = place_call_words(model, site);
    struct place place = place_of_site(model, site);
    return place.via ? words_format("%s (%s)", call.text, place.function) : call;
}

/* "ranks 1-3 call MPI_Bcast at ring.c:20 with root 0", of the arrivals that are like `like`. */
static trace_status side_words(const struct wait_graph *graph, const struct hang_arrival *like,
                               struct words *words)
{
    const struct evidence *evidence = graph->evidence;

    size_t end = evidence_first_arrival(evidence, like->series, like->sequence + 1);
    uint32_t *ranks, count = 0;
    TRACE_TRY(allocate_items(ranks, evidence->arrivals.count));
    for (size_t i = evidence_first_arrival(evidence, like->series, like->sequence); i < end; i++) {
        const struct hang_arrival *arrival = &evidence->arrivals.items[i];
        if (site_of_line(graph->model, arrival->site) == site_of_line(graph->model, like->site) &&
            arrival->root == like->root && arrival->operation == like->operation)
            ranks[count++] = arrival->rank;
    }
    *words = words_format(
        "%s call%s %s%s", words_ranks(ranks, count).text, count == 1 ? "s" : "",
        operation_words(graph->model, like->site).text,
        like->root == NONE ? "" : words_format(" with root %" PRIu32, like->root).text);
    free(ranks);
    return TRACE_OK;
}

static trace_status explain_mismatch(const struct wait_graph *graph, struct hang *hang)
{
    const struct blocked_operation *blocked = graph->mismatch;
    const struct evidence *evidence = graph->evidence;
    const struct hang_arrival *own = &evidence->arrivals.items[evidence_first_arrival(
                                  evidence, blocked->series, blocked->sequence)],
                              *other = own;
    while (own->rank != blocked->rank)
        own++;
    while (graph_arrival_agrees(graph, blocked, other))
        other++;
    struct words one, two;
    TRACE_TRY(side_words(graph, own, &one));
    TRACE_TRY(side_words(graph, other, &two));
    return say(hang,
               "Mismatch of collectives on %s: %s where %s. All ranks of a communicator must call "
               "the same collectives in the same order.",
               comm_words(graph->model, blocked->what.comm).text, one.text, two.text);
}

static trace_status say_deadlock(const struct wait_graph *graph, struct hang *hang,
                                 const char *cycle, const char *rest)
{
    bool sends = true, receives = true, polls = false;
    uint32_t site = hang->last_calls.items[hang->deadlock.items[0]].site;
    for (size_t i = 0; i < hang->deadlock.count; i++) {
        const struct last_call *call = &hang->last_calls.items[hang->deadlock.items[i]];
        sends &= call->first.kind == PENDING_SEND;
        receives &= call->first.kind == PENDING_RECEIVE;
        polls |= call->state == STATE_POLLING;
        if (site_is_chosen_by_library(graph->model, call->site))
            site = call->site;
    }
    const char *remedy = graph->mismatch ? "" : "Make these calls in the same order on all ranks.";
    struct words where = {""};
    if (polls) {
        remedy = "That holds unless a polling rank moves on by itself.";
    } else if (sends || receives) {
        remedy = remedy_for(graph->model, site, sends ? PROBLEM_ALL_SEND : PROBLEM_ALL_RECEIVE);
        where = remedy_place_words(graph->model, site);
    }
    return say(hang, "Deadlock: %s%s.%s%s%s", cycle, rest, *remedy ? " " : "", remedy, where.text);
}

static trace_status explain_deadlock(const struct wait_graph *graph, struct hang *hang)
{
    const uint32_t *cycle = hang->deadlock.items;
    size_t length = hang->deadlock.count;
    char steps[STEPS_SHOWN * (sizeof(struct words) + 64)], *at = steps;
    uint32_t site = site_of_line(graph->model, hang->last_calls.items[cycle[0]].site);
    at += sprintf(at, "rank %" PRIu32 " waits in %s for %s", cycle[0],
                  place_call_words(graph->model, site).text,
                  length == 1 ? "itself" : words_ranks(&cycle[1], 1).text);
    for (size_t i = 1; i < length && i < STEPS_SHOWN; i++) {
        uint32_t previous_site = site;
        site = site_of_line(graph->model, hang->last_calls.items[cycle[i]].site);
        at += sprintf(at, ", which waits %s%s for rank %" PRIu32,
                      site == previous_site ? "there" : "in ",
                      site == previous_site ? "" : place_call_words(graph->model, site).text,
                      cycle[(i + 1) % length]);
    }
    struct words rest = words_format(", and so on around %s", words_counted(length, "rank").text);
    return say_deadlock(graph, hang, steps, length > STEPS_SHOWN ? rest.text : "");
}

static trace_status explain_unrecorded(struct hang *hang, const struct last_call *call,
                                       struct words who, struct words last, bool one)
{
    const char *they = one ? "it" : "they", *were = one ? "was" : "were";
    struct words since =
        words_format("%s %s not recorded%s%s", who.text, were, call->site == NONE ? "" : " ",
                     call->site == NONE ? "" : last.text);
    switch (call->ending) {
    case RANK_ABORTED:
        return say(hang, "%s, and later aborted the job.", since.text);
    case RANK_EXITED:
        return say(hang, "%s, and later exited without MPI_Finalize.", since.text);
    case RANK_KILLED:
    case RANK_RUNNING:
        return say(hang,
                   "%s, so the trace does not say where %s %s: %s may have been computing, or "
                   "waiting in any MPI call.",
                   since.text, they, were, they);
    default:
        return say(hang, "%s: the trace does not say how %s ended.", since.text, they);
    }
}

/*
 * At nearly any moment of a healthy job, some rank waits for another. So that is no hang while each
 * call has lasted little longer than one before it on its line.
 */
static bool waits_as_usual(const struct wait_graph *graph, const struct hang *hang)
{
    const struct model *model = graph->model;
    bool waits = false;
    if (hang->running || hang->deadlock.count || graph->mismatch)
        return false;
    for (size_t rank = 0; rank < hang->last_calls.count; rank++) {
        const struct last_call *call = &hang->last_calls.items[rank];
        uint64_t usual = graph->evidence->stops.items[rank].longest_with_waiting;
        double beyond = model_seconds(model, model->last_event -
                                                 earlier(call->since + usual, model->last_event));
        bool is_at_work = call->state == STATE_OUTSIDE_MPI || call->state == STATE_IN_CALL;
        bool is_waiting = call->state == STATE_BLOCKED || call->state == STATE_POLLING;
        if (call->stuck || call->threads.is_cycle ||
            !(is_at_work || (is_waiting && usual && beyond < SIGNAL_SPREAD)))
            return false;
        waits |= call->awaited > 0;
    }
    return waits;
}

static const char *absence_words(const struct wait_graph *graph, const struct hang *hang)
{
    return waits_as_usual(graph, hang) ? "had not yet arrived" : "never arrived";
}

static trace_status explain_outside(const struct wait_graph *graph, struct hang *hang,
                                    const struct rank_set *causes, struct words who,
                                    struct words last)
{
    bool one = causes->ranks.count == 1, idle = false;
    for (size_t i = 0; i < causes->ranks.count; i++) {
        enum cpu_use use = hang->last_calls.items[causes->ranks.items[i]].samples.use;
        idle |= use == CPU_NONE || use == CPU_LITTLE;
    }
    if (hang->running)
        TRACE_TRY(say(hang, "%s %s not arrived where others wait, and %s outside MPI %s.", who.text,
                      one ? "has" : "have", one ? "is" : "are", last.text));
    else
        TRACE_TRY(say(hang, "%s %s where others wait: %s died, or %s still %s, %s.", who.text,
                      absence_words(graph, hang), one ? "it" : "they", one ? "was" : "were",
                      idle ? "outside MPI" : "computing", last.text));
    return graph_explain_samples(graph, causes, hang);
}

static trace_status explain_file_stop(const struct wait_graph *graph, struct hang *hang,
                                      const struct rank_set *causes, struct words who)
{
    const struct model *model = graph->model;
    const struct last_call *call = &hang->last_calls.items[causes->ranks.items[0]];
    struct words where = file_stop_words(model, hang, causes->ranks.items, causes->ranks.count);
    bool one = causes->ranks.count == 1;
    if (call->state == STATE_DIED)
        return say(hang, "%s died in %s, while the others still run.", who.text, where.text);
    uint64_t since = 0;
    for (size_t i = 0; i < causes->ranks.count; i++)
        since = later(since, hang->last_calls.items[causes->ranks.items[i]].file_stop.since);
    double seconds = model_seconds(model, model->last_event - earlier(since, model->last_event));
    return say(hang, "%s %s in file I/O, in %s. That call began %s before the trace ends.%s",
               who.text, hang->running ? (one ? "is" : "are") : (one ? "was" : "were"), where.text,
               words_seconds(seconds).text,
               seconds < LONG_FILE_CALL
                   ? ""
                   : " The file system may hang, or that is a pipe or a terminal whose other end "
                     "does nothing.");
}

static trace_status explain_causes(const struct wait_graph *graph, struct hang *hang,
                                   const struct rank_set *causes)
{
    const struct last_call *call = &hang->last_calls.items[causes->ranks.items[0]];
    struct words who = words_capital(words_ranks(causes->ranks.items, causes->ranks.count));
    struct words where = place_call_words(graph->model, call->site);
    struct words last = call->site == NONE ? words_format("before any MPI call")
                                           : words_format("after %s", where.text);
    /* A library's call goes on after its last MPI call, and may call the user's code back. */
    struct words since = site_is_chosen_by_library(graph->model, call->site)
                             ? words_format("in or %s", last.text)
                             : last;
    bool one = causes->ranks.count == 1;
    if (call->file_stop.is_in_call)
        return explain_file_stop(graph, hang, causes, who);
    switch (call->state) {
    case STATE_ABORTED:
        return say(hang, "%s aborted the job in %s.", who.text, where.text);
    case STATE_EXITED:
        return say(hang, "%s exited without MPI_Finalize, %s.", who.text, since.text);
    case STATE_DIED:
        return say(hang, "%s died, in or %s, while the others still run.", who.text, last.text);
    case STATE_UNRECORDED:
        return explain_unrecorded(hang, call, who, last, one);
    case STATE_FINALIZING:
    case STATE_FINISHED:
        if (place_of_site(graph->model, call->site).at_exit)
            return say(
                hang,
                "%s never arrived where others wait, but reached the end of the script, "
                "perhaps by an uncaught exception. Under python -m mpi4py, that aborts the job.",
                who.text);
        return say(hang, "%s never arrived where others wait, but went on to %s.", who.text,
                   where.text);
    case STATE_IN_OPENMP:
        return say(hang, "%s never arrived where others wait: %s threads are stuck in OpenMP, %s.",
                   who.text, one ? "its" : "their", since.text);
    case STATE_OUTSIDE_MPI:
        if (call->device_wait.waits)
            return say(hang, "%s %s where others wait: %s for %s GPU in %s.", who.text,
                       absence_words(graph, hang), one ? "it waits" : "they wait",
                       one ? "its" : "their",
                       device_wait_words(graph->model, call->device_wait).text);
        return explain_outside(graph, hang, causes, who, since);
    default:
        return say(hang, "%s, for which others wait, %s not come back from %s.", who.text,
                   hang->running ? (one ? "has" : "have") : "did", where.text);
    }
}

/* A rank is a cause if it ended by itself, or keeps others waiting without waiting for any. */
static bool is_cause(const struct last_call *call, bool awaited)
{
    if (call->state == STATE_DIED || call->state == STATE_ABORTED || call->state == STATE_EXITED ||
        call->state == STATE_UNRECORDED)
        return true;
    return awaited && !call->stuck &&
           (!call->blocked || !call->known || call->state == STATE_FINALIZING);
}

static void mark_awaited(const struct wait_graph *graph, bool *awaited, bool *set_seen)
{
    for (size_t i = 0; i < graph->needs.count; i++) {
        uint32_t number = graph->needs.items[i].set;
        const struct rank_set *set = &graph->sets.items[number];
        for (size_t at = 0; !set_seen[number] && at < set->ranks.count; at++)
            awaited[set->ranks.items[at]] = true;
        set_seen[number] = true;
    }
}

static trace_status explain_groups(const struct wait_graph *graph, struct hang *hang,
                                   const bool *awaited, struct rank_set *causes)
{
    for (size_t i = 0, shown = 0; i < hang->groups.count && shown < CAUSES_SHOWN; i++) {
        const struct hang_group *group = &hang->groups.items[i];
        causes->ranks.count = 0;
        for (size_t at = 0; at < group->ranks.count; at++) {
            uint32_t rank = group->ranks.items[at];
            if (is_cause(&hang->last_calls.items[rank], awaited[rank]))
                TRACE_TRY(array_push(&causes->ranks, rank));
        }
        shown += causes->ranks.count > 0;
        TRACE_TRY(causes->ranks.count ? explain_causes(graph, hang, causes) : TRACE_OK);
    }
    return TRACE_OK;
}

/* Only a rank that others wait for is worth another run. */
static trace_status suggest_sampling(struct hang *hang, const bool *awaited)
{
    for (size_t rank = 0; rank < hang->last_calls.count; rank++) {
        const struct last_call *call = &hang->last_calls.items[rank];
        if (awaited[rank] && call->state == STATE_OUTSIDE_MPI &&
            call->samples.use == CPU_NOT_SAMPLED && !call->device_wait.waits &&
            !call->file_stop.is_in_call)
            return say(hang, "To see where a rank is outside MPI, trace with mpitrace --sample.");
    }
    return TRACE_OK;
}

static trace_status explain_absences(const struct wait_graph *graph, struct hang *hang)
{
    size_t ranks = hang->last_calls.count;
    bool *marks;
    TRACE_TRY(allocate_items(marks, ranks + graph->sets.count));
    mark_awaited(graph, marks, marks + ranks);
    struct rank_set causes = {0};
    trace_status status = explain_groups(graph, hang, marks, &causes);
    if (status == TRACE_OK)
        status = suggest_sampling(hang, marks);
    array_free(&causes.ranks);
    free(marks);
    return status;
}

/* A message from the awaited sender that the receive cannot take: its tag or communicator differs.
 */
static trace_status explain_near_miss(const struct wait_graph *graph, struct hang *hang)
{
    const struct evidence *evidence = graph->evidence;
    for (size_t i = 0; i < evidence->unreceived.count; i++) {
        const struct unreceived *sent = &evidence->unreceived.items[i];
        if (!sent->count || sent->to >= hang->last_calls.count)
            continue;
        const struct pending *wanted = &hang->last_calls.items[sent->to].first;
        enum rank_state sender = hang->last_calls.items[sent->from].state;
        /* A library's tags and communicators mean nothing to its user. */
        if (wanted->kind != PENDING_RECEIVE || wanted->peer != sent->from ||
            site_is_chosen_by_library(graph->model, hang->last_calls.items[sent->to].site) ||
            (!hang->deadlock.count && sender != STATE_FINALIZING && sender != STATE_FINISHED))
            continue;
        if (wanted->comm != sent->comm)
            return say(hang,
                       "Rank %" PRIu32 " did send to rank %" PRIu32 ", but on %s and not on %s.",
                       sent->from, sent->to, comm_words(graph->model, sent->comm).text,
                       comm_words(graph->model, wanted->comm).text);
        return say(hang,
                   "Rank %" PRIu32 " did send to rank %" PRIu32 ", but with tag %" PRIu32
                   " and not %" PRIu32 ".",
                   sent->from, sent->to, sent->tag, wanted->tag);
    }
    return TRACE_OK;
}

/* A rank that waits for something whose partner may have been totalled, or NONE. */
static uint32_t find_rank_in_doubt(const struct wait_graph *graph)
{
    for (uint32_t rank = 0; graph->model->is_totalled && rank < graph->waiters.count; rank++)
        if (graph->waiters.items[rank].unknown ||
            graph->evidence->stops.items[rank].awaits_totalled)
            return rank;
    return NONE;
}

/* Nobody is known to wait for anybody, but the samples still say where the ranks are. */
static trace_status explain_no_cause(const struct wait_graph *graph, struct hang *hang)
{
    uint32_t doubtful = find_rank_in_doubt(graph);
    if (doubtful != NONE)
        TRACE_TRY(say(hang,
                      "No deadlock shows, but there may be one: some calls were only totalled, and "
                      "the trace may not show all that rank %" PRIu32 " waits for in %s.",
                      doubtful,
                      place_call_words(graph->model, hang->last_calls.items[doubtful].site).text));
    else
        TRACE_TRY(
            say(hang, hang->running
                          ? "No deadlock shows. Run this again to see whether the ranks progress."
                          : "No deadlock shows: " ENDED_FROM_OUTSIDE));
    for (size_t i = 0, shown = 0; i < hang->groups.count && shown < CAUSES_SHOWN; i++) {
        const struct hang_group *group = &hang->groups.items[i];
        struct rank_set ranks = {.ranks = {group->ranks.items, group->ranks.count, 0}};
        if (!hang->last_calls.items[group->ranks.items[0]].file_stop.is_in_call)
            continue;
        shown++;
        TRACE_TRY(explain_causes(graph, hang, &ranks));
    }
    struct rank_set all = {0};
    TRACE_TRY(array_reserve(&all.ranks, hang->last_calls.count));
    for (uint32_t rank = 0; rank < hang->last_calls.count; rank++)
        all.ranks.items[all.ranks.count++] = rank;
    trace_status status = graph_explain_samples(graph, &all, hang);
    array_free(&all.ranks);
    return status;
}

trace_status graph_explain(const struct wait_graph *graph, struct hang *hang)
{
    if (graph->mismatch)
        TRACE_TRY(explain_mismatch(graph, hang));
    if (hang->deadlock.count)
        TRACE_TRY(explain_deadlock(graph, hang));
    TRACE_TRY(graph_explain_leaks(graph, hang));
    TRACE_TRY(graph_explain_stuck(graph, hang));
    if (!hang->explanation.count && waits_as_usual(graph, hang))
        TRACE_TRY(say(hang,
                      "No deadlock shows: " ENDED_FROM_OUTSIDE
                      " No rank had waited much longer than it did before on the same line."));
    TRACE_TRY(explain_absences(graph, hang));
    TRACE_TRY(explain_near_miss(graph, hang));
    TRACE_TRY(graph_explain_libraries(graph, hang));
    bool explained = hang->explanation.count;
    for (size_t rank = 0; rank < hang->last_calls.count; rank++)
        explained |= hang->last_calls.items[rank].state == STATE_IN_OPENMP ||
                     hang->last_calls.items[rank].threads.is_cycle;
    TRACE_TRY(explained ? TRACE_OK : explain_no_cause(graph, hang));
    TRACE_TRY(graph_explain_threads(graph, hang));
    return offsets_drop(hang->explanation.items, hang->explanation.count, 1);
}
