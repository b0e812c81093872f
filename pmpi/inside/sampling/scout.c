#include "pmpi/inside/sampling/scout.h"

#include <dirent.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/inside/proc_file.h"
#include "pmpi/inside/resources.h"
#include "pmpi/inside/sampling/code.h"
#include "pmpi/inside/sampling/peek.h"
#include "pmpi/inside/sampling/sampler.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/settings.h"
#include "trace/base/array.h"

enum {
    /* The pause is short after threads have come, and then grows. */
    SHORTEST_PAUSE_NS = 5000000,
    LONGEST_PAUSE_NS = 100000000,
    /* A thread counts as computing once it has used this much. */
    LEAST_WORK_NS = 2000000,
};

struct task {
    pid_t id;
    uint64_t used_before;   /* the start of sampling */
    struct thread *sampled; /* NULL until it computes */
};

static ARRAY(struct task) tasks;
static struct map known_ids;
static struct proc_file task_folder = {.path = "/proc/self/task"};
static _Atomic pid_t monitor_id;
static pid_t own_id;
static pthread_t own_thread;
static sem_t wake_up;
static atomic_bool must_stop, has_begun;
static bool is_running;

void scout_spare_monitor(void)
{
    monitor_id = syscall(SYS_gettid);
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
    /* The folder has a link for each thread, and those that have ended are already forgotten. */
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
    int error = thread ? sampler_start(thread, task->id, task->used_before) : ENOMEM;
    task->sampled = error ? NULL : thread;
    return error;
}

static void follow_tasks(void)
{
    for (size_t i = tasks.count; i-- > 0;) {
        struct task *task = &tasks.items[i];
        uint64_t used;
        if (!sampler_read_time(task->id, &used)) {
            if (task->sampled)
                sampler_stop(task->sampled);
            thread_release(task->id);
            map_take(&known_ids, task->id);
            *task = tasks.items[--tasks.count];
        } else if (!task->sampled && used >= task->used_before + LEAST_WORK_NS &&
                   task->id != own_id && task->id != monitor_id) {
            start_task(task);
        }
    }
}

static void pause_for(uint64_t nanoseconds)
{
    uint64_t end = clock_nanoseconds(CLOCK_REALTIME) + nanoseconds;
    sem_timedwait(&wake_up, &(struct timespec){end / 1000000000, end % 1000000000});
    while (sem_trywait(&wake_up) == 0)
        continue;
}

static void *run(void *unused)
{
    struct thread_usage discounted = {0};
    own_id = syscall(SYS_gettid);
    while (!has_begun && !must_stop)
        sem_wait(&wake_up);
    for (uint64_t pause = SHORTEST_PAUSE_NS; !must_stop;) {
        pause_for(pause);
        code_refresh();
        samplers_mind_other_profiler();
        follow_tasks();
        pause = list_tasks(false) ? SHORTEST_PAUSE_NS : pause + pause / 2;
        pause = pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS;
        resources_discount_thread(&discounted);
    }
    return unused;
}

/* Returns an errno, or 0. */
static int start_sampling(void)
{
    uint64_t period = 1e9 / settings.sample_rate;
    pid_t self = syscall(SYS_gettid);
    sem_init(&wake_up, 0, 0);
    if (!code_prepare() || !(is_running = guest_start_thread(&own_thread, run)))
        return EAGAIN;
    int error = samplers_prepare(period, wake);
    if (error)
        return error;
    define_property(true, PROPERTY_SAMPLE_PERIOD, "%llu", (unsigned long long)period);
    code_refresh();
    if (!add_task(self, true))
        return errno;
    if ((error = start_task(tasks.items)))
        return error;
    list_tasks(true);
    has_begun = true;
    wake();
    return 0;
}

const char *scout_start(void)
{
    static char trouble[160];
    if (!settings.sample_rate)
        return NULL;
    int error = start_sampling();
    if (error)
        snprintf(trouble, sizeof trouble, "no samples are taken: cannot set up a CPU timer (%s)",
                 strerror(error));
    else if ((error = peek_prepare()))
        snprintf(trouble, sizeof trouble, "samples have no callers: process_vm_readv fails (%s)",
                 strerror(error));
    else if (samplers_mind_other_profiler())
        return "the program has a profiling timer of its own, as for gprof, so stacks are sampled "
               "only 16 times a second";
    return error ? trouble : NULL;
}

void scout_stop(void)
{
    if (!is_running)
        return;
    samplers_finish();
    must_stop = true;
    wake();
    pthread_join(own_thread, NULL);
    is_running = false;
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].sampled)
            sampler_stop(tasks.items[i].sampled);
    proc_file_close(&task_folder);
}
