/*
 * A receive that is cancelled and freed is doubtful: it took a message if the cancel came too late.
 * Each receive of its channel is then a number of sends ahead, its lead, which grows by one at each
 * late cancel. This bounds the leads from the times, the sizes and the surplus, forward and then
 * backward. A receive whose bounds differ has no certain partner, and is left out.
 */
#include "trace/merge/causality/balances.h"

enum { MEMORY_PER_ARRAY = 256 << 10 };

struct lead {
    uint64_t least, most;
};

struct listed_send {
    uint64_t begin, bytes;
    uint32_t domain;
};

/* A receive on a channel with doubtful ones. */
struct lead_step {
    struct lead lead; /* after it */
    uint64_t end, bytes;
    uint32_t flags, channel;
};

struct channel_walk {
    uint64_t first_send, listed; /* in `sends` */
    uint64_t passed;             /* receives that are not doubtful */
    uint64_t assigned;
    struct lead lead;
};

struct cancel_finder {
    struct balances *balances;
    struct channel_walk *walks; /* by channel */
    struct paged_array sends, steps;
    uint64_t steps_assigned;
    bool has_left_out;
    /* The current step. */
    struct lead_step step;
    const struct channel_balance *channel;
    struct channel_walk *walk;
};

static trace_status list_send(void *context, const struct endpoint *send)
{
    struct cancel_finder *finder = context;
    const struct balances *balances = finder->balances;
    const struct channel_balance *channel = balances_find(balances, envelope_of_send(send));
    if (!channel || !channel->has_doubtful)
        return TRACE_OK;
    struct channel_walk *walk = &finder->walks[channel - balances->channels.items];
    if (walk->listed < channel->sends)
        *(struct listed_send *)paged_change(&finder->sends, walk->first_send + walk->listed++) =
            (struct listed_send){send->begin, send->bytes, send->domain};
    return finder->sends.status;
}

static trace_status list_sends(struct cancel_finder *finder)
{
    const struct balances *balances = finder->balances;
    for (size_t i = 0; i < balances->channels.count; i++) {
        const struct channel_balance *channel = &balances->channels.items[i];
        finder->walks[i].first_send = finder->sends.count;
        finder->sends.count += channel->has_doubtful ? channel->sends : 0;
    }
    return receiver_visit_sends(balances->receiver, JOURNAL_ANY, list_send, finder);
}

/* Returns the receive's channel if it is a step, or else NULL. */
static const struct channel_balance *channel_of_step(const struct balances *balances,
                                                     const struct endpoint *receive)
{
    if (!endpoint_takes_message(receive) && !(receive->flags & ENDPOINT_DOUBTFUL))
        return NULL;
    const struct channel_balance *channel = balances_find(balances, envelope_of_receive(receive));
    return channel && channel->has_doubtful && pass_precedes_gaps(balances->pass, receive) ? channel
                                                                                           : NULL;
}

static void go_to(struct cancel_finder *finder, const struct lead_step *step)
{
    finder->step = *step;
    finder->channel = &finder->balances->channels.items[step->channel];
    finder->walk = &finder->walks[step->channel];
}

static bool can_take(struct cancel_finder *finder, uint64_t lead)
{
    const struct lead_step *receive = &finder->step;
    uint64_t number = finder->walk->passed + lead;
    if (number >= finder->walk->listed)
        return false;
    const struct listed_send *send = paged_read(&finder->sends, finder->walk->first_send + number);
    return (receive->flags & (ENDPOINT_DOUBTFUL | ENDPOINT_UNSIZED) ||
            send->bytes == receive->bytes) &&
           send->begin <= receive->end + clocks_tolerance(finder->balances->pass->clocks,
                                                          send->domain,
                                                          finder->balances->receiver->rank->domain,
                                                          receive->end);
}

static void narrow_lead(struct cancel_finder *finder)
{
    struct lead *lead = &finder->walk->lead;
    if (!(finder->step.flags & ENDPOINT_COMPLETE) || finder->channel->is_shared ||
        finder->step.end > balances_first_gap(finder->balances, finder->channel))
        return;
    while (lead->least < lead->most && !can_take(finder, lead->most))
        lead->most--;
    while (lead->least < lead->most && !can_take(finder, lead->least))
        lead->least++;
}

static trace_status bound_forward(void *context, struct endpoint *receive, uint64_t position)
{
    (void)position;
    struct cancel_finder *finder = context;
    const struct channel_balance *channel = channel_of_step(finder->balances, receive);
    if (!channel)
        return TRACE_OK;
    go_to(finder, &(struct lead_step){.end = receive->end,
                                      .bytes = receive->bytes,
                                      .flags = receive->flags,
                                      .channel = channel - finder->balances->channels.items});
    struct lead *lead = &finder->walk->lead;
    if (receive->flags & ENDPOINT_DOUBTFUL) {
        lead->most += (int64_t)lead->most < channel->surplus && can_take(finder, lead->most);
    } else {
        narrow_lead(finder);
        finder->walk->passed++;
    }
    finder->step.lead = *lead;
    *(struct lead_step *)paged_append(&finder->steps) = finder->step;
    return finder->steps.status;
}

/* A run that finished has received all its messages. In any other, some may be on their way. */
static trace_status explain_surplus(struct cancel_finder *finder)
{
    struct balances *balances = finder->balances;
    bool is_assumed = false;
    for (size_t i = 0; i < balances->channels.count; i++) {
        struct lead *lead = &finder->walks[i].lead;
        is_assumed |= lead->least < lead->most &&
                      balances_first_gap(balances, &balances->channels.items[i]) != NO_GAP;
        lead->least = lead->most;
    }
    return is_assumed ? pass_add_note(balances->pass, balances->receiver->rank->number,
                                      "a receive that was cancelled and freed is taken to have got "
                                      "a message that was left over at a pause: if that was "
                                      "received in the pause, those before it are paired wrongly")
                      : TRACE_OK;
}

static void bound_backward(struct cancel_finder *finder)
{
    for (uint64_t i = finder->steps.count; i-- > 0;) {
        struct lead_step *step = paged_change(&finder->steps, i);
        go_to(finder, step);
        struct lead *lead = &finder->walk->lead;
        bool is_doubtful = finder->step.flags & ENDPOINT_DOUBTFUL;
        lead->most = earlier(lead->most, step->lead.most);
        lead->least = earlier(lead->most, later(lead->least, step->lead.least));
        finder->walk->passed -= !is_doubtful;
        narrow_lead(finder);
        step->lead = *lead;
        lead->least -= is_doubtful && lead->least > 0 && can_take(finder, lead->least - 1);
    }
}

/* Follows the least leads. */
static trace_status assign_step(void *context, struct endpoint *receive, uint64_t position)
{
    (void)position;
    struct cancel_finder *finder = context;
    if (!channel_of_step(finder->balances, receive))
        return TRACE_OK;
    go_to(finder, paged_read(&finder->steps, finder->steps_assigned++));
    struct lead lead = finder->step.lead;
    if (receive->flags & ENDPOINT_DOUBTFUL) {
        if (finder->walk->assigned < lead.least)
            receive_assign(receive, ++finder->walk->assigned == lead.most);
    } else if (lead.least < lead.most || finder->walk->assigned != lead.least) {
        receive->flags |= ENDPOINT_UNMATCHED;
        finder->has_left_out = true;
    }
    return finder->steps.status;
}

static trace_status find_late_cancels(struct cancel_finder *finder)
{
    struct receiver *receiver = finder->balances->receiver;
    TRACE_TRY(list_sends(finder));
    TRACE_TRY(receiver_visit_receives(receiver, bound_forward, finder));
    if (survey_is_complete(receiver->pass->survey))
        TRACE_TRY(explain_surplus(finder));
    bound_backward(finder);
    TRACE_TRY(finder->sends.status);
    TRACE_TRY(receiver_change_receives(receiver, assign_step, finder));
    return finder->has_left_out
               ? pass_add_note(receiver->pass, receiver->rank->number,
                               "some receives were cancelled and freed, and which of them took a "
                               "message is unknown: later ones whose partner is in doubt are left "
                               "out, with their waiting")
               : TRACE_OK;
}

trace_status late_cancels_assign(struct balances *balances)
{
    bool has_doubtful = false;
    for (size_t i = 0; i < balances->channels.count; i++)
        has_doubtful |= balances->channels.items[i].has_doubtful;
    if (!has_doubtful)
        return TRACE_OK;
    struct cancel_finder finder = {.balances = balances,
                                   .walks = calloc(balances->channels.count, sizeof *finder.walks)};
    const char *folder = balances->pass->folder;
    paged_start(&finder.sends, sizeof(struct listed_send), MEMORY_PER_ARRAY, folder);
    paged_start(&finder.steps, sizeof(struct lead_step), MEMORY_PER_ARRAY, folder);
    trace_status status = finder.walks ? find_late_cancels(&finder) : trace_no_memory();
    paged_free(&finder.sends);
    paged_free(&finder.steps);
    free(finder.walks);
    return status;
}
