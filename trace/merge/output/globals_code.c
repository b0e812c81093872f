/* The definitions of code: regions, source code locations, and calling contexts for call sites. */
#include <inttypes.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/definitions/tail_calls.h"
#include "trace/merge/output/globals.h"
#include "trace/rules/functions.h"
#include "trace/rules/symbol_names.h"

struct region_key {
    OTF2_StringRef name, canonical_name, file;
    uint32_t line, paradigm, role;
};

struct context_key {
    uint32_t region, line, parent, kind;
    uint64_t module; /* zero for a line of the executable's or a script's */
    uint64_t offset; /* only where there is no line */
};

static OTF2_RegionRef define_region(struct globals_writer *globals, const struct region_key *key)
{
    uint32_t number;
    OTF2_StringRef empty = globals_string(globals, "");
    if (globals_intern(globals, &globals->regions, key, sizeof *key, &number))
        GLOBALS_WRITE(globals, Region, number, key->name, key->canonical_name, empty, key->role,
                      key->paradigm, OTF2_REGION_FLAG_NONE, key->file, key->line, 0);
    return number;
}

static const char *module_path(const struct globals_writer *globals, uint64_t hash)
{
    uint32_t index = unified_find(globals->unified, hash, UNIFIED_MODULE);
    if (index == UNIFIED_NONE)
        return "";
    const struct unified_def *module = unified_at(globals->unified, index);
    return module->data + module->fields[0];
}

static OTF2_StringRef symbol_text(struct globals_writer *globals, uint32_t text)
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

static OTF2_StringRef kernel_name(struct globals_writer *globals, const char *symbol)
{
    char *readable = symbol_readable_name(symbol, NULL, LANGUAGE_OTHER);
    globals_check(globals, readable ? TRACE_OK : trace_no_memory());
    OTF2_StringRef name = function_name(globals, readable ? readable : symbol);
    free(readable);
    return name;
}

/* `entry` is a site or a function. */
static OTF2_RegionRef define_function(struct globals_writer *globals,
                                      const struct unified_def *entry,
                                      const struct symbol_frame *frame, OTF2_Paradigm paradigm)
{
    struct region_key key = {
        .line = frame->declared_line, .paradigm = paradigm, .role = OTF2_REGION_ROLE_FUNCTION};
    if (frame->name == SYMBOL_NO_TEXT) {
        const char *module = basename(module_path(globals, entry->fields[0]));
        key.name =
            globals_format(globals, "%s%s0x%" PRIx64, module, *module ? "+" : "", entry->fields[1]);
    } else {
        key.name = function_name(globals, pool_text(&globals->lines->texts, frame->name));
    }
    key.canonical_name = frame->linkage_name == SYMBOL_NO_TEXT
                             ? key.name
                             : symbol_text(globals, frame->linkage_name);
    key.file = symbol_text(globals, frame->declared_file);
    return define_region(globals, &key);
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
static uint32_t define_frame(struct globals_writer *globals, const struct unified_def *site,
                             const char *no_line, const struct symbol_frame *frame, uint32_t parent)
{
    struct context_key key = {.parent = parent};
    key.region = define_function(globals, site, frame, OTF2_PARADIGM_SAMPLING);
    key.line = define_line(globals, symbol_text(globals, frame->file), frame->line);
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
                               globals_string(globals, module_path(globals, key.module)));
    if (has_offset)
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_OFFSET,
                               globals_format(globals, "0x%" PRIx64, key.offset));
    if (!has_line)
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_NO_LINE,
                               globals_string(globals, no_line));
    return number;
}

static const struct symbol_frame *frames_of(const struct globals_writer *globals,
                                            const struct unified_def *site)
{
    return &globals->lines->frames.items[source_lines_find(globals->lines, site)->first_frame];
}

static const struct symbol_frame *innermost_frame(const struct globals_writer *globals,
                                                  const struct unified_def *site)
{
    return frames_of(globals, site) + source_lines_find(globals->lines, site)->frames - 1;
}

/* For frames beyond the one of each site. Those that paths share are paid for only once. */
static bool has_room_for(struct globals_writer *globals, uint32_t frames)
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
        tail_calls_find(globals->lines, site, next ? frames_of(globals, next) : NULL);
    if (!has_room_for(globals, missing.count + (missing.elsewhere != NULL)))
        return context;
    for (uint32_t i = 0; i < missing.count; i++)
        if (missing.frames[i].name != SYMBOL_NO_TEXT)
            context = define_frame(globals, site, NO_LINE_TAIL_CALL, &missing.frames[i], context);
    /* In the site's own module, the next frame is the linker's stub for the function. */
    if (!missing.elsewhere || (next && next->fields[0] == site->fields[0]))
        return context;
    /* A library's function mostly jumps to another of its own. */
    return define_frame(globals,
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
    key.region = define_region(globals, &(struct region_key){name, name, file, function->fields[0],
                                                             OTF2_PARADIGM_SAMPLING,
                                                             OTF2_REGION_ROLE_FUNCTION});
    key.line =
        define_line(globals, site->fields[1] ? file : OTF2_UNDEFINED_STRING, site->fields[1]);
    uint32_t number;
    define_context(globals, &key, &number);
    return number;
}

static const char *const no_line_reasons[] = {[SYMBOL_FILE_FOUND] = NO_LINE_NO_DEBUG_INFORMATION,
                                              [SYMBOL_FILE_REBUILT] = NO_LINE_REBUILT,
                                              [SYMBOL_FILE_MISSING] = NO_LINE_MISSING};

static const struct unified_def *caller_of(const struct globals_writer *globals,
                                           const struct unified_def *site)
{
    uint32_t caller = unified_find(globals->unified, site->fields[2], UNIFIED_SITE);
    return caller == UNIFIED_NONE ? NULL : unified_at(globals->unified, caller);
}

/* Returns the context in which the site's function was called. */
static uint32_t define_callers(struct globals_writer *globals, const struct unified_def *site)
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
    uint32_t context = define_callers(globals, site);
    const struct resolved_address *address = source_lines_find(globals->lines, site);
    uint32_t frames = has_room_for(globals, address->frames - 1) ? address->frames : 1;
    for (uint32_t i = 0; i < frames; i++)
        context = define_frame(globals, site, no_line_reasons[address->state],
                               &globals->lines->frames.items[address->first_frame + i], context);
    return site->fields[3] & (SITE_CALLS_MPI | SITE_CALLS_OPENMP)
               ? define_missing_frames(globals, site, NULL, context)
               : context;
}

/* The name of a frame's function, or for a body that of the function whose source holds it. */
static uint32_t source_function(struct globals_writer *globals, const struct symbol_frame *frame)
{
    if (frame->name == SYMBOL_NO_TEXT)
        return SYMBOL_NO_TEXT;
    struct pool *texts = &globals->output->lines->texts;
    const char *name = pool_text(texts, frame->name), *suffix = strstr(name, NAME_OPENMP_SUFFIX);
    uint32_t number = strcmp(name, NAME_OF_OPENMP_REGION) == 0 ? SYMBOL_NO_TEXT : frame->name;
    if (suffix)
        globals_check(globals, pool_intern(texts, name, suffix - name, &number));
    return number;
}

/* Compilers name a body after a lambda, a template or a copy of a function in their own ways. */
static bool holds_body(struct globals_writer *globals, const struct symbol_frame *frame,
                       const struct symbol_frame *body)
{
    uint32_t holder = source_function(globals, body);
    return holder == SYMBOL_NO_TEXT || holder == source_function(globals, frame) ||
           (body->line && frame->file == body->file && frame->line == body->line);
}

/*
 * A parallel region's site is that of its fork, with the pragma's line in the innermost frame. If
 * the fork was a tail call, its function is known from the caller's routes or the body's name.
 */
static uint32_t define_fork(struct globals_writer *globals, const struct unified_def *body,
                            const struct unified_def *call)
{
    const struct resolved_address *address = source_lines_find(globals->lines, call);
    struct missing_frames missing = tail_calls_find(globals->lines, call, NULL);
    const struct symbol_frame *frames = frames_of(globals, call),
                              *start = innermost_frame(globals, body);
    uint32_t count = address->frames + missing.count, context = define_callers(globals, call);
    /* gcc gives its call no place, so that may seem to lie in whatever was inlined before it. */
    for (uint32_t i = missing.count ? 0 : address->frames; i > 0; i--) {
        if (holds_body(globals, &frames[i - 1], start)) {
            count = i;
            break;
        }
    }
    count = has_room_for(globals, count - 1) ? count : 1;
    struct symbol_frame last = frames[0];
    const char *no_line = no_line_reasons[address->state];
    for (uint32_t i = 1; i < count; i++) {
        context = define_frame(globals, call, no_line, &last, context);
        last = i < address->frames ? frames[i] : missing.frames[i - address->frames];
        no_line = i < address->frames ? no_line : NO_LINE_TAIL_CALL;
    }
    if (!holds_body(globals, &last, start)) {
        context = define_frame(globals, call, no_line, &last, context);
        last = SYMBOL_UNKNOWN_FRAME;
        last.name = source_function(globals, start);
    }
    last.file = start->file;
    last.line = start->line;
    return define_frame(globals, body,
                        no_line_reasons[source_lines_find(globals->lines, body)->state], &last,
                        context);
}

/* Where a construct is in the source: a body's first line, or the line of a call. */
static const struct symbol_frame *place_of_construct(const struct globals_writer *globals,
                                                     const struct unified_def *entry)
{
    if (entry->fields[3] & SITE_IS_BODY)
        return innermost_frame(globals, entry);
    struct missing_frames missing = tail_calls_find(globals->lines, entry, NULL);
    return missing.elsewhere ? missing.elsewhere
           : missing.count   ? &missing.frames[missing.count - 1]
                             : innermost_frame(globals, entry);
}

/* Without a line, the address tells the constructs of one function apart. */
static OTF2_StringRef name_construct(struct globals_writer *globals,
                                     const struct unified_def *entry, const char *kind,
                                     const struct symbol_frame *frame)
{
    const struct pool *texts = &globals->lines->texts;
    if (frame->line && frame->file != SYMBOL_NO_TEXT)
        return globals_format(globals, "%s @%s:%" PRIu32, kind,
                              basename(pool_text(texts, frame->file)), frame->line);
    const char *module = basename(module_path(globals, entry->fields[0]));
    const char *plus = *module ? "+" : "";
    uint32_t function = source_function(globals, frame);
    /* A function without a symbol is named after its own address. */
    if (function == SYMBOL_NO_TEXT || strstr(pool_text(texts, function), "+0x"))
        return globals_format(globals, "%s @%s%s0x%" PRIx64, kind, module, plus, entry->fields[1]);
    return globals_format(globals, "%s @%s (%s%s0x%" PRIx64 ")", kind, pool_text(texts, function),
                          module, plus, entry->fields[1]);
}

/* The names and roles are Score-P's. */
static OTF2_RegionRef define_construct(struct globals_writer *globals,
                                       const struct unified_def *entry)
{
#define WAIT(kind) [CONSTRUCT_FIRST_WAIT + JOURNAL_WAIT_##kind]
    static const struct {
        const char *name;
        OTF2_RegionRole role;
    } kinds[] = {
        [CONSTRUCT_PARALLEL] = {"!$omp parallel", OTF2_REGION_ROLE_PARALLEL},
        [CONSTRUCT_CLOSING_BARRIER] = {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
        [CONSTRUCT_TASK] = {"!$omp task", OTF2_REGION_ROLE_TASK},
        WAIT(BARRIER) = {"!$omp barrier", OTF2_REGION_ROLE_BARRIER},
        WAIT(IMPLICIT_BARRIER) = {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
        WAIT(TASKWAIT) = {"!$omp taskwait", OTF2_REGION_ROLE_TASK_WAIT},
        WAIT(CRITICAL) = {"!$omp critical", OTF2_REGION_ROLE_CRITICAL},
        WAIT(LOCK) = {"omp_set_lock", OTF2_REGION_ROLE_WRAPPER},
        WAIT(ATOMIC) = {"!$omp atomic", OTF2_REGION_ROLE_ATOMIC},
        WAIT(ORDERED) = {"!$omp ordered", OTF2_REGION_ROLE_ORDERED},
        {"!$omp unknown", OTF2_REGION_ROLE_UNKNOWN}};
    size_t kind = earlier(entry->fields[2], COUNT_OF(kinds) - 1);
    const struct symbol_frame *frame = place_of_construct(globals, entry);
    struct region_key key = {
        .line = frame->line, .paradigm = OTF2_PARADIGM_OPENMP, .role = kinds[kind].role};
    key.name = key.canonical_name = key.role == OTF2_REGION_ROLE_WRAPPER
                                        ? globals_string(globals, kinds[kind].name)
                                        : name_construct(globals, entry, kinds[kind].name, frame);
    key.file = symbol_text(globals, frame->file);
    return define_region(globals, &key);
}

void globals_write_code(struct globals_writer *globals)
{
    const struct source_lines *lines = globals->lines;
    GLOBALS_EACH (globals, UNIFIED_REGION, entry, number) {
        OTF2_StringRef symbol = globals_string(globals, entry->data);
        OTF2_StringRef name =
            entry->fields[0] == OTF2_PARADIGM_CUDA ? kernel_name(globals, entry->data) : symbol;
        OTF2_StringRef file = entry->fields[0] == OTF2_PARADIGM_MPI ? globals_string(globals, "MPI")
                                                                    : OTF2_UNDEFINED_STRING;
        *number = define_region(globals, &(struct region_key){name, symbol, file, 0,
                                                              entry->fields[0], entry->fields[1]});
    }
    GLOBALS_EACH (globals, UNIFIED_FUNCTION, entry, number) {
        const struct resolved_address *address = source_lines_find(lines, entry);
        *number = define_function(globals, entry, &lines->frames.items[address->first_frame],
                                  OTF2_PARADIGM_COMPILER);
    }
    GLOBALS_EACH (globals, UNIFIED_CONSTRUCT, entry, number)
        *number = define_construct(globals, entry);
    GLOBALS_EACH (globals, UNIFIED_SITE, entry, number) {
        globals->paid_contexts++;
        const struct unified_def *call =
            entry->fields[3] & SITE_IS_BODY ? caller_of(globals, entry) : NULL;
        *number = call && site_kind(call) != MODULE_KIND_SCRIPT ? define_fork(globals, entry, call)
                                                                : define_site(globals, entry);
    }
}
