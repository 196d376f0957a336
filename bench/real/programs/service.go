// A Go service on the given port. A request is a line, which may name a hitch.
package main

import (
	"bufio"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

var (
	cache    sync.Mutex
	sessions []*[4]int
	sink     int
)

//go:noinline
func refreshCache(isHeld chan bool) {
	cache.Lock()
	defer cache.Unlock()
	isHeld <- true
	for start := time.Now(); time.Since(start) < 40*time.Millisecond; {
		for i := 0; i < 20000; i++ {
			sink += i
		}
	}
}

//go:noinline
func lookUp() {
	cache.Lock()
	sink++
	cache.Unlock()
}

//go:noinline
func sweepSessions() {
	runtime.GC()
}

//go:noinline
func serve(client net.Conn, request string) {
	if request == "lookUp\n" {
		isHeld := make(chan bool)
		go refreshCache(isHeld)
		<-isHeld
	} else if request == "sweepSessions\n" {
		sweepSessions()
	}
	lookUp()
	client.Write([]byte("done\n"))
}

func main() {
	for i := 0; i < 2000000; i++ {
		sessions = append(sessions, new([4]int))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			go func() {
				for lines := bufio.NewScanner(client); lines.Scan(); {
					serve(client, lines.Text()+"\n")
				}
			}()
		}
	}
	panic(err)
}
