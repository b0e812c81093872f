#include "pmpi/front/marks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#include "pmpi/front/early_marks.h"
#include "pmpi/front/start.h"

#pragma GCC visibility push(default)
#include "pmpi/include/mpitrace.h"
#pragma GCC visibility pop

typedef void hook(void *function, void *site);

static __thread struct {
    bool is_in_hook; /* what a hook calls, such as malloc, may be instrumented too */
    unsigned handler_depth;
    uintptr_t handler_frame;
} own __attribute__((tls_model("initial-exec")));

static const struct backend *_Atomic backend;
static hook *next_enter, *next_exit;
static _Atomic bool is_prepared;

static void prepare(void)
{
    next_enter = (hook *)dlsym(RTLD_NEXT, "__cyg_profile_func_enter");
    next_exit = (hook *)dlsym(RTLD_NEXT, "__cyg_profile_func_exit");
    early_marks_prepare();
    is_prepared = true;
}

static void prepare_once(void *unused)
{
    (void)unused;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    start_bind_imports();
    pthread_once(&once, prepare);
}

void marks_connect(const struct backend *loaded)
{
    backend = loaded;
}

void marks_replay(void)
{
    if (!early_marks || !backend)
        return;
    bool was_in_hook = own.is_in_hook;
    own.is_in_hook = true;
    early_marks_replay(backend);
    own.is_in_hook = was_in_hook;
}

/* Whether the code at a return address is the system call that ends a signal handler. */
static bool ends_signal_handler(const void *site)
{
#if defined(__x86_64__)
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
#else
    static const uint8_t code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4};
#endif
    const uint8_t *at = site;
    for (size_t i = 0; i < sizeof code; i++)
        if (!at || at[i] != code[i])
            return false;
    return true;
}

/* A handler may have interrupted the writing of a record, so nothing is recorded inside one. */
static bool is_in_signal_handler(enum mark_kind kind, const void *site)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (own.handler_depth && kind != MARK_FUNCTION_END && frame > own.handler_frame)
        own.handler_depth = 0; /* it was left by longjmp */
    if (!own.handler_depth) {
        if (kind != MARK_FUNCTION || !ends_signal_handler(site))
            return false;
        own.handler_frame = frame + 256; /* the hooks' own frames differ in size */
    }
    own.handler_depth += (kind == MARK_FUNCTION) - (kind == MARK_FUNCTION_END);
    return true;
}

/* Returns whether the mark is to be passed on. If so, `is_in_hook` must be cleared afterwards. */
static inline bool enter_hook(enum mark_kind kind, const void *site)
{
    if (!is_prepared)
        start_front();
    if (is_in_signal_handler(kind, site) || own.is_in_hook ||
        (guest_thread()->section && section_is_open()))
        return false;
    own.is_in_hook = true;
    if (!is_prepared)
        section_run(prepare_once, NULL);
    if (backend && early_marks)
        marks_replay();
    return true;
}

static void pass_on(enum mark_kind kind, const void *subject, const void *site)
{
    if (!enter_hook(kind, site))
        return;
    if (backend)
        backend->mark(kind, subject);
    else
        early_marks_mark(kind, subject);
    own.is_in_hook = false;
}

void marks_begin_range(const struct mark_range *range)
{
    if (!enter_hook(MARK_REGION, NULL))
        return;
    if (backend)
        backend->begin_range(range);
    else
        early_marks_begin_range(range);
    own.is_in_hook = false;
}

void marks_end_range(uint64_t key)
{
    if (!enter_hook(MARK_REGION_END, NULL))
        return;
    if (backend) {
        early_marks_forget_range(key);
        backend->end_range(key);
    } else {
        early_marks_end_range(key);
    }
    own.is_in_hook = false;
}

static bool is_marker(const void *site)
{
    return (uintptr_t)site >= MPITRACE_MARK_REGION && (uintptr_t)site <= MPITRACE_MARK_END;
}

void __cyg_profile_func_enter(void *function, void *site)
{
    static const enum mark_kind kinds[] = {MARK_REGION, MARK_STEP, MARK_REGION_END};
    if (is_marker(site)) {
        pass_on(kinds[(uintptr_t)site - MPITRACE_MARK_REGION], function ? function : "", NULL);
        return;
    }
    pass_on(MARK_FUNCTION, function, site);
    if (next_enter)
        next_enter(function, site);
}

void __cyg_profile_func_exit(void *function, void *site)
{
    if (is_marker(site))
        return;
    if (next_exit)
        next_exit(function, site);
    pass_on(MARK_FUNCTION_END, function, site);
}
