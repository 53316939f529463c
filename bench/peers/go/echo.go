package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func echoOn(connection net.Conn) {
	defer connection.Close()
	buffer := make([]byte, 4096)
	for {
		size, err := connection.Read(buffer)
		if err != nil {
			return
		}
		if _, err := connection.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func cpuMicroseconds() float64 {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		log.Fatal(err)
	}
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1000
}

func echo() result {
	const n = 200_000
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go echoOn(connection)
		}
	}()
	before := cpuMicroseconds()
	generator := exec.Command("./load", "echo", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	generator.Stderr = os.Stderr
	line, err := generator.Output()
	if err != nil {
		log.Fatal(err)
	}
	var sum int
	var rate, median, tail float64
	if _, err := fmt.Sscan(string(line), &sum, &rate, &median, &tail); err != nil {
		log.Fatal(err)
	}
	return result{rate, "roundtrips/s", sum, triangle(n),
		fmt.Sprintf(`,"p50_us":%.1f,"p99_us":%.1f,"cpu_us":%.3f`, median, tail, (cpuMicroseconds()-before)/n)}
}
