// Scenarios for goroutines, chosen by the first argument. Those that wait for the test read standard input.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const count = 12

var input = bufio.NewReader(os.Stdin)
var sink int

func reach(step string) {
	fmt.Println(step, os.Getpid())
	input.ReadString('\n')
}

// Other goroutines lock themselves to the caller's thread until it has had to take another.
func changeThread() {
	for tid := syscall.Gettid(); tid == syscall.Gettid(); {
		locked := make(chan bool)
		go func() {
			runtime.LockOSThread()
			locked <- true
			select {}
		}()
		<-locked
	}
}

//go:noinline
func deep(levels int, then func()) int {
	var room [64]int
	if levels == 0 {
		then()
		return 0
	}
	room[levels%64] = deep(levels-1, then)
	return room[sink&63]
}

// Its frame is larger than a new goroutine's stack, so it starts twice. The stack moves again inside it.
//
//go:noinline
func tick(nested int) {
	var room [1024]int
	room[nested] = deep(100, changeThread)
	if nested > 0 {
		tick(nested - 1)
	}
	sink = room[sink&1023]
}

//go:noinline
func pass(value int) int { return value }

//go:noinline
func branchy(value int) int {
	changeThread()
	switch value % 6 {
	case 0:
		return pass(1) + 1
	case 1:
		return pass(2) * 3
	case 2:
		return pass(3) ^ 5
	case 3:
		return pass(4) - 7
	case 4:
		panic("planted")
	}
	return pass(5) | 9
}

//go:noinline
func recovering(work func()) {
	defer func() { recover() }()
	work()
}

//go:noinline
func fragile(value int) {
	deep(20*value, changeThread)
	if value%3 == 0 {
		panic("planted")
	}
}

//go:noinline
func indirect(value int) int {
	switch pass(value) % 5 {
	case 0:
		return pass(1) + 1
	case 1:
		return pass(2) * 3
	case 2:
		return pass(3) ^ 5
	case 3:
		return pass(4) - 7
	}
	return pass(5) | 9
}

var handler = indirect

func inNewGoroutine(work func()) {
	done := make(chan bool)
	go func() {
		work()
		done <- true
	}()
	<-done
}

var cacheLock sync.Mutex
var results = make(chan int)

//go:noinline
func lookup() {
	cacheLock.Lock()
	cacheLock.Unlock()
}

//go:noinline
func awaitResult() { sink = <-results }

//go:noinline
func awaitBytes(pipe *os.File) { pipe.Read(make([]byte, 1)) }

//go:noinline
func awaitTicker() { <-time.NewTicker(time.Hour).C }

//go:noinline
func nap() { time.Sleep(time.Hour) }

//go:noinline
func crunch() {
	for i := 0; i < 3000000; i++ {
		sink = sink*3 + i
	}
}

//go:noinline
func serve(isSlow bool) {
	if isSlow {
		lookup()
	}
}

func untilTold(work func()) {
	told := make(chan bool, 1)
	go func() {
		reach("working")
		told <- true
	}()
	for len(told) == 0 {
		work()
		time.Sleep(5 * time.Millisecond)
	}
}

func main() {
	switch os.Args[1] {
	case "hop":
		runtime.GOMAXPROCS(1)
		if len(os.Args) > 2 {
			reach("ready")
		}
		inNewGoroutine(func() {
			for i := 0; i < count; i++ {
				tick(0)
			}
		})
	case "nest":
		runtime.GOMAXPROCS(1)
		for i := 0; i < count; i++ {
			inNewGoroutine(func() { tick(2) })
		}
	case "panic":
		runtime.GOMAXPROCS(1)
		for i := 0; i < count; i++ {
			recovering(func() { fragile(i) })
			recovering(func() { sink = branchy(i) })
		}
	case "indirect":
		untilTold(func() { sink = handler(sink) })
	case "park":
		reader, writer, _ := os.Pipe()
		cacheLock.Lock()
		go awaitResult()
		go awaitBytes(reader)
		go awaitTicker()
		go nap()
		done := make(chan bool)
		go func() {
			for i := 0; i < 3*count; i++ {
				serve(i == 2*count)
			}
			done <- true
		}()
		reach("parked")
		cacheLock.Unlock()
		<-done
		writer.Close()
	case "crunch":
		untilTold(crunch)
	}
	fmt.Println("done")
}
