/*
 * The source that gets between the program and its OpenMP runtimes, at the end of MPI_Init and for
 * each library that is loaded later.
 */
#include "pmpi/record/settings.h"
#include "pmpi/sources/openmp/runtimes/coverage.h"
#include "pmpi/sources/openmp/runtimes/entry_points.h"
#include "pmpi/sources/openmp/runtimes/runtime.h"
#include "pmpi/sources/openmp/runtimes/split.h"

static bool is_off;
static atomic_bool has_started;

static bool is_entry_point(const char *name)
{
    return entry_point_find(name) != NULL;
}

static void *wrap(const struct import *import)
{
    const struct entry_point *entry = entry_point_find(import->name);
    const struct runtime *runtime = runtime_find(import);
    if (!runtime)
        return NULL;
    if (has_started && import->was_used && entry_point_forks(entry))
        coverage_miss("a library ran parallel regions before it was noticed", import->object);
    const struct thunk thunk = {entry->handler, import->target, entry, runtime};
    void *wrapper = teams_wrap_directly(&thunk);
    if (!wrapper && !(wrapper = thunk_get(&thunk)))
        coverage_miss("too many runtimes were loaded", NULL);
    return wrapper;
}

static void note_miss(const struct elf_object *object)
{
    coverage_miss("the calls of a library could not be intercepted", object);
}

static void prepare(void)
{
    is_off = settings_read_choice("MPITRACE_OPENMP", "on", "off", true);
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank, (void)warnings;
    static struct rebinder rebinder = {.replace = wrap, .admits = runtime_admit, .miss = note_miss};
    if (is_off) {
        coverage_miss("MPITRACE_OPENMP is off", NULL);
    } else {
        rebinder.wants = is_entry_point;
        rebind_follow_loading();
    }
    rebind_add(&rebinder);
    if (runtime_any_is_in_parallel())
        coverage_miss("MPI was initialised inside a parallel region", NULL);
    coverage_define();
    has_started = true;
}

/* This finds a library that the program uses without dlsym(), such as one that registers itself. */
static void look_for_libraries(struct stream *unused)
{
    (void)unused;
    rebind_update(false);
    if (has_started)
        coverage_define();
}

static void forget_constructs(struct thread *thread)
{
    struct split_state *state = source_find_state(&openmp_source, thread);
    if (state)
        state->depth = state->requested_threads = 0;
}

static void finish(void)
{
    rebind_update(true);
    rebind_stop();
    coverage_define();
}

struct source openmp_source = {.prepare = prepare,
                               .start = start,
                               .monitor = look_for_libraries,
                               .end_thread = forget_constructs,
                               .finish = finish,
                               .state_size = sizeof(struct split_state)};
