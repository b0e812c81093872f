/* Says why some of the user's code has no source lines, and what to do about it. */
#include <fnmatch.h>
#include <string.h>

#include "viewer/sections/section.h"

/* The user did not build what the system's or conda's packages installed. */
static bool is_packaged(const char *module)
{
    static const char *const patterns[] = {"/usr/bin/*",    "/usr/lib*", "/bin/*",
                                           "/lib/*",        "/lib64/*",  "*/envs/*/bin/*",
                                           "*/envs/*/lib/*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], module, 0) == 0)
            return true;
    return false;
}

/* A library that was rebuilt or is missing may be the user's, and have had lines. */
static bool deserves_hint(const struct model *model, uint32_t context)
{
    if (context == NONE)
        return false;
    const struct context *frame = &model->defs.contexts.items[context];
    if (strcmp(frame->no_line, NO_LINE_NO_DEBUG_INFORMATION) == 0)
        return frame->is_own;
    return (strcmp(frame->no_line, NO_LINE_REBUILT) == 0 ||
            strcmp(frame->no_line, NO_LINE_MISSING) == 0) &&
           (frame->is_own ||
            (!frame->is_binding && !frame->is_glue && !is_packaged(frame->module)));
}

/* The frame of a site whose line would tell the user more, or NONE. */
static uint32_t frame_without_line(const struct model *model, const struct site *site)
{
    return deserves_hint(model, site->own)   ? site->own
           : deserves_hint(model, site->via) ? site->via
                                             : NONE;
}

/* Speaks of the module that holds the costliest site without a line. */
struct words section_missing_lines_words(const struct report *report)
{
    const struct model *model = &report->model;
    const struct context *worst = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < report->results.sites.count; i++) {
        const struct call_row *row = &report->results.sites.items[i];
        uint32_t frame = frame_without_line(model, &model->sites.items[row->site]);
        if (frame != NONE && row->ticks >= most &&
            section_is_in_run(site_region(model, row->site))) {
            most = row->ticks;
            worst = &model->defs.contexts.items[frame];
        }
    }
    if (!worst)
        return (struct words){""};
    const char *advice =
        strcmp(worst->no_line, NO_LINE_REBUILT) == 0
            ? "was rebuilt between the run and the merge, so it gives no lines. Trace it again."
        : strcmp(worst->no_line, NO_LINE_MISSING) == 0
            ? "was not found at the merge, so it gives no lines. Merge where it can be read."
        : is_packaged(worst->module)
            ? "was installed without debug information, so it gives no lines."
            : "has no debug information. For source lines, add -g to your usual flags.";
    return words_format("%.160s %s", *worst->module ? basename(worst->module) : "The code", advice);
}

void section_hint_lines(const struct report *report, struct printer *printer)
{
    printer_prose(printer, PROSE_ASIDE, "", "%s", section_missing_lines_words(report).text);
}
