// Package harness is the runner's protocol for peers in Go. It mirrors harness.h.
package harness

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"
)

// Start sets the number of workers, and returns the size.
func Start() int {
	Check(len(os.Args) == 2, "usage: RAMIE_WORKERS=COUNT PROGRAM SIZE")
	runtime.GOMAXPROCS(parseCount(os.Getenv("RAMIE_WORKERS")))
	return parseCount(os.Args[1])
}

func parseCount(text string) int {
	count, err := strconv.Atoi(text)
	Check(err == nil && count > 0, "usage: RAMIE_WORKERS=COUNT PROGRAM SIZE")
	return count
}

// Check ends the run unless the condition holds.
func Check(condition bool, complaint string) {
	if !condition {
		log.Fatal(complaint)
	}
}

// Share is each one's share of total among parts, rounded up.
func Share(total, parts int) int {
	return (total + parts - 1) / parts
}

// SumBelow is 0 + 1 + ... + (count - 1).
func SumBelow(count int) int {
	return count * (count - 1) / 2
}

// Memory is the bytes that the process has resident, with its page tables.
func Memory() int {
	status, err := os.ReadFile("/proc/self/status")
	Check(err == nil, "cannot read /proc/self/status")
	kibibytes := 0
	for _, match := range regexp.MustCompile(`Vm(?:RSS|PTE):\s*(\d+)`).FindAllSubmatch(status, -1) {
		kibibytes += parseCount(string(match[1]))
	}
	return kibibytes * 1024
}

// Report prints one figure.
func Report(metric string, value float64) {
	fmt.Printf("%s %.3f\n", metric, value)
}

// ReportTime reports the nanoseconds an operation since start.
func ReportTime(metric string, start time.Time, operations int) {
	Report(metric, float64(time.Since(start))/float64(operations))
}

// ReportMemory reports "memory" as the bytes an item gained since before.
func ReportMemory(before, items int) {
	Report("memory", float64(Memory()-before)/float64(items))
}

// ReportLatency sorts the samples, and reports their "p50" and "p99" in microseconds.
func ReportLatency(samples []time.Duration) {
	slices.Sort(samples)
	Report("p50", float64(samples[len(samples)/2])/1e3)
	Report("p99", float64(samples[len(samples)*99/100])/1e3)
}

// RunGoroutines runs count goroutines at once, and returns the sum of their results.
func RunGoroutines(count int, body func() int) int {
	results := make(chan int, count)
	for range count {
		go func() { results <- body() }()
	}
	sum := 0
	for range count {
		sum += <-results
	}
	return sum
}
