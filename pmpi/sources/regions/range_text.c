#include "pmpi/sources/regions/range_text.h"

#include <stdio.h>
#include <string.h>

#include "pmpi/guest/isolated.h"

#define LAUNCH_SUFFIX " (launch)"

struct label {
    const char *given;
    char text[2 * RANGE_LONGEST_LABEL];
};

/* A class, nested or local. The other codes, such as f for float, are more likely labels. */
static bool may_be_type(const char *label)
{
    return *label && strchr("NZ123456789", *label);
}

/* A kernel without a label has the mangled name of its functor, and after a slash of its tag. */
static void demangle(void *argument)
{
    struct label *label = argument;
    char functor[RANGE_LONGEST_LABEL], functor_name[RANGE_LONGEST_LABEL - 1],
        tag_name[RANGE_LONGEST_LABEL - 1] = "";
    snprintf(functor, sizeof functor, "%s", label->given);
    char *tag = strchr(functor, '/');
    if (tag)
        *tag++ = '\0';
    isolated_enter();
    if (isolated->name_type(functor, functor_name, sizeof functor_name) &&
        (!tag || isolated->name_type(tag, tag_name, sizeof tag_name)))
        snprintf(label->text, sizeof label->text, "%s%s%s", functor_name, tag ? "/" : "", tag_name);
    isolated_leave();
}

static void drop_numbers(char *text)
{
    char *out = text;
    bool in_number = false;
    for (; *text; text++) {
        bool is_digit = *text >= '0' && *text <= '9';
        if (!is_digit || !in_number)
            *out++ = (char)(is_digit ? '#' : *text);
        in_number = is_digit;
    }
    *out = '\0';
}

static void drop_middle(char *text, size_t longest)
{
    size_t length = strlen(text), tail = longest / 3;
    if (length > longest)
        memmove(mempcpy(text + longest - tail - 3, "...", 3), text + length - tail, tail + 1);
}

void range_text(const struct mark_range *range, bool without_numbers,
                char text[MARK_LONGEST_NAME + 1])
{
    bool is_launch = range->kind == RANGE_KOKKOS_LAUNCH;
    bool is_kernel = is_launch || range->kind == RANGE_KOKKOS_KERNEL;
    struct label label = {.given = range->name};
    snprintf(label.text, RANGE_LONGEST_LABEL, "%s", range->name);
    if (is_kernel && may_be_type(range->name))
        section_run_large(demangle, &label);
    if (without_numbers)
        drop_numbers(label.text);
    if (is_kernel)
        drop_middle(label.text, MARK_LONGEST_NAME - strlen(LAUNCH_SUFFIX));
    const char *parts[] = {range->domain ? range->domain : "", range->domain ? ":" : "", label.text,
                           is_launch ? LAUNCH_SUFFIX : ""};
    char *end = text;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        end = mempcpy(end, parts[i], strnlen(parts[i], text + MARK_LONGEST_NAME - end));
    *end = '\0';
}
