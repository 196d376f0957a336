/* Reads a module's code where no instruction is known to start, so check what it says against the stack. */
#ifndef JUDDER_NATIVE_X86_X86_CODE_H
#define JUDDER_NATIVE_X86_X86_CODE_H

#include "native/modules/module.h"
#include "native/x86/x86_decode.h"

/* The call that ends just before an address. Its length is 0 if there is none. */
struct x86_instruction x86_call_before(const struct module *module, uint64_t address);

bool x86_system_call_before(const struct module *module, uint64_t address);

/* Whether nothing but direct calls can lead to a function: no jump names it, and no code, data or export
 * holds its address. It reads the whole module, and says no for a very large one. */
bool x86_is_only_called_directly(const struct module *module, uint64_t function);

#endif
