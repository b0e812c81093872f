/* The records that stand alone: metrics, files, tasks, threads, and the life of the program. */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines on_KIND, which writes an accepted record with these arguments if the condition holds. */
#define COPY_IF(condition, kind, parameters, ...)                                                  \
    static OTF2_CallbackCode on_##kind(RECORD_PARAMETERS LIST parameters)                          \
    {                                                                                              \
        struct event_pass *pass = context;                                                         \
        if (pass_accept(pass, RECORD) && (condition))                                              \
            PASS_WRITE(pass, kind, ##__VA_ARGS__);                                                 \
        return pass_callback_code(pass);                                                           \
    }
#define COPY(...) COPY_IF(true, __VA_ARGS__)

/* Renumbers a reference, and tells whether it remains. */
#define REMAINS(table, id) (((id) = renumbered(&pass->cut->layout.table, id)) != NONE)

/* For records that readers expect in pairs, at the two ends of something long. */
#define WHOLE_RUN (!pass->cut->model.windowed)

COPY_IF(WHOLE_RUN, ProgramBegin,
        (, OTF2_StringRef name, uint32_t count, const OTF2_StringRef *arguments), name, count,
        arguments)
COPY_IF(WHOLE_RUN, ProgramEnd, (, int64_t status), status)
COPY_IF(cut_has_comm_lives(pass->cut) && REMAINS(comms, comm), CommCreate, (, OTF2_CommRef comm),
        comm)
COPY_IF(cut_has_comm_lives(pass->cut) && REMAINS(comms, comm), CommDestroy, (, OTF2_CommRef comm),
        comm)
COPY_IF(WHOLE_RUN &&REMAINS(windows, window), RmaWinCreate, (, OTF2_RmaWinRef window), window)
COPY_IF(WHOLE_RUN &&REMAINS(windows, window), RmaWinDestroy, (, OTF2_RmaWinRef window), window)

/* Readers pair epochs by counting from the start of the run. */
COPY_IF(!pass->cut->model.from && REMAINS(windows, window), RmaGroupSync,
        (, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window, OTF2_GroupRef group), level, window,
        group)

COPY_IF(pass_is_in_window(pass) && REMAINS(metrics, metric), Metric,
        (, OTF2_MetricRef metric, uint8_t count, const OTF2_Type *types,
         const OTF2_MetricValue *values),
        metric, count, types, values)
COPY(BufferFlush, (, OTF2_TimeStamp stop), clamped(stop, pass->time, pass->cut->model.to))
COPY(ParameterInt, (, OTF2_ParameterRef parameter, int64_t value), parameter, value)

#define TASK(kind)                                                                                 \
    COPY_IF(REMAINS(comms, team), kind, (, OTF2_CommRef team, uint32_t creator, uint32_t number),  \
            team, creator, number)
#define THREAD(kind)                                                                               \
    COPY_IF(REMAINS(comms, team), kind, (, OTF2_CommRef team, uint64_t number), team, number)

TASK(ThreadTaskCreate)
TASK(ThreadTaskSwitch)
TASK(ThreadTaskComplete)
THREAD(ThreadCreate)
THREAD(ThreadBegin)
THREAD(ThreadWait)
THREAD(ThreadEnd)

#define FILE_LOCK(kind) COPY(kind, (, OTF2_IoHandleRef handle, OTF2_LockType type), handle, type)

COPY(IoChangeStatusFlags, (, OTF2_IoHandleRef handle, OTF2_IoStatusFlag flags), handle, flags)
COPY(IoDeleteFile, (, OTF2_IoParadigmRef paradigm, OTF2_IoFileRef file), paradigm, file)
FILE_LOCK(IoAcquireLock)
FILE_LOCK(IoReleaseLock)
FILE_LOCK(IoTryLock)

static OTF2_CallbackCode on_IoSeek(RECORD_PARAMETERS, OTF2_IoHandleRef handle, int64_t offset,
                                   OTF2_IoSeekOption whence, uint64_t result)
{
    struct event_pass *pass = context;
    pass_note_file_record(pass, (struct file_record){FILE_RECORD_SEEK, .handle = handle});
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, IoSeek, handle, offset, whence, result);
    return pass_callback_code(pass);
}

static bool is_early(const struct event_pass *pass)
{
    return pass->writer && pass->phase == BEFORE_WINDOW;
}

static struct open_file *find_file(const struct event_pass *pass, OTF2_IoHandleRef handle)
{
    uint64_t index = map_get(&pass->files.indexes, handle);
    return index == MAP_ABSENT ? NULL : &pass->files.items[index];
}

/* A file that is open when the window starts is opened again there. */
static trace_status remember_file(struct event_pass *pass, struct open_file file)
{
    struct open_file *kept;
    TRY_KEYED_ITEM(kept, &pass->files, file.handle, file);
    *kept = file;
    return TRACE_OK;
}

static OTF2_CallbackCode on_IoCreateHandle(RECORD_PARAMETERS, OTF2_IoHandleRef handle,
                                           OTF2_IoAccessMode mode, OTF2_IoCreationFlag creation,
                                           OTF2_IoStatusFlag flags)
{
    struct event_pass *pass = context;
    pass_note_file_record(pass, (struct file_record){FILE_RECORD_OPEN, handle, .mode = mode});
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, IoCreateHandle, handle, mode, creation, flags);
    else if (is_early(pass))
        pass->status = remember_file(pass, (struct open_file){handle, mode, creation, flags});
    return pass_callback_code(pass);
}

static OTF2_CallbackCode on_IoDuplicateHandle(RECORD_PARAMETERS, OTF2_IoHandleRef old,
                                              OTF2_IoHandleRef handle, OTF2_IoStatusFlag flags)
{
    struct event_pass *pass = context;
    const struct open_file *original = find_file(pass, old);
    OTF2_IoAccessMode mode = original ? original->mode : OTF2_IO_ACCESS_MODE_READ_WRITE;
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, IoDuplicateHandle, old, handle, flags);
    else if (is_early(pass))
        pass->status = remember_file(
            pass, (struct open_file){handle, mode, OTF2_IO_CREATION_FLAG_NONE, flags});
    return pass_callback_code(pass);
}

static OTF2_CallbackCode on_IoDestroyHandle(RECORD_PARAMETERS, OTF2_IoHandleRef handle)
{
    struct event_pass *pass = context;
    struct open_file *file = find_file(pass, handle);
    pass_note_file_record(pass, (struct file_record){FILE_RECORD_CLOSE, .handle = handle});
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, IoDestroyHandle, handle);
    else if (file)
        file->handle = NONE;
    return pass_callback_code(pass);
}

void pass_register_others(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(ProgramBegin);
    ON_RECORD(ProgramEnd);
    ON_RECORD(CommCreate);
    ON_RECORD(CommDestroy);
    ON_RECORD(RmaWinCreate);
    ON_RECORD(RmaWinDestroy);
    ON_RECORD(RmaGroupSync);
    ON_RECORD(Metric);
    ON_RECORD(BufferFlush);
    ON_RECORD(ParameterInt);
    ON_RECORD(ThreadTaskCreate);
    ON_RECORD(ThreadTaskSwitch);
    ON_RECORD(ThreadTaskComplete);
    ON_RECORD(ThreadCreate);
    ON_RECORD(ThreadBegin);
    ON_RECORD(ThreadWait);
    ON_RECORD(ThreadEnd);
    ON_RECORD(IoCreateHandle);
    ON_RECORD(IoDuplicateHandle);
    ON_RECORD(IoDestroyHandle);
    ON_RECORD(IoSeek);
    ON_RECORD(IoChangeStatusFlags);
    ON_RECORD(IoDeleteFile);
    ON_RECORD(IoAcquireLock);
    ON_RECORD(IoReleaseLock);
    ON_RECORD(IoTryLock);
}
