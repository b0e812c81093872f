#include <inttypes.h>
#include <string.h>

#include "trace/merge/globals.h"
#include "trace/rules/functions.h"

struct region_key {
    OTF2_StringRef name, canonical_name, file;
    uint32_t line, paradigm, role;
};

struct context_key {
    uint32_t region, line, parent, unused;
    uint64_t module, offset; /* only where there is no line */
};

static OTF2_RegionRef define_region(struct globals *globals, const struct region_key *key)
{
    uint32_t number;
    OTF2_StringRef empty = globals_string(globals, "");
    if (globals_intern(globals, &globals->regions, key, sizeof *key, &number))
        GLOBALS_WRITE(globals, Region, number, key->name, key->canonical_name, empty, key->role,
                      key->paradigm, OTF2_REGION_FLAG_NONE, key->file, key->line, 0);
    return number;
}

static const char *module_path(const struct globals *globals, uint64_t hash)
{
    uint32_t index = catalog_find(globals->catalog, hash, CATALOG_MODULE);
    if (index == CATALOG_NONE)
        return "";
    const struct catalog_entry *module = catalog_entry(globals->catalog, index);
    return module->data + module->fields[0];
}

static OTF2_StringRef symbol_text(struct globals *globals, uint32_t text)
{
    return text == SYMBOL_NO_TEXT
               ? OTF2_UNDEFINED_STRING
               : globals_string(globals, pool_text(&globals->run->places.texts, text));
}

/* `entry` is a site or a function. */
static OTF2_RegionRef define_function(struct globals *globals, const struct catalog_entry *entry,
                                      const struct symbol_frame *frame, OTF2_Paradigm paradigm)
{
    struct region_key key = {
        .line = frame->home_line, .paradigm = paradigm, .role = OTF2_REGION_ROLE_FUNCTION};
    if (frame->name == SYMBOL_NO_TEXT) {
        const char *module = basename(module_path(globals, entry->fields[0]));
        key.name =
            globals_format(globals, "%s%s0x%" PRIx64, module, *module ? "+" : "", entry->fields[1]);
    } else if (strncmp(pool_text(&globals->run->places.texts, frame->name), FUNCTION_PREFIX,
                       strlen(FUNCTION_PREFIX)) == 0) {
        /* Readers take a region of this name for a call, so the code goes by its other name. */
        key.name =
            globals_format(globals, "P%s", pool_text(&globals->run->places.texts, frame->name));
    } else {
        key.name = symbol_text(globals, frame->name);
    }
    key.canonical_name = frame->linkage_name == SYMBOL_NO_TEXT
                             ? key.name
                             : symbol_text(globals, frame->linkage_name);
    key.file = symbol_text(globals, frame->home_file);
    return define_region(globals, &key);
}

static OTF2_SourceCodeLocationRef define_line(struct globals *globals,
                                              const struct symbol_frame *frame)
{
    if (frame->file == SYMBOL_NO_TEXT)
        return OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    uint32_t key[] = {symbol_text(globals, frame->file), frame->line}, number;
    if (globals_intern(globals, &globals->lines, key, sizeof key, &number))
        GLOBALS_WRITE(globals, SourceCodeLocation, number, key[0], key[1]);
    return number;
}

static void write_context_property(struct globals *globals, uint32_t context, const char *name,
                                   OTF2_StringRef text)
{
    OTF2_StringRef name_string = globals_string(globals, name);
    GLOBALS_WRITE(globals, CallingContextProperty, context, name_string, OTF2_TYPE_STRING,
                  (OTF2_AttributeValue){.stringRef = text});
}

static uint32_t define_context(struct globals *globals, const struct catalog_entry *site,
                               const struct place *place, const struct symbol_frame *frame,
                               uint32_t parent)
{
    static const char *const reasons[] = {[SYMBOL_FILE_FOUND] = NO_LINE_NO_DEBUG_INFORMATION,
                                          [SYMBOL_FILE_REBUILT] = NO_LINE_REBUILT,
                                          [SYMBOL_FILE_MISSING] = NO_LINE_MISSING};
    struct context_key key = {.parent = parent};
    key.region = define_function(globals, site, frame, OTF2_PARADIGM_SAMPLING);
    key.line = define_line(globals, frame);
    bool has_line = key.line != OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    if (!has_line) {
        key.module = site->fields[0];
        key.offset = site->fields[1];
    }
    uint32_t number;
    if (!globals_intern(globals, &globals->contexts, &key, sizeof key, &number))
        return number;
    GLOBALS_WRITE(globals, CallingContext, number, key.region, key.line, parent);
    if (!has_line) {
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_MODULE,
                               globals_string(globals, module_path(globals, key.module)));
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_OFFSET,
                               globals_format(globals, "0x%" PRIx64, key.offset));
        write_context_property(globals, number, PROPERTY_PREFIX PROPERTY_NO_LINE,
                               globals_string(globals, reasons[place->state]));
    }
    return number;
}

void globals_write_code(struct globals *globals)
{
    const struct places *places = &globals->run->places;
    GLOBALS_EACH(globals, CATALOG_REGION, entry, number)
    {
        OTF2_StringRef name = globals_string(globals, entry->data);
        OTF2_StringRef file = entry->fields[0] == OTF2_PARADIGM_MPI ? globals_string(globals, "MPI")
                                                                    : OTF2_UNDEFINED_STRING;
        *number = define_region(
            globals, &(struct region_key){name, name, file, 0, entry->fields[0], entry->fields[1]});
    }
    GLOBALS_EACH(globals, CATALOG_FUNCTION, entry, number)
    {
        const struct place *place = places_find(places, entry);
        *number = define_function(globals, entry, &places->frames.items[place->first_frame],
                                  OTF2_PARADIGM_COMPILER);
    }
    GLOBALS_EACH(globals, CATALOG_SITE, entry, number)
    {
        const struct place *place = places_find(places, entry);
        *number = globals_number(globals, entry->fields[2], CATALOG_SITE);
        for (uint32_t i = 0; i < place->frames; i++)
            *number = define_context(globals, entry, place,
                                     &places->frames.items[place->first_frame + i], *number);
    }
}
