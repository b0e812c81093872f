#include "pmpi/sources/openmp/runtimes/runtime.h"

#include <stdatomic.h>

#include "pmpi/sources/openmp/runtimes/coverage.h"
#include "trace/base/array.h"

enum { MOST_RUNTIMES = 64, MOST_SEARCHED = 64 << 20 };

/* One that is unloaded keeps its entry, which serves again if it comes back at the same address. */
static struct runtime runtimes[MOST_RUNTIMES];
static atomic_size_t runtime_count;

/* Packages add to the name of their own copy, as in libgomp-a34b3233.so.1. */
static bool has_known_name(const struct elf_object *object)
{
    static const char *const names[] = {"libgomp", "libomp", "libiomp5"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(basename(object->path), names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* A serial build may have stubs of OpenMP's functions, but those start no threads. */
static bool is_runtime(const struct elf_object *object)
{
    return elf_find_function(object, "omp_get_thread_num") && elf_imports(object, "pthread_create");
}

/*
 * A program exports no symbols of a runtime that is linked into it. But each runtime has the text
 * that the standard prescribes for OMP_DISPLAY_ENV. The imports spare most programs the search.
 */
static bool has_runtime_linked_in(const struct elf_object *program)
{
    static const char text[] = "OPENMP DISPLAY ENVIRONMENT BEGIN";
    if (!elf_imports(program, "pthread_attr_setstacksize") ||
        !(elf_imports(program, "pthread_attr_setaffinity_np") /* GCC's */ ||
          elf_imports(program, "pthread_attr_setdetachstate") /* LLVM's */))
        return false;
    for (unsigned i = program->segment_count; i--;) {
        const Elf64_Phdr *segment = &program->segments[i];
        /* Constants follow the code, and the libraries' follow the program's. */
        size_t size = segment->p_filesz < MOST_SEARCHED ? segment->p_filesz : MOST_SEARCHED;
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R)
            return memmem(program->base + segment->p_vaddr + segment->p_filesz - size, size, text,
                          sizeof text - 1);
    }
    return false;
}

bool runtime_admit(const struct elf_object *object)
{
    bool is_program = !*object->path;
    if (is_runtime(object) || (is_program && has_runtime_linked_in(object))) {
        coverage_add_runtime(is_program ? "static" : basename(object->path));
        if (is_program)
            coverage_miss("its runtime is linked statically", NULL);
        else if (!has_known_name(object))
            coverage_miss("its runtime is not GCC's, LLVM's or Intel's shared library", object);
        return false;
    }
    /* Another tool's wrapper of a region, or a layer over another runtime, would count twice. */
    return !elf_find_function(object, "GOMP_parallel") &&
           !elf_find_function(object, "__kmpc_fork_call");
}

/* Another tool's wrapper passes the call on to the runtime that answers the caller's queries. */
static const struct elf_object *find_library(const struct import *import)
{
    const struct elf_object *owner = lookup_owner(import->target);
    if (owner && is_runtime(owner))
        return owner;
    struct lookup_questions unanswered;
    unanswered.count = unanswered.answered = 0;
    void *query;
    lookup_function(import->object, "omp_get_thread_num", NULL, &unanswered, &query);
    return lookup_owner(query);
}

static struct runtime describe(const struct elf_object *library)
{
    struct runtime runtime = {.threads = {elf_find_function(library, "omp_get_thread_num"),
                                          elf_find_function(library, "omp_get_num_threads")},
                              .in_parallel = elf_find_function(library, "omp_in_parallel"),
                              .count_all_threads =
                                  elf_find_function(library, "__kmpc_global_num_threads")};
    if (runtime.count_all_threads)
        runtime.teams = (struct numbering){elf_find_function(library, "omp_get_team_num"),
                                           elf_find_function(library, "omp_get_num_teams")};
    return runtime;
}

const struct runtime *runtime_find(const struct import *import)
{
    const struct elf_object *library = find_library(import);
    struct runtime found =
        library && has_known_name(library) ? describe(library) : (struct runtime){0};
    if (!found.threads.index || !found.threads.size || !found.in_parallel) {
        if (!library || is_runtime(library))
            coverage_miss("it is not known which runtime is called", import->object);
        return NULL;
    }
    for (size_t i = 0; i < runtime_count; i++)
        if (memcmp(&runtimes[i], &found, offsetof(struct runtime, critical_lock)) == 0)
            return &runtimes[i];
    if (runtime_count == MOST_RUNTIMES) {
        coverage_miss("too many runtimes were loaded", NULL);
        return NULL;
    }
    runtimes[runtime_count] = found;
    return &runtimes[runtime_count++];
}

/* A query would make LLVM's runtime start, and read variables that the program may yet set. */
bool runtime_any_is_in_parallel(void)
{
    for (const struct runtime *each = runtimes; each < runtimes + runtime_count; each++)
        if ((!each->count_all_threads || each->count_all_threads(NULL) > 1) && each->in_parallel())
            return true;
    return false;
}
