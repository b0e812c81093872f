/*
 * Decodes the events that OTF2 has gained since version 3.0. The installed library may only be able
 * to say where one stands, so every reader learns of them in that way, and gets their fields here.
 */
#ifndef MPITRACE_OTF2_NEWER_EVENTS_H
#define MPITRACE_OTF2_NEWER_EVENTS_H

#include "trace/base/array.h"
#include "trace/otf2/archive_reader.h"

struct newer_event {
    uint64_t time;
    uint64_t message, request, bytes; /* each kind has some of these, and of the next */
    uint32_t sender, comm, tag;
    uint8_t type;
};

typedef ARRAY(struct newer_event) newer_event_array;

/* Has the library call `callback` for each newer event, whether it knows the kind or not. */
void newer_events_set_callback(OTF2_EvtReaderCallbacks *callbacks,
                               OTF2_EvtReaderCallback_Unknown callback);

/* Appends a location's. It appends none if the archive's encoding is left to the library. */
trace_status newer_events_read(struct archive_reader *archive, uint64_t location,
                               newer_event_array *events);

#endif
