/* Turns a thread into the lines of a .prv, one step at a time, such as the start of a call. */
#ifndef MPITRACE_EXPORT_PARAVER_RECORDS_H
#define MPITRACE_EXPORT_PARAVER_RECORDS_H

#include "viewer/export/paraver/paraver.h"

/* What a thread can do next. Of those that are due at one time, the first listed goes first. */
enum prv_step {
    BEGIN,
    READING,
    LEAVE_CALL,
    LEAVE_REGION,
    ENTER_REGION,
    ENTER_CALL,
    SAMPLE,
    END,
    STEPS
};

/* How far a location has been written. */
struct prv_thread {
    uint64_t due; /* the time of the next step */
    bool has_step, begun, in_call;
    enum prv_step step;
    const struct rank *rank;
    const struct timeline *line;
    const operation_array *operations;
    uint32_t location, task;
    char address[40]; /* ":cpu:1:task:thread" */
    uint32_t address_size;
    uint64_t begin, end;
    uint32_t call, operation, visit, sample, reading;
    ARRAY(uint64_t) leaves; /* of the open regions */
    struct map totals;      /* the last reading of each running total, by metric */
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

#endif
