/*
 * The source of file I/O outside MPI. If MPITRACE_IO is on, it gets between the program and the
 * functions of wrapped.h at the end of MPI_Init, and for each library that is loaded later.
 */
#include <time.h>

#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/settings.h"
#include "pmpi/sources/io/file_open.h"

enum { SHORT_PER_SECOND = 20000, TOTALS_PER_SECOND = 100, NAME_SIZE = 64 };

static bool is_on;
static char missed_object[NAME_SIZE];
static atomic_bool has_missed;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_symbol(const struct file_function *function, const char *name)
{
    const char *symbol = function->symbol;
    while (*symbol && *symbol == *name)
        symbol++, name++;
    return *symbol == *name || *symbol == '*';
}

static struct file_function *find_in(struct file_function *list, const char *name)
{
    while (list->symbol && !has_symbol(list, name))
        list++;
    return list->symbol ? list : NULL;
}

/* Sets `interface` to the one whose list has the function. */
static struct file_function *find_function(const char *name, enum journal_interface *interface)
{
    static struct file_function *const lists[JOURNAL_INTERFACES] = {
        [JOURNAL_INTERFACE_POSIX] = posix_functions,
        [JOURNAL_INTERFACE_STDIO] = stdio_functions,
        [JOURNAL_INTERFACE_CXX] = cxx_functions,
        [JOURNAL_INTERFACE_FORTRAN] = fortran_functions};
    enum journal_interface first = starts_with(name, "_Z")          ? JOURNAL_INTERFACE_CXX
                                   : starts_with(name, "_gfortran") ? JOURNAL_INTERFACE_FORTRAN
                                                                    : JOURNAL_INTERFACE_POSIX;
    enum journal_interface last = first + (first == JOURNAL_INTERFACE_POSIX);
    for (*interface = first; *interface <= last; ++*interface) {
        struct file_function *function = find_in(lists[*interface], name);
        if (function)
            return function;
    }
    return NULL;
}

static bool is_wanted(const char *name)
{
    enum journal_interface interface;
    return find_function(name, &interface) != NULL;
}

/* libcurl, for one, asks whether a callback is fwrite. */
static bool is_of_c_library(const char *name)
{
    enum journal_interface interface;
    return find_function(name, &interface) && interface <= JOURNAL_INTERFACE_STDIO;
}

/* The interface that the object is the runtime of, or else `usual`. */
static enum journal_interface interface_of(const struct elf_object *object,
                                           enum journal_interface usual)
{
    const char *name = object ? basename(object->path) : "";
    return starts_with(name, "libgfortran") ? JOURNAL_INTERFACE_FORTRAN
           : starts_with(name, "libstdc++") ? JOURNAL_INTERFACE_CXX
                                            : usual;
}

/*
 * What the MPI is built on has threads of its own, whose calls lie in no MPI call. An allocator may
 * write its profile under locks that the tracer would wait for.
 */
static bool is_programs(const struct elf_object *object)
{
    static const char *const prefixes[] = {"libpmi",      "pmix_mca_", "libopen-rte", "libucs.",
                                           "libuct",      "libucp.",   "libucm",      "libfabric",
                                           "libhwloc",    "libpsm",    "libtcmalloc", "libjemalloc",
                                           "libmimalloc", "libevent"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(basename(object->path), prefixes[i]))
            return false;
    struct module_code code;
    for (const Elf64_Phdr *segment = object->segments;
         segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            modules_find_code((uintptr_t)object->base + segment->p_vaddr, &code))
            return code.kind == MODULE_USER;
    return false;
}

static void note_miss(const struct elf_object *object)
{
    if (has_missed)
        return;
    snprintf(missed_object, sizeof missed_object, "%s",
             object && *object->path ? basename(object->path) : "the program");
    has_missed = true;
}

/* A wrapper serves one target. Another tool's must have the successor too, or it would be skipped.
 */
static void *take_wrapper(struct file_function *function, const struct import *import)
{
    const struct elf_object *owner = lookup_owner(import->target);
    void *next = !function->successor ? import->target
                 : owner              ? elf_find_function(owner, function->successor)
                                      : NULL;
    if (!function->next)
        function->next = next;
    return next && next == function->next ? function->wrapper : NULL;
}

/* Before glibc 2.28, getc() and putc() were called by names with that prefix. */
static void *wrap_for_cxx(const struct import *import)
{
    size_t prefix = starts_with(import->name, "_IO_") ? strlen("_IO_") : 0;
    struct file_function *function = find_in(synced_functions, import->name + prefix);
    return function ? take_wrapper(function, import) : NULL;
}

static void *wrap(const struct import *import)
{
    enum journal_interface listed;
    struct file_function *function = find_function(import->name, &listed);
    enum journal_interface interface = interface_of(import->object, listed);
    /* Only the layouts of these runtimes are known. libgfortran uses stdio only to flush C's. */
    if (listed >= JOURNAL_INTERFACE_CXX
            ? interface_of(lookup_owner(import->target), JOURNAL_INTERFACE_POSIX) != listed
            : listed == JOURNAL_INTERFACE_STDIO && interface == JOURNAL_INTERFACE_FORTRAN)
        return NULL;
    if (strcmp(import->name, "__overflow") == 0 || strcmp(import->name, "__uflow") == 0)
        stdio_has_inlined_calls = true;
    bool needs_thunk = !function->wrapper || (function->handler && interface != listed);
    void *wrapper = !needs_thunk                         ? take_wrapper(function, import)
                    : interface == JOURNAL_INTERFACE_CXX ? wrap_for_cxx(import)
                                                         : NULL;
    if (!wrapper && function->handler)
        wrapper = thunk_get(&(struct thunk){function->handler, import->target, function,
                                            (void *)(uintptr_t)interface});
    if (!wrapper)
        note_miss(import->object);
    return wrapper;
}

static void define_miss(void)
{
    static bool has_defined;
    if (has_missed && !has_defined) {
        has_defined = true;
        define_property(true, PROPERTY_NOTE "::io", "some file I/O of %s could not be intercepted",
                        missed_object);
    }
}

static void prepare(void)
{
    is_on = settings_read_switch("MPITRACE_IO");
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank, (void)warnings;
    static struct rebinder rebinder = {.wants = is_wanted,
                                       .replace = wrap,
                                       .admits = is_programs,
                                       .keeps_address = is_of_c_library,
                                       .takes_variable = sqlite_table_holds,
                                       .miss = note_miss};
    if (!is_on || !descriptors_start())
        return;
    uint64_t second = clock_ticks_per_second();
    file_thresholds =
        (struct file_thresholds){second / SHORT_PER_SECOND, second / TOTALS_PER_SECOND};
    fortran_start();
    define_property(true, PROPERTY_IO, "on");
    rebind_follow_loading();
    rebind_add(&rebinder);
}

static void put_totals(struct thread *thread)
{
    struct file_thread *own = file_thread_of(thread);
    if (!own)
        return;
    thread->has_totals = false;
    own->puts_totals = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (!(recorder.modes & RECORDER_OFF))
        file_totals_write(&own->totals, thread);
    __atomic_store_n(&own->puts_totals, false, __ATOMIC_RELEASE);
}

static void monitor(struct stream *unused)
{
    (void)unused;
    if (!is_on)
        return;
    descriptors_doubt_all();
    file_open_note_hanging();
    rebind_update(false);
    define_miss();
}

static void end_thread(struct thread *thread)
{
    struct file_thread *own = file_thread_of(thread);
    if (own && !(recorder.modes & RECORDER_OFF))
        file_calls_abandon(own, 0);
    put_totals(thread);
}

/* Once recording is off, such a thread leaves its totals and its stream alone for good. */
static bool is_outside_tracer(const struct file_thread *own)
{
    return !__atomic_load_n(&own->puts_totals, __ATOMIC_ACQUIRE) &&
           (!__atomic_load_n(&own->depth, __ATOMIC_ACQUIRE) ||
            __atomic_load_n(&own->is_forwarded, __ATOMIC_ACQUIRE));
}

/* A thread may have lost its CPU in a wrapper. It may also never come back to it. */
static void finish(void)
{
    unsigned milliseconds_left = 200;
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        struct file_thread *own = file_thread_of(thread);
        if (!own || !own->totals.used)
            continue;
        bool is_outside;
        for (; !(is_outside = is_outside_tracer(own)) && milliseconds_left; milliseconds_left--)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        if (is_outside)
            file_totals_write(&own->totals, thread);
    }
}

HOT_DATA struct source io_source = {.prepare = prepare,
                                    .start = start,
                                    .put_totals = put_totals,
                                    .monitor = monitor,
                                    .end_thread = end_thread,
                                    .finish = finish,
                                    .state_size = sizeof(struct file_thread)};
