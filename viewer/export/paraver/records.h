/* Turns a thread into the lines of a .prv, one step at a time, such as the start of a call. */
#ifndef MPITRACE_EXPORT_PARAVER_RECORDS_H
#define MPITRACE_EXPORT_PARAVER_RECORDS_H

#include "trace/model/activity.h"
#include "viewer/export/paraver/paraver.h"

/* What a thread can do next. Of those that are due at one time, the first listed goes first. */
enum prv_step {
    BEGIN,
    READING,
    LEAVE_CALL,
    LEAVE_ACTIVITY,
    LEAVE_REGION,
    ENTER_REGION,
    ENTER_ACTIVITY,
    NEXT_STATE,
    NEXT_TOTALLED_STATE,
    ENTER_CALL,
    SAMPLE,
    END,
    STEPS
};

/* A call interrupts the states, but not the events that open and close a task or a wait. */
struct prv_activities {
    struct activity_cursor of_states, of_events;
    uint64_t state_time, state_limit; /* the states that are due before the next call */
    struct activity unwritten;        /* its ticks have no state yet */
    struct activity current;          /* of the events */
    bool is_open;
};

/* The totalled stretch that is being written, or else the last. */
struct prv_stretch {
    uint64_t now, end;
    uint64_t mpi; /* the ticks of the present part that have no state yet */
    uint32_t part;
    bool in_mpi;
};

/* How far a location has been written. */
struct prv_thread {
    uint64_t due; /* the time of the next step */
    bool has_step, begun, in_call, has_only_metrics;
    enum prv_step step;
    const struct rank *rank;
    const struct timeline *line;
    const operation_array *operations;
    uint32_t location, task;
    char address[40]; /* ":cpu:1:task:thread" */
    uint32_t address_size;
    uint64_t begin, end;
    uint32_t call, operation, visit, sample, reading;
    ARRAY(const struct visit *) open;
    struct prv_activities *activities; /* NULL if it only works and calls */
    struct prv_stretch stretch;
    struct map totals; /* the last reading of each running total, by metric */
};

/* Lines in memory. Only one worker at a time writes into a buffer. */
struct prv_buffer {
    _Alignas(64) byte_array text;
    trace_status status;
    unsigned caller_frames, sample_frames;
    struct paraver *paraver;
    struct prv_thread *threads; /* all, by location */
};

/* Starts the threads of a task, and writes what precedes their first steps. */
void records_start_task(struct prv_buffer *buffer, uint32_t task, operation_array *operations);

/* Writes the step that is due, and chooses the next. */
void records_take_step(struct prv_buffer *buffer, struct prv_thread *thread);

/* The part of the above that is about OpenMP and devices. */
trace_status activities_start(const struct model *model, struct prv_thread *thread);
void activities_find_steps(const struct prv_thread *thread, uint64_t times[STEPS]);
void activities_write_state(struct prv_buffer *buffer, struct prv_thread *thread);
void activities_enter(struct prv_buffer *buffer, struct prv_thread *thread);
void activities_leave(struct prv_buffer *buffer, struct prv_thread *thread);
void activities_write_visit(struct prv_buffer *buffer, const struct prv_thread *thread,
                            const struct visit *visit, bool enters);

/* And the part about totalled stretches. */
void stretches_enter(struct prv_buffer *buffer, struct prv_thread *thread, const struct call *call);
void stretches_write_state(struct prv_buffer *buffer, struct prv_thread *thread);
void stretches_leave(struct prv_buffer *buffer, struct prv_thread *thread);

#endif
