/* Where a Go program keeps its goroutines. The offsets come from the type descriptors that the program holds
 * for its own collector, and the addresses from its code, so both outlast stripping. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_LAYOUT_H
#define JUDDER_RECORD_RUNTIMES_GO_LAYOUT_H

#include "native/modules/module.h"

enum {
    MAX_GO_STRUCT_BYTES = 2048
};

/* The names are the runtime's. Addresses are the module's. */
struct go_layout {
    uint64_t allglen, allgptr, gcwaiting;
    struct go_function gopark, cgocall;
    struct {
        uint32_t bytes; /* up to the end of the last of these */
        uint32_t stack, m, sched, syscallsp, syscallpc, atomicstatus, goid, trackingSeq, startpc, waiting;
    } g;
    struct {
        uint32_t bytes;
        uint32_t sp, pc;
    } gobuf;
    struct {
        uint32_t bytes;
        uint32_t procid, curg, vdsoSP, vdsoPC;
    } m;

    /* Each of these may be missing, and then has no bytes. */
    struct {
        uint32_t bytes;
        uint32_t g, elem, c, waitlink;
    } sudog;
    struct {
        uint32_t bytes;
        uint32_t elemtype;
    } hchan;
    struct {
        uint32_t bytes;
        uint32_t fd, rg, wg;
    } pollDesc;
};

bool go_layout_read(const struct module *module, struct go_layout *layout);

enum go_type {
    GO_TYPE_OTHER,
    GO_TYPE_TIME,
    GO_TYPE_EMPTY, /* as struct{} is */
};

/* Of the descriptor at that address. */
enum go_type go_type_at(const struct module *module, uint64_t address);

#endif
