#include "pmpi/guest/module_watch.h"

#include <pthread.h>

static pthread_mutex_t fork_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void hold_fork_lock(void)
{
    pthread_mutex_lock(&fork_lock);
}

void module_watch_end(void)
{
    pthread_mutex_unlock(&fork_lock);
}

/* The child's thread has another id than the lock's owner. */
static void reset_fork_lock(void)
{
    fork_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void hook_fork(void)
{
    pthread_atfork(hold_fork_lock, module_watch_end, reset_fork_lock);
}

void module_watch_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hook_fork);
    hold_fork_lock();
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
