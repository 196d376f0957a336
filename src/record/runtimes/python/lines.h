/* Decodes the tables that tell which line each instruction of a code object comes from. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_LINES_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_LINES_H

#include "base/bytes.h"

/* `offset` is in bytes of bytecode. Returns 0 for an instruction that has no line. */
uint32_t python_line_at(unsigned minor, const byte_array *table, uint32_t first_line, uint64_t offset);

#endif
