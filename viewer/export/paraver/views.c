/*
 * The .cfg files, each of which opens a table in Paraver. Its stock MPI profile has columns for the
 * call numbers up to 200 only, and drops the time of the others without a word.
 */
#include "trace/base/order.h"
#include "viewer/export/paraver/paraver.h"

/* A table is computed from a timeline. This one shows the MPI call that each thread is in. */
static void write_timeline(FILE *stream, const char *description, uint32_t highest_call)
{
    fprintf(stream,
            "#ParaverCFG\n"
            "ConfigFile.Version: 3.4\n"
            "ConfigFile.NumWindows: 1\n"
            "ConfigFile.BeginDescription\n"
            "%s " PARAVER_MARK "\n"
            "ConfigFile.EndDescription\n\n"
            "window_name MPI calls\n"
            "window_type single\n"
            "window_id 1\n"
            "window_width 600\n"
            "window_height 150\n"
            "window_level thread\n"
            "window_units Microseconds\n"
            "window_minimum_y 0\n"
            "window_maximum_y %u\n"
            "window_begin_time_relative 0\n"
            "window_end_time_relative 1\n"
            "window_logical_filtered true\n"
            "window_physical_filtered false\n"
            "window_selected_functions { 3, { {thread, Last Evt Val}, {evt_type, [x,y]}, "
            "{evt_value, All} } }\n"
            "window_filter_module evt_type 2 %d %d\n\n",
            description, highest_call, TYPE_POINT_TO_POINT, TYPE_IO);
}

static uint32_t highest_call(const struct paraver *paraver)
{
    uint32_t highest = paraver->trace.model.is_totalled ? VALUE_TOTALLED_CALLS : 1;
    for (size_t i = 0; i < paraver->defs->regions.count; i++)
        if (paraver->used_regions[i] && paraver->defs->regions.items[i].kind == REGION_MPI)
            highest = later(highest, paraver->calls[i].value);
    return highest;
}

static void write_table(const struct paraver *paraver, const char *name, const char *statistic,
                        FILE *stream)
{
    uint32_t highest = highest_call(paraver);
    write_timeline(stream, name, highest);
    fprintf(stream,
            "< NEW ANALYZER2D >\n"
            "Analyzer2D.Name: %s\n"
            "Analyzer2D.Width: 800\n"
            "Analyzer2D.Height: 400\n"
            "Analyzer2D.ControlWindow: 1\n"
            "Analyzer2D.DataWindow: 1\n"
            "Analyzer2D.CalculateAll: True\n"
            "Analyzer2D.Statistic: %s\n"
            "Analyzer2D.HideCols: True\n"
            "Analyzer2D.HorizVert: Horizontal\n"
            "Analyzer2D.Zoom: Disabled\n"
            "Analyzer2D.Parameters: 4 -1e+18 1e+18 -1e+18 1e+18\n"
            "Analyzer2D.AnalysisLimits: Alltrace\n"
            "Analyzer2D.ComputeYScale: False\n"
            "Analyzer2D.Minimum: 0\n"
            "Analyzer2D.Maximum: %u\n"
            "Analyzer2D.Delta: 1\n"
            "Analyzer2D.ComputeGradient: True\n",
            name, statistic, highest);
}

void paraver_write_profile_view(const struct paraver *paraver, FILE *stream)
{
    write_table(paraver, "MPI profile", "Time", stream);
}

void paraver_write_matrix_view(const struct paraver *paraver, FILE *stream)
{
    write_table(paraver, "Message matrix", "Bytes sent", stream);
}
