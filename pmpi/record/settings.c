#include "pmpi/record/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmpi/budget/budget.h"
#include "pmpi/guest/guest.h"
#include "pmpi/record/unwind/unwind.h"

#define BLANKS " \t\r\n"

/* With the slots of one thread, that makes 1 MB. */
enum { SUMMARY_BUDGET = 960 << 10 };

struct settings settings;

static char warnings[16][256], summary[2048];
static size_t warning_count;

void settings_warn(const char *format, ...)
{
    if (warning_count == sizeof warnings / sizeof *warnings)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warnings[warning_count++], sizeof *warnings, format, arguments);
    va_end(arguments);
}

void settings_print_warnings(void)
{
    for (size_t i = 0; i < warning_count; i++)
        guest_print("%s", warnings[i]);
    warning_count = 0;
}

const char *settings_summary(void)
{
    return summary;
}

/* A copy without the blanks and quotes that job scripts leave around it, or NULL if it is empty. */
static char *read_text(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        return NULL;
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0]) {
        text++;
        length -= 2;
    }
    if (length == 0)
        return NULL;
    size_t used = strlen(summary);
    snprintf(summary + used, sizeof summary - used, "%s%s=%.*s", used ? " " : "", variable,
             (int)length, text);
    return strndup(text, length);
}

static bool is_among(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcasecmp(word, *words) == 0)
            return true;
    return false;
}

static const char *const on_words[] = {"on", "true", "yes", "y", "1", NULL};
static const char *const off_words[] = {"off", "false", "no", "n", "0", "none", NULL};

bool settings_read_choice(const char *variable, const char *usual, const char *other,
                          bool is_switch)
{
    char *text = read_text(variable);
    bool is_other =
        text && (strcasecmp(text, other) == 0 || (is_switch && is_among(text, off_words)));
    if (text && !is_other && strcasecmp(text, usual) != 0 &&
        !(is_switch && is_among(text, on_words)))
        settings_warn("%s=%s is neither %s nor %s; using %s", variable, text, usual, other, usual);
    free(text);
    return is_other;
}

bool settings_read_switch(const char *variable)
{
    char *text = read_text(variable);
    bool is_on = text && is_among(text, on_words);
    if (text && !is_on && !is_among(text, off_words))
        settings_warn("%s=%s is neither off nor on; using off", variable, text);
    free(text);
    return is_on;
}

/* Frees the text. */
static double parse_number(const struct setting_number *setting, char *text)
{
    char *end;
    if (!text)
        return setting->usual;
    if (setting->when_on && (is_among(text, off_words) || is_among(text, on_words))) {
        double switched = is_among(text, on_words) ? setting->when_on : 0;
        free(text);
        return switched;
    }
    double value = strtod(text, &end), factor = *end ? 0 : 1;
    for (const struct setting_unit *unit = setting->units; unit && unit->factor; unit++)
        if (is_among(end + strspn(end, BLANKS), unit->spellings))
            factor = unit->factor;
    value *= factor;
    if (end == text || !factor || !(value >= setting->least && value <= setting->most)) {
        settings_warn("%s=%s is not %s; using %s", setting->variable, text, setting->expected,
                      setting->usual_text);
        value = setting->usual;
    }
    free(text);
    return value;
}

double settings_read_number(const struct setting_number *setting)
{
    return parse_number(setting, read_text(setting->variable));
}

static char *read_directory(const char *variable)
{
    char *text = read_text(variable), *expanded;
    const char *home = getenv("HOME");
    /* No shell expands the tilde in --export=ALL,MPITRACE_DIR=~/traces. */
    if (!text || !home || strncmp(text, "~/", 2) != 0 ||
        asprintf(&expanded, "%s%s", home, text + 1) < 0)
        return text;
    free(text);
    return expanded;
}

const char *settings_read_list(const char *variable, const char *when_on, const char *when_off)
{
    char *text = read_text(variable);
    if (!text ||
        !(is_among(text, on_words) || is_among(text, off_words) || !strcasecmp(text, "all")))
        return text;
    const char *list = is_among(text, off_words) ? when_off : when_on;
    free(text);
    return list;
}

/* A store makes summary mode the default, and a user who asks for a trace does without it. */
static void read_mode(void)
{
    char *store = read_directory("MPITRACE_STORE");
    settings.is_summary = store ? !settings_read_choice("MPITRACE_MODE", "summary", "trace", false)
                                : settings_read_choice("MPITRACE_MODE", "trace", "summary", false);
    settings.store = settings.is_summary ? store : NULL;
    if (settings.store)
        guest_silence();
    else
        free(store);
}

static const struct setting_unit times[] = {
    {{"s", "sec"}, 1}, {{"ms"}, 1e-3}, {{"m", "min"}, 60}, {{"h"}, 3600}, {{NULL}, 0}};

static void read_start_and_stop(void)
{
    static const struct setting_number start = {
        "MPITRACE_START", "pcontrol or a time, such as 90s or 2h", "0", 0, 0, 1e9, times, 0};
    static const struct setting_number stop = {
        "MPITRACE_STOP", "a time, such as 90s or 2h", "the end", SETTINGS_NEVER, 0, 1e9, times, 0};
    char *text = read_text(start.variable);
    bool waits = text && strcasecmp(text, "pcontrol") == 0;
    if (waits)
        free(text);
    settings.start = waits ? SETTINGS_NEVER : parse_number(&start, text);
    settings.stop = settings_read_number(&stop);
    if (settings.stop != SETTINGS_NEVER && settings.stop < settings.start) {
        settings_warn(
            "MPITRACE_STOP is before MPITRACE_START, and both count from MPI_Init; using the end");
        settings.stop = SETTINGS_NEVER;
    }
    if (settings.max_size < BUDGET_LEAST &&
        (settings.start != 0 || settings.stop != SETTINGS_NEVER))
        settings_warn("MPITRACE_START and MPITRACE_STOP need an MPITRACE_MAX_SIZE of %dK or more; "
                      "recording from the start",
                      BUDGET_LEAST >> 10);
}

void settings_read(void)
{
    static const struct setting_unit sizes[] = {{{"b"}, 1},
                                                {{"k", "kb", "kib"}, 0x1p10},
                                                {{"m", "mb", "mib"}, 0x1p20},
                                                {{"g", "gb", "gib"}, 0x1p30},
                                                {{"t", "tb", "tib"}, 0x1p40},
                                                {{NULL}, 0}};
    settings.directory = read_directory("MPITRACE_DIR");
    read_mode();
    settings.merge_later = settings_read_choice("MPITRACE_MERGE", "finalize", "later", true);
    settings.keep_all_polls = settings_read_choice("MPITRACE_POLLS", "fold", "all", true);
    settings.monotonic_clock = settings_read_choice("MPITRACE_CLOCK", "auto", "monotonic", false);
    settings.copy_live = settings_read_choice("MPITRACE_LIVE", "map", "copy", false);
    settings.exclude = read_text("MPITRACE_EXCLUDE");
    settings.max_size = settings_read_number(&(struct setting_number){
        "MPITRACE_MAX_SIZE", "a size of 1K or more, such as 500M",
        settings.is_summary ? "960K" : "4G", settings.is_summary ? SUMMARY_BUDGET : 0x1p32, 0x1p10,
        0x1p62, sizes, 0});
    read_start_and_stop();
    settings.callers = settings_read_number(
        &(struct setting_number){"MPITRACE_CALLERS", "a depth from 1 to 128", "128", UNWIND_DEEPEST,
                                 1, UNWIND_DEEPEST, NULL, 0});
    settings.init_timeout = settings_read_number(&(struct setting_number){
        "MPITRACE_INIT_TIMEOUT", "a time in seconds", "10", 10, 0.1, 1e6, times, 0});
}

void settings_each_name(const char *list, void (*visit)(const char *name))
{
    while (list && *(list += strspn(list, ",;" BLANKS))) {
        char name[256];
        int length = strcspn(list, ",;" BLANKS);
        snprintf(name, sizeof name, "%.*s", length, list);
        if (!is_among(name, off_words))
            visit(name);
        list += length;
    }
}
