#include "pmpi/front/annotations.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "pmpi/front/kokkos.h"
#include "pmpi/front/module_search.h"
#include "pmpi/front/nvtx.h"
#include "pmpi/front/start.h"
#include "pmpi/guest/rebind.h"
#include "pmpi/guest/section.h"
#include "pmpi/launcher/launch.h"

static char *(*next_getenv)(const char *name);
static atomic_bool has_set_variable;

struct variable_query {
    const char *name;
    char *value;
};

/* NVTX is compiled into its users. Any other caller gets the truth. */
static void answer_if_nvtx_asks(void *argument)
{
    struct variable_query *query = argument;
    if (module_search_has_text_beside(query->name, "InitializeInjectionNvtx2"))
        query->value = (char *)start_annotations_library();
}

static __attribute__((noinline)) char *get_nvtx_variable(const char *name)
{
    struct variable_query query = {name, next_getenv(name)};
    if (!query.value)
        section_run(answer_if_nvtx_asks, &query);
    return query.value;
}

static char *watch_getenv(const char *name)
{
    kokkos_notice_getenv(name, __builtin_return_address(0));
    bool may_answer = *name == 'N' && !has_set_variable && !strcmp(name, LAUNCH_NVTX_VARIABLE);
    /* A tail call, so that a getenv() of the program's own sees its real caller. */
    return may_answer ? get_nvtx_variable(name) : next_getenv(name);
}

static bool is_getenv(const char *name)
{
    return *name == 'g' && strcmp(name, "getenv") == 0;
}

/* A module that is bound to another getenv() than the first keeps that. */
static void *replace_getenv(const struct import *import)
{
    if (!next_getenv)
        next_getenv = import->target;
    return import->target == next_getenv ? watch_getenv : NULL;
}

static void offer(void *unused)
{
    (void)unused;
    static struct rebinder rebinder = {.wants = is_getenv, .replace = replace_getenv};
    static atomic_bool is_added;
    start_bind_imports();
    if (!launch_wants_annotations())
        return;
    start_annotations_library(); /* before several threads can ask for it */
    if (atomic_exchange(&is_added, true))
        rebind_update(true);
    else
        rebind_add(&rebinder);
}

/* Every MPI has it, and the front has no stub for it. */
extern __attribute__((weak, visibility("default"))) double PMPI_Wtick(void);

__attribute__((constructor)) static void offer_if_linked_to_mpi(void)
{
    start_front();
    if (PMPI_Wtick)
        section_run(offer, NULL);
}

void annotations_connect(void)
{
    /* A library that is loaded later may use NVTX in its constructor, before it can be watched. */
    if (launch_wants_annotations())
        setenv(LAUNCH_NVTX_VARIABLE, start_annotations_library(), false);
    has_set_variable = true;
    offer(NULL);
    kokkos_allow_warning();
}

void annotations_notice_modules(void)
{
    rebind_update(false);
}

struct nvtx_choice {
    int (*attach)(nvtx_table_getter *get_table); /* NULL for no tool */
};

/* NVTX looks for a preloaded tool only if its variable is not set, so we look for it. */
static void choose_nvtx_tool(void *argument)
{
    struct nvtx_choice *choice = argument;
    start_bind_imports();
    choice->attach = dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject");
    while (dlerror())
        continue;
    if (!choice->attach && launch_wants_annotations())
        choice->attach = nvtx_attach;
}

static int attach_nvtx(nvtx_table_getter *get_table)
{
    struct nvtx_choice choice = {NULL};
    start_front();
    section_run(choose_nvtx_tool, &choice);
    return choice.attach ? choice.attach(get_table) : 0;
}

__attribute__((visibility("default")))
const struct annotation_tools mpitrace_annotations = {attach_nvtx, &kokkos_callbacks};
