#include "pmpi/guest/section.h"

#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"

enum { GUARD_SIZE = 64 << 10, KEPT_STACKS = 64, MOST_LOCKS = 8, YIELDS_BEFORE_SLEEPING = 64 };

/* What a section puts aside of its thread's state. */
struct kept_state {
    uint64_t signal_mask;
    int cancel_state;
    locale_t locale;
    void *dlerror;
};

/* It stands at the top of its stack. */
struct section {
    _Alignas(16) char *bottom;
    struct section *outer;
    uintptr_t brief_frame; /* of section_run_brief(), or else 0 */
    bool has_put_aside;
    struct kept_state kept;
    volatile unsigned lock_count;
    struct section_lock *volatile locks[MOST_LOCKS];
};

struct stack_pool {
    size_t size;
    struct section *_Atomic unused[KEPT_STACKS];
};

HOT_DATA struct guest_offsets guest_offsets;

/* A handler of the program's may run on these too. They take memory only where they are used. */
static struct stack_pool small_stacks = {.size = 512 << 10}, large_stacks = {.size = 8 << 20};

/* In call_on_stack.S. A `top` of NULL stays on the caller's stack. */
void call_on_stack(void *argument, section_work *work, void *top);

static struct section *take_stack(struct stack_pool *pool)
{
    for (size_t i = 0; i < KEPT_STACKS; i++) {
        struct section *section = pool->unused[i] ? atomic_exchange(&pool->unused[i], NULL) : NULL;
        if (section)
            return section;
    }
    char *bottom = mmap(NULL, pool->size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (bottom == MAP_FAILED)
        return NULL;
    madvise(bottom, pool->size, MADV_NOHUGEPAGE);
    mprotect(bottom, GUARD_SIZE, PROT_NONE);
    struct section *section = (struct section *)(bottom + pool->size) - 1;
    section->bottom = bottom;
    return section;
}

static void give_stack(struct stack_pool *pool, struct section *section)
{
    for (size_t i = 0; i < KEPT_STACKS; i++) {
        struct section *none = NULL;
        if (!pool->unused[i] && atomic_compare_exchange_strong(&pool->unused[i], &none, section))
            return;
    }
    munmap(section->bottom, pool->size);
}

static bool has_on_stack(const struct section *section, uintptr_t address)
{
    return address >= (uintptr_t)section->bottom && address < (uintptr_t)section;
}

static bool is_on_stack_of(const struct section *section)
{
    return has_on_stack(section, (uintptr_t)__builtin_frame_address(0));
}

bool section_has_on_stack(uintptr_t address)
{
    const struct section *section = guest_thread()->section;
    while (section && !(section->bottom && has_on_stack(section, address)))
        section = section->outer;
    return section != NULL;
}

static bool is_on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

/*
 * The signals that must not find the thread on our stack. Garbage collectors stop a thread with
 * SIGPWR or a real-time signal, and scan from its stack pointer. And once a handler has left its
 * signal stack, the kernel would put the next signal's frame over that handler's.
 */
static uint64_t signals_to_block(void)
{
    const uint64_t real_time = UINT64_MAX << (__SIGRTMIN + 1); /* after glibc's own two */
    return is_on_signal_stack() ? UINT64_MAX : real_time | UINT64_C(1) << (SIGPWR - 1);
}

/* Each call of the dynamic linker drops the last error, and frees the text that dlerror() gave. */
static void *swap_dlerror(void *state)
{
    if (!guest_offsets.dlerror)
        return NULL;
    void **place = (void **)(thread_pointer() + guest_offsets.dlerror), *before = *place;
    *place = state;
    return before;
}

/* The mask is not set through glibc, which would leave out the sampler's signal. */
static void put_aside(struct kept_state *kept)
{
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){signals_to_block()}, &kept->signal_mask,
            sizeof kept->signal_mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &kept->cancel_state);
    kept->locale = uselocale(NULL);
    kept->dlerror = swap_dlerror(NULL);
}

static void put_back(const struct kept_state *kept)
{
    swap_dlerror(kept->dlerror);
    uselocale(kept->locale);
    pthread_setcancelstate(kept->cancel_state, NULL);
}

static void run_in(struct section *section, section_work *work, void *argument)
{
    struct guest_thread *thread = guest_thread();
    put_aside(&section->kept);
    section->has_put_aside = true;
    section->outer = thread->section;
    atomic_signal_fence(memory_order_seq_cst);
    thread->section = section;
    call_on_stack(argument, work, section->bottom ? section : NULL);
    thread->section = section->outer;
    put_back(&section->kept);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &section->kept.signal_mask, NULL,
            sizeof section->kept.signal_mask);
}

/* Without memory, the caller's stack must do. */
static OUT_OF_LINE void run_in_place(section_work *work, void *argument)
{
    run_in(&(struct section){0}, work, argument);
}

static void run(struct stack_pool *pool, section_work *work, void *argument)
{
    KEEP_ERRNO;
    struct section *section = take_stack(pool);
    if (!section) {
        run_in_place(work, argument);
        return;
    }
    run_in(section, work, argument);
    give_stack(pool, section);
}

void section_run(section_work *work, void *argument)
{
    const struct section *open = guest_thread()->section;
    if (open && open->has_put_aside && is_on_stack_of(open)) {
        KEEP_ERRNO;
        work(argument);
    } else {
        run(&small_stacks, work, argument);
    }
}

/* The section is not on the caller's stack, so that it outlasts a longjmp. */
void section_run_brief(section_work *work, void *argument)
{
    KEEP_ERRNO;
    struct guest_thread *thread = guest_thread();
    struct section *section = thread->section ? NULL : take_stack(&small_stacks);
    if (!section) {
        section_run(work, argument);
        return;
    }
    section->outer = NULL;
    section->has_put_aside = false;
    section->brief_frame = (uintptr_t)__builtin_frame_address(0);
    atomic_signal_fence(memory_order_seq_cst);
    thread->section = section;
    work(argument);
    thread->section = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    section->brief_frame = 0;
    give_stack(&small_stacks, section);
}

void section_run_in_handler(section_work *work, void *argument)
{
    KEEP_ERRNO;
    struct guest_thread *thread = guest_thread();
    struct section *section = take_stack(&small_stacks);
    if (!section) {
        section_run(work, argument);
        return;
    }
    section->outer = thread->section;
    section->has_put_aside = false;
    atomic_signal_fence(memory_order_seq_cst);
    thread->section = section;
    call_on_stack(argument, work, section);
    thread->section = section->outer;
    give_stack(&small_stacks, section);
}

void section_run_large(section_work *work, void *argument)
{
    run(&large_stacks, work, argument);
}

bool section_is_open(void)
{
    const struct section *section = guest_thread()->section;
    if (likely(!section))
        return false;
    if (is_on_stack_of(section) || (uintptr_t)__builtin_frame_address(0) < section->brief_frame ||
        is_on_signal_stack())
        return true;
    section_abandon();
    return false;
}

static void release(struct section_lock *lock)
{
    struct guest_thread *self = guest_thread();
    atomic_compare_exchange_strong(&lock->owner, &self, NULL);
}

/*
 * The stacks are not used again: the caller may be running on one. The signal mask is the
 * handler's, or the one that siglongjmp() has restored.
 */
void section_abandon(void)
{
    struct guest_thread *thread = guest_thread();
    for (; thread->section; thread->section = thread->section->outer) {
        struct section *section = thread->section;
        while (section->lock_count)
            release(section->locks[--section->lock_count]);
        if (section->has_put_aside)
            put_back(&section->kept);
    }
}

bool section_try_lock(struct section_lock *lock)
{
    struct guest_thread *self = guest_thread(), *nobody = NULL;
    struct section *section = self->section;
    /* It is listed first, so that there is no moment at which it is held and not listed. */
    if (section) {
        section->locks[section->lock_count] = lock;
        section->lock_count++;
    }
    bool is_taken = atomic_compare_exchange_strong(&lock->owner, &nobody, self);
    if (section && !is_taken)
        section->lock_count--;
    return is_taken;
}

void section_lock(struct section_lock *lock)
{
    for (unsigned attempts = 0; !section_try_lock(lock); attempts++) {
        if (attempts < YIELDS_BEFORE_SLEEPING)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
}

void section_unlock(struct section_lock *lock)
{
    struct section *section = guest_thread()->section;
    release(lock);
    if (section && section->lock_count)
        section->lock_count--;
}
