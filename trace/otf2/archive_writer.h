/*
 * An OTF2 archive that a team writes, with one chunk of memory for each open file. OTF2's errors
 * become trace_error() instead of lines on standard error.
 *
 * Member 0 holds the handle that writes the anchor and the global definitions. A location's files
 * are written by chunk_writer.h, or through a handle of their own, called a part. So OTF2 needs no
 * communication, and its search through a handle's locations, which is linear, stays short.
 *
 * After a failed write OTF2 3.0 has freed a buffer that it still uses, so from then on the file
 * must be neither written nor closed. ARCHIVE_WRITE() skips the writes, and archive_end() the
 * closing.
 */
#ifndef MPITRACE_OTF2_ARCHIVE_WRITER_H
#define MPITRACE_OTF2_ARCHIVE_WRITER_H

#include <otf2/otf2.h>

#include "trace/otf2/archive_files.h"
#include "trace/team/team.h"

struct archive_writer {
    OTF2_Archive *handle; /* on member 0 */
    const struct team *team;
    const char *folder;
    uint64_t definition_chunk_size;
    OTF2_ErrorCallback previous_handler;
};

/* Makes an OTF2 call unless an earlier one has left an error in `code`. */
#define ARCHIVE_WRITE(code, call) ((code) == OTF2_SUCCESS ? (void)((code) = (call)) : (void)0)

/* Collective. Call archive_finish() even after a failure. */
trace_status archive_create(struct archive_writer *archive, const struct team *team,
                            const char *folder);

/* Collective: makes chunks of definitions large enough for a list of that many numbers. */
trace_status archive_fit_definitions(struct archive_writer *archive, uint64_t longest_list);

/* Turns a code, or an error that OTF2 reported on this thread and did not return, into a status. */
trace_status archive_check(OTF2_ErrorCode code);

/* For any thread. Sets `code`; a part is to be ended whatever that is. */
OTF2_Archive *archive_begin_part(const struct archive_writer *archive, OTF2_ErrorCode *code);

/* Closes a handle, or after an error abandons it. */
trace_status archive_end(OTF2_Archive *handle, OTF2_ErrorCode code);

/* Collective. Member 0 writes the anchor. Returns `status` or else its own, agreed. */
trace_status archive_finish(struct archive_writer *archive, trace_status status);

/* What the anchor of one of our archives says about where it came from. */
struct archive_origin {
    uint64_t run, journal_bytes;
    enum {
        ORIGIN_INCOMPLETE,
        ORIGIN_COMPLETE, /* it holds all that the journals did */
        ORIGIN_SNAPSHOT,
        ORIGIN_REDUCED, /* the job gave up detail that a command has room for */
    } state;
    uint32_t start_time; /* of the run, in seconds since 1970, or 0 */
};

trace_status archive_set_origin(struct archive_writer *archive,
                                const struct archive_origin *origin);

/* Returns false if the file is not the anchor of an archive that mpitrace wrote. */
bool archive_read_origin(const char *anchor, struct archive_origin *origin);

/* Of a reduced archive: how many modules had files that the job could not read. */
trace_status archive_set_missing_modules(struct archive_writer *archive, uint32_t count);
uint32_t archive_read_missing_modules(const char *anchor);

#endif
