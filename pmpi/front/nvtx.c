#include "pmpi/front/nvtx.h"

#include <wchar.h>

#include "pmpi/front/marks.h"
#include "pmpi/front/range_names.h"

/* The handle of a domain or a registered string is its name. The default domain's is NULL. */
typedef const char *nvtx_handle;

/* With room for the last character to end, whatever its length. */
typedef char name_buffer[MARK_LONGEST_NAME + 4];

/* wcstombs() would depend on the program's locale. */
static const char *to_utf8(const wchar_t *wide, name_buffer buffer)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    char *out = buffer;
    for (; wide && *wide && out < buffer + MARK_LONGEST_NAME; wide++) {
        uint32_t code = *wide;
        if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            code = 0xfffd;
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *out++ = (char)(leads[following] | code >> 6 * following);
        while (following--)
            *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    *out = '\0';
    return buffer;
}

static void begin(uint64_t key, nvtx_handle domain, const struct nvtx_event *event)
{
    name_buffer buffer;
    int type = event && event->message ? event->message_type : 0;
    const char *name = type == NVTX_WIDE ? to_utf8(event->message, buffer)
                       : type == NVTX_BYTES || type == NVTX_REGISTERED ? event->message
                                                                       : "";
    marks_begin_range(&(struct mark_range){key, RANGE_NVTX, domain, name});
}

/* Each domain has a stack of its own. */
static uint64_t stack_of(nvtx_handle domain)
{
    return domain ? (uintptr_t)domain : RANGE_KEY_NVTX;
}

/* Push and pop return what they do without a tool, so a program that prints it prints the same. */
static int domain_push(nvtx_handle domain, const struct nvtx_event *event)
{
    begin(stack_of(domain), domain, event);
    return NVTX_NO_LEVEL;
}

static int domain_pop(nvtx_handle domain)
{
    marks_end_range(stack_of(domain));
    return NVTX_NO_LEVEL;
}

static uint64_t domain_start(nvtx_handle domain, const struct nvtx_event *event)
{
    static _Atomic uint64_t started;
    uint64_t id = ++started;
    begin(RANGE_KEY_STARTED | id, domain, event);
    return id;
}

static void end(uint64_t id)
{
    marks_end_range(RANGE_KEY_STARTED | id);
}

static void domain_end(nvtx_handle domain, uint64_t id)
{
    (void)domain;
    end(id);
}

static void domain_mark(nvtx_handle domain, const struct nvtx_event *event)
{
    begin(RANGE_KEY_INSTANT, domain, event);
    marks_end_range(RANGE_KEY_INSTANT);
}

#define EVENT(type, text) (&(struct nvtx_event){.message_type = (type), .message = (text)})

static void mark_ex(const struct nvtx_event *event)
{
    domain_mark(NULL, event);
}

static void mark_a(const char *name)
{
    domain_mark(NULL, EVENT(NVTX_BYTES, name));
}

static void mark_w(const wchar_t *name)
{
    domain_mark(NULL, EVENT(NVTX_WIDE, name));
}

static uint64_t start_ex(const struct nvtx_event *event)
{
    return domain_start(NULL, event);
}

static uint64_t start_a(const char *name)
{
    return domain_start(NULL, EVENT(NVTX_BYTES, name));
}

static uint64_t start_w(const wchar_t *name)
{
    return domain_start(NULL, EVENT(NVTX_WIDE, name));
}

static int push_ex(const struct nvtx_event *event)
{
    return domain_push(NULL, event);
}

static int push_a(const char *name)
{
    return domain_push(NULL, EVENT(NVTX_BYTES, name));
}

static int push_w(const wchar_t *name)
{
    return domain_push(NULL, EVENT(NVTX_WIDE, name));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static nvtx_handle create_domain_a(const char *name)
{
    return range_names_text(range_names_add(name ? name : ""));
}

static nvtx_handle create_domain_w(const wchar_t *name)
{
    name_buffer buffer;
    return create_domain_a(to_utf8(name, buffer));
}

static nvtx_handle register_a(nvtx_handle domain, const char *name)
{
    (void)domain;
    return create_domain_a(name);
}

static nvtx_handle register_w(nvtx_handle domain, const wchar_t *name)
{
    (void)domain;
    return create_domain_w(name);
}

static nvtx_function *const core_functions[] = {
    [NVTX_MARK_EX] = (nvtx_function *)mark_ex, [NVTX_MARK_A] = (nvtx_function *)mark_a,
    [NVTX_MARK_W] = (nvtx_function *)mark_w,   [NVTX_START_EX] = (nvtx_function *)start_ex,
    [NVTX_START_A] = (nvtx_function *)start_a, [NVTX_START_W] = (nvtx_function *)start_w,
    [NVTX_END] = (nvtx_function *)end,         [NVTX_PUSH_EX] = (nvtx_function *)push_ex,
    [NVTX_PUSH_A] = (nvtx_function *)push_a,   [NVTX_PUSH_W] = (nvtx_function *)push_w,
    [NVTX_POP] = (nvtx_function *)pop};

static nvtx_function *const domain_functions[] = {
    [NVTX_DOMAIN_MARK] = (nvtx_function *)domain_mark,
    [NVTX_DOMAIN_START] = (nvtx_function *)domain_start,
    [NVTX_DOMAIN_END] = (nvtx_function *)domain_end,
    [NVTX_DOMAIN_PUSH] = (nvtx_function *)domain_push,
    [NVTX_DOMAIN_POP] = (nvtx_function *)domain_pop,
    [NVTX_REGISTER_A] = (nvtx_function *)register_a,
    [NVTX_REGISTER_W] = (nvtx_function *)register_w,
    [NVTX_CREATE_DOMAIN_A] = (nvtx_function *)create_domain_a,
    [NVTX_CREATE_DOMAIN_W] = (nvtx_function *)create_domain_w};

/* NVTX skips the calls whose slots are left as they are. */
static bool fill_slots(const struct nvtx_callbacks *callbacks, enum nvtx_module module,
                       nvtx_function *const *functions, size_t count)
{
    nvtx_function ***slots;
    unsigned slot_count;
    if (!callbacks->get_slots(module, &slots, &slot_count) || slot_count < count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (functions[i] && slots[i])
            *slots[i] = functions[i];
    return true;
}

int nvtx_attach(nvtx_table_getter *get_table)
{
    const struct nvtx_callbacks *callbacks = get_table(NVTX_CALLBACKS_TABLE);
    if (!callbacks || callbacks->size < sizeof *callbacks)
        return 0;
    fill_slots(callbacks, NVTX_DOMAINS, domain_functions,
               sizeof domain_functions / sizeof *domain_functions);
    return fill_slots(callbacks, NVTX_CORE, core_functions,
                      sizeof core_functions / sizeof *core_functions);
}
