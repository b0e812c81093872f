/* Prepares a rank's communication for the page: messages, collectives and each call's bytes. */
#ifndef MPITRACE_VIEW_COMMUNICATION_H
#define MPITRACE_VIEW_COMMUNICATION_H

#include "viewer/view/lanes.h"

/* Needs the rank's lanes to have their calls. */
trace_status communication_build(const struct lanes *lanes, uint32_t rank);

/* The message of one of a rank's ends. Returns whether its send is in the trace. */
bool communication_message(const struct lanes *lanes, uint32_t rank, uint32_t end,
                           struct lane_message *message);

#endif
