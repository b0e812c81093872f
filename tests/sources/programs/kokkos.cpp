// Kokkos's regions and kernels. It also checks our declarations against the real headers.
#include <Kokkos_Core.hpp>
#include <cstddef>
#include <cstdio>
#include <mpi.h>
#include <string>
#include <unistd.h>

#include "pmpi/front/kokkos_abi.h"

namespace tools = Kokkos::Tools::Experimental;

#define SAME(ours, theirs)                                                                         \
    static_assert(offsetof(kokkos_events, ours) == offsetof(tools::EventSet, theirs), #ours)
SAME(parallel_for.begin, begin_parallel_for);
SAME(parallel_reduce.begin, begin_parallel_reduce);
SAME(parallel_scan.end, end_parallel_scan);
SAME(push_region, push_region);
SAME(create_section, create_profile_section);
SAME(mark, profile_event);
SAME(begin_copy, begin_deep_copy);
SAME(fence.end, end_fence);
SAME(choose_settings, request_tool_settings);
static_assert(sizeof(kokkos_events) == sizeof(tools::EventSet), "");
static_assert(sizeof(kokkos_space) == sizeof(Kokkos_Profiling_SpaceHandle), "");
static_assert(offsetof(tools::ToolSettings, requires_global_fencing) == 0, "");
static_assert(KOKKOS_BACK_END_SERIAL == int(tools::DeviceType::Serial) &&
                  KOKKOS_BACK_END_OPENMP == int(tools::DeviceType::OpenMP) &&
                  KOKKOS_BACK_END_THREADS == int(tools::DeviceType::Threads),
              "");

namespace physics
{
struct Tag {
};
struct Nap {
    void operator()(Tag, int) const
    {
        usleep(2000);
    }
};
} // namespace physics

// What a back end for devices reports.
static void as_on_a_device()
{
    uint64_t id = 0;
    uint32_t device = uint32_t(tools::DeviceType::Cuda) << KOKKOS_BACK_END_SHIFT;
    Kokkos::Tools::beginParallelFor("on device", device, &id);
    Kokkos::Tools::endParallelFor(id);
    Kokkos::Tools::beginFence("await device", device, &id);
    Kokkos::Tools::endFence(id);
}

static int fences;

// A tool's fences would show here, from version 3.5 on.
static void count_fence(const char *, uint32_t, uint64_t *)
{
    fences++;
}

static void work(int tiny_kernels)
{
    Kokkos::View<double *> values("values", 100), copy("copy", 100);
    double sum = 0;
    uint32_t section = 0;
    Kokkos::Profiling::createProfileSection("section", &section);
    Kokkos::Profiling::pushRegion("solve");
    Kokkos::parallel_for("fill", 100, [=](int i) { values(i) = i; });
    Kokkos::parallel_for(Kokkos::RangePolicy<physics::Tag>(0, 2), physics::Nap{});
    Kokkos::parallel_reduce(
        "2nd norm", 100, [=](int i, double &part) { part += values(i); }, sum);
    Kokkos::parallel_scan("f", 100, [=](int i, double &part, bool) { part += values(i); });
    Kokkos::deep_copy(copy, values);
    Kokkos::fence();
    Kokkos::Profiling::startSection(section);
    Kokkos::Profiling::popRegion();
    MPI_Barrier(MPI_COMM_WORLD);
    Kokkos::Profiling::stopSection(section);
    Kokkos::Profiling::destroyProfileSection(section);
    Kokkos::Profiling::markEvent("event");
    as_on_a_device();
    for (int i = 0; i < tiny_kernels; i++)
        Kokkos::parallel_for("tiny", Kokkos::RangePolicy<Kokkos::Serial>(0, 1), [](int) {});

    tools::set_begin_fence_callback(count_fence);
    Kokkos::parallel_for("unfenced", 1, [](int) {});
    printf("sum: %g, fences: %d\n", sum, fences);
}

extern "C" int run(int argc, char **argv)
{
    std::string mode = argv[1];
    if (mode == "own-callback")
        tools::set_push_region_callback([](const char *name) { printf("own: %s\n", name); });
    if (mode != "kokkos-first" && mode != "loaded-late")
        MPI_Init(&argc, &argv);
    Kokkos::initialize(argc, argv);
    Kokkos::Profiling::pushRegion("all");
    if (mode == "kokkos-first")
        MPI_Init(&argc, &argv);
    work(mode == "tiny" ? 30000 : 0);
    Kokkos::Profiling::popRegion();
    MPI_Finalize();
    Kokkos::Profiling::pushRegion("after MPI");
    Kokkos::finalize();
    return 0;
}

int main(int argc, char **argv)
{
    return run(argc, argv);
}
