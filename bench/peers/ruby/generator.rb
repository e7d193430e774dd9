#!/usr/bin/env ruby
# Resumes a Fiber that yields the natural numbers.

count = Integer(ARGV.fetch(0))
naturals = Fiber.new { 0.step { |i| Fiber.yield(i) } }
sum = 0
start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
count.times { sum += naturals.resume }
elapsed = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
abort "wrong sum" unless sum == (0...count).sum
puts "time #{elapsed.fdiv(count)}"
