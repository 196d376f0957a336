// Go makes its own system calls, preempts with SIGURG, and adopts the alternate stack that it finds.
package main

// static int seven(void) { return 7; }
import "C"

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
)

var sink uint64

//go:noinline
func count() {
	for i := uint64(0); i < 100000000; i++ {
		sink = sink*3 + i
	}
}

func fault(pointer *int) (isCaught bool) {
	defer func() { isCaught = recover() != nil }()
	return *pointer == 0
}

func main() {
	runtime.GOMAXPROCS(1)
	var isOver int32
	go func() {
		for atomic.LoadInt32(&isOver) == 0 {
		}
	}()
	runtime.Gosched()
	count()
	runtime.GC()
	atomic.StoreInt32(&isOver, 1)
	fmt.Println(C.seven(), fault(nil), syscall.Setuid(syscall.Getuid()))
}
