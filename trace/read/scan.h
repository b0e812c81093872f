/*
 * The state of one thread as it reads one rank, location by location. scan_calls.c follows the
 * regions and builds the calls; scan_gaps.c adds what was not recorded; scan_stretches.c and
 * scan_rows.c keep what was totalled; scan_profile.c keeps samples and readings; scan_records.c and
 * scan_access.c turn the records inside calls into events for operations.h; scan_teams.h follows
 * OpenMP, and scan_file_calls.c file I/O. The first failure is kept in `status`, and stops the
 * reading.
 */
#ifndef MPITRACE_READ_SCAN_H
#define MPITRACE_READ_SCAN_H

#include "trace/base/order.h"
#include "trace/otf2/decode.h"
#include "trace/read/matched_probes.h"
#include "trace/read/operations.h"
#include "trace/read/run.h"
#include "trace/read/scan_teams.h"
#include "trace/read/site_table.h"

struct frame {
    uint64_t enter;
    uint32_t id, region;
    uint32_t index;         /* of its visit, or of its call's first piece; NONE if not kept */
    uint32_t site;          /* NONE unless it is an MPI call */
    uint32_t outer_call;    /* the place in the stack of the MPI call around it, or NONE */
    uint32_t caller, depth; /* the innermost other region so far, and how many there are */
};

struct queued_operation {
    struct operation_event operation;
    uint64_t time, serial;
};

struct recording_switch {
    uint64_t time, order;
    uint32_t location;
    bool off;
};

/* The call of file I/O outside MPI that is open. */
struct file_scan {
    uint32_t frame;     /* its place in the stack, or NONE */
    uint64_t mpi_calls; /* that the thread had made when it began */
    struct file_call call;
    bool is_transferring;
    uint64_t requested; /* the bytes of that transfer */
};

/* A totalled stretch, or a bin of several. */
struct stretch_record {
    uint64_t begin, end, mpi, unrecorded;
    uint64_t tail;      /* from the thread's last call to its end */
    uint32_t next_call; /* that was kept */
};

/* Of the current location. */
struct stretch_scan {
    ARRAY(struct stretch_record) records, bins;
    uint64_t since;                   /* the start of the one that is open */
    uint64_t samples, samples_inside; /* that were totalled, and their share in the window */
    uint64_t calls;
};

/* Bounds a total's figures, so that sums of them cannot overflow. */
#define MOST_TOTALLED (UINT64_C(1) << 58)

struct scan {
    const struct global_defs *globals;
    const struct model *model;
    const struct event_callbacks *callbacks;
    struct site_table *site_table;
    trace_status status;
    uint64_t flaws[FLAW_COUNT];

    uint32_t rank_number;
    struct rank *rank;
    struct operation_builder builder;
    struct matched_probes probes;
    /* Where several threads communicate, operations queue up to be entered in order of time. */
    uint32_t communicating; /* the first location that did, or NONE */
    bool queueing, needs_queue;
    ARRAY(struct queued_operation) queue;
    struct milestones milestones;
    ARRAY(struct recording_switch) switches; /* the starts and ends of its pauses */
    bool knows_switches;                     /* of all threads, from an earlier reading */

    uint32_t location;
    struct timeline *line;
    uint64_t now;
    ARRAY(struct frame) stack;
    uint32_t open_call;  /* the place in the stack of the innermost MPI call, or NONE */
    uint32_t call;       /* its current piece; NONE after the window */
    uint32_t pair;       /* of the last piece */
    uint64_t idle_since; /* the end of the last piece, or the last switch after that */
    uint64_t last_visit; /* when a region was last entered or left */
    unsigned paused;     /* the reasons for which recording is off */
    uint64_t paused_since;
    size_t next_switch;
    uint64_t copied_bytes; /* by the region that is being entered */
    /* Calls in the window that may wait for a receive after it, or NONE. */
    uint32_t last_poll;   /* the last one, while all calls since have been failed polls */
    uint32_t last_probe;  /* the latest probe, or the poll that stands for it */
    uint64_t probe_calls; /* how many calls came before that probe */
    bool probe_is_later;  /* it came after the window */

    bool enters_totalled; /* the region that is being entered is among the totals */
    /* About the current call. */
    bool completed, has_send;
    struct pending send;
    uint32_t file_handle; /* on which it is collective, or NONE; see scan_files.c */
    ARRAY(struct operation_event) tests;

    struct team_scan teams;
    struct file_scan files;
    struct stretch_scan stretches;
};

/* The time of a record. It never runs backward. */
static inline uint64_t scan_clock(struct scan *scan, uint64_t time)
{
    if (time < scan->now) {
        scan->flaws[FLAW_TIME_REVERSED]++;
        return scan->now;
    }
    scan->line->first_event = earlier(scan->line->first_event, time);
    return scan->now = time;
}

static inline OTF2_CallbackCode scan_proceed(struct scan *scan, trace_status status)
{
    scan->status = status;
    return status == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

/* Returns whether the record has that attribute. */
bool scan_attribute(const struct scan *scan, const OTF2_AttributeList *list, enum attribute which,
                    OTF2_AttributeValue *value);

/* An attribute's value, but at most `most`. 0 if the record lacks it. */
static inline uint64_t scan_number(const struct scan *scan, const OTF2_AttributeList *list,
                                   enum attribute which, uint64_t most)
{
    OTF2_AttributeValue value;
    return scan_attribute(scan, list, which, &value) ? earlier(value.uint64, most) : 0;
}

static inline bool scan_has(const struct scan *scan, const OTF2_AttributeList *list,
                            enum attribute which)
{
    return scan_attribute(scan, list, which, &(OTF2_AttributeValue){0});
}

/* The index of the definition that an attribute names, or NONE. */
static inline uint32_t scan_reference(const struct scan *scan, const OTF2_AttributeList *list,
                                      enum attribute which, enum global_def_kind kind)
{
    OTF2_AttributeValue value;
    return scan_attribute(scan, list, which, &value)
               ? global_defs_index(scan->globals, kind, value.uint32)
               : NONE;
}

/* For an Enter or a Leave, once the clock has its time. In scan_usage.c. */
trace_status scan_keep_usage(struct scan *scan, const OTF2_AttributeList *attributes);

/* The parameters with which OTF2 starts every event's callback. */
#define EVENT_PARAMETERS                                                                           \
    __attribute__((unused)) OTF2_LocationRef location, OTF2_TimeStamp time,                        \
        __attribute__((unused)) uint64_t position, void *context,                                  \
        __attribute__((unused)) OTF2_AttributeList *attributes

void scan_register_calls(struct event_callbacks *callbacks);
void scan_register_gaps(struct event_callbacks *callbacks);
void scan_register_handles(struct event_callbacks *callbacks);
void scan_register_probes(struct event_callbacks *callbacks);
void scan_register_profile(struct event_callbacks *callbacks);
void scan_register_records(struct event_callbacks *callbacks);
void scan_register_access(struct event_callbacks *callbacks);

void scan_begin_location(struct scan *scan, uint32_t location);
trace_status scan_end_location(struct scan *scan);

/* As if the trace entered a region now, or left all but so many. */
trace_status scan_enter(struct scan *scan, uint32_t id);
trace_status scan_leave_down_to(struct scan *scan, uint32_t depth);

/* Adds time without events: after the last call, or from `begin` to now in the open one. */
trace_status scan_add_pause(struct scan *scan, uint32_t region, uint64_t begin, uint64_t end);
trace_status scan_interrupt_call(struct scan *scan, uint64_t begin);

/* Adds all such time since the last call: up to now, or at the end of the location. */
trace_status scan_pass_gaps(struct scan *scan);
trace_status scan_end_gaps(struct scan *scan);

/* For the record that ends a totalled stretch, for one of its bins, and once the location is read.
 */
trace_status scan_end_stretch(struct scan *scan, const OTF2_AttributeList *attributes);
trace_status scan_add_bin(struct scan *scan, const OTF2_AttributeList *attributes);
trace_status scan_add_sample_stretch(struct scan *scan, uint64_t count,
                                     const OTF2_AttributeList *attributes);
trace_status scan_finish_stretches(struct scan *scan);

trace_status scan_add_row(struct scan *scan, enum totals_parameter kind, uint64_t count,
                          const OTF2_AttributeList *attributes);

/* The same for the kinds from PARAMETER_OPEN_REQUEST on. In scan_edges.c. */
trace_status scan_add_open_end(struct scan *scan, enum totals_parameter kind, uint64_t value,
                               const OTF2_AttributeList *attributes);

/* The site of the MPI call that two attributes name. What they leave out is unknown. */
trace_status scan_site_of(struct scan *scan, const OTF2_AttributeList *attributes,
                          enum attribute of_region, enum attribute of_site, uint32_t *site);

/* After a first reading. Returns whether the rank must be read again, knowing its switches. */
bool scan_settle_switches(struct scan *scan);

/* For a region that no record enters. */
trace_status scan_open_visit(struct scan *scan, uint32_t region);

static inline bool scan_is_on_device(const struct scan *scan)
{
    return scan->model->defs.locations.items[scan->location].device != NONE;
}

/* Of the visit that was just added. `site` is a calling context's id, or NONE. */
trace_status scan_detail_visit(struct scan *scan, uint32_t site);

/* Score-P writes a device's copy as a one-sided access, on its stream. */
trace_status scan_begin_copy(struct scan *scan, bool to_host, uint64_t bytes);
trace_status scan_end_copy(struct scan *scan);

/* The start or the end of a stream's lost records. The rank's own time is still known. */
trace_status scan_stream_loss(struct scan *scan, bool starts);

/* Another tool's calls of file I/O are regions as well. Ours may be totals, which are none. */
bool scan_visits_file_calls(const struct scan *scan);

/* For a region of the kind REGION_FILE, while it is the innermost. In scan_file_calls.c. */
trace_status scan_enter_file_call(struct scan *scan, uint32_t context);
trace_status scan_leave_file_call(struct scan *scan, const OTF2_AttributeList *attributes,
                                  bool cut_off);

/* A record of I/O, and the end of a transfer. They return false for one that is MPI's. */
bool scan_note_file_record(struct scan *scan, uint32_t file, enum file_action action,
                           uint64_t bytes);
bool scan_note_file_result(struct scan *scan, uint32_t file, uint64_t bytes);

/* A record outside any MPI call gets a call of no length. */
trace_status scan_open_unknown_call(struct scan *scan);
trace_status scan_close_unknown_call(struct scan *scan);

/* A blocking send from before the window may last into it, so it is treated as a request. */
trace_status scan_complete_early_send(struct scan *scan);

/*
 * For a record that names an I/O handle. Returns the handle's entry in the communicators if the
 * current call is collective on it, and otherwise NONE.
 */
uint32_t scan_note_file(struct scan *scan, uint32_t handle);

/* Notes that the current MPI call has made or freed a handle. */
trace_status scan_note_handle(struct scan *scan, enum object_kind kind, uint32_t id, bool made);

/* At the end of a call that has a `file_handle`. */
trace_status scan_end_file_call(struct scan *scan, bool unfinished);

/* Says what the current call waits for. `attributes`, of its Leave, may be NULL. */
trace_status scan_describe_unfinished(struct scan *scan, const OTF2_AttributeList *attributes);

/* Enters the queued operations. */
trace_status scan_drain_queue(struct scan *scan);

#endif
