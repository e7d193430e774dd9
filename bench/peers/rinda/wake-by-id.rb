#!/usr/bin/env ruby
# Threads wait for their own ids: 100, and then a hundredth of the size.
require_relative "timing"

def cost_among(count)
  space = Rinda::TupleSpace.new
  threads = Array.new(count) do |id|
    Thread.new { loop { space.take([:wake, id]) && space.write([:ready, id]) } }
  end
  Thread.pass until threads.all?(&:stop?)
  ids = (0...count).to_a.sample(30, random: Random.new(1))
  time_each(ids.size) do
    ids.each do |id|
      space.write([:wake, id])
      abort "wrong taker" unless space.take([:ready, nil])[1] == id
    end
  end
ensure
  threads.each(&:kill).each(&:join)
end

puts "few #{cost_among(100)}", "many #{cost_among(SIZE)}"
