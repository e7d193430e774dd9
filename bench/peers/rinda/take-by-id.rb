#!/usr/bin/env ruby
# Takes 30 by id among a hundredth as many tuples, which flatters a scan a hundredfold.
require_relative "timing"

space = Rinda::TupleSpace.new
SIZE.times { |id| space.write([:result, id, -id]) }
ids = (0...SIZE).to_a.sample(30, random: Random.new(1))
time = time_each(ids.size) do
  ids.each { |id| abort "wrong tuple" unless space.take([:result, id, nil])[2] == -id }
end
puts "second #{time}"
