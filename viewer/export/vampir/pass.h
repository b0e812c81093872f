/*
 * One pass over a location's events, for the survey or for the copy. Both use the same callbacks:
 * each asks whether its record is accepted, and if so writes it. The survey only takes notes, and
 * accepts none.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_PASS_H
#define MPITRACE_EXPORT_VAMPIR_PASS_H

#include "trace/base/keyed_array.h"
#include "trace/read/matched_probes.h"
#include "viewer/export/vampir/cut.h"

/* The id that ties an operation's records together is unique only within one of these. */
enum id_space { OF_REQUEST, OF_COLLECTIVE, OF_ACCESS, OF_LOCK, OF_IO, ID_SPACES };

/* Which record of its operation it is. STAGE_WHOLE is for an operation of one record. */
enum record_stage { STAGE_WHOLE, STAGE_OPEN, STAGE_MIDDLE, STAGE_CLOSE, STAGE_CANCEL };

enum record_role { ROLE_NONE, ROLE_SEND, ROLE_RECEIVE, ROLE_COLLECTIVE };

/* A record that is part of an operation. */
struct operation_record {
    uint64_t id;
    uint8_t space, stage, role;
    bool excluded;                /* it names something that does not remain */
    struct sequence_key sequence; /* its `comm` is NONE unless this record names the partners */
    /* The rest is filled in by the survey. */
    bool inside; /* in the window, or in a call that overlaps it */
    uint32_t location;
    uint64_t time, position;
};

typedef ARRAY(struct operation_record) operation_record_array;

/* Where a thread switched recording off or on before the window. */
struct early_switch {
    uint64_t time, order;
    uint32_t location;
    bool off;
};

typedef ARRAY(struct early_switch) early_switch_array;

/* A region that has been entered and not left. */
struct open_frame {
    uint32_t id; /* of a region or a calling context */
    uint32_t region;
    bool is_context;
    bool is_call;  /* of MPI or of file I/O */
    uint32_t path; /* see call_paths.h */
    uint32_t site; /* these two for a window that enters it again */
    uint64_t bytes;
};

struct open_file {
    OTF2_IoHandleRef handle; /* NONE once it is closed */
    OTF2_IoAccessMode mode;
    OTF2_IoCreationFlag creation;
    OTF2_IoStatusFlag flags;
};

struct event_pass {
    struct cut *cut;
    uint32_t rank, location;
    struct location_plan *plan;
    trace_status status;
    trace_status stop; /* also fails where the window ends */
    uint64_t now;      /* never decreases */
    ARRAY(struct open_frame) stack;
    struct map found_paths; /* by the path of the open regions and a context */
    uint32_t open_calls;
    struct pass_threads threads;
    struct pass_stretches stretches;
    struct matched_probes *probes; /* of the whole rank */
    /* The survey's. */
    operation_record_array *records; /* of the whole rank */
    early_switch_array *switches;    /* likewise */
    struct {
        uint64_t time, position;
        size_t records;
    } call_start;                 /* of the outermost open call */
    struct file_total file_total; /* the last call of file I/O, which may be one */
    /* The copy's. */
    OTF2_EvtWriter *writer; /* NULL in the survey */
    enum { BEFORE_WINDOW, IN_WINDOW, AFTER_WINDOW } phase;
    uint64_t time;                  /* of the accepted record, moved into the window */
    OTF2_AttributeList *attributes; /* of the accepted record, renumbered */
    size_t next_kept, next_file_total;
    uint32_t path; /* at the last record that was written */
    bool has_earlier_events, lost, has_reposted, lacks_previous_context;
    KEYED_ARRAY(struct open_file) files; /* opened before the window, by handle */
};

#define RECORD_PARAMETERS                                                                          \
    OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position, void *context,              \
        OTF2_AttributeList *attributes
#define RECORD time, position, attributes

/* Finds one of mpitrace's attributes in a record's, or gives it to the next that is written. */
bool pass_attribute(const struct event_pass *pass, const OTF2_AttributeList *attributes,
                    enum attribute which, OTF2_AttributeValue *value);
void pass_add_attribute(struct event_pass *pass, enum attribute which, uint64_t value);

/* Returns whether to write a record that stands alone. */
bool pass_accept(struct event_pass *pass, uint64_t time, uint64_t position,
                 const OTF2_AttributeList *attributes);

/* The same for a record of an operation. */
enum record_action pass_accept_operation(struct event_pass *pass, uint64_t time, uint64_t position,
                                         const OTF2_AttributeList *attributes,
                                         struct operation_record record);

/* Only when a call ends, at `position`, does the survey know whether it reaches the window. */
void pass_survey_call(struct event_pass *pass, uint64_t position);

/* For the window's edges. */
void pass_enter_open_regions(struct event_pass *pass);
void pass_leave_open_regions(struct event_pass *pass);
void pass_write_enter(struct event_pass *pass, const struct open_frame *frame);
void pass_write_leave(struct event_pass *pass, const struct open_frame *frame);

/* Posts the requests from before the window, in its first call. */
void pass_repost_requests(struct event_pass *pass);

/* Counts a written record, and keeps the error if there is one. */
void pass_count_write(struct event_pass *pass, OTF2_ErrorCode code);

/* Writes a record, unless an earlier one has failed. */
#define PASS_WRITE(pass, kind, ...)                                                                \
    ((pass)->status == TRACE_OK                                                                    \
         ? pass_count_write(pass, OTF2_EvtWriter_##kind((pass)->writer, (pass)->attributes,        \
                                                        (pass)->time, ##__VA_ARGS__))              \
         : (void)0)

/* What a callback returns. The copy stops reading at the end of the window. */
static inline OTF2_CallbackCode pass_callback_code(struct event_pass *pass)
{
    pass->stop =
        pass->status == TRACE_OK && pass->phase == AFTER_WINDOW ? TRACE_FAILED : pass->status;
    return pass->stop == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

/* Whether the last record lies in the window itself, and not only in a call at its edge. */
static inline bool pass_is_in_window(const struct event_pass *pass)
{
    return pass->now >= pass->cut->model.from && pass->now < pass->cut->model.to;
}

/* Registers the callback on_KIND. */
#define ON_RECORD(kind) OTF2_EvtReaderCallbacks_Set##kind##Callback(callbacks, on_##kind)

void pass_register_regions(OTF2_EvtReaderCallbacks *callbacks);
void pass_register_operations(OTF2_EvtReaderCallbacks *callbacks);
void pass_register_pauses(OTF2_EvtReaderCallbacks *callbacks);
void pass_register_others(OTF2_EvtReaderCallbacks *callbacks);

/* Lists a rank's records to keep, and notes which of its operations reach outside the cut. */
trace_status survey_rank(struct cut *cut, operation_record_array *records);

/* Finds the threads of a rank that begin the window with an "off". */
void survey_pauses(struct cut *cut, uint32_t rank, early_switch_array *switches);

/* What to do with a listed record, once every rank has been surveyed. */
enum record_action survey_action(const struct cut *cut, const struct kept_record *kept);

#endif
