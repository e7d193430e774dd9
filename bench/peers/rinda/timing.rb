require "rinda/tuplespace"

# Nanoseconds for each of `count` operations that the block performs.
def time_each(count)
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  yield
  (Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start).fdiv(count)
end

# Rinda gets a hundredth of the size, or its runs would take minutes.
SIZE = [Integer(ARGV.fetch(0)) / 100, 2].max

def write_and_take(space, head, count)
  count.times do |i|
    space.write([head, i])
    abort "wrong tuple" unless space.take([head, nil])[1] == i
  end
end
