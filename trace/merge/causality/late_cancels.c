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

struct lead_step {
    uint64_t position;
    struct lead lead; /* after that receive */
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
    /* The current step. */
    struct endpoint receive;
    const struct channel_balance *channel;
    struct channel_walk *walk;
};

static trace_status list_sends(struct cancel_finder *finder)
{
    const struct balances *balances = finder->balances;
    struct paged_array *arrivals = &balances->pass->arrivals;
    for (size_t i = 0; i < balances->channels.count; i++) {
        const struct channel_balance *channel = &balances->channels.items[i];
        finder->walks[i].first_send = finder->sends.count;
        finder->sends.count += channel->has_doubtful ? channel->sends : 0;
    }
    for (size_t i = 0; i < balances->list_count; i++)
        for (uint64_t index = pass_first_arrival(balances->pass, balances->lists[i]);
             index != NODE_NONE && arrivals->status == TRACE_OK;) {
            const struct endpoint *send = paged_read(arrivals, index);
            const struct channel_balance *channel = balances_find(balances, envelope_of_send(send));
            index = send->next;
            if (!channel || !channel->has_doubtful)
                continue;
            struct channel_walk *walk = &finder->walks[channel - balances->channels.items];
            if (walk->listed < channel->sends)
                *(struct listed_send *)paged_change(&finder->sends,
                                                    walk->first_send + walk->listed++) =
                    (struct listed_send){send->begin, send->bytes, send->domain};
        }
    return arrivals->status;
}

/* Returns whether the receive is a step. */
static bool go_to(struct cancel_finder *finder, uint64_t position)
{
    const struct balances *balances = finder->balances;
    const struct endpoint *receive = paged_read(&balances->pass->own, position);
    if (!endpoint_takes_message(receive) && !(receive->flags & ENDPOINT_DOUBTFUL))
        return false;
    finder->channel = balances_find(balances, envelope_of_receive(receive));
    if (!finder->channel || !finder->channel->has_doubtful ||
        !pass_precedes_gaps(balances->pass, receive))
        return false;
    finder->receive = *receive;
    finder->walk = &finder->walks[finder->channel - balances->channels.items];
    return true;
}

static bool can_take(struct cancel_finder *finder, uint64_t lead)
{
    const struct endpoint *receive = &finder->receive;
    uint64_t number = finder->walk->passed + lead;
    if (number >= finder->walk->listed)
        return false;
    const struct listed_send *send = paged_read(&finder->sends, finder->walk->first_send + number);
    return (receive->flags & (ENDPOINT_DOUBTFUL | ENDPOINT_UNSIZED) ||
            send->bytes == receive->bytes) &&
           send->begin <= receive->end + clocks_tolerance(finder->balances->pass->clocks,
                                                          send->domain, receive->domain,
                                                          receive->end);
}

static void narrow_lead(struct cancel_finder *finder)
{
    struct lead *lead = &finder->walk->lead;
    if (!(finder->receive.flags & ENDPOINT_COMPLETE) || finder->channel->is_shared ||
        finder->receive.end > balances_first_gap(finder->balances, finder->channel))
        return;
    while (lead->least < lead->most && !can_take(finder, lead->most))
        lead->most--;
    while (lead->least < lead->most && !can_take(finder, lead->least))
        lead->least++;
}

static void bound_forward(struct cancel_finder *finder)
{
    for (uint64_t position = finder->balances->first; position < finder->balances->end;
         position++) {
        if (!go_to(finder, position))
            continue;
        struct lead *lead = &finder->walk->lead;
        if (finder->receive.flags & ENDPOINT_DOUBTFUL) {
            lead->most +=
                (int64_t)lead->most < finder->channel->surplus && can_take(finder, lead->most);
        } else {
            narrow_lead(finder);
            finder->walk->passed++;
        }
        *(struct lead_step *)paged_append(&finder->steps) = (struct lead_step){position, *lead};
    }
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
    return is_assumed ? pass_add_note(balances->pass, balances->rank->number,
                                      "a receive that was cancelled and freed is taken to have got "
                                      "a message that was left over at a pause: if that was "
                                      "received in the pause, those before it are paired wrongly")
                      : TRACE_OK;
}

static void bound_backward(struct cancel_finder *finder)
{
    for (uint64_t i = finder->steps.count; i-- > 0;) {
        struct lead_step *step = paged_change(&finder->steps, i);
        if (!go_to(finder, step->position))
            continue;
        struct lead *lead = &finder->walk->lead;
        bool is_doubtful = finder->receive.flags & ENDPOINT_DOUBTFUL;
        lead->most = earlier(lead->most, step->lead.most);
        lead->least = earlier(lead->most, later(lead->least, step->lead.least));
        finder->walk->passed -= !is_doubtful;
        narrow_lead(finder);
        step->lead = *lead;
        lead->least -= is_doubtful && lead->least > 0 && can_take(finder, lead->least - 1);
    }
}

/* Follows the least leads. */
static trace_status assign_steps(struct cancel_finder *finder)
{
    struct causality_pass *pass = finder->balances->pass;
    bool has_left_out = false;
    for (uint64_t i = 0; i < finder->steps.count; i++) {
        const struct lead_step *step = paged_read(&finder->steps, i);
        if (!go_to(finder, step->position))
            continue;
        struct endpoint *receive = paged_change(&pass->own, step->position);
        if (receive->flags & ENDPOINT_DOUBTFUL) {
            if (finder->walk->assigned < step->lead.least)
                receive_assign(receive, ++finder->walk->assigned == step->lead.most);
        } else if (step->lead.least < step->lead.most ||
                   finder->walk->assigned != step->lead.least) {
            receive->flags |= ENDPOINT_UNMATCHED;
            has_left_out = true;
        }
    }
    return has_left_out
               ? pass_add_note(pass, finder->balances->rank->number,
                               "some receives were cancelled and freed, and which of them took a "
                               "message is unknown: later ones whose partner is in doubt are left "
                               "out, with their waiting")
               : TRACE_OK;
}

static trace_status find_late_cancels(struct cancel_finder *finder)
{
    TRACE_TRY(list_sends(finder));
    bound_forward(finder);
    if (survey_is_complete(finder->balances->pass->survey))
        TRACE_TRY(explain_surplus(finder));
    bound_backward(finder);
    TRACE_TRY(finder->sends.status);
    TRACE_TRY(assign_steps(finder));
    return finder->steps.status;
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
    const char *folder = balances->pass->own.folder;
    paged_start(&finder.sends, sizeof(struct listed_send), MEMORY_PER_ARRAY, folder);
    paged_start(&finder.steps, sizeof(struct lead_step), MEMORY_PER_ARRAY, folder);
    trace_status status = finder.walks ? find_late_cancels(&finder) : trace_no_memory();
    paged_free(&finder.sends);
    paged_free(&finder.steps);
    free(finder.walks);
    return status;
}
