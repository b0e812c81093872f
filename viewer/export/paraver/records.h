/* Turns a thread into the lines of a .prv, one step of its time after another. */
#ifndef MPITRACE_EXPORT_PARAVER_RECORDS_H
#define MPITRACE_EXPORT_PARAVER_RECORDS_H

#include "viewer/export/paraver/paraver.h"

/* What a thread can do next. Of those that are due at one time, the first listed goes first. */
enum step {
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

struct thread {
    uint64_t due; /* the time of the next step */
    bool has_step, begun, in_call;
    enum step step;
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

/* Lines in memory. One worker writes on one. */
struct sheet {
    _Alignas(64) byte_array text;
    trace_status status;
    unsigned caller_frames, sample_frames;
    struct paraver *paraver;
    struct thread *threads; /* all, by location */
};

/* Starts the threads of a task, and writes what precedes their first steps. */
void records_start_task(struct sheet *sheet, uint32_t task, operation_array *operations);

/* Writes the step that is due, and plans the next. */
void records_take_step(struct sheet *sheet, struct thread *thread);

#endif
