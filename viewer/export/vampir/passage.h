/*
 * One reading of a rank's events, for the survey or for the copy. Both use the same callbacks: each
 * asks whether its record is admitted, which in the survey it never is, and then writes it.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_PASSAGE_H
#define MPITRACE_EXPORT_VAMPIR_PASSAGE_H

#include "viewer/export/vampir/cut.h"

/* Each has ids of its own. */
enum family { OF_REQUEST, OF_COLLECTIVE, OF_ACCESS, OF_LOCK, OF_IO, FAMILIES };

enum stage { STAGE_WHOLE, STAGE_OPEN, STAGE_MIDDLE, STAGE_CLOSE, STAGE_CANCEL };

enum role { ROLE_NONE, ROLE_SEND, ROLE_RECEIVE, ROLE_COLLECTIVE };

/* A record that is part of an operation. */
struct mark {
    uint64_t id;
    uint8_t family, stage, role;
    bool barred;          /* it names something that does not remain */
    struct strand strand; /* its `comm` is NONE unless this record tells */
    /* The rest is filled in by the survey. */
    bool inside;
    uint32_t location;
    uint64_t time, position;
};

typedef ARRAY(struct mark) mark_array;

struct frame {
    uint32_t id; /* of a region or a calling context */
    uint32_t region;
    bool is_context, is_call;
};

struct open_file {
    OTF2_IoHandleRef handle; /* NONE once it is closed */
    OTF2_IoAccessMode mode;
    OTF2_IoCreationFlag creation;
    OTF2_IoStatusFlag flags;
};

struct passage {
    struct cut *cut;
    uint32_t rank, location;
    struct plan *plan;
    trace_status status;
    trace_status stop; /* also fails where the window ends */
    uint64_t now;      /* never decreases */
    ARRAY(struct frame) stack;
    uint32_t open_calls;
    /* The survey's. */
    mark_array *marks; /* of the whole rank */
    struct {
        uint64_t time, position;
        size_t marks;
    } call_start; /* of the outermost open call */
    /* The copy's. */
    OTF2_EvtWriter *writer; /* NULL in the survey */
    enum { BEFORE_WINDOW, IN_WINDOW, AFTER_WINDOW } phase;
    uint64_t time;                  /* of the admitted record, moved into the window */
    OTF2_AttributeList *attributes; /* of the admitted record, renumbered */
    size_t next_ruling;
    bool has_past, paused, has_carried, has_context;
    ARRAY(struct open_file) files; /* opened before the window */
    struct map file_indexes;
};

#define RECORD_PARAMETERS                                                                          \
    OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context,              \
        OTF2_AttributeList *attributes
#define RECORD time, position, attributes

/* Returns whether to write a record that stands alone. */
bool passage_admit(struct passage *passage, uint64_t time, uint64_t position,
                   const OTF2_AttributeList *attributes);

/* The same for a record of an operation. */
enum verdict passage_admit_mark(struct passage *passage, uint64_t time, uint64_t position,
                                const OTF2_AttributeList *attributes, struct mark mark);

/* Only when a call ends, at `position`, does the survey know whether it reaches the window. */
void passage_survey_call(struct passage *passage, uint64_t position);

/* Takes the code of a write. */
void passage_wrote(struct passage *passage, OTF2_ErrorCode code);

/* Writes a record, unless an earlier one has failed. */
#define PASSAGE_WRITE(passage, kind, ...)                                                          \
    ((passage)->status == TRACE_OK                                                                 \
         ? passage_wrote(passage, OTF2_EvtWriter_##kind((passage)->writer, (passage)->attributes,  \
                                                        (passage)->time, ##__VA_ARGS__))           \
         : (void)0)

/* What a callback returns. The copy stops reading at the end of the window. */
static inline OTF2_CallbackCode passage_proceed(struct passage *passage)
{
    passage->stop = passage->status == TRACE_OK && passage->phase == AFTER_WINDOW ? TRACE_FAILED
                                                                                  : passage->status;
    return passage->stop == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

/* Whether the last record lies in the window itself, and not only in a call at its edge. */
static inline bool passage_is_punctual(const struct passage *passage)
{
    return passage->now >= passage->cut->model.from && passage->now < passage->cut->model.to;
}

/* Registers the callback on_KIND. */
#define ON_RECORD(kind) OTF2_EvtReaderCallbacks_Set##kind##Callback(callbacks, on_##kind)

void passage_register_regions(OTF2_EvtReaderCallbacks *callbacks);
void passage_register_operations(OTF2_EvtReaderCallbacks *callbacks);
void passage_register_others(OTF2_EvtReaderCallbacks *callbacks);

/* Turns the marks of a rank into rulings, and notes which operations are broken. */
trace_status survey_rank(struct cut *cut, mark_array *marks);

/* The last word, once every rank has been surveyed. */
enum verdict survey_verdict(const struct cut *cut, const struct ruling *ruling);

#endif
