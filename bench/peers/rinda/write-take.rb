#!/usr/bin/env ruby
# Writes and takes a hundredth as many pairs. A Symbol first is Rinda's quickest.
require_relative "timing"

space = Rinda::TupleSpace.new
puts "time #{time_each(SIZE) { write_and_take(space, :job, SIZE) }}"
