#include "pmpi/front/kokkos.h"

#include <string.h>

#include "pmpi/front/marks.h"
#include "pmpi/front/range_names.h"

static void begin(uint64_t key, enum range_kind kind, const char *name)
{
    marks_begin_range(&(struct mark_range){key, kind, NULL, name});
}

static bool is_host(uint32_t device)
{
    uint32_t back_end = device >> KOKKOS_BACK_END_SHIFT;
    return back_end == KOKKOS_BACK_END_SERIAL || back_end == KOKKOS_BACK_END_OPENMP ||
           back_end == KOKKOS_BACK_END_THREADS;
}

static void begin_kernel(const char *label, uint32_t device, uint64_t *id)
{
    *id = RANGE_KEY_KOKKOS_WORK;
    begin(RANGE_KEY_KOKKOS_WORK, is_host(device) ? RANGE_KOKKOS_KERNEL : RANGE_KOKKOS_LAUNCH,
          label);
}

/* On the host a fence has nothing to wait for, and Kokkos makes many of its own. */
static void begin_fence(const char *label, uint32_t device, uint64_t *id)
{
    *id = is_host(device) ? 0 : RANGE_KEY_KOKKOS_WORK;
    if (*id)
        begin(RANGE_KEY_KOKKOS_WORK, RANGE_KOKKOS_FENCE, label);
}

static void end_kernel_or_fence(uint64_t id)
{
    if (id == RANGE_KEY_KOKKOS_WORK)
        marks_end_range(RANGE_KEY_KOKKOS_WORK);
}

static void push_region(const char *name)
{
    begin(RANGE_KEY_KOKKOS_REGION, RANGE_KOKKOS_REGION, name);
}

static void pop_region(void)
{
    marks_end_range(RANGE_KEY_KOKKOS_REGION);
}

static void create_section(const char *name, uint32_t *id)
{
    *id = range_names_add(name);
}

static void start_section(uint32_t id)
{
    begin(RANGE_KEY_SECTION | id, RANGE_KOKKOS_REGION, range_names_text(id));
}

static void stop_section(uint32_t id)
{
    marks_end_range(RANGE_KEY_SECTION | id);
}

static void mark(const char *name)
{
    begin(RANGE_KEY_INSTANT, RANGE_KOKKOS_REGION, name);
    marks_end_range(RANGE_KEY_INSTANT);
}

static char *append_space(char *end, const struct kokkos_space *space)
{
    return mempcpy(end, space->name, strnlen(space->name, sizeof space->name));
}

static void begin_copy(struct kokkos_space to, const char *to_label, const void *to_data,
                       struct kokkos_space from, const char *from_label, const void *from_data,
                       uint64_t bytes)
{
    (void)to_label, (void)to_data, (void)from_label, (void)from_data, (void)bytes;
    char name[MARK_LONGEST_NAME + 1];
    char *end = append_space(stpcpy(name, "Kokkos::deep_copy from "), &from);
    *append_space(stpcpy(end, " to "), &to) = '\0';
    begin(RANGE_KEY_KOKKOS_WORK, RANGE_KOKKOS_COPY, name);
}

static void end_copy(void)
{
    marks_end_range(RANGE_KEY_KOKKOS_WORK);
}

/* Fences around each kernel would time it on a device, but end the overlap that is being judged. */
static void choose_settings(uint32_t count, struct kokkos_settings *settings)
{
    if (count)
        settings->needs_fences = false;
}

const struct kokkos_events kokkos_callbacks = {
    .parallel_for = {begin_kernel, end_kernel_or_fence},
    .parallel_reduce = {begin_kernel, end_kernel_or_fence},
    .parallel_scan = {begin_kernel, end_kernel_or_fence},
    .push_region = push_region,
    .pop_region = pop_region,
    .create_section = create_section,
    .start_section = start_section,
    .stop_section = stop_section,
    .mark = mark,
    .begin_copy = begin_copy,
    .end_copy = end_copy,
    .fence = {begin_fence, end_kernel_or_fence},
    .choose_settings = choose_settings};
