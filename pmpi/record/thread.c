#include "pmpi/record/thread.h"

#include <sys/mman.h>

#include "pmpi/inside/inside.h"
#include "pmpi/record/call.h"

ptrdiff_t thread_word;
void (*thread_replay_marks)(void);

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
    inside_end_thread(thread);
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

struct thread *thread_adopt(void)
{
    struct thread *thread = thread_current();
    if (thread)
        return thread;
    KEEP_ERRNO;
    pthread_mutex_lock(&lock);
    for (thread = threads; thread && !__atomic_load_n(&thread->has_ended, __ATOMIC_ACQUIRE);)
        thread = thread->next;
    if (!thread)
        thread = create();
    if (thread) {
        thread->has_ended = false;
        pthread_setspecific(exit_key, thread);
        set_current(thread);
    }
    pthread_mutex_unlock(&lock);
    if (thread)
        thread_replay_marks();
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
