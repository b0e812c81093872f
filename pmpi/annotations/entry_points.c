/*
 * libmpitrace-annotations.so has the symbols by which NVTX and Kokkos know a tool, and passes their
 * calls to the front. Were they the front's, every process would seem to have such a tool. In a
 * process that has inherited the variable but not the front, it does nothing.
 */
#include "pmpi/front/annotations.h"

#define EXPORTED __attribute__((visibility("default")))

extern EXPORTED __attribute__((weak)) const struct annotation_tools mpitrace_annotations;

EXPORTED int InitializeInjectionNvtx2(nvtx_table_getter *get_table);
int InitializeInjectionNvtx2(nvtx_table_getter *get_table)
{
    return &mpitrace_annotations ? mpitrace_annotations.attach_nvtx(get_table) : 0;
}

/* Kokkos before version 3.2 reports no kernel to a tool that lacks this. */
EXPORTED void kokkosp_init_library(void);
void kokkosp_init_library(void)
{
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists */
#define KOKKOS_ENTRY(name, member, parameters, arguments)                                          \
    EXPORTED void kokkosp_##name parameters;                                                       \
    void kokkosp_##name parameters                                                                 \
    {                                                                                              \
        if (&mpitrace_annotations)                                                                 \
            mpitrace_annotations.kokkos->member arguments;                                         \
    }

#define KOKKOS_KERNEL_ENTRIES(name)                                                                \
    KOKKOS_ENTRY(begin_##name, name.begin, (const char *label, uint32_t device, uint64_t *id),     \
                 (label, device, id))                                                              \
    KOKKOS_ENTRY(end_##name, name.end, (uint64_t id), (id))
/* NOLINTEND(bugprone-macro-parentheses) */

KOKKOS_KERNEL_ENTRIES(parallel_for)
KOKKOS_KERNEL_ENTRIES(parallel_reduce)
KOKKOS_KERNEL_ENTRIES(parallel_scan)
KOKKOS_KERNEL_ENTRIES(fence)
KOKKOS_ENTRY(push_profile_region, push_region, (const char *name), (name))
KOKKOS_ENTRY(pop_profile_region, pop_region, (void), ())
KOKKOS_ENTRY(create_profile_section, create_section, (const char *name, uint32_t *id), (name, id))
KOKKOS_ENTRY(start_profile_section, start_section, (uint32_t id), (id))
KOKKOS_ENTRY(stop_profile_section, stop_section, (uint32_t id), (id))
KOKKOS_ENTRY(profile_event, mark, (const char *name), (name))
KOKKOS_ENTRY(begin_deep_copy, begin_copy,
             (struct kokkos_space to, const char *to_label, const void *to_data,
              struct kokkos_space from, const char *from_label, const void *from_data,
              uint64_t bytes),
             (to, to_label, to_data, from, from_label, from_data, bytes))
KOKKOS_ENTRY(end_deep_copy, end_copy, (void), ())
KOKKOS_ENTRY(request_tool_settings, choose_settings,
             (uint32_t count, struct kokkos_settings *settings), (count, settings))
