#include "pmpi/guest/module_watch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"

enum { PAUSE_NS = 1000000, MOST_PAUSES = 500 };

static atomic_uint watchers, forks;
static _Atomic pthread_t forking_thread;

/* The others may be waiting for a lock that the program holds on this thread, hence the limit. */
static void join_when_none(atomic_uint *own, const atomic_uint *others)
{
    KEEP_ERRNO;
    ++*own;
    for (unsigned pauses = 0; *others && pauses < MOST_PAUSES; pauses++) {
        --*own;
        /* glibc's function would be a cancellation point. */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        ++*own;
    }
}

static void before_fork(void)
{
    join_when_none(&forks, &watchers);
    forking_thread = pthread_self();
}

static void in_parent(void)
{
    forking_thread = 0;
    forks--;
}

static void in_child(void)
{
    watchers = forks = 0;
}

static void hook_fork(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void module_watch_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hook_fork);
    /* The program's own handlers of a fork may call dlopen(). */
    if (pthread_equal(forking_thread, pthread_self()))
        watchers++;
    else
        join_when_none(&watchers, &forks);
}

void module_watch_end(void)
{
    watchers--;
}

struct module_pass {
    uint64_t *seen;
    module_visitor *visit;
    void *context;
    bool has_changed;
};

static int visit_if_changed(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct module_pass *pass = argument;
    uint64_t changes = object->dlpi_adds + object->dlpi_subs;
    pass->has_changed |= changes != *pass->seen;
    *pass->seen = changes;
    return !pass->has_changed || pass->visit(object, pass->context);
}

bool module_watch_visit(uint64_t *seen, module_visitor *visit, void *context)
{
    struct module_pass pass = {seen, visit, context, false};
    module_watch_begin();
    dl_iterate_phdr(visit_if_changed, &pass);
    module_watch_end();
    return pass.has_changed;
}
