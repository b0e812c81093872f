#include "viewer/cli/escape.h"

#include <assert.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_ESCAPE_OF_A_BYTE = sizeof "\\x00" - 1 };

/* Returns the character's length in bytes, or 0 if it is not UTF-8. */
static size_t decode(const uint8_t *at, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = *at;
    if (*at < 0x80)
        return 1;
    size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    uint32_t code = *at & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return 0;
    *character = code;
    return length;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

/* The line and paragraph separators, and the bidirectional overrides and isolates. */
static bool moves_text(uint32_t character)
{
    return (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

trace_status escape_text(const char *text, enum escape_level level, byte_array *buffer)
{
    TRACE_TRY(array_reserve(buffer, LONGEST_ESCAPE_OF_A_BYTE * strlen(text) + 1));
    char *out = (char *)buffer->items;
    assert(out);
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t character;
        size_t length = decode(at, &character);
        if (length == 0)
            out += sprintf(out, "\\x%02x", *at++);
        else if (level == ESCAPE_CONTROLS && is_control(character))
            out += sprintf(out, "\\x%02x", character);
        else if (level == ESCAPE_CONTROLS && moves_text(character))
            out += sprintf(out, "\\u%04x", character);
        else
            out = mempcpy(out, at, length);
        at += length;
    }
    *out = '\0';
    buffer->count = out - (char *)buffer->items;
    return TRACE_OK;
}

json_t *escape_json(const char *text, enum escape_level level)
{
    byte_array escaped = {0};
    json_t *string = escape_text(text, level, &escaped) == TRACE_OK
                         ? json_stringn_nocheck((const char *)escaped.items, escaped.count)
                         : NULL;
    array_free(&escaped);
    return string;
}
