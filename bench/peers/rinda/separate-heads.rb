#!/usr/bin/env ruby
# Two threads write and take a hundredth as many pairs.
require_relative "timing"

space = Rinda::TupleSpace.new
time = time_each(SIZE / 2 * 2) do
  %i[left right].map { |head| Thread.new { write_and_take(space, head, SIZE / 2) } }.each(&:join)
end
puts "time #{time}"
