#include "pmpi/record/thread.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/call.h"
#include "pmpi/record/source.h"

ptrdiff_t thread_word;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *threads;
static uint32_t thread_count;
static pthread_key_t exit_key;

static void set_current(struct thread *thread)
{
    *(struct thread **)(thread_pointer() + thread_word) = thread;
}

static void on_thread_exit(void *state)
{
    struct thread *thread = state;
    call_close_all(thread, 0);
    thread->region_depth = 0;
    SOURCES_CALL(end_thread, thread);
    set_current(NULL);
    __atomic_store_n(&thread->has_ended, true, __ATOMIC_RELEASE);
}

static struct thread *create(void)
{
    if (!threads && pthread_key_create(&exit_key, on_thread_exit) != 0)
        return NULL;
    struct thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED)
        return NULL;
    if (!stream_open(&thread->calls, JOURNAL_STREAM_CALLS, thread_count)) {
        munmap(thread, sizeof *thread);
        return NULL;
    }
    thread->number = thread_count++;
    thread->next = threads;
    return threads = thread;
}

/* With the lock held. An id of 0 finds a state that is free. */
static struct thread *find(pid_t id)
{
    struct thread *thread = threads;
    while (thread && (__atomic_load_n(&thread->has_ended, __ATOMIC_ACQUIRE) ? 0 : thread->id) != id)
        thread = thread->next;
    return thread;
}

struct thread *thread_reserve(pid_t id)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = find(id);
    if (!thread && ((thread = find(0)) || (thread = create()))) {
        thread->has_ended = false;
        thread->id = id;
    }
    pthread_mutex_unlock(&lock);
    return thread;
}

void thread_release(pid_t id)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = find(id);
    if (thread)
        thread->has_ended = true;
    pthread_mutex_unlock(&lock);
}

struct thread *thread_register(void)
{
    struct thread *thread = thread_current();
    if (thread)
        return thread;
    KEEP_ERRNO;
    thread = thread_reserve(syscall(SYS_gettid));
    if (thread) {
        pthread_setspecific(exit_key, thread);
        set_current(thread);
        SOURCES_CALL(begin_thread);
    }
    return thread;
}

struct thread *thread_first(void)
{
    return threads;
}

static void renumber(struct thread *thread, uint32_t number)
{
    thread->number = thread->calls.slot->block.thread = number;
}

void thread_become_first(void)
{
    struct thread *self = thread_current();
    pthread_mutex_lock(&lock);
    for (struct thread *other = threads; other; other = other->next)
        if (other->number == 0)
            renumber(other, self->number);
    renumber(self, 0);
    pthread_mutex_unlock(&lock);
}
