#include "trace/merge/causality/receiver.h"

static uint64_t send_key(const struct endpoint *send)
{
    return hash_combine(send->rank, send->begin_item);
}

static trace_status open_group(struct receiver *receiver, struct endpoint_group *group,
                               unsigned number)
{
    return group_open(group, &receiver->pass->store,
                      rank_group_key(number, receiver->rank->number));
}

trace_status receiver_open(struct receiver *receiver, struct causality_pass *pass, uint32_t rank)
{
    *receiver = (struct receiver){pass, pass_rank(pass, rank), pass_graph_of(pass, rank),
                                  .receives_group = GROUP_RECEIVES};
    TRACE_TRY(open_group(receiver, &receiver->sends, GROUP_CANCELLED_SENDS));
    struct endpoint_reader reader = group_read_all(&receiver->sends);
    trace_status status = TRACE_OK;
    for (struct endpoint send; status == TRACE_OK && endpoint_read(&reader, &send);)
        status = map_put(&receiver->cancelled_sends, send_key(&send), 0);
    endpoint_reader_free(&reader);
    TRACE_TRY(status);
    TRACE_TRY(open_group(receiver, &receiver->sends, GROUP_SENDS));
    return open_group(receiver, &receiver->receives, GROUP_RECEIVES);
}

void receiver_close(struct receiver *receiver)
{
    group_close(&receiver->sends);
    group_close(&receiver->receives);
    map_free(&receiver->cancelled_sends);
}

bool receiver_read_send(const struct receiver *receiver, struct endpoint_reader *reader,
                        struct endpoint *send)
{
    while (endpoint_read(reader, send))
        if (map_get(&receiver->cancelled_sends, send_key(send)) == MAP_ABSENT)
            return true;
    return false;
}

trace_status receiver_visit_sends(const struct receiver *receiver, uint32_t sender,
                                  send_visitor *visit, void *context)
{
    struct endpoint_reader reader = sender == JOURNAL_ANY
                                        ? group_read_all(&receiver->sends)
                                        : group_read_list(&receiver->sends, sender);
    trace_status status = TRACE_OK;
    for (struct endpoint send; status == TRACE_OK && receiver_read_send(receiver, &reader, &send);)
        status = visit(context, &send);
    endpoint_reader_free(&reader);
    return status == TRACE_OK ? pass_status(receiver->pass) : status;
}

static trace_status read_receives(struct receiver *receiver, receive_visitor *visit, void *context,
                                  bool copies)
{
    struct causality_pass *pass = receiver->pass;
    struct endpoint_reader reader = group_read_all(&receiver->receives);
    trace_status status = TRACE_OK;
    uint64_t between = 0, index = 0;
    for (struct endpoint receive;
         status == TRACE_OK && pass_read_own(pass, &reader, &receive, &index);) {
        bool is_held = receive.flags & ENDPOINT_HELD;
        status = visit(context, &receive, is_held ? position_of_held(index) : between);
        between = is_held ? position_of_held(index) + 1 : between;
        if (copies && is_held)
            pass_hold(pass, receiver->receives_group, &receive, index);
        else if (copies)
            pass_store_own(pass, receiver->receives_group, &receive);
    }
    endpoint_reader_free(&reader);
    return status == TRACE_OK ? pass_status(pass) : status;
}

trace_status receiver_visit_receives(struct receiver *receiver, receive_visitor *visit,
                                     void *context)
{
    return read_receives(receiver, visit, context, false);
}

trace_status receiver_change_receives(struct receiver *receiver, receive_visitor *visit,
                                      void *context)
{
    receiver->receives_group++;
    TRACE_TRY(read_receives(receiver, visit, context, true));
    TRACE_TRY(store_flush(&receiver->pass->store));
    return open_group(receiver, &receiver->receives, receiver->receives_group);
}
