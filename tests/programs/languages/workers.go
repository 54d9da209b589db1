// Three goroutines wait for a lock, one reads stdin, and the main one waits for all or spins.
package main

import (
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var turns int64

func store(lock *sync.Mutex) { lock.Lock() }

func collect(group *sync.WaitGroup) { group.Wait() }

func spin() {
	for {
		atomic.AddInt64(&turns, 1)
	}
}

func main() {
	var lock sync.Mutex
	var group sync.WaitGroup
	lock.Lock()
	group.Add(1)
	for n := 0; n < 3; n++ {
		go func() { store(&lock) }()
	}
	go func() { os.Stdin.Read(make([]byte, 1)) }()
	time.Sleep(50 * time.Millisecond)
	os.Stdout.WriteString("ready\n")
	if len(os.Args) > 1 {
		spin()
	}
	collect(&group)
}
