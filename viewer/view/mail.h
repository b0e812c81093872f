/* Fills a rank's mailbox: its messages, its collectives, and the bytes of each of its calls. */
#ifndef MPITRACE_VIEW_MAIL_H
#define MPITRACE_VIEW_MAIL_H

#include "viewer/view/lanes.h"

/* Needs the rank's lanes to have their calls. */
trace_status mail_sort(const struct lanes *lanes, uint32_t rank);

/* The message of one of a rank's ends. Returns whether its send is in the trace. */
bool mail_letter(const struct lanes *lanes, uint32_t rank, uint32_t end, struct letter *letter);

#endif
