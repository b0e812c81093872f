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
    receipt.received = call->leave;
    if (call->wait != NONE) {
        receipt.waiting = call_waiting(receiver, call);
        receipt.wait_until = receiver->waits.items[call->wait].until;
        receipt.wait_cause = receiver->waits.items[call->wait].cause;
    }
    return receipt;
}

static uint64_t sender_waiting(const struct rank *sender, uint32_t send, uint64_t receive_posted)
{
    uint32_t done = sender->messages.ends.items[send].done;
    if (done == NONE || sender->calls.items[done].pattern != PATTERN_LATE_RECEIVER)
        return 0;
    const struct call *call = &sender->calls.items[done];
    return sender->waits.items[call->wait].until == receive_posted ? call_waiting(sender, call) : 0;
}

/* `send` is NONE if that end is unknown. */
void message_add_receipt(const struct model *model, uint32_t send, const struct receipt *receipt,
                         struct message *message)
{
    message->receive_location = receipt->location;
    message->receive_site = receipt->site;
    message->received = receipt->received;
    if (receipt->wait_cause == message->send_location &&
        receipt->wait_until == earlier(message->sent, receipt->received))
        message->receiver_waiting = receipt->waiting;
    if (send != NONE)
        message->sender_waiting =
            sender_waiting(model_rank(model, message->from), send, receipt->posted);
}

static void add_send(const struct model *model, uint32_t send, struct message *message)
{
    const struct rank *sender = model_rank(model, message->from);
    uint32_t post = sender->messages.ends.items[send].post;
    if (post == NONE)
        return;
    message->send_location = call_location(model, message->from, post);
    message->send_site = call_site(model, &sender->calls.items[post]);
    message->sent = sender->calls.items[post].enter;
}

bool model_message(const struct model *model, uint32_t rank, uint32_t end, struct message *message)
{
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    const struct message_end *own = &traffic->ends.items[end];
    const struct channel *channel = &traffic->channels.items[own->channel];
    uint32_t other = model_owns(model, channel->peer) ? own->partner : NONE;
    uint32_t send = channel->sends ? end : other, receive = channel->sends ? other : end;
    *message = (struct message){.from = channel->sends ? rank : channel->peer,
                                .to = channel->sends ? channel->peer : rank,
                                .comm = channel->comm,
                                .tag = channel->tag,
                                .bytes = own->bytes,
                                .send_location = NONE,
                                .send_site = NONE,
                                .receive_location = NONE,
                                .receive_site = NONE};
    if (send != NONE)
        add_send(model, send, message);
    if (receive != NONE) {
        struct receipt receipt = message_receipt(model, message->to, receive);
        message_add_receipt(model, send, &receipt, message);
    }
    return channel->sends && own->post != NONE;
}
