#include "pmpi/front/marks.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "pmpi/front/start.h"

#pragma GCC visibility push(default)
#include "pmpi/include/mpitrace.h"
#pragma GCC visibility pop

enum { EARLY_DEPTH = 128 };

struct early_marks {
    size_t count;
    struct early_mark {
        enum mark_kind kind;
        const void *function;
        char name[MARK_LONGEST_NAME + 1];
    } open[EARLY_DEPTH];
};

typedef void hook(void *function, void *site);

static __thread struct {
    struct early_marks *early;
    bool is_in_hook; /* what a hook calls, such as malloc, may be instrumented too */
    unsigned handler_depth;
    uintptr_t handler_frame;
} own __attribute__((tls_model("initial-exec")));

static const struct backend *_Atomic backend;
static hook *next_enter, *next_exit;
static pthread_key_t early_key;
static bool has_early_key;
static _Atomic bool is_prepared;

static void free_early(void *early)
{
    own.early = NULL;
    munmap(early, sizeof *own.early);
}

static void prepare(void)
{
    next_enter = (hook *)dlsym(RTLD_NEXT, "__cyg_profile_func_enter");
    next_exit = (hook *)dlsym(RTLD_NEXT, "__cyg_profile_func_exit");
    has_early_key = pthread_key_create(&early_key, free_early) == 0;
    is_prepared = true;
}

static void prepare_once(void *unused)
{
    (void)unused;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    start_bind_imports();
    pthread_once(&once, prepare);
}

static void begin_early(enum mark_kind kind, const void *subject)
{
    if (!own.early && has_early_key) {
        int saved_errno = errno;
        void *early = mmap(NULL, sizeof *own.early, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        own.early = early == MAP_FAILED ? NULL : early;
        pthread_setspecific(early_key, own.early);
        errno = saved_errno;
    }
    if (!own.early || own.early->count == EARLY_DEPTH)
        return;
    struct early_mark *mark = &own.early->open[own.early->count++];
    mark->kind = kind;
    mark->function = kind == MARK_FUNCTION ? subject : NULL;
    if (kind != MARK_FUNCTION)
        *(char *)mempcpy(mark->name, subject, strnlen(subject, MARK_LONGEST_NAME)) = '\0';
}

static bool is_ended_by(const struct early_mark *mark, enum mark_kind kind, const void *subject)
{
    return kind == MARK_FUNCTION_END ? mark->function == subject
                                     : mark->kind != MARK_FUNCTION &&
                                           strncmp(mark->name, subject, MARK_LONGEST_NAME) == 0;
}

/* Ending a function also ends the functions begun after it, and likewise for regions. */
static void end_early(enum mark_kind kind, const void *subject)
{
    struct early_marks *early = own.early;
    size_t after = early ? early->count : 0;
    while (after && !is_ended_by(&early->open[after - 1], kind, subject))
        after--;
    if (!after)
        return;
    size_t kept = after - 1;
    for (; after < early->count; after++)
        if ((early->open[after].kind == MARK_FUNCTION) != (kind == MARK_FUNCTION_END))
            early->open[kept++] = early->open[after];
    early->count = kept;
}

void marks_connect(const struct backend *loaded)
{
    backend = loaded;
}

void marks_replay(void)
{
    struct early_marks *early = own.early;
    if (!early || !backend)
        return;
    bool was_in_hook = own.is_in_hook;
    own.is_in_hook = true;
    own.early = NULL;
    for (const struct early_mark *mark = early->open; mark < early->open + early->count; mark++)
        backend->mark(mark->kind, mark->kind == MARK_FUNCTION ? mark->function : mark->name);
    pthread_setspecific(early_key, NULL);
    free_early(early);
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

static void pass_on(enum mark_kind kind, const void *subject, const void *site)
{
    if (!is_prepared)
        start_front();
    if (is_in_signal_handler(kind, site) || own.is_in_hook ||
        (guest_thread()->section && section_is_open()))
        return;
    own.is_in_hook = true;
    if (!is_prepared)
        section_run(prepare_once, NULL);
    if (backend && own.early)
        marks_replay();
    if (backend)
        backend->mark(kind, subject);
    else if (kind < MARK_REGION_END)
        begin_early(kind, subject);
    else
        end_early(kind, subject);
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
