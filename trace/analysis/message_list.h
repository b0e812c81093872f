/*
 * Lists every message with both its ends, by sender and in the order of posting. In a team, the
 * receivers' members first send their receipts to the senders'. Then one member after another
 * streams its messages to member 0, so that none holds more than its own.
 */
#ifndef MPITRACE_ANALYSIS_MESSAGE_LIST_H
#define MPITRACE_ANALYSIS_MESSAGE_LIST_H

#include "trace/model/message.h"
#include "trace/team/batch.h"

/* After ANALYSE_WAITS. `visit` gets each struct message, on member 0. Collective, with an agreed
 * status. */
trace_status message_list(const struct team *team, const struct model *model, batch_handler *visit,
                          void *context);

#endif
