/*
 * The source for MPITRACE_SAMPLE. A thread of the tracer's polls for threads that have begun to
 * compute, whose samplers it starts, and for objects that have been loaded. So nothing needs to be
 * wrapped, and a thread that only sleeps gets neither a timer nor a location in the trace.
 */
#include <dirent.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/safe_read.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/proc_file.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "pmpi/record/usage.h"
#include "pmpi/sources/python/python.h"
#include "pmpi/sources/sampling/module_map.h"
#include "pmpi/sources/sampling/sampler.h"
#include "trace/base/array.h"

enum {
    /* The pause is short after threads have come, and then grows. */
    SHORTEST_PAUSE_NS = 5000000,
    LONGEST_PAUSE_NS = 100000000,
    /* A thread counts as computing once it has used this much. */
    LEAST_WORK_NS = 2000000,
};

/* A thread of the process, as /proc/self/task lists it. */
struct task {
    pid_t id;
    uint64_t used_before;    /* its CPU time when sampling started */
    struct sampler *sampler; /* NULL until it computes */
};

extern struct source sampling_source;
static double samples_per_second; /* zero when off */
static ARRAY(struct task) tasks;
static struct map known_ids;
static struct proc_file task_folder = {.path = "/proc/self/task"};
static pthread_t own_thread;
static sem_t wake_up;
static atomic_bool must_stop, has_begun;
static bool is_running;

static void prepare(void)
{
    static const struct setting_unit rates[] = {
        {{"hz", "/s"}, 1}, {{"k", "khz"}, 1e3}, {{NULL}, 0}};
    samples_per_second = settings_read_number(
        &(struct setting_number){"MPITRACE_SAMPLE", "on, off or a rate from 1 to 10000 a second",
                                 "off", 0, 1, 1e4, rates, 200});
}

static void wake(void)
{
    sem_post(&wake_up);
}

static bool add_task(pid_t id, bool is_at_start)
{
    struct task task = {.id = id};
    if (id <= 0 || map_get(&known_ids, id) != MAP_ABSENT ||
        (is_at_start && !sampler_read_time(id, &task.used_before)))
        return false;
    return map_put(&known_ids, id, 0) == TRACE_OK && array_push(&tasks, task) == TRACE_OK;
}

/* Returns whether there are new ones. */
static bool list_tasks(bool is_at_start)
{
    static _Alignas(struct dirent64) char entries[8192];
    int folder = proc_file_open(&task_folder);
    bool found = false;
    struct stat status;
    /* The folder has a link for each thread, and `tasks` no longer has those that have ended. */
    if (fstat(folder, &status) == 0 && status.st_nlink == tasks.count + 2)
        return false;
    lseek(folder, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            found |= add_task(strtol(entry->d_name, NULL, 10), is_at_start);
            at += entry->d_reclen;
        }
    }
    return found;
}

static int start_task(struct task *task)
{
    struct thread *thread = thread_reserve(task->id);
    struct sampler *sampler = thread ? source_state(&sampling_source, thread) : NULL;
    int error =
        sampler ? sampler_start(sampler, thread->number, task->id, task->used_before) : ENOMEM;
    task->sampler = error ? NULL : sampler;
    return error;
}

static void follow_tasks(void)
{
    for (size_t i = tasks.count; i-- > 0;) {
        struct task *task = &tasks.items[i];
        uint64_t used;
        if (!sampler_read_time(task->id, &used)) {
            if (task->sampler)
                sampler_stop(task->sampler);
            thread_release(task->id);
            map_take(&known_ids, task->id);
            *task = tasks.items[--tasks.count];
        } else if (!task->sampler && used >= task->used_before + LEAST_WORK_NS &&
                   !guest_is_own_thread(task->id)) {
            start_task(task);
        }
    }
}

/* Whether a sampled thread has ended, or others have computed since this last said so. */
static bool have_tasks_changed(void)
{
    static uint64_t unsampled_before;
    uint64_t sampled = 0, all = 0, used;
    for (size_t i = 0; i < tasks.count; i++) {
        if (!tasks.items[i].sampler)
            continue;
        if (!sampler_read_time(tasks.items[i].id, &used))
            return true;
        sampled += used;
    }
    if (!sampler_read_time(SAMPLER_ALL_THREADS, &all))
        return true;
    if (llabs((int64_t)(all - sampled - unsampled_before)) < LEAST_WORK_NS / 2)
        return false;
    unsampled_before = all - sampled;
    return true;
}

/*
 * A rank that loses its core keeps the others waiting. So all wake at the same moments, and their
 * delays do not add up.
 */
static void pause_for_at_most(uint64_t nanoseconds)
{
    uint64_t end = (clock_nanoseconds(CLOCK_REALTIME) / nanoseconds + 1) * nanoseconds;
    sem_timedwait(&wake_up, &(struct timespec){end / 1000000000, end % 1000000000});
    while (sem_trywait(&wake_up) == 0)
        continue;
}

static void follow_process(void *unused)
{
    (void)unused;
    struct cpu_usage counted = {0};
    for (uint64_t pause = SHORTEST_PAUSE_NS; !must_stop;) {
        bool has_new_tasks = false;
        pause_for_at_most(pause);
        module_map_refresh(python_refresh);
        samplers_adjust_interval();
        if (pause == SHORTEST_PAUSE_NS || have_tasks_changed()) {
            follow_tasks();
            has_new_tasks = list_tasks(false);
            usage_count_thread(&counted);
        }
        pause = has_new_tasks ? SHORTEST_PAUSE_NS : pause + pause / 2;
        pause = pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS;
    }
}

static void *run(void *unused)
{
    while (!has_begun && !must_stop)
        sem_wait(&wake_up);
    section_run(follow_process, NULL);
    return unused;
}

/* Returns an errno, or 0. */
static int start_sampling(void)
{
    uint64_t period = 1e9 / samples_per_second;
    pid_t self = syscall(SYS_gettid);
    sem_init(&wake_up, 0, 0);
    if (!(is_running = guest_start_thread(&own_thread, run)))
        return EAGAIN;
    int error = samplers_prepare(period, wake);
    if (error)
        return error;
    define_property(true, PROPERTY_SAMPLE_PERIOD, "%llu", (unsigned long long)period);
    module_map_refresh(python_refresh);
    if (!add_task(self, true))
        return errno;
    if ((error = start_task(tasks.items)))
        return error;
    list_tasks(true);
    has_begun = true;
    wake();
    return 0;
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    static char text[160];
    (void)rank;
    if (!samples_per_second)
        return;
    int error = start_sampling();
    if (error)
        snprintf(text, sizeof text, "no samples are taken: cannot set up a CPU timer (%s)",
                 strerror(error));
    else if ((error = safe_read_check()))
        snprintf(text, sizeof text, "samples have no callers: process_vm_readv fails (%s)",
                 strerror(error));
    else if (samplers_adjust_interval())
        warnings[0] = "the program has a profiling timer of its own, as for gprof, so stacks are "
                      "sampled only 16 times a second";
    if (error)
        warnings[0] = text;
}

static void finish(void)
{
    if (!is_running)
        return;
    samplers_finish();
    must_stop = true;
    wake();
    guest_join_thread(own_thread);
    is_running = false;
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].sampler)
            sampler_stop(tasks.items[i].sampler);
    guest_file_close(&task_folder.opened);
}

struct source sampling_source = {
    .prepare = prepare, .start = start, .finish = finish, .state_size = sizeof(struct sampler)};
