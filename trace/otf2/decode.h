/*
 * Decodes a location's events without the OTF2 library, which takes three times as long for an
 * event, and clears a chunk of memory for every file. It calls callbacks of OTF2's types, so the
 * library can stand in for an archive of any other version, substrate or byte order.
 */
#ifndef MPITRACE_OTF2_DECODE_H
#define MPITRACE_OTF2_DECODE_H

#include "trace/otf2/archive_reader.h"
#include "trace/otf2/attributes.h"
#include "trace/otf2/local_definitions.h"

/* X(name, its fields as arguments). */
#define DECODED_EVENTS(X)                                                                          \
    X(Enter, f[0])                                                                                 \
    X(Leave, f[0])                                                                                 \
    X(CallingContextEnter, f[0], f[1])                                                             \
    X(CallingContextLeave, f[0])                                                                   \
    X(CallingContextSample, f[0], f[1], f[2])                                                      \
    X(ParameterString, f[0], f[1])                                                                 \
    X(ParameterUnsignedInt, f[0], f[1])                                                            \
    X(ThreadFork, f[0], f[1])                                                                      \
    X(ThreadJoin, f[0])                                                                            \
    X(ThreadTeamBegin, f[0])                                                                       \
    X(ThreadTeamEnd, f[0])                                                                         \
    X(ThreadAcquireLock, f[0], f[1], f[2])                                                         \
    X(ThreadReleaseLock, f[0], f[1], f[2])                                                         \
    X(ThreadTaskSwitch, f[0], f[1], f[2])                                                          \
    X(BufferFlush, f[0])                                                                           \
    X(MeasurementOnOff, f[0])                                                                      \
    X(ProgramBegin, f[0], 0, NULL)                                                                 \
    X(ProgramEnd, f[0])                                                                            \
    X(MpiSend, f[0], f[1], f[2], f[3])                                                             \
    X(MpiIsend, f[0], f[1], f[2], f[3], f[4])                                                      \
    X(MpiIsendComplete, f[0])                                                                      \
    X(MpiRecv, f[0], f[1], f[2], f[3])                                                             \
    X(MpiIrecvRequest, f[0])                                                                       \
    X(MpiIrecv, f[0], f[1], f[2], f[3], f[4])                                                      \
    X(MpiRequestTest, f[0])                                                                        \
    X(MpiRequestCancelled, f[0])                                                                   \
    X(MpiCollectiveEnd, f[0], f[1], f[2], f[3], f[4])                                              \
    X(NonBlockingCollectiveRequest, f[0])                                                          \
    X(NonBlockingCollectiveComplete, f[0], f[1], f[2], f[3], f[4], f[5])                           \
    X(CommCreate, f[0])                                                                            \
    X(CommDestroy, f[0])                                                                           \
    X(RmaWinCreate, f[0])                                                                          \
    X(RmaWinDestroy, f[0])                                                                         \
    X(RmaCollectiveEnd, f[0], f[1], f[2], f[3], f[4], f[5])                                        \
    X(RmaGroupSync, f[0], f[1], f[2])                                                              \
    X(RmaPut, f[0], f[1], f[2], f[3])                                                              \
    X(RmaGet, f[0], f[1], f[2], f[3])                                                              \
    X(RmaAtomic, f[0], f[1], f[2], f[3], f[4], f[5])                                               \
    X(RmaOpCompleteBlocking, f[0], f[1])                                                           \
    X(IoOperationBegin, f[0], f[1], f[2], f[3], f[4])                                              \
    X(IoOperationComplete, f[0], f[1], f[2])                                                       \
    X(IoOperationCancelled, f[0], f[1])                                                            \
    X(IoCreateHandle, f[0], f[1], f[2], f[3])                                                      \
    X(IoDestroyHandle, f[0])                                                                       \
    X(IoSeek, f[0], f[1], f[2], f[3])

/*
 * They are given no location and no position, only mpitrace's attributes, and NULL for a list of
 * none. Those of DECODED_EVENTS may be NULL.
 */
struct event_callbacks {
#define CALLBACK_MEMBER(name, ...) OTF2_EvtReaderCallback_##name name;
    DECODED_EVENTS(CALLBACK_MEMBER)
    OTF2_EvtReaderCallback_Metric Metric;
    /* For an Enter whose one attribute is its site, which is nearly every call of ours. */
    OTF2_CallbackCode (*enter_at)(void *context, uint64_t time, uint32_t region, uint32_t site);
    /* For the events of newer_events.h. This one may be NULL. */
    OTF2_EvtReaderCallback_Unknown newer;
};

/* The same callbacks for the library, or NULL without memory. */
OTF2_EvtReaderCallbacks *decode_callbacks_for_otf2(const struct event_callbacks *callbacks);

/* Each thread needs its own. The caller sets the first two members, and zeroes the rest. */
struct decoder {
    const struct event_callbacks *callbacks;
    const uint32_t *attribute_ids; /* by enum attribute; UINT32_MAX if the archive lacks one */
    struct chunk_reader file;
    struct local_definitions local;
    OTF2_AttributeList *attributes;
};

/* Like archive_read_events(), to which it leaves what it cannot decode. */
trace_status decode_events(struct decoder *decoder, struct archive_reader *archive,
                           uint64_t location, uint64_t declared, const struct event_sink *sink);

void decoder_free(struct decoder *decoder);

#endif
