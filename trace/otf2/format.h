/*
 * The encoding of the files that an OTF2 archive has for each location, which is the same in
 * versions 2 and 3. The merger writes it and the reader decodes it. docs/otf2.md describes it.
 */
#ifndef MPITRACE_OTF2_FORMAT_H
#define MPITRACE_OTF2_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

#define CHUNK_INLINE static inline __attribute__((always_inline))

enum { END_OF_CHUNK, END_OF_BUFFER, END_OF_FILE, CHUNK_HEADER };
enum { CHUNK_LITTLE_ENDIAN = 0x42, CHUNK_BIG_ENDIAN = 0x23 };
enum { CHUNK_LAST_EVENT_OFFSET = 10, CHUNK_HEADER_SIZE = 18 };

enum { DEFINITION_MAPPING_TABLE = 5, DEFINITION_CLOCK_OFFSET = 6 };
enum { EVENT_TIME = 5, EVENT_ATTRIBUTES = 6, EVENT_METRIC = 31, EVENT_MAX_FIELDS = 6 };

/*
 * The events that the merger writes, as X(name, type, fields). A field is a byte (1), an unsigned
 * number of 32 or 64 bits (4, 8), a signed one (s), a time (t), or the 32 bits that name a region
 * (r), calling context (x), communicator (c), group (g), window (w), file handle (h) or parameter
 * (p).
 */
#define EVENT_RECORDS(X)                                                                           \
    X(BufferFlush, 10, "t")                                                                        \
    X(MeasurementOnOff, 11, "1")                                                                   \
    X(Enter, 12, "r")                                                                              \
    X(Leave, 13, "r")                                                                              \
    X(MpiSend, 14, "4c48")                                                                         \
    X(MpiIsend, 15, "4c488")                                                                       \
    X(MpiIsendComplete, 16, "8")                                                                   \
    X(MpiIrecvRequest, 17, "8")                                                                    \
    X(MpiRecv, 18, "4c48")                                                                         \
    X(MpiIrecv, 19, "4c488")                                                                       \
    X(MpiRequestTest, 20, "8")                                                                     \
    X(MpiRequestCancelled, 21, "8")                                                                \
    X(MpiCollectiveBegin, 22, "")                                                                  \
    X(MpiCollectiveEnd, 23, "1c488")                                                               \
    X(ParameterString, 32, "p4")                                                                   \
    X(ParameterUnsignedInt, 34, "p8")                                                              \
    X(RmaWinCreate, 35, "w")                                                                       \
    X(RmaWinDestroy, 36, "w")                                                                      \
    X(RmaCollectiveBegin, 37, "")                                                                  \
    X(RmaCollectiveEnd, 38, "14w488")                                                              \
    X(RmaGroupSync, 39, "4wg")                                                                     \
    X(RmaRequestLock, 40, "w481")                                                                  \
    X(RmaReleaseLock, 43, "w48")                                                                   \
    X(RmaSync, 44, "w41")                                                                          \
    X(RmaPut, 46, "w488")                                                                          \
    X(RmaGet, 47, "w488")                                                                          \
    X(RmaAtomic, 48, "w41888")                                                                     \
    X(RmaOpCompleteNonBlocking, 50, "w8")                                                          \
    X(RmaOpCompleteRemote, 52, "w8")                                                               \
    X(ThreadFork, 53, "14")                                                                        \
    X(ThreadJoin, 54, "1")                                                                         \
    X(ThreadTeamBegin, 55, "c")                                                                    \
    X(ThreadTeamEnd, 56, "c")                                                                      \
    X(ThreadAcquireLock, 57, "144")                                                                \
    X(ThreadReleaseLock, 58, "144")                                                                \
    X(CallingContextSample, 68, "x44")                                                             \
    X(IoCreateHandle, 69, "h144")                                                                  \
    X(IoDestroyHandle, 70, "h")                                                                    \
    X(IoSeek, 72, "hs18")                                                                          \
    X(IoDeleteFile, 74, "14")                                                                      \
    X(IoOperationBegin, 75, "h1488")                                                               \
    X(IoOperationIssued, 77, "h8")                                                                 \
    X(IoOperationComplete, 78, "h88")                                                              \
    X(IoOperationCancelled, 79, "h8")                                                              \
    X(NonBlockingCollectiveRequest, 85, "8")                                                       \
    X(NonBlockingCollectiveComplete, 86, "1c4888")                                                 \
    X(CommCreate, 87, "c")                                                                         \
    X(CommDestroy, 88, "c")

/* Those that only other tools write. */
#define FOREIGN_EVENT_RECORDS(X)                                                                   \
    X(RmaOpCompleteBlocking, 49, "w8")                                                             \
    X(ThreadTaskSwitch, 60, "c44")                                                                 \
    X(CallingContextEnter, 66, "x4")                                                               \
    X(CallingContextLeave, 67, "x")                                                                \
    X(ProgramBegin, 83, "4")                                                                       \
    X(ProgramEnd, 84, "s")

/* Those of OTF2 3.2, which newer_events.h decodes. */
enum { EVENT_MpiProbe = 89, EVENT_MpiMrecv, EVENT_MpiImrecvRequest, EVENT_MpiImrecv };

#define EVENT_CONSTANTS(name, type, fields)                                                        \
    EVENT_##name = (type), EVENT_FIELDS_##name = sizeof(fields) - 1,
enum { EVENT_RECORDS(EVENT_CONSTANTS) FOREIGN_EVENT_RECORDS(EVENT_CONSTANTS) };

#define EVENT_SHAPE(name, type, fields) [type] = {fields},
static const char event_shapes[][EVENT_MAX_FIELDS + 1] = {EVENT_RECORDS(EVENT_SHAPE)
                                                              FOREIGN_EVENT_RECORDS(EVENT_SHAPE)};

/* The oldest records whose only field is a number go without a length. */
CHUNK_INLINE bool event_is_bare(uint8_t type)
{
    enum { OMP_FORK = 24, OMP_TASK_CREATE = 28, OMP_TASK_COMPLETE = 30 };
    return type == EVENT_Enter || type == EVENT_Leave || type == EVENT_MpiIsendComplete ||
           type == EVENT_MpiIrecvRequest || type == EVENT_MpiRequestTest ||
           type == EVENT_MpiRequestCancelled || type == OMP_FORK ||
           (type >= OMP_TASK_CREATE && type <= OMP_TASK_COMPLETE);
}

/* Whether OTF2 3.0 has no such event. */
CHUNK_INLINE bool event_is_newer(uint8_t type)
{
    return type > EVENT_CommDestroy || (type > EVENT_ATTRIBUTES && type < EVENT_BufferFlush);
}

#endif
