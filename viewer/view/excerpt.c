#include "viewer/view/excerpt.h"

#include "viewer/view/tiles.h"

/* The call tree keeps the nodes with one of so many parts of the time. */
enum { TREE_PARTS = 1000 };

/* Of more steps or files than these, those that take longest are kept. */
enum { MOST_ROWS = 2000 };

extern const struct section section_call_tree, section_libraries, section_library_calls,
    section_threads, section_parallel_regions, section_serial_sections, section_thread_waits,
    section_groups, section_device_efficiency, section_devices, section_kernels, section_file_lines,
    section_device_waits, section_regions, section_steps, section_files;

/* A program with many paths has far more nodes than a person can look at. */
static trace_status prune_call_tree(const struct top_down *found, inclusive_table *kept)
{
    const inclusive_table *tree = &found->tables[BY_PATH];
    uint64_t least = (found->all.compute + found->all.mpi) / TREE_PARTS;
    uint32_t *numbers;
    TRACE_TRY(allocate_items(numbers, tree->count));
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < tree->count && status == TRACE_OK; i++) {
        struct inclusive_row row = tree->items[i];
        bool has_parent = row.parent != NONE;
        row.parent = has_parent ? numbers[row.parent] : NONE;
        numbers[i] = NONE;
        if (row.ticks.sum + row.times.possible < least || (has_parent && row.parent == NONE))
            continue;
        numbers[i] = kept->count;
        status = array_push(kept, row);
    }
    free(numbers);
    return status;
}

static int longest_first(const void *a, const void *b)
{
    const struct step_row *first = a, *second = b;
    if (first->longest_stay != second->longest_stay)
        return COMPARE(second->longest_stay, first->longest_stay);
    return first->region != second->region ? COMPARE(first->region, second->region)
                                           : COMPARE(first->number, second->number);
}

static int slowest_first(const void *a, const void *b)
{
    const struct file_row *first = a, *second = b;
    int order = COMPARE(io_ticks(&second->sums), io_ticks(&first->sums));
    return order ? order : COMPARE(first->file, second->file);
}

static trace_status prune_rows(const struct results *found, struct results *kept)
{
    ARRAY_EACH (step, found->profile.steps)
        TRACE_TRY(array_push(&kept->profile.steps, *step));
    ARRAY_EACH (file, found->files)
        TRACE_TRY(array_push(&kept->files, *file));
    if (kept->profile.steps.count > MOST_ROWS) {
        qsort(kept->profile.steps.items, kept->profile.steps.count, sizeof(struct step_row),
              longest_first);
        kept->profile.steps.count = MOST_ROWS;
    }
    if (kept->files.count > MOST_ROWS) {
        qsort(kept->files.items, kept->files.count, sizeof(struct file_row), slowest_first);
        kept->files.count = MOST_ROWS;
    }
    return TRACE_OK;
}

static trace_status pack_sections(const struct report *report, byte_array *packed)
{
    const struct section *const sections[] = {&section_run,
                                              &section_efficiency,
                                              &section_ranks,
                                              &section_groups,
                                              &section_call_tree,
                                              &section_libraries,
                                              &section_library_calls,
                                              &section_hottest_lines,
                                              &section_threads,
                                              &section_parallel_regions,
                                              &section_serial_sections,
                                              &section_thread_waits,
                                              &section_device_efficiency,
                                              &section_devices,
                                              &section_kernels,
                                              &section_device_waits,
                                              &section_files,
                                              &section_file_lines,
                                              &section_regions,
                                              &section_steps,
                                              NULL};
    char *json = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&json, &size);
    if (!stream)
        return trace_no_memory();
    trace_status status =
        report_print(report, sections, (struct printer){.format = &format_json, .stream = stream});
    if (fclose(stream) != 0 && status == TRACE_OK)
        status = trace_no_memory();
    if (status == TRACE_OK)
        status = tiles_pack(json, size, packed);
    free(json);
    return status;
}

trace_status excerpt_pack(const struct report *report, byte_array *packed)
{
    struct report pruned = *report;
    struct results *kept = &pruned.results;
    inclusive_table *tree = &kept->profile.top_down.tables[BY_PATH];
    *tree = (inclusive_table){0};
    kept->profile.steps = (__typeof__(kept->profile.steps)){0};
    kept->files = (__typeof__(kept->files)){0};
    trace_status status = prune_call_tree(&report->results.profile.top_down, tree);
    if (status == TRACE_OK)
        status = prune_rows(&report->results, kept);
    if (status == TRACE_OK)
        status = pack_sections(&pruned, packed);
    array_free(&kept->files);
    array_free(&kept->profile.steps);
    array_free(tree);
    return status;
}
