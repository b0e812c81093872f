#include "pmpi/front/kokkos.h"

#include <stdlib.h>
#include <string.h>

#include "pmpi/front/module_search.h"
#include "pmpi/front/start.h"
#include "pmpi/guest/guest.h"
#include "pmpi/guest/section.h"
#include "pmpi/launcher/launch.h"

enum kokkos_function { SET_CALLBACKS, HAS_TOOL, SET_HELP, KOKKOS_FUNCTIONS };

/* The last only tells version 3.4 from those before, whose fences cannot be turned off. */
static const char *const function_names[KOKKOS_FUNCTIONS] = {
    [SET_CALLBACKS] = "_ZN6Kokkos5Tools12Experimental13set_callbacksE25Kokkos_Profiling_EventSet",
    [HAS_TOOL] = "_ZN6Kokkos5Tools20profileLibraryLoadedEv",
    [SET_HELP] = "_ZN6Kokkos5Tools12Experimental23set_print_help_callbackEPFvPcE"};

static const char *_Atomic needed_variable; /* of a Kokkos that we could not attach to */
static atomic_bool may_warn;

static void warn_once(void)
{
    static atomic_bool has_warned;
    if (may_warn && needed_variable && launch_is_first_rank() &&
        !atomic_exchange(&has_warned, true))
        guest_print("this Kokkos is older than 3.4 or has lost its symbols, so its regions are not "
                    "recorded; to have them, set %s=%s",
                    needed_variable, start_annotations_library());
}

/* The caller may also be a program that reads the variable itself, or a Kokkos without dlopen(). */
static void explain(const struct dl_phdr_info *module)
{
    if (getenv(KOKKOS_VARIABLE) || getenv(KOKKOS_OLD_VARIABLE) ||
        !module_search_has_text(module, "kokkosp_init_library"))
        return;
    needed_variable =
        module_search_has_text(module, KOKKOS_VARIABLE) ? KOKKOS_VARIABLE : KOKKOS_OLD_VARIABLE;
    warn_once();
}

static void attach(void *caller)
{
    struct dl_phdr_info module;
    void *functions[KOKKOS_FUNCTIONS];
    if (!module_search_at(caller, &module))
        return;
    module_search_functions(&module, function_names, KOKKOS_FUNCTIONS, functions);
    bool (*has_tool)(void) = functions[HAS_TOOL];
    void (*set_callbacks)(struct kokkos_events events) = functions[SET_CALLBACKS];
    if (!has_tool || !set_callbacks || !functions[SET_HELP])
        explain(&module);
    else if (!has_tool())
        set_callbacks(kokkos_callbacks);
}

void kokkos_notice_getenv(const char *name, void *caller)
{
    if (*name == 'K' && (!strcmp(name, KOKKOS_VARIABLE) || !strcmp(name, KOKKOS_OLD_VARIABLE)))
        section_run(attach, caller);
}

void kokkos_allow_warning(void)
{
    may_warn = true;
    warn_once();
}
