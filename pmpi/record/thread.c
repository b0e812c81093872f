#include "pmpi/record/thread.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/call.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/range.h"
#include "pmpi/record/source.h"

static struct section_lock lock;
static struct thread *_Atomic threads;
static atomic_bool any_has_ended;
static uint32_t thread_count;
static pthread_key_t exit_key;

static void end_thread(void *state)
{
    struct thread *thread = state;
    live_check_protection(&thread->calls.live);
    ranges_end_thread(thread);
    call_close_all(thread, 0);
    thread->region_depth = thread->region_floor = 0;
    thread->body = 0;
    path_cache_clear(&thread->paths);
    off_cpu_stop(&thread->off_cpu);
    SOURCES_CALL(end_thread, thread);
    guest_thread()->recorded = NULL;
    __atomic_store_n(&thread->has_ended, true, __ATOMIC_RELEASE);
    any_has_ended = true;
}

/* A signal handler, or asynchronous cancellation, can end a thread in the midst of a section. */
static void on_thread_exit(void *state)
{
    section_abandon();
    section_run(end_thread, state);
}

bool thread_any_has_ended(void)
{
    return any_has_ended;
}

static struct thread *create(void)
{
    if (!threads && pthread_key_create(&exit_key, on_thread_exit) != 0)
        return NULL;
    struct thread *thread = guest_map(sizeof *thread);
    if (!thread)
        return NULL;
    if (!stream_open(&thread->calls, JOURNAL_STREAM_CALLS, thread_count)) {
        munmap(thread, sizeof *thread);
        return NULL;
    }
    thread->calls.around_append = definitions_save;
    thread->number = thread_count++;
    thread->next = threads;
    threads = thread;
    return thread;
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
    section_lock(&lock);
    struct thread *thread = find(id);
    if (!thread && ((thread = find(0)) || (thread = create()))) {
        thread->has_ended = false;
        thread->id = id;
    }
    section_unlock(&lock);
    return thread;
}

void thread_release(pid_t id)
{
    section_lock(&lock);
    struct thread *thread = find(id);
    if (thread)
        thread->has_ended = true;
    section_unlock(&lock);
}

/* What C++ compilers use for thread_local objects. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *in_this_library);

/* exit() runs this before any exit handler, which might wait for a thread that needs our locks. */
static void abandon_at_exit(void *unused)
{
    (void)unused;
    section_abandon();
}

/*
 * For the main thread, glibc would read the whole memory map. The kernel puts the random bytes
 * above that stack's frames, and maps nothing in the 128 MB below its top.
 */
static struct address_range find_stack(pid_t id)
{
    const size_t surely_free = 120 << 20;
    if (id == getpid()) {
        uintptr_t top = getauxval(AT_RANDOM);
        return (struct address_range){top - surely_free, top};
    }
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct address_range){(uintptr_t)bottom, (uintptr_t)bottom + size};
}

static void begin_thread(void *unused)
{
    (void)unused;
    struct thread *thread = thread_reserve(syscall(SYS_gettid));
    if (thread) {
        pthread_setspecific(exit_key, thread);
        stream_check(&thread->calls);
        thread->stack = (struct address_range){0};
        thread->is_ready_for_calls = false;
        guest_thread()->recorded = thread;
        SOURCES_CALL(begin_thread);
    }
}

struct thread *thread_register_lightly(void)
{
    if (!thread_current())
        section_run(begin_thread, NULL);
    return thread_current();
}

static void prepare_for_calls(void *argument)
{
    struct thread *thread = argument;
    __cxa_thread_atexit_impl(abandon_at_exit, NULL, &exit_key);
    thread->stack = find_stack(thread->id);
    thread->is_ready_for_calls = true;
}

struct thread *thread_register(void)
{
    struct thread *thread = thread_register_lightly();
    if (thread && unlikely(!thread->is_ready_for_calls))
        section_run(prepare_for_calls, thread);
    return thread;
}

static void check_stream(void *stream)
{
    stream_check(stream);
}

void thread_check_stream(struct thread *thread)
{
    thread->must_check_stream = false;
    section_run(check_stream, &thread->calls);
    if (!thread->open_calls)
        sources_put_totals(thread);
}

void threads_ask_for_check(void)
{
    for (struct thread *thread = threads; thread; thread = thread->next)
        thread->must_check_stream = true;
}

struct thread *thread_first(void)
{
    return threads;
}

static void renumber(struct thread *thread, uint32_t number)
{
    thread->number = thread->calls.thread = thread->calls.slot->block.thread = number;
}

void thread_become_first(void)
{
    struct thread *self = thread_current();
    section_lock(&lock);
    for (struct thread *other = threads; other; other = other->next)
        if (other->number == 0)
            renumber(other, self->number);
    renumber(self, 0);
    section_unlock(&lock);
}
