/*
 * Turns OTF2 3.2's matched probes into nonblocking receives, which are posted by the probe, since
 * that fixes the order of matching. Only the probe says whose message it is, and another thread may
 * receive it, so all of a rank's newer events are read at once, when the first is met.
 */
#ifndef MPITRACE_READ_MATCHED_PROBES_H
#define MPITRACE_READ_MATCHED_PROBES_H

#include "trace/model/definitions.h"
#include "trace/otf2/newer_events.h"

enum probe_meaning {
    PROBE_POSTS,     /* the receive `request` */
    PROBE_COMPLETES, /* that receive, with its sender, communicator, tag and bytes */
    PROBE_NOTHING,   /* a plain probe, or the start of MPI_Imrecv */
    PROBE_STRAY,     /* it receives what no probe found */
    PROBE_UNKNOWN,   /* an event of some other kind */
    PROBE_UNREADABLE /* an event whose kind cannot be told, in an encoding that is not ours */
};

struct probe_event {
    struct newer_event event;
    uint32_t location;
    enum probe_meaning meaning;
};

/* Of one rank. A zeroed one has not been read yet. */
struct matched_probes {
    ARRAY(struct probe_event) events; /* by location, in their order there */
    size_t next;
    bool is_read;
};

/* Gives a location's next newer event. The rank's locations must be taken in their order. */
trace_status matched_probes_next(struct matched_probes *probes, const struct definitions *defs,
                                 const char *anchor, uint32_t location, struct probe_event *next);

/* Leaves it zeroed. */
void matched_probes_free(struct matched_probes *probes);

#endif
