/*
 * The source of CUDA's kernels, copies and synchronisations. It starts once the process has the
 * driver. A thread of its own then reads CUPTI's records, since that can wait for the driver's
 * locks, and neither the program nor the monitor may.
 */
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "pmpi/guest/rebind.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/usage.h"
#include "pmpi/sources/cuda/activity.h"
#include "pmpi/sources/cuda/calls.h"
#include "pmpi/sources/cuda/library.h"
#include "pmpi/sources/cuda/other_tools.h"

enum { SECOND = 1000000000, FLUSH_PERIOD_NS = SECOND / 4, POLL_NS = 200000 };
static const uint64_t LONGEST_WAIT_NS = UINT64_C(5) * SECOND;

#define OWN_USE "the program uses CUPTI itself"

static bool is_off;
static const char *named_cupti;

static struct section_lock attaching;
static atomic_bool is_after_init, is_driver_loaded, has_found_driver, has_stepped_aside;

static struct {
    pthread_t thread;
    _Atomic pid_t process; /* in which it runs, or 0 */
    sem_t wakes;
    atomic_bool must_stop, is_done;
    struct section_lock lock; /* held while it writes */
    bool may_write;
} reader;

static void prepare(void)
{
    is_off = settings_read_choice("MPITRACE_CUDA", "on", "off", true);
    named_cupti = settings_read_list("MPITRACE_CUPTI", NULL, NULL);
}

static void wake_reader(void)
{
    sem_post(&reader.wakes);
}

static void write_activity(bool is_last)
{
    section_lock(&reader.lock);
    if (reader.may_write)
        activity_write(is_last);
    section_unlock(&reader.lock);
}

/* All ranks wake at the same moments, so that the delays to each other do not add up. */
static void read_activity(void *unused)
{
    (void)unused;
    struct cpu_usage counted = {0};
    for (uint64_t due = 0; !reader.must_stop && !(recorder.modes & RECORDER_STOPPED);) {
        uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
        uint64_t next = now - now % FLUSH_PERIOD_NS + FLUSH_PERIOD_NS;
        if (next != due)
            activity_flush(false);
        due = next;
        write_activity(false);
        usage_count_thread(&counted);
        sem_timedwait(&reader.wakes, &(struct timespec){due / SECOND, due % SECOND});
    }
    activity_flush(true);
    write_activity(true);
    activity_disable();
    cuda_calls_unsubscribe();
    reader.is_done = true;
}

static void *run_reader(void *unused)
{
    section_run_large(read_activity, NULL);
    return unused;
}

/* One step of a wait for another thread. Returns false once that has lasted too long. */
static bool pause_since(uint64_t began)
{
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    return clock_nanoseconds(CLOCK_MONOTONIC) - began < LONGEST_WAIT_NS;
}

/* The caller may hold a lock that the reader needs, if it is a signal handler's exit(). */
static void stop(void *reason)
{
    if (reader.process != getpid())
        return;
    bool is_first = !atomic_exchange(&reader.must_stop, true);
    if (is_first && reason)
        cuda_set_unrecorded("%s", (const char *)reason);
    wake_reader();
    for (uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC);
         !reader.is_done && reader.may_write && pause_since(began);)
        continue;
    section_lock(&reader.lock);
    if (!reader.is_done && reader.may_write)
        cuda_set_unrecorded("CUPTI did not hand over its last records");
    reader.may_write = false;
    section_unlock(&reader.lock);
    if (is_first && reader.is_done)
        guest_join_thread(reader.thread);
}

static void stop_at_exit(int status, void *unused)
{
    (void)status, (void)unused;
    section_run(stop, NULL);
}

static void step_aside(void)
{
    has_stepped_aside = true;
    section_run(stop, OWN_USE);
}

static void explain(int error)
{
    const char *text = NULL;
    cuda.cuptiGetResultString(error, &text);
    if (error == CUPTI_HAS_SUBSCRIBER)
        cuda_set_unrecorded("another tool is using CUPTI");
    else
        cuda_set_unrecorded("CUPTI failed to start: %s", text ? text : "unknown error");
}

static bool has_context(void)
{
    int count = 0, is_active = 0;
    unsigned flags;
    if (cuda.cuDeviceGetCount(&count) != 0)
        return false;
    for (int device = 0; device < count && !is_active; device++)
        cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    return is_active;
}

/* Whether CUPTI is ours now, and reports. */
static bool start_cupti(void)
{
    int error = cuda_calls_subscribe();
    if (!error && (error = activity_enable(wake_reader))) {
        activity_disable();
        cuda_calls_unsubscribe();
    }
    if (error)
        explain(error);
    return !error;
}

static void start_reader(void)
{
    sem_init(&reader.wakes, 0, 0);
    if (!start_cupti())
        return;
    reader.may_write = true;
    if (!guest_start_thread(&reader.thread, run_reader)) {
        cuda_set_unrecorded("a thread could not be started");
        activity_disable();
        cuda_calls_unsubscribe();
        return;
    }
    reader.process = getpid();
    on_exit(stop_at_exit, NULL);
    if (is_after_init && has_context())
        cuda_set_unrecorded("the program was using CUDA before CUPTI started");
}

/* CUPTI's own threads get the mask that this one has, and so take none of the program's signals. */
static void attach(const char *driver)
{
    const char *variable = other_tools_find_variable();
    if (variable) {
        cuda_set_unrecorded("another tool is attached to CUDA, as %s says", variable);
    } else if (other_tools_watch(step_aside) || has_stepped_aside) {
        cuda_set_unrecorded(OWN_USE);
    } else {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        if (cuda_load(driver, named_cupti))
            start_reader();
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
}

/*
 * Other threads wait, so that none starts CUDA meanwhile. But not for ever: one may hold the
 * dynamic linker's lock.
 */
static void attach_if_loaded(void *unused)
{
    (void)unused;
    for (uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC); !section_try_lock(&attaching);)
        if (!pause_since(began))
            return;
    const char *driver = has_found_driver ? NULL : cuda_find_driver();
    if (driver)
        attach(driver);
    has_found_driver = has_found_driver || driver;
    section_unlock(&attaching);
}

static bool note_if_driver(const struct elf_object *object)
{
    if (cuda_is_driver(object->path))
        is_driver_loaded = true;
    return false;
}

/* The runtime opens the driver at its first call, and then looks up the driver's functions. */
static void before_lookup(const char *name)
{
    if (recorder.modes & RECORDER_OFF)
        return;
    if (other_tools_start_with(name))
        step_aside();
    else if (is_driver_loaded && !has_found_driver)
        section_run_large(attach_if_loaded, NULL);
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank, (void)warnings;
    static struct rebinder loading = {.admits = note_if_driver, .looks_up = before_lookup};
    if (is_off)
        return;
    rebind_add(&loading);
    rebind_follow_loading();
    if (is_driver_loaded)
        attach_if_loaded(NULL);
    is_after_init = true;
}

static void explain_if_off(struct stream *unused)
{
    (void)unused;
    if (!is_off || has_found_driver || !cuda_find_driver())
        return;
    has_found_driver = true;
    cuda_set_unrecorded("MPITRACE_CUDA is off");
}

static void finish(void)
{
    if (!has_found_driver && cuda_find_driver())
        cuda_set_unrecorded("the CUDA driver was loaded unnoticed");
    stop(NULL);
}

struct source cuda_source = {.prepare = prepare,
                             .start = start,
                             .monitor = explain_if_off,
                             .finish = finish,
                             .state_size = sizeof(struct open_cuda_call)};
