#include "pmpi/sources/sampling/unwind.h"

#include <string.h>

#include "pmpi/sources/sampling/module_map.h"

/* Returns the interrupted address. */
static uintptr_t read_registers(const mcontext_t *context, uintptr_t *registers)
{
#if defined(__x86_64__)
    static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < sizeof order; i++)
        registers[i] = context->gregs[order[i]];
    return context->gregs[REG_RIP];
#else
    memcpy(registers, context->regs, sizeof context->regs);
    registers[REGISTER_STACK] = context->sp;
    return context->pc;
#endif
}

static uintptr_t strip_pointer_authentication(uintptr_t return_address)
{
#if defined(__aarch64__)
    return return_address & ((UINT64_C(1) << 48) - 1);
#else
    return return_address;
#endif
}

/* NULL outside the known objects. Code without a table gets a rule that ends the stack. */
static const struct cfi_rule *find_rule(struct unwinder *unwinder, uintptr_t address)
{
    struct known_rule *known =
        &unwinder->rules[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - UNWIND_RULE_BITS)];
    uintptr_t table;
    if (known->address == address)
        return &known->rule;
    if (!module_map_find(address, &table)) {
        unwinder->has_met_unknown_code = true;
        return NULL;
    }
    known->address = address;
    if (!cfi_find_rule(&unwinder->tables, table, address, &known->rule))
        known->rule.places[CFI_CFA].how = CFI_LOST;
    return &known->rule;
}

/* Leaves `value` as it is if the place does not change it. */
static bool recover(struct unwinder *unwinder, const uintptr_t *registers,
                    const struct cfi_register_rule *place, uintptr_t *value)
{
    uintptr_t sum = registers[place->base] + place->offset;
    if (place->how == CFI_STORED_AT_SUM)
        return safe_read(&unwinder->stack, sum, value, sizeof *value);
    if (place->how == CFI_SUM)
        *value = sum;
    return place->how != CFI_LOST;
}

/* Turns the registers into the caller's. Returns the return address, or 0 at the end. */
static uintptr_t unwind_frame(struct unwinder *unwinder, const struct cfi_rule *rule,
                              uintptr_t *registers)
{
    uintptr_t frame = registers[REGISTER_FRAME], base = registers[REGISTER_BASE];
    uintptr_t caller = unwinder->count == 1 ? registers[REGISTER_RETURN] : 0;
    if (!recover(unwinder, registers, &rule->places[CFI_CFA], &registers[REGISTER_CFA]) ||
        !recover(unwinder, registers, &rule->places[CFI_RETURN], &caller) ||
        (registers[REGISTER_CFA] < registers[REGISTER_STACK] && !rule->is_signal_frame))
        return 0;
    recover(unwinder, registers, &rule->places[CFI_FRAME], &frame);
    recover(unwinder, registers, &rule->places[CFI_BASE], &base);
    registers[REGISTER_FRAME] = frame;
    registers[REGISTER_BASE] = base;
    registers[REGISTER_STACK] = registers[REGISTER_CFA];
    /* A return address is looked up one byte earlier, in its call. An interrupted one is not. */
    return strip_pointer_authentication(caller) + rule->is_signal_frame;
}

void unwind(struct unwinder *unwinder, pid_t thread, const ucontext_t *interrupted)
{
    unsigned generation = module_map_generation();
    if (unwinder->generation != generation)
        memset(unwinder->rules, 0, sizeof unwinder->rules);
    unwinder->generation = generation;
    safe_reader_reset(&unwinder->stack, thread, SAFE_READ_CACHE_SIZE);
    safe_reader_reset(&unwinder->tables, thread, SAFE_READ_CACHE_SIZE / 8);
    unwinder->has_met_unknown_code = false;
    uintptr_t registers[REGISTERS] = {0};
    unwinder->addresses[0] = read_registers(&interrupted->uc_mcontext, registers);
    const struct cfi_rule *rule = find_rule(unwinder, unwinder->addresses[0]);
    for (unwinder->count = 1; rule && unwinder->count < UNWIND_DEEPEST;) {
        uintptr_t caller = unwind_frame(unwinder, rule, registers);
        rule = caller > 1 ? find_rule(unwinder, caller - 1) : NULL;
        if (rule)
            unwinder->addresses[unwinder->count++] = caller;
    }
}
