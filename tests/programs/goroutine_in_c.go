// A goroutine that waits inside C, on its thread's own stack, until it is told to go on.
package main

// #include <unistd.h>
// __attribute__((noinline)) static int read_order(void) { char byte; return (int)read(0, &byte, 1) + 1; }
import "C"

//go:noinline
func awaitOrder() { C.read_order() }

func main() { awaitOrder() }
