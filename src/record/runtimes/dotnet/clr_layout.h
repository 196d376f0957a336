/* Where one version of CoreCLR keeps what differs between versions. */
#ifndef JUDDER_RECORD_RUNTIMES_DOTNET_CLR_LAYOUT_H
#define JUDDER_RECORD_RUNTIMES_DOTNET_CLR_LAYOUT_H

#include "record/scripts/cil/runtime_code.h"

/* Offsets have the names of the runtime's data contracts. */
struct clr_version {
    unsigned major;
    uint16_t module_pe_assembly, module_ready_to_run_info;
    uint16_t pe_image_loaded_layout;
    uint16_t entry_point_buckets; /* in ReadyToRunInfo */
    uint16_t dynamic_method_name;
    uint16_t patchpoint_local_count;
    bool has_module_override; /* a MethodTable names the module that loaded it, not the one that defines it */
    bool has_packed_bounds;
};

struct clr_layout {
    const struct clr_version *version;
    uint64_t dac_table; /* as linked */
    struct runtime_code code;
};

#endif
