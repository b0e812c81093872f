#include "trace/diagnosis/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/array.h"

enum { RANGES_SHOWN = 4 };

struct words words_format(const char *format, ...)
{
    struct words words;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof words.text) {
        size_t end = sizeof words.text - sizeof "...";
        while (end > 0 && (words.text[end] & 0xc0) == 0x80)
            end--;
        memcpy(words.text + end, "...", sizeof "...");
    }
    return words;
}

struct words words_count(uint64_t count)
{
    if (count < 1000)
        return words_format("%" PRIu64, count);
    return words_format("%s,%03" PRIu64, words_count(count / 1000).text, count % 1000);
}

static struct words three_digits(double value, const char *unit)
{
    int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return words_format("%.*f %s", decimals, value, unit);
}

struct words words_seconds(double seconds)
{
    double size = fabs(seconds);
    if (size == 0)
        return words_format("0 s");
    if (size >= 0.09995)
        return three_digits(seconds, "s");
    if (size >= 0.9995e-3)
        return three_digits(seconds * 1e3, "ms");
    if (size >= 0.9995e-6)
        return three_digits(seconds * 1e6, "us");
    return words_format("%.0f ns", seconds * 1e9);
}

struct words words_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    if (unit == 0 || bytes == floor(bytes))
        return words_format("%.0f %s", bytes, units[unit]);
    return three_digits(bytes, units[unit]);
}

struct words words_percent(double part)
{
    double percent = 100 * part;
    if (percent > 0 && percent < 0.05)
        return words_format("<0.1%%");
    return words_format("%.*f%%", fabs(percent) < 0.95 && percent != 0, percent);
}

struct words words_counted(uint64_t count, const char *noun)
{
    return words_format("%s %s%s", words_count(count).text, noun, count == 1 ? "" : "s");
}

struct words words_rank_list(const uint32_t *ranks, size_t count)
{
    struct words list = {""};
    for (size_t first = 0, shown = 0; first < count; shown++) {
        if (shown == RANGES_SHOWN)
            return words_format("%s and %s more", list.text, words_count(count - first).text);
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        list = words_format("%s%s%" PRIu32, list.text, shown ? ", " : "", ranks[first]);
        if (last > first)
            list = words_format("%s-%" PRIu32, list.text, ranks[last]);
        first = last + 1;
    }
    return list;
}

struct words words_ranks(const uint32_t *ranks, size_t count)
{
    return words_format("rank%s %s", count == 1 ? "" : "s", words_rank_list(ranks, count).text);
}

struct words words_capital(struct words words)
{
    if (words.text[0] >= 'a' && words.text[0] <= 'z')
        words.text[0] -= 'a' - 'A';
    return words;
}
