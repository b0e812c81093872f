/* The .pcf, which names the numbers in the records. */
#include <inttypes.h>

#include "viewer/cli/text.h"
#include "viewer/export/paraver/paraver.h"

/* Paraver's usual names and colours, by number. */
static const struct {
    const char *name, *colour;
} states[] = {{"Idle", "117,195,255"},
              {"Running", "0,0,255"},
              {"Not created", "255,255,255"},
              {"Waiting a message", "255,0,0"},
              {"Blocking Send", "255,0,174"},
              {"Synchronization", "179,0,0"},
              {"Test/Probe", "0,255,0"},
              {"Scheduling and Fork/Join", "255,255,0"},
              {"Wait/WaitAll", "235,0,0"},
              {"Blocked", "0,162,0"},
              {"Immediate Send", "255,0,255"},
              {"Immediate Receive", "100,100,177"},
              {"I/O", "172,174,41"},
              {"Group Communication", "255,144,26"},
              {"Tracing Disabled", "2,255,177"},
              {"Others", "192,224,0"},
              {"Send Receive", "66,66,66"},
              {"Memory transfer", "255,0,96"}};

struct type_label {
    enum prv_event_type type;
    const char *name;
};

static const struct type_label quantities[] = {
    {TYPE_CALLS, "Calls in this interval " PARAVER_MARK},
    {TYPE_WAITING, "Nanoseconds of waiting " PARAVER_MARK},
    {TYPE_UNFINISHED, "Call that never returned " PARAVER_MARK},
    {TYPE_COLLECTIVE_SENT, "Send Size in MPI Global OP"},
    {TYPE_COLLECTIVE_RECEIVED, "Recv Size in MPI Global OP"},
    {TYPE_COLLECTIVE_IS_ROOT, "Root in MPI Global OP"},
    {TYPE_COLLECTIVE_COMM, "Communicator in MPI Global OP"},
    {TYPE_ONE_SIDED_SIZE, "MPI One-sided size"},
    {TYPE_ONE_SIDED_TARGET, "MPI One-sided target rank"},
    {TYPE_IO_SIZE, "MPI-IO size in bytes"}};

static const struct type_label call_types[] = {{TYPE_POINT_TO_POINT, "MPI Point-to-point"},
                                               {TYPE_COLLECTIVE, "MPI Collective Comm"},
                                               {TYPE_OTHER, "MPI Other"},
                                               {TYPE_ONE_SIDED, "MPI One-sided"},
                                               {TYPE_IO, "MPI I/O"}};

/* Of OpenMP and devices: the types that have one value besides 0, and those that name regions. */
static const struct {
    struct type_label label;
    const char *closed;
    unsigned value;
    const char *open;
} brackets[] = {
    {{TYPE_PARALLEL, "Parallel (OMP)"}, "close", VALUE_PARALLEL_REGION, "REGION (open)"},
    {{TYPE_BARRIER, "OpenMP barrier"}, "End", VALUE_BEGIN, "Begin"},
    {{TYPE_TASKWAIT, "OMP taskwait"}, "End", VALUE_BEGIN, "Begin"},
    {{TYPE_NAMED_LOCK, "OpenMP named-Lock"}, "End", VALUE_LOCK, "Lock"},
    {{TYPE_UNNAMED_LOCK, "OpenMP unnamed-Lock"}, "End", VALUE_LOCK, "Lock"},
    {{TYPE_DEVICE_COPY, "CUDA memory transfer"}, "End", VALUE_MEMCPY, "Copy"},
    {{TYPE_TOTALLED, "Totalled time " PARAVER_MARK},
     "End",
     VALUE_BEGIN,
     "States in unknown order"}};

static const struct type_label construct_types[] = {
    {TYPE_PARALLEL_FUNCTION, "Executed OpenMP parallel function"},
    {TYPE_TASK_FUNCTION, "Executed OpenMP task function"},
    {TYPE_KERNEL, "CUDA kernel execution"},
    {TYPE_THREAD_WAIT, "OpenMP wait " PARAVER_MARK}};

static void write_fixed_part(FILE *stream, bool is_totalled)
{
    text_put(stream, "DEFAULT_OPTIONS\n\nLEVEL               THREAD\nUNITS               NANOSEC\n"
                     "LOOK_BACK           100\nSPEED               1\nFLAG_ICONS          ENABLED\n"
                     "NUM_OF_STATE_COLORS 1000\nYMAX_SCALE          37\n\n\n"
                     "DEFAULT_SEMANTIC\n\nTHREAD_FUNC          State As Is\n\n\nSTATES\n");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        fprintf(stream, "%zu    %s\n", i, states[i].name);
    if (is_totalled)
        fprintf(stream, "%d    Totalled MPI calls\n%d    Totalled, outside MPI\n",
                STATE_TOTALLED_MPI, STATE_TOTALLED);
    text_put(stream, "\n\nSTATES_COLOR\n");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        fprintf(stream, "%zu    {%s}\n", i, states[i].colour);
    if (is_totalled)
        fprintf(stream,
                "%d    {143,176,200}\n%d    {240,234,220}\n\n\nEVENT_TYPE\n0    %d    Totalled "
                "stretch " PARAVER_MARK "\nVALUES\n0    End\n%d    States in unknown order\n",
                STATE_TOTALLED_MPI, STATE_TOTALLED, TYPE_STRETCH, VALUE_BEGIN);
    text_put(stream, "\n\nEVENT_TYPE\n");
    for (size_t i = 0; i < COUNT_OF(quantities); i++)
        fprintf(stream, "1    %d    %s\n", quantities[i].type, quantities[i].name);
    fprintf(stream, "\n\nEVENT_TYPE\n6    %d    Application\nVALUES\n0    End\n1    Begin\n",
            TYPE_APPLICATION);
    fprintf(stream, "\n\nEVENT_TYPE\n0    %d    Cause of waiting " PARAVER_MARK "\nVALUES\n",
            TYPE_PATTERN);
    for (int pattern = 0; pattern < PATTERN_COUNT; pattern++)
        fprintf(stream, "%d    %s\n", pattern, pattern_name(pattern));
}

static trace_status write_value(FILE *stream, uint32_t value, const char *prefix, const char *name)
{
    fprintf(stream, "%u    %s", value, prefix);
    TRACE_TRY(text_name(stream, name, ""));
    text_put(stream, "\n");
    return TRACE_OK;
}

static trace_status write_calls(const struct paraver *paraver, const struct type_label *label,
                                FILE *stream)
{
    bool named[FIRST_OWN_CALL] = {0};
    bool of_mpi = label->type != TYPE_DEVICE_CALL;
    fprintf(stream, "\n\nEVENT_TYPE\n9    %d    %s\nVALUES\n0    %s\n", label->type, label->name,
            of_mpi ? "Outside MPI" : "End");
    if (label->type == TYPE_OTHER && paraver->trace.model.is_totalled)
        TRACE_TRY(write_value(stream, VALUE_TOTALLED_CALLS, "", "Totalled MPI calls"));
    for (size_t i = 0; i < paraver->defs->regions.count; i++) {
        const struct call_number *number = &paraver->calls[i];
        if (!paraver->used_regions[i] || number->type != label->type)
            continue;
        if (!number->name) {
            TRACE_TRY(write_value(stream, number->value, "", paraver->defs->regions.items[i].name));
        } else if (!named[number->value]) {
            named[number->value] = true;
            TRACE_TRY(
                write_value(stream, number->value, of_mpi ? FUNCTION_PREFIX : "", number->name));
        }
    }
    return TRACE_OK;
}

static void write_levels(FILE *stream, uint32_t type, unsigned frames, const char *name)
{
    for (unsigned depth = 0; depth < frames; depth++)
        fprintf(stream, "0    %u    %s at level %u\n", type + depth, name, (type + depth) % 100);
}

static trace_status write_functions(const struct paraver *paraver, FILE *stream)
{
    fprintf(stream, "\n\nEVENT_TYPE\n0    %d    User function\n", TYPE_USER_FUNCTION);
    fprintf(stream, "0    %d    Called on the way to MPI " PARAVER_MARK "\n", TYPE_VIA);
    for (size_t i = 0; i < COUNT_OF(construct_types) && paraver->is_hybrid; i++)
        fprintf(stream, "0    %d    %s\n", construct_types[i].type, construct_types[i].name);
    write_levels(stream, TYPE_CALLER, paraver->caller_frames, "Caller");
    write_levels(stream, TYPE_SAMPLED_FUNCTION, paraver->sample_frames, "Sampled function");
    text_put(stream, "VALUES\n0    End\n");
    for (size_t i = 0; i < paraver->defs->regions.count; i++)
        if (paraver->used_regions[i])
            TRACE_TRY(write_value(stream, FIRST_CODE_VALUE + i, "",
                                  paraver->defs->regions.items[i].name));
    return TRACE_OK;
}

static trace_status write_line(FILE *stream, size_t index, uint32_t line, const char *file)
{
    fprintf(stream, "%zu    %u (", FIRST_CODE_VALUE + index, line);
    TRACE_TRY(text_name(stream, line ? file : "Unresolved", ""));
    text_put(stream, ")\n");
    return TRACE_OK;
}

static trace_status write_hybrid_part(const struct paraver *paraver, FILE *stream)
{
    for (size_t i = 0; i < COUNT_OF(brackets); i++)
        fprintf(stream, "\n\nEVENT_TYPE\n0    %d    %s\nVALUES\n0    %s\n%u    %s\n",
                brackets[i].label.type, brackets[i].label.name, brackets[i].closed,
                brackets[i].value, brackets[i].open);
    fprintf(stream, "\n\nEVENT_TYPE\n0    %d    CUDA Dynamic memory size\n", TYPE_DEVICE_BYTES);
    fprintf(stream,
            "\n\nEVENT_TYPE\n0    %d    Executed OpenMP parallel function line and file\n"
            "0    %d    Executed OpenMP task function line and file\nVALUES\n0    End\n",
            TYPE_PARALLEL_LINE, TYPE_TASK_LINE);
    for (size_t i = 0; i < paraver->defs->regions.count; i++) {
        const struct region *region = &paraver->defs->regions.items[i];
        if (paraver->used_regions[i] && region_is_construct(region))
            TRACE_TRY(write_line(stream, i, region->line, region->file));
    }
    return write_calls(paraver, &(struct type_label){TYPE_DEVICE_CALL, "CUDA library call"},
                       stream);
}

static trace_status write_lines(const struct paraver *paraver, FILE *stream)
{
    if (!paraver->caller_frames && !paraver->sample_frames && !paraver->is_hybrid)
        return TRACE_OK;
    text_put(stream, "\n\nEVENT_TYPE\n");
    if (paraver->is_hybrid)
        fprintf(stream, "0    %d    OpenMP wait line " PARAVER_MARK "\n", TYPE_THREAD_WAIT_LINE);
    write_levels(stream, TYPE_CALLER_LINE, paraver->caller_frames, "Caller line");
    write_levels(stream, TYPE_SAMPLED_LINE, paraver->sample_frames, "Sampled line");
    text_put(stream, "VALUES\n0    End\n");
    for (size_t i = 0; i < paraver->defs->contexts.count; i++) {
        const struct context *context = &paraver->defs->contexts.items[i];
        if (paraver->used_contexts[i])
            TRACE_TRY(write_line(stream, i, context->line, context->file));
    }
    return TRACE_OK;
}

static trace_status write_metric(const struct paraver *paraver, uint32_t index, FILE *stream)
{
    const struct metric *metric = &paraver->defs->metrics.items[index];
    fprintf(stream, "7    %u    ", paraver->metric_types[index]);
    TRACE_TRY(text_name(stream, metric->name, ""));
    text_put(stream, " [");
    if (metric->exponent)
        fprintf(stream, "%d^%" PRId64 " ", metric->binary ? 2 : 10, metric->exponent);
    TRACE_TRY(text_name(stream, *metric->unit ? metric->unit : "#", ""));
    text_put(stream, "]\n");
    return TRACE_OK;
}

trace_status paraver_write_labels(const struct paraver *paraver, FILE *stream)
{
    write_fixed_part(stream, paraver->trace.model.is_totalled);
    for (size_t i = 0; i < COUNT_OF(call_types); i++)
        TRACE_TRY(write_calls(paraver, &call_types[i], stream));
    if (paraver->is_hybrid)
        TRACE_TRY(write_hybrid_part(paraver, stream));
    TRACE_TRY(write_functions(paraver, stream));
    TRACE_TRY(write_lines(paraver, stream));
    if (paraver->defs->metrics.count)
        text_put(stream, "\n\nEVENT_TYPE\n");
    for (size_t i = 0; i < paraver->defs->metrics.count; i++)
        TRACE_TRY(write_metric(paraver, i, stream));
    text_put(stream, "\n");
    return TRACE_OK;
}
