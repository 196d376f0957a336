/* A stub is a page near a watched function, which holds the instructions that the jump has displaced.
 *
 * The name of its file tells an unwinder all that it needs: the prefix, the address of the jump in
 * hexadecimal, a colon, and a letter for each byte of the stub. A thread at that byte is in the state that it
 * would have at the jump's address plus the letter's distance from 'a'. From 'A', it has also pushed a word.
 */
#ifndef JUDDER_WIRE_JUMP_STUB_H
#define JUDDER_WIRE_JUMP_STUB_H

#define JUMPS_LIBRARY "libjudder-jumps.so"
#define JUMP_STUB_PREFIX "judder-jump:"
#define JUMP_STUB_PATH_PREFIX "/memfd:" JUMP_STUB_PREFIX

enum {
    JUMP_STUB_BYTES = 4096
};

#endif
