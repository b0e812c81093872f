/* The definitions of code: regions, source code locations, and calling contexts for call sites. */
#include "trace/merge/output/globals_code.h"

#include <inttypes.h>
#include <string.h>

#include "trace/rules/functions.h"
#include "trace/rules/symbol_names.h"

struct context_key {
    uint32_t region, line, parent, kind;
    uint64_t module; /* zero for a line of the executable's or a script's */
    uint64_t offset; /* only where there is no line */
};

OTF2_RegionRef code_define_region(struct globals_writer *globals, const struct region_key *key)
{
    uint32_t number;
    OTF2_StringRef empty = globals_string(globals, "");
    if (globals_intern(globals, &globals->regions, key, sizeof *key, &number))
        GLOBALS_WRITE(globals, Region, number, key->name, key->canonical_name, empty, key->role,
                      key->paradigm, OTF2_REGION_FLAG_NONE, key->file, key->line, 0);
    return number;
}

const char *code_module_path(const struct globals_writer *globals, uint64_t hash)
{
    uint32_t index = unified_find(globals->unified, hash, UNIFIED_MODULE);
    if (index == UNIFIED_NONE)
        return "";
    const struct unified_def *module = unified_at(globals->unified, index);
    return module->data + module->fields[0];
}

OTF2_StringRef code_symbol_text(struct globals_writer *globals, uint32_t text)
{
    return text == SYMBOL_NO_TEXT
               ? OTF2_UNDEFINED_STRING
               : globals_string(globals, pool_text(&globals->lines->texts, text));
}

/* Readers take a region named like an MPI function for a call, so such code gets its PMPI name. */
static OTF2_StringRef function_name(struct globals_writer *globals, const char *name)
{
    return strncmp(name, FUNCTION_PREFIX, strlen(FUNCTION_PREFIX)) == 0
               ? globals_format(globals, "P%s", name)
               : globals_string(globals, name);
}

/* `entry` is a site or a function. */
static OTF2_RegionRef define_function(struct globals_writer *globals,
                                      const struct unified_def *entry,
                                      const struct symbol_frame *frame, OTF2_Paradigm paradigm)
{
    struct region_key key = {
        .line = frame->declared_line, .paradigm = paradigm, .role = OTF2_REGION_ROLE_FUNCTION};
    if (frame->name == SYMBOL_NO_TEXT) {
        const char *module = basename(code_module_path(globals, entry->fields[0]));
        key.name =
            globals_format(globals, "%s%s0x%" PRIx64, module, *module ? "+" : "", entry->fields[1]);
    } else {
        key.name = function_name(globals, pool_text(&globals->lines->texts, frame->name));
    }
    key.canonical_name = frame->linkage_name == SYMBOL_NO_TEXT
                             ? key.name
                             : code_symbol_text(globals, frame->linkage_name);
    key.file = code_symbol_text(globals, frame->declared_file);
    return code_define_region(globals, &key);
}

static OTF2_SourceCodeLocationRef define_line(struct globals_writer *globals, OTF2_StringRef file,
                                              uint32_t line)
{
    if (file == OTF2_UNDEFINED_STRING)
        return OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    uint32_t key[] = {file, line}, number;
    if (globals_intern(globals, &globals->code_locations, key, sizeof key, &number))
        GLOBALS_WRITE(globals, SourceCodeLocation, number, key[0], key[1]);
    return number;
}

static void write_context_property(struct globals_writer *globals, uint32_t context,
                                   const char *name, OTF2_StringRef text)
{
    OTF2_StringRef name_string = globals_string(globals, name);
    GLOBALS_WRITE(globals, CallingContextProperty, context, name_string, OTF2_TYPE_STRING,
                  (OTF2_AttributeValue){.stringRef = text});
}

/* Returns whether the context is new, so that it needs its other properties. */
static bool define_context(struct globals_writer *globals, const struct context_key *key,
                           uint32_t *number)
{
    uint64_t hash = hash_bytes(0, key, sizeof *key), known = map_get(&globals->contexts, hash);
    *number = known == MAP_ABSENT ? globals->contexts.count : known;
    if (known != MAP_ABSENT || !globals_check(globals, map_put(&globals->contexts, hash, *number)))
        return false;
    GLOBALS_WRITE(globals, CallingContext, *number, key->region, key->line, key->parent);
    if (key->kind != MODULE_KIND_UNKNOWN)
        write_context_property(globals, *number, PROPERTY_PREFIX PROPERTY_MODULE_KIND,
                               globals_string(globals, module_kind_names[key->kind]));
    return true;
}

/* `no_line` is the reason if the frame has no line. One that a tail call removed has no offset. */
uint32_t code_define_frame(struct globals_writer *globals, const struct unified_def *site,
                           const char *no_line, const struct symbol_frame *frame, uint32_t parent)
{
    struct context_key key = {.parent = parent};
    key.region = define_function(globals, site, frame, OTF2_PARADIGM_SAMPLING);
    key.line = define_line(globals, code_symbol_text(globals, frame->file), frame->line);
    bool has_line = key.line != OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    bool has_module = !has_line || site_kind(site) != MODULE_KIND_PROGRAM;
    bool has_offset = !has_line && strcmp(no_line, NO_LINE_TAIL_CALL) != 0;
    if (has_module) {
        key.module = site->fields[0];
        key.offset = has_offset ? site->fields[1] : 0;
        key.kind = site_kind(site);
    }
    uint32_t number;
    if (!define_context(globals, &key, &number))
        return number;
    if (has_module)
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_MODULE,
                               globals_string(globals, code_module_path(globals, key.module)));
    if (has_offset)
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_OFFSET,
                               globals_format(globals, "0x%" PRIx64, key.offset));
    if (!has_line)
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_NO_LINE,
                               globals_string(globals, no_line));
    return number;
}

/* For frames beyond the one of each site. Those that paths share are paid for only once. */
bool code_has_room_for(struct globals_writer *globals, uint32_t frames)
{
    enum { CONTEXT_COST = 6 * sizeof(struct map_cell) /* while the map grows */ };
    if (frames == 0 || globals->contexts.count + frames <= globals->paid_contexts)
        return true;
    globals->paid_contexts += frames;
    if (symbol_room_take(&globals->output->lines->room, (uint64_t)frames * CONTEXT_COST))
        return true;
    globals->paid_contexts -= frames;
    return false;
}

/* Restores what tail calls removed between a site and the next, or the MPI call if that is NULL. */
static uint32_t define_missing_frames(struct globals_writer *globals,
                                      const struct unified_def *site,
                                      const struct unified_def *next, uint32_t context)
{
    static const struct unified_def some_library = {UNIFIED_SITE, 0, {[3] = MODULE_KIND_LIBRARY}};
    if (next && site_kind(next) == MODULE_KIND_MPI && site_kind(site) != MODULE_KIND_MPI)
        next = NULL;
    struct missing_frames missing =
        tail_calls_find(globals->lines, site, next ? code_frames_of(globals, next) : NULL);
    if (!code_has_room_for(globals, missing.count + (missing.elsewhere != NULL)))
        return context;
    for (uint32_t i = 0; i < missing.count; i++)
        if (missing.frames[i].name != SYMBOL_NO_TEXT)
            context =
                code_define_frame(globals, site, NO_LINE_TAIL_CALL, &missing.frames[i], context);
    /* In the site's own module, the next frame is the linker's stub for the function. */
    if (!missing.elsewhere || (next && next->fields[0] == site->fields[0]))
        return context;
    /* A library's function mostly jumps to another of its own. */
    return code_define_frame(globals,
                             next && site_kind(next) != MODULE_KIND_PROGRAM ? next : &some_library,
                             NO_LINE_TAIL_CALL, missing.elsewhere, context);
}

static uint32_t define_script_frame(struct globals_writer *globals, const struct unified_def *site,
                                    uint32_t parent)
{
    const struct unified_def *function = unified_at(
        globals->unified, unified_find(globals->unified, site->fields[0], UNIFIED_SCRIPT_FUNCTION));
    size_t length = strlen(function->data);
    OTF2_StringRef name = function_name(globals, function->data);
    OTF2_StringRef file = length + 1 < function->size
                              ? globals_string(globals, function->data + length + 1)
                              : OTF2_UNDEFINED_STRING;
    struct context_key key = {.parent = parent, .kind = MODULE_KIND_SCRIPT};
    key.region = code_define_region(
        globals, &(struct region_key){name, name, file, function->fields[0], OTF2_PARADIGM_SAMPLING,
                                      OTF2_REGION_ROLE_FUNCTION});
    key.line =
        define_line(globals, site->fields[1] ? file : OTF2_UNDEFINED_STRING, site->fields[1]);
    uint32_t number;
    define_context(globals, &key, &number);
    return number;
}

static const struct unified_def *caller_of(const struct globals_writer *globals,
                                           const struct unified_def *site)
{
    uint32_t caller = unified_find(globals->unified, site->fields[2], UNIFIED_SITE);
    return caller == UNIFIED_NONE ? NULL : unified_at(globals->unified, caller);
}

/* Returns the context in which the site's function was called. */
uint32_t code_define_callers(struct globals_writer *globals, const struct unified_def *site)
{
    const struct unified_def *caller = caller_of(globals, site);
    uint32_t context = globals_number(globals, site->fields[2], UNIFIED_SITE);
    /* In a path that was cut, the caller may not be the frame next to this one. */
    return caller && !globals->output->survey->budget.levels[DETAIL_CALL_PATHS]
               ? define_missing_frames(globals, caller, site, context)
               : context;
}

/* Returns the context of its innermost frame. */
static uint32_t define_site(struct globals_writer *globals, const struct unified_def *site)
{
    if (site_kind(site) == MODULE_KIND_SCRIPT)
        return define_script_frame(globals, site,
                                   globals_number(globals, site->fields[2], UNIFIED_SITE));
    uint32_t context = code_define_callers(globals, site);
    const struct resolved_address *address = source_lines_find(globals->lines, site);
    uint32_t frames = code_has_room_for(globals, address->frames - 1) ? address->frames : 1;
    for (uint32_t i = 0; i < frames; i++)
        context =
            code_define_frame(globals, site, no_line_reasons[address->state],
                              &globals->lines->frames.items[address->first_frame + i], context);
    return site->fields[3] & (SITE_CALLS_MPI | SITE_CALLS_OPENMP)
               ? define_missing_frames(globals, site, NULL, context)
               : context;
}

void globals_write_code(struct globals_writer *globals)
{
    const struct source_lines *lines = globals->lines;
    GLOBALS_EACH (globals, UNIFIED_REGION, entry, number) {
        OTF2_StringRef name = globals_string(globals, entry->data);
        OTF2_StringRef file = entry->fields[0] == OTF2_PARADIGM_MPI ? globals_string(globals, "MPI")
                                                                    : OTF2_UNDEFINED_STRING;
        *number = code_define_region(
            globals, &(struct region_key){name, name, file, 0, entry->fields[0], entry->fields[1]});
    }
    GLOBALS_EACH (globals, UNIFIED_FUNCTION, entry, number) {
        const struct resolved_address *address = source_lines_find(lines, entry);
        *number = define_function(globals, entry, &lines->frames.items[address->first_frame],
                                  OTF2_PARADIGM_COMPILER);
    }
    GLOBALS_EACH (globals, UNIFIED_CONSTRUCT, entry, number)
        *number = code_define_construct(globals, entry);
    GLOBALS_EACH (globals, UNIFIED_SITE, entry, number) {
        globals->paid_contexts++;
        const struct unified_def *call =
            entry->fields[3] & SITE_IS_BODY ? caller_of(globals, entry) : NULL;
        *number = call && site_kind(call) != MODULE_KIND_SCRIPT
                      ? code_define_fork(globals, entry, call)
                      : define_site(globals, entry);
    }
}
