#include "trace/diagnosis/thread_places.h"

#include <string.h>

/* Of the frames below the user's, the outermost with a name. */
static void find_callee(const struct model *model, uint32_t context, uint32_t own,
                        struct place *place)
{
    for (; context != own; context = model->defs.contexts.items[context].parent) {
        const struct context *frame = &model->defs.contexts.items[context];
        if (frame->is_glue)
            continue;
        place->library = frame->library;
        if (!frame->is_nameless)
            place->via = model->defs.regions.items[frame->region].name;
    }
}

struct place place_of_construct(const struct model *model, uint32_t region, uint32_t context)
{
    uint32_t own = construct_frame(model, context);
    struct place place = place_of_context(model, own);
    find_callee(model, context, own, &place);
    if (region == NONE)
        return place;
    const struct region *construct = &model->defs.regions.items[region];
    place.function = construct->name;
    if (context == NONE && *construct->file) {
        place.file = construct->file;
        place.line = construct->line;
    }
    return place;
}

struct words place_construct_kind(const struct model *model, uint32_t region)
{
    static const char prefix[] = "!$omp ";
    const struct region *construct = &model->defs.regions.items[region];
    const char *name = construct->name;
    if (construct->kind == REGION_PARALLEL)
        return words_format("parallel region");
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return words_format("%s", construct->kind == REGION_LOCK_WAIT ? "lock" : name);
    name += strlen(prefix);
    const char *end = strstr(name, " @");
    int length = end ? (int)earlier(end - name, sizeof(struct words)) : (int)sizeof(struct words);
    return words_format("%.*s%s", length, name,
                        construct->kind == REGION_LOCK_WAIT ? " section" : "");
}

static struct words callee_words(struct place place)
{
    return place.via                       ? place_name_words(place.via)
           : place.is_own && place.library ? words_format("%s", place.library)
                                           : (struct words){""};
}

/* Without a line or a frame, a region's name may still have an address. */
static struct words where_words(struct place place)
{
    const char *address = place.function ? strchr(place.function, '@') : NULL;
    struct words where = place_words(place);
    return *where.text || !address ? where : words_format("%s", address + 1);
}

struct words place_construct_line(const struct model *model, uint32_t region, uint32_t context)
{
    struct place place = place_of_construct(model, region, context);
    struct words callee = callee_words(place), where = where_words(place);
    return *callee.text ? words_format("%s at %s", callee.text, where.text) : where;
}

struct words place_construct_words(const struct model *model, uint32_t region, uint32_t context)
{
    struct words line = place_construct_line(model, region, context);
    struct place place = place_of_construct(model, region, context);
    bool is_inside = *callee_words(place).text || (!place.line && place.caller);
    return words_format("the %s%s%s", place_construct_kind(model, region).text,
                        !*line.text ? ""
                        : is_inside ? " in "
                                    : " at ",
                        line.text);
}

struct place place_of_serial_end(const struct model *model, struct serial_end end)
{
    return end.site == NONE ? place_of_construct(model, end.region, end.context)
                            : place_of_site(model, end.site);
}

static struct words end_words(const struct model *model, struct serial_end end, bool in_brief)
{
    struct place place = place_of_serial_end(model, end);
    if (in_brief && place.line)
        return place_words(place);
    return end.site == NONE ? place_construct_words(model, end.region, end.context)
                            : place_call_words(model, end.site);
}

static struct words serial_words(const struct model *model, const struct serial_row *row,
                                 bool in_brief)
{
    if (row->from.region == NONE && row->to.region == NONE)
        return words_format("outside MPI and parallel regions");
    if (row->from.region == NONE)
        return words_format("before %s", end_words(model, row->to, in_brief).text);
    struct words from = end_words(model, row->from, in_brief);
    if (row->to.region == NONE || row->is_inside)
        return words_format("%s %s", row->is_inside ? "inside" : "after", from.text);
    struct words to = end_words(model, row->to, in_brief);
    if (row->from.region == row->to.region && strcmp(from.text, to.text) == 0)
        return words_format("between the %s of %s", row->to.site == NONE ? "executions" : "calls",
                            to.text);
    return words_format("between %s and %s", from.text, to.text);
}

struct words place_serial_words(const struct model *model, const struct serial_row *row)
{
    return serial_words(model, row, false);
}

struct words place_serial_brief(const struct model *model, const struct serial_row *row)
{
    return serial_words(model, row, true);
}
