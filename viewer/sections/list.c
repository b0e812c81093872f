/* The sections, in the order in which a report prints them. X(name) stands for section_name. */
#include "viewer/sections/report.h"

#define SECTIONS(X)                                                                                \
    X(run)                                                                                         \
    X(last_calls)                                                                                  \
    X(diagnosis)                                                                                   \
    X(deadlock)                                                                                    \
    X(findings)                                                                                    \
    X(withheld)                                                                                    \
    X(efficiency)                                                                                  \
    X(over_time)                                                                                   \
    X(groups)                                                                                      \
    X(device_efficiency)                                                                           \
    X(devices)                                                                                     \
    X(kernels)                                                                                     \
    X(device_waits)                                                                                \
    X(ranks)                                                                                       \
    X(threads)                                                                                     \
    X(parallel_regions)                                                                            \
    X(parallel_region_ranks)                                                                       \
    X(serial_sections)                                                                             \
    X(thread_waits)                                                                                \
    X(resources)                                                                                   \
    X(hosts)                                                                                       \
    X(libraries)                                                                                   \
    X(library_calls)                                                                               \
    X(hotspots)                                                                                    \
    X(hotspot_ranks)                                                                               \
    X(hot_lines)                                                                                   \
    X(own_lines)                                                                                   \
    X(call_tree)                                                                                   \
    X(call_graph)                                                                                  \
    X(regions)                                                                                     \
    X(steps)                                                                                       \
    X(counters)                                                                                    \
    X(counter_ranks)                                                                               \
    X(counter_regions)                                                                             \
    X(functions)                                                                                   \
    X(lines)                                                                                       \
    X(sites)                                                                                       \
    X(paths)                                                                                       \
    X(segments)                                                                                    \
    X(waits)                                                                                       \
    X(wait_sites)                                                                                  \
    X(critical_path)                                                                               \
    X(critical_segments)                                                                           \
    X(delays)                                                                                      \
    X(matrix)                                                                                      \
    X(traffic)                                                                                     \
    X(sizes)                                                                                       \
    X(collectives)                                                                                 \
    X(one_sided)                                                                                   \
    X(files)                                                                                       \
    X(file_lines)                                                                                  \
    X(never_received)                                                                              \
    X(never_completed)                                                                             \
    X(messages)                                                                                    \
    X(calls)                                                                                       \
    X(provenance)                                                                                  \
    X(warnings)

#define DECLARE(name) extern const struct section section_##name;
#define ADDRESS(name) &section_##name,

SECTIONS(DECLARE)

const struct section *const report_sections[] = {SECTIONS(ADDRESS) NULL};
