/*
 * Reads an archive through the OTF2 library, with the library's own messages silenced. It refuses
 * files that are cut short, which OTF2 would read beyond their end. Each thread needs its own.
 */
#ifndef MPITRACE_OTF2_ARCHIVE_READER_H
#define MPITRACE_OTF2_ARCHIVE_READER_H

#include <otf2/otf2.h>

#include "trace/otf2/archive_files.h"

struct archive_reader {
    const char *anchor;
    OTF2_Reader *reader;
    unsigned locations_read;
    /* Once it is open. */
    bool has_known_encoding; /* that of trace/otf2/format.h, in a file for each location */
    uint64_t event_chunk_size, definition_chunk_size;
};

/* Call once, before any thread opens an archive. */
void archive_silence_otf2(void);

trace_status archive_open(struct archive_reader *archive);
void archive_close(struct archive_reader *archive);

void archive_location_path(const struct archive_reader *archive, uint64_t location,
                           const char *suffix, char path[PATH_MAX]);

/* Sets the callbacks for the kinds of definition that are wanted, each with ON_DEFINITION(). */
typedef void definition_chooser(OTF2_GlobalDefReaderCallbacks *callbacks);

#define ON_DEFINITION(kind, callback)                                                              \
    OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, callback)

/* A callback that stops the reading must first set the error, and leave its status in `*stop`. */
trace_status archive_read_definitions(struct archive_reader *archive, definition_chooser *choose,
                                      void *context, const trace_status *stop);

/* Leaves a status there, and turns it into what a callback returns. */
static inline OTF2_CallbackCode archive_callback_code(trace_status *stop, trace_status status)
{
    *stop = status;
    return status == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

/* Told now and then how many more events have been read. */
typedef trace_status archive_observer(void *context, uint64_t events);

struct event_sink {
    const OTF2_EvtReaderCallbacks *callbacks;
    archive_observer *observe;
    void *context;
    const trace_status *stop;
};

/* Reads one location. One that declares no events need not have a file. */
trace_status archive_read_events(struct archive_reader *archive, uint64_t location,
                                 uint64_t declared, const struct event_sink *sink);

#endif
