#include "trace/model/message.h"

struct receipt message_receipt(const struct model *model, uint32_t rank, uint32_t end)
{
    const struct rank *receiver = model_rank(model, rank);
    const struct message_end *receive = &receiver->messages.ends.items[end];
    struct receipt receipt = {NONE, NONE, UINT64_MAX, .wait_cause = NONE};
    if (receive->post != NONE)
        receipt.posted = receiver->calls.items[receive->post].enter;
    if (receive->done == NONE)
        return receipt;
    const struct call *call = &receiver->calls.items[receive->done];
    receipt.location = call_location(model, rank, receive->done);
    receipt.site = call_site(model, call);
    receipt.receiving = call->enter;
    receipt.received = call->leave;
    if (call->wait != NONE) {
        receipt.waiting = call_waiting(receiver, call);
        receipt.wait_until = receiver->waits.items[call->wait].until;
        receipt.wait_cause = receiver->waits.items[call->wait].cause;
    }
    return receipt;
}

struct dispatch message_dispatch(const struct model *model, uint32_t rank, uint32_t end)
{
    const struct rank *sender = model_rank(model, rank);
    const struct message_end *send = &sender->messages.ends.items[end];
    struct dispatch dispatch = {.location = NONE, .site = NONE};
    if (send->post != NONE) {
        dispatch.location = call_location(model, rank, send->post);
        dispatch.site = call_site(model, &sender->calls.items[send->post]);
        dispatch.sent = sender->calls.items[send->post].enter;
    }
    const struct call *done = send->done == NONE ? NULL : &sender->calls.items[send->done];
    if (done && done->pattern == PATTERN_LATE_RECEIVER) {
        dispatch.waiting = call_waiting(sender, done);
        dispatch.wait_until = sender->waits.items[done->wait].until;
    }
    return dispatch;
}

static void join_ends(const struct dispatch *dispatch, const struct receipt *receipt,
                      struct message *message)
{
    message->send_location = dispatch->location;
    message->send_site = dispatch->site;
    message->sent = dispatch->sent;
    message->receive_location = receipt->location;
    message->receive_site = receipt->site;
    message->receiving = receipt->receiving;
    message->received = receipt->received;
    if (receipt->wait_cause == dispatch->location &&
        receipt->wait_until == earlier(dispatch->sent, receipt->received))
        message->receiver_waiting = receipt->waiting;
    if (dispatch->wait_until == receipt->posted)
        message->sender_waiting = dispatch->waiting;
}

void message_add_receipt(const struct model *model, uint32_t send, const struct receipt *receipt,
                         struct message *message)
{
    struct dispatch dispatch = message_dispatch(model, message->from, send);
    join_ends(&dispatch, receipt, message);
}

bool model_message(const struct model *model, uint32_t rank, uint32_t end, struct message *message)
{
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    const struct message_end *own = &traffic->ends.items[end];
    const struct channel *channel = &traffic->channels.items[own->channel];
    const union far_end *copies = model_rank(model, rank)->far_ends;
    bool has_other = own->partner != NONE && model_owns(model, channel->peer);
    struct dispatch dispatch = {.location = NONE, .site = NONE};
    struct receipt receipt = {NONE, NONE, UINT64_MAX, .wait_cause = NONE};
    if (channel->sends)
        dispatch = message_dispatch(model, rank, end);
    else
        receipt = message_receipt(model, rank, end);
    if (has_other && channel->sends)
        receipt =
            copies ? copies[end].receipt : message_receipt(model, channel->peer, own->partner);
    else if (has_other)
        dispatch =
            copies ? copies[end].dispatch : message_dispatch(model, channel->peer, own->partner);
    *message = (struct message){.from = channel->sends ? rank : channel->peer,
                                .to = channel->sends ? channel->peer : rank,
                                .comm = channel->comm,
                                .tag = channel->tag,
                                .bytes = own->bytes};
    join_ends(&dispatch, &receipt, message);
    return channel->sends && own->post != NONE;
}
